package api

import (
	"net/http"
	"slices"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// scan is the one way from a request to rows. It shows only the keys that the caller may read.
func (r request) scan(n *plan.Node, f query.Filter, c consistency) *query.Scan {
	scan := r.cluster.Scan(n, r.visible(n, f))
	scan.Stale, scan.Partial = c.stale, c.stale
	return scan
}

// charged is [request.scan] for more than a single row.
func (r request) charged(n *plan.Node, f query.Filter, c consistency) *query.Scan {
	scan := r.scan(n, f, c)
	scan.Memory = r.memory()
	return scan
}

// visible narrows f to the keys of n that the caller may read.
func (r request) visible(n *plan.Node, f query.Filter) query.Filter {
	keys := r.may.Keys()
	switch {
	case keys == nil:
		return f
	case len(keys.Parts) == 0:
		return f.And(query.Filter{Keys: []string{keys.Key}})
	}
	own, _ := query.Leading(n, keys.Parts) // With too many parts it picks nothing.
	return f.And(own)
}

// checkKeys refuses a request that names keys beyond the caller's, whether or not
// they have rows. An empty answer would say that they have none.
func (r request) checkKeys(n *plan.Node, f query.Filter) error {
	if r.may.Keys() == nil {
		return nil
	}
	own := r.visible(n, query.Filter{})
	if own.Empty() || slices.ContainsFunc(f.Keys, func(key string) bool { return !own.Admits(key) }) ||
		(r.params.Has("part") || f.Prefix != "") && r.visible(n, f).Empty() {
		return problemf(http.StatusForbidden, "the token may not read those keys of %s: ask for the key or the parts that it names, or for no key to get all of those", n.Name)
	}
	return nil
}

// filter returns what a request's parameters pick of its store, if the caller may ask for that.
func (r request) filter() (query.Filter, error) {
	f, err := r.params.filter(r.store)
	if err != nil {
		return f, err
	}
	return f, r.checkKeys(r.store.Node, f)
}
