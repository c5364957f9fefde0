package fetch

import (
	"runtime"
	"sync"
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

// spare bounds the work that can wait, so that other work mostly finds a core free.
var spare = make(chan struct{}, max(cap(cores)*3/4, 1))

// Spare is where a send claims a core for work that can wait. Call [OnSpare] next.
// It is a channel so that the sender can do other work meanwhile.
func Spare() chan<- struct{} { return spare }

// OnSpare does such work. The claim ends with it, or runs out as a turn does.
func OnSpare(work func() error) error {
	release := sync.OnceFunc(func() { <-spare })
	defer release()
	defer time.AfterFunc(turnLength, release).Stop()
	return work()
}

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
