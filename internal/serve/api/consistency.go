package api

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/serve/query"
)

const defaultFreshTimeout = 30 * time.Second

// consistency is how current a request wants its answer.
type consistency struct {
	fresh, stale bool
	timeout      time.Duration
}

func (p params) consistency() (c consistency, err error) {
	if c.fresh, err = p.bool("fresh"); err != nil {
		return c, err
	}
	if c.stale, err = p.bool("stale"); err != nil {
		return c, err
	}
	if c.fresh && c.stale {
		return c, badRequest("fresh and stale contradict each other: use one of them")
	}
	c.timeout = defaultFreshTimeout
	if p.Has("timeout") {
		ms, err := eventtime.ParseDuration(p.Get("timeout"))
		if err != nil || ms <= 0 || ms > math.MaxInt64/int64(time.Millisecond) {
			return c, badRequest("timeout is %q: use a duration with its unit, such as 500ms or 2m", p.Get("timeout"))
		}
		c.timeout = time.Duration(ms) * time.Millisecond
	}
	return c, nil
}

// await does the waiting that c asks for.
func (s *Server) await(r request, c consistency) error {
	if !c.fresh {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Request().Context(), c.timeout)
	defer cancel()
	err := r.cluster.Fresh(ctx)
	if err != nil && ctx.Err() != nil {
		return problemf(http.StatusGatewayTimeout, "the stores have not caught up with their topics within %v: raise timeout, or ask without fresh=true; /status shows each partition's lag", c.timeout)
	}
	return err
}

// awaitIfAsked serves the routes that take `fresh`. Call it after all other
// checks, so that a bad request fails at once.
func (s *Server) awaitIfAsked(r request) (consistency, error) {
	c, err := r.params.consistency()
	if err != nil {
		return c, err
	}
	return c, s.await(r, c)
}

// markStale says, in seconds, how far behind the answer to stale=true may be.
func markStale(r request, scan *query.Scan) {
	if scan.Stale {
		markAge(r, scan.Age())
	}
}

func markAge(r request, age time.Duration) {
	r.Response().Header().Set("Edge-Stale", strconv.FormatFloat(float64(age.Milliseconds())/1000, 'f', -1, 64))
}
