package aggregate

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// A slider moves a window along one key's instants, and writes each window that
// it passes. It can stop at any of them, and go on in a later batch.
//
// The instants in the window are a queue made of two stacks, so that no
// aggregate needs to subtract. They come in at the back. When the front is empty
// the back becomes the front, and each piece is summed up with all that are newer.
// A window's result is then one merge.
//
// A window may hold more instants than memory does, so a full stack joins its
// pieces in pairs. When the oldest piece is to lose an instant, it is read again
// and cut into smaller ones. With k pieces to a stack and n instants to a window,
// that reads each instant, and holds k pieces, log n / log k times.
type slider struct {
	w           *sliding
	key         string
	first, last int64 // the starts of the windows yet to write

	ahead    []state.Row // instants that have been read, and are not yet in the window
	next, to state.ID    // and those not yet read
	page     int

	front []*piece // oldest last
	back  pile
	since summary // of the back
	spare []*piece
}

// A piece sums up the instants from its first to end. In the front, it sums up
// the newer pieces there too.
type piece struct {
	summary
	end int64
}

// A pile is pieces in order of time, each of width instants. The last may have fewer.
type pile struct {
	pieces      []*piece
	width, room int
	largest     int // bytes that a piece may come to
}

func newSlider(w *sliding) slider { return slider{w: w, since: w.a.newSummary()} }

// open puts the window just before the one that starts at first.
func (s *slider) open(key string, first, last int64) error {
	w := s.w
	s.key, s.first, s.last = key, first, last
	s.ahead, s.next, s.to, s.page = nil, w.instant(key, first-1), w.instant(key, last+w.size+1), op.FirstPage
	s.spare = append(append(s.spare, s.front...), s.back.pieces...)
	s.front, s.back = s.front[:0], pile{pieces: s.back.pieces[:0]}
	w.a.clear(&s.since)
	for {
		if t, err := s.upcoming(); err != nil || t >= first+w.size {
			return err
		}
		if err := s.take(); err != nil {
			return err
		}
	}
}

// write writes windows until all are done, or it is told to stop.
func (s *slider) write(stop func() bool) (windows int, done bool, _ error) {
	for ; ; windows++ {
		// A window ends at each instant, and one starts just after it.
		upcoming, err := s.upcoming()
		if err != nil {
			return windows, false, err
		}
		entering, leaving := op.Earlier(upcoming, s.w.size), op.Earlier(s.oldest(), -1)
		s.first = min(entering, leaving)
		if s.first > s.last {
			s.ahead = nil
			return windows, true, nil
		} else if stop() {
			return windows, false, nil
		}
		if leaving == s.first {
			err = s.drop()
		}
		if entering == s.first && err == nil {
			err = s.take()
		}
		if s.oldest() != op.Forever && err == nil {
			err = s.writeWindow()
		}
		if err != nil {
			return windows, false, err
		}
	}
}

func (s *slider) writeWindow() error {
	a, sum := s.w.a, &s.since
	if len(s.front) > 0 {
		sum = a.clear(&a.merged)
		a.add(sum, &s.front[len(s.front)-1].summary)
		a.add(sum, &s.since)
	}
	old, err := a.n.Rows.Get(state.ID{Window: s.first, Key: s.key})
	if err != nil {
		return err
	}
	a.n.Held += op.LookupCost
	return a.write(old, s.first+s.w.size, sum)
}

// upcoming returns the time of the next instant to enter the window, or Forever.
func (s *slider) upcoming() (_ int64, err error) {
	if len(s.ahead) == 0 && s.next != s.to {
		if s.ahead, err = s.w.instants.Scan(s.next, s.to, s.page); err != nil {
			return 0, err
		}
		s.next = s.to
		if len(s.ahead) == s.page {
			s.next, s.page = s.ahead[s.page-1].Next(), op.PageAfter(s.ahead)
		}
	}
	if len(s.ahead) == 0 {
		return op.Forever, nil
	}
	return op.LastSortable(s.ahead[0].Key), nil
}

// oldest returns the time of the first instant in the window, or Forever.
func (s *slider) oldest() int64 {
	if len(s.front) > 0 {
		return s.front[len(s.front)-1].first
	}
	return s.since.first
}

// take moves the upcoming instant into the window.
func (s *slider) take() error {
	a := s.w.a
	if err := a.loadSummary(&a.loaded, s.ahead[0].State); err != nil {
		return err
	}
	s.ahead = s.ahead[1:]
	a.add(&s.since, &a.loaded)
	s.back.largest = max(s.back.largest, a.set.Size(s.since.state), a.set.Size(a.loaded.state))
	s.pile(&s.back, &a.loaded)
	return nil
}

// drop takes the oldest instant out of the window.
func (s *slider) drop() error {
	w, a := s.w, s.w.a
	if len(s.front) == 0 {
		s.stack(s.back.pieces)
		s.back = pile{pieces: s.back.pieces[:0]}
		a.clear(&s.since)
	}
	for {
		top := s.front[len(s.front)-1]
		first, end, cut := top.first, top.end, pile{largest: a.set.Size(top.state)}
		s.front, s.spare = s.front[:len(s.front)-1], append(s.spare, top)
		if first == end {
			return nil
		}
		err := w.instants.Each(w.instant(s.key, first), w.instant(s.key, end+1), func(row state.Row) (bool, error) {
			err := a.loadSummary(&a.loaded, row.State)
			cut.largest = max(cut.largest, a.set.Size(a.loaded.state))
			s.pile(&cut, &a.loaded)
			return true, err
		})
		if err != nil {
			return err
		} else if len(cut.pieces) < 2 {
			return errMissingInstants
		}
		s.stack(cut.pieces)
	}
}

var errMissingInstants = fmt.Errorf("%w: records of an open sliding window are missing", wire.ErrDamaged)

// stack puts pieces on the front, which holds only newer ones.
func (s *slider) stack(pieces []*piece) {
	for _, p := range slices.Backward(pieces) {
		if len(s.front) > 0 {
			s.w.a.add(&p.summary, &s.front[len(s.front)-1].summary)
		}
		s.front = append(s.front, p)
	}
}

// fewestPieces is what a pile may hold however large they are.
const fewestPieces = 8

// pile adds an instant that is later than those in p.
func (s *slider) pile(p *pile, instant *summary) {
	a := s.w.a
	if p.room == 0 {
		p.width = max(p.width, 1)
		if n := len(p.pieces); n%2 == 0 && n >= fewestPieces && n*p.largest > a.n.Memory/8 {
			for i := range n / 2 {
				older, newer := p.pieces[2*i], p.pieces[2*i+1]
				a.add(&older.summary, &newer.summary)
				p.pieces[i], older.end, s.spare = older, newer.end, append(s.spare, newer)
			}
			p.pieces, p.width = p.pieces[:n/2], 2*p.width
		}
		p.pieces, p.room = append(p.pieces, s.newPiece()), p.width
	}
	last := p.pieces[len(p.pieces)-1]
	a.add(&last.summary, instant)
	last.end, p.room = instant.last, p.room-1
}

func (s *slider) newPiece() *piece {
	if len(s.spare) == 0 {
		return &piece{summary: s.w.a.newSummary()}
	}
	p := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	s.w.a.clear(&p.summary)
	return p
}
