package fetch

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Partitions with a backlog take turns at the cores. Left to Go's scheduler,
// they would queue up in front of every query, and push each other out of the
// processor's cache. With turns, a thread beyond the cores is always free, and
// the system wakes it at once for a request.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

// turnLength is when a turn runs out by itself, so that a partition that waits
// for a disk, a registry or a user's code keeps no other waiting.
const turnLength = 40 * time.Millisecond

// A Turn is one goroutine's claim to a core. The zero turn is not held.
type Turn struct {
	// Exempt is for reading on behalf of a client, which must not queue behind a backlog.
	Exempt bool

	held  atomic.Bool
	timer *time.Timer
}

// Keep returns once the turn is held, which it mostly is already.
func (t *Turn) Keep() {
	if t.Exempt || t.held.Load() {
		return
	}
	cores <- struct{}{}
	t.held.Store(true)
	if t.timer == nil {
		t.timer = time.AfterFunc(turnLength, t.release)
	} else {
		t.timer.Reset(turnLength)
	}
}

// End gives the turn up, if it is held.
func (t *Turn) End() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.release()
}

func (t *Turn) release() {
	if t.held.Swap(false) {
		<-cores
	}
}
