package api

// The routes of KIQR (github.com/ftrossbach/kiqr). Its Java client fails on an
// unknown field, so the bodies have none.

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

var (
	kiqrParams      = slices.Concat([]string{"keySerde", "valueSerde"}, consistencyParams, []string{"route"})
	kiqrRangeParams = slices.Concat(kiqrParams, []string{"from", "to"})
)

// needFamily checks that the store is of the kind that a route is for.
func needFamily(r request, asked string) error {
	family, rest := "window", "/KEY"
	switch r.store.Window().Kind {
	case window.None:
		family, rest = "kv", ""
	case window.Session:
		family = "session"
	}
	if family != asked {
		return badRequest("%s is not a %s store: use /api/v1/%s/%[1]s%[4]s", r.store.Name, asked, family, rest)
	}
	return nil
}

// kiqrQuery is a checked request for values.
type kiqrQuery struct {
	keys, values serde
	filter       query.Filter
}

func parseKIQR(r request, family string) (q kiqrQuery, err error) {
	if err = needFamily(r, family); err != nil {
		return q, err
	}
	if q.keys, err = r.params.serde("keySerde"); err != nil {
		return q, err
	}
	q.values, err = r.params.serde("valueSerde")
	return q, err
}

// parseKIQRKey is parseKIQR for a route that ends in a key.
func parseKIQRKey(r request, family string) (q kiqrQuery, err error) {
	if q, err = parseKIQR(r, family); err != nil {
		return q, err
	}
	encoded, err := r.keyInPath()
	if err != nil {
		return q, err
	}
	_, key, err := q.keys.parseKey("the key", encoded)
	q.filter.Keys = []string{key}
	return q, err
}

// kiqrScan waits if the request asks to. The scan fetches from the owners, wherever they are.
func (s *Server) kiqrScan(r request, f query.Filter) (*query.Scan, error) {
	if err := r.checkKeys(r.store.Node, f); err != nil {
		return nil, err
	}
	c, err := s.awaitIfAsked(r)
	return r.charged(r.store.Node, f, c), err
}

func (s *Server) kiqrCount(r request) error {
	if err := needFamily(r, "kv"); err != nil {
		return err
	}
	scan, err := s.kiqrScan(r, query.Filter{})
	if err != nil {
		return err
	}
	count, err := scan.Count(r.Request().Context())
	if err != nil {
		return err
	}
	markStale(r, scan)
	return r.Blob(http.StatusOK, typeJSON, fmt.Appendf(nil, `{"count":%d}`, count))
}

func (s *Server) kiqrValue(r request) error {
	q, err := parseKIQRKey(r, "kv")
	if err != nil {
		return err
	}
	scan, err := s.kiqrScan(r, q.filter)
	if err != nil {
		return err
	}
	var raw []byte
	var found bool
	for row, err := range scan.Rows(r.Request().Context()) {
		if err == nil {
			raw, found, err = q.values.valueBytes(r.store, row)
		}
		if err != nil {
			return err
		}
	}
	markStale(r, scan)
	if !found {
		return noRow(r.store, q.filter.Keys[0])
	}
	return r.Blob(http.StatusOK, typeJSON, append(appendBase64([]byte(`{"value":`), raw), '}'))
}

// kiqrRange compares keys by their serde's bytes, as Kafka Streams does.
func (s *Server) kiqrRange(r request) error {
	q, err := parseKIQR(r, "kv")
	if err != nil {
		return err
	}
	var from, to []byte
	bounded := r.params.Has("to")
	if r.params.Has("from") {
		if from, _, err = q.keys.parseKey("from", r.params.Get("from")); err != nil {
			return err
		}
	}
	if bounded {
		if to, _, err = q.keys.parseKey("to", r.params.Get("to")); err != nil {
			return err
		}
	}
	// A store orders numbers as text, so only a range of text is one there too.
	if q.keys.isText() {
		q.filter.FromKey = new(string(from))
		if bounded {
			q.filter.ToKey = new(string(to))
		}
	}
	return s.kiqrList(r, q.filter, `{"results":{`, `}}`, func(dst []byte, row state.Row) ([]byte, error) {
		key, err := q.keys.keyBytes(row.Key)
		if err != nil || bytes.Compare(key, from) < 0 || bounded && bytes.Compare(key, to) > 0 {
			return nil, err
		}
		raw, found, err := q.values.valueBytes(r.store, row)
		if !found {
			return nil, err
		}
		return appendBase64(append(appendBase64(dst, key), ':'), raw), nil
	})
}

func (s *Server) kiqrWindows(r request) error {
	q, err := parseKIQRKey(r, "window")
	if err != nil {
		return err
	}
	if !r.params.Has("from") || !r.params.Has("to") {
		return badRequest("from and to are both needed: give the first and the last window's start, in epoch milliseconds")
	}
	now := time.Now()
	if q.filter.From, err = r.params.time("from", now, true); err != nil {
		return err
	}
	if q.filter.To, err = r.params.time("to", now, false); err != nil {
		return err
	}
	return s.kiqrList(r, q.filter, `{"values":{`, `}}`, func(dst []byte, row state.Row) ([]byte, error) {
		raw, found, err := q.values.valueBytes(r.store, row)
		if !found {
			return nil, err
		}
		return appendBase64(append(strconv.AppendInt(append(dst, '"'), row.Window, 10), `":`...), raw), nil
	})
}

func (s *Server) kiqrSessions(r request) error {
	q, err := parseKIQRKey(r, "session")
	if err != nil {
		return err
	}
	return s.kiqrList(r, q.filter, `{"values":[`, `]}`, func(dst []byte, row state.Row) ([]byte, error) {
		raw, found, err := q.values.valueBytes(r.store, row)
		if !found {
			return nil, err
		}
		return append(appendBase64(fmt.Appendf(dst, `{"startMs":%d,"endMs":%d,"value":`, row.Window, row.Time), raw), '}'), nil
	})
}

// kiqrList streams head, each row's item and tail. item appends to dst, or
// returns nil to leave the row out. A body that breaks off lacks its tail, and is no JSON.
func (s *Server) kiqrList(r request, f query.Filter, head, tail string, item func(dst []byte, row state.Row) ([]byte, error)) error {
	scan, err := s.kiqrScan(r, f)
	if err != nil {
		return err
	}
	out, separator := &chunks{request: r, mediaType: typeJSON, begin: func() { markStale(r, scan) }, chunk: []byte(head)}, ""
	for row, err := range scan.Rows(r.Request().Context()) {
		if err != nil {
			return err
		}
		longer, err := item(append(out.chunk, separator...), row)
		if err != nil {
			return err
		} else if longer == nil {
			continue
		}
		out.chunk, separator = longer, ","
		if err := out.sendIfFull(); err != nil {
			return err
		}
	}
	out.chunk = append(out.chunk, tail...)
	return out.send()
}
