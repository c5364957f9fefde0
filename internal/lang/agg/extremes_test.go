package agg

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func TestAPercentileLiesWithinItsValues(t *testing.T) {
	f := compile(t, NewSet, "min(x)", "max(x)", "percentile(x, 0)", "percentile(x, 50)", "percentile(x, 100)")
	random := rand.New(rand.NewPCG(5, 5))
	for range 500 {
		records, around := make([]record, 1+random.IntN(4)), random.Int64()>>random.IntN(63)-1000
		for i := range records {
			records[i].x = value.Decimal(around-random.Int64N(3), -random.IntN(2))
		}
		st := f.reload(f.whole(random, records))
		for i := 2; i < 5; i++ {
			if p := f.Result(st, i); value.Compare(p, f.Result(st, 0)) < 0 || value.Compare(p, f.Result(st, 1)) > 0 {
				t.Fatal(f.stored(st)[0])
			}
		}
	}
}

func TestAPercentileStoredWithoutItsExtremesGoesOn(t *testing.T) {
	f := compile(t, NewSet, "percentile(x, 100)")
	row, st := f.stored(f.of("[997]")), f.New()
	buckets, _, found := strings.Cut(row[1], "\x13"+extremesPrefix+"percentile")
	if err := f.Load(st, row[0], buckets); err != nil || !found {
		t.Fatalf("%q: %v", row, err)
	}
	f.Merge(st, f.of("[1993]"))
	if got := f.Result(st, 0).String(); got != "1993" {
		t.Errorf("got %s", got)
	}
}
