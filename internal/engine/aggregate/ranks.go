package aggregate

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// This file keeps, for a table that aggregates tables, the values of the
// aggregates that can't subtract. After the group's key and the aggregate's name,
// a row of `ranks` has:
//
//	for                         as its key            as its State
//	min, max, top               value, member         the value
//	min_by, max_by              y, member             x
//	first, last                 time, member          the value
//	collect                     member                the value
//	percentile                  0 or 1, as min or max the value
//	count_distinct, the exact   token                 ints: members, 0
//	collect_distinct, count_by  key text, in order    ints: members, those with a type; its JSON

// keep adds a member's value of aggregate i, or with sign −1 takes it out.
func (g *regroup) keep(group *openGroup, i int, in agg.Inputs, member string, sign int64) error {
	spec, v := g.n.Group.Aggregates[i], in.Arg(i)
	id := appendPrefix(g.id[:0], group.row.Key, spec)
	switch spec.Func {
	case "min", "max", "top":
		id = op.AppendRank(id, v, spec.Func != "min")
	case "min_by", "max_by", "first":
		id = op.AppendRank(id, in.Rank(i), spec.Func == "max_by")
	case "last":
		return g.keepRow(group, op.AppendReversed(op.AppendRank(id, in.Rank(i), true), member), v, sign)
	case "percentile":
		if err := g.keepRow(group, append(op.AppendRank(append(id, 0), v, false), member...), v, sign); err != nil {
			return err
		}
		id = op.AppendRank(append(id, 1), v, true)
	case "count_distinct", "count_distinct_exact":
		change, err := g.tally(group, agg.AppendToken(id, v), value.Value{}, sign)
		n, _ := g.set.Result(group.state, i).Int64()
		g.set.SetResult(group.state, i, value.Int(n+change))
		return err
	case "collect_distinct", "count_by":
		_, err := g.tally(group, op.AppendRank(id, agg.KeyText(v), false), v, sign)
		return err
	}
	return g.keepRow(group, append(id, member...), v, sign)
}

func appendPrefix(dst []byte, key string, spec *agg.Spec) []byte {
	return wire.AppendText(wire.AppendText(dst, key), spec.Name)
}

func (g *regroup) rankRow(group *openGroup, id []byte) (state.Row, error) {
	g.id = id
	return g.ranks.Get(state.ID{Window: group.row.Window, Key: wire.View(id)})
}

func (g *regroup) keepRow(group *openGroup, id []byte, v value.Value, sign int64) error {
	old, err := g.rankRow(group, id)
	switch {
	case err != nil:
	case sign > 0:
		g.ranks.Keep(old, v.AppendJSON(nil))
	default:
		g.ranks.Delete(old)
	}
	return err
}

// tally counts the members that have a value, and returns the change in the number of values.
func (g *regroup) tally(group *openGroup, id []byte, v value.Value, sign int64) (int64, error) {
	old, err := g.rankRow(group, id)
	if err != nil {
		return 0, err
	}
	in := wire.NewReader(old.State)
	members, typed, json := in.Int()+sign, in.Int(), in.Rest()
	if members <= 0 {
		g.ranks.Delete(old)
		return -min(members-sign, 1), nil
	}
	if !v.IsNull() && v.Kind() != value.KindText {
		typed += sign
	}
	switch {
	case v.IsNull():
	case typed == 0:
		json = agg.KeyText(v).String()
	case v.Kind() != value.KindText:
		json = v.String()
	}
	g.ranks.Keep(old, append(wire.AppendInt(wire.AppendInt(nil, members), typed), json...))
	if old.Deleted() {
		return 1, nil
	}
	return 0, nil
}

// readResult sets the result of aggregate i from the front of its rows.
func (g *regroup) readResult(group *openGroup, i int) error {
	spec := g.n.Group.Aggregates[i]
	prefix := string(appendPrefix(g.id[:0], group.row.Key, spec))
	front := func(prefix string) ([]state.Row, error) {
		from, to := spanOf(group.row.Window, prefix)
		return g.ranks.Scan(from, to, spec.Limit)
	}
	switch spec.Func {
	case "count_distinct", "count_distinct_exact":
		return nil
	case "percentile":
		var ends [2]value.Value
		for side, tag := range []string{"\x00", "\x01"} {
			rows, err := front(prefix + tag)
			if err != nil {
				return err
			}
			ends[side] = firstValue(rows)
		}
		g.set.SetExtremes(group.state, i, ends[0], ends[1])
		return nil
	}
	rows, err := front(prefix)
	var result value.Value
	switch spec.Func {
	case "collect", "top":
		var items []value.Value
		for _, row := range g.fitting(rows) {
			items = append(items, value.Trusted(row.State))
		}
		result = value.List(items)
	case "collect_distinct", "count_by":
		var values []agg.Counted
		for _, row := range g.fitting(rows) {
			in := wire.NewReader(row.State)
			members, _ := in.Int(), in.Int()
			values = append(values, agg.Counted{Value: value.Trusted(in.Rest()), N: members})
		}
		result = spec.Least(values)
	default:
		result = firstValue(rows)
	}
	g.set.SetResult(group.state, i, result)
	return err
}

func firstValue(rows []state.Row) value.Value {
	if len(rows) == 0 {
		return value.Value{}
	}
	return value.Trusted(rows[0].State)
}

// fitting cuts a list short. The row must be written, or its sums would be wrong, so the list gives way.
func (g *regroup) fitting(rows []state.Row) []state.Row {
	room := op.MaxRowSize / (2 * len(g.n.Group.Aggregates))
	for i, row := range rows {
		room -= len(row.State)
		if room < 0 {
			g.n.Counts.OverLimit++
			return rows[:i]
		}
	}
	return rows
}
