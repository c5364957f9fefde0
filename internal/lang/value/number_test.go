package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNumberText(t *testing.T) {
	for text, want := range map[string]string{
		"42.0": "42", "4.2e1": "42", "-0": "0", "-0.0e5": "0", "+007": "7", ".5": "0.5", "5.": "5", "-0.050": "-0.05",
		"1e21": "1000000000000000000000", "1e-20": "0.00000000000000000001", "15e99": "1.5e100", "1e-100": "1e-100",
		"-9223372036854775808": "-9223372036854775808", "9223372036854775808.0": "9223372036854775808",
		"": "", "-": "", ".": "", "1e": "", "1.2.3": "", " 1": "", "0x10": "", "NaN": "", "1_0": "", "1e1000": "", "1e-1001": "",
	} {
		if v, ok := ParseNumber(text); ok != (want != "") || ok && v.String() != want {
			t.Errorf("%q: got %s, %v; want %q", text, v, ok, want)
		}
	}
}

func TestHugeNumberFailsOnlyInUse(t *testing.T) {
	v := mustParse(t, `{"x":1e999999999}`).Field("x")
	if _, err := Add(v, Int(1)); err == nil || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("got %v", err)
	}
	if v.String() != "1e999999999" || Compare(v, Trusted("1e999")) != 1 {
		t.Errorf("%s is misread", v)
	}
}

func randomNumber(r *rand.Rand) string {
	switch r.IntN(4) {
	case 0:
		return fmt.Sprint([]int64{math.MaxInt64, math.MinInt64, 0, -1, 1 << 53}[r.IntN(5)] + r.Int64N(3) - 1)
	case 1:
		return fmt.Sprintf("%d.%de%d", r.Int64()-r.Int64(), r.Int64(), r.IntN(120)-60)
	}
	return fmt.Sprintf("%de%d", (r.Int64()-r.Int64())>>r.IntN(64), 2-r.IntN(22))
}

func rat(s string) *big.Rat {
	r, _ := new(big.Rat).SetString(s)
	return r
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		s, u := randomNumber(r), randomNumber(r)
		a, b, x, y := Trusted(s), Trusted(u), rat(s), rat(u)
		check := func(op string, f func(a, b Value) (Value, error), want *big.Rat) {
			if got, err := f(a, b); err != nil || rat(got.String()).Cmp(want) != 0 || !Equal(got, Trusted(got.String())) {
				t.Fatalf("%s %s %s: got %s, %v; want %s", s, op, u, got, err, want)
			}
		}
		check("+", Add, new(big.Rat).Add(x, y))
		check("-", Sub, new(big.Rat).Sub(x, y))
		check("*", Mul, new(big.Rat).Mul(x, y))
		check("round", func(a, _ Value) (Value, error) { return Round(a, 2, Nearest) }, rat(x.FloatString(2)))
		if Compare(a, b) != x.Cmp(y) {
			t.Fatalf("Compare(%s, %s) = %d", s, u, Compare(a, b))
		}
		if y.Sign() != 0 {
			want, _ := new(big.Rat).Quo(x, y).Float64()
			if got, err := Div(a, b); err != nil || got.Float64() != want {
				t.Fatalf("%s / %s: got %s, %v; want %v", s, u, got, err, want)
			}
		}
	}
}

func TestSumIsExactInAnyOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		var parts [3]Sum
		want := new(big.Rat)
		for range 20 {
			v := Trusted(randomNumber(r))
			v = []Value{v, Float(v.Float64()), Text(v.String())}[r.IntN(3)]
			term := rat(string(v.AppendKey(nil)))
			if part := &parts[r.IntN(3)]; r.IntN(3) == 0 {
				part.Sub(v)
				want.Sub(want, term)
			} else {
				part.Add(v)
				want.Add(want, term)
			}
		}
		before := parts[1].Value()
		parts[0].Merge(&parts[1])
		parts[0].Add(Trusted(parts[2].Value().String()))
		if got := parts[0].Value(); rat(got.String()).Cmp(want) != 0 || !Equal(before, parts[1].Value()) {
			t.Fatalf("got %s, want %s", got, want.FloatString(80))
		}
	}
}

func TestFloatsSurviveJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 5000 {
		for _, v := range []Value{Float(math.Float64frombits(r.Uint64())), Float(r.NormFloat64())} {
			if back := mustParse(t, v.String()); back.Float64() != v.Float64() || !Equal(back, v) || back.String() != v.String() {
				t.Fatalf("%s came back as %s", v, back)
			}
		}
	}
}

func TestCompareOrder(t *testing.T) {
	var order []Value
	for v := range mustParse(t, `[null,false,true,-1e9999,"-3",0,9,"09","9",10,"1e3",1e9999,"","a",[],[1],[1,2],{},{"a":1}]`).Items() {
		order = append(order, v)
	}
	for i, a := range order {
		for j, b := range order {
			if Compare(a, b) != cmp.Compare(i, j) || Equal(a, b) != (i == j) {
				t.Errorf("%s and %s: Compare %d, Equal %v", a, b, Compare(a, b), Equal(a, b))
			}
		}
	}
}
