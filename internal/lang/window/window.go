package window

import (
	"iter"
	"math"
)

// Slice returns the span [start, end) around t whose instants all lie in the
// same windows: for tumbling windows, the window of t. Kinds that have no fixed
// bounds get the one millisecond of t.
func (s Spec) Slice(t int64) (start, end int64) {
	switch s.Kind {
	case Tumbling:
		return s.grid.cell(t)
	case Hopping:
		start, end = s.grid.cell(t)
		if s.grid.even() && s.Size%s.Every == 0 {
			return start, end
		}
		// Windows also end inside the cell.
		first := s.first(t)
		previous, _ := s.grid.cell(first - 1)
		return max(start, s.End(previous)), min(end, s.End(first))
	default:
		return t, t + 1
	}
}

// Covering yields the start and end of each tumbling or hopping window that
// holds t, earliest first. There is always one.
func (s Spec) Covering(t int64) iter.Seq2[int64, int64] {
	return func(yield func(start, end int64) bool) {
		if s.Kind != Tumbling && s.Kind != Hopping {
			return
		}
		for start := s.first(t); start <= t && yield(start, s.End(start)); {
			_, start = s.grid.cell(start)
		}
	}
}

// FirstEnd returns the end of the earliest tumbling or hopping window that holds t.
func (s Spec) FirstEnd(t int64) int64 {
	if s.Kind == Hopping {
		return s.End(s.first(t))
	}
	_, end := s.Slice(t)
	return end
}

// End returns the end of the tumbling or hopping window that begins at start.
// A later start never has an earlier end.
func (s Spec) End(start int64) int64 {
	if s.grid.even() {
		return start + s.Size
	}
	_, next := s.grid.cell(start)
	switch {
	case s.size.ms == s.grid.step.ms:
		return next
	case s.Size != 0:
		// A clock change can stretch a step beyond the size; no time is left out.
		return max(start+s.Size, next)
	case s.size.months != 0:
		return s.grid.reaches(monthStart(s.grid.index(start)*s.grid.step.months+s.size.months) + s.grid.shift)
	default:
		return s.grid.reaches(s.grid.line(s.grid.index(start)) + s.size.ms)
	}
}

// first returns the start of the earliest window that holds t.
func (s Spec) first(t int64) int64 {
	_, start := s.grid.cell(t - s.size.ms)
	if s.grid.even() {
		return start
	}
	// Lengths vary, so start is only close.
	for s.End(start) > t {
		start, _ = s.grid.cell(start - 1)
	}
	for s.End(start) <= t {
		_, start = s.grid.cell(start)
	}
	return start
}

// ClosesAt returns the least watermark that closes a window with this end.
// Without a window nothing closes, and the result is math.MaxInt64.
func (s Spec) ClosesAt(end int64) int64 {
	switch s.Kind {
	case Tumbling, Hopping:
		return end
	case Sliding:
		return end + 1
	case Session:
		return end + s.Size + 1
	default:
		return math.MaxInt64
	}
}

// Closed reports whether the watermark has closed a window with this end.
func (s Spec) Closed(end, watermark int64) bool {
	return s.Kind != None && s.ClosesAt(end) <= watermark
}
