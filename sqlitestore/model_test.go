package sqlitestore

import (
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/test/memstore"
	"github.com/edge/edge/state"
)

var testTables = []state.Table{
	{Name: "hourly", Windowed: true, Fields: []string{"n"}},
	{Name: "visits", Windowed: true, Unaligned: true},
}

type spelling struct{ json, foundBy string }

var spellings = []spelling{{`7`, "7"}, {`70e-1`, "7"}, {`"7"`, "7"}, {`true`, "1"}, {`1`, "1"}, {`"\u0078"`, "x"}, {`"X"`, ""}, {`null`, ""}, {`[7]`, ""}}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, path string, tables []state.Table, o Options) *Store {
	t.Helper()
	s, err := Open(path, tables, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "p #0?%41.sqlite") }

func saveImage(t testing.TB, image *Image) string {
	path := tempPath(t)
	ok(os.WriteFile(path, must(io.ReadAll(io.NewSectionReader(image, 0, image.Size()))), 0o600))
	return path
}

// TestContract holds the store and its twin in memory to the same plain map.
func TestContract(t *testing.T) {
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(seed, 1))
		t.Run(fmt.Sprint("sqlite/seed ", seed), func(t *testing.T) { runModel(t, r, restless(t, r)) })
		t.Run(fmt.Sprint("memory/seed ", seed), func(t *testing.T) {
			s := memstore.New()
			runModel(t, r, func(batch *state.Batch) store.View {
				ok(s.Apply(batch))
				return s
			})
		})
	}
}

// restless applies batches to a store, which it also reopens, copies, redescribes and scrubs at random.
func restless(t *testing.T, r *rand.Rand) func(*state.Batch) store.View {
	path, options := tempPath(t), Options{Memory: 1 << 20}
	s := open(t, path, testTables, options)
	return func(batch *state.Batch) store.View {
		if r.IntN(10) == 0 {
			ok(s.Load(batch.Changes))
			batch.Changes = nil
		}
		ok(s.Apply(batch))
		switch r.IntN(20) {
		case 0:
			ok(s.Close())
			s = open(t, path, nil, options)
		case 1:
			image := must(s.Freeze())
			path = saveImage(t, image)
			ok(s.Close())
			s = open(t, path, testTables, options)
		case 5, 7, 8:
			tables := slices.Clone(testTables)
			for i := range tables {
				tables[i].Index = [][]string{nil, {"k"}, {"n", "k"}}[r.IntN(3)]
			}
			ok(s.SetTables(tables[:min(r.IntN(8), 2)]))
		case 6:
			ok(s.Scrub())
		case 2, 3, 4:
			if sum := must(s.Sum()); sum != batch.Checkpoint.Sum {
				t.Fatalf("batch %d: Sum is %d, want %d", batch.Checkpoint.Number, sum, batch.Checkpoint.Sum)
			}
		}
		return store.ViewOf(s)
	}
}

func runModel(t *testing.T, r *rand.Rand, apply func(*state.Batch) store.View) {
	tables := []string{"hourly", "visits", "never declared"}
	model := map[string]map[state.ID]state.Row{}
	for _, name := range tables {
		model[name] = map[state.ID]state.Row{}
	}
	key := func() (k string) {
		for range r.IntN(4) {
			k += []string{"a", "1", "\x00", "\xff", "é"}[r.IntN(5)]
		}
		return k
	}
	id := func() state.ID { return state.ID{Window: int64(r.IntN(7)-3) * 10, Key: key()} }
	maybeKey := func() *string { return []*string{nil, new(key())}[r.IntN(2)] }

	for step := range int64(120) {
		name := tables[r.IntN(len(tables))]
		change := state.Change{Table: name}
		for range r.IntN(120) {
			row := state.Row{ID: id()}
			delete(model[name], row.ID)
			if r.IntN(3) > 0 {
				row.Time, row.Value, row.State = r.Int64(), fmt.Sprintf(`{"n":%d,"k":%s}`, step, spellings[r.IntN(len(spellings))].json), key()
				if r.IntN(100) == 0 {
					row.State = strings.Repeat("\x00\xfe", r.IntN(32<<10))
				}
				model[name][row.ID] = row
			}
			change.Rows = append(change.Rows, row)
		}
		batch := &state.Batch{Changes: []state.Change{change}, Checkpoint: state.Checkpoint{Number: step + 1, Rows: map[string]int64{}}}
		for name, rows := range model {
			batch.Checkpoint.Rows[name] = int64(len(rows))
			for _, row := range rows {
				batch.Checkpoint.Sum += row.Hash(name)
			}
		}
		s := apply(batch)
		if got := s.Checkpoint(); got.Number != step+1 || got.Sum != batch.Checkpoint.Sum {
			t.Fatalf("step %d: checkpoint %+v", step, got)
		}

		all := slices.SortedFunc(maps.Values(model[name]), func(a, b state.Row) int { return a.Compare(b.ID) })
		for range 6 {
			from, to, k, limit := id(), id(), key(), []int{0, 1, 3, 40, math.MaxInt}[r.IntN(5)]
			expect := func(what string, got []state.Row, pick func(state.Row) bool) int64 {
				want := slices.DeleteFunc(slices.Clone(all), func(r state.Row) bool { return !pick(r) })
				if !slices.Equal(got, want[:min(limit, len(want))]) {
					t.Fatalf("step %d: %s of %s from %#v to %#v, limit %d: got %d rows of %d, or others", step, what, name, from, to, limit, len(got), len(want))
				}
				return int64(len(want))
			}
			within := func(r state.Row) bool { return from.Compare(r.ID) <= 0 && r.Compare(to) < 0 }
			expect("Scan", must(s.Scan(name, from, to, limit)), within)
			expect("Windows", must(s.Windows(name, k, from.Window, to.Window, limit)), func(r state.Row) bool {
				return r.Key == k && from.Window <= r.Window && r.Window <= to.Window
			})
			f := Filter{FromKey: maybeKey(), ToKey: maybeKey(), Prefix: k[:r.IntN(len(k)+1)/2]}
			if r.IntN(2) == 0 && from != to {
				f.From, f.To = from, to
			} else {
				from, to = state.First, state.End
			}
			picked := func(r state.Row) bool {
				return within(r) && strings.HasPrefix(r.Key, f.Prefix) && (f.FromKey == nil || r.Key >= *f.FromKey) && (f.ToKey == nil || r.Key <= *f.ToKey)
			}
			want := expect("Select", must(s.Select(name, f, limit)), picked)
			if got := must(s.Count(name, f)); got != want {
				t.Fatalf("step %d: Count(%+v) is %d, want %d", step, f, got, want)
			}
			asked := []string{"7", "1", "x"}[r.IntN(3)]
			expect("Lookup", must(s.Lookup(name, "k", asked, f, limit)), func(r state.Row) bool {
				return picked(r) && slices.ContainsFunc(spellings, func(s spelling) bool { return s.foundBy == asked && strings.HasSuffix(r.Value, ":"+s.json+"}") })
			})
			for range 20 {
				id := id()
				want, exists := model[name][id]
				if got, found, err := s.Get(name, id); err != nil || got != want || found != exists {
					t.Fatalf("step %d: Get(%#v) = %.80v, %v, %v; want %.80v", step, id, got, found, err, want)
				}
			}
		}
	}
}
