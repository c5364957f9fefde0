package window

import (
	"sort"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
)

// A grid cuts all of time into cells, with no gap or overlap. Its lines are
// readings of the zone's clock, counted from 1 January 1970, or for weeks from
// the Monday before it, and then moved by shift.
//
// A cell of up to an hour also ends where the clock changes, so a repeated hour
// has cells of its own. A longer cell begins when the clock first reaches its
// line, so it stretches or shrinks with the clock.
type grid struct {
	step  length
	zone  *time.Location // nil is UTC
	shift int64
}

// even reports whether all cells have the same length.
func (g grid) even() bool { return g.zone == nil && g.step.months == 0 }

func (g grid) origin() int64 {
	if g.step.weeks {
		return g.shift - 3*eventtime.Day
	}
	return g.shift
}

// cell returns the cell [start, end) that holds t.
func (g grid) cell(t int64) (start, end int64) {
	switch {
	case g.even():
		start = eventtime.Floor(t-g.origin(), g.step.ms) + g.origin()
		return start, start + g.step.ms
	case g.step.ms > eventtime.Hour:
		i := g.index(t)
		return g.reaches(g.line(i)), g.reaches(g.line(i + 1))
	}
	offset := g.offset(t)
	start = eventtime.Floor(t+offset-g.shift, g.step.ms) - offset + g.shift
	end = start + g.step.ms
	if g.offset(start) != offset {
		start = g.change(start, t)
	}
	if g.offset(end) != offset {
		end = g.change(t, end)
	}
	return start, end
}

// index returns the number of the last line that the clock has reached by t.
func (g grid) index(t int64) int64 {
	wall := t + g.offset(t)
	i := eventtime.FloorDiv(wall-g.origin(), g.step.ms)
	if g.step.months != 0 {
		year, month, _ := time.UnixMilli(wall - g.shift).UTC().Date()
		i = eventtime.FloorDiv(int64(year-1970)*12+int64(month-1), g.step.months)
	}
	// The clock may have been set back across a line.
	for g.reaches(g.line(i+1)) <= t {
		i++
	}
	return i
}

// line returns the clock's reading at line i.
func (g grid) line(i int64) int64 {
	if g.step.months != 0 {
		return monthStart(i*g.step.months) + g.shift
	}
	return g.origin() + i*g.step.ms
}

// monthStart returns the clock's reading n months after the epoch.
func monthStart(n int64) int64 {
	return time.Date(1970, time.Month(n+1), 1, 0, 0, 0, 0, time.UTC).UnixMilli()
}

// reaches returns the first time at which the clock shows wall or later.
func (g grid) reaches(wall int64) int64 {
	before := g.offset(wall - eventtime.Day)
	after := g.offset(wall - before)
	switch {
	case after == before:
		return wall - before
	case g.offset(wall-after) == after:
		return wall - after
	default: // the clock jumps over wall
		return g.change(wall-after, wall-before)
	}
}

// change returns the time in (from, to] at which the clock's offset changes.
func (g grid) change(from, to int64) int64 {
	old := g.offset(from)
	return from + int64(sort.Search(int(to-from), func(i int) bool { return g.offset(from+int64(i)) != old }))
}

func (g grid) offset(t int64) int64 {
	if g.zone == nil {
		return 0
	}
	return eventtime.Offset(t, g.zone)
}
