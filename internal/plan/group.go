package plan

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/window"
)

// WindowSpec describes a window. Exactly one of its first four fields is set.
type WindowSpec struct {
	Tumbling string `key:"tumbling"`
	Hopping  string `key:"hopping"`
	Sliding  string `key:"sliding"`
	Session  string `key:"session"`
	Every    string `key:"every"`
	Offset   string `key:"offset"`
	TimeZone string `key:"time_zone"`

	Split        string     `key:"split"`
	TimeZoneFrom Expression `key:"time_zone_from"`
}

// Group is a table's aggregation.
type Group struct {
	By         []Field // none: one group, `all`. A part with no Name ($key) adds no field.
	Window     window.Spec
	ZoneFrom   *expr.Expr // nil: the Window has one zone
	Aggregates []*agg.Spec
	Derive     []Field
}

// groupPath is where part i of group_by stands.
func (d *draft) groupPath(i int) path {
	if name := d.spec.GroupBy[i].Name; name != "" {
		return d.at.key("group_by").key(name)
	}
	return d.at.key("group_by").item(i)
}

func (d *draft) groupBy() (parts []Field) {
	if len(d.spec.GroupBy) > maxKeyParts {
		d.badKey(d.at.key("group_by"), "`group_by` may have at most %d parts", maxKeyParts).mend("Use fewer.")
		d.broken = true
		return nil
	}
	for i, s := range d.spec.GroupBy {
		p := d.groupPath(i)
		f := Field{s.Name, d.part(p, s.Expr)}
		switch names := f.Expr.Path(); {
		case f.Name != "":
			d.fieldName(p, f.Name, false)
		case f.Expr == unparsable:
			d.broken = true
		case isKey(f.Expr):
		case len(names) > 0 && names[len(names)-1] != "":
			f.Name = names[len(names)-1]
		default:
			d.badValue(p, "`%s` is not a field, so it needs a name in the row", f.Expr).
				mend("Write `group_by` as a map, one `name: expression` a line.")
			d.broken = true
		}
		parts = append(parts, f)
	}
	return parts
}

func (d *draft) window() window.Spec {
	s, p := d.spec.Window, d.at.key("window")
	if s == nil {
		return window.Spec{}
	}
	kinds := given(option{"tumbling", s.Tumbling != ""}, option{"hopping", s.Hopping != ""}, option{"sliding", s.Sliding != ""}, option{"session", s.Session != ""})
	switch {
	case len(kinds) == 0:
		d.missing(p, "`window` needs a kind").mend("Add `tumbling`, `hopping`, `sliding` or `session`, such as `{tumbling: 1h}`.")
	case len(kinds) > 1:
		d.badKey(p.key(kinds[1]), "a window can't be both `%s` and `%s`", kinds[0], kinds[1]).mend("Make a table for each.")
	case s.Hopping != "" && s.Every == "":
		d.missing(p, "a hopping window needs `every`").mend("Say how often one begins, such as `{hopping: 1h, every: 15m}`.")
	case s.Hopping == "" && s.Every != "":
		d.badKey(p.key("every"), "a %s window has no `every`", kinds[0]).mend("For windows that begin at a fixed interval and overlap, use `hopping`.")
	case s.Session == "" && s.Split != "":
		d.badKey(p.key("split"), "`split` cuts sessions, and this window is %s", kinds[0]).mend("Remove it.")
	case s.Split != "":
		if w, ok := d.splitSessions(); ok {
			return w
		}
	default:
		kind := map[string]window.Kind{"tumbling": window.Tumbling, "hopping": window.Hopping, "sliding": window.Sliding, "session": window.Session}[kinds[0]]
		w, err := window.New(kind, cmp.Or(s.Tumbling, s.Hopping, s.Sliding, s.Session), s.Every, s.TimeZone)
		if err == nil {
			p = p.key("offset")
			w, err = w.WithOffset(s.Offset)
		}
		if err == nil {
			return w
		}
		d.refused(p, err)
	}
	d.broken = true
	return window.Spec{}
}

func (g *Group) check(d *draft) {
	if d.TakesRows() {
		g.checkRows(d)
	}
	g.checkDerive(d)
	keyUsed := false
	if g.ZoneFrom != nil {
		d.checkRead(d.at.key("window").key("time_zone_from"), g.ZoneFrom)
		keyUsed = g.ZoneFrom.Uses().Key
	}
	for i, f := range g.By {
		d.checkRead(d.groupPath(i), f.Expr)
		keyUsed = keyUsed || f.Expr.Uses().Key
	}
	for _, a := range g.Aggregates {
		for _, arg := range a.Args {
			if d.Select != nil {
				d.checkRead(d.at.key("aggregate").key(a.Name), arg)
			}
			keyUsed = keyUsed || arg.Uses().Key
		}
	}
	if len(d.Key) > 0 && !keyUsed {
		d.badKey(d.at.key("key"), "`key` has no effect here: the rows of an aggregate are keyed by `group_by`").mend("Group with `group_by`, or add `$key` to it.")
	}
}

// checkRows refuses what can't be undone when a row changes.
func (g *Group) checkRows(d *draft) {
	if d.windowed() {
		for _, in := range d.From {
			g.checkRewindow(d, in)
		}
	} else if d.HasRetain {
		d.badKey(d.at.key("retain"), "`retain` would delete a group whose rows are still in %s, and leave it wrong when they change", d.From[0].title()).
			mend("Remove it. A group goes when its last row does.")
	}
	for _, a := range g.Aggregates {
		if a.Func != "" && !a.OverTable() {
			d.badValue(d.at.key("aggregate").key(a.Name), "`%s` doesn't work over a table, as it can't subtract a row that changes", a.Func).
				mend("Use a built-in aggregate. %s", d.asStream())
		}
	}
}

func (g *Group) key(s spelling) string { return cmp.Or(s.fields(g.By), "(one group)") }

func (g *Group) spell(n *Node, s spelling) []Line {
	lines := []Line{{"group by", g.key(s)}}
	if n.windowed() {
		lines = append(lines, Line{"window", g.Window.String()})
	}
	lines = append(lines, Line{"aggregate", s.aggregates(g.Aggregates)})
	if g.Derive != nil {
		lines = append(lines, Line{"derive", s.fields(g.Derive)})
	}
	return lines
}

func (g *Group) shape(n *Node) []Line {
	lines := []Line{{"kind", "aggregate"}, {"key", g.key(stored)}}
	if n.Key != nil {
		lines = append(lines, Line{"$key", stored.key(n.Key)})
	}
	for _, a := range g.Aggregates {
		lines = append(lines, Line{"aggregate " + a.Name, a.Canonical()})
	}
	// Derived fields are not stored, but which rows `having` shows is.
	if g.Derive != nil && n.Having != nil && slices.ContainsFunc(n.Having.Uses().Fields, g.derives) {
		lines = append(lines, Line{"derive", stored.fields(g.Derive)})
	}
	return lines
}

func (g *Group) fields([]string) []string {
	return with(nil, slices.Concat(fieldNames(g.By), namesOf(g.Aggregates), fieldNames(g.Derive))...)
}
