// Package join adds to each record or row its match from another node.
package join

import (
	"fmt"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator that suits the two sides.
func Step(n *plan.Node, j *plan.Join) op.Step {
	var s op.Step
	switch {
	case j.AsOf:
		s = asOfStep(n, j)
	case !n.With.Table:
		s = streamsStep(n, j)
	case n.LooksUp():
		s = lookupStep(n, j)
	default:
		s = tablesStep(n, j)
	}
	s.Reads = func(a op.Need) op.Need {
		if n.NeedsHistory() {
			a = a.And(op.HeldRecord)
		}
		if !n.With.Table {
			a.SpareKey = false // a pair has the join's key
		}
		return a.Without(j.As).Reading(j.By...).And(op.Need{Key: j.By == nil || j.AsOf, Whole: !n.LooksUp()})
	}
	return s
}

func toMeet(n *plan.Node, j *plan.Join) string {
	if n.With.Global {
		return ""
	}
	return "by " + plan.KeyText(j.By) + ", to join " + n.With.Name
}

// joint is what all joins share: finding a record's join key, and adding its match.
type joint struct {
	n    *op.Node
	kind plan.JoinType
	by   *op.Keyer
	as   op.Setter
	out  *op.Record
}

func newJoint(n *op.Node, s *plan.Join) joint {
	return joint{n: n, kind: s.Type, by: n.JoinKeyer(s.By), as: n.Setter(s.As, n.Needs.Steps), out: n.NewRecord()}
}

// joinKey returns r's join key, or false if it is null. After a rejection,
// valid is false.
func (j *joint) joinKey(r *op.Record) (key string, ok, valid bool) {
	key, ok, err := j.by.Eval(r)
	if err != nil {
		j.n.RejectInvalid(r, fmt.Errorf("join by: %w", err))
	}
	return key, ok, err == nil
}

// with returns a copy of r with its match, which may be null.
func (j *joint) with(r *op.Record, match value.Value) *op.Record {
	out := j.out.CopyOf(r)
	j.as.Set(out, match)
	return out
}

// emit hands on r with its match. Without one, an inner join drops a record,
// and deletes a row.
func (j *joint) emit(r *op.Record, match value.Value) error {
	if !match.IsNull() {
		return j.n.Next(j.with(r, match))
	}
	j.n.Counts.Unmatched++
	if j.kind != plan.Inner {
		return j.n.Next(j.with(r, match))
	}
	if j.n.Input == op.Changes {
		return j.remove(r)
	}
	return nil
}

// remove deletes the joined row that r stands for.
func (j *joint) remove(r *op.Record) error {
	out := j.out.CopyOf(r)
	out.Deleted = true
	return j.n.Next(out)
}

// match returns the joined table's row, or null, and that row's time.
func (j *joint) match(key string) (value.Value, int64, error) {
	row, err := j.n.Joined.Shown.Get(state.ID{Key: key})
	return j.n.Joined.Show(row), row.Time, err
}
