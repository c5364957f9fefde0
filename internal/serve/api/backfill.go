package api

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// partialHeader names each store of an answer that has only a part of its rows so far.
const partialHeader = "Edge-Backfilling"

func markPartial(r request, n *plan.Node) {
	if n.Filling {
		r.Response().Header().Add(partialHeader, n.Name)
	}
}

// backfilling returns the refusal for a store that is being filled, with its progress.
func (r request) backfilling(n *plan.Node) *problem {
	status, _ := r.clusterStatus() // Without it, the refusal only lacks the progress.
	b := status.Backfill(n.Name)
	if b == nil {
		b = &query.Backfill{Node: n.Name}
	}
	progress := ""
	if b.Total > 0 {
		progress = fmt.Sprintf(", and has read %d of %d records", b.Read, b.Total)
	}
	if b.SecondsLeft != nil {
		progress += fmt.Sprintf(" (about %v left)", time.Duration(*b.SecondsLeft)*time.Second)
	}
	if b.Problem != "" {
		progress += ", but can't continue: " + b.Problem
	}
	p := coded("backfilling", http.StatusServiceUnavailable, "%s is being backfilled%s. Try again later, or add stale=true to read the rows so far", n.Name, progress)
	p.Backfill = b
	return p
}

// refuseFilling turns a scan's refusal into a problem, unless the store has been filled since the request began.
func (s *Server) refuseFilling(r request, err error) error {
	filling, ok := errors.AsType[*query.FillingError](err)
	if !ok {
		return err
	}
	if s.edition().plan != r.plan {
		return query.ErrReplaced
	}
	return r.backfilling(filling.Store)
}

// again starts a GET anew when its store is replaced before the first byte of the answer.
func again(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		for {
			err := handle(c)
			if !errors.Is(err, query.ErrReplaced) || c.Response().Committed || c.Request().Method == http.MethodPost || c.Request().Context().Err() != nil {
				return err
			}
		}
	}
}
