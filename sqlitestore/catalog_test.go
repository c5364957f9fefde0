package sqlitestore

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/state"
)

// ask returns one value, as another program that opens the file sees it.
func ask(path, query string) (answer string) {
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	ok(db.QueryRow(query).Scan(&answer))
	return answer
}

func change(table string, rows ...state.Row) *state.Batch {
	return &state.Batch{Changes: []state.Change{{Table: table, Rows: rows}}}
}

func TestTablesChangeWhileOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0.sqlite")
	s := open(t, path, []state.Table{{Name: "a"}}, Options{})
	expect := func(views, tables string) {
		t.Helper()
		ok(s.Flush())
		var names []string
		for _, table := range open(t, path, nil, Options{ReadOnly: true}).Tables() {
			names = append(names, table.Name)
		}
		shown := ask(path, `SELECT coalesce(group_concat(name, ' ' ORDER BY name), '') FROM sqlite_schema WHERE type = 'view'`)
		if shown != views || strings.Join(names, " ") != tables {
			t.Fatalf("views %q and tables %q, want %q and %q", shown, names, views, tables)
		}
	}
	row := state.Row{ID: state.ID{Key: "k"}, Value: "1"}
	ok(s.Apply(change("a", row)))
	ok(s.SetTables([]state.Table{{Name: "a", View: "b"}, {Name: "a2", Hidden: true}}))
	expect("b", "a a2")

	ok(s.Apply(change("a2", state.Row{ID: row.ID, Value: "2"})))
	ok(s.SetTables([]state.Table{{Name: "a2", View: "b"}}))
	expect("b", "a a2")
	if got := ask(path, "SELECT value FROM b"); got != "2" {
		t.Fatalf("the view shows %s after the switch", got)
	}

	ok(s.Apply(change("a", state.Row{ID: row.ID})))
	expect("b", "a2")
	ok(s.SetTables([]state.Table{{Name: "a2", View: "b"}, {Name: "c"}}))
	expect("b c", "a2 c")
	if n := ask(path, `SELECT count(*) FROM "edge.tables"`); n != "2" || len(must(s.Select("c", Filter{}, 1))) > 0 {
		t.Fatalf("the new table isn't empty, or didn't take the dropped one's place: %s places", n)
	}
}

func TestScrubLeavesNoDeletedBytes(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, testTables, Options{})
	onDisk := func() bool {
		return bytes.Contains(append(must(os.ReadFile(path)), must(os.ReadFile(path+"-wal"))...), []byte("secret"))
	}
	for _, imaged := range []bool{false, true} {
		ok(s.Apply(generation(1, 3000)))
		id := state.ID{Key: keyID(1500).Key + "secret"}
		for _, value := range []string{strings.Repeat("secret", 2000), "a secret"} {
			ok(s.Apply(change("visits", state.Row{ID: id, Value: value})))
			ok(s.Apply(change("hourly", state.Row{ID: id, Value: value})))
			ok(s.Flush())
		}
		image := must(s.Freeze())
		if !imaged {
			ok(image.Close())
		}
		ok(s.Apply(change("visits", state.Row{ID: id})))
		ok(s.Apply(change("hourly", state.Row{ID: id})))
		ok(s.Flush())
		before := onDisk()
		ok(s.Scrub())
		ok(image.Close())
		if after := onDisk(); !before || after || must(s.Count("hourly", Filter{Prefix: "key"})) != 3000 {
			t.Fatalf("with an image %v: on disk before %v, after %v, or rows were lost", imaged, before, after)
		}
	}
}
