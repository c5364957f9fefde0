package plan

import (
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/suggest"
)

// check refuses the combinations that show only once a node's inputs are known.
func (d *draft) check() {
	if !d.checkMerge() {
		d.broken = true
		return
	}
	d.checkEmitted()
	d.checkEnvelope()
	d.checkHaving()
	d.checkHeaders()
	for _, step := range d.Steps {
		step.check(d)
	}
	if d.Final && (d.Group == nil || !d.windowed()) {
		d.badValue(d.at.key("emit"), "`emit: final` needs a `window` in the same table: other rows are never final").mend("Add a window, or remove `emit`.")
	} else if d.Final {
		d.needsGrace("emit", "`emit: final`")
	}
	if d.HasRetain {
		d.needsGrace("retain", "`retain`")
	}
	if d.Table {
		d.checkColumns()
	}
	d.checkIndex()
	if d.Global && d.windowed() {
		d.badKey(d.at.key("global"), "a windowed table can't be `global`, as nothing can join it").mend("Remove `global`.")
	}
}

func (d *draft) checkMerge() bool {
	if len(d.From) < 2 {
		return true
	}
	p, first := d.at.key("from"), d.From[0]
	other := slices.IndexFunc(d.From, func(in *Node) bool { return in.Table != first.Table })
	switch {
	case other >= 0:
		d.badValue(p.item(other), "`from` can't merge %s with %s", first.title(), d.From[other].title()).
			mend("Merge only streams or only tables. A stream `from` a table gets its changes.")
	case first.Table && !d.Table:
		d.badValue(p, "a stream can't merge tables, whose keys may clash").mend("Make a stream `from` each table and merge those, or group the merge in a table.")
	case first.Table && d.Group == nil:
		d.badValue(p, "a merge of tables must be grouped, as their keys may clash").mend("Add `group_by` and `aggregate`, or use `join` to combine rows of one key.")
	default:
		return true
	}
	return false
}

// asStream says how to give records to a node that takes rows.
func (d *draft) asStream() string {
	if in := d.From; d.Follows() && in[0].Group != nil && !in[0].Final {
		advice := "A stream with `from: " + in[0].Name + "` gets every update of a row, and would count each again"
		if in[0].windowed() {
			return advice + ": give `" + in[0].Name + "` `emit: final`, and put such a stream in between."
		}
		return advice + "."
	} else if d.Follows() {
		return "To work on the table's changes, put a stream with `from: " + d.From[0].Name + "` in between."
	}
	return "Read the topic in a stream that has the step, and make this table `from` that."
}

// needsRecords refuses a step that can't be undone when a row changes.
func (d *draft) needsRecords(step string) {
	if d.TakesRows() {
		d.badKey(d.at.key(step), "`%s` works on a stream's records, and `%s` takes rows that change", step, d.Name).mend("%s", d.asStream())
	}
}

// needsWatermark checks a step that keeps records until the watermark has passed them.
func (d *draft) needsWatermark(step string) {
	d.needsRecords(step)
	if !d.TakesRows() {
		d.needsGrace(step, "`"+step+"`")
	}
}

// needsGrace refuses the first of a node's keys that lacks one.
func (d *draft) needsGrace(key, what string) {
	if d.HasGrace || d.graceless {
		return
	}
	d.graceless = true
	source := d.Node
	for len(source.From) > 0 {
		source = source.From[0]
	}
	d.badKey(d.at.key(key), "%s needs a `grace`: without one, an earlier record may always come, and nothing closes", what).
		mend("Say how far out of order records can be, such as `grace: 1m` on %s.", source.title())
}

// checkRead refuses a key or aggregate made of a field that can't be there.
func (d *draft) checkRead(p path, e *expr.Expr) {
	for _, name := range e.Uses().Fields {
		if d.selected != nil && !slices.Contains(d.selected, name) {
			d.absent(p, name, d.selected)
		}
	}
}

func (d *draft) absent(p path, name string, fields []string) {
	if d.Select == nil {
		d.badValue(p, "what `%s` reads has no field `%s`", d.Name, name).choose(name, fields)
		return
	}
	e := d.badValue(p, "`select` comes first, and leaves no field `%s`", name)
	e.mend("Add `%s: %s` to `select`, or use one of its names.", name, name)
	if near, ok := suggest.Nearest(name, fields); ok {
		e.Suggestion = "Did you mean `" + near + "`? " + e.Suggestion
	}
}

// checkColumns refuses names that can't stand side by side in a table's row, or as its SQL columns.
func (d *draft) checkColumns() {
	taken := map[string]string{}
	if d.windowed() {
		taken[windowStart], taken[windowEnd] = "the window's start, which every row has", "the window's end, which every row has"
	}
	claim := func(p path, name, what string) {
		if other, ok := taken[strings.ToLower(name)]; ok {
			d.badKey(p, "%s `%s` clashes with %s", what, name, other).
				mend("Rename it: each is an SQL column, where case doesn't count. To name the parts of `group_by`, write it as a map.")
		} else if name != "" {
			taken[strings.ToLower(name)] = what + " `" + name + "`"
		}
	}
	switch {
	case d.Group != nil:
		for i, f := range d.Group.By {
			claim(d.groupPath(i), f.Name, "the group field")
		}
		taken["key"] = "the row's key"
		for _, a := range d.Group.Aggregates {
			claim(d.at.key("aggregate").key(a.Name), a.Name, "the aggregate")
		}
		for _, f := range d.Group.Derive {
			claim(d.at.key("derive").key(f.Name), f.Name, "the derived field")
		}
	case d.Process != nil:
	case d.Select != nil:
		for _, f := range d.Select {
			claim(d.at.key("select").key(f.Name), f.Name, "the field")
		}
	case d.windowed():
		for _, f := range d.Set {
			claim(d.at.key("set").key(f.Name), f.Name, "the field")
		}
		if j := StepOf[*Join](d.Node); j != nil && !slices.Contains(fieldNames(d.Set), j.As) {
			claim(d.at.key("join").key("as"), j.As, "the field")
		}
	}
}
