package sqlitestore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edge/edge/state"
)

func TestATableThatFitsStaysInMemory(t *testing.T) {
	const rows = 10_000
	s := open(t, tempPath(t), testTables, Options{Memory: 6 << 20})
	addNewKeys(t, s, scattered(0, rows))
	ok(s.Flush())
	if kept := s.cache.young.Len(); kept != rows {
		t.Errorf("the cache has %d of %d rows", kept, rows)
	}
	addNewKeys(t, s, scattered(rows, rows))
	if misses := s.misses.Load(); misses > 0 {
		t.Errorf("%d new keys read the file", misses)
	}
}

// The cache says that a row is absent without asking the file, so it must know of each one that it drops or never takes.
func TestTheCacheDeniesNoRow(t *testing.T) {
	for seed := range uint64(3) {
		r := rand.New(rand.NewPCG(seed, 2))
		s, model := open(t, tempPath(t), testTables, Options{Memory: 1 << 20}), map[state.ID]state.Row{}
		var now int64
		id := func(back int) state.ID {
			return state.ID{Window: now - int64(r.IntN(back+1)), Key: fmt.Sprint(r.IntN(100))}
		}
		for step := range 150 {
			now += int64(r.IntN(2))
			b, back, size := change("hourly"), r.IntN(3), 8<<r.IntN(11)
			for range r.IntN(60) {
				row := state.Row{ID: id(back)}
				if r.IntN(5) > 0 {
					row.Time, row.Value = int64(step), strings.Repeat("1", size)
				}
				b.Changes[0].Rows, model[row.ID] = append(b.Changes[0].Rows, row), row
			}
			ok(s.Apply(b))
			if r.IntN(2) == 0 {
				ok(s.Flush())
			}
			for range r.IntN(40) {
				id := id(5)
				got, found, err := s.Get("hourly", id)
				if want := model[id]; err != nil || found == want.Deleted() || found && got != want {
					t.Fatalf("seed %d, step %d: Get(%v) = %.40v, %v, %v; want %.40v", seed, step, id, got, found, err, want)
				}
			}
		}
	}
}
