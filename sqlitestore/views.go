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

func remakeViews(c *sqlite.Conn, tables catalog) error {
	var sql strings.Builder
	q := c.Query(`SELECT name FROM sqlite_schema WHERE type = 'view'`)
	for q.Next() {
		fmt.Fprintf(&sql, "DROP VIEW %s;\n", sqlname.Quote(string(q.Bytes(0))))
	}
	if err := q.Done(); err != nil {
		return err
	}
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
		fmt.Fprintf(&sql, "CREATE VIEW %s AS SELECT\n  %s\nFROM %s r WHERE r.value <> '';\n",
			sqlname.Quote(taken.Claim(name)), strings.Join(t.viewColumns(), ",\n  "), sqlname.Quote(rowsName(t.number)))
	}
	return c.Exec(sql.String())
}

// maxViewFields keeps a view under SQLite's limit of 2,000 columns.
const maxViewFields = 1990

func (t *table) viewColumns() []string {
	var columns []string
	taken := sqlname.Taken{}
	add := func(name, sql string) { columns = append(columns, sql+" AS "+sqlname.Quote(taken.Claim(name))) }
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
