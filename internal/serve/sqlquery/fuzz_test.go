package sqlquery

import "testing"

// SQLite needs a collation to be a total order.
func FuzzInstants(f *testing.F) {
	f.Add("2026-03-01T12:00:00.000Z", "2026-03-01 13:00+01:00", "total")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		order := func(x, y string) int {
			n, _ := compareInstants(x, y) // A number is an error, and has its place too.
			return n
		}
		if order(a, b) != -order(b, a) || order(a, b) <= 0 && order(b, c) <= 0 && order(a, c) > 0 {
			t.Fatal(order(a, b), order(b, a), order(b, c), order(a, c))
		}
	})
}
