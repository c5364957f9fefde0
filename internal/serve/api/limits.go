package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

const (
	// DefaultMaxQueries is far more than keep the processors busy. It is reached
	// when queries pile up behind a partition that is away, or behind slow readers.
	DefaultMaxQueries = 2000
	// DefaultMaxBody is the default of [Options.MaxBody].
	DefaultMaxBody = 64 << 20
	// DefaultMaxWatchers is the default of [Options.MaxWatchers].
	DefaultMaxWatchers = 1000
)

// counted reports whether a route's requests count against [Options.MaxQueries].
// Probes must answer under any load, a peer's call is part of a query that has
// been admitted, and watchers have a limit of their own. A request that is still
// sending its body must not hold a place, so SQL takes its own afterwards.
func (r route) counted() bool {
	return r.right != rightNone && r.right != rightPeer && r.right != rightWrite && r.path != "/metrics" && r.path != "/sql" && !r.watches()
}

func (r route) watches() bool { return strings.HasSuffix(r.path, "/watch") }

// admit takes a place for a query, which the caller gives back by receiving from s.queries.
func (s *Server) admit(c echo.Context) error {
	select {
	case s.queries <- struct{}{}:
	default:
		return problemf(http.StatusServiceUnavailable, "this instance is answering %d requests, which is its limit: try again shortly, or ask another", cap(s.queries))
	}
	// A client that never reads its answer must not keep the place.
	w := c.Response()
	w.Before(func() { mustBeRead(w) })
	return nil
}

// mustBeRead ends the connection of a client that leaves unread what is written next.
func mustBeRead(w *echo.Response) {
	_ = http.NewResponseController(w.Writer).SetWriteDeadline(time.Now().Add(streamStall)) // A wrapped writer may have none.
}
