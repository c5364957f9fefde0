package api

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/serve/query"
)

const defaultFreshTimeout = 30 * time.Second

// consistency is how current a request wants its answer.
type consistency struct {
	fresh, stale bool
	timeout      time.Duration
	// after holds the last record to wait for in some partitions.
	after  broker.Offsets
	maxLag *int64
}

func (r request) consistency() (c consistency, err error) {
	p := r.params
	if c.fresh, err = p.bool("fresh"); err != nil {
		return c, err
	}
	if c.stale, err = p.bool("stale"); err != nil {
		return c, err
	}
	if c.fresh && c.stale {
		return c, badRequest("fresh and stale contradict each other: use one of them")
	}
	if c.after, err = r.offsets(); err != nil {
		return c, err
	}
	if c.after != nil && c.stale {
		return c, badRequest("after_offset and stale contradict each other: use one of them")
	}
	if p.Has("max_lag") {
		most, err := strconv.ParseUint(p.Get("max_lag"), 10, 63)
		if err != nil {
			return c, badRequest("max_lag is %.100q: use a whole number of records, from 0", p.Get("max_lag"))
		}
		c.maxLag = new(int64(most))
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

// offsets reads `after_offset`, which may be repeated or hold a list.
func (r request) offsets() (broker.Offsets, error) {
	if !r.params.Has("after_offset") {
		return nil, nil
	}
	last := broker.Offsets{}
	for given := range strings.SplitSeq(strings.Join(r.params.Values["after_offset"], ","), ",") {
		topic, place, _ := strings.Cut(given, ":")
		number, position, _ := strings.Cut(place, ":")
		p, badPartition := strconv.ParseUint(number, 10, 31)
		offset, badOffset := strconv.ParseUint(position, 10, 62)
		if badPartition != nil || badOffset != nil {
			return nil, badRequest("after_offset is %.200q: use TOPIC:PARTITION:OFFSET, such as orders:0:41, as POST /topics gives it", given)
		}
		if r.plan.Whole().SourceOf(topic) == nil {
			return nil, badRequest("after_offset names the topic %.200q, which the pipeline doesn't read: give a source topic, as /pipeline lists them", topic)
		}
		last.Set(topic, int32(p), max(int64(offset), last[topic][int32(p)]))
	}
	return last, nil
}

// await does the waiting that c asks for, and then holds the lag against its bound.
func (s *Server) await(r request, c consistency) error {
	if c.after != nil {
		// A record may never come, so those who wait for one must leave places for others.
		select {
		case s.waits <- struct{}{}:
			defer func() { <-s.waits }()
		default:
			return problemf(http.StatusServiceUnavailable, "%d requests are waiting for their after_offset, which is this instance's limit: try again shortly", cap(s.waits))
		}
	}
	if c.fresh || c.after != nil {
		if err := catchUp(r, c); err != nil {
			return err
		}
		markLag(r, r.cluster.AskLag(r.Request().Context())) // What was heard before is out of date.
	}
	if c.maxLag != nil {
		return s.checkLag(r, *c.maxLag)
	}
	return nil
}

func catchUp(r request, c consistency) (err error) {
	ctx, cancel := context.WithTimeout(r.Request().Context(), c.timeout)
	defer cancel()
	if c.after != nil {
		err = r.cluster.AwaitOffsets(ctx, c.after)
		if err != nil && ctx.Err() != nil {
			return problemf(http.StatusGatewayTimeout, "the record in after_offset has not been processed within %v: check that the topic has that offset, or raise timeout; /status shows each partition's lag", c.timeout)
		}
	}
	if err == nil && c.fresh {
		err = r.cluster.Fresh(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return problemf(http.StatusGatewayTimeout, "the stores have not caught up with their topics within %v: raise timeout, or ask without fresh=true; /status shows each partition's lag", c.timeout)
	}
	return err
}

// awaitIfAsked serves the routes that take `fresh`. Call it after all other
// checks, so that a bad request fails at once.
func (s *Server) awaitIfAsked(r request) (consistency, error) {
	c, err := r.consistency()
	if err != nil {
		return c, err
	}
	return c, s.await(r, c)
}

// markStale says, in seconds, how far behind the answer to stale=true may be.
func markStale(r request, scan *query.Scan) {
	if scan.Stale {
		markAge(r, scan.Age())
		markPartial(r, r.store.Node)
	}
}

func markAge(r request, age time.Duration) {
	r.Response().Header().Set("Edge-Stale", strconv.FormatFloat(float64(age.Milliseconds())/1000, 'f', -1, 64))
}
