package layer

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edge/edge/state"
)

type nothing struct{}

func (nothing) Get(string, state.ID) (state.Row, bool, error)             { return state.Row{}, false, nil }
func (nothing) Scan(string, state.ID, state.ID, int) ([]state.Row, error) { return nil, nil }

func TestStackedLayersReadLikeOneMap(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		anyID := func() state.ID { return state.ID{Window: rng.Int64N(4) - 1, Key: strconv.Itoa(rng.IntN(12))} }
		live := map[state.ID]state.Row{}
		var reader state.Reader = nothing{}
		for range 3 {
			top := &Layer{}
			reader = top.Over(reader)
			for step := range 60 {
				row := state.Row{ID: anyID()}
				delete(live, row.ID)
				if rng.IntN(2) == 0 {
					row.Value = strconv.Itoa(step)
					live[row.ID] = row
				}
				top.Put("t", row)
				if !slices.Contains(top.Windows("t", row.Key), row) {
					t.Fatalf("seed %d: Windows lacks %v", seed, row)
				}

				id := anyID()
				if got, ok, _ := reader.Get("t", id); got != live[id] || ok == got.Deleted() {
					t.Fatalf("seed %d: Get(%v) = %v, %v; want %v", seed, id, got, ok, live[id])
				}
				from, to, limit := anyID(), anyID(), 1+rng.IntN(8)
				var want []state.Row
				for _, id := range slices.SortedFunc(maps.Keys(live), state.ID.Compare) {
					if id.Compare(from) >= 0 && id.Compare(to) < 0 && len(want) < limit {
						want = append(want, live[id])
					}
				}
				if got, _ := reader.Scan("t", from, to, limit); !slices.Equal(got, want) {
					t.Fatalf("seed %d: Scan(%v, %v, %d) = %v; want %v", seed, from, to, limit, got, want)
				}
			}
		}
	}
}

func TestARowThatCameAndWentIsNoChange(t *testing.T) {
	var l Layer
	row := func(key, value string) state.Row { return state.Row{ID: state.ID{Key: key}, Value: value} }
	l.Insert("t", row("passing", "1"))
	l.Put("t", row("passing", ""))
	l.Put("t", row("old", ""))
	l.Insert("t", row("old", "2"))
	l.Put("t", row("old", ""))
	l.Insert("t", row("new", "3"))
	want := []state.Row{row("old", ""), row("new", "3")}
	if got := l.Changes()[0].Rows; !slices.Equal(got, want) {
		t.Fatalf("Changes = %v; want %v", got, want)
	}
}

func TestRewrittenRowsStayRightAndSmall(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var l Layer
	live := map[state.ID]state.Row{}
	var returned, copies []state.Row
	for step := range 60_000 {
		// More windows than are sought one by one, and now and then a row larger than a block.
		row := state.Row{ID: state.ID{Window: rng.Int64N(2 * fewWindows), Key: strconv.Itoa(rng.IntN(4))}, Time: int64(step), Value: strconv.Itoa(step)}
		if step%5000 == 0 {
			row.State = strings.Repeat("s", 3*blockSize)
		}
		live[row.ID] = row
		if got := l.Put("t", row); step%100 == 0 {
			returned, copies = append(returned, got), append(copies, row)
			scanned, _ := l.Over(nothing{}).Scan("t", row.ID, state.End, 1)
			if scanned[0] != row || !slices.Contains(l.Windows("t", row.Key), row) {
				t.Fatalf("step %d: the ordered reads miss %v", step, row.ID)
			}
		}
	}
	if !slices.Equal(returned, copies) {
		t.Error("a row changed after it was returned")
	}
	for _, row := range l.Changes()[0].Rows {
		if row != live[row.ID] {
			t.Fatalf("%v is not its last version", row.ID)
		}
	}
	if l.Len() != len(live) || l.Size() > 500<<10 {
		t.Errorf("%d rows take %d bytes; want %d rows, and their old versions gone", l.Len(), l.Size(), len(live))
	}
}

// Among so many IDs, several pairs share a hash of 32 bits.
func TestRowsWithEqualHashesStayApart(t *testing.T) {
	const rows = 350_000
	var l Layer
	for i := range rows {
		l.Put("t", state.Row{ID: state.ID{Key: strconv.Itoa(i)}, Value: "{}"})
	}
	if l.Len() != rows {
		t.Errorf("%d keys made %d rows", rows, l.Len())
	}
}
