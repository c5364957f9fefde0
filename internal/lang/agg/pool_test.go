package agg

import (
	"errors"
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
		pool, sender := f.NewPool(), f.NewPool()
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
				sender.Reset()
				sender.Append()
				sender.Add(0, in, at)
				if sender.Tallied(0) && r.IntN(2) == 0 {
					if err := pool.MergeTallies(i, string(sender.AppendTallies(nil, 0))); err != nil {
						t.Fatal(err)
					}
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

func tallied(f fixture, xs ...value.Value) string {
	pool := f.NewPool()
	pool.Append()
	for _, x := range xs {
		pool.Add(0, f.eval(x, x), Order{})
	}
	return string(pool.AppendTallies(nil, 0))
}

func TestTalliesOutlastAnEdit(t *testing.T) {
	sent := tallied(compile(t, NewSet, "count()", "max(x)", "avg(x)"), value.Decimal(15, -1), value.Int(3))
	f := compile(t, NewSet, "avg(x)", "first(x)", "sum(x)", "count()")
	pool := f.NewPool()
	pool.Append()
	if err := pool.MergeTallies(0, sent); err != nil {
		t.Fatal(err)
	}
	if got := f.stored(pool.Take(0, f.New()))[0]; got != `{"avg(x)":2.25,"first(x)":null,"sum(x)":null,"count()":2}` {
		t.Errorf("got %s", got)
	}
}

func TestDamagedTalliesAreRefused(t *testing.T) {
	f := compile(t, NewSet, "sum(x)")
	sent := tallied(f, value.Int(7))
	head := sent[:len(sent)-2]
	damaged := []string{sent + "\x00", head + "\x13\x01", head + "\x00\x00", head + "\x00\xff\xff\xff\xff\x0f"}
	for n := range len(sent) {
		damaged = append(damaged, sent[:n])
	}
	pool := f.NewPool()
	pool.Append()
	for _, data := range damaged {
		if err := pool.MergeTallies(0, data); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%q gave %v", data, err)
		}
	}
}
