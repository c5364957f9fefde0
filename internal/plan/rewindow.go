package plan

import (
	"slices"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/window"
)

// checkRewindow checks a window on a table that reads a windowed one, as hours go into days.
func (g *Group) checkRewindow(d *draft, in *Node) {
	p, from := d.at.key("window"), in.Window()
	switch kind := g.Window.Kind; {
	case from.Kind == window.None:
		d.badKey(p, "a window needs a stream or a windowed table, and `%s` is derived from %s", d.Name, in.title()).
			mend("Window the stream that feeds that table. %s", d.asStream())
	case from.OwnZones() || g.Window.OwnZones():
		d.badKey(p, "windows in each record's own zone have no common bounds, so these may split those of %s", in.title()).
			mend("Window the stream that feeds that table.")
	case from.Kind != window.Tumbling:
		d.badKey(p, "the windows of %s are %s, so one of them may lie in two of these", in.title(), from.Kind).
			mend("Read a table with tumbling windows, or window the stream that feeds this one.")
	case kind != window.Tumbling && kind != window.Hopping:
		d.badKey(p, "a %s window gets its bounds from the times of records, and `%s` reads whole windows", kind, d.Name).
			mend("Use `tumbling` or `hopping`. %s", d.asStream())
	default:
		if start, end, split := g.Window.Splits(from); split {
			d.badKey(p, "these windows would split that of %s from %s to %s", in.title(), eventtime.Format(start), eventtime.Format(end)).
				mend("Make each of them a whole number of its windows (%s), in a time zone whose bounds agree.", from)
		}
		d.checkPath(in)
	}
}

// checkPath refuses what stands between d and the table that made its input's
// windows, if that would change a window of d after it has closed or lost its rows.
func (d *draft) checkPath(in *Node) {
	maker, between := in.maker()
	p := d.at.key("window")
	if (d.Final || d.HasRetain) && d.HasGrace && (!maker.HasGrace || maker.Grace > d.Grace) {
		d.badKey(d.at.key("grace"), "windows of `%s` would close while those of %s can still change", d.Name, maker.title()).
			mend("Give the grace to that table, or to its source. This one inherits it.")
	}
	for _, n := range append(between, d.Node) {
		own := n == d.Node
		switch {
		case !own && n.HasRetain:
			d.badKey(p, "rows that `retain` deletes from %s may come back, and would then count twice here", n.title()).
				mend("Move `retain` to %s. What it deletes there stays counted here.", maker.title())
		case maker.HasRetain && (StepOf[*Rank](n) != nil || !own && n.Key != nil):
			d.badKey(p, "as `retain` deletes rows of %s, others take their places in %s, and would count here too", maker.title(), n.title()).
				mend("Remove that `retain`, or read `%s` with no `rank` or `key` in between.", maker.Name)
		case d.Final && n.With != nil:
			d.badKey(d.at.key("emit"), "no window is final here: the join in %s can change its rows at any time", n.title()).
				mend("Remove `emit`, or join in the stream that feeds %s.", maker.title())
		}
	}
}

// maker returns the table that made n's windows, and those that lead from it to n, n included.
func (n *Node) maker() (maker *Node, between []*Node) {
	for maker = n; maker.Group == nil; maker = maker.From[0] {
		between = append(between, maker)
	}
	return maker, between
}

// CountsExpired reports whether n counts rows that `retain` has deleted from what
// it reads, so that only their history can give it all of them.
func (n *Node) CountsExpired() bool {
	return n.Follows() && n.Group != nil && n.windowed() && slices.ContainsFunc(n.From, func(in *Node) bool {
		maker, _ := in.maker()
		return maker.HasRetain
	})
}
