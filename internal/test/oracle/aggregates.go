package oracle

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// A member is a record of a group, with its arguments for each aggregate.
type member struct {
	record
	args [][]value.Value
	own  span // its window, if it has a zone of its own
}

func (m member) compare(other member) int {
	return cmp.Or(cmp.Compare(m.rank, other.rank), byTime(m.record, other.record))
}

// member evaluates a record's arguments, or rejects it.
func (r *run) member(n *plan.Node, specs []*agg.Spec, x record) (member, bool) {
	m := member{record: x}
	for _, spec := range specs {
		var args []value.Value
		for i, e := range spec.Args {
			v, err := r.eval(e, x)
			if err != nil || !v.IsNull() && !accepts(spec.Func, i, v) {
				r.reject(n, x, "invalid")
				return m, false
			}
			args = append(args, v)
		}
		m.args = append(m.args, args)
	}
	return m, true
}

// accepts reports whether v has a type that a function takes as its i-th argument.
func accepts(function string, i int, v value.Value) bool {
	_, numeric := v.Number()
	ordered := v.Kind() == value.KindNumber || v.Kind() == value.KindText
	switch function {
	case "count_if":
		return v.Kind() == value.KindBool
	case "sum", "avg", "stddev", "percentile":
		return numeric
	case "min", "max", "top":
		return ordered
	case "collect_distinct", "count_by":
		return ordered || v.Kind() == value.KindBool
	case "min_by", "max_by":
		return i == 0 || ordered
	}
	return true
}

func withAggregates(v value.Value, specs []*agg.Spec, members []member) value.Value {
	for i, spec := range specs {
		counted := slices.DeleteFunc(slices.Clone(members), func(m member) bool {
			return slices.ContainsFunc(m.args[i], value.Value.IsNull)
		})
		// Records at one position, such as closed windows, go by their values.
		slices.SortStableFunc(counted, func(a, b member) int {
			// Of a table's rows, which otherwise go by key, these two take the time first.
			if (spec.Func == "first" || spec.Func == "last") && a.time != b.time {
				return cmp.Compare(a.time, b.time)
			}
			return cmp.Or(a.compare(b), slices.CompareFunc(a.args[i], b.args[i], value.Compare))
		})
		var args [][]value.Value
		for _, m := range counted {
			args = append(args, m.args[i])
		}
		v = v.With(spec.Name, result(spec, args))
	}
	return v
}

// result computes an aggregate from its records' arguments, which are in order and not null.
func result(spec *agg.Spec, args [][]value.Value) value.Value {
	if spec.Func == "count" {
		return value.Int(int64(len(args)))
	}
	var xs []value.Value
	for _, a := range args {
		xs = append(xs, a[0])
	}
	switch spec.Func {
	case "count_if":
		return value.Int(int64(len(slices.DeleteFunc(xs, func(x value.Value) bool { return !x.Bool() }))))
	case "collect_distinct", "count_by":
		return leastValues(spec, xs)
	case "count_distinct", "count_distinct_exact":
		seen := map[string]bool{}
		for _, x := range xs {
			seen[string(x.AppendKey(nil))] = true
		}
		return value.Int(int64(len(seen)))
	case "top":
		slices.SortFunc(xs, func(a, b value.Value) int { return value.Compare(b, a) })
		fallthrough
	case "collect":
		return value.List(xs[:min(len(xs), spec.Limit)])
	}
	if len(xs) == 0 {
		return value.Value{}
	}
	byY := func(a, b []value.Value) int { return value.Compare(asNumber(a[1]), asNumber(b[1])) }
	switch spec.Func {
	case "min":
		return slices.MinFunc(xs, value.Compare)
	case "max":
		return slices.MaxFunc(xs, value.Compare)
	case "first":
		return xs[0]
	case "last":
		return xs[len(xs)-1]
	case "min_by":
		return slices.MinFunc(args, byY)[0]
	case "max_by":
		return slices.MaxFunc(args, byY)[0]
	}
	return statistic(spec.Func, args)
}

// leastValues is collect_distinct or count_by.
func leastValues(spec *agg.Spec, xs []value.Value) value.Value {
	counts, shown := map[string]int64{}, map[string]value.Value{}
	for _, x := range xs {
		key := string(x.AppendKey(nil))
		counts[key]++
		if counts[key] == 1 || x.Kind() != value.KindText {
			shown[key] = x
		}
	}
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return value.Compare(value.Text(a), value.Text(b)) })
	var items []value.Value
	var fields []value.Field
	for _, key := range keys[:min(len(keys), spec.Limit)] {
		items, fields = append(items, shown[key]), append(fields, value.Field{Name: key, Value: value.Int(counts[key])})
	}
	if spec.Func == "count_by" {
		return value.Object(fields)
	}
	return value.List(items)
}

// asNumber returns numeric text as its number, and anything else as it is.
func asNumber(v value.Value) value.Value {
	if number, ok := v.Number(); ok {
		return number
	}
	return v
}

func statistic(function string, args [][]value.Value) value.Value {
	sum, n := value.Int(0), float64(len(args))
	var floats []float64
	for _, a := range args {
		number, _ := a[0].Number()
		sum, _ = value.Add(sum, number)
		floats = append(floats, number.Float64())
	}
	mean := sum.Float64() / n
	switch function {
	case "sum":
		return sum
	case "avg":
		return value.Float(mean)
	case "stddev":
		var squares float64
		for _, f := range floats {
			squares += (f - mean) * (f - mean)
		}
		return value.Float(math.Sqrt(squares / (n - 1))) // of one value: NaN, so null
	}
	slices.Sort(floats)
	percent, _ := args[0][1].Number()
	return value.Float(floats[int(percent.Float64()*(n-1)/100)])
}
