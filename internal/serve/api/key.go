package api

import (
	"maps"
	"net/url"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/forward"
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
	if q.stale {
		// Not routed: the owner may be the very one that is away.
		return s.answerKey(r, &q)
	}
	to := forward.Destination{Partition: q.partition, Target: func() string { return keyTarget(r, q.key, false) }}
	if q.fresh {
		// The wait happens once: at the end of the redirect, or else here.
		withWait := forward.Destination{Partition: q.partition, Target: func() string { return keyTarget(r, q.key, true) }}
		if s.forwarder.Redirect(r.Response(), r.Request(), withWait) {
			return nil
		}
		if err := s.await(r, q.consistency); err != nil {
			return err
		}
	}
	return s.forwarder.Serve(r.Response(), r.Request(), to, func() error { return s.answerKey(r, &q) })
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

// keyTarget spells the request for another instance, in a form that no client
// or proxy on the way can take for a path to tidy.
func keyTarget(r request, key string, keepFresh bool) string {
	values := maps.Clone(r.params.Values)
	values.Del("route")
	if !keepFresh {
		values.Del("fresh")
	}
	target := "/stores/" + r.store.Name + "/key"
	switch {
	case r.Param("*") == "":
	case survivesInPath(key):
		target += "/" + url.PathEscape(key)
	default:
		if values == nil {
			values = url.Values{}
		}
		values.Set("key", key)
	}
	if len(values) > 0 {
		target += "?" + values.Encode()
	}
	return target
}

func survivesInPath(key string) bool { return key != "." && key != ".." }

func (s *Server) answerKey(r request, q *keyQuery) error {
	if !r.store.windowed && !q.stale {
		row, found, err := s.cluster.Get(r.store.Node, q.partition, q.key)
		switch {
		case err != nil:
			return err
		case !found:
			return noRow(r.store, q.key)
		}
		return sendRow(r, row)
	}

	scan := s.cluster.Scan(r.store.Node, q.filter)
	scan.Keys, scan.Stale, scan.Here = []string{q.key}, q.stale, !q.stale
	switch err := checkUnits(r, scan); {
	case err != nil:
		return err
	case q.rollup != nil:
		return sendRollup(r, scan, q.rollup, q.limit)
	case r.store.windowed:
		return sendPage(r, scan, q.limit)
	}
	for row, err := range scan.Rows(r.Request().Context()) {
		if err != nil {
			return err
		}
		markStale(r, scan)
		return sendRow(r, row)
	}
	markStale(r, scan)
	return noRow(r.store, q.key)
}

func noRow(st *store, key string) error {
	return notFound("no_row", "%s has no row with the key %.200q: /stores/%[1]s/rows lists the keys, and fresh=true waits for records just sent", st.Name, key)
}
