package api

import (
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

const (
	typeNDJSON = "application/x-ndjson"
	typeCSV    = "text/csv"

	// brokenOff ends a failed stream with a quote that never closes, which is
	// neither JSON nor CSV. Over HTTP/1.0, as some proxies speak it, and in a
	// saved file, the broken connection alone would not show.
	brokenOff = `"edge lost a partition here, so these rows are incomplete`

	streamChunk = 64 << 10
	// streamStall is how long a client may leave one chunk unread.
	streamStall = 5 * time.Minute
)

// openScan checks a request's filter, and then waits if it asks to.
func (s *Server) openScan(r request) (*query.Scan, error) {
	filter, err := r.params.filter(r.store)
	if err != nil {
		return nil, err
	}
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return nil, err
	}
	scan := r.cluster.Scan(r.store.Node, filter)
	scan.Stale = c.stale
	return scan, checkUnits(r, scan)
}

func (s *Server) count(r request) error {
	scan, err := s.openScan(r)
	if err != nil {
		return err
	}
	count, err := scan.Count(r.Request().Context())
	if err != nil {
		return err
	}
	markStale(r, scan)
	return r.JSON(http.StatusOK, map[string]int64{"count": count})
}

func (s *Server) rows(r request) error {
	limit, err := r.params.limit(0)
	if err != nil {
		return err
	}
	scan, err := s.openScan(r)
	if err != nil {
		return err
	}
	scan.Limit = limit
	r.Response().Header().Set("Vary", "Accept")
	switch preferredType(r.Request().Header.Get("Accept")) {
	case typeNDJSON:
		return s.stream(r, scan, typeNDJSON, nil, func(dst []byte, row state.Row) []byte {
			return append(r.store.appendRow(dst, row), '\n')
		})
	case typeCSV:
		table := newCSV(r.store)
		return s.stream(r, scan, typeCSV+"; charset=utf-8", table.header(), table.appendRow)
	}
	if limit == 0 {
		limit = defaultLimit
	}
	return sendPage(r, scan, limit)
}

// preferredType returns the form of rows that an Accept header rates highest, or "".
func preferredType(accept string) string {
	best, bestQuality := "", 0.0
	for item := range strings.SplitSeq(accept, ",") {
		name, options, _ := mime.ParseMediaType(item)
		if name != typeNDJSON && name != typeCSV && name != jsonType[0] {
			continue
		}
		quality, err := strconv.ParseFloat(options["q"], 64)
		if err != nil {
			quality = 1
		}
		if quality > bestQuality {
			best, bestQuality = name, quality
		}
	}
	return best
}

// stream sends head and then all rows, a chunk at a time. An error before the
// first chunk is an ordinary one; after it, Server.fail breaks the connection.
func (s *Server) stream(r request, scan *query.Scan, contentType string, head []byte, appendRow func([]byte, state.Row) []byte) error {
	w := r.Response()
	control := http.NewResponseController(w.Writer)
	chunk := append(make([]byte, 0, 2*streamChunk), head...)
	send := func() error {
		if !w.Committed {
			markStale(r, scan)
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("X-Content-Type-Options", "nosniff")
		}
		// This also lifts the server's own deadline, which would cap the whole stream.
		_ = control.SetWriteDeadline(time.Now().Add(streamStall)) // A wrapped writer may have none.
		_, err := w.Write(chunk)
		chunk = chunk[:0]
		return err
	}
	for row, err := range scan.Rows(r.Request().Context()) {
		if err != nil {
			if w.Committed && r.Request().Context().Err() == nil {
				s.options.Log.Warn("a stream of rows broke off", "store", r.store.Name, "error", err)
				chunk = append(chunk, brokenOff...)
				_ = send() // The connection is about to be broken anyway.
				_ = control.Flush()
			}
			return err
		}
		chunk = appendRow(chunk, row)
		if len(chunk) >= streamChunk {
			if err := send(); err != nil || r.Request().Method == http.MethodHead {
				return err
			}
		}
	}
	return send()
}
