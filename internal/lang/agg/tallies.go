package agg

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/edge/edge/internal/lang/wire"
)

// A Pool's state that is all in tallies can be sent as they are, with no JSON:
//
//	tallies = names:text { n:varint scale:uvarint values:uvarint }
//	names   = { name:text }
//
// There is one tally for each name. It is a count in n, or the decimal n × 10^-scale
// that so many values have made. As with Load, an aggregate that is not named is
// empty, and an unknown name is ignored, so that what was sent outlasts an edit.

// maxScale is the most digits after the point that a tally has.
const maxScale = 18

// Tallied reports whether a state has nothing but tallies.
func (p *Pool) Tallied(state int32) bool { return p.restAt[state] == 0 }

// AppendTallies appends a state that is Tallied.
func (p *Pool) AppendTallies(dst []byte, state int32) []byte {
	dst = wire.AppendText(dst, p.names)
	tallies := p.talliesOf(state)
	for _, i := range p.named {
		t := tallies[i]
		dst = binary.AppendUvarint(binary.AppendUvarint(wire.AppendInt(dst, t.n), uint64(-t.exp)), uint64(t.values))
	}
	return dst
}

// tallyNames returns the names of the aggregates that AppendTallies writes, and their numbers.
func (s *Set) tallyNames() (string, []int) {
	var names []byte
	var numbers []int
	for i := range s.aggs {
		if a := &s.aggs[i]; a.op <= opAvg {
			names, numbers = wire.AppendText(names, a.spec.Name), append(numbers, i)
		}
	}
	return string(names), numbers
}

var errTallies = fmt.Errorf("%w: the tallies are cut short, garbled, or of other functions", ErrCorrupt)

// MergeTallies adds what AppendTallies wrote to a state. After an error it holds a part of that.
func (p *Pool) MergeTallies(state int32, data string) error {
	r, numbers := wire.NewReader(data), p.named
	if listed := r.Text(); listed != p.names {
		names := wire.NewReader(listed)
		for numbers = nil; names.More(); {
			i, known := p.set.byName[names.Text()]
			if !known {
				i = -1
			}
			numbers = append(numbers, i)
		}
		r.Require(names.Err() == nil)
	}
	for _, i := range numbers {
		n, scale, values := r.Int(), r.Uint(), r.Uint()
		if r.Err() != nil || scale > maxScale || values > math.MaxInt32 || i >= 0 && !p.mergeTally(state, i, &p.talliesOf(state)[i], tally{n, -int32(scale), int32(values)}) {
			return errTallies
		}
	}
	if !readWhole(&r) {
		return errTallies
	}
	return nil
}

// mergeTally reports whether t is one that aggregate i can have.
func (p *Pool) mergeTally(state int32, i int, into *tally, t tally) bool {
	switch o := p.set.aggs[i].op; {
	case t == tally{}:
	case o <= opCountIf:
		into.n += t.n
		return t.values == 0
	case o > opAvg || t.values == 0:
		return false
	case o == opMin && into.values > 0 && into.exp == t.exp:
		into.n = min(into.n, t.n)
	case o == opMax && into.values > 0 && into.exp == t.exp:
		into.n = max(into.n, t.n)
	default:
		if x := t.value(); !into.take(o, int64(t.values), x) { // only a sum outgrows its tally
			c := &p.restOf(state).cells[i]
			c.n += int64(t.values)
			c.sum.Add(x)
		}
	}
	return true
}
