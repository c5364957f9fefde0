package engine

import (
	"cmp"
	"fmt"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// table is a node's visible rows. Whichever operator writes them, the table
// tells readers, joiners and the output topic, and applies `emit` and `retain`.
type table struct {
	n         *node
	windowed  bool
	window    window.Spec
	watermark op.Watermark
	json      *rowjson.Writer
	fields    *value.Projection
	closer    *closer
	expiry    *expiry
	having    *having // may be nil

	touched []touch
	index   hashindex.Index // into touched
	record  *op.Record
	buf     []byte
	warned  bool
}

// touch is a row that has changed in this batch.
type touch struct {
	before, after state.Row
	time          int64 // of the last change
	expired       bool
}

// timersOf declares the queues that `emit: final` and `retain` need.
func timersOf(n *plan.Node) (tables []op.Private) {
	ragged := n.Window().Ragged()
	if n.Final && ragged {
		tables = append(tables, timers(n, "closing"))
	}
	if n.HasRetain && (ragged || !walked(n)) {
		tables = append(tables, timers(n, "expiring"))
	}
	return tables
}

func timers(n *plan.Node, role string) op.Private {
	return op.Private{Role: role, Copied: n.Global, Owner: func(timer state.Row) string { return textID(timer.Key).Key }}
}

func newTable(n *node) *table {
	w := n.Window()
	t := &table{
		n: n, window: w, windowed: w.Kind != window.None, watermark: n.Watermark("table"), json: rowjson.New(n.outline.Node),
		fields: n.Projection(n.Needs.Out), record: n.NewRecord(),
	}
	t.having = newHaving(t)
	t.closer, t.expiry = newCloser(t), newExpiry(t)
	return t
}

func (t *table) Write(old state.Row, rowTime int64, value, private []byte, cause *op.Record) error {
	if len(value) == 0 {
		rowTime = 0
		if old.Deleted() {
			return nil
		}
	}
	n := t.n
	row := t.n.Rows.Put(old, rowTime, value, private)
	if old.Deleted() || !row.Deleted() && row.Time < old.Time {
		if err := cmp.Or(t.expiry.watch(row), t.closer.walk.watch(row)); err != nil {
			return err
		}
	}
	t.checkDerived(row)
	if t.having != nil {
		var err error
		if old, row, err = t.having.show(row, cause.Time); err != nil || old.Deleted() && row.Deleted() {
			return err
		}
	}
	// Only an erasure, here or upstream, deletes a window that `emit: final` has sent.
	if row.Deleted() && n.Final && n.output != nil && n.part == nil && !cause.Expired && t.window.Closed(old.Time, t.watermark.Get()) {
		n.output.send(t.change(old, row, cause.Time, t.settled()))
	}
	listened := len(n.readers) > 0 || len(n.joiners) > 0
	if n.To != nil && !n.Final || n.Group != nil && listened {
		t.touch(old, row, cause)
	}
	// An aggregate's readers hear of a row once per batch, and others' every time.
	if n.Group == nil && listened {
		r := t.change(old, row, cause.Time, cause.Seen)
		r.Origin, r.Topic, r.Future, r.Expired = cause.Origin, cause.Topic, cause.Future, cause.Expired
		return t.publish(r)
	}
	return nil
}

// checkDerived warns of the first row in which a field of `derive` fails.
func (t *table) checkDerived(row state.Row) {
	if t.warned {
		return
	}
	if err := t.json.Fault(row); err != nil {
		t.warned = true
		t.n.Warn(fmt.Sprintf("%s shows null where a derived field fails, as does %v", t.n.Name, err))
	}
}

func (t *table) touch(old, row state.Row, cause *op.Record) {
	hash := hashindex.Hash(row.Window, row.Key)
	i := t.index.Find(hash, func(i int32) bool { return t.touched[i].after.ID == row.ID })
	if i < 0 {
		i, t.touched = t.index.Add(hash), append(grow.For(t.touched, 1), touch{before: old})
		t.n.Held += op.SendOverhead
	}
	t.touched[i].after, t.touched[i].time, t.touched[i].expired = row, cause.Time, cause.Expired
}

// change returns the record that says that old has become row. It is valid
// until the next call.
func (t *table) change(old, row state.Row, time int64, seen op.Horizon) *op.Record {
	r := t.record.Reset(value.Text(row.Key), time, seen)
	r.Row, r.Deleted = row.ID, row.Deleted()
	if r.Deleted {
		row.Time, r.Value = old.Time, value.Value{}
	} else {
		t.buf = t.json.Append(t.buf[:0], row)
		r.Value = value.Trusted(wire.View(t.buf))
		t.fields.Fill(r.Value, r.Fields)
	}
	if t.windowed {
		r.End = row.Time
	}
	return r
}

func (t *table) Show(row state.Row) value.Value {
	switch {
	case row.Deleted():
		return value.Value{}
	case t.n.Group == nil:
		return value.Trusted(row.Value)
	}
	return value.Trusted(wire.View(t.json.Append(nil, row)))
}

// publish tells joiners and readers of a change. Under `emit: final`, streams wait.
func (t *table) publish(r *op.Record) error {
	for _, join := range t.n.joiners {
		if err := join(r); err != nil {
			return err
		}
	}
	if !t.n.SpeaksFor(r.Row.Key) {
		return nil
	}
	return t.tell(r, func(reader *node) bool { return reader.Input == op.Changes || !t.n.Final })
}

func (t *table) tell(r *op.Record, wants func(reader *node) bool) error {
	for _, reader := range t.n.readers {
		r.From = t.n.Name
		if wants(reader) {
			if err := reader.push(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// lastInstant is the time of a row that no record has just changed.
func (t *table) lastInstant(row state.Row) int64 {
	if t.window.Kind == window.Tumbling || t.window.Kind == window.Hopping {
		return row.Time - 1
	}
	return row.Time
}

// settled is the horizon of changes that no single record caused: the one last
// promised to the table's readers.
func (t *table) settled() op.Horizon { return t.n.Promised.Horizon }

func (t *table) TickTable(in op.Progress) (op.Progress, error) {
	watermark := t.watermark.Advance(in)
	closed, err := t.closer.sweep(watermark)
	// In a backfill a row can be written and expire in one batch. Its last value
	// goes out before its deletion does.
	if err == nil {
		err = t.flush()
	}
	if err == nil && closed {
		err = t.expiry.sweep(watermark)
	}
	if err == nil {
		err = t.flush()
	}
	switch {
	case !closed:
		in = in.Holding(t.settled().Bound)
	case t.n.Final:
		in = in.Holding(t.closer.earliest(watermark))
	}
	return in, err
}

// flush reports each row that differs from what it was before this batch.
func (t *table) flush() error {
	if len(t.touched) == 0 {
		return nil
	}
	n := t.n
	for _, c := range t.touched {
		moved := t.windowed && c.before.Time != c.after.Time
		if c.before.Value == c.after.Value && !moved {
			continue
		}
		// In the shadow, rows are partial numbers; see handOver.
		send := n.output != nil && !n.Final && n.part == nil && t.n.SpeaksFor(c.after.Key)
		if h := n.saved.Handover; h != nil && c.after.Compare(h.Next.id()) >= 0 {
			send = false
		}
		// A session's end is part of its Kafka key, so the shorter one is taken back.
		if send && moved && !c.before.Deleted() && !c.after.Deleted() {
			n.output.send(t.change(c.before, state.Row{ID: c.after.ID}, c.time, t.settled()))
		}
		r := t.change(c.before, c.after, c.time, t.settled())
		r.Expired = c.expired
		if send {
			n.output.send(r)
		}
		if n.Group != nil {
			if err := t.publish(r); err != nil {
				return err
			}
		}
	}
	t.touched, t.index = nil, hashindex.Index{}
	return nil
}
