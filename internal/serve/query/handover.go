package query

// This file carries a request across a partition's change of owner.

import (
	"context"
	"errors"
	"time"
)

// A peer that comes back changes nothing locally, so waiting also polls.
const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// retry calls try until it stops asking to be called again, or patience has
// passed since the first attempt ended, and returns its last error. If ctx
// ends first, the error also wraps that of ctx.
func (c *Cluster) retry(ctx context.Context, patience time.Duration, try func() (again bool, err error)) error {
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
		case <-c.local.Changed():
		case <-time.After(min(pause, left)):
		}
		again, err = try()
	}
	return err
}

// while returns a context that ends when holds turns false, so that a call to
// a frozen peer lasts no longer than that peer's ownership.
func (c *Cluster) while(ctx context.Context, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for {
			changed := c.local.Changed()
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

// WhileCurrent returns a context that ends when the instance takes up another plan than c's.
func (c *Cluster) WhileCurrent(ctx context.Context) (context.Context, context.CancelFunc) {
	return c.while(ctx, func() bool { return c.local.Plan() == c.plan })
}
