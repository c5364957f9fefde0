package oracle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

func (r *run) firstStep(n *plan.Node, in []record, out *output) []record {
	switch s := n.Steps[0].(type) {
	case *plan.Explode:
		return r.explode(n, s, in)
	case *plan.Dedupe:
		return r.dedupe(n, s, in)
	case *plan.Over:
		return r.over(n, s, in, out)
	case *plan.Match:
		return r.match(n, s, in, out)
	case *plan.Join:
		if s.AsOf {
			return r.joinAsOf(n, s, in, out)
		} else if n.With.Table {
			return r.joinTable(n, in)
		}
		return r.joinStream(n, in, out)
	}
	return in
}

func (r *run) explode(n *plan.Node, s *plan.Explode, in []record) (out []record) {
	for _, x := range in {
		list := x.value.Field(s.Field)
		if !list.IsNull() && list.Kind() != value.KindList {
			r.reject(n, x, "invalid")
			continue
		}
		for i, item := range slices.Collect(list.Items()) {
			y := x
			y.value, y.seq = x.value.With(s.Field, item), append(slices.Clone(x.seq), i)
			out = append(out, y)
		}
	}
	return out
}

// byOffset is the order in which one source partition's records were read.
func byOffset(x, y record) int {
	return cmp.Or(cmp.Compare(x.offset, y.offset), slices.Compare(x.seq, y.seq), cmp.Compare(x.time, y.time))
}

// byTime is the order of `first`, `last`, `over` and `match`.
func byTime(x, y record) int {
	return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(x.partition, y.partition), byOffset(x, y))
}

func (r *run) dedupe(n *plan.Node, s *plan.Dedupe, in []record) (out []record) {
	within, passed := s.Within, map[string][]int64{}
	for _, x := range slices.SortedStableFunc(slices.Values(in), byOffset) {
		id, ok := r.keyOrSkip(n, s.By, x)
		switch {
		case !ok:
		case x.time+within < x.watermark(n):
			r.reject(n, x, "late")
		case !slices.ContainsFunc(passed[id], func(t int64) bool { return t-within <= x.time && x.time <= t+within }):
			passed[id], out = append(passed[id], x.time), append(out, x)
		}
	}
	return out
}

// isLate rejects a record whose time is before its watermark.
func (r *run) isLate(n *plan.Node, x record) bool { return r.isLateFor(n, x, x.watermark(n)) }

func (r *run) isLateFor(n *plan.Node, x record, watermark int64) bool {
	if x.time < watermark {
		r.reject(n, x, "late")
		return true
	}
	return false
}

// inOrder returns each key's records in order of time, less the late ones.
// Records at one position, such as the pairs of a join, go by their content's
// hash: the manual asks only for a fixed order, and this is the engine's.
func (r *run) inOrder(n *plan.Node, by []*expr.Expr, in []record) map[string][]record {
	hash := func(x record) uint64 { return xxhash.Sum64String(x.value.String()) }
	groups := map[string][]record{}
	for _, x := range slices.SortedStableFunc(slices.Values(in), func(x, y record) int {
		if c := byTime(x, y); c != 0 {
			return c
		}
		return cmp.Or(strings.Compare(x.group, y.group), cmp.Compare(hash(x), hash(y)),
			strings.Compare(x.key.Text(), y.key.Text()), strings.Compare(x.from, y.from))
	}) {
		if key, ok := r.keyOrSkip(n, by, x); ok && !r.isLate(n, x) {
			x.clock = never
			groups[key] = append(groups[key], x)
		}
	}
	return groups
}

func (r *run) over(n *plan.Node, s *plan.Over, in []record, o *output) (out []record) {
	o.held = o.watermark(n)
	for _, records := range r.inOrder(n, s.By, in) {
		var earlier []member
		for _, x := range records {
			m, ok := r.member(n, s.Aggregates, x)
			if !ok || x.time >= o.held {
				continue
			}
			earlier = slices.DeleteFunc(earlier, func(e member) bool { return s.Last >= 0 && e.time < x.time-s.Last })
			if s.Records > 0 {
				earlier = earlier[max(0, len(earlier)-s.Records):]
			}
			x.value = withAggregates(x.value, s.Aggregates, earlier)
			earlier, out = append(earlier, m), append(out, x)
		}
	}
	return out
}

// joinKey returns the key that a left record looks for, and false after a rejection.
func (r *run) joinKey(n *plan.Node, x record) (value.Value, bool) {
	by := plan.StepOf[*plan.Join](n).By
	if by == nil {
		return x.key, true
	}
	key, err := r.key(by, x)
	if err != nil {
		r.reject(n, x, "invalid")
	}
	return key, err == nil
}

func sameKey(a, b value.Value) bool { return !a.IsNull() && !b.IsNull() && a.Text() == b.Text() }

// joinTable joins records, or rows, to a table's rows.
func (r *run) joinTable(n *plan.Node, in []record) (out []record) {
	j, rows := plan.StepOf[*plan.Join](n), r.outputs[n.With].rows
	for _, x := range in {
		key, ok := r.joinKey(n, x)
		var match value.Value
		if i := slices.IndexFunc(rows, func(row record) bool { return sameKey(row.key, key) }); i >= 0 {
			match = rows[i].value
		}
		if ok && (!match.IsNull() || j.Type != plan.Inner) {
			x.value = x.value.With(j.As, match)
			out = append(out, x)
		}
	}
	for _, row := range rows {
		if j.Type == plan.Outer && !slices.ContainsFunc(in, func(x record) bool { return sameKey(x.key, row.key) }) {
			out = append(out, record{key: row.key, time: row.time, value: value.Object(nil).With(j.As, row.value)})
		}
	}
	return out
}

func (r *run) joinStream(n *plan.Node, in []record, o *output) (out []record) {
	j, with := plan.StepOf[*plan.Join](n), r.outputs[n.With]
	var lefts []record
	for _, x := range in {
		if key, ok := r.joinKey(n, x); ok && !r.isLate(n, x) {
			x.key = key
			lefts = append(lefts, x)
		}
	}
	rights := slices.DeleteFunc(r.withoutFuture(n, with.records), func(y record) bool { return r.isLate(n, y) })
	o.clock, o.held = min(o.clock, with.clock), min(o.held, with.held)
	watermark := o.watermark(n)

	emit := func(x record, match value.Value, time int64) {
		x.value, x.time, x.clock = x.value.With(j.As, match), time, never
		out = append(out, x)
	}
	paired := make([]bool, len(rights))
	for _, x := range lefts {
		alone := true
		for i, y := range rights {
			if sameKey(x.key, y.key) && x.time-j.Before <= y.time && y.time <= x.time+j.After {
				alone, paired[i] = false, true
				emit(x, y.value, max(x.time, y.time))
			}
		}
		if alone && j.Type != plan.Inner && (x.key.IsNull() || x.time+j.After < watermark) {
			emit(x, value.Value{}, x.time)
		}
	}
	for i, y := range rights {
		if !paired[i] && j.Type == plan.Outer && (y.key.IsNull() || y.time+j.Before < watermark) {
			lone := y
			lone.value, lone.from = value.Object(nil), ""
			emit(lone, y.value, y.time)
		}
	}

	switch o.held = watermark; j.Type {
	case plan.Left:
		o.held = minus(watermark, j.After)
	case plan.Outer:
		o.held = minus(watermark, max(j.Before, j.After))
	}
	return out
}
