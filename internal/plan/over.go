package plan

import (
	"fmt"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// OverSpec describes an over step.
type OverSpec struct {
	By          []Expression    `key:"by"`
	Last        string          `key:"last"`
	LastRecords int             `key:"last_records"`
	Aggregate   []AggregateSpec `key:"aggregate"`
}

// Over adds aggregates of a key's earlier records.
type Over struct {
	By         []*expr.Expr // nil: one group
	Last       int64        // negative: of any age
	Records    int          // 0: of any number
	Aggregates []*agg.Spec
}

func (s *OverSpec) compile(d *draft, p path) Step {
	if len(s.Aggregate) == 0 {
		d.missing(p, "`over` needs `aggregate`").mend("Add one under `over`, such as `aggregate: {n: count()}`.")
	}
	o := &Over{By: d.parts(p.key("by"), s.By), Last: -1, Records: s.LastRecords, Aggregates: d.aggregates(p.key("aggregate"), s.Aggregate)}
	if s.Last != "" {
		o.Last = d.span(p, "last", s.Last)
	} else if s.LastRecords == 0 {
		d.missing(p, "`over` needs `last` or `last_records`").mend("Add a duration such as `last: 10m`, or a number such as `last_records: 10`.")
	}
	return o
}

func (o *Over) check(d *draft) {
	d.needsWatermark("over")
	for _, a := range o.Aggregates {
		if a.Exact() {
			d.badValue(d.at.key("over").key("aggregate").key(a.Name), "`over` can't keep every value for each record's range").
				mend("Use count_distinct, which is exact up to 2,048 values.")
		}
	}
}

func (o *Over) spell(_ *Node, s spelling) []Line {
	text := "the last " + eventtime.FormatDuration(o.Last)
	if o.Last < 0 {
		text = fmt.Sprintf("the last %d records", o.Records)
	} else if o.Records > 0 {
		text = fmt.Sprintf("the last %d records of %s", o.Records, text)
	}
	if len(o.By) > 0 {
		text += " by " + s.key(o.By)
	}
	return []Line{{"over", text + " (" + s.aggregates(o.Aggregates) + ")"}}
}

func (o *Over) shape(n *Node) []Line { return o.spell(n, stored) }

func (o *Over) fields(in []string) []string { return plus(in, namesOf(o.Aggregates)...) }
