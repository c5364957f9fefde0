package value

import (
	"math/big"
	"regexp"
	"testing"
)

// Numeric text is read, and written again, as math/big reads it.
func FuzzParseNumber(f *testing.F) {
	for _, text := range []string{"0", "-12.50", "007", "+.5e-3", "9223372036854775808", "1E+40", "0.0000000000000000000001"} {
		f.Add(text)
	}
	vast := regexp.MustCompile(`[eE][-+]?\d{4}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, ok := ParseNumber(text)
		if !ok || vast.MatchString(text) {
			return
		}
		want, known := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(v.String())
		if !known || got == nil || got.Cmp(want) != 0 {
			t.Fatalf("%q is read as %s", text, v)
		}
		if n, whole := v.Int64(); whole != (want.IsInt() && want.Num().IsInt64()) || whole && n != want.Num().Int64() {
			t.Fatalf("%q as an integer is %d, %v", text, n, whole)
		}
	})
}
