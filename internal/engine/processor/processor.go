// Package processor runs a table whose rows a Go program's handlers write.
package processor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/sorter"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/plan/process"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node) op.Step {
	s := op.Step{
		Reads:    func(op.Need) op.Need { return op.Need{Whole: true, Key: true, Headers: true, From: true} },
		Shuffles: []op.Shuffle{{Role: "keyed", Why: op.ToOwner(n.Key)}},
		Tables:   []op.Private{{Role: "alarms", Owner: op.ByKey}, {Role: "wall", Owner: op.ByKey}},
		Waits:    n.HasGrace,
		New:      newProcessor,
	}
	if n.HasGrace {
		s.Tables = append(s.Tables, sorter.Table("waiting"))
	}
	return s
}

// A handler works on a copy of its key's row and timers, and nothing that it
// does takes effect until it has returned and all of it has been checked.
//
// Under a grace a sorter feeds it, and each call has a time no earlier than
// the last, nor than the bound that its readers were promised. What a call
// emits has the call's time, so it is never late. Without a grace a record is
// handled as it arrives, and what it emits is judged as the record would be.
type processor struct {
	n      *op.Node
	by     *op.Keyer
	route  *op.Route
	sorter *sorter.Sorter // nil without a grace
	alarms *op.Rows       // by key; see alarms
	wall   *op.Queue

	cause, out *op.Record
	buf        []byte
}

// alarms are one key's timers. For each clock, a queue has an entry for the key
// no later than its first timer, so putting a timer off adds none.
//
//	int   the entries' times, in event time and by the wall clock; Forever if none
//	each  text name, int time, byte wall
type alarms struct {
	row         state.Row
	event, wall int64
	timers      []process.Timer // in order of time, then name
}

// timerCost makes every firing count against its sweep, even one that writes nothing.
const timerCost = 100

func newProcessor(n *op.Node) op.Operator {
	p := &processor{n: n, by: n.JoinKeyer(nil), alarms: n.Private("alarms"), wall: n.Queue("wall"), cause: n.NewRecord(), out: n.NewRecord()}
	if n.HasGrace {
		p.sorter = sorter.New(n, n.Needs.Sink, "keyed", "waiting", "process")
		p.route = p.sorter.Route
	} else {
		p.route = n.Route("keyed", n.Needs.Sink, p.Record)
	}
	return p
}

func (p *processor) Push(r *op.Record) error {
	key, ok := p.n.KeyOf(p.by, "key", r)
	if !ok || p.sorter != nil && p.sorter.Watermark.Rejects(r) {
		return nil
	}
	return p.route.Push(key, r)
}

func (p *processor) Tick(in op.Progress) (out op.Progress, err error) {
	// time is the event time of what the wall clock sets off.
	time := p.n.Now
	if p.sorter == nil {
		out = p.route.Sync(in)
		if out.Clock != op.Forever {
			time = max(time, out.Clock)
		}
	} else {
		if out, err = p.sorter.Release(in, p, 0); err != nil {
			return out, err
		}
		// No record or timer that still waits is earlier.
		time = min(p.sorter.Watermark.Get(), p.sorter.Queue.First())
	}
	_, err = p.wall.Drain(p.n.Now+1, func(entry state.Row) error {
		return p.fire(entry.Key, true, entry.Window, min(time, op.LastTimestamp))
	})
	if err != nil {
		return out, err
	}
	return p.n.TickTable(out)
}

func (*processor) Prepare(string, int64) (bool, error) { return true, nil }

func (*processor) Save() error { return nil }

func (p *processor) Record(key string, r *op.Record) error {
	t, err := p.begin(key, r.Time)
	if err != nil {
		return err
	}
	err = p.n.Process.OnRecord(&t.Call, &r.Record)
	if err == nil {
		err = t.check()
	}
	switch {
	case errors.Is(err, process.ErrUnreadableState):
		return p.stop(fmt.Sprintf("the key %q", key), err)
	case err != nil:
		p.n.RejectInvalid(r, fmt.Errorf("processor %s: %w", p.n.Process.Name, err))
		return nil
	}
	p.n.Counts.Passed++
	return p.finish(t, r.Seen, r.Future)
}

func (p *processor) Timer(key string, time int64) error { return p.fire(key, false, time, time) }

// fire handles a queue's entry, by firing the key's first timer if that is due.
func (p *processor) fire(key string, wall bool, due, time int64) error {
	p.n.Held += timerCost
	t, err := p.begin(key, time)
	if err != nil {
		return err
	}
	entry, earliest := &t.alarms.event, &t.earliestEvent
	if wall {
		entry, earliest = &t.alarms.wall, &t.earliestWall
	}
	if *entry == due {
		*entry = op.Forever
	}
	i := slices.IndexFunc(t.Timers, func(timer process.Timer) bool { return timer.Wall == wall })
	if i < 0 || t.Timers[i].Time > due {
		return p.keep(&t.alarms)
	}
	timer := t.Timers[i]
	t.Timers = slices.Delete(t.Timers, i, i+1)
	t.alarms.timers = slices.Clone(t.Timers)
	*earliest = due + 1 // so that time passes, whatever the handler sets
	if err = p.n.Process.OnTimer(&t.Call, timer); err == nil {
		err = t.check()
	}
	if err != nil {
		return p.stop(fmt.Sprintf("the timer %q of the key %q, due at %s", timer.Name, key, eventtime.Format(timer.Time)), err)
	}
	return p.finish(t, op.Horizon{Clock: p.n.Promised.Clock, Bound: op.Never}, false)
}

