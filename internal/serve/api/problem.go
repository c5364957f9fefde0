package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/internal/serve/query"
)

// problem is an error as RFC 9457 writes it.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Code tells a missing row from a missing store or route, which share their status.
	Code string `json:"code,omitempty"`
	// Backfill comes with the code backfilling.
	Backfill *query.Backfill `json:"backfill,omitempty"`
}

func (p *problem) Error() string { return p.Detail }

func problemf(status int, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *problem {
	return problemf(http.StatusBadRequest, format, args...)
}

func notFound(code, format string, args ...any) *problem {
	return coded(code, http.StatusNotFound, format, args...)
}

func coded(code string, status int, format string, args ...any) *problem {
	p := problemf(status, format, args...)
	p.Code = code
	return p
}

var errNoKafka = problemf(http.StatusNotImplemented, "this instance serves snapshots and has no Kafka: ask one that runs the pipeline")

// choices ends a sentence about an unknown word with the nearest known one, or with all.
func choices(word string, among []string) string {
	if nearest, ok := suggest.Nearest(word, among); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(among) == 0 {
		return "there are none"
	}
	return "use one of " + strings.Join(among, ", ")
}

// fail answers with the problem that err stands for.
func (s *Server) fail(err error, c echo.Context) {
	if c.Response().Committed {
		// Returning would end the answer in good form, and make a part look like the whole.
		panic(http.ErrAbortHandler)
	}
	p := s.problemOf(err, c)
	header := c.Response().Header()
	if p.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	header.Set("Content-Type", "application/problem+json")
	mustBeRead(c.Response())
	c.Response().WriteHeader(p.Status)
	_ = json.NewEncoder(c.Response()).Encode(p) // Only a client that has gone fails this.
}

func (s *Server) problemOf(err error, c echo.Context) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	r := c.Request()
	_, unavailable := errors.AsType[*query.UnavailableError](err)
	switch {
	case errors.Is(err, echo.ErrNotFound):
		return s.unknownRoute(r.URL.Path)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return problemf(http.StatusMethodNotAllowed, "%s doesn't take %s: use one of %s", r.URL.Path, r.Method, c.Response().Header().Get("Allow"))
	case r.Context().Err() != nil:
		return problemf(http.StatusServiceUnavailable, "the request was cancelled before its answer was ready: try again")
	case errors.Is(err, errors.ErrUnsupported):
		return problemf(http.StatusNotImplemented, "%v", err)
	case errors.Is(err, query.ErrReplaced):
		return problemf(http.StatusServiceUnavailable, "%v: ask again", query.ErrReplaced)
	case errors.Is(err, budget.ErrFull):
		return problemf(http.StatusServiceUnavailable, "%v: try again shortly, ask another instance, or raise --memory", err)
	case errors.Is(err, query.ErrStraddles), errors.Is(err, query.ErrNoOffset):
		return badRequest("%v", err)
	case errors.Is(err, query.ErrNotServed):
		return problemf(http.StatusServiceUnavailable, "%v. Try again shortly; /status shows who owns each partition and how far its restore has come", err)
	case unavailable:
		return problemf(http.StatusServiceUnavailable, "%v. See /status, and the log of the partition's owner", err)
	case errors.Is(err, query.ErrNoEnds):
		return problemf(http.StatusServiceUnavailable, "%v. Try again, or ask without fresh=true", err)
	}
	s.options.Log.Error("a request failed", "method", r.Method, "route", c.Path(), "error", err)
	return problemf(http.StatusInternalServerError, "%v. See this instance's log", err)
}

// unknownRoute suggests the nearest route, filled in with the path's own store or key.
func (s *Server) unknownRoute(path string) *problem {
	asked := strings.Split(path, "/")
	var known []string
	for _, r := range s.routes {
		if r.right == rightPeer {
			continue
		}
		parts := strings.Split(r.path, "/")
		for i, part := range parts {
			if strings.HasPrefix(part, "{") && i < len(asked) && asked[i] != "" {
				parts[i] = asked[i]
			}
		}
		if filled := strings.Join(parts, "/"); filled != path {
			known = append(known, filled)
		}
	}
	if nearest, ok := suggest.Nearest(path, known); ok {
		return notFound("unknown_route", "there is no route %s: did you mean %s?", path, nearest)
	}
	return notFound("unknown_route", "there is no route %s: GET /openapi.json lists them", path)
}
