package sqlitestore

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/edge/edge/state"
)

func keyID(i int) state.ID { return state.ID{Key: fmt.Sprintf("key-%07d", i)} }

// generation sets the first n rows of hourly, which are all that it has, to the batch's number.
func generation(number int64, n int) *state.Batch {
	b := &state.Batch{Changes: []state.Change{{Table: "hourly"}}, Checkpoint: state.Checkpoint{Number: number}}
	for i := range n {
		row := state.Row{ID: keyID(i), Time: number, Value: fmt.Sprintf(`{"n":%d,"text":"%060d"}`, number, i)}
		b.Changes[0].Rows = append(b.Changes[0].Rows, row)
		b.Checkpoint.Sum += row.Hash("hourly")
	}
	return b
}

func expectWhole(t *testing.T, path string, number int64) {
	t.Helper()
	s := open(t, path, nil, Options{ReadOnly: true})
	if c := s.Checkpoint(); c.Number != number || c.Sum != must(s.Sum()) {
		t.Fatalf("want a whole file at checkpoint %d, got %+v", number, c)
	}
	ok(s.Close())
}

func TestFileTrailsUntilTimeOrMemoryRunsOut(t *testing.T) {
	path, now := tempPath(t), time.Now()
	s := open(t, path, testTables, Options{Memory: 2 << 20})
	s.now = func() time.Time { return now }
	ok(s.Apply(generation(1, 10)))
	expectWhole(t, path, 0)
	now = now.Add(maxTrail)
	ok(s.Apply(generation(2, 10)))
	expectWhole(t, path, 2)
	ok(s.Apply(generation(3, 8000)))
	expectWhole(t, path, 3)
}

func TestPastWindowsDoNotWaitInMemory(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{Memory: 256 << 20})
	for number := range int64(3) {
		ok(s.Apply(generation(number+1, leastFlush)))
	}
	expectWhole(t, path, 0)
	next := generation(4, leastFlush)
	row := state.Row{ID: state.ID{Window: 60_000, Key: "k"}, Time: 120_000, Value: "{}"}
	ok(s.Apply(next))
	next.Changes[0].Rows, next.Checkpoint.Number = []state.Row{row}, 5
	next.Checkpoint.Sum += row.Hash("hourly")
	ok(s.Apply(next))
	expectWhole(t, path, 5)
}

func TestPastWindowsLeaveTheCache(t *testing.T) {
	s := open(t, tempPath(t), testTables, Options{Memory: 256 << 20})
	const keys = 100
	for minute := range int64(20) {
		b := generation(minute+1, keys)
		for i := range b.Changes[0].Rows {
			b.Changes[0].Rows[i].Window = minute * 60_000
		}
		ok(s.Apply(b))
		ok(s.Flush())
	}
	if rows := s.cache.young.Len() + s.cache.old.Len(); rows != keys {
		t.Errorf("the cache has %d rows, and the open window %d", rows, keys)
	}
}

func TestSmallerBudgetTakesEffectAtOnce(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{Memory: 64 << 20})
	ok(s.Apply(generation(1, 8000)))
	expectWhole(t, path, 0)
	ok(s.SetMemory(2 << 20))
	expectWhole(t, path, 1)
	ok(s.Apply(generation(2, 8000)))
	expectWhole(t, path, 2)
	if sum := must(s.Sum()); sum != s.Checkpoint().Sum {
		t.Error("the new readers see other rows")
	}
}

func TestGetKeepsNoBorrowedKey(t *testing.T) {
	s := open(t, tempPath(t), testTables, Options{Memory: 2 << 20})
	ok(s.Apply(generation(1, 5000)))
	for _, from := range []string{"the file", "the cache"} {
		key := []byte(keyID(7).Key)
		row, _, err := s.Get("hourly", state.ID{Key: unsafe.String(&key[0], len(key))})
		clear(key)
		if err != nil || row.ID != keyID(7) {
			t.Errorf("from %s: %q, %v", from, row.Key, err)
		}
	}
}

func TestFullDisk(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{Memory: 2 << 20})
	ok(s.writer.Exec("PRAGMA max_page_count=20"))
	if err := s.Apply(generation(1, 8000)); err == nil || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "full") {
		t.Fatal(err)
	}
	if n := must(s.Count("hourly", Filter{Prefix: "key"})); n != 8000 {
		t.Fatalf("%d rows after a failed flush", n)
	}
	expectWhole(t, path, 0)
	ok(s.writer.Exec("PRAGMA max_page_count=100000"))
	ok(s.Flush())
	expectWhole(t, path, 1)
}

func TestUnfinished(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{})
	ok(s.Load(generation(1, 10).Changes))
	_, frozen := s.Freeze()
	ok(s.Close())
	_, _, read := s.Get("hourly", keyID(1))
	if _, opened := Open(path, nil, Options{}); !errors.Is(frozen, ErrUnfinished) || !errors.Is(opened, ErrUnfinished) || !errors.Is(read, ErrClosed) {
		t.Fatal(frozen, opened, read)
	}
	ok(Remove(path))
	ok(open(t, path, testTables, Options{}).Close())
}

