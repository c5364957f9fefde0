package agg

import (
	"math"
	"math/big"

	"github.com/edge/edge/internal/lang/value"
)

// Result returns the value of aggregate i. It stays valid when st changes.
func (s *Set) Result(st State, i int) value.Value {
	a, c := &s.aggs[i], &st.cells[i]
	if a.given && !c.best.IsNull() {
		return c.best
	}
	switch a.op {
	case opCount, opCountIf:
		return value.Int(c.n)
	case opSum:
		if c.n != 0 {
			return c.sum.Value()
		}
	case opMin, opMax:
		return c.best
	case opAvg:
		// Null for no values. A mean is within the range that Eval checks.
		mean, _ := value.Div(c.sum.Value(), value.Int(c.n))
		return mean
	case opStddev:
		if c.n >= 2 {
			return stddev(c.n, c.sum.Value(), c.read().squares.Value())
		}
	case opCountDistinct:
		return value.Int(c.read().distinct.count())
	case opCountDistinctExact:
		return value.Int(c.n + int64(len(c.read().tokens)))
	case opCollectDistinct, opCountBy:
		return a.spec.Least(c.read().least.values)
	case opPercentile:
		return c.read().extremes.clamp(c.read().histogram.percentile(a.spec.percent))
	case opCustom:
		return s.customResult(a, c.read().custom)
	case opTop, opCollect:
		entries := c.read().ranking.entries
		items := make([]value.Value, len(entries))
		for i := range entries {
			items[i] = entries[i].x
		}
		return value.List(items)
	case opFirst, opLast, opMinBy, opMaxBy:
		if entries := c.read().ranking.entries; len(entries) > 0 {
			return entries[0].x
		}
	}
	return value.Value{}
}

// stddev returns √((nΣx² − (Σx)²) / (n(n − 1))). In floats that subtraction
// cancels catastrophically; here it is exact, and only what follows it rounds.
func stddev(n int64, sum, squares value.Value) value.Value {
	// Eval's limits keep these in range. An error would give null, and pass on.
	scaled, _ := value.Mul(value.Int(n), squares)
	square, _ := value.Mul(sum, sum)
	spread, _ := value.Sub(scaled, square)
	if value.Compare(spread, value.Int(0)) < 0 {
		return value.Value{} // a partial State that owes records
	}
	pairs := float64(n) * float64(n-1)
	if f := spread.Float64(); f > 1e-250 && f < 1e250 {
		return value.Float(math.Sqrt(f / pairs))
	}
	// The variance may be beyond a float, though its root is not.
	wide, _, err := big.ParseFloat(spread.String(), 10, 64, big.ToNearestEven)
	if err != nil {
		return value.Value{}
	}
	root, _ := wide.Sqrt(wide.Quo(wide, big.NewFloat(pairs))).Float64()
	return value.Float(root)
}

// SetResult overwrites the result of aggregate i of a retractable Set, which is neither
// Retractable nor a percentile. A caller that follows a table keeps the values of those
// by itself, since Remove can't. Null empties the aggregate. st keeps no reference to v.
func (s *Set) SetResult(st State, i int, v value.Value) {
	a, c := &s.aggs[i], &st.cells[i]
	switch {
	case a.given || a.op == opMin || a.op == opMax:
		c.best = v.Clone()
	case a.op == opCollect:
		r := &c.write().ranking
		r.reset()
		for item := range v.Items() {
			r.offer(a.spec, entry{x: item, at: Order{Seq: int64(len(r.entries))}})
		}
	default:
		panic("agg: SetResult on " + a.spec.Func)
	}
}

// SetExtremes tells percentile i the least and greatest of its values, which Remove may have changed.
func (s *Set) SetExtremes(st State, i int, least, greatest value.Value) {
	st.cells[i].write().extremes = extremes{least.Clone(), greatest.Clone()}
}

// AppendFields appends the results as the members of a JSON object, without its
// braces: "edits":5,"added":762.
func (s *Set) AppendFields(dst []byte, st State) []byte {
	for i := range s.aggs {
		dst = s.Result(st, i).AppendJSON(append(dst, s.aggs[i].label...))
	}
	return dst
}
