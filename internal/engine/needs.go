package engine

import (
	"slices"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// A need says which parts of a record are read from some point on. Only those
// are decoded, kept up to date and shuffled.
type need struct {
	fields                    []string // top-level, sorted
	whole, key, headers, from bool
}

// needs is what the rest of the plan asks of one node.
type needs struct {
	in    need // at its input
	steps need // after its first step
	sink  need // after its steps
	out   need // by its readers and joiners

	clock  bool // it, or a node after it, has a watermark
	loaded bool // a stream waits for it, or for a node after it, to load
}

var wholeRecord = need{whole: true, key: true}

func (a need) and(b need) need {
	fields := slices.Concat(a.fields, b.fields)
	slices.Sort(fields)
	return need{slices.Compact(fields), a.whole || b.whole, a.key || b.key, a.headers || b.headers, a.from || b.from}
}

func (a need) reading(exprs ...*expr.Expr) need {
	for _, e := range exprs {
		if e != nil {
			u := e.Uses()
			a = a.and(need{u.Fields, u.Value, u.Key, u.Headers, u.From})
		}
	}
	return a
}

func (a need) aggregating(specs []*agg.Spec) need {
	for _, spec := range specs {
		a = a.reading(spec.Args...)
	}
	return a
}

// without is the need before a step that gives records the named field.
func (a need) without(name string) need {
	a.fields = slices.DeleteFunc(slices.Clone(a.fields), func(f string) bool { return f == name })
	return a
}

func exprsOf(fields []plan.Field) []*expr.Expr {
	var exprs []*expr.Expr
	for _, f := range fields {
		exprs = append(exprs, f.Expr)
	}
	return exprs
}

// findNeeds works backwards through the node. All later nodes have been done.
func (n *node) findNeeds() {
	ns := &n.needs
	ns.clock = ns.clock || n.HasGrace
	ns.out.from = false // it is set anew on each edge
	switch {
	case n.Group != nil:
		ns.sink = need{}.reading(exprsOf(n.Group.By)...).aggregating(n.Group.Aggregates)
	case n.Process != nil:
		ns.sink = need{whole: true, key: true, headers: true, from: true}
	case n.Table:
		ns.sink = wholeRecord.and(need{fields: ns.out.fields})
	case n.To != nil:
		ns.sink = ns.out.and(wholeRecord)
	default:
		ns.sink = ns.out
	}
	ns.steps = needBeforeSteps(n.Node, ns.sink)
	ns.in = n.needBeforeFirst(ns.steps)
	ns.in.key = ns.in.key || n.input != events
	if n.Source != nil {
		ns.in = ns.in.reading(n.Source.Time)
	}
	for _, name := range ns.in.and(ns.steps).and(ns.sink).and(ns.out).and(n.namedInSteps()).fields {
		n.e.slot(name)
	}

	for _, parent := range n.parents {
		parent.needs.out = parent.needs.out.and(ns.in)
		parent.needs.clock = parent.needs.clock || ns.clock
		parent.needs.loaded = parent.needs.loaded || ns.loaded
	}
	if n.with == nil {
		return
	}
	with := &n.with.needs
	with.loaded = with.loaded || ns.loaded || n.with.Table && n.input == events
	// A table that seldom changes must not hold back the time of what joins it.
	if !n.with.Table {
		with.out, with.clock = with.out.and(wholeRecord), with.clock || ns.clock
	}
}

func needBeforeSteps(n *plan.Node, a need) need {
	if n.Key != nil {
		a.key = false
		a = a.reading(n.Key...)
	}
	if n.Select != nil || n.Map != nil {
		a.fields, a.whole = nil, false
		a = a.reading(exprsOf(n.Select)...).reading(n.Map)
	}
	a = a.reading(n.Where)
	for _, f := range slices.Backward(n.Set) {
		a = a.without(f.Name).reading(f.Expr)
	}
	return a
}

// needBeforeFirst asks for the whole of what an operator keeps, so that after an
// edit the pipeline can read any field of it.
func (n *node) needBeforeFirst(a need) need {
	switch {
	case n.Explode != "":
		return a.and(need{fields: []string{n.Explode}})
	case n.Dedupe != nil:
		return a.reading(n.Dedupe.By...)
	case n.Over != nil:
		for _, spec := range n.Over.Aggregates {
			a = a.without(spec.Name)
		}
		a.whole = true
		return a.reading(n.Over.By...).aggregating(n.Over.Aggregates)
	case n.Match != nil:
		a.fields, a.whole = nil, true
		for _, step := range slices.Backward(n.Match.Steps) {
			a = a.without(step.Name).reading(step.When)
		}
		return a.reading(n.Match.By...)
	case n.Join != nil:
		a.whole = a.whole || n.input == changes || joinsStreams(n.Node)
		return a.without(n.Join.As).reading(n.Join.By...).and(need{key: n.Join.By == nil})
	}
	return a
}

// namedInSteps covers the fields that a node gives itself and then reads.
func (n *node) namedInSteps() need {
	a := need{}.reading(exprsOf(n.Set)...).reading(n.Where).reading(exprsOf(n.Select)...).reading(n.Key...)
	if n.Match != nil {
		for _, step := range n.Match.Steps {
			a = a.reading(step.When)
		}
	}
	return a
}

// slot returns the place of a field in every record's Fields. All slots are
// given out before any record is made.
func (e *Engine) slot(name string) int {
	slot, ok := e.slots[name]
	if !ok {
		slot = len(e.slots)
		e.slots[name] = slot
	}
	return slot
}

func (e *Engine) projection(a need) *value.Projection {
	slots := map[string]int{}
	for _, name := range a.fields {
		slots[name] = e.slots[name]
	}
	return value.NewProjection(slots)
}
