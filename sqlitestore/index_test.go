package sqlitestore

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/edge/edge/state"
)

func TestLookupReadsOnlyItsRows(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{Memory: 2 << 20})
	ok(s.Apply(generation(1, 20_000)))
	ok(s.SetTables([]state.Table{{Name: "hourly", Index: []string{"text"}}}))
	ok(s.Close())

	f := &faraway{data: must(os.ReadFile(path)), fetched: map[int64]bool{}}
	rows := must(open(t, tempPath(t), nil, Options{ReadOnly: true, Source: f}).Lookup("hourly", "text", fmt.Sprintf("%060d", 12_345), Filter{}, 10))
	if len(rows) != 1 || rows[0].ID != keyID(12_345) || len(f.fetched) > 12 {
		t.Fatalf("%d rows from %d pages", len(rows), len(f.fetched))
	}
}

func TestSumFindsAnIndexThatLacksARow(t *testing.T) {
	s := open(t, tempPath(t), []state.Table{{Name: "hourly", Index: []string{"n"}}}, Options{})
	ok(s.Apply(generation(1, 100)))
	must(s.Sum())
	ok(s.writer.Exec(fmt.Sprintf(`DELETE FROM %q WHERE CAST(key AS BLOB) > x'%x'`, rowsName(s.tables[indexName("hourly", "n")].number), entryID(0, keyID(98)).Key)))
	s.readers.refresh()
	if _, err := s.Sum(); !errors.Is(err, ErrCorrupt) {
		t.Fatal(err)
	}
}
