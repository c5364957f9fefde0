package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// JoinSpec describes a join.
type JoinSpec struct {
	With   string       `key:"with"`
	By     []Expression `key:"by"`
	Type   string       `key:"type"`
	As     string       `key:"as"`
	Within *WithinSpec  `key:"within"`
	AsOf   bool         `key:"as_of"`
}

// WithinSpec says how far before and after a left record its matches may lie.
type WithinSpec struct {
	Before string `key:"before"`
	After  string `key:"after"`
}

// JoinType says what becomes of a side without a match.
type JoinType uint8

// The join types.
const (
	Inner JoinType = iota
	Left
	Outer
)

// joinTypes names each JoinType.
var joinTypes = []string{Inner: "inner", Left: "left", Outer: "outer"}

func (t JoinType) String() string { return joinTypes[t] }

// Join adds to each record or row the match from [Node.With].
type Join struct {
	By            []*expr.Expr // nil: $key
	Type          JoinType
	As            string
	AsOf          bool
	Before, After int64 // when both sides are streams
}

func (s *JoinSpec) compile(d *draft, p path) Step {
	j := &Join{By: d.parts(p.key("by"), s.By), As: cmp.Or(s.As, s.With), AsOf: s.AsOf}
	if len(j.By) == 1 && isKey(j.By[0]) {
		j.By = nil
	}
	j.Type = JoinType(slices.Index(joinTypes, d.choice(p.key("type"), s.Type, joinTypes...)))
	if s.As != "" {
		d.fieldName(p.key("as"), s.As, false)
	}
	if s.With == "" {
		d.missing(p, "`join` needs `with`").mend("Name the table or stream to join.")
		d.broken = true
	} else {
		d.With = d.lookup(p.key("with"), s.With)
	}
	if s.Within != nil {
		j.Before = d.span(p.key("within"), "before", s.Within.Before)
		j.After = d.span(p.key("within"), "after", s.Within.After)
	}
	return j
}

func (j *Join) check(d *draft) {
	p, within := d.at.key("join"), d.spec.Join.Within != nil
	switch {
	case j.AsOf && !within && j.Type != Outer && !d.With.windowed():
		j.checkAsOf(d, p.key("as_of"))
	case j.AsOf && !d.With.Table:
		d.badKey(p.key("as_of"), "`as_of` is for joining a table, and `%s` is a stream", d.With.Name).mend("Remove it.")
	case !d.With.Table && d.TakesRows():
		d.badValue(p.key("with"), "a table's rows can't join %s", d.With.title()).
			mend("Let the stream join the table, or join a table `from: %s`, which keeps each key's latest record.", d.With.Name)
	case !d.With.Table:
		if !within {
			d.badKey(p, "a join with %s needs `within`", d.With.title()).mend("Say how far apart two records may be, such as `within: 10m`. For a lookup, make `%s` a table.", d.With.Name)
		}
		d.needsGrace("join", "a join of two streams")
	case d.With.windowed():
		d.badValue(p.key("with"), "%s is windowed, so a key has many rows and none is the one to join", d.With.title()).
			mend("Join a table without a window, or use `over` to give each record its recent aggregates.")
	case within:
		d.badKey(p.key("within"), "`within` is for joining two streams, and `%s` is a table", d.With.Name).mend("Remove it: the join uses the table's current row.")
	case j.Type == Outer:
		j.checkOuter(d, p.key("type"))
	}
	parts := len(d.With.Key)
	if d.With.Group != nil {
		parts = len(d.With.Group.By)
	}
	if parts > 1 && len(j.By) > 1 && parts != len(j.By) {
		d.badKey(p.key("by"), "`by` has %d parts and the key of `%s` has %d, so nothing could match", len(j.By), d.With.Name, parts).mend("List the same parts, in the same order.")
	}
}

// checkAsOf refuses a table whose versions would differ from run to run.
func (j *Join) checkAsOf(d *draft, p path) {
	switch with := d.With; {
	case !with.Table:
		d.badKey(p, "`as_of` is for joining a table, and `%s` is a stream", with.Name).mend("Join a table `from: %s`, whose versions are its records.", with.Name)
	case d.TakesRows():
		d.badKey(p, "`as_of` joins a stream's records, and `%s` takes rows that change", d.Name).mend("%s", d.asStream())
	case with.Follows() || with.Group != nil || with.Process != nil || with.TakesRows() && with.With != nil:
		d.badKey(p, "`as_of` needs the versions of a row, and those of %s depend on when it is computed", with.title()).
			mend("Join a table that keeps the latest value of a topic or stream. It may have `set`, `where`, `select` and `key`.")
	case with.HasRetain:
		d.badKey(p, "`retain` deletes rows of %s at moments that differ from run to run, so `as_of` could not replay them", with.title()).
			mend("Remove that `retain`. Versions are dropped anyway once no record can need them.")
	default:
		d.needsGrace("join", "a join `as_of`")
	}
}

// checkOuter checks an outer join with a table, whose unmatched rows need a place in the result.
func (j *Join) checkOuter(d *draft, p path) {
	var why string
	switch {
	case !d.TakesRows():
		why = "a stream can't join a table `outer`: a row that no record asks for has no moment to come out"
	case j.By != nil:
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

func (j *Join) spell(n *Node, s spelling) []Line {
	text := fmt.Sprintf("%s with %s %s by %s as %s", j.Type, n.With.kind(), s.node(n.With), s.key(j.By), j.As)
	if j.AsOf {
		text += ", as of each record's time"
	}
	if !n.With.Table {
		text += fmt.Sprintf(", from %s before to %s after", eventtime.FormatDuration(j.Before), eventtime.FormatDuration(j.After))
	}
	return []Line{{"join", text}}
}

func (j *Join) shape(n *Node) []Line {
	if n.LooksUp() {
		return nil
	}
	return j.spell(n, stored)
}

func (j *Join) fields(in []string) []string { return plus(in, j.As) }

// NeedsHistory reports whether n joins all that With has ever given, and not just its current rows.
func (n *Node) NeedsHistory() bool {
	j := StepOf[*Join](n)
	return j != nil && (j.AsOf || !n.With.Table)
}

// LooksUp reports whether n joins records to a table's current rows.
func (n *Node) LooksUp() bool { return n.With != nil && !n.NeedsHistory() && !n.TakesRows() }
