package sqlquery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

func TestColumns(t *testing.T) {
	s := newStores(t, Limits{})
	s.put("odd", plain("k\xff\x00", `{"key":"inner","say \"hi\"":true,"order":[1,{"a":2}],"é.x":"007","true":null}`))
	s.put("raw", plain("a", `{"tags":["x","y"],"n":1}`), plain("b", `"text"`))
	s.put("totals", plain("old", `{"total":5,"mean":5}`))
	s.put("hourly", state.Row{ID: state.ID{Window: day0, Key: "a"}, Time: day0 + hour, Value: `{"x":1,"y":2}`})
	for _, c := range []struct{ sql, columns, rows string }{
		{`SELECT hex(key) k, key_, "say ""hi""", "order", "é.x", "true" FROM odd`, `k|key_|say "hi"|order|é.x|true`, `["6BFF00","inner",1,"[1,{\"a\":2}]","007",null]`},
		{`SELECT * FROM RAW`, "key|value", `["a","{\"tags\":[\"x\",\"y\"],\"n\":1}"] ["b","\"text\""]`},
		{`SELECT r.key, j.value FROM raw r, json_each(r.value, '$.tags') j`, "key|value", `["a","x"] ["a","y"]`},
		{`SELECT count(*) n FROM raw, json_tree(raw.value); -- done`, "n", `[6]`},
		{`SELECT *, mean / 2 half FROM totals;;`, "key|n|total|mean|half", `["old",0,5,5,2.5]`},
		{`SELECT * FROM hourly`, "key|window_start|window_end|x|y", `["a","2024-10-04T00:00:00.000Z","2024-10-04T01:00:00.000Z",1,2]`},
		{`SELECT date(window_start) d, unixepoch(window_end) e FROM hourly`, "d|e", `["2024-10-04",1728003600]`},
		{`SELECT x FROM hourly WHERE window_start = '2024-10-04T02:00+02:00' AND window_end > datetime('2024-10-04') AND window_end <= '2024-10-04T01:00:00Z'`, "x", `[1]`},
		{`SELECT date(w) d FROM (SELECT 'all' w FROM hourly UNION SELECT window_start FROM hourly) ORDER BY d`, "d", `[null] ["2024-10-04"]`},
		{`SELECT x'00ff' b, ';' c`, "b|c", `["AP8=",";"]`},
	} {
		if got := strings.Join(s.want(t, c.sql, c.rows).Columns, "|"); got != c.columns {
			t.Errorf("%s has the columns %s, want %s", c.sql, got, c.columns)
		}
	}

	r := s.request(`SELECT ?, ?, ?, ? ->> 0, count(*) FROM raw WHERE key = ?`)
	r.Params = slices.Collect(value.Trusted(`[9007199254740993, 0.1, null, ["'"], "a"]`).Items())
	a, err := s.Query(t.Context(), r)
	check(t, err)
	if got := rowsOf(a)[0]; got != `[9007199254740993,0.1,null,"'",1]` {
		t.Errorf("with parameters: %s", got)
	}
}

