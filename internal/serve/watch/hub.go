// Package watch streams a store's rows and then their changes, or the records that a
// stream writes to its topic.
//
// Rows come from the partitions' owners and changes from the changelog, which
// any instance can read whoever owns what. A watcher's place is a commit's
// number and offset for each partition. It takes commits strictly by number,
// so a missing one is always noticed, and answered by sending all rows again.
//
// One reader feeds all watchers that keep up. One that is further behind reads
// the changelog for itself, in short turns.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
)

// catchUps is how many watchers may read the changelog for themselves at once.
const catchUps = 4

var (
	// ErrNoLog means that the changelog can't be read for now.
	ErrNoLog = errors.New("can't read the changelog")
	// ErrTooSlow ends a watch whose reader doesn't keep up.
	ErrTooSlow = errors.New("the changes come faster than this client reads them: read faster, or watch fewer keys")
)

// Log is the changelog.
type Log = partition.Log

// Limits tune a Hub. The zero value is valid.
type Limits struct {
	// Memory bounds the bytes of recent commits that watchers share. The default is 16 MiB.
	Memory int
	// Lag is how long a watcher that had caught up may stay behind those. The default is a minute.
	Lag time.Duration
	// Heartbeat is the time between the signs of life of a quiet watch. The default is 10 s.
	Heartbeat time.Duration
}

// Hub serves one instance's watchers. It is safe for concurrent use.
type Hub struct {
	log    Log
	limits Limits
	turns  chan struct{}

	mu   sync.Mutex
	feed *feed // nil while nobody watches
	taps map[*plan.Output]*tap
}

// NewHub returns a Hub, which does nothing until it has a watcher.
func NewHub(log Log, l Limits) *Hub {
	l = Limits{Memory: cmp.Or(l.Memory, 16<<20), Lag: cmp.Or(l.Lag, time.Minute), Heartbeat: cmp.Or(l.Heartbeat, 10*time.Second)}
	return &Hub{log: log, limits: l, turns: make(chan struct{}, catchUps), taps: map[*plan.Output]*tap{}}
}

// join returns the running feed of p's stores, and starts one if need be. Pass it to leave.
func (h *Hub) join(p *plan.Plan) *feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.feed != nil {
		if _, err := h.feed.state(); err != nil || h.feed.plan != p {
			h.feed = nil
		}
	}
	if h.feed == nil {
		ctx, stop := context.WithCancel(context.Background())
		h.feed = &feed{plan: p, stop: stop, started: make(chan struct{}), changed: make(chan struct{})}
		go h.feed.run(ctx, h)
	}
	h.feed.users++
	return h.feed
}

func (h *Hub) leave(f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f.users--
	if f.users == 0 {
		f.stop()
		if h.feed == f {
			h.feed = nil
		}
	}
}

// noLog hides the cause's identity: only a watcher's own gap calls for a reset.
func noLog(cause error) error { return fmt.Errorf("%w: %s", ErrNoLog, cause.Error()) }
