// Package aggregate runs the tables that have `aggregate`, with all kinds of window.
package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node, g *plan.Group) op.Step {
	why := "by " + plan.FieldsText(g.By)
	if len(g.By) == 0 {
		why = "into the one group `all`"
	}
	s := op.Step{
		Reads: func(op.Need) op.Need {
			return op.Need{}.Reading(plan.Exprs(g.By)...).Reading(g.ZoneFrom).Aggregating(g.Aggregates)
		},
		Shuffles: []op.Shuffle{{Role: "partials", Why: why}},
		New:      newAggregate,
	}
	switch {
	case n.Follows():
		s.Shuffles[0].Role, s.New = "moves", newRegroup
		s.Tables = []op.Private{{Role: "ranks", Owner: op.ByPrefix, Copied: n.Global}, follow.Given}
	case g.Window.Kind == window.Sliding:
		s.Tables = []op.Private{{Role: "instants", Owner: op.ByPrefix}, {Role: "stale", Owner: op.ByPrefix}, {Role: "unwritten", Owner: op.ByPrefix}}
	case g.Window.Kind == window.Session:
		s.Tables = []op.Private{{Role: "starts", Owner: op.ByKey}, {Role: "earlier", Owner: op.ByPrefix}}
	}
	if !n.Follows() {
		s.Tables = append(s.Tables, exactTables(n)...)
	}
	return s
}

// noteVersion marks state that an edge from before these features can't read.
func noteVersion(n *op.Node) {
	g := n.Group
	if g.ZoneFrom != nil || g.Window.Split().Kind != window.None ||
		slices.ContainsFunc(g.Aggregates, func(a *agg.Spec) bool { return a.Recent(n.Follows()) }) {
		n.Uses(op.EditVersion)
	}
}

// aggregate is a table that aggregates a stream.
//
// A record touches no row. It is added to a partial, one per key and slice of
// time, in the partition that read it. At the end of the batch the partials go
// to their keys' owners, which merge them into rows. So the cost of a row, and
// of the shuffle, is paid once per batch however many records there were.
type aggregate struct {
	n         *op.Node
	window    window.Spec
	watermark op.Watermark
	group     *grouper
	set       *agg.Set
	shuffle   op.Exchange
	windows   windowing
	zones     *zones // may be nil, as may the next
	exact     *exact

	pending  *combiner
	received *combiner // pending itself, unless the table is global
	slice    slice     // of the last record
	lineup   lineup

	own        []int32 // scratch, as is the rest
	ids        []state.ID
	unpacked   []*partial
	spares     []agg.State // for each of those
	merged     summary
	loaded     summary
	cause      op.Record
	buf        []byte
	json, note []byte
}

// A summary is what a row needs to know of some records.
type summary struct {
	typed       uint64 // see grouper
	first, last int64  // event times
	state       agg.State
}

// A partial sums up one key's records within one slice.
type partial struct {
	key   string
	slice int64 // its start
	end   int64 // likewise, with zones
	summary
}

// A slice is a span of time whose records all go to the same rows.
type slice struct {
	start, end int64
	// deadline is what the watermark must not have closed, or passed, for the
	// slice's records to count: the end of their earliest window.
	deadline int64
}

// windowing is what differs among the kinds of window.
type windowing interface {
	sliceOf(t int64) slice
	// rows estimates how many rows a new partial adds to the batch.
	rows(key string, s slice) int
	// merge puts one key's partials, which are in order of time, into rows.
	merge(key string, partials []*partial) error
	// tidy runs after the watermark has moved.
	tidy(watermark int64) error
}

func newAggregate(n *op.Node) op.Operator {
	a := &aggregate{n: n, window: n.Group.Window, watermark: n.Watermark("table"), group: newGrouper(n), set: agg.NewSet(n.Group.Aggregates, n.Slot)}
	a.shuffle = n.Exchange("partials", a.receive)
	a.zones, a.exact = newZones(n), newExact(a)
	noteVersion(n)
	a.merged, a.loaded = a.newSummary(), a.newSummary()
	a.pending = newCombiner(a.set)
	a.received = a.pending
	if n.Global {
		a.received = newCombiner(a.set)
	}
	switch a.window.Kind {
	case window.None, window.Tumbling:
		a.windows = tumbling{a}
	case window.Hopping:
		a.windows = &hopping{tumbling: tumbling{a}}
	case window.Sliding:
		a.windows = newSliding(a)
	case window.Session:
		a.windows = newSessions(a)
	}
	return a
}

func (a *aggregate) Push(r *op.Record) error {
	n := a.n
	key, ok := n.KeyOf(a.group.Keyer, "group_by", r)
	if !ok {
		return nil
	}
	if a.zones != nil {
		s, err := a.zones.sliceOf(r)
		if err != nil {
			n.RejectInvalid(r, fmt.Errorf("time_zone_from: %w", err))
			return nil
		}
		a.slice = s
	} else {
		a.sliceAt(r.Time)
	}
	if watermark := a.watermark.Of(r); a.late(a.slice, r.Time, watermark) {
		n.RejectLate(r, watermark)
		return nil
	}
	inputs, err := a.set.Eval(&r.Record)
	if err != nil {
		n.RejectInvalid(r, err)
		return nil
	}
	n.Counts.Passed++
	if a.lineUp(key, r.Time, inputs) {
		return nil
	}
	c, size := a.pending, a.pending.states.Size()
	number := a.partial(c, key, a.slice, hashindex.Hash(a.slice.start, key))
	c.entries[number].cover(a.group.typed(), r.Time, r.Time)
	c.states.Add(number, inputs, r.Order())
	n.Held += (c.states.Size() - size) * a.exact.weight()
	return nil
}

