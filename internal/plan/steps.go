package plan

import "github.com/edge/edge/internal/lang/expr"

// A Step is one of the things that a node does. It says here what it means; how
// it runs is said by its operator, in the engine.
type Step interface {
	// check refuses what shows only once the node's inputs are known.
	check(d *draft)
	// spell says what it does. The fingerprint is made of that, so it leaves out only defaults.
	spell(n *Node, s spelling) []Line
	// shape is the part of that which its stored rows depend on; see [Node.Shape].
	shape(n *Node) []Line
	// fields returns those that it gives on, of those that it gets. Nil means that only the data tells.
	fields(in []string) []string
}

// StepOf returns the node's step of a given type, or nil.
func StepOf[S Step](n *Node) (none S) {
	for _, step := range n.Steps {
		if s, ok := step.(S); ok {
			return s
		}
	}
	return none
}

// steps compiles the steps up to `key`, as far as the node alone tells.
func (d *draft) steps() {
	s, first := d.spec, ""
	add := func(key string, given bool, compile func(*draft, path) Step) {
		if !given {
			return
		}
		if len(d.Steps) == 1 {
			d.badKey(d.at.key(key), "`%s` and `%s` can't share a node, which would leave their order open", first, key).
				mend("Move one to a second node that reads this one with `from`.")
			d.broken = true
		}
		first, d.Steps = key, append(d.Steps, compile(d, d.at.key(key)))
	}
	add("explode", s.Explode.given(), compileExplode)
	add("join", s.Join != nil, s.Join.compile)
	add("dedupe", s.Dedupe != nil, s.Dedupe.compile)
	add("over", s.Over != nil, s.Over.compile)
	add("rank", s.Rank != nil, s.Rank.compile)
	add("match", s.Match != nil, s.Match.compile)

	d.Transform = Transform{
		Set: d.assignments(d.at.key("set"), s.Set), Where: d.condition(d.at.key("where"), s.Where),
		Select: d.assignments(d.at.key("select"), s.Select), Map: s.Map, Key: d.parts(d.at.key("key"), s.Key),
	}
	d.Steps = append(d.Steps, &d.Transform)
}

// lastStep adds the step that writes a table's rows.
func (d *draft) lastStep() {
	switch {
	case d.Process != nil:
		d.Steps = append(d.Steps, d.Process)
	case d.Group != nil:
		d.Steps = append(d.Steps, d.Group)
	case d.Table:
		d.Steps = append(d.Steps, &Latest{})
	}
}

func (d *draft) needBy(p path, by []Expression) {
	if len(by) == 0 {
		d.missing(p, "`%s` needs `by`", p.last()).mend("Name the field that says which records belong together, or write `by: $key`.")
	}
}

// Transform is the step that every node has, and that keeps nothing. Its parts apply in order.
type Transform struct {
	Set    []Field // each sees those before it
	Where  *expr.Expr
	Select []Field
	Map    *expr.Expr // in place of Select: the whole new value
	Key    []*expr.Expr
}

func (t *Transform) check(d *draft) {
	for i, e := range t.Key {
		d.checkRead(d.at.key("key").item(i), e)
	}
}

func (t *Transform) spell(_ *Node, s spelling) (lines []Line) {
	if t.Set != nil {
		lines = append(lines, Line{"set", s.fields(t.Set)})
	}
	if t.Where != nil {
		lines = append(lines, Line{"where", s.expr(t.Where)})
	}
	if t.Select != nil {
		lines = append(lines, Line{"select", s.fields(t.Select)})
	}
	if t.Map != nil {
		lines = append(lines, Line{"map", s.expr(t.Map)})
	}
	if t.Key != nil {
		lines = append(lines, Line{"key", s.key(t.Key)})
	}
	return lines
}

func (*Transform) shape(*Node) []Line { return nil }

func (t *Transform) fields(in []string) []string {
	switch {
	case t.Map != nil:
		return nil
	case t.Select != nil:
		return with(nil, fieldNames(t.Select)...)
	}
	return plus(in, fieldNames(t.Set)...)
}

// Latest ends a table that has no other last step: it keeps the last value of each key.
type Latest struct{}

func (*Latest) check(*draft) {}

func (*Latest) spell(*Node, spelling) []Line { return nil }

func (*Latest) shape(n *Node) []Line { return []Line{{"kind", "table"}, {"key", stored.key(n.Key)}} }

func (*Latest) fields(in []string) []string { return in }
