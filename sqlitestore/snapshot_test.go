package sqlitestore

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/state"
)

func TestAFewUpdatesAddLittleToTheBucket(t *testing.T) {
	const rows, updates = 400_000, 100
	r, bucket := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	series := must(snapshot.Open(t.Context(), bucket, snapshot.Options{})).Partition("p", 0)
	row := func(i int) state.Row {
		return state.Row{ID: keyID(i), Time: 1e12 + r.Int64N(1e6), Value: fmt.Sprintf(`{"n":%d,"total":%d}`, r.IntN(20), r.IntN(20_000))}
	}
	save := func(s *Store, w *snapshot.Writer, offset int64) (m snapshot.Manifest, stored int64) {
		image := must(s.Freeze())
		defer image.Close()
		m = must(w.SaveChanges(t.Context(), image, snapshot.Manifest{Offset: offset}))
		ok(filepath.WalkDir(bucket, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				stored += fileSize(path)
			}
			return err
		}))
		return m, stored
	}

	s, w, all := open(t, tempPath(t), testTables, Options{}), series.Writer(0), change("hourly")
	for i := range rows {
		all.Changes[0].Rows = append(all.Changes[0].Rows, row(i))
	}
	ok(s.Apply(all))
	m, whole := save(s, w, 0)
	before := whole
	for offset, owner := range []string{"the same owner", "a new owner"} {
		if offset > 0 {
			path := tempPath(t)
			ok(series.Restore(t.Context(), m, path, nil))
			s, w = open(t, path, testTables, Options{}), series.Writer(2)
		}
		for range updates {
			ok(s.Apply(change("hourly", row(r.IntN(rows)))))
		}
		var after int64
		m, after = save(s, w, int64(offset+1))
		added := 100 * float64(after-before) / float64(whole)
		t.Logf("%s added %.2f%% to %d bytes", owner, added, whole)
		if added > 3 {
			t.Error("that is over 3%")
		}
		before = after
	}
}
