package op

import (
	"bytes"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func TestRanksSortAsValuesCompare(t *testing.T) {
	values := []value.Value{value.Float(0.1), value.Float(1.0 / 3), value.Float(-2.5e-200), value.Float(1e21)}
	for _, text := range []string{
		"0", "-0", "0.0", "1", "1.0", "1e0", "10", "1E1", "9.99", "0.1", "0.01", "0.011", "12", "120", "-1", "-1.5", "-1.55", "-10",
		"1e21", "1e-300", "1e300", "-1e300", "1e400", "1e5000", "9223372036854775807", "9223372036854775808", "123456789012345678901234567890.5",
	} {
		values = append(values, value.Trusted(text), value.Text(text))
	}
	for _, text := range []string{"", " 1", "+1", "007", "a", "a\x00", "a\x00b", "a\x01", "ab", "é", "\xff"} {
		values = append(values, value.Text(text))
	}
	for _, a := range values {
		for _, b := range values {
			want := value.Compare(a, b)
			// What follows a rank must not change its order.
			for _, reverse := range []bool{false, true} {
				x, y := AppendRank(nil, a, reverse), AppendRank(nil, b, reverse)
				if got := bytes.Compare(x, y); got != want || want != 0 && bytes.HasPrefix(x, y) {
					t.Errorf("%s and %s, reverse %t: ranks compare as %d, values as %d", a, b, reverse, got, want)
				}
				want = -want
			}
		}
	}
}
