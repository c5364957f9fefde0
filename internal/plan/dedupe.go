package plan

import (
	"fmt"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// DedupeSpec describes a dedupe step.
type DedupeSpec struct {
	By     []Expression `key:"by"`
	Within string       `key:"within"`
}

// Dedupe drops repeats.
type Dedupe struct {
	By     []*expr.Expr
	Within int64
}

func (s *DedupeSpec) compile(d *draft, p path) Step {
	d.needBy(p, s.By)
	return &Dedupe{By: d.parts(p.key("by"), s.By), Within: d.span(p, "within", s.Within)}
}

func (*Dedupe) check(d *draft) { d.needsWatermark("dedupe") }

func (x *Dedupe) spell(_ *Node, s spelling) []Line {
	return []Line{{"dedupe", fmt.Sprintf("by %s within %s", s.key(x.By), eventtime.FormatDuration(x.Within))}}
}

func (x *Dedupe) shape(n *Node) []Line { return x.spell(n, stored) }

func (*Dedupe) fields(in []string) []string { return in }
