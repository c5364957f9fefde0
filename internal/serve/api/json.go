package api

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

// Rows are stored as JSON, so answers are appended by hand: encoding/json
// would parse each value again, at more than the cost of reading it.

const (
	defaultLimit = 1000
	// MaxPageBytes ends a page before its limit, since a page is built in memory.
	MaxPageBytes = 32 << 20
)

var (
	buffers  = sync.Pool{New: func() any { return new(make([]byte, 0, 4<<10)) }}
	jsonType = []string{"application/json"}
)

// sendJSON answers with what build appends, or with its error alone.
func sendJSON(r request, build func(dst []byte) ([]byte, error)) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	body, err := build((*buffer)[:0])
	if err != nil {
		return err
	}
	body = append(body, '\n')
	if cap(body) <= 1<<20 {
		*buffer = body
	}
	header := r.Response().Header()
	header["Content-Type"] = jsonType
	if len(body) > 2<<10 { // net/http counts a shorter one itself.
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	r.Response().WriteHeader(http.StatusOK)
	_, err = r.Response().Write(body)
	return err
}

// appendKey opens a row, up to its value. JSON can't hold bytes that aren't
// UTF-8, so such a key is also given in Base64.
func appendKey(dst []byte, key string) []byte {
	return append(appendKeyFields(dst, key), `,"value":`...)
}

func appendKeyFields(dst []byte, key string) []byte {
	dst = value.AppendString(append(dst, `{"key":`...), key)
	if !utf8.ValidString(key) {
		dst = append(dst, `,"key_base64":"`...)
		dst = append(base64.StdEncoding.AppendEncode(dst, []byte(key)), '"')
	}
	return dst
}

func (st *store) appendRow(dst []byte, row state.Row) []byte {
	return append(st.values.Append(appendKey(dst, row.Key), row), '}')
}

func sendRow(r request, scan *query.Scan, partition int32, key string) error {
	row, found, err := scan.Get(r.Request().Context(), partition, key)
	if err != nil {
		return err
	}
	markStale(r, scan)
	if !found {
		return noRow(r.store, key)
	}
	return sendJSON(r, func(dst []byte) ([]byte, error) { return r.store.appendRow(dst, row), nil })
}

// pageWriter builds {"rows":[…],"next":…}.
type pageWriter struct {
	body        []byte
	rows, limit int
	last        state.ID
	more        bool
}

func newPageWriter(dst []byte, limit int) pageWriter {
	return pageWriter{body: append(dst, `{"rows":[`...), limit: limit}
}

// admit makes room for a row that the next page would start after, or reports that the page is full.
func (p *pageWriter) admit(id state.ID) bool {
	p.more = p.rows == p.limit || len(p.body) > MaxPageBytes
	if p.more {
		return false
	}
	if p.rows > 0 {
		p.body = append(p.body, ',')
	}
	p.rows, p.last = p.rows+1, id
	return true
}

func (p *pageWriter) close(store string) []byte {
	if !p.more {
		return append(p.body, `],"next":null}`...)
	}
	return append(appendCursor(append(p.body, `],"next":"`...), store, p.last), `"}`...)
}

func sendPage(r request, scan *query.Scan, limit int) error {
	scan.Limit = limit + 1 // The extra row shows whether there is a next page.
	return sendJSON(r, func(dst []byte) ([]byte, error) {
		page := newPageWriter(dst, limit)
		for row, err := range scan.Rows(r.Request().Context()) {
			if err != nil {
				return nil, err
			}
			if !page.admit(row.ID) {
				break
			}
			page.body = r.store.appendRow(page.body, row)
		}
		markStale(r, scan)
		return page.close(r.store.Name), nil
	})
}

func sendRollup(r request, scan *query.Scan, rollup *query.Rollup, limit int) error {
	return sendJSON(r, func(dst []byte) ([]byte, error) {
		page := newPageWriter(dst, limit)
		for merged, err := range scan.Rollup(r.Request().Context(), rollup) {
			if err != nil {
				return nil, err
			}
			if !page.admit(merged.Last) {
				break
			}
			if merged.Windows > 0 {
				page.body = r.store.appendRow(page.body, merged.Row)
			} else { // It has no bounds to show.
				page.body = append(append(appendKey(page.body, merged.Key), merged.Value...), '}')
			}
		}
		markStale(r, scan)
		return page.close(r.store.Name), nil
	})
}
