package api

import (
	"net/url"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/routing"
)

func (s *Server) key(r request) error {
	if r.params.Has("rollup") && (len(r.params.Values["key"]) > 1 || r.params.Has("part") && len(r.params.Values["part"]) < query.KeyParts(r.store.Node)) {
		return s.rows(r) // Merged, they are one key's worth of rows.
	}
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	l, err := parseKeyListing(r, key)
	if err != nil {
		return err
	}
	partition := routing.PartitionOf(key, s.backend.Partitions())
	// With stale, the owner may be the very one that is away.
	if !l.stale && s.redirect(r, partition, key) {
		return nil
	}
	if r.store.windowed {
		return s.list(r, l)
	}
	if err := s.await(r, l.consistency); err != nil {
		return err
	}
	scan := r.scan(r.store.Node, l.filter, l.consistency)
	row, found, err := scan.Get(r.Request().Context(), partition)
	if err != nil {
		return err
	}
	markStale(r, scan)
	if !found {
		return noRow(r.store, key)
	}
	one := query.Merged{Row: row, Rows: 1}
	if l.mediaType != typeJSON {
		return (&chunks{request: r, mediaType: l.mediaType}).rows(func(yield func(query.Merged, error) bool) { yield(one, nil) }, 0)
	}
	return sendJSON(r, func(dst []byte) ([]byte, error) { return r.store.appendRow(dst, one), nil })
}

func parseKeyListing(r request, key string) (l listing, err error) {
	if len(key) > engine.MaxKeySize {
		return l, badRequest("the key has %d bytes, and no store holds one of more than %d", len(key), engine.MaxKeySize)
	}
	l.mediaType, l.filter.Keys = typeJSON, []string{key}
	if err := r.checkKeys(r.store.Node, l.filter); err != nil || len(r.params.Values) == 0 {
		return l, err
	}
	switch {
	case r.store.windowed:
	case r.params.Has("limit") || r.params.Has("after"):
		return l, badRequest("a key of %s has one row, so there is nothing to page through: drop limit and after", r.store.Name)
	case r.params.Has("rollup"):
		return l, badRequest("%s has no windows to merge: drop rollup, or merge several keys with /stores/%[1]s/rows?rollup=all", r.store.Name)
	}
	if l.form, err = r.params.form(""); err != nil {
		return l, err
	}
	if err = r.params.windows(r.store, &l.filter); err != nil {
		return l, err
	}
	return parseListing(r, l.form, l.filter)
}

// keyOf returns the key in the path, or else in the query.
func keyOf(r request) (string, error) {
	if r.Param("*") != "" {
		return r.keyInPath()
	}
	keys, parts := r.params.Values["key"], r.params.Values["part"]
	switch all := query.KeyParts(r.store.Node); {
	case len(parts) > 0 && len(keys) > 0:
		return "", errKeyAndPart
	case len(parts) > 0 && all > 0 && len(parts) != all:
		return "", badRequest("a key of %s has %d parts, not %d: give them all, or ask /stores/%[1]s/rows for the keys that begin with some", r.store.Name, all, len(parts))
	case len(parts) > 0:
		return query.Key(parts), nil
	case len(keys) == 0:
		return "", badRequest("no key is given, and this route takes one key: use /stores/%[1]s/key/KEY, /stores/%[1]s/key?key=KEY (also for the empty key), or ?part=A&part=B", r.store.Name)
	case len(keys) > 1:
		return "", badRequest("this route takes one key: /stores/%s/rows takes several, and ?part=A&part=B spells a composite one", r.store.Name)
	}
	return keys[0], nil
}

func (r request) keyInPath() (string, error) {
	if r.Request().URL.RawPath == "" {
		return r.Param("*"), nil // Echo has routed by the decoded path.
	}
	return url.PathUnescape(r.Param("*"))
}

func noRow(st *store, key string) error {
	return notFound("no_row", "%s has no row with the key %.200q: /stores/%[1]s/rows lists the keys, and fresh=true waits for records just sent", st.Name, key)
}
