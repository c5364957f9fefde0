package engine

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// expiry applies `retain`. An aggregate's windows are found by a walk. Other
// rows change at any time, so each has one timer, which is set again if the
// row has changed by the time it fires.
type expiry struct {
	t      *table
	saved  *savedRetain // nil: rows are kept
	walk   *walk
	timers *op.Queue
}

// walked reports whether a walk finds the node's windows.
func walked(n *plan.Node) bool {
	return !n.Follows() && n.Group != nil && n.Group.Window.Kind != window.None
}

func newExpiry(t *table) *expiry {
	n := t.n
	if !n.HasRetain {
		n.saved.Retain = nil
		return &expiry{t: t}
	}
	if n.saved.Retain == nil {
		n.saved.Retain = &savedRetain{}
		n.saved.Retain.Cursor.set(state.First)
	}
	x := &expiry{t: t, saved: n.saved.Retain}
	if walked(n.outline.Node) {
		x.walk = newWalk(t, "expiring", &x.saved.Cursor)
	} else {
		x.timers = n.Queue("expiring")
	}
	if n.e.cfg.KeepExpired {
		x.saved = nil
	}
	return x
}

// watch takes note of a row that is new, or due sooner than it was.
func (x *expiry) watch(row state.Row) error {
	if x.saved == nil {
		return nil
	} else if x.timers == nil {
		return x.walk.watch(row)
	}
	return x.timers.Arm(row.Time, idText(row.ID))
}

func (x *expiry) sweep(watermark int64) error {
	if x.saved == nil {
		return nil
	}
	watermark = op.Earlier(watermark, x.t.n.Retain)
	if x.walk != nil {
		_, err := x.walk.run(watermark, x.expire)
		return err
	}
	if err := x.watchOlderRows(); err != nil || watermark == op.Never {
		return err
	}
	// A row is due when its Time is before this.
	before := op.Earlier(watermark, -1)
	if x.t.windowed {
		before = op.Earlier(watermark, x.t.window.ClosesAt(0)-1)
	}
	_, err := x.timers.Drain(before, func(timer state.Row) error {
		row, err := x.t.n.Rows.Get(textID(timer.Key))
		switch {
		case err != nil || row.Deleted():
			return err
		case row.Time < before:
			return x.expire(row)
		}
		return x.watch(row)
	})
	return err
}

// watchOlderRows gives timers to the rows from before `retain` was set.
func (x *expiry) watchOlderRows() error {
	rest := state.End
	x.t.n.BeginSweep()
	err := x.t.n.Rows.Each(x.saved.Cursor.id(), state.End, func(row state.Row) (bool, error) {
		if x.t.n.Spent() {
			rest = row.ID
			return false, nil
		}
		return true, x.watch(row)
	})
	x.saved.Cursor.set(rest)
	return err
}

func (x *expiry) expire(row state.Row) error {
	t := x.t
	if t.n.SpeaksFor(row.Key) {
		t.n.Counts.Expired++
	}
	if f, ok := t.n.sink.(op.Forgetter); ok {
		if err := f.Forget(row); err != nil {
			return err
		}
	}
	cause := op.Record{Seen: t.settled(), Expired: true}
	cause.Time = row.Time
	// The shadow holds updates back, but this one is the row's last.
	if n := t.n; n.part != nil && n.output != nil && !n.Final && n.SpeaksFor(row.Key) {
		n.output.send(t.change(row, row, row.Time, cause.Seen))
		n.output.send(t.change(row, state.Row{ID: row.ID}, row.Time, cause.Seen))
	}
	return t.Write(row, 0, nil, nil, &cause)
}

// idText spells an ID as the key of a row that refers to it. Texts sort as IDs do.
func idText(id state.ID) string { return string(appendID(nil, id)) }

func appendID(dst []byte, id state.ID) []byte {
	return append(wire.AppendSortable(dst, id.Window), id.Key...)
}

func textID(text string) state.ID {
	r := wire.NewReader(text)
	return state.ID{Window: r.Sortable(), Key: r.Rest()}
}
