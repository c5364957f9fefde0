package plan

import (
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// OverSpec describes an over step.
type OverSpec struct {
	By        []Expression    `key:"by"`
	Last      string          `key:"last"`
	Aggregate []AggregateSpec `key:"aggregate"`
}

// Over adds aggregates of a key's earlier records.
type Over struct {
	By         []*expr.Expr // nil: one group
	Last       int64
	Aggregates []*agg.Spec
}

func (s *OverSpec) compile(d *draft, p path) Step {
	if len(s.Aggregate) == 0 {
		d.missing(p, "`over` needs `aggregate`").mend("Add one under `over`, such as `aggregate: {n: count()}`.")
	}
	return &Over{By: d.parts(p.key("by"), s.By), Last: d.span(p, "last", s.Last), Aggregates: d.aggregates(p.key("aggregate"), s.Aggregate)}
}

func (*Over) check(d *draft) { d.needsWatermark("over") }

func (o *Over) spell(_ *Node, s spelling) []Line {
	text := "the last " + eventtime.FormatDuration(o.Last)
	if len(o.By) > 0 {
		text += " by " + s.key(o.By)
	}
	return []Line{{"over", text + " (" + s.aggregates(o.Aggregates) + ")"}}
}

func (o *Over) shape(n *Node) []Line { return o.spell(n, stored) }

func (o *Over) fields(in []string) []string { return plus(in, namesOf(o.Aggregates)...) }
