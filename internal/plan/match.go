package plan

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// MatchSpec describes a pattern.
type MatchSpec struct {
	By     []Expression `key:"by"`
	Within string       `key:"within"`
	Steps  []StepSpec   `key:"steps"`
}

// StepSpec describes one element of a pattern.
type StepSpec struct {
	Name   string     `key:"name"`
	When   Expression `key:"when"`
	Times  int        `key:"times"`
	Absent bool       `key:"absent"`
}

// Match finds a pattern in a key's records.
type Match struct {
	By     []*expr.Expr
	Within int64
	Steps  []Element
}

// Element is one step of a pattern.
type Element struct {
	Name   string
	When   *expr.Expr
	Times  int // 0: once, and the step's field is the record, not a list
	Absent bool
}

func (s *MatchSpec) compile(d *draft, p path) Step {
	d.needBy(p, s.By)
	m := &Match{By: d.parts(p.key("by"), s.By), Within: d.span(p, "within", s.Within)}
	switch {
	case len(s.Steps) == 0:
		d.missing(p, "`match` needs `steps`").mend("List them, each with a `name` and a `when`.")
	case len(s.Steps) > maxSteps:
		d.badKey(p.key("steps"), "a pattern may have at most %d steps", maxSteps).mend("Repeat a step with `times`.")
		return m
	}
	for i := range s.Steps {
		m.Steps = append(m.Steps, d.element(p.key("steps").item(i), s.Steps, i))
	}
	return m
}

func (d *draft) element(p path, steps []StepSpec, i int) Element {
	s := steps[i]
	if s.Name == "" {
		d.missing(p, "this step has no `name`").mend("Add one. It is the step's field in the result.")
	} else {
		d.fieldName(p.key("name"), s.Name, slices.ContainsFunc(steps[:i], func(t StepSpec) bool { return t.Name == s.Name }))
	}
	if !s.When.given() {
		d.missing(p, "this step has no `when`").mend("Add the condition that a record must meet. `when: true` takes any.")
	}
	switch {
	case s.Times < 0 || s.Times > maxTimes:
		d.badValue(p.key("times"), "`times` must be from 1 to %d", maxTimes).mend("To act on larger counts, use `over` with `count()`.")
	case s.Absent && i == 0:
		d.badKey(p.key("absent"), "the first step can't be absent: a record must start the attempt").mend("Put a step before it.")
	case s.Absent && i < len(steps)-1:
		d.badKey(p.key("absent"), "only the last step can be absent").mend("Move it to the end, or remove the steps after it.")
	case s.Absent && s.Times != 0:
		d.badKey(p.key("times"), "an absent step has no `times`: one such record ends the attempt").mend("Remove `times`.")
	}
	return Element{Name: s.Name, When: d.condition(p.key("when"), s.When), Times: s.Times, Absent: s.Absent}
}

func (*Match) check(d *draft) { d.needsWatermark("match") }

func (m *Match) spell(_ *Node, s spelling) []Line {
	return []Line{{"match", fmt.Sprintf("by %s within %s (%s)", s.key(m.By), eventtime.FormatDuration(m.Within), joined(m.Steps, func(step Element) string {
		name := step.Name
		if step.Absent {
			name += " absent"
		} else if step.Times > 0 {
			name += fmt.Sprintf(" %d times", step.Times)
		}
		return name + ": " + s.expr(step.When)
	}))}}
}

func (m *Match) shape(n *Node) []Line { return m.spell(n, stored) }

func (m *Match) fields([]string) (names []string) {
	for _, step := range m.Steps {
		if !step.Absent {
			names = append(names, step.Name)
		}
	}
	return names
}
