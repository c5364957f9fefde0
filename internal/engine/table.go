package engine

import (
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/state"
)

// table is a node's visible rows. Whichever operator writes them, the table
// tells readers, joiners and the output topic, and applies `emit` and `retain`.
type table struct {
	n         *node
	rows      *rowSet
	window    window.Spec
	watermark watermark
	json      *rowjson.Writer
	fields    *value.Projection
	closer    *closer
	expiry    *expiry
	// onExpire lets the writing operator forget a row that `retain` deletes.
	onExpire func(state.Row) error

	touched []touch
	index   map[state.ID]int // into touched
	record  *record
	buf     []byte
}

// touch is a row that has changed in this batch.
type touch struct {
	before, after state.Row
	time          int64 // of the last change
}

func newTable(n *node) *table {
	w := n.Window()
	t := &table{
		n: n, window: w, watermark: n.watermark("table"), json: rowjson.New(n.Node),
		fields: n.e.projection(n.needs.out), index: map[state.ID]int{}, record: n.e.newRecord(),
	}
	t.rows = n.e.rowSet(state.Table{
		Name: n.Name, Fields: n.Fields(), Windowed: w.Kind != window.None,
		Unaligned: w.Kind == window.Session || w.Kind == window.Sliding,
	})
	t.closer, t.expiry = newCloser(t), newExpiry(t)
	return t
}

// write replaces old, which t.rows has just returned; with no value it deletes
// it. Cause gives the change's time and origin.
func (t *table) write(old state.Row, rowTime int64, value, private []byte, cause *record) error {
	if len(value) == 0 {
		rowTime = 0
		if old.Deleted() {
			return nil
		}
	}
	n := t.n
	row := t.rows.put(old, rowTime, value, private)
	if old.Deleted() || !row.Deleted() && row.Time < old.Time {
		if err := t.expiry.watch(row); err != nil {
			return err
		}
	}
	listened := len(n.readers) > 0 || len(n.joiners) > 0
	if n.To != nil && !n.Final || n.Group != nil && listened {
		t.touch(old, row, cause.Time)
	}
	// An aggregate's readers hear of a row once per batch, and others' every time.
	if n.Group == nil && listened {
		r := t.change(old, row, cause.Time, cause.seen)
		r.origin, r.future = cause.origin, cause.future
		return t.publish(r)
	}
	return nil
}

func (t *table) touch(old, row state.Row, time int64) {
	i, ok := t.index[row.ID]
	if !ok {
		i, t.index[row.ID] = len(t.touched), len(t.touched)
		t.touched = append(t.touched, touch{before: old})
		t.n.e.held += sendOverhead
	}
	t.touched[i].after, t.touched[i].time = row, time
}

// change returns the record that says that old has become row. It is valid
// until the next call.
func (t *table) change(old, row state.Row, time int64, seen horizon) *record {
	r := t.record.reset(value.Text(row.Key), time, seen)
	r.row, r.deleted = row.ID, row.Deleted()
	if r.deleted {
		row.Time, r.Value = old.Time, value.Value{}
	} else {
		t.buf = t.json.Append(t.buf[:0], row)
		r.Value = value.Trusted(wire.View(t.buf))
		t.fields.Fill(r.Value, r.Fields)
	}
	if t.rows.Windowed {
		r.end = row.Time
	}
	return r
}

// value returns a row as a join sees it, or null for a deletion.
func (t *table) value(row state.Row) value.Value {
	switch {
	case row.Deleted():
		return value.Value{}
	case t.n.Group == nil:
		return value.Trusted(row.Value)
	}
	return value.Trusted(wire.View(t.json.Append(nil, row)))
}

// speaksFor reports whether this partition tells others of a row. Of a global
// table's copies, only the key's owner does.
func (t *table) speaksFor(key string) bool {
	if !t.n.Global {
		return true
	}
	_, here := t.n.e.owner(key)
	return here
}

// publish tells joiners and readers of a change. Under `emit: final`, streams wait.
func (t *table) publish(r *record) error {
	for _, join := range t.n.joiners {
		if err := join(r); err != nil {
			return err
		}
	}
	if !t.speaksFor(r.row.Key) {
		return nil
	}
	return t.tell(r, func(reader *node) bool { return reader.input == changes || !t.n.Final })
}

func (t *table) tell(r *record, wants func(reader *node) bool) error {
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

// settled is the horizon of changes that no single record caused: the one last
// promised to the table's readers.
func (t *table) settled() horizon { return t.n.saved.Progress.horizon }

// tick ends the table's batch, once all writes that in vouches for are done.
func (t *table) tick(in progress) (progress, error) {
	watermark := t.watermark.advance(in)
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
		in = in.holding(t.settled().Bound)
	case t.n.Final:
		in = in.holding(t.closer.earliest(watermark))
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
		moved := t.rows.Windowed && c.before.Time != c.after.Time
		if c.before.Value == c.after.Value && !moved {
			continue
		}
		send := n.output != nil && !n.Final && t.speaksFor(c.after.Key)
		// A session's end is part of its Kafka key, so the shorter one is taken back.
		if send && moved && !c.before.Deleted() && !c.after.Deleted() {
			n.output.send(t.change(c.before, state.Row{ID: c.after.ID}, c.time, t.settled()))
		}
		r := t.change(c.before, c.after, c.time, t.settled())
		if send {
			n.output.send(r)
		}
		if n.Group != nil {
			if err := t.publish(r); err != nil {
				return err
			}
		}
	}
	t.touched, t.index = nil, map[state.ID]int{}
	return nil
}
