package engine

import (
	"fmt"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// having shows those of an aggregate's rows that meet a condition. The operator
// works on a private table of all rows, so a hidden group keeps its totals.
type having struct {
	t      *table
	holds  func(*expr.Record) (bool, error)
	fields *value.Projection
	record op.Record
}

const allGroups = "groups"

func havingTables(n *plan.Node) []op.Private {
	if n.Having == nil {
		return nil
	}
	return []op.Private{{Role: allGroups, Owner: op.ByKey, Copied: n.Global}}
}

func newHaving(t *table) *having {
	n := t.n
	if n.Having == nil {
		return nil
	}
	n.Rows = n.Private(allGroups)
	own := op.Graph{Slots: map[string]int{}}
	h := &having{t: t, holds: n.Having.Condition(own.Slot)}
	h.fields, h.record.Fields = value.NewProjection(own.Slots), make([]value.Value, len(own.Slots))
	return h
}

// show brings the shown row in line with a group's, and returns it as it was and is.
func (h *having) show(group state.Row, time int64) (old, row state.Row, err error) {
	n := h.t.n
	if old, err = n.Shown.Get(group.ID); err != nil {
		return old, old, err
	}
	if group.Deleted() || !h.passes(group, time) {
		return old, n.Shown.Delete(old), nil
	}
	return old, n.Shown.Put(old, group.Time, []byte(group.Value), []byte(group.State)), nil
}

func (h *having) passes(group state.Row, time int64) bool {
	r := &h.record
	r.Key, r.Time, r.Value = value.Text(group.Key), time, h.t.Show(group)
	h.fields.Fill(r.Value, r.Fields)
	passes, err := h.holds(&r.Record)
	if err != nil && h.t.n.SpeaksFor(group.Key) {
		h.t.n.RejectInvalid(r, fmt.Errorf("having: %w", err))
	}
	return passes && err == nil
}

// hides reports whether a group's row is not shown. A nil having hides none.
func (h *having) hides(group state.Row) (bool, error) {
	if h == nil {
		return false, nil
	}
	shown, err := h.t.n.Shown.Get(group.ID)
	return shown.Deleted(), err
}