func TestDamage(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{})
	ok(s.Apply(generation(1, 500)))
	ok(s.Close())
	sound := must(os.ReadFile(path))
	swap := func(from, to string) []byte { return bytes.ReplaceAll(sound, []byte(from), []byte(to)) }
	newer := bytes.Clone(sound)
	newer[63]++
	for name, data := range map[string][]byte{
		"value": swap(`000250"`, `000251"`), "checkpoint": swap(`"number":1`, `"number":2`), "table": swap("hourly", "hourlz"),
		"cut": sound[:len(sound)-pageSize], "torn": sound[:len(sound)-9], "junk": bytes.Repeat([]byte("x"), pageSize), "newer": newer,
	} {
		path, want := tempPath(t), ErrCorrupt
		if name == "newer" {
			want = ErrNewerFormat
		}
		ok(os.WriteFile(path, data, 0o600))
		s, err := Open(path, testTables, Options{})
		if err == nil {
			_, _, err = s.Get("hourly", keyID(250))
			ok(s.Close())
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestImageAndReadsBesideTheWriter(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{Memory: 2 << 20})
	ok(s.Apply(generation(1, 5000)))
	image := must(s.Freeze())
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for seen := int64(0); seen < 16; {
				row, _, err := s.Get("hourly", keyID(4999))
				rows := must(s.Scan("hourly", keyID(2000), state.End, 200))
				if err != nil || row.Time < seen || len(rows) != 200 || rows[0].Time < row.Time || rows[0].Time != rows[199].Time {
					t.Errorf("a read went back, or saw half a batch: %v", err)
					return
				}
				seen = rows[0].Time
				runtime.Gosched()
			}
		})
	}
	for n := range int64(15) {
		ok(s.Apply(generation(n+2, 5000)))
	}
	wg.Wait()
	expectWhole(t, saveImage(t, image), 1)
	held := fileSize(path + "-wal")
	ok(image.Close())
	ok(s.Apply(generation(17, 5000)))
	if after := fileSize(path + "-wal"); held <= logLimit || after > logLimit {
		t.Fatalf("the WAL went from %d to %d bytes", held, after)
	}
}

func TestViews(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0.sqlite")
	table := state.Table{Name: `a"; --`, Windowed: true, Fields: []string{"gone"}}
	s := open(t, path, []state.Table{table, {Name: `A"; --`}, {Name: "sqlite_x"}}, Options{})
	value := `{"key":"k","it's.x":1.5,"q\"":2,"big":123456789012345678901234,"id":9007199254740993}`
	row := state.Row{ID: state.ID{Window: 1442019600001, Key: "#en"}, Time: 1442023200999, Value: value}
	ok(s.Apply(&state.Batch{Changes: []state.Change{{Table: table.Name, Rows: []state.Row{row}}}}))
	ok(s.Close())
	table.Fields = []string{"key", "it's.x", `q"`, "big", "id"}
	ok(open(t, path, []state.Table{table}, Options{}).Close())

	db := must(sql.Open("sqlite", path))
	defer db.Close()
	var got string
	ok(db.QueryRow(`SELECT concat_ws(' ', window_start, window_end, key_, "it's.x", "q""", big, id) FROM "a""; --_" WHERE key = '#en'`).Scan(&got))
	if got != "2015-09-12T01:00:00.001Z 2015-09-12T02:00:00.999Z k 1.5 2 123456789012345678901234 9007199254740993" {
		t.Fatal(got)
	}
}

func BenchmarkGet(b *testing.B) {
	const n = 100_000
	path, batch := filepath.Join(b.TempDir(), "0.sqlite"), generation(1, n)
	s := open(b, path, testTables, Options{Memory: 8 << 20})
	ok(s.Apply(batch))
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	plain := must(db.Prepare(s.tables["hourly"].sql.get))
	defer plain.Close()
	get := func(id state.ID) error { _, _, err := s.Get("hourly", id); return err }
	run := func(name string, keys int, get func(state.ID) error) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i = (i + 7919) % keys {
				ok(get(batch.Changes[0].Rows[i].ID))
			}
		})
	}
	run("hot", 1000, get)
	run("cold", n, get)
	run("database-sql", n, func(id state.ID) error {
		var r state.Row
		return plain.QueryRow(id.Window, id.Key).Scan(&r.Window, &r.Key, &r.Time, &r.Value, &r.State, new(int64))
	})
}

func BenchmarkApplyAndFlush(b *testing.B) {
	s, batch := open(b, tempPath(b), testTables, Options{}), generation(1, 20_000)
	rows := batch.Changes[0].Rows
	for b.Loop() {
		for i := range rows {
			rows[i].Window++
		}
		ok(s.Apply(batch))
		ok(s.Flush())
	}
	b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
}
