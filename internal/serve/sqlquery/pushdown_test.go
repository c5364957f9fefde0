package sqlquery

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

var (
	keys   = []string{"", "a", "A", "ab", "a ", "b", "7", "07", "7.0", "7.5", "-1", "10", "é"}
	fields = []string{`null`, `7`, `7.5`, `10`, `-1`, `0`, `"7"`, `"07"`, `"7.5"`, `"a"`, `"A"`, `""`, `"é"`}
	// spellings are times on and between the windows' bounds, and what they mean.
	spellings = map[string]float64{
		"2024-10-04": 0, "2024-10": -3 * 24 * hour, "2025": 89 * 24 * hour, "2024-10-04T01": hour,
		"2024-10-04T01:00:00Z": hour, "2024-10-04 02:00:00": 2 * hour, "2024-10-04T02:00:00.000Z": 2 * hour,
		"2024-10-04T04:00+01:00": 3 * hour, "2024-10-04T01:30": 1.5 * hour,
		"2024-10-04T01:00:00.0005Z": hour + 0.5, "2024-10-04T01:59:59.9995Z": 2*hour - 0.5,
	}
)

func init() {
	meaning := func(text string) float64 {
		if at, ok := spellings[text]; ok {
			return day0 + at
		}
		at, _ := time.Parse(time.RFC3339, text)
		return float64(at.UnixMilli())
	}
	sqlite.MustRegisterCollationUtf8("oracle_time", func(a, b string) int { return int(2 * max(-1, min(1, meaning(a)-meaning(b)))) })
}

// generator writes random rows and statements.
type generator struct{ *rand.Rand }

func (g generator) of(choices ...string) string { return choices[g.IntN(len(choices))] }

// load puts the same random rows into s and into plain SQLite.
func (g generator) load(t *testing.T, s *stores) *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	check(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	// It scans: its own indexes don't always agree with its scans where affinities differ.
	_, err = db.Exec("PRAGMA automatic_index = OFF")
	check(t, err)
	for _, name := range []string{"people", "hourly", "visits"} {
		windows, bounds := 4, "window_start, window_end,"
		if name == "people" {
			windows, bounds = 1, ""
		}
		_, err = db.Exec(fmt.Sprintf(`CREATE TABLE all_%s(key TEXT, window_start TEXT COLLATE oracle_time, window_end TEXT COLLATE oracle_time, x, y);
			CREATE VIEW %[1]s AS SELECT key, %s +x AS x, +y AS y FROM all_%[1]s`, name, bounds))
		check(t, err)
		for w := range int64(windows) {
			for _, key := range keys {
				if g.IntN(3) == 0 {
					continue
				}
				row := plain(key, fmt.Sprintf(`{"x":%s,"y":%s}`, g.of(fields...), g.of(fields...)))
				switch name {
				case "hourly":
					row.Window, row.Time = day0+w*hour, day0+(w+1)*hour
				case "visits":
					row.Window, row.Time = day0+w*hour, day0+(w+g.Int64N(3))*hour
				}
				s.put(name, row)
				_, err = db.Exec(`INSERT INTO all_`+name+` VALUES (?1, ?2, ?3, ?4 ->> 'x', ?4 ->> 'y')`, key, eventtime.Format(row.Window), eventtime.Format(row.Time), row.Value)
				check(t, err)
			}
		}
	}
	return db
}

func (g generator) constant() string {
	return g.of("'"+g.of(keys...)+"'", "'"+g.of(keys...)+"'", "'"+g.of(keys...)+"'", g.of("7", "7.0", "7.5", "10", "-1", "NULL", "x'61'", "CAST('7' AS INTEGER)", "CAST(7 AS TEXT)"))
}

func (g generator) time() string {
	var all []string
	for text := range spellings {
		all = append(all, "'"+text+"'")
	}
	slices.Sort(all)
	return g.of(append(all, "NULL", "datetime('2024-10-04', '+2 hours')")...)
}

