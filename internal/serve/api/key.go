package api

import (
	"net/url"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/routing"
)

// keyQuery is a checked request for one key.
type keyQuery struct {
	consistency
	key       string
	partition int32
	filter    query.Filter
	limit     int
	rollup    *query.Rollup
}

func (s *Server) key(r request) error {
	q, err := s.parseKeyQuery(r)
	if err != nil {
		return err
	}
	// With stale, the owner may be the very one that is away.
	if !q.stale && s.redirect(r, q.partition, q.key) {
		return nil
	}
	if err := s.await(r, q.consistency); err != nil {
		return err
	}
	scan := r.cluster.Scan(r.store.Node, q.filter)
	scan.Stale = q.stale
	if !r.store.windowed {
		return sendRow(r, scan, q.partition, q.key)
	}
	scan.Keys = []string{q.key}
	if err := checkUnits(r, scan); err != nil {
		return err
	}
	if q.rollup != nil {
		return sendRollup(r, scan, q.rollup, q.limit)
	}
	return sendPage(r, scan, q.limit)
}

func (s *Server) parseKeyQuery(r request) (q keyQuery, err error) {
	if q.key, err = keyOf(r); err != nil {
		return q, err
	}
	if len(q.key) > engine.MaxKeySize {
		return q, badRequest("the key has %d bytes, and no store holds one of more than %d", len(q.key), engine.MaxKeySize)
	}
	q.partition, q.limit = routing.PartitionOf(q.key, s.backend.Partitions()), defaultLimit
	if len(r.params.Values) == 0 {
		return q, nil
	}
	if q.consistency, err = r.params.consistency(); err != nil {
		return q, err
	}
	if !r.store.windowed && (r.params.Has("limit") || r.params.Has("after")) {
		return q, badRequest("a key of %s has one row, so there is nothing to page through: drop limit and after", r.store.Name)
	}
	if q.limit, err = r.params.limit(defaultLimit); err != nil {
		return q, err
	}
	if q.filter, err = r.params.filter(r.store); err != nil {
		return q, err
	}
	if r.params.Has("rollup") {
		if q.rollup, err = query.NewRollup(r.store.Node, r.params.Get("rollup"), r.params.Get("time_zone")); err != nil {
			return q, badRequest("%v", err)
		}
	} else if r.params.Has("time_zone") {
		return q, badRequest("time_zone only aligns a rollup: add one, such as rollup=1d, or drop it")
	}
	return q, nil
}

// keyOf returns the key in the path, or else in the query.
func keyOf(r request) (string, error) {
	if key := r.Param("*"); key != "" {
		if r.Request().URL.RawPath == "" {
			return key, nil // Echo has routed by the decoded path.
		}
		return url.PathUnescape(key)
	}
	keys, err := r.params.keys(r.store)
	switch {
	case err != nil:
		return "", err
	case len(keys) == 0:
		return "", badRequest("no key is given: use /stores/%[1]s/key/KEY, /stores/%[1]s/key?key=KEY (also for the empty key), or ?part=A&part=B", r.store.Name)
	case len(keys) > 1:
		return "", badRequest("this route takes one key: /stores/%s/rows takes several, and ?part=A&part=B spells a composite one", r.store.Name)
	}
	return keys[0], nil
}

func noRow(st *store, key string) error {
	return notFound("no_row", "%s has no row with the key %.200q: /stores/%[1]s/rows lists the keys, and fresh=true waits for records just sent", st.Name, key)
}
