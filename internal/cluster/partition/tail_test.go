package partition

import (
	"errors"
	"slices"
	"testing"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/state"
)

func TestATailNoticesEachRecordThatACommitLacks(t *testing.T) {
	var records []*fetch.Record
	for number := range int64(2) {
		rows := []state.Row{{ID: state.ID{Key: "a"}, Value: "1", State: "s"}, {ID: state.ID{Key: "b"}, Value: "2"}, {ID: state.ID{Key: "c"}}}
		batch := state.Batch{Changes: []state.Change{{Table: "t", Rows: rows}}, Checkpoint: state.Checkpoint{Number: number + 1, Records: 3}}
		if err := changelog.Encode(&batch, func(key, value []byte) {
			records = append(records, &fetch.Record{Key: key, Value: value, Offset: int64(len(records)) + number}) // A marker lies between them.
		}); err != nil {
			t.Fatal(err)
		}
	}
	read := func(records []*fetch.Record) (Stretch, error) {
		b := commitBuilder{keep: func(_ int32, _, key string) bool { return key != "b" }}
		for _, r := range records {
			if err := b.add(r); err != nil {
				return b.done, err
			}
		}
		return b.done, nil
	}
	want := []state.Row{{ID: state.ID{Key: "a"}, Value: "1"}, {ID: state.ID{Key: "c"}}}
	if s, err := read(records); err != nil || len(s.Commits) != 2 || s.Next != 9 || !slices.Equal(s.Commits[1].Rows["t"], want) {
		t.Errorf("got %+v, %v", s, err)
	}
	for i := range len(records) - 1 { // Compaction always keeps the last checkpoint.
		if _, err := read(slices.Delete(slices.Clone(records), i, i+1)); !errors.Is(err, ErrGap) {
			t.Errorf("without record %d: %v", i, err)
		}
	}
}
