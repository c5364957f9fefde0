package agg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

var everything = []string{
	"count()", "count(x)", "count_if(x > 0)", "sum(x)", "min(x)", "max(x)", "avg(x)", "stddev(x)", "first(x)", "last(x)",
	"min_by(x, y)", "max_by(x, y)", "count_distinct(x)", "percentile(x, 29)", "top(x, 3)", "collect(x, 4)",
}

// A fixture is a Set over records with the fields x and y. Its aggregates are
// named for their source.
type fixture struct {
	*Set
	t testing.TB
}

func compile(t testing.TB, newSet func([]*Spec, func(string) int) *Set, sources ...string) fixture {
	t.Helper()
	specs := make([]*Spec, len(sources))
	for i, source := range sources {
		var err error
		if specs[i], err = Parse(source, source); err != nil {
			t.Fatal(err)
		}
	}
	return fixture{newSet(specs, func(field string) int { return strings.Index("xy", field) }), t}
}

func (f fixture) eval(x, y value.Value) Inputs {
	in, err := f.Eval(&expr.Record{Fields: []value.Value{x, y}})
	if err != nil {
		f.t.Fatal(err)
	}
	return in
}

// of aggregates the items of a JSON list, in their order.
func (f fixture) of(list string) State {
	st, time := f.New(), int64(0)
	for x := range value.Trusted(list).Items() {
		time++
		f.Add(st, f.eval(x, x), Order{Time: time})
	}
	return st
}

func (f fixture) stored(st State) [2]string {
	return [2]string{"{" + string(f.AppendFields(nil, st)) + "}", string(f.AppendState(nil, st))}
}

func (f fixture) reload(st State) State {
	row, loaded := f.stored(st), f.New()
	if err := f.Load(loaded, row[0], row[1]); err != nil {
		f.t.Fatalf("%q: %v", row, err)
	}
	return loaded
}