func (p *processor) stop(what string, err error) error {
	return op.StopForFixing(fmt.Errorf("processor %s, on %s: %w", p.n.Process.Name, what, err))
}

// A turn is a call, and what it began from.
type turn struct {
	process.Call
	row    state.Row
	alarms alarms
	// A timer that is set for an earlier time gets this one.
	earliestEvent, earliestWall int64
}

func (p *processor) begin(key string, time int64) (*turn, error) {
	id, now := state.ID{Key: strings.Clone(key)}, p.n.Now
	row, err := p.n.Rows.Get(id)
	if err != nil {
		return nil, err
	}
	a := alarms{event: op.Forever, wall: op.Forever}
	if a.row, err = p.alarms.Get(id); err != nil {
		return nil, err
	}
	in := wire.NewReader(a.row.State)
	if in.More() {
		a.event, a.wall = in.Int(), in.Int()
	}
	for in.More() {
		a.timers = append(a.timers, process.Timer{Name: in.Text(), Time: in.Int(), Wall: in.Byte() != 0})
	}
	return &turn{
		Call: process.Call{Key: id.Key, Time: time, Now: now, State: row.Value, Timers: slices.Clone(a.timers)},
		row:  row, alarms: a, earliestEvent: time, earliestWall: now,
	}, in.Err()
}

// check refuses a result that could be applied only in part.
func (t *turn) check() error {
	if len(t.Timers) > process.MaxTimers {
		return fmt.Errorf("the key has %d timers, and the limit is %d", len(t.Timers), process.MaxTimers)
	}
	size := len(t.Key) + len(t.State)
	for _, timer := range t.Timers {
		size += len(timer.Name)
	}
	if size > op.MaxRowSize {
		return fmt.Errorf("the key's state has %d bytes, and the limit is %d", size, op.MaxRowSize)
	}
	for _, r := range t.Emitted {
		if size := len(r.Key.Text()) + r.Value.Size(); size > op.MaxRowSize {
			return fmt.Errorf("an emitted record has %d bytes, and the limit is %d", size, op.MaxRowSize)
		}
	}
	return nil
}

// finish applies what a handler has done.
func (p *processor) finish(t *turn, seen op.Horizon, future bool) error {
	for i, timer := range t.Timers {
		earliest := t.earliestEvent
		if timer.Wall {
			earliest = t.earliestWall
		}
		if timer.Time < earliest && !slices.Contains(t.alarms.timers, timer) {
			t.Timers[i].Time = earliest
		}
	}
	t.alarms.timers = t.Timers
	if err := p.keep(&t.alarms); err != nil {
		return err
	}

	n := p.n
	// A result stems from all of its key's records, so it has no one's position.
	// The serial keeps results of one time in the order in which they were made.
	result := func(r *op.Record, key value.Value) *op.Record {
		r.Reset(key, t.Time, seen)
		r.Origin, r.Future = n.Origin(), future
		return r
	}
	if t.State != t.row.Value {
		if err := n.Write(t.row, t.Time, []byte(t.State), nil, result(p.cause, value.Value{})); err != nil {
			return err
		}
	}
	for _, emitted := range t.Emitted {
		r := result(p.out, emitted.Key)
		r.Value, r.Deleted = emitted.Value, emitted.Value.IsNull()
		if err := n.Emit(r); err != nil {
			return err
		}
	}
	return nil
}

// keep stores a key's timers, and sees to it that the queues will call for them.
func (p *processor) keep(a *alarms) (err error) {
	slices.SortFunc(a.timers, func(x, y process.Timer) int { return cmp.Or(cmp.Compare(x.Time, y.Time), cmp.Compare(x.Name, y.Name)) })
	for _, timer := range a.timers {
		switch {
		case timer.Wall && timer.Time < a.wall:
			a.wall, err = timer.Time, p.wall.Arm(timer.Time, a.row.Key)
		case !timer.Wall && timer.Time < a.event:
			a.event, err = timer.Time, p.sorter.Arm(a.row.Key, timer.Time)
		}
		if err != nil {
			return err
		}
	}
	p.buf = p.buf[:0]
	if len(a.timers) > 0 {
		p.buf = wire.AppendInt(wire.AppendInt(p.buf, a.event), a.wall)
	}
	for _, timer := range a.timers {
		p.buf = append(wire.AppendInt(wire.AppendText(p.buf, timer.Name), timer.Time), op.FlagIf(timer.Wall, 1))
	}
	p.alarms.Keep(a.row, p.buf)
	return nil
}
