package api

import (
	"encoding/base64"
	"iter"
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
	jsonType = []string{typeJSON}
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
	if len(body) > streamChunk {
		r.memory().Cover(len(body))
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

func (st *store) appendRow(dst []byte, row query.Merged) []byte {
	return append(st.appendValue(appendKey(dst, row.Key), row), '}')
}

func (st *store) appendValue(dst []byte, row query.Merged) []byte {
	if row.Rows == 0 && row.Time == row.Window { // A rollup of nothing has no bounds to show.
		return append(dst, row.Value...)
	}
	return st.values.Append(dst, row.Row)
}

// sendPage answers with {"rows":[…],"next":…}.
func sendPage(r request, scan *query.Scan, rows iter.Seq2[query.Merged, error], limit int) error {
	return sendJSON(r, func(page []byte) ([]byte, error) {
		page = append(page, `{"rows":[`...)
		var last state.ID
		count, reserved, more := 0, streamChunk, false
		for row, err := range rows {
			if err == nil && len(page) > reserved {
				err = r.reserve(2*len(page) - reserved) // Growing copies it.
				reserved = 2 * len(page)
			}
			if err != nil {
				return nil, err
			}
			more = count == limit || len(page) > r.pageBytes
			if more {
				break
			}
			if count > 0 {
				page = append(page, ',')
			}
			page, last, count = r.store.appendRow(page, row), row.Last, count+1
		}
		markStale(r, scan)
		if !more {
			return append(page, `],"next":null}`...), nil
		}
		return append(appendCursor(append(page, `],"next":"`...), r.store.Node, last), `"}`...), nil
	})
}
