// Package budget bounds the memory that requests hold between them.
//
// A request takes bytes from a [Pool] before it fills them, and waits while there
// are none. Two rules keep that from hanging:
//
//   - One request at a time may go beyond the pool, so a request that is larger
//     than all of it gets through, and requests that each hold a part and want
//     more finish one by one.
//   - While memory is short, a request whose client has stalled is cut off.
package budget

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Stall is how long a client may keep its request waiting while memory is short.
const Stall = 2 * time.Second

// maxWaiting bounds the requests that wait, as each has a connection and a stack.
const maxWaiting = 1000

// ErrFull means that no memory came free in time.
var ErrFull = errors.New("this instance has no memory free for the request")

// Pool is an amount of memory. It is safe for concurrent use.
type Pool struct {
	size     int
	patience time.Duration

	mu      sync.Mutex
	used    int    // by all holders but beyond
	beyond  *Share // the one that may hold any amount
	holders map[*Share]struct{}
	waiting []*waiter
	sweep   *time.Timer // nil unless memory is short
}

type waiter struct {
	share   *Share
	bytes   int
	granted chan struct{}
}

// New returns a pool of size bytes, for which a request waits as long as patience.
func New(size int, patience time.Duration) *Pool {
	return &Pool{size: size, patience: patience, holders: map[*Share]struct{}{}}
}

// Share is what one request holds. A nil Share is granted everything.
type Share struct {
	pool   *Pool
	cutOff func()
	held   int          // guarded by the pool's mutex
	closed bool         // likewise
	since  atomic.Int64 // when it began to wait for its client, or 0
}

// Share returns an empty share. cutOff must make the request's reads and writes
// fail, and must not block. It is not called after [Share.Close].
func (p *Pool) Share(cutOff func()) *Share { return &Share{pool: p, cutOff: cutOff} }

// Portion returns how much a request should hold at once if it is free to choose.
func (s *Share) Portion(atMost int) int {
	if s == nil {
		return atMost
	}
	return min(atMost, s.pool.size/8)
}

// Take adds bytes to the share. It waits for them, and fails with [ErrFull] or the error of ctx.
func (s *Share) Take(ctx context.Context, bytes int) error {
	if s == nil {
		return nil
	}
	p, w := s.pool, &waiter{s, bytes, make(chan struct{})}
	patience := p.patience
	p.change(func() {
		if p.waiting = append(p.waiting, w); len(p.waiting) > maxWaiting {
			patience = 0
		}
	})
	select {
	case <-w.granted:
		return nil
	default:
	}
	err := ErrFull
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(patience):
	}
	p.change(func() {
		if i := slices.Index(p.waiting, w); i >= 0 {
			p.waiting = slices.Delete(p.waiting, i, i+1)
		} else {
			err = nil
		}
	})
	return err
}

// TryTake is Take for bytes that are filled already, and so can't wait. It reports whether they may stay.
func (s *Share) TryTake(bytes int) (granted bool) {
	if s == nil {
		return true
	}
	s.pool.change(func() { granted = s.pool.grant(s, bytes) })
	return granted
}

// Adjust gives bytes back if they are negative. Otherwise it counts them,
// whether or not the pool has them, which is for an estimate that was too low.
func (s *Share) Adjust(bytes int) {
	if s != nil && bytes != 0 {
		s.pool.change(func() { s.pool.add(s, bytes) })
	}
}

// Cover adjusts the share to at least so many bytes.
func (s *Share) Cover(bytes int) { s.pool.change(func() { s.pool.add(s, max(0, bytes-s.held)) }) }

// Close gives back all that the share holds. Work that outlasts it is no longer counted.
func (s *Share) Close() {
	s.pool.change(func() {
		s.pool.add(s, -s.held)
		s.closed = true
	})
}

// AwaitClient says that the request has been waiting for its client since then.
// With the zero time it says that it no longer is.
func (s *Share) AwaitClient(since time.Time) {
	if since.IsZero() {
		s.since.Store(0)
	} else {
		s.since.Store(since.UnixNano())
	}
}

// change makes an edit, and then lets in those that fit. A small request may pass a large one.
func (p *Pool) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	if s := p.beyond; s != nil && (s.held == 0 || p.used+s.held <= p.size) {
		p.beyond, p.used = nil, p.used+s.held
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		granted := p.grant(w.share, w.bytes)
		if granted {
			close(w.granted)
		}
		return granted
	})
	if p.sweep == nil && p.short() {
		p.sweep = time.AfterFunc(Stall/8, func() { p.change(p.cutOffStalled) })
	}
}

// Short reports whether some request waits for memory, or more is held than there is.
func (p *Pool) Short() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.short()
}

func (p *Pool) short() bool { return len(p.waiting) > 0 || p.used > p.size }

func (p *Pool) grant(s *Share, bytes int) bool {
	switch {
	case s == p.beyond, s.closed, p.used+bytes <= p.size:
	case s.held+bytes <= p.size/64 && p.used+bytes <= p.size+p.size/8: // Room that only small requests get.
	case p.beyond == nil:
		p.beyond, p.used = s, p.used-s.held
	default:
		return false
	}
	p.add(s, bytes)
	return true
}

func (p *Pool) add(s *Share, bytes int) {
	if s.closed {
		return
	}
	s.held += bytes
	if s != p.beyond {
		p.used += bytes
	}
	if s.held > 0 {
		p.holders[s] = struct{}{}
	} else {
		delete(p.holders, s)
	}
}

func (p *Pool) cutOffStalled() {
	p.sweep = nil
	if !p.short() {
		return
	}
	for s := range p.holders {
		if since := s.since.Load(); since != 0 && time.Since(time.Unix(0, since)) >= Stall {
			s.cutOff()
		}
	}
}
