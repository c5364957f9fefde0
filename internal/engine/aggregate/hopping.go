package aggregate

import (
	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/state"
)

// tumbling is the windowing in which a partial is one row's: tumbling windows, or none.
type tumbling struct{ a *aggregate }

func (w tumbling) sliceOf(t int64) slice {
	spec := w.a.window
	if spec.Kind == window.None {
		return slice{op.Never, op.Forever, op.Forever}
	}
	start, end := spec.Slice(t)
	return slice{start, end, spec.FirstEnd(t)}
}

func (tumbling) rows(string, slice) int { return 1 }

func (w tumbling) merge(key string, partials []*partial) error {
	p, spec := partials[0], w.a.window
	if spec.Kind == window.None {
		return w.a.update(state.ID{Key: key}, p.last, &p.summary)
	}
	end := p.end
	if w.a.zones == nil {
		end = spec.End(p.slice)
	}
	return w.a.update(state.ID{Window: p.slice, Key: key}, end, &p.summary)
}

func (w tumbling) first(p *entry) (*op.Rows, int64) {
	if w.a.window.Kind == window.None {
		return w.a.n.Rows, 0
	}
	return w.a.n.Rows, p.slice
}

func (tumbling) tidy(int64) error { return nil }

// hopping windows overlap, and share their slices: a record is added once, and
// a row is written once per batch, however many windows hold it.
type hopping struct {
	tumbling
	perSlice int
	sums     rangeSum
}

func (w *hopping) rows(key string, s slice) int {
	a := w.a
	if before, _ := a.window.Slice(s.start - 1); a.pending.find(key, before, hashindex.Hash(before, key)) >= 0 {
		return 1
	}
	if w.perSlice == 0 {
		for range a.window.Covering(s.start) {
			w.perSlice++
		}
	}
	return w.perSlice
}

func (w *hopping) merge(key string, partials []*partial) error {
	w.sums.start(w.a, partials)
	done := int64(op.Never)
	for _, p := range partials {
		for start, end := range w.a.window.Covering(p.slice) {
			if start <= done {
				continue
			}
			done = start
			if err := w.a.update(state.ID{Window: start, Key: key}, end, w.sums.of(start, end)); err != nil {
				return err
			}
		}
	}
	return nil
}

// A rangeSum sums up the partials within ranges of time that only move forward.
// Each partial is merged a fixed number of times, whatever the ranges' length:
// a range is a suffix of those before a pivot, plus those since.
type rangeSum struct {
	a             *aggregate
	partials      []*partial
	lo, pivot, hi int
	suffixes      []summary // suffixes[i] sums up the last i+1 before the pivot
	since         summary
}

func (s *rangeSum) start(a *aggregate, partials []*partial) {
	if s.a == nil {
		s.since = a.newSummary()
	}
	s.a, s.partials, s.lo, s.pivot, s.hi = a, partials, 0, 0, 0
	a.clear(&s.since)
}

// of returns the summary of the slices in [from, to), of which there must be one.
// It is valid until the next call.
func (s *rangeSum) of(from, to int64) *summary {
	a := s.a
	for ; s.hi < len(s.partials) && s.partials[s.hi].slice < to; s.hi++ {
		a.add(&s.since, &s.partials[s.hi].summary)
	}
	for s.lo < s.hi && s.partials[s.lo].slice < from {
		s.lo++
	}
	switch {
	case s.lo == s.pivot:
		return &s.since
	case s.lo > s.pivot:
		s.pivot = s.hi
		a.clear(&s.since)
		for i := range s.hi - s.lo {
			if i == len(s.suffixes) {
				s.suffixes = append(s.suffixes, a.newSummary())
			}
			a.add(a.clear(&s.suffixes[i]), &s.partials[s.hi-1-i].summary)
			if i > 0 {
				a.add(&s.suffixes[i], &s.suffixes[i-1])
			}
		}
	}
	a.add(a.clear(&a.merged), &s.suffixes[s.pivot-1-s.lo])
	a.add(&a.merged, &s.since)
	return &a.merged
}
