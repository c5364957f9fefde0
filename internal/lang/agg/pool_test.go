package agg

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func TestPoolAgreesWithStates(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	odd := []value.Value{
		{}, value.Int(math.MaxInt64), value.Int(math.MinInt64), value.Decimal(1, -18), value.Decimal(3, 40),
		value.Float(0.1), value.Text("7"), value.Text("-1000.5"),
	}
	for _, sources := range [][]string{everything, everything[:7]} {
		f := compile(t, NewSet, sources...)
		pool := f.NewPool()
		for round := range 100 {
			pool.Reset()
			var want []State
			for range 5 {
				pool.Append()
				want = append(want, f.New())
			}
			for time := range r.Int64N(60) {
				x := value.Decimal(r.Int64N(2001)-1000, -r.IntN(3))
				if round%2 == 0 && r.IntN(5) == 0 {
					x = odd[r.IntN(len(odd))]
				}
				i, in, at := r.Int32N(5), f.eval(x, x), Order{Time: time}
				f.Add(want[i], in, at)
				if r.IntN(2) == 0 {
					pool.Add(i, in, at)
					continue
				}
				one := f.New()
				f.Add(one, in, at)
				pool.Merge(i, f.reload(one))
			}
			spare := f.of("[1]")
			for i := range want {
				if got, want := f.stored(pool.Take(int32(i), spare)), f.stored(want[i]); got != want {
					t.Fatalf("round %d: got %q, want %q", round, got, want)
				}
			}
		}
	}
}

func TestPoolAveragesMoreValuesThanATallyCounts(t *testing.T) {
	f := compile(t, NewSet, "avg(x)")
	many := f.of("[2]")
	for range 30 {
		f.Merge(many, f.reload(many))
	}
	pool := f.NewPool()
	pool.Append()
	for range 5 {
		pool.Merge(0, many)
	}
	if got := f.Result(pool.Take(0, f.New()), 0).String(); got != "2" {
		t.Errorf("the mean of five billion twos is %s", got)
	}
}

func TestPoolSizeFollowsAStateThatGrows(t *testing.T) {
	f := compile(t, NewSet, "max(x)")
	pool := f.NewPool()
	pool.Append()
	long := value.Text(strings.Repeat("x", 100_000))
	for range 100 {
		pool.Add(0, f.eval(long, long), Order{})
	}
	if size := pool.Size(); size < 100_000 || size > 110_000 {
		t.Errorf("a text of 100,000 bytes counts as %d", size)
	}
}
