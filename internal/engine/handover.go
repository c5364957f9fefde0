package engine

import (
	"slices"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/state"
)

// savedHandover brings an output topic up to date with a table that has left the
// shadow, where it sent nothing. The topic has what the table's old version sent.
type savedHandover struct {
	// Old is the table whose rows the topic holds, or "". It stays as it was until this is done.
	Old      string  `json:"old,omitempty"`
	Windowed bool    `json:"windowed,omitempty"` // of Old
	Gone     savedID `json:"gone"`               // the next of Old's rows
	Next     savedID `json:"next"`               // the next of the table's own
	// Closed is the watermark at which the table left the shadow.
	Closed int64 `json:"closed"`
}

// beginHandovers is called with the state from before the shadow was attached.
func (s *saved) beginHandovers(layout *edit.Layout) {
	for _, n := range layout.Plan.Nodes {
		part := layout.Attached[n.ID]
		if part == nil {
			continue
		}
		own, old := s.Nodes[n.ID], s.Nodes[part.Replaces]
		own.Fill, own.Seeds = nil, nil
		if !n.Table || n.To == nil || old == nil && n.Final {
			continue
		}
		h := &savedHandover{Closed: own.tableWatermark()}
		h.Gone.set(state.First)
		h.Next.set(state.First)
		own.Handover = h
		was := layout.Formerly[part.Replaces]
		if old == nil || was != nil && (was.To == nil || was.To.Topic != n.To.Topic) {
			continue
		}
		switch {
		case !n.Final:
			h.Old, h.Windowed = part.Replaces, old.Shape["window"] != ""
		case old.Final != nil:
			own.Final.Sent = new(max(old.tableWatermark(), old.Final.sent()))
		default:
			own.Final.Sent = new(h.Closed) // as updates
		}
	}
}

func (s *savedNode) tableWatermark() int64 {
	if w := s.Watermarks["table"]; w != nil {
		return *w
	}
	return op.Never
}

func (f *savedFinal) sent() int64 {
	if f.Sent == nil {
		return op.Never
	}
	return *f.Sent
}

// handOver sends tombstones for the rows that went, and then the rows that differ.
func (t *table) handOver() error {
	n, chores := t.n, &t.n.e.chores
	h := n.saved.Handover
	// Whoever waits for fresh results waits for the output too.
	defer func() { n.Busy = n.Busy || n.saved.Handover != nil && !n.e.still }()
	if n.output == nil { // `to` has been removed since
		n.saved.Handover = nil
		return nil
	}
	old := &op.Rows{}
	if i := slices.IndexFunc(chores.dropped, func(rows *op.Rows) bool { return rows.Name == h.Old }); i >= 0 {
		old = chores.dropped[i]
	}
	sameKey := func(a, b state.Row) bool {
		return !a.Deleted() && !b.Deleted() && h.Windowed == t.windowed && (!t.windowed || a.Time == b.Time)
	}
	done, err := chores.walk(old, &h.Gone, func(was state.Row) error {
		row, err := n.Shown.Get(was.ID)
		if _, here := n.Owner(was.Key); err == nil && here && !sameKey(was, row) {
			r := t.change(was, state.Row{ID: was.ID}, was.Time, t.settled())
			r.End = was.Time
			n.output.sendAs(r, h.Windowed)
		}
		return err
	})
	if !done || err != nil {
		return err
	}
	done, err = chores.walk(n.Shown, &h.Next, func(row state.Row) error {
		was, err := old.Get(row.ID)
		due := !sameKey(was, row) || was.Value != row.Value
		if n.Final {
			due = t.window.Closed(row.Time, h.Closed) && !t.window.Closed(row.Time, n.saved.Final.sent())
		}
		if err == nil && due && n.SpeaksFor(row.Key) {
			n.output.send(t.change(row, row, t.lastInstant(row), t.settled()))
		}
		return err
	})
	if done {
		n.saved.Handover = nil
	}
	return err
}
