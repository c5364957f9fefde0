// Package handover carries a request across a partition's change of owner.
package handover

import (
	"context"
	"errors"
	"time"
)

// Patience is how long a request waits for a partition by default.
const Patience = 5 * time.Second

// A peer that comes back changes nothing locally, so waiting also polls.
const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// Changes returns a channel that is closed at the next change of the routing
// table or of a local partition's state.
type Changes func() <-chan struct{}

// Retry calls try until it stops asking to be called again, or patience has
// passed since the first attempt ended, and returns its last error. If ctx
// ends first, the error also wraps that of ctx.
func Retry(ctx context.Context, changes Changes, patience time.Duration, try func() (again bool, err error)) error {
	again, err := try()
	if !again {
		return err
	}
	start := time.Now()
	for pause := firstPause; again; pause = min(2*pause, lastPause) {
		left := patience - time.Since(start)
		if left <= 0 {
			break
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-changes():
		case <-time.After(min(pause, left)):
		}
		again, err = try()
	}
	return err
}

// While returns a context that ends when holds turns false, so that a call to
// a frozen peer lasts no longer than that peer's ownership.
func While(ctx context.Context, changes Changes, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for {
			changed := changes()
			if !holds() {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
		}
	}()
	return ctx, cancel
}
