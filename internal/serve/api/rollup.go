package api

import (
	"math"
	"time"

	"github.com/edge/edge/internal/serve/query"
)

var mergeParams = []string{"rollup", "time_zone"}

// parseRollup returns nil if the request asks for none. The merged rows are named
// by what their keys are known to share: the one key, the leading parts, or nothing.
func parseRollup(r request, f query.Filter) (*query.Rollup, error) {
	if !r.params.Has("rollup") {
		if r.params.Has("time_zone") {
			return nil, badRequest("time_zone only aligns a rollup: add one, such as rollup=1d, or drop it")
		}
		return nil, nil
	}
	rollup, err := query.NewRollup(r.store.Node, r.params.Get("rollup"), r.params.Get("time_zone"))
	if err != nil {
		return nil, badRequest("%v", err)
	}
	if parts := r.params.Values["part"]; len(f.Keys) == 1 {
		rollup.Of(f.Keys[0], math.MaxInt)
	} else if len(parts) > 0 && query.KeyParts(r.store.Node) > 0 {
		rollup.Of(query.Key(parts), len(parts))
	} else if len(parts) > 0 {
		rollup.Of(query.Key(parts), 0)
	}
	return rollup, nil
}

// parseFill returns nil if the request asks for none. It ends f at the present, unless f has an end.
func parseFill(r request, f *query.Filter, rollup *query.Rollup) (*query.Fill, error) {
	fill, err := r.params.bool("fill")
	switch {
	case err != nil || !fill:
		return nil, err
	case len(f.Keys) != 1:
		return nil, badRequest("fill adds the empty windows of one key: name it, and no others")
	case f.From == nil && r.store.windowed:
		return nil, badRequest("fill needs to know where to begin: add from, such as from=-24h")
	case f.To == nil:
		f.To = new(time.Now().UnixMilli())
	}
	filled, err := query.NewFill(r.store.Node, *f, rollup)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return filled, nil
}