func TestNumbersAreExact(t *testing.T) {
	for _, c := range []struct{ numbers, sql, rows, warning string }{
		{"9223372036854775807 -9223372036854775808 9007199254740993", "x", "[9223372036854775807] [-9223372036854775808] [9007199254740993]", ""},
		{"0.1 0.2 19.99", "sum(x), total(x), avg(x), sum(DISTINCT x)", "[20.29,20.29,6.763333333333334,20.29]", ""},
		{"0.1 0.2 0.7", "sum(x) OVER (ORDER BY key ROWS 1 PRECEDING)", "[0.1] [0.3] [0.9]", ""},
		{"0.5 0.5 null", "sum(x) / 2, avg(x), typeof(sum(1))", `[0.5,0.5,"integer"]`, ""},
		{"null", "sum(x), total(x), avg(x), round(x)", "[null,0,null,null]", ""},
		{`"0.10" "0.20"`, "sum(x)", "[0.3]", ""},
		{"2.675 1.005 -2.5", "round(x, 2), round(x)", "[2.68,3] [1.01,1] [-2.5,-3]", ""},
		{"9007199254740993", "round(x), total(x)", "[9007199254740993,9007199254740993]", ""},
		{"9223372036854775807 9223372036854775807", "sum(x)", "[18446744073709551614]", "A sum has"},
		{"12345678901234567890.01 0.01", "sum(x), max(x), min(x)", "[12345678901234567890.02,12345678901234567890.01,0.01]", "several"},
		{"12345678901234567890.01 1000000", "sum(x), max(x), min(x)", "[12345678901235567890.01,12345678901234567890.01,1000000]", "people.x has"},
		{"0.1 0.10000000000000000001", "x", "[0.1] [0.1]", "are rounded"},
		{"18446744073709551616 18446744073709551617", "x", "", "several"},
		{"9223372036854775807", "x * 4", "[36893488147419103000]", "beyond 64 bits"},
		{"1e400", "x", "[1e400]", "people.x has"},
	} {
		s := newStores(t, Limits{})
		for i, n := range strings.Fields(c.numbers) {
			s.put("people", plain(fmt.Sprint(i), `{"x":`+n+`}`))
		}
		sql := "SELECT " + c.sql + " FROM people"
		if c.warning != "several" {
			if got := strings.Join(s.want(t, sql, c.rows).Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("%s of %s warns %q, want %q", c.sql, c.numbers, got, c.warning)
			}
			continue
		}
		s.refuses(t, sql, Invalid, "long_numbers=text")
		r := s.request("SELECT count(DISTINCT x), sum(x) FROM people")
		r.LongAsText = true
		a, err := s.Query(t.Context(), r)
		check(t, err)
		var total value.Sum
		for n := range strings.FieldsSeq(c.numbers) {
			total.Add(value.Text(n))
		}
		if got, want := rowsOf(a)[0], fmt.Sprintf(`[2,"%s"]`, total.Value()); got != want {
			t.Errorf("as text: got %s, want %s", got, want)
		}
	}

	s := newStores(t, Limits{})
	s.put("people", plain("a", `{"x":-20000000000000000001}`), plain("b", `{"x":3}`), plain("c", `{"x":1.23456789012345678901}`), plain("d", `{"x":"n/a"}`))
	s.put("raw", plain("a", `{"wei":20000000000000000001}`), plain("b", `{"wei":30000000000000000001}`))
	s.want(t, `SELECT x FROM people WHERE x < 5 ORDER BY x`, "[-20000000000000000001] [1.23456789012345678901] [3]")
	s.want(t, `SELECT sum(value ->> 'wei'), sum(value -> 'wei') FROM raw`, "[50000000000000000002,50000000000000000002]")
	r := s.request(`SELECT value ->> 'wei' FROM raw WHERE key = 'a'`)
	r.LongAsText = true
	if a, err := s.Query(t.Context(), r); err != nil || rowsOf(a)[0] != "[20000000000000000001]" {
		t.Errorf("long_numbers=text, within JSON: %v, %v", a, err)
	}
	s.refuses(t, `SELECT sum(x) FROM people`, Invalid, `"n/a" is not a number`)
	s.refuses(t, `SELECT 1e999`, Invalid, "infinite")
}

