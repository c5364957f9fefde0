package partition

import (
	"context"
	"time"
)

// waiter is a call of Await. It belongs to the partition, so it outlasts a reopening.
type waiter struct {
	ends Offsets
	done chan error
}

// Await returns once this partition's share of ends, in the sources and its
// inbox, is processed and committed, its progress is sent, and the engine has no
// work left over. It waits through a restore, but returns [ErrNotReady] if this
// copy is not, or stops being, the one that should own.
func (p *Partition) Await(ctx context.Context, ends Offsets) error {
	w, began := &waiter{ends: ends, done: make(chan error, 1)}, time.Now()
	p.mu.Lock()
	switch {
	case p.ended != nil:
		w.done <- p.ended
	case p.role != roleOwner:
		w.done <- ErrNotReady
	default:
		p.waiters[w] = struct{}{}
	}
	p.mu.Unlock()
	p.poke()
	select {
	case err := <-w.done:
		if err == nil && ends[p.cfg.Plan.Shuffle()] != nil {
			p.delivered(began) // whoever waits for this inbox waits for the others too
		}
		return err
	case <-ctx.Done():
		p.release([]*waiter{w})
		return ctx.Err()
	}
}

// release ends the wait of those that are still waiting.
func (p *Partition) release(waiters []*waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range waiters {
		if _, ok := p.waiters[w]; ok {
			delete(p.waiters, w)
			w.done <- nil
		}
	}
}

// dismissWaiters needs p.mu.
func (p *Partition) dismissWaiters(err error) {
	for w := range p.waiters {
		w.done <- err
	}
	clear(p.waiters)
}

// satisfied returns the waiters whose offsets are all processed, and whether there are any others.
func (o *owner) satisfied() (ready []*waiter, others bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for w := range o.waiters {
		if o.hasProcessed(w.ends) {
			ready = append(ready, w)
		} else {
			others = true
		}
	}
	return ready, others
}

func (o *owner) hasProcessed(ends Offsets) bool {
	if o.undiscovered(ends) {
		o.reader.LookUp()
		return false
	}
	for _, s := range o.sources {
		for partition, end := range ends[s.topic] {
			if !o.cfg.reads(partition) || end <= 0 {
				continue
			}
			i := int(partition / o.cfg.Partitions)
			if i >= len(s.cursors) {
				o.reader.LookUp() // a new partition
				return false
			}
			if s.cursors[i].Next < end {
				return false
			}
		}
	}
	return o.inbox.Next >= ends[o.inbox.Topic][o.inbox.Partition]
}
