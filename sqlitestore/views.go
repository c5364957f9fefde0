package sqlitestore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/sqlname"
)

// Views are for people with sqlite3, or any other SQLite: edge never reads
// them, and they use only the functions that old versions have too.
//
// Every connection holds every view in memory, parsed, at some kilobytes a field.
// So the view of a table that has never had a row only names its columns.

// remakeViews brings the views in line with the tables.
func remakeViews(c *sqlite.Conn, tables catalog) error {
	stale := map[string]string{} // names, by the statements that made them
	q := c.QueryOnce(`SELECT sql, name FROM sqlite_schema WHERE type = 'view'`)
	for q.Next() {
		stale[string(q.Bytes(0))] = string(q.Bytes(1))
	}
	if err := q.Done(); err != nil {
		return err
	}
	var script []string
	taken := sqlname.Taken{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		t := tables[name]
		if t.Hidden {
			continue
		}
		name = cmp.Or(t.View, name)
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "sqlite_") || strings.HasPrefix(lower, "edge.") {
			name = "_" + name
		}
		create := fmt.Sprintf("CREATE VIEW %s AS SELECT\n  %s\n%s", sqlname.Quote(taken.Claim(name)), strings.Join(t.viewColumns(), ",\n  "), t.viewRows())
		if _, exists := stale[create]; !exists {
			script = append(script, create)
		}
		delete(stale, create)
	}
	for _, name := range stale {
		script = slices.Insert(script, 0, "DROP VIEW "+sqlname.Quote(name))
	}
	return c.Exec(strings.Join(script, ";"))
}

func (t *table) viewRows() string {
	if t.unused {
		return "WHERE 0"
	}
	return "FROM " + sqlname.Quote(rowsName(t.number)) + " r WHERE r.value <> ''"
}

// maxViewFields keeps a view under SQLite's limit of 2,000 columns.
const maxViewFields = 1990

func (t *table) viewColumns() []string {
	var columns []string
	taken := sqlname.Taken{}
	add := func(name, sql string) {
		if t.unused {
			sql = "NULL"
		}
		columns = append(columns, sql+" AS "+sqlname.Quote(taken.Claim(name)))
	}
	add("key", "r.key")
	if t.Windowed {
		add("window_start", `strftime('%Y-%m-%dT%H:%M:%fZ', r."window" / 1000.0, 'unixepoch')`)
		add("window_end", `strftime('%Y-%m-%dT%H:%M:%fZ', r.time / 1000.0, 'unixepoch')`)
	}
	if t.Fields == nil || len(t.Fields) > maxViewFields {
		add("value", "r.value")
		return columns
	}
	for _, field := range t.Fields {
		add(field, fieldSQL(field))
	}
	return columns
}

// fieldSQL reads a field of r.value.
func fieldSQL(field string) string {
	if field == "" || strings.ContainsFunc(field, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		// Versions of SQLite disagree on how a path spells these.
		return fmt.Sprintf(`(SELECT j.value FROM json_each(r.value) j WHERE j.key = CAST(x'%x' AS TEXT))`, field)
	}
	path := `'$."` + strings.ReplaceAll(field, "'", "''") + `"'`
	plain := "json_extract(r.value, " + path + ")"
	// A number that a REAL would round shows as its digits. With a second
	// path, which finds nothing, json_extract gives them as [DIGITS,null].
	digits := "trim(json_extract(r.value, " + path + ", '$[0]'), '[],nul')"
	return fmt.Sprintf("CASE WHEN typeof(%s) = 'real' AND length(%s) > 16 THEN %[2]s ELSE %[1]s END", plain, digits)
}
