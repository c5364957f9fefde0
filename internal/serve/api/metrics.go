package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

func (s *Server) scrape(r request) error {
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
