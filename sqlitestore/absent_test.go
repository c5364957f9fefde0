package sqlitestore

import (
	"fmt"
	"testing"

	"github.com/edge/edge/state"
)

// scattered puts n rows, the first of which has the given number, at keys in no order.
func scattered(first, n int) *state.Batch {
	b := change("hourly")
	for i := first; i < first+n; i++ {
		b.Changes[0].Rows = append(b.Changes[0].Rows, state.Row{ID: keyID(i * 7919 % 9_999_991), Value: `{"n":1,"total":12345.67}`})
	}
	b.Checkpoint.Rows = map[string]int64{"hourly": int64(first + n)}
	return b
}

// addNewKeys reads each row before it puts it, as an aggregate does.
func addNewKeys(t testing.TB, s *Store, b *state.Batch) {
	for _, row := range b.Changes[0].Rows {
		if _, found, err := s.Get("hourly", row.ID); found || err != nil {
			t.Fatal(row.Key, found, err)
		}
	}
	ok(s.Apply(b))
}

func TestNewKeysRarelyReadTheFileAndOldOnesAreFound(t *testing.T) {
	const batches, n = 12, 3000
	s := open(t, tempPath(t), testTables, Options{Memory: 2 << 20})
	var misses int64
	for i := range batches {
		before := s.misses.Load()
		addNewKeys(t, s, scattered(i*n, n))
		misses = s.misses.Load() - before
		ok(s.Flush())
	}
	if s.absences == nil || misses > n/10 {
		t.Fatalf("%d of %d new keys read the file", misses, n)
	}
	for _, row := range scattered(0, batches*n).Changes[0].Rows {
		if _, found, err := s.Get("hourly", row.ID); !found {
			t.Fatal(row.Key, err)
		}
	}
}

// BenchmarkNewKeys adds rows in no order to ten times as many as memory holds.
func BenchmarkNewKeys(b *testing.B) {
	const rows, n = 500_000, 2000
	for _, filtered := range []bool{true, false} {
		b.Run(fmt.Sprint("filtered=", filtered), func(b *testing.B) {
			s := open(b, tempPath(b), testTables, Options{Memory: 4 << 20})
			ok(s.Apply(scattered(0, rows)))
			if filtered {
				s.misses.Store(rows)
				s.absences = s.nextAbsences(s.tables, nil)
			}
			for next := rows; b.Loop(); next += n {
				s.misses.Store(0)
				addNewKeys(b, s, scattered(next, n))
			}
			b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
