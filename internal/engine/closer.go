package engine

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/state"
)

// A walk visits each window of an aggregating table once, when a given
// watermark closes it.
//
// Windows are stored by start, and none is ever created behind the watermark,
// so a cursor finds them without an index. Only a ragged one can still be open
// when the cursor passes it; it then gets a timer.
type walk struct {
	t      *table
	cursor *savedID
	open   *op.Queue // ragged windows, by their end when last seen; nil for others
	idle   int64     // the watermark at which the cursor last found nothing to do
}

func newWalk(t *table, role string, cursor *savedID) *walk {
	w := &walk{t: t, cursor: cursor, idle: op.Never}
	if t.window.Ragged() {
		w.open = t.n.Queue(role)
	}
	return w
}

// watch takes note of a new row. A window in its own zone may begin behind the cursor.
func (w *walk) watch(row state.Row) error {
	if w == nil || !w.t.window.OwnZones() {
		return nil
	}
	w.idle = op.Never
	if row.Compare(w.cursor.id()) >= 0 {
		return nil
	}
	return w.open.Arm(row.Time, idText(row.ID))
}

func (w *walk) run(watermark int64, visit func(state.Row) error) (done bool, err error) {
	if watermark == w.idle {
		return true, nil
	}
	// Those that the cursor has passed go first, so a key's sessions come in order.
	if done, err = w.revisit(watermark, visit); !done || err != nil {
		return false, err
	}
	spec, batch := w.t.window, w.t.n.Batch
	batch.BeginSweep()
	err = w.t.n.Rows.Each(w.cursor.id(), state.ID{Window: watermark}, func(row state.Row) (bool, error) {
		closed := spec.Closed(row.Time, watermark)
		if !closed && (w.open == nil || !spec.Closed(row.Window, watermark)) {
			return false, nil
		}
		done = !batch.Spent()
		if !done {
			return false, nil
		}
		w.cursor.set(row.Next())
		if closed {
			return true, visit(row)
		}
		return true, w.open.Arm(row.Time, idText(row.ID))
	})
	if done {
		w.idle = watermark
	}
	return done, err
}

// revisit visits the sessions behind the cursor that have closed. Only the timer
// at a session's very end does, as an earlier pipeline may have left others.
func (w *walk) revisit(watermark int64, visit func(state.Row) error) (done bool, err error) {
	if w.open == nil {
		return true, nil
	}
	return w.open.Drain(op.Earlier(watermark, w.t.window.ClosesAt(0)-1), func(timer state.Row) error {
		row, err := w.t.n.Rows.Get(textID(timer.Key))
		switch {
		case err != nil || row.Deleted() || row.Compare(w.cursor.id()) >= 0:
			return err
		case row.Time == timer.Window:
			return visit(row)
		}
		return w.open.Arm(row.Time, timer.Key)
	})
}

// closer emits each window of an `emit: final` table once.
type closer struct {
	t    *table
	walk *walk // nil unless the table is final
}

func newCloser(t *table) *closer {
	saved := t.n.saved
	if !t.n.Final {
		saved.Final = nil
		return &closer{t: t}
	}
	if saved.Final == nil {
		saved.Final = &savedFinal{After: *t.watermark.Time}
		saved.Final.Cursor.set(state.First)
	}
	return &closer{t, newWalk(t, "closing", &saved.Final.Cursor)}
}

func (c *closer) sweep(watermark int64) (done bool, err error) {
	if c.walk == nil {
		return true, nil
	}
	t, n := c.t, c.t.n
	return c.walk.run(watermark, func(row state.Row) error {
		n.Held += len(row.Value) // so that a sweep that sends nothing is bounded too
		if t.window.Closed(row.Time, n.saved.Final.After) {
			return nil
		}
		if hidden, err := t.having.hides(row); hidden || err != nil {
			return err
		}
		r := t.change(row, row, t.lastInstant(row), op.Horizon{Clock: t.settled().Clock, Bound: op.Never})
		if n.output != nil && !t.window.Closed(row.Time, n.saved.Final.sent()) {
			n.output.send(r)
		}
		return t.tell(r, func(reader *node) bool { return reader.Input != op.Changes })
	})
}

// earliest is the least time of a window that is open at the watermark.
func (c *closer) earliest(watermark int64) int64 {
	if c.t.window.Kind == window.Session {
		return op.Earlier(watermark, c.t.window.Size)
	}
	return watermark
}
