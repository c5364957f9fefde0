package partition

import (
	"context"
	"errors"
	"testing"
)

// A commit can hang for longer than a handover waits, and the partition can come
// back meanwhile. What that term knows is then out of date.
func TestTermThatWasToldToEndNeverServesAgain(t *testing.T) {
	r, pause := newRig(t, 1), pauseAt(StepApplied)
	a := r.own(0, pause.set)
	r.sync(a)
	pause.armed.Store(true)
	r.feed(1)
	r.springs(pause)
	impatient, cancel := context.WithCancel(r.ctx)
	cancel()
	if err := a.Follow(impatient); !errors.Is(err, context.Canceled) {
		t.Fatalf("Follow: %v", err)
	}

	b := r.own(0)
	r.feed(100)
	r.exact(b)
	r.check(b.Follow(r.ctx))

	a.Own(true)
	if got, err := r.counts(false, a); !errors.Is(err, ErrNotReady) {
		t.Errorf("the old term answers %v, %v", got, err)
	}
	pause.resume()
	r.exact(a)
}
