package agg

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// An Order is a record's place for first, last, collect and the ties of min_by
// and max_by.
type Order struct {
	Time      int64
	Partition int32 // of the source
	Offset    int64
	Seq       int64 // among the records that one source record gives
}

// Compare orders by each field in turn.
func (o Order) Compare(p Order) int {
	if o.Time != p.Time {
		return cmp.Compare(o.Time, p.Time)
	}
	return cmp.Or(cmp.Compare(o.Partition, p.Partition), cmp.Compare(o.Offset, p.Offset), cmp.Compare(o.Seq, p.Seq))
}

// A ranking is the best few records by an aggregate's measure, best first.
type ranking struct {
	entries []entry
	bytes   int // that their values refer to
}

type entry struct {
	x, y value.Value
	at   Order
}

func (e *entry) size() int { return e.x.Size() + e.y.Size() }

// rank is negative if a is better than b. It is zero only if the two give the
// same result, which makes merging commutative.
func rank(o op, a, b *entry) int {
	order := 0
	switch o {
	case opTop:
		return value.Compare(b.x, a.x)
	case opLast:
		a, b = b, a
	case opMinBy:
		order = compareRanks(a.y, b.y)
	case opMaxBy:
		order = compareRanks(b.y, a.y)
	default:
	}
	if order == 0 {
		order = a.at.Compare(b.at)
	}
	if order != 0 {
		return order
	}
	// Records of two topics can share a place, and equal objects can differ in spelling.
	return cmp.Or(value.Compare(a.x, b.x), strings.Compare(a.x.String(), b.x.String()), value.Compare(a.y, b.y))
}

// compareRanks is value.Compare, except that 1 and "1" tie.
func compareRanks(a, b value.Value) int {
	if a.Kind() == value.KindText || b.Kind() == value.KindText {
		if x, ok := a.Number(); ok {
			if y, ok := b.Number(); ok {
				return value.Compare(x, y)
			}
		}
	}
	return value.Compare(a, b)
}

// offer keeps a clone of e if it is among the best, and reports whether it is.
func (r *ranking) offer(spec *Spec, e entry) bool {
	if n := len(r.entries); n >= spec.Limit {
		worst := &r.entries[n-1]
		if rank(spec.op, &e, worst) >= 0 {
			return false
		}
		r.bytes -= worst.size()
		r.entries = r.entries[:n-1]
	}
	i := len(r.entries)
	if i > 0 && rank(spec.op, &e, &r.entries[i-1]) < 0 {
		i, _ = slices.BinarySearchFunc(r.entries, e, func(a, b entry) int { return rank(spec.op, &a, &b) })
	}
	r.entries = slices.Insert(r.entries, i, entry{e.x.Clone(), e.y.Clone(), e.at})
	r.bytes += e.size()
	return true
}

// merge takes in clones of the best of some entries, which are in order. It moves
// each of its own at most once, and only those that rank below a new one.
func (r *ranking) merge(spec *Spec, entries []entry) {
	own, added := len(r.entries), len(entries)
	for own+added > spec.Limit {
		if own > 0 && rank(spec.op, &entries[added-1], &r.entries[own-1]) < 0 {
			own--
			r.bytes -= r.entries[own].size()
		} else {
			added--
		}
	}
	r.entries = slices.Grow(r.entries[:own], added)[:own+added]
	for i, e := range slices.Backward(entries[:added]) {
		at := sort.Search(own, func(j int) bool { return rank(spec.op, &e, &r.entries[j]) < 0 })
		copy(r.entries[at+i+1:], r.entries[at:own])
		r.entries[at+i], own = entry{e.x.Clone(), e.y.Clone(), e.at}, at
		r.bytes += e.size()
	}
}

func (r *ranking) reset() {
	clear(r.entries)
	*r = ranking{entries: r.entries[:0]}
}
