// Package over adds to each record the aggregates of its key's recent records.
package over

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/sorter"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node, s *plan.Over) op.Step {
	why := "by " + plan.KeyText(s.By) + ", to put records in order"
	if len(s.By) == 0 {
		why = "every record to one partition, as `over` has no `by`"
	}
	keeps := "each record, for " + eventtime.FormatDuration(s.Last) + " and the grace"
	if s.Last < 0 {
		keeps = fmt.Sprintf("each record for the grace, and each key's last %d for ever", s.Records)
	}
	return op.Step{
		Reads: func(a op.Need) op.Need {
			for _, spec := range s.Aggregates {
				a = a.Without(spec.Name)
			}
			return a.And(op.HeldRecord).Reading(s.By...).Aggregating(s.Aggregates)
		},
		Shuffles: []op.Shuffle{{Role: "records", Why: why}},
		Tables:   []op.Private{sorter.Table("held"), {Role: "spans", Owner: op.ByKey}, {Role: "entries", Owner: op.ByPrefix}},
		Keyed:    s.By != nil && n.KeyedBy(s.By),
		Keeps:    keeps,
		Waits:    true,
		New:      func(n *op.Node) op.Operator { return newOver(n, s) },
	}
}

// A key's range is a queue of entries, one per record, made of two stacks. Each
// entry before the pivot sums up itself and all others up to the pivot; those
// from the pivot on are summed up in one state. So a result is one merge, and
// every aggregate works, also those that can't subtract. When the pivot is
// reached, the entries behind it are turned into sums, each of them once.
type over struct {
	*sorter.Sorter
	n          *op.Node
	by         *op.Keyer
	specs      []*agg.Spec
	last, most int64 // how far back the range goes, in time and in records
	set        *agg.Set
	results    []op.Setter
	heads      *op.Rows // by key: the ints of a span, the number and ints of its bulk, and its state
	entries    *op.Rows // by key and number; Time is the record's

	open          map[string]*span
	order         []*span
	out           *op.Record
	one, other    agg.State
	entryKey, raw []byte
	json          []byte
}

// A span is one key's range.
type span struct {
	head              state.Row
	first, pivot, end int64 // entry numbers
	turned            int64 // entries from here on have been turned; 0 unless a turn is under way
	newest            int64 // time
	bulk              []bulk
	since             agg.State
}

// bulk is a record in the range whose values are large enough to threaten the
// limit on a row's size. Most ranges have none.
type bulk struct {
	at   int64 // its time or, in a range that is bounded by number, its entry
	size int64
}

// anyAge is longer than all time, and short of an overflow.
const anyAge = 1 << 60

func newOver(n *op.Node, s *plan.Over) *over {
	o := &over{
		Sorter: sorter.New(n, n.Needs.In, "records", "held", "step"),
		n:      n, by: n.NewKeyer(s.By), specs: s.Aggregates, last: s.Last, most: cmp.Or(int64(s.Records), op.Forever),
		set:   agg.NewSet(s.Aggregates, n.Slot),
		heads: n.Private("spans"), entries: n.Private("entries"), open: map[string]*span{}, out: n.NewRecord(),
	}
	if s.Last < 0 {
		o.last = anyAge
	}
	o.one, o.other = o.set.New(), o.set.New()
	for _, spec := range s.Aggregates {
		o.results = append(o.results, n.Setter(spec.Name, n.Needs.Steps))
	}
	return o
}

func (o *over) Push(r *op.Record) error {
	key, ok := o.Admit(o.by, "over by", r)
	if !ok {
		return nil
	}
	if _, err := o.set.Eval(&r.Record); err != nil {
		o.n.RejectInvalid(r, err)
		return nil
	}
	return o.Route.Push(key, r)
}

func (o *over) Tick(in op.Progress) (op.Progress, error) { return o.Release(in, o, 0) }

func (o *over) entry(s *span, number int64) (state.Row, error) {
	row, err := o.entries.Get(o.entryID(s, number))
	if err == nil && row.Deleted() {
		err = wire.ErrDamaged // a span has every entry from its first to its end
	}
	return row, err
}

func (o *over) entryID(s *span, number int64) state.ID {
	o.entryKey = wire.AppendSortable(wire.AppendText(o.entryKey[:0], s.head.Key), number)
	return state.ID{Key: wire.View(o.entryKey)}
}

func (o *over) read(into agg.State, s *span, number int64) (state.Row, error) {
	row, err := o.entry(s, number)
	if err != nil {
		return row, err
	}
	in := wire.NewReader(row.State)
	return row, op.LoadState(&in, o.set, into)
}

func (o *over) write(old state.Row, time int64, st agg.State) {
	o.raw = op.AppendState(o.raw[:0], o.set, st, &o.json)
	o.entries.Put(old, time, nil, o.raw)
}