func TestReadsStoresAndNothingElse(t *testing.T) {
	s, dir := newStores(t, Limits{}), t.TempDir()
	s.put("secrets", plain("a", "1"))
	for _, sql := range []string{
		`INSERT INTO people VALUES (1, 2, 3)`, `UPDATE people SET x = 1`, `DELETE FROM people`, `DROP TABLE people`,
		`WITH t AS (SELECT 1) DELETE FROM people RETURNING *`, `ALTER TABLE people RENAME TO t`, `UPDATE sqlite_master SET sql = ''`,
		`CREATE TABLE t(x)`, `CREATE TEMP TABLE t AS SELECT 1`, `CREATE VIRTUAL TABLE t USING store(1)`,
		`ATTACH '` + dir + `/a' AS a`, `DETACH main`, `VACUUM`, `VACUUM INTO '` + dir + `/b'`, `ANALYZE`, `REINDEX`,
		`PRAGMA temp_store = FILE`, `PRAGMA table_list`, `PRAGMA hard_heap_limit = 1`, `BEGIN`, `SAVEPOINT a`, `EXPLAIN QUERY PLAN PRAGMA temp_store = FILE`,
	} {
		s.refuses(t, sql, Invalid, "read-only")
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("files were made: %v, %v", files, err)
	}
	for _, c := range []struct {
		sql   string
		kind  Kind
		words string
	}{
		{`SELECT 1; SELECT 2`, Invalid, "more than one statement"},
		{`SELECT 1;; /* */ PRAGMA temp_store = FILE`, Invalid, "more than one statement"},
		{`SELECT 1; nonsense`, Invalid, "more than one statement"},
		{"SELECT 1\x00; SELECT 2", Invalid, "NUL"},
		{` -- nothing`, Invalid, "no statement"},
		{`EXPLAIN SELECT 1`, Invalid, "QUERY PLAN"},
		{`SELECT * FROM sqlite_master`, Invalid, "not allowed"},
		{`SELECT count(*) FROM temp.sqlite_schema`, Invalid, "not allowed"},
		{`SELECT * FROM pragma_table_list`, Invalid, "not allowed"},
		{`SELECT * FROM sqlite_dbpage`, UnknownStore, "no store"},
		{`SELECT * FROM dbstat`, UnknownStore, "no store"},
		{`SELECT * FROM store`, UnknownStore, "no store"},
		{`SELECT load_extension('x')`, Invalid, "not allowed"},
		{`SELECT ?`, Invalid, "1 placeholders"},
		{"SELECT 1,\n  'é' FRM x", Invalid, `line 2, column 11: near "x"`},
		{`SELECT * FROM peeple`, UnknownStore, `did you mean "people"?`},
		{`SELECT * FROM sales`, UnknownStore, "is a stream"},
		{`SELECT t.totl FROM totals t`, Invalid, `did you mean "total"?`},
		{`SELECT "totl" FROM totals`, Invalid, `did you mean "total"?`},
		{`SELECT price FROM raw`, Invalid, `value ->> 'price'`},
		{`SELECT * FROM secrets`, Forbidden, "may not read"},
		{`SELECT (SELECT count(*) FROM main.secrets) FROM raw`, Forbidden, "may not read"},
		{`SELECT * FROM secret`, UnknownStore, "use one of"},
		{`SELECT * FROM hourly WHERE window_start > 1728000000000`, Invalid, `"1728000000000", which is not a time`},
		{`SELECT * FROM hourly WHERE window_end < 'yesterday'`, Invalid, "not a time"},
		{`SELECT '2024-10-04' COLLATE instant > '1728000000'`, Invalid, "not a time"},
	} {
		s.refuses(t, c.sql, c.kind, c.words)
	}
}

