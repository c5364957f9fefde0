package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// RankField is the field that `rank` adds.
const RankField = "rank"

// maxRank bounds the rows that one change can move.
const maxRank = 1000

// RankSpec describes a rank step.
type RankSpec struct {
	By      []Expression `key:"by"`
	Highest Expression   `key:"highest"`
	Lowest  Expression   `key:"lowest"`
	Limit   int          `key:"limit"`
}

// Rank keeps the best rows of each group and window, and numbers them.
type Rank struct {
	By     []*expr.Expr // nil: one ranking
	Of     *expr.Expr
	Lowest bool
	Limit  int
}

func (s *RankSpec) compile(d *draft, p path) Step {
	r := &Rank{By: d.parts(p.key("by"), s.By), Lowest: s.Lowest.given(), Limit: s.Limit}
	r.Of = cmp.Or(d.expression(p.key(r.best()), cmp.Or(s.Lowest, s.Highest)), unparsable)
	switch _, constant := r.Of.Constant(); {
	case s.Highest.given() && s.Lowest.given():
		d.badKey(p.key("lowest"), "`rank` can't have both `highest` and `lowest`").mend("Remove one. Rows that tie go by their keys.")
	case !s.Highest.given() && !s.Lowest.given():
		d.missing(p, "`rank` needs `highest` or `lowest`").mend("Say what to rank by, such as `highest: revenue`.")
	case constant:
		d.badValue(p.key(r.best()), "`%s` is the same for every row", r.best()).mend("Name the field to rank by.")
	case !slices.Contains([]value.Kind{value.KindNull, value.KindNumber, value.KindText}, r.Of.Kind()):
		d.badValue(p.key(r.best()), "`%s` is always of the type %s, so every row would be rejected", r.Of, r.Of.Kind()).
			mend("Rank by one number or text. Rows that tie go by their keys.")
	case s.Limit == 0:
		d.missing(p, "`rank` needs `limit`").mend("Say how many rows to keep, such as `limit: 3`.")
	case s.Limit < 0 || s.Limit > maxRank:
		d.badValue(p.key("limit"), "`limit` must be from 1 to %d", maxRank).mend("To sort a whole table, query it with SQL.")
	}
	return r
}

func (r *Rank) best() string {
	if r.Lowest {
		return "lowest"
	}
	return "highest"
}

func (r *Rank) check(d *draft) {
	p := d.at.key("rank")
	if !d.Follows() {
		d.badKey(p, "`rank` orders a table's rows, and `%s` is not a table `from` a table", d.Name).
			mend("Keep the rows in a table of their own, and rank them in a table `from` that. For a list of the greatest values, use the aggregate `top`.")
		return
	}
	read := func(p path, e *expr.Expr) {
		for _, name := range e.Uses().Fields {
			if in := d.inputColumns(); in != nil && !slices.Contains(in, name) {
				d.badValue(p, "what `%s` reads has no field `%s`", d.Name, name).choose(name, in)
			}
		}
	}
	read(p.key(r.best()), r.Of)
	for i, e := range r.By {
		read(p.key("by").item(i), e)
	}
}

func (r *Rank) spell(_ *Node, s spelling) []Line {
	text := fmt.Sprintf("the %d %s %s", r.Limit, r.best(), s.expr(r.Of))
	if r.By != nil {
		text += " by " + s.key(r.By)
	}
	return []Line{{"rank", text}}
}

func (r *Rank) shape(n *Node) []Line { return r.spell(n, stored) }

func (*Rank) fields(in []string) []string { return plus(in, RankField) }