// Prepare drops the entries that are too old or too many for a record at the given time.
func (o *over) Prepare(key string, time int64) (bool, error) {
	s, err := o.span(key)
	// Loading the span may use up the sweep's share, so one step is always taken.
	for stepped := false; err == nil && s.first < s.end; stepped = true {
		var row state.Row
		if row, err = o.entry(s, s.first); err != nil || row.Time >= time-o.last && s.end-s.first <= o.most && s.turned == 0 {
			break
		}
		switch {
		case stepped && o.n.Spent():
			return false, nil
		case s.first == s.pivot:
			err = o.turn(s)
		default:
			o.entries.Delete(row)
			s.first++
		}
	}
	return err == nil, err
}

// turn takes one step of moving the pivot to the end.
func (o *over) turn(s *span) error {
	if s.turned == 0 {
		s.turned = s.end - 1
	}
	if s.turned == s.first {
		s.pivot, s.turned = s.end, 0
		o.set.Reset(s.since)
		return nil
	}
	if _, err := o.read(o.other, s, s.turned); err != nil {
		return err
	}
	s.turned--
	row, err := o.read(o.one, s, s.turned)
	if err == nil {
		o.set.Merge(o.one, o.other)
		o.write(row, row.Time, o.one)
	}
	return err
}

func (o *over) Record(key string, r *op.Record) error {
	s := o.open[key]
	inputs, err := o.set.Eval(&r.Record)
	if err != nil {
		o.n.RejectInvalid(r, err)
		return nil
	}
	if !o.makeRoom(s, r, inputs) {
		return nil
	}
	o.set.Reset(o.one)
	if s.first < s.pivot {
		if _, err := o.read(o.one, s, s.first); err != nil {
			return err
		}
	}
	o.set.Merge(o.one, s.since)
	out := o.out.CopyOf(r)
	for i, result := range o.results {
		result.Set(out, o.set.Result(o.one, i))
	}

	o.set.Reset(o.other)
	o.set.Add(o.other, inputs, r.Order())
	o.set.Merge(s.since, o.other)
	o.write(state.Row{ID: o.entryID(s, s.end)}, r.Time, o.other)
	if s.first == s.end && o.last != anyAge {
		if err := o.Arm(key, r.Time+o.last); err != nil {
			return err
		}
	}
	s.end, s.newest = s.end+1, r.Time
	return o.n.Next(out)
}

// makeRoom rejects a record that could take an entry past [MaxRowSize]. Half of
// that is shared out evenly among the values that the aggregates can hold, and
// the other half is for those in the range that exceed their share.
func (o *over) makeRoom(s *span, r *op.Record, inputs agg.Inputs) bool {
	specs, size := o.specs, 0
	for i, spec := range specs {
		kept := spec.Func != "count" && spec.Func != "count_distinct"
		if n := inputs.Arg(i).Size(); kept && n*spec.Limit*len(specs) > op.MaxRowSize/2 {
			size += n
		}
	}
	at, oldest := r.Time, r.Time-o.last
	if o.most != op.Forever {
		at, oldest = s.end, s.first
	}
	s.bulk = slices.DeleteFunc(s.bulk, func(b bulk) bool { return b.at < oldest })
	if size == 0 {
		return true
	}
	total := op.MaxRowSize/2 + size
	for _, b := range s.bulk {
		total += int(b.size)
	}
	if !o.n.Fits(r, total) {
		return false
	}
	s.bulk = append(s.bulk, bulk{at, int64(size)})
	return true
}

// Timer sees to it that a key which falls silent is forgotten.
func (o *over) Timer(key string, time int64) error {
	if s := o.open[key]; s.first < s.end {
		return o.Arm(key, max(s.newest+o.last, time+1))
	}
	return nil
}

func (o *over) span(key string) (*span, error) {
	if s := o.open[key]; s != nil {
		return s, nil
	}
	head, err := o.heads.Get(state.ID{Key: strings.Clone(key)})
	s := &span{head: head, first: 1, pivot: 1, end: 1, since: o.set.New()}
	o.open[head.Key], o.order = s, append(o.order, s)
	o.n.Held += op.RowCost + len(head.State)
	if err != nil || head.Deleted() {
		return s, err
	}
	in := wire.NewReader(head.State)
	s.first, s.pivot, s.end, s.turned, s.newest = in.Int(), in.Int(), in.Int(), in.Int(), in.Int()
	for n := in.Int(); n > 0 && in.More(); n-- {
		s.bulk = append(s.bulk, bulk{in.Int(), in.Int()})
	}
	return s, op.LoadState(&in, o.set, s.since)
}

func (o *over) Save() error {
	for _, s := range o.order {
		o.raw = o.raw[:0]
		if s.first < s.end {
			for _, n := range [...]int64{s.first, s.pivot, s.end, s.turned, s.newest, int64(len(s.bulk))} {
				o.raw = wire.AppendInt(o.raw, n)
			}
			for _, b := range s.bulk {
				o.raw = wire.AppendInt(wire.AppendInt(o.raw, b.at), b.size)
			}
			o.raw = op.AppendState(o.raw, o.set, s.since, &o.json)
		}
		o.heads.Keep(s.head, o.raw)
	}
	o.open, o.order = map[string]*span{}, nil
	return op.StopForFixing(o.set.Err()) // a custom aggregate has failed, so the batch must not be committed
}
