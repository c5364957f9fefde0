package edit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/edge/edge/internal/plan"
)

// Some nodes hold records back until a watermark passes them. Where one version
// takes over from another, both must have let go of the same records, whatever
// their graces: so the one in the shadow keeps in step with the other's watermark.
// That matters for a private copy, whose readers go over to the original, and for
// a rebuilt node before a stream's `to`, which can't send a difference as a table does.

func holdsBack(n *plan.Node) bool {
	return n.Final || n.NeedsHistory() || n.Process != nil && n.HasGrace || plan.StepOf[*plan.Over](n) != nil || plan.StepOf[*plan.Match](n) != nil
}

// inStep reports whether a version of c's node in the shadow follows the settled one's watermark.
func (d *diff) inStep(c *Change, isCopy bool) bool {
	if c.old == "" || !holdsBack(c.node) || d.retimed(c) {
		return false
	}
	return isCopy || d.behind(c, func(r *Change) bool { return r.Action == Rebuild && writesStream(r.node) }) != nil
}

func writesStream(n *plan.Node) bool { return !n.Table && n.To != nil }

// behind returns a wanted change whose node is c's, or counts its records.
func (d *diff) behind(c *Change, wanted func(*Change) bool) *Change {
	return find(d.changes, func(r *Change) bool { return r.node != nil && wanted(r) && slices.Contains(upstream(r.node), c.node) })
}

// retimed reports whether a settled node is known to get other clocks, so that its watermarks don't compare.
func (d *diff) retimed(c *Change) bool {
	clocks := func(n *plan.Node) map[string]bool {
		all := map[string]bool{}
		for _, source := range sourcesOf(n) {
			all[source.Topic+" "+source.Clock()] = true
		}
		return all
	}
	old := d.former[c.old]
	return old != nil && !maps.Equal(clocks(old), clocks(c.node))
}

// uncopiable says why a kept node can't be copied for one that is computed through it, or "".
func (d *diff) uncopiable(c *Change) string {
	if !holdsBack(c.node) || !d.retimed(c) {
		return ""
	}
	reader := d.behind(c, func(r *Change) bool { return r.computed() && r.start.From != "" && !r.node.Follows() })
	if reader == nil {
		return ""
	}
	return fmt.Sprintf("%s holds records back by topics or times that this edit changes, so %s, which is computed through it, would miss some or count them twice", c.Node, reader.Node)
}

// sendsAtOtherTimes reports whether a rebuilt stream is known to let go of its
// records at other moments than before, even at equal watermarks.
func (d *diff) sendsAtOtherTimes(c *Change) bool {
	old, n := d.former[c.old], c.node
	if old == nil || old.To == nil || !writesStream(n) || old.To.Topic != n.To.Topic {
		return false
	}
	was, is := waits(old), waits(n)
	return !slices.Equal(was, is) || len(is) > 0 && d.retimed(c)
}

// waits lists the nodes that hold n's records back, and for how long past their watermarks.
func waits(n *plan.Node) (all []string) {
	for _, holder := range upstream(n) {
		var spans [2]int64
		if m := plan.StepOf[*plan.Match](holder); m != nil && m.Steps[len(m.Steps)-1].Absent {
			spans[0] = m.Within
		} else if j := plan.StepOf[*plan.Join](holder); j != nil && j.Type != plan.Inner {
			spans = [2]int64{j.Before, j.After}
		}
		if holder.Final {
			all = append(all, holder.Window().String())
		} else if holdsBack(holder) {
			all = append(all, fmt.Sprint(holder.NeedsHistory(), spans))
		}
	}
	slices.Sort(all)
	return all
}
