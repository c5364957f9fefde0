package query

import (
	"slices"

	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// MaxConditions is how many a filter may have.
const MaxConditions = 16

// Condition picks the rows in which a field is the text Value, the number that
// Value spells, or true or false as Value says.
type Condition struct {
	Field, Value string
	// Loose lets other rows through too, for a reader that compares them itself.
	Loose bool
}

func (c Condition) holds(row value.Value) bool {
	switch v := row.Field(c.Field); v.Kind() {
	case value.KindText:
		return v.Text() == c.Value
	case value.KindBool:
		return v.String() == c.Value
	case value.KindNumber:
		number, ok := value.ParseNumber(c.Value)
		return ok && value.Equal(v, number)
	}
	return false
}

// Indexed reports whether an index of n has every row that c picks.
func (c Condition) Indexed(n *plan.Node) bool {
	// A row from before an aggregate was added shows a 0 that it doesn't store.
	unstored := n.Group != nil && store.TermOf(c.Value) == store.TermOf("0") &&
		slices.ContainsFunc(n.Group.Aggregates, func(a *agg.Spec) bool { return a.Name == c.Field })
	return slices.Contains(n.Indexed, c.Field) && !unstored
}

// matching does a read that has conditions.
func (r read) matching(s store.View, n *plan.Node) (pg page, err error) {
	indexed, limit := slices.IndexFunc(r.where, func(c Condition) bool { return c.Indexed(n) }), r.limit
	values, shown := rowjson.New(n), []byte(nil)
	for r.limit = max(limit, firstPageRows); ; {
		var rows []state.Row
		switch {
		case len(r.keys) > 0:
			rows, err = r.byKey(s, Windowed(n))
		case indexed >= 0:
			rows, err = s.Lookup(r.store, r.where[indexed].Field, r.where[indexed].Value, r.span, r.limit)
		default:
			rows, err = s.Select(r.store, r.span, r.limit)
		}
		for _, row := range rows {
			shown = values.Append(shown[:0], row)
			v := value.Trusted(wire.View(shown))
			switch {
			case slices.ContainsFunc(r.where, func(c Condition) bool { return !c.Loose && !c.holds(v) }):
			case limit == 0:
				pg.count++
			case len(pg.rows) < limit:
				pg.rows = append(pg.rows, row)
			}
		}
		if err != nil || len(rows) < r.limit || limit > 0 && len(pg.rows) == limit {
			return pg, err
		}
		r.span.From = rows[len(rows)-1].Next()
	}
}
