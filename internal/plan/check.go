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
	if d.TakesRows() {
		d.checkRows()
	}
	if d.Join != nil {
		d.checkJoin(d.at.key("join"))
	}
	d.checkGoSteps()
	d.checkClosing()
	d.checkReads()
	if d.Table {
		d.checkColumns()
	}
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

// checkRows refuses what can't be undone when a row changes.
func (d *draft) checkRows() {
	asStream := "Read the topic in a stream that has the step, and make this table `from` that."
	if d.Follows() {
		asStream = "To work on the table's changes, put a stream with `from: " + d.From[0].Name + "` in between."
	}
	for _, step := range d.firstSteps() {
		if step != "join" {
			d.badKey(d.at.key(step), "`%s` works on a stream's records, and `%s` takes rows that change", step, d.Name).mend("%s", asStream)
		}
	}
	if d.Group == nil {
		return
	}
	if d.windowed() {
		d.badKey(d.at.key("window"), "a window needs a stream, and `%s` follows %s", d.Name, d.From[0].title()).
			mend("Window the stream that feeds that table. %s", asStream)
	} else if d.HasRetain {
		d.badKey(d.at.key("retain"), "`retain` would delete a group whose rows are still in %s, and leave it wrong when they change", d.From[0].title()).
			mend("Remove it. A group goes when its last row does.")
	}
	for _, a := range d.Group.Aggregates {
		if a.Func != "" && !a.OverTable() {
			d.badValue(d.at.key("aggregate").key(a.Name), "`%s` doesn't work over a table, whose rows must be taken back out when they change", a.Func).
				mend("Over a table use count, count_if, sum, avg, stddev, min, max or collect. %s", asStream)
		}
	}
}

func (d *draft) checkJoin(p path) {
	j, within := d.Join, d.spec.Join.Within != nil
	switch {
	case !j.With.Table && d.TakesRows():
		d.badValue(p.key("with"), "a table's rows can't join %s", j.With.title()).
			mend("Let the stream join the table, or join a table `from: %s`, which keeps each key's latest record.", j.With.Name)
	case !j.With.Table:
		if !within {
			d.badKey(p, "a join with %s needs `within`", j.With.title()).mend("Say how far apart two records may be, such as `within: 10m`. For a lookup, make `%s` a table.", j.With.Name)
		}
	case j.With.windowed():
		d.badValue(p.key("with"), "%s is windowed, so a key has many rows and none is the one to join", j.With.title()).
			mend("Join a table without a window, or use `over` to give each record its recent aggregates.")
	case within:
		d.badKey(p.key("within"), "`within` is for joining two streams, and `%s` is a table", j.With.Name).mend("Remove it: the join uses the table's current row.")
	case j.Type == Outer:
		d.checkOuter(p.key("type"))
	}
	parts := len(j.With.Key)
	if j.With.Group != nil {
		parts = len(j.With.Group.By)
	}
	if parts > 1 && len(j.By) > 1 && parts != len(j.By) {
		d.badKey(p.key("by"), "`by` has %d parts and the key of `%s` has %d, so nothing could match", len(j.By), j.With.Name, parts).mend("List the same parts, in the same order.")
	}
}

// checkOuter checks an outer join with a table, whose unmatched rows need a place in the result.
func (d *draft) checkOuter(p path) {
	var why string
	switch {
	case !d.TakesRows():
		why = "a stream can't join a table `outer`: a row that no record asks for has no moment to come out"
	case d.Join.By != nil:
		why = "tables can join `outer` only by $key: an unmatched right row would have no key"
	case len(d.From) > 1:
		why = "a merge of tables can't join `outer`: an unmatched right row would belong to none of them"
	case d.Follows() && d.From[0].windowed():
		why = "a windowed table can't join `outer`: an unmatched right row would have no window"
	default:
		return
	}
	d.badValue(p, "%s", why).mend("Use `left` or `inner`.")
}

func (d *draft) checkClosing() {
	final := d.Final
	if final && (d.Group == nil || !d.windowed()) {
		d.badValue(d.at.key("emit"), "`emit: final` needs a `window` in the same table: other rows are never final").mend("Add a window, or remove `emit`.")
		final = false
	}
	records := !d.TakesRows()
	keys := given(option{"join", records && d.joinsStreams()}, option{"dedupe", records && d.Dedupe != nil}, option{"over", records && d.Over != nil},
		option{"match", records && d.Match != nil}, option{"emit", final}, option{"retain", d.HasRetain})
	if d.HasGrace || len(keys) == 0 {
		return
	}
	what := "`" + keys[0] + "`"
	switch keys[0] {
	case "join":
		what = "a join of two streams"
	case "emit":
		what = "`emit: final`"
	}
	source := d.Node
	for len(source.From) > 0 {
		source = source.From[0]
	}
	d.badKey(d.at.key(keys[0]), "%s needs a `grace`: without one, an earlier record may always come, and nothing closes", what).
		mend("Say how far out of order records can be, such as `grace: 1m` on %s.", source.title())
}

// checkReads refuses keys and aggregates made of fields that can't be there, and a key that nothing reads.
func (d *draft) checkReads() {
	fields := d.selected()
	keyUsed := false
	read := func(p path, e *expr.Expr, strict bool) {
		for _, name := range e.Uses().Fields {
			if strict && fields != nil && !slices.Contains(fields, name) {
				d.absent(p, name, fields)
			}
		}
	}
	for i, e := range d.Key {
		read(d.at.key("key").item(i), e, true)
	}
	if d.Group == nil {
		return
	}
	for i, f := range d.Group.By {
		read(d.groupPath(i), f.Expr, true)
		keyUsed = keyUsed || f.Expr.Uses().Key
	}
	for _, a := range d.Group.Aggregates {
		for _, arg := range a.Args {
			read(d.at.key("aggregate").key(a.Name), arg, d.Select != nil)
			keyUsed = keyUsed || arg.Uses().Key
		}
	}
	if len(d.Key) > 0 && !keyUsed {
		d.badKey(d.at.key("key"), "`key` has no effect here: the rows of an aggregate are keyed by `group_by`").mend("Group with `group_by`, or add `$key` to it.")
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
	case d.Process != nil:
	case d.Select != nil:
		for _, f := range d.Select {
			claim(d.at.key("select").key(f.Name), f.Name, "the field")
		}
	case d.windowed():
		for _, f := range d.Set {
			claim(d.at.key("set").key(f.Name), f.Name, "the field")
		}
		if d.Join != nil && !slices.ContainsFunc(d.Set, func(f Field) bool { return f.Name == d.Join.As }) {
			claim(d.at.key("join").key("as"), d.Join.As, "the field")
		}
	}
}
