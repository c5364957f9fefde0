package agg

import (
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// A Set is the compiled aggregates of one node. It is for one goroutine.
type Set struct {
	aggs        []aggregate
	retractable bool
	inputs      []input
	byName      map[string]int
	projection  *value.Projection // finds the results in a row
	results     []value.Value     // its slots
	payloads    []string          // each aggregate's part of a stored state
	extremes    []string          // likewise
	scratch     []byte
	err         error // see Err
}

type aggregate struct {
	op    op
	x, y  expr.Func
	label string // `"name":`, after a comma for all but the first
	spec  *Spec
	// given says that the state is just the result, in cell.best, from SetResult.
	given bool
}

// A State holds a Set's aggregates for one group. It is a handle: copies share
// their contents. It fits any Set made from the same specs.
type State struct{ cells []cell }

// A cell is one aggregate's state, in one cache line. The counts, sum, avg, min
// and max need nothing else, so they cost a State a single allocation.
type cell struct {
	n    int64 // the values added, less those removed; for a plain sum only whether any were
	sum  value.Sum
	best value.Value // of min and max
	more *more       // nil until needed
}

// more is the state of the larger aggregates, each of which uses its own fields.
type more struct {
	squares   value.Sum
	ranking   ranking
	least     least
	distinct  distinct
	tokens    tokens
	histogram histogram
	extremes  extremes // of the histogram
	custom    *customState
}

// nothing stands in for a nil *more. It is never written.
var nothing more

func (c *cell) read() *more {
	if c.more == nil {
		return &nothing
	}
	return c.more
}

func (c *cell) write() *more {
	if c.more == nil {
		c.more = new(more)
	}
	return c.more
}

// NewSet compiles aggregates, whose names must differ. slot places a field in
// expr.Record.Fields; it may be nil if Eval is never called.
func NewSet(specs []*Spec, slot func(field string) int) *Set {
	n := len(specs)
	s := &Set{
		aggs: make([]aggregate, n), inputs: make([]input, n), byName: make(map[string]int, n),
		results: make([]value.Value, n), payloads: make([]string, n), extremes: make([]string, n),
	}
	for i, spec := range specs {
		a := aggregate{op: spec.op, spec: spec, label: string(value.AppendString(nil, spec.Name)) + ":"}
		if i > 0 {
			a.label = "," + a.label
		}
		if len(spec.Args) == 0 {
			s.inputs[i].x = value.Bool(true)
		} else if slot != nil {
			a.x = spec.Args[0].Compile(slot)
			if a.op == opMinBy || a.op == opMaxBy {
				a.y = spec.Args[1].Compile(slot)
			}
		}
		s.aggs[i], s.byName[spec.Name] = a, i
	}
	s.projection = value.NewProjection(s.byName)
	return s
}

// NewRetractableSet is NewSet for states that Remove meets after they have been
// stored. It also stores how many values each sum has, so that the sum is null
// again when the last one goes. Aggregates that are not Retractable get their
// results from SetResult, and a percentile its bounds from SetExtremes.
func NewRetractableSet(specs []*Spec, slot func(field string) int) *Set {
	s := NewSet(specs, slot)
	s.retractable = true
	for i := range s.aggs {
		o := s.aggs[i].op
		s.aggs[i].given = o.picks() || o == opCountDistinct || o >= opTop && o != opCollect && o != opCustom
	}
	return s
}

// New returns an empty State.
func (s *Set) New() State { return State{make([]cell, len(s.aggs))} }

// Reset empties st, and keeps its memory for reuse.
func (s *Set) Reset(st State) {
	for i := range st.cells {
		m := st.cells[i].more
		st.cells[i] = cell{more: m}
		if m != nil {
			m.squares, m.histogram = value.Sum{}, m.histogram[:0]
			m.custom, m.extremes = nil, extremes{}
			m.tokens = nil
			m.ranking.reset()
			m.least.reset()
			m.distinct.reset()
		}
	}
}

// Size estimates the bytes that st holds.
func (s *Set) Size(st State) int {
	size := len(st.cells) * int(unsafe.Sizeof(cell{}))
	for i := range st.cells {
		c := &st.cells[i]
		size += c.best.Size()
		if m := c.more; m != nil {
			size += int(unsafe.Sizeof(*m)) + m.ranking.bytes +
				cap(m.ranking.entries)*int(unsafe.Sizeof(entry{})) +
				m.least.bytes + cap(m.least.values)*int(unsafe.Sizeof(Counted{})) + len(m.tokens)*TokenCost +
				cap(m.histogram)*int(unsafe.Sizeof(bucket{})) +
				cap(m.distinct.hashes)*8 + cap(m.distinct.registers) + m.custom.bytes()
		}
	}
	return size
}

// Add adds one record. st keeps no reference to it.
func (s *Set) Add(st State, in Inputs, at Order) {
	for i := range s.aggs {
		if arg := &in.args[i]; !arg.x.IsNull() && !s.aggs[i].given {
			s.addCell(&s.aggs[i], &st.cells[i], arg, at)
		}
	}
}

func (s *Set) addCell(a *aggregate, c *cell, arg *input, at Order) {
	switch a.op {
	case opCount, opCountIf:
		c.n++
	case opSum, opAvg:
		c.n++
		c.sum.Add(arg.x)
	case opMin, opMax:
		c.offer(a.op, arg.x)
	case opStddev:
		c.n++
		c.sum.Add(arg.x)
		c.write().squares.Add(arg.y)
	case opCountDistinct:
		s.scratch = arg.x.AppendKey(s.scratch[:0])
		c.write().distinct.add(xxhash.Sum64(s.scratch))
	case opCountDistinctExact:
		s.scratch = AppendToken(s.scratch[:0], arg.x)
		c.write().tokens.add(wire.View(s.scratch))
	case opCollectDistinct, opCountBy:
		c.write().least.offer(a.spec.Limit, Counted{arg.x, 1})
	case opPercentile:
		c.write().histogram.insert(bucket{bucketKey(arg.x.Float64()), 1})
		if !s.retractable { // Remove must find a value where it was put
			c.more.histogram.trim()
		}
		c.more.extremes.widen(extremes{arg.x, arg.x})
	case opCustom:
		s.mergeCustom(a, c, arg.x.Text())
	default:
		c.write().ranking.offer(a.spec, entry{arg.x, arg.y, at})
	}
}

// offer keeps v, which is not null, if it is a new minimum or maximum.
func (c *cell) offer(o op, v value.Value) {
	if !c.best.IsNull() {
		if order := value.Compare(v, c.best); order == 0 || (order < 0) != (o == opMin) {
			return
		}
	}
	c.best = v.Clone()
}

// Remove takes a record out of the Retractable aggregates, exactly, and leaves
// the others alone. The record need not have been added to st: a partial State
// of a retractable Set can owe it, be stored, and settle when it is merged.
// It also leaves a percentile that has it.
func (s *Set) Remove(st State, in Inputs) {
	for i := range s.aggs {
		a, c, arg := &s.aggs[i], &st.cells[i], &in.args[i]
		if a.op == opPercentile && !arg.x.IsNull() {
			c.write().histogram.remove(arg.x.Float64())
		}
		if arg.x.IsNull() || !a.spec.Retractable() {
			continue
		}
		c.n--
		if a.op != opCount && a.op != opCountIf {
			c.sum.Sub(arg.x)
		}
		if a.op == opStddev {
			c.write().squares.Sub(arg.y)
		}
	}
}

// Merge adds the records of from to into, which must be another State. from is
// unchanged, and into keeps no reference to it.
func (s *Set) Merge(into, from State) {
	for i := range s.aggs {
		s.mergeCell(&s.aggs[i], &into.cells[i], &from.cells[i])
	}
}

func (s *Set) mergeCell(a *aggregate, c, other *cell) {
	c.n += other.n
	switch {
	case a.op == opSum || a.op == opAvg || a.op == opStddev:
		c.sum.Merge(&other.sum)
	case !other.best.IsNull():
		c.offer(a.op, other.best)
	}
	if other.more == nil {
		return
	}
	s.mergeCustom(a, c, s.encodeCustom(a, other.more.custom))
	m := c.write()
	m.squares.Merge(&other.more.squares)
	m.distinct.merge(&other.more.distinct)
	m.histogram.merge(other.more.histogram)
	m.extremes.widen(other.more.extremes)
	m.ranking.merge(a.spec, other.more.ranking.entries)
	m.least.merge(a.spec.Limit, &other.more.least)
	m.tokens.merge(other.more.tokens)
}