// condition is on the table a, and may compare it with b. A table's alias is p if it has no windows.
func (g generator) condition(a, b string, depth int) string {
	op := g.of("=", "=", "=", "=", "<", "<=", ">", ">=", "<>", "IS")
	column, other := a+"."+g.of("key", "key", "x"), g.constant
	if b != "" && g.IntN(3) > 0 {
		other = func() string {
			return g.of(b+".key", b+".key", b+".y", b+".y", "CAST("+b+".y AS REAL)", b+".key || ''")
		}
	}
	if a[0] != 'p' && g.IntN(5) < 2 {
		column, other = a+"."+g.of("window_start", "window_end"), g.time
		if b != "" && b[0] != 'p' && g.IntN(3) > 0 {
			other = func() string { return b + "." + g.of("window_start", "window_end") }
		}
	}
	switch n := g.IntN(20); {
	case n < 8 && depth > 0:
		return "(" + g.condition(a, b, depth-1) + g.of(" AND ", " AND ", " OR ") + g.condition(a, b, depth-1) + ")"
	case n == 8:
		return fmt.Sprintf("%s BETWEEN %s AND %s", column, other(), other())
	case n == 9 || n == 10:
		return fmt.Sprintf("%s %s (%s, %s, %s)", column, g.of("IN", "IN", "NOT IN"), other(), other(), other())
	case n == 11:
		return fmt.Sprintf("%s.%s IN (SELECT %s FROM people)", a, g.of("key", "x"), g.of("key", "x", "CAST(x AS INTEGER)", "key COLLATE NOCASE"))
	case n == 12:
		return fmt.Sprintf("(%s.key, %[1]s.x) IN (SELECT %s, y FROM hourly)", a, g.of("key", "x", "CAST(x AS INTEGER)", "key COLLATE NOCASE"))
	case n == 13:
		return a + ".key " + g.of("LIKE 'a%'", "GLOB 'a*'", "GLOB '7*'", "LIKE '7_'", "GLOB '-*'")
	case n == 14:
		return fmt.Sprintf("%s %s %s COLLATE %s", column, op, other(), g.of("NOCASE", "BINARY"))
	case n == 15:
		return other() + " " + op + " " + column
	}
	return column + " " + op + " " + other()
}

// statement returns a query, and whether it fixes the order of its rows.
func (g generator) statement() (string, bool) {
	first, second := g.of("people", "hourly", "visits"), g.of("people", "hourly", "visits")
	a, b := first[:1]+"1", second[:1]+"2"
	from, where := first+" "+a, g.condition(a, "", 2)
	switch g.IntN(6) {
	case 0:
		order := g.of("key", "key DESC", "key COLLATE NOCASE, key")
		if first != "people" {
			order = g.of("window_start, key", "key, window_start", "window_start DESC, key", "window_end, key, window_start")
		}
		return fmt.Sprintf("SELECT * FROM %s WHERE %s ORDER BY %s LIMIT 9", from, where, order), true
	case 1:
		return fmt.Sprintf("SELECT %s, count(*) FROM %s WHERE %s GROUP BY 1", g.of("key", "x", "instr(key, x)", "replace(key, x, y)", "trim(key, y)", "ltrim(x, key)", "rtrim(key, x)"), from, where), false
	case 2:
		return fmt.Sprintf("SELECT *, (SELECT count(*) FROM %s %s WHERE %s) FROM %s", second, b, g.condition(b, a, 2), from), false
	}
	return fmt.Sprintf("SELECT %s * FROM %s %s JOIN %s %s ON %s WHERE %s", g.of("", "", "DISTINCT"), from, g.of("", "", "CROSS", "LEFT", "FULL"), second, b, g.condition(b, a, 2), g.of("true", "true", where)), false
}

