package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

// seriesMemory is about what gathering one node's series in one partition takes.
const seriesMemory = 16 << 10

func (s *Server) scrape(r request) error {
	// A scrape must answer under any load, so it doesn't wait. One that is left unread can be cut off.
	r.memory().Adjust(seriesMemory * len(r.plan.Nodes) * len(s.backend.Status()))
	s.metrics.Only(r.may.Reads).ServeHTTP(r.Response(), r.Request())
	return nil
}

// timed records how long a route's requests take, by the status that they end with.
func (s *Server) timed(r route, handle echo.HandlerFunc) echo.HandlerFunc {
	observe := s.metrics.Route(r.path)
	return func(c echo.Context) error {
		began := time.Now()
		if err := handle(c); err != nil {
			c.Error(err)
		}
		code := http.StatusOK
		if c.Response().Committed {
			code = c.Response().Status
		}
		observe(code, time.Since(began))
		return nil
	}
}
