package engine

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// savedHandover brings an output topic up to date with a table that has left the
// shadow, where it sent nothing. The topic has what the table's old version sent.
type savedHandover struct {
	// Old is the table whose rows the topic holds, or "". It stays as it was until this is done.
	Old      string `json:"old,omitempty"`
	Windowed bool   `json:"windowed,omitempty"` // of Old
	// Rederived says that `derive` has changed, so that equal rows may show differently.
	Rederived bool `json:"rederived,omitempty"`
	// Next is the first row for which the topic still has what Old has. Updates from there on are left to the walk.
	Next savedID `json:"next"`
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
		h.Next.set(state.First)
		own.Handover = h
		was := layout.Formerly[part.Replaces]
		if old == nil || was != nil && (was.To == nil || was.To.Topic != n.To.Topic) {
			continue
		}
		switch {
		case !n.Final:
			h.Old, h.Windowed = part.Replaces, old.Shape["window"] != ""
			h.Rederived = was != nil && derives(was) != derives(n)
		case old.Final != nil:
			own.Final.Sent = new(max(old.tableWatermark(), old.Final.sent()))
		default:
			own.Final.Sent = new(h.Closed) // as updates
		}
	}
}

func derives(n *plan.Node) string {
	return fmt.Sprint(slices.DeleteFunc(n.Definition(), func(l plan.Line) bool { return l.Label != "derive" }))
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

// handOver walks both versions side by side, and sends the difference.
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
	for chores.room > 0 {
		ids, end, err := nextOfBoth(old, n.Shown, h.Next.id())
		for i := 0; i < len(ids) && err == nil; i++ {
			err = t.sendDifference(old, ids[i])
		}
		if err != nil {
			return err
		}
		if end == state.End {
			n.saved.Handover = nil
			return nil
		}
		h.Next.set(end)
	}
	chores.left = true
	return nil
}

// nextOfBoth returns, in order, the IDs that either table has between from and some end.
func nextOfBoth(a, b *op.Rows, from state.ID) (ids []state.ID, end state.ID, _ error) {
	end = state.End
	for _, rows := range []*op.Rows{a, b} {
		page, err := rows.Scan(from, end, op.FirstPage)
		if err != nil {
			return nil, end, err
		}
		for _, row := range page {
			ids = append(ids, row.ID)
		}
		if len(page) == op.FirstPage {
			end = page[len(page)-1].Next()
		}
	}
	slices.SortFunc(ids, state.ID.Compare)
	return slices.DeleteFunc(slices.Compact(ids), func(id state.ID) bool { return id.Compare(end) >= 0 }), end, nil
}

func (t *table) sendDifference(old *op.Rows, id state.ID) error {
	n, h := t.n, t.n.saved.Handover
	was, err := old.Get(id)
	if err != nil {
		return err
	}
	row, err := n.Shown.Get(id)
	n.e.chores.room -= op.RowCost + len(was.Value) + len(row.Value)
	// Of a global table's copies, old or new, only the owner's speaks.
	if _, here := n.Owner(id.Key); err != nil || !here {
		return err
	}
	sameKey := !was.Deleted() && !row.Deleted() && h.Windowed == t.windowed && (!t.windowed || was.Time == row.Time)
	if !was.Deleted() && !sameKey {
		r := t.change(was, state.Row{ID: id}, was.Time, t.settled())
		r.End = was.Time
		n.output.sendAs(r, h.Windowed)
	}
	due := !sameKey || h.Rederived || was.Value != row.Value
	if n.Final {
		due = t.window.Closed(row.Time, h.Closed) && !t.window.Closed(row.Time, n.saved.Final.sent())
	}
	if due && !row.Deleted() {
		n.output.send(t.change(row, row, t.lastInstant(row), t.settled()))
	}
	return nil
}