func oracle(t *testing.T, db *sql.DB, statement string) (lines []string) {
	rows, err := db.Query(statement)
	check(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	check(t, err)
	for rows.Next() {
		cells, pointers, values := make([]any, len(columns)), []any{}, make([]value.Value, len(columns))
		for i := range cells {
			pointers = append(pointers, &cells[i])
		}
		check(t, rows.Scan(pointers...))
		for i, cell := range cells {
			switch v := cell.(type) {
			case int64:
				values[i] = value.Int(v)
			case float64:
				values[i] = value.Float(v)
			case string:
				values[i] = value.Text(v)
			}
		}
		lines = append(lines, value.List(values).String())
	}
	check(t, rows.Err())
	return lines
}

func TestPushdownNeverChangesTheAnswer(t *testing.T) {
	filled := 0
	const seeds, statements = 4, 250
	for seed := range uint64(seeds) {
		g, s := generator{rand.New(rand.NewPCG(seed, 1))}, newStores(t, Limits{Time: time.Minute})
		db := g.load(t, s)
		for range statements {
			statement, ordered := g.statement()
			a, err := s.Query(t.Context(), s.request(statement))
			if err != nil {
				t.Errorf("seed %d: %s: %v", seed, statement, err)
				continue
			}
			got, want := rowsOf(a), oracle(t, db, statement)
			if !ordered {
				slices.Sort(got)
				slices.Sort(want)
			}
			if !slices.Equal(got, want) {
				t.Errorf("seed %d: %s\n got %d %.200s\nwant %d %.200s", seed, statement, len(got), strings.Join(got, " "), len(want), strings.Join(want, " "))
			}
			filled += min(len(want), 1)
		}
	}
	if filled < seeds*statements/2 {
		t.Errorf("only %d answers have rows", filled)
	}
}

func TestReadsOnlyWhatItNeeds(t *testing.T) {
	s := newStores(t, Limits{Time: time.Minute})
	var people, hourly []state.Row
	for i := range 3000 {
		people = append(people, plain(fmt.Sprint(i), fmt.Sprintf(`{"x":%d,"y":%d}`, i, i%1000)))
		w := day0 + int64(i/300)*hour
		hourly = append(hourly, state.Row{ID: state.ID{Window: w, Key: fmt.Sprint(i % 300)}, Time: w + hour, Value: `{"x":1}`})
	}
	s.put("people", people...)
	s.put("hourly", hourly...)
	for _, c := range []struct {
		from               string
		count, scans, rows int // the last two at most
	}{
		{`people WHERE key = '7'`, 1, 1, 1},
		{`people WHERE key = 7`, 1, 1, 1},
		{`people WHERE key IN ('1', 2, 'none')`, 2, 1, 2},
		{`people WHERE key GLOB '299*' AND key BETWEEN '299' AND '2999'`, 11, 1, 11},
		{`(SELECT * FROM hourly ORDER BY window_start, key LIMIT 5)`, 5, 1, 5},
		{`hourly WHERE window_start >= '2024-10-04T08:00:00Z'`, 600, 1, 600},
		{`hourly WHERE key = '7' AND window_end BETWEEN '2024-10-04 01:00' AND '2024-10-04 02:00'`, 2, 1, 2},
		{`hourly h JOIN people p USING (key) WHERE h.key = '7'`, 10, 11, 20},
		{`people p JOIN hourly h USING (key) WHERE p.x < 3`, 30, 4, 3030},
		{`hourly h JOIN people p USING (key)`, 3000, 150, 12000},
		{`people a JOIN people b ON b.key = a.y`, 3000, 150, 12000},
		{`people a JOIN people b ON b.key = CAST(a.y AS INTEGER)`, 3000, 4, 9000},
		{`people a LEFT JOIN people b ON a.x = b.y`, 5000, 4, 9000},
		{`hourly a JOIN hourly b ON a.key = b.key AND a.window_end = b.window_start`, 2700, 150, 12000},
		{`people a WHERE EXISTS (SELECT 1 FROM people b WHERE b.y = a.x)`, 1000, 150, 15000},
	} {
		s.want(t, "SELECT count(*) FROM "+c.from, fmt.Sprintf("[%d]", c.count))
		if s.scans > c.scans || s.yielded > c.rows {
			t.Errorf("%s: %d scans gave %d rows, want at most %d and %d", c.from, s.scans, s.yielded, c.scans, c.rows)
		}
	}
}