const forever = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `

func TestLimits(t *testing.T) {
	quick := newStores(t, Limits{Time: 30 * time.Millisecond, Concurrent: 10})
	quick.refuses(t, forever+`SELECT count(*) FROM n`, OverLimit, "time limit of 30ms")
	quick.refuses(t, forever+`SELECT i FROM n WHERE i < 3`, OverLimit, "time limit")
	for range quick.limits.Concurrent {
		quick.turns <- struct{}{} // Both have really ended, if all turns can be had.
	}
	quick.refuses(t, `SELECT 1`, Busy, "10 SQL statements at once")

	s := newStores(t, Limits{Time: time.Minute, Rows: 100, Answer: 1 << 20, Value: 1 << 16, Memory: 4 << 20})
	s.want(t, forever+`SELECT count(*) FROM (SELECT i FROM n LIMIT 200000)`, "[200000]")
	s.refuses(t, forever+`SELECT i FROM n`, OverLimit, "100 rows")
	s.refuses(t, forever+`SELECT hex(zeroblob(30000)) FROM n`, OverLimit, "answer is over the size limit of 1.0 MiB")
	s.refuses(t, `SELECT 'a' LIKE hex(zeroblob(200))`, OverLimit, "256 bytes")
	s.refuses(t, "SELECT 1"+strings.Repeat(" ", MaxStatement), OverLimit, "length limit")
	for _, sql := range []string{
		`SELECT zeroblob(2000000000)`, `SELECT randomblob(100000)`, `SELECT printf('%.*c', 2000000000, 'x')`, `SELECT format('%100000d', 1)`,
		`SELECT replace(hex(zeroblob(30000)), '0', hex(zeroblob(30000)))`,
		`WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT max(length(s)) FROM t`,
		forever + `SELECT group_concat(i) FROM (SELECT i FROM n LIMIT 50000)`,
		forever + `SELECT json_group_array(i) FROM (SELECT i FROM n LIMIT 50000)`,
	} {
		s.refuses(t, sql, OverLimit, "size limit of 64 KiB")
	}
	for i := range 30_000 {
		s.rows["people"] = append(s.rows["people"], plain(fmt.Sprintf("%05d", i), `{"x":1,"y":2}`))
	}
	for _, sql := range []string{
		forever + `SELECT i FROM n ORDER BY -i`,
		forever + `SELECT count(DISTINCT hex(zeroblob(200)) || i) FROM n`,
		forever + `SELECT json_group_array(hex(zeroblob(200))) FROM n`,
		forever + `SELECT sum(i) OVER (), hex(zeroblob(200)) FROM (SELECT i, hex(randomblob(200)) FROM n)`,
		`SELECT count(*) FROM people a JOIN people b ON a.x = b.y`,
	} {
		s.refuses(t, sql, OverLimit, "memory limit of 4.0 MiB")
	}
}

func TestEachStatementHasItsOwnMemory(t *testing.T) {
	e := newStores(t, Limits{Time: time.Minute, Memory: 2 << 20}).Engine
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			rows := []int{5_000, 500_000}[i%2]
			_, err := e.Query(t.Context(), Request{SQL: fmt.Sprintf(forever+`SELECT count(*) FROM (SELECT i FROM (SELECT i FROM n LIMIT %d) GROUP BY -i)`, rows), MayRead: func(string) bool { return false }})
			if greedy := i%2 == 1; greedy != (err != nil) {
				t.Errorf("sorting %d rows: %v", rows, err)
			}
		})
	}
	wg.Wait()
}

func TestFailedScanIsAnError(t *testing.T) {
	s, errLost := newStores(t, Limits{}), errors.New("partition 3 is away")
	for failAt := range 6 {
		r := s.request(`SELECT count(*) FROM people a JOIN people b ON a.x = b.x`)
		left := failAt
		r.Scan = func(context.Context, *plan.Node, query.Filter) iter.Seq2[state.Row, error] {
			return func(yield func(state.Row, error) bool) {
				for _, key := range []string{"a", "b"} {
					left--
					if left < 0 {
						yield(state.Row{}, errLost)
						return
					} else if !yield(plain(key, `{"x":1}`), nil) {
						return
					}
				}
			}
		}
		if a, err := s.Query(t.Context(), r); !errors.Is(err, errLost) {
			t.Errorf("failing at row %d: got %v, %v", failAt, a, err)
		}
	}
}

// FuzzQuery shows that any text gets an answer or an Error.
func FuzzQuery(f *testing.F) {
	for _, sql := range []string{`SELECT 1; --`, `SELECT sum(x), round(y, 1) FROM people GROUP BY key`, `SELECT * FROM hourly a, hourly b WHERE a.x = b.y AND a.window_end < '2025'`} {
		f.Add(sql)
	}
	s := newStores(f, Limits{Memory: 8 << 20})
	s.put("people", plain("a", `{"x":0.1,"y":7}`), plain("7", `{"x":"a"}`))
	s.put("hourly", state.Row{ID: state.ID{Window: day0, Key: "a"}, Time: day0 + hour, Value: `{"x":1,"y":1}`})
	f.Fuzz(func(t *testing.T, sql string) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errorf(OverLimit, "too slow"))
		defer cancel()
		_, err := s.attempt(ctx, s.request(sql), s.schemaFor(ctx, s.request(sql)), true)
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatal(err)
		}
	})
}

// BenchmarkJoin sets joins against one pass over a table: each should cost a few passes, not thousands.
func BenchmarkJoin(b *testing.B) {
	s := newStores(b, Limits{})
	var rows []state.Row
	for i := range 20_000 {
		rows = append(rows, plain(fmt.Sprint(i), fmt.Sprintf(`{"x":%d,"y":%d.25}`, i, i)))
	}
	s.put("people", rows...)
	for _, c := range []struct{ name, sql string }{
		{"nothing", `SELECT * FROM people LIMIT 1`},
		{"pass", `SELECT sum(y) FROM people`},
		{"key", `SELECT sum(b.y) FROM people a JOIN people b USING (key)`},
		{"field", `SELECT sum(b.y) FROM people a JOIN people b USING (x)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Query(b.Context(), s.request(c.sql))
				check(b, err)
			}
		})
	}
}
