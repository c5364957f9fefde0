package partition

import (
	"context"
	"fmt"
)

// An errand is work for the owner's goroutine, between records and outside a cut.
// Its error reopens the partition.
type errand struct {
	do   func(context.Context, *owner) error
	done chan error
}

// ask has the running owner do an errand, and returns that owner's term. If the
// error is ctx's, the errand may yet be done.
func (p *Partition) ask(ctx context.Context, do func(context.Context, *owner) error) (*term, error) {
	p.mu.Lock()
	ended, running, t := p.ended, p.status.State == Running, p.term
	p.mu.Unlock()
	switch {
	case ended != nil:
		return nil, ended
	case !running:
		return nil, ErrNotReady
	}
	e := errand{do, make(chan error, 1)}
	select {
	case t.errands <- e:
	case <-t.resting:
		return t, ErrNotReady
	case <-t.over:
		return t, ErrNotReady
	case <-ctx.Done():
		return t, ctx.Err()
	}
	select {
	case err := <-e.done:
		if err != nil {
			return t, fmt.Errorf("%w: %w", ErrNotReady, err)
		}
		return t, nil
	case <-ctx.Done():
		return t, ctx.Err()
	}
}
