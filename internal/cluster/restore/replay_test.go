package restore

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// randomLog returns the records of some commits, where each commit ends, and the rows at the last.
func randomLog(t *testing.T, rng *rand.Rand) (log []*fetch.Record, ends []int, live map[state.ID]state.Row) {
	live = map[state.ID]state.Row{}
	var sum uint64
	for number := range int64(8) {
		var rows []state.Row
		for _, k := range rng.Perm(10)[:rng.IntN(5)] {
			row := state.Row{ID: state.ID{Key: fmt.Sprint(k)}}
			sum -= live[row.ID].Hash("t")
			delete(live, row.ID)
			if rng.IntN(3) > 0 {
				row.Value = fmt.Sprint(number)
				live[row.ID] = row
			}
			sum += row.Hash("t")
			rows = append(rows, row)
		}
		err := changelog.Encode(&state.Batch{
			Changes:    []state.Change{{Table: "t", Rows: rows}},
			Checkpoint: state.Checkpoint{Number: number + 1, Records: len(rows), Sum: sum},
		}, func(key, value []byte) {
			log = append(log, &fetch.Record{Key: key, Value: value, Offset: int64(len(log))})
		})
		if err != nil {
			t.Fatal(err)
		}
		ends = append(ends, len(log))
	}
	return log, ends, live
}

// compact drops some superseded records, and some deletions, as a cleaner that
// races with the reader may. If harmless, it spares what a base still needs.
func compact(log []*fetch.Record, rng *rand.Rand, harmless bool) (kept []*fetch.Record) {
	last := map[string]int64{}
	for _, r := range log {
		last[string(r.Key)] = r.Offset
	}
	for _, r := range log {
		removable := last[string(r.Key)] > r.Offset || r.Value == nil && !harmless
		if !removable || rng.IntN(2) == 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

// Whatever is missing from the tail, a replay ends with the right rows or with ErrNotWhole.
func TestReplayIsWholeOrSaysSo(t *testing.T) {
	t.Parallel()
	refused := 0
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		log, ends, want := randomLog(t, rng)
		base, harmless := ends[rng.IntN(len(ends)-1)], seed%2 == 0

		store, err := sqlitestore.Open(filepath.Join(t.TempDir(), "f"), []state.Table{{Name: "t"}}, sqlitestore.Options{})
		if err != nil {
			t.Fatal(err)
		}
		r := &Replay{atStep: func(string) error { return nil }, file: &File{Store: store}, Limit: rng.IntN(2000)}
		for _, record := range append(log[:base:base], compact(log[base:], rng, harmless)...) {
			if err := r.Add(record); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		err = r.Finish()
		rows, scanErr := store.Scan("t", state.First, state.End, 100)
		got := map[state.ID]state.Row{}
		for _, row := range rows {
			got[row.ID] = row
		}
		switch {
		case errors.Is(err, ErrNotWhole) && !harmless && !r.file.whole:
			refused++
		case err != nil || !r.file.whole || !maps.Equal(got, want):
			t.Errorf("seed %d: got %v, %v, want %v", seed, got, err, want)
		}
		if err := errors.Join(scanErr, store.Close()); err != nil {
			t.Fatal(err)
		}
	}
	if refused == 0 {
		t.Error("no seed lost a deletion that mattered")
	}
}