// sliceAt moves a.slice to a time, which it mostly holds already. It is not for a table with zones.
func (a *aggregate) sliceAt(t int64) slice {
	if t < a.slice.start || t >= a.slice.end {
		a.slice = a.windows.sliceOf(t)
	}
	return a.slice
}

// partialCost is about what a partial costs in memory that is sent on.
const partialCost = 150

// partial finds or makes the partial of a key and slice.
func (a *aggregate) partial(c *combiner, key string, s slice, hash uint32) int32 {
	number := c.find(key, s.start, hash)
	if number < 0 {
		number = a.open(c, key, s, hash)
	}
	if a.zones != nil {
		c.endAt(number, s.end)
	}
	return number
}

func (a *aggregate) open(c *combiner, key string, s slice, hash uint32) int32 {
	owner, here := a.n.Owner(key)
	a.n.Held += len(key)
	if here || a.n.Global {
		a.n.Held += op.RowCost * a.windows.rows(key, s)
	} else {
		a.n.Held += partialCost
	}
	return c.open(key, s.start, hash, owner)
}

// unpack returns a combiner's partials, which are valid until the next call.
func (a *aggregate) unpack(c *combiner, numbers ...int32) []*partial {
	for i, number := range numbers {
		if i == len(a.unpacked) {
			a.unpacked, a.spares = append(a.unpacked, new(partial)), append(a.spares, a.set.New())
		}
		*a.unpacked[i] = c.take(number, a.spares[i])
	}
	return a.unpacked[:len(numbers)]
}

func (a *aggregate) late(s slice, t, watermark int64) bool {
	if kind := a.window.Kind; kind == window.Session || kind == window.Sliding {
		return t < watermark
	}
	return s.deadline <= watermark && a.window.Kind != window.None
}

func (a *aggregate) Tick(in op.Progress) (op.Progress, error) {
	a.addLineup()
	a.own = a.own[:0]
	for number := range int32(len(a.pending.entries)) {
		if to := a.pending.entries[number].owner; to == a.n.Partition && !a.n.Global {
			a.own = append(grow.For(a.own, 1), number)
		} else if err := a.send(to, number); err != nil {
			return in, err
		}
	}
	if a.n.Global {
		a.pending.reset(a.set)
		for number := range int32(len(a.received.entries)) {
			a.own = append(a.own, number)
		}
	}
	if err := a.merge(a.own); err != nil {
		return in, err
	}
	if len(a.own) < cap(a.own)/8 {
		a.own, a.unpacked, a.spares = nil, nil, nil // after a burst
	}
	a.received.reset(a.set)

	in = a.shuffle.Sync(in)
	if w, ok := a.windows.(*sliding); ok {
		if done, err := w.catchUp(); err != nil {
			return in, err
		} else if !done {
			in = a.n.Promised.Holding(a.watermark.Get())
		}
	}
	out, err := a.n.TickTable(in)
	if err != nil {
		return in, err
	}
	// After a custom aggregate has failed, the batch must not be committed.
	return out, cmp.Or(a.windows.tidy(a.watermark.Get()), a.exact.tidy(a.watermark.Get()), op.StopForFixing(a.set.Err()))
}

// Forget is called for a row that `retain` deletes.
func (a *aggregate) Forget(row state.Row) error {
	if w, ok := a.windows.(*sessions); ok {
		return w.forget(row)
	} else if a.exact != nil && a.window.Kind == window.None {
		return a.exact.arm(0, row.ID)
	}
	return nil
}

// merge puts some of the received partials into rows.
func (a *aggregate) merge(numbers []int32) error {
	c := a.received
	// Only a raised grace, or a source added to the pipeline, gets a partial here.
	if watermark := a.watermark.Get(); watermark != op.Never {
		numbers = slices.DeleteFunc(numbers, func(number int32) bool {
			first, s := c.entries[number].first, slice{deadline: c.end(number)}
			if a.zones == nil {
				s = a.sliceAt(first)
			}
			isLate := a.late(s, first, watermark)
			if isLate {
				p := a.unpack(c, number)[0]
				a.n.RejectLate(a.standIn(p.key, &p.summary), watermark)
			}
			return isLate
		})
	}
	_, independent := a.windows.(tumbling)
	if !independent {
		layer.Sort(numbers, func(number int32) state.ID { return state.ID{Key: c.key(number)} })
	}
	for ahead := 0; len(numbers) > 0; {
		if ahead <= 0 {
			ahead = a.prefetch(numbers)
		}
		key, n := c.key(numbers[0]), 1
		for !independent && n < len(numbers) && c.key(numbers[n]) == key {
			n++
		}
		slices.SortFunc(numbers[:n], func(p, q int32) int { return cmp.Compare(c.entries[p].slice, c.entries[q].slice) })
		if err := a.windows.merge(key, a.unpack(c, numbers[:n]...)); err != nil {
			return err
		}
		numbers, ahead = numbers[n:], ahead-n
	}
	return nil
}

// prefetch tells which rows merging the next few partials begins with, and returns how many those are.
func (a *aggregate) prefetch(numbers []int32) int {
	w, ok := a.windows.(interface {
		// first returns the table and the window of that row.
		first(*entry) (*op.Rows, int64)
	})
	if !ok || !a.received.index.Large() {
		return len(numbers)
	}
	var rows *op.Rows
	a.ids = a.ids[:0]
	for _, number := range numbers[:min(len(numbers), hashindex.Ahead)] {
		id := state.ID{Key: a.received.key(number)}
		rows, id.Window = w.first(&a.received.entries[number])
		a.ids = append(a.ids, id)
	}
	rows.Prefetch(a.ids)
	return len(a.ids)
}
