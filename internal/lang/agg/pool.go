package agg

import (
	"math"
	"unsafe"

	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/value"
)

// A Pool holds many numbered states that are only added to, and then read once.
//
// Counts, and the sum, avg, min and max of ordinary numbers, go into tallies: a
// quarter of a cell's size, and with no pointer. That keeps the states of many
// keys in the processor's cache, and out of the garbage collector's sight.
// Whatever a tally can't hold goes into a State beside it.
type Pool struct {
	set     *Set
	tallies []tally // one for each aggregate of each state
	restAt  []int32 // by state: its place in rests, counted from 1
	rests   []rest  // beyond its length, those from before Reset, for reuse
	held    []tally // see Hold
	uses    int
	size    int
	names   string // see AppendTallies
	named   []int
}

// A tally is a count in n, or the decimal n × 10^exp that so many values have made.
type tally struct {
	n           int64
	exp, values int32
}

type rest struct {
	State
	weight int // in bytes, as last counted
}

// NewPool returns an empty Pool. Its set must not be retractable.
func (s *Set) NewPool() Pool {
	p := Pool{set: s}
	p.names, p.named = s.tallyNames()
	return p
}

// Append adds an empty state, with the next number.
func (p *Pool) Append() {
	from, n := len(p.tallies), len(p.set.aggs)
	p.tallies, p.restAt = grow.For(p.tallies, n)[:from+n], append(grow.For(p.restAt, 1), 0)
	clear(p.tallies[from:])
	p.size += n * int(unsafe.Sizeof(tally{}))
}

// Reset removes all states, and keeps their memory for reuse.
func (p *Pool) Reset() {
	p.tallies, p.restAt, p.rests, p.size = p.tallies[:0], p.restAt[:0], p.rests[:0], 0
}

// Size estimates the bytes that the states hold.
func (p *Pool) Size() int { return p.size }

func (p *Pool) talliesOf(state int32) []tally {
	n := len(p.set.aggs)
	return p.tallies[int(state)*n:][:n]
}

// Add is [Set.Add].
func (p *Pool) Add(state int32, in Inputs, at Order) {
	var r *rest
	tallies := p.talliesOf(state)
	for i := range tallies {
		a, arg := &p.set.aggs[i], &in.args[i]
		if arg.x.IsNull() || tallies[i].take(a.op, 1, arg.x) {
			continue
		}
		r = p.restOf(state)
		p.set.addCell(a, &r.cells[i], arg, at)
	}
	// Most states never grow, so a sample of the records is enough to see those that do.
	const weighEvery = 16
	if r != nil {
		p.uses++
		if p.uses%weighEvery == 0 {
			p.weigh(r)
		}
	}
}

// Hold keeps a record's inputs for AddHeld, which numbers them from 0, or
// reports that they are more than tallies.
func (p *Pool) Hold(in Inputs) bool {
	from, n := len(p.held), len(p.set.aggs)
	p.held = append(p.held, make([]tally, n)...)
	held := p.held[from:]
	for i := range held {
		o, x := p.set.aggs[i].op, &in.args[i].x
		switch n, exp, ordinary := x.Decimal(); {
		case o > opAvg || o > opCountIf && !ordinary && !x.IsNull():
			p.held = p.held[:from]
			return false
		case x.IsNull():
		case o <= opCountIf:
			held[i] = tally{n: 1}
		default:
			held[i] = tally{n, exp, 1}
		}
	}
	return true
}

// AddHeld is Add for inputs that are held.
func (p *Pool) AddHeld(state int32, number int) {
	tallies := p.talliesOf(state)
	for i, t := range p.held[number*len(tallies):][:len(tallies)] {
		p.mergeTally(state, i, &tallies[i], t)
	}
}

// DropHeld forgets all that are.
func (p *Pool) DropHeld() { p.held = p.held[:0] }

// Peek reads both ends of a state, to bring it into the processor's cache.
func (p *Pool) Peek(state int32) int64 {
	if t := p.talliesOf(state); len(t) > 0 {
		return t[0].n + t[len(t)-1].n
	}
	return 0
}

// Merge is [Set.Merge]. What from adds to the Pool's size is for the caller to count.
func (p *Pool) Merge(state int32, from State) {
	tallies := p.talliesOf(state)
	for i := range tallies {
		a, c := &p.set.aggs[i], &from.cells[i]
		values, x := c.n, c.best
		switch a.op {
		case opSum, opAvg:
			x = c.sum.Value()
		case opMin, opMax:
			if x.IsNull() {
				continue
			}
			values = 1
		}
		if !tallies[i].take(a.op, values, x) {
			p.set.mergeCell(a, &p.restOf(state).cells[i], c)
		}
	}
}

// take adds so many values, which make x, or reports that they don't fit.
func (t *tally) take(o op, values int64, x value.Value) bool {
	if o <= opCountIf {
		t.n += values
		return true
	}
	n, exp, ok := x.Decimal()
	switch {
	case !ok || o > opAvg:
		return false
	case o == opSum || o == opAvg:
		if n, exp, ok = value.AddDecimals(t.n, t.exp, n, exp); !ok || uint64(values) > uint64(math.MaxInt32-t.values) {
			return false
		}
		*t = tally{n, exp, t.values + int32(values)}
	case t.values == 0:
		*t = tally{n, exp, 1}
	case exp == t.exp && o == opMin:
		t.n = min(t.n, n)
	case exp == t.exp:
		t.n = max(t.n, n)
	case (value.Compare(x, t.value()) < 0) == (o == opMin):
		t.n, t.exp = n, exp
	}
	return true
}

func (t *tally) value() value.Value { return value.Decimal(t.n, int(t.exp)) }

func (p *Pool) restOf(state int32) *rest {
	if at := p.restAt[state]; at > 0 {
		return &p.rests[at-1]
	}
	p.rests = grow.For(p.rests, 1)[:len(p.rests)+1]
	p.restAt[state] = int32(len(p.rests))
	r := &p.rests[len(p.rests)-1]
	if r.cells == nil {
		r.State = p.set.New()
	}
	p.set.Reset(r.State)
	r.weight = 0
	p.weigh(r)
	return r
}

func (p *Pool) weigh(r *rest) {
	if size := p.set.Size(r.State); size > r.weight {
		p.size, r.weight = p.size+size-r.weight, size
	}
}

// Take returns a state, which the Pool then no longer has. The result is either
// spare, overwritten, or valid until Reset.
func (p *Pool) Take(state int32, spare State) State {
	st := spare
	if p.restAt[state] > 0 {
		st = p.restOf(state).State
	} else {
		p.set.Reset(st)
	}
	for i, t := range p.talliesOf(state) {
		switch o, c := p.set.aggs[i].op, &st.cells[i]; {
		case o <= opCountIf:
			c.n += t.n
		case t.values == 0:
		case o == opMin || o == opMax:
			c.offer(o, t.value())
		default:
			c.n += int64(t.values)
			c.sum.Add(t.value())
		}
	}
	return st
}