func TestResults(t *testing.T) {
	for _, c := range [][3]string{
		{"sum(x)", `[0.1, "0.2", null]`, `0.3`},
		{"sum(x)", `[9223372036854775807, 9223372036854775807]`, `18446744073709551614`},
		{"sum(x)", `[null]`, `null`},
		{"sum(x)", `[1, -1]`, `0`},
		{"min(x)", `["a", "10", "9"]`, `"9"`},
		{"min(x)", `["1", 1]`, `1`},
		{"max(x)", `["B", "a", 99]`, `"a"`},
		{"avg(x)", `[1e20, 1, -1e20, 1]`, `0.5`},
		{"avg(x)", `[]`, `null`},
		{"stddev(x)", `[5]`, `null`},
		{"stddev(x)", `[0.1, 0.1, 0.1]`, `0`},
		{"stddev(x)", `[1000000000000000001, 1000000000000000002, 1000000000000000003]`, `1`},
		{"stddev(x)", `[-1e200, 0, 1e200]`, `1e200`},
		{"stddev(x / 10)", `[10, 20, 30]`, `1`},
		{"count_distinct(x)", `[42, 42.0, "42", "a", null]`, `2`},
		{"count_distinct(x)", `[]`, `0`},
		{"percentile(x, 0)", `[0, -201, 3]`, `-201`},
		{"percentile(x, 50)", `[0, -201, 3]`, `0`},
		{"percentile(x, 100)", `[0, -201, 0.3]`, `0.3`},
		{"min_by(x, y)", `["1", 1, 2]`, `"1"`},
		{"last(x)", `[1, {"a": [2]}, null]`, `{"a":[2]}`},
		{"top(x, 3)", `[1, 5, 2, 5]`, `[5,5,2]`},
		{"collect(x, 2)", `[null]`, `[]`},
		{"collect_distinct(x, 4)", `["z", "10", 9, "b", 10.0, true, 9, null]`, `[9,10,"b",true]`},
		{"collect_distinct(x, 4)", `[]`, `[]`},
		{"count_by(x, 3)", `["z", 10, "z", "a\"", "10", 9, "a\""]`, `{"9":1,"10":2,"a\"":2}`},
		{"count_by(x, 3)", `[null]`, `{}`},
		{"count_distinct_exact(x)", `[42, 42.0, "42", "", [1], null]`, `3`},
	} {
		f := compile(t, NewSet, c[0])
		if got := f.Result(f.reload(f.of(c[1])), 0).String(); got != c[2] {
			t.Errorf("%s of %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

type record struct {
	x, y value.Value
	at   Order
}

// oracle computes the aggregates of everything from numbers with distinct orders.
func oracle(records []record) []value.Value {
	total := len(records)
	records = slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.x.IsNull() })
	slices.SortFunc(records, func(a, b record) int { return a.at.Compare(b.at) })
	var xs []value.Value
	sum, positive, seen := new(big.Rat), 0, map[string]bool{}
	for _, r := range records {
		x, _ := new(big.Rat).SetString(r.x.String())
		sum.Add(sum, x)
		xs, positive, seen[r.x.String()] = append(xs, r.x), positive+max(x.Sign(), 0), true
	}
	n := len(xs)
	mean, _ := new(big.Rat).Quo(sum, big.NewRat(int64(n), 1)).Float64()
	variance := 0.0
	for _, x := range xs {
		variance += math.Pow(x.Float64()-mean, 2) / float64(n-1)
	}
	sorted := slices.SortedFunc(slices.Values(xs), func(a, b value.Value) int { return cmp.Compare(a.Float64(), b.Float64()) })
	byY := func(a, b record) int { return cmp.Compare(a.y.Float64(), b.y.Float64()) }
	count := func(n int) value.Value { return value.Int(int64(n)) }
	return []value.Value{
		count(total), count(n), count(positive), value.Trusted(sum.FloatString(2)), sorted[0], sorted[n-1],
		value.Float(mean), value.Float(math.Sqrt(variance)), xs[0], xs[n-1],
		slices.MinFunc(records, byY).x, slices.MaxFunc(records, byY).x, count(len(seen)), sorted[29*(n-1)/100],
		value.List([]value.Value{sorted[n-1], sorted[n-2], sorted[n-3]}), value.List(xs[:4]),
	}
}

// whole adds the records to one State, and checks that shuffling them into
// partial states, some of them stored and loaded, gives the same bytes.
func (f fixture) whole(random *rand.Rand, records []record) State {
	f.t.Helper()
	whole, parts := f.New(), make([]State, 1+random.IntN(8))
	for i := range parts {
		parts[i] = f.New()
	}
	for i, j := range random.Perm(len(records)) {
		f.Add(whole, f.eval(records[i].x, records[i].y), records[i].at)
		f.Add(parts[random.IntN(len(parts))], f.eval(records[j].x, records[j].y), records[j].at)
	}
	for len(parts) > 1 {
		from, i := parts[0], random.IntN(len(parts)-1)
		parts = parts[1:]
		if random.IntN(2) == 0 {
			from, parts[i] = f.reload(from), f.reload(parts[i])
		}
		f.Merge(parts[i], from)
		f.Reset(from)
	}
	if got, want := f.stored(parts[0]), f.stored(whole); got != want {
		f.t.Fatalf("split: %.600q\nwhole: %.600q", got, want)
	}
	return whole
}

func TestAgainstOracle(t *testing.T) {
	f := compile(t, NewSet, everything...)
	tolerance := map[string]float64{"stddev(x)": 1e-12, "percentile(x, 29)": 0.01}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		records := make([]record, 5+random.IntN(150))
		for i := range records {
			records[i] = record{y: value.Int(random.Int64N(5)), at: Order{random.Int64N(9) - 4, random.Int32N(3), int64(i), 0}}
			if i < 5 || random.IntN(5) > 0 {
				records[i].x = value.Decimal(random.Int64N(2000)-1000, -random.IntN(3))
			}
		}
		st := f.whole(random, records)
		for i, want := range oracle(records) {
			got, within := f.Result(st, i), tolerance[everything[i]]
			if !value.Equal(got, want) && math.Abs(got.Float64()-want.Float64()) >= within*math.Abs(want.Float64()) {
				t.Fatalf("seed %d: %s is %s, want %s", seed, everything[i], got, want)
			}
		}
	}
}

func TestTiesDoNotDependOnSplits(t *testing.T) {
	f := compile(t, NewSet, "min(y)", "max(y)", "top(y, 3)", "first(x)", "last(x)", "min_by(x, y)", "max_by(x, y)", "collect(x, 3)")
	xs := value.Trusted(`[{"a":1,"b":2}, {"b":2,"a":1}, [1.0], [1], 1, "1", "\udcff", true, null]`)
	ys := value.Trusted(`[1, "1", "1.0", "01", null]`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		records := make([]record, random.IntN(8))
		for i := range records {
			records[i] = record{x: xs.Index(random.IntN(xs.Len())), y: ys.Index(random.IntN(ys.Len()))}
		}
		f.whole(random, records)
	}
}

func TestCountDistinct(t *testing.T) {
	f, random := compile(t, NewSet, "count_distinct(x)"), rand.New(rand.NewPCG(2, 2))
	for n, tolerance := range map[int]float64{2048: 0, 2049: 0.02, 10_000: 0.02, 45_000: 0.025, 200_000: 0.025} {
		records := make([]record, n+n/4)
		for i := range records {
			records[i].x = value.Int(int64(i % n))
		}
		if got := f.Result(f.whole(random, records), 0).Float64(); math.Abs(got/float64(n)-1) > tolerance {
			t.Errorf("%d values count as %v", n, got)
		}
	}
}

func TestPercentileIsBounded(t *testing.T) {
	f, random := compile(t, NewSet, "percentile(x, 99.9)"), rand.New(rand.NewPCG(3, 3))
	records, xs := make([]record, 20_000), make([]float64, 20_000)
	for i := range records {
		xs[i] = math.Ldexp(random.Float64()-0.5, random.IntN(600)-300)
		records[i].x = value.Float(xs[i])
		if got := roundest(bucketKey(xs[i])); math.Abs(got/xs[i]-1) > 0.008 {
			t.Fatalf("%v comes back as %v", xs[i], got)
		}
	}
	st := f.whole(random, records)
	slices.Sort(xs)
	got, want := f.Result(st, 0).Float64(), xs[999*(len(xs)-1)/1000]
	if n := len(st.cells[0].more.histogram); n != maxBuckets || math.Abs(got/want-1) > 0.01 {
		t.Errorf("got %v from %d buckets, want %v", got, n, want)
	}
}

func TestRemove(t *testing.T) {
	f := compile(t, NewRetractableSet, "count()", "count_if(x > 0)", "sum(x)", "avg(x)", "stddev(x)", "stddev(x / 3)")
	xs := []string{"0.1", "1e40", "null", "-7", "0.30000000000000004", "9223372036854775807"}
	st := f.of("[" + strings.Join(xs, ",") + "]")
	for ; len(xs) > 0; xs = xs[1:] {
		// A partial State that replaces a value by 5, and one that takes the 5 away.
		for _, step := range [][2]string{{"[5]", xs[0]}, {"[]", "5"}} {
			change := f.of(step[0])
			f.Remove(change, f.eval(value.Trusted(step[1]), value.Value{}))
			st = f.reload(st)
			f.Merge(st, f.reload(change))
		}
		if got, want := f.stored(st), f.stored(f.of("["+strings.Join(xs[1:], ",")+"]")); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestSetResult(t *testing.T) {
	f := compile(t, NewRetractableSet, "min(x)", "max(x)", "collect(x, 2)")
	st := f.of("[1, 2]")
	for i, json := range []string{"7", "null", "[9,8,7]"} {
		f.SetResult(st, i, value.Trusted(json))
	}
	if got, want := f.stored(f.reload(st))[0], `{"min(x)":7,"max(x)":null,"collect(x, 2)":[9,8]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStateDoesNotAliasRecords(t *testing.T) {
	f := compile(t, NewSet, "min(x)", "last(x)", "max_by(x, y)", "top(x, 2)")
	buffer := []byte(`["abc"]`)
	st := f.of(unsafe.String(&buffer[0], len(buffer)))
	want := f.stored(st)
	copy(buffer, `["xyz"]`)
	if got := f.stored(st); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWrongTypes(t *testing.T) {
	deep := strings.Repeat("[", value.MaxDepth-1) + strings.Repeat("]", value.MaxDepth-1)
	for _, c := range [][3]string{
		{"sum(x)", `"n/a"`, "not a number"}, {"avg(x)", `true`, "not a number"}, {"percentile(x, 5)", `1e400`, "out of range"},
		{"stddev(x)", `1e-900`, "out of range"}, {"count_if(x)", `1`, "true or false"}, {"max(x)", `[1]`, "neither"},
		{"min_by(x, y)", `{}`, "neither"}, {"collect(x, 1)", deep, "nested"},
	} {
		x := value.Trusted(c[1])
		if _, err := compile(t, NewSet, c[0]).Eval(&expr.Record{Fields: []value.Value{x, x}}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[0], err, c[2])
		}
	}
}

func TestParseErrors(t *testing.T) {
	for source, want := range map[string]string{
		"COUNT(*)": "count()", "count(DISTINCT user)": "count_distinct", "SUM(x)": "write sum", "count": "parentheses",
		"stdev(x)": "stddev", "median(x)": "percentile(x, 50)", "sum()": "one argument", "top(x)": "two arguments",
		"top(x, y)": "constant", "top(x, 1.5)": "whole", "collect(x, 1001)": "1000", "percentile(x, 101)": "0 to 100",
		"percentile(x, 0.95)": "write 95", "amount": "one call", "sum(x) / count()": "",
		"top([price, $value], 10)": "reject every record", "sum(a > b)": "count_if", "count_if(a * 2)": "a condition", `avg("many")`: "a number",
		"max_by(a, {b: c})": "object", "min(a ? [b] : null)": "list", "count_by(split(a, b), 3)": "toJSON", "count_by(a, 0)": "from 1",
	} {
		if _, err := Parse("a", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestArgumentsThatCanWork(t *testing.T) {
	for _, source := range []string{`sum("2")`, "sum(trim(a))", "max(a ? [b] : c)", "max_by([a], b)", "count_if(a ?? false)", "count_by(a > b, 2)", "min(null)"} {
		if _, err := Parse("a", source); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestDistinctValuesMergeInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	f := compile(t, NewSet, "collect_distinct(x, 5)", "count_by(x, 5)", "count_distinct_exact(x)")
	for range 50 {
		records, seen := make([]record, 60), map[string]bool{}
		for i := range records {
			spelling := []string{"%d", `"%d"`, `"%d.0"`, `"%040d"`}[random.IntN(4)]
			records[i].x = value.Trusted(fmt.Sprintf(spelling, random.IntN(12)))
			seen[KeyText(records[i].x).Text()] = true
		}
		if got := f.Result(f.whole(random, records), 2); !value.Equal(got, value.Int(int64(len(seen)))) {
			t.Fatalf("got %s distinct values, want %d", got, len(seen))
		}
	}
}

func TestStoredFormat(t *testing.T) {
	f := compile(t, NewSet, "avg(x)", "last(x)", "percentile(x, 50)", "count_distinct('a')")
	want := "\x01" + "\x06avg(x)\x03\x04\x011" + "\x07last(x)\x04\x04\x00\x00\x00" +
		"\x11percentile(x, 50)\x06\x00\x02\x80\xfe\x0f\x02" + "\x13count_distinct('a')\x09\x00\x5b\x6e\x8c\xa9\xf1\xc4\x4e\xd2"
	row := f.stored(f.of("[0, 1]"))
	if row[1] != want {
		t.Errorf("got %q, want %q", row[1], want)
	}
	for cut := range len(want) {
		if err := f.Load(f.New(), row[0], want[:cut]); !errors.Is(err, ErrCorrupt) {
			t.Errorf("cut at %d: got %v", cut, err)
		}
	}
	if err := f.Load(f.New(), row[0], "\x02"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format: got %v", err)
	}
	changed := compile(t, NewSet, "stddev(x)", "avg(x)")
	st := changed.of("[5, 6]")
	if err := changed.Load(st, row[0], row[1]); err != nil || changed.stored(st)[0] != `{"stddev(x)":null,"avg(x)":0.5}` {
		t.Errorf("with other aggregates: got %q, %v", changed.stored(st), err)
	}
}

func FuzzLoad(f *testing.F) {
	sources := append(slices.Clone(everything), "collect_distinct(x, 2)", "count_by(x, 2)", "count_distinct_exact(x)")
	seeds := map[bool]fixture{false: compile(f, NewSet, sources...), true: compile(f, NewRetractableSet, sources...)}
	for retractable, seed := range seeds {
		row := seed.stored(seed.of(`[1, -2.5, "3"]`))
		for i := range len(row[1]) {
			f.Add(retractable, row[0], row[1][:i]+"\x7f"+row[1][i+1:])
		}
	}
	f.Fuzz(func(t *testing.T, retractable bool, json, state string) {
		s := fixture{seeds[retractable].Set, t}
		st := s.New()
		if s.Load(st, json, state) != nil {
			return
		}
		s.Merge(st, s.of("[4]"))
		if _, err := value.Parse(s.stored(st)[0]); err != nil {
			t.Error(err)
		}
	})
}

// steps returns what the engine does for each record, and for each changed row.
func steps(f fixture) (add, store func()) {
	r := &expr.Record{Fields: []value.Value{value.Decimal(1234, -2), value.Int(1)}}
	st, loaded := f.of("[1, 2.5]"), f.New()
	row, buffer, time := f.stored(st), make([]byte, 0, 4096), int64(0)
	add = func() {
		in, err := f.Eval(r)
		if err != nil {
			f.t.Fatal(err)
		}
		time++
		f.Add(st, in, Order{Time: time})
	}
	return add, func() {
		if err := f.Load(loaded, row[0], row[1]); err != nil {
			f.t.Fatal(err)
		}
		f.Merge(loaded, st)
		buffer = f.AppendState(f.AppendFields(buffer[:0], loaded), loaded)
	}
}

var basic = []string{"count()", "sum(x)", "min(x)", "max(x)"}

func TestBasicAggregatesAreCheap(t *testing.T) {
	f := compile(t, NewSet, basic...)
	add, store := steps(f)
	if n := testing.AllocsPerRun(10, func() { add(); store() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if state := f.stored(f.of("[1]"))[1]; state != "" {
		t.Errorf("stored %q", state)
	}
}

func BenchmarkSet(b *testing.B) {
	for _, sources := range [][]string{basic, {"avg(x)"}, {"stddev(x)"}, {"last(x)"}, everything} {
		add, store := steps(compile(b, NewSet, sources...))
		for i, step := range []func(){add, store} {
			b.Run(fmt.Sprintf("%s/%d from %s", [...]string{"EvalAdd", "LoadMergeAppend"}[i], len(sources), sources[0]), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
	}
}
