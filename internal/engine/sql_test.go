package engine_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/oracle"
)

// views pairs each table with the SQL that gives its keys and values.
var views = []struct{ name, table, sql string }{
	{
		"inner", "from: a, join: {with: b}, select: {l: v, r: b.v}",
		"SELECT id, json_object('l', a.v, 'r', b.v) FROM a JOIN b USING (id)",
	}, {
		"left", "from: a, join: {with: b, type: left}, where: v > 2, select: {l: v, r: b.v}",
		"SELECT id, json_object('l', a.v, 'r', b.v) FROM a LEFT JOIN b USING (id) WHERE a.v > 2",
	}, {
		"outer", "from: a, join: {with: b, type: outer}, select: {l: v, r: b.v}",
		"SELECT id, json_object('l', a.v, 'r', b.v) FROM a FULL JOIN b USING (id)",
	}, {
		"foreign", "from: a, join: {with: b, by: ref}, where: v <= b.v, select: {l: v, r: b.v}",
		"SELECT a.id, json_object('l', a.v, 'r', b.v) FROM a JOIN b ON b.id = a.ref WHERE a.v <= b.v",
	}, {
		"parents", "from: a, join: {with: a, by: ref, type: left}, select: {l: v, r: a.v}",
		"SELECT a.id, json_object('l', a.v, 'r', p.v) FROM a LEFT JOIN a p ON p.id = a.ref",
	}, {
		"grouped", "from: a, group_by: ref, aggregate: {n: count(), set: count(v), sum: sum(v), min: min(v), max: max(v)}",
		`SELECT ref, json_object('ref', ref, 'n', count(*), 'set', count(v), 'sum', sum(v), 'min', min(v), 'max', max(v))
		 FROM a WHERE ref IS NOT NULL GROUP BY ref`,
	}, {
		"join_grouped", "from: a, join: {with: b, by: ref}, group_by: b.ref, aggregate: {sum: sum(v * b.v)}",
		`SELECT b.ref, json_object('ref', b.ref, 'sum', sum(a.v * b.v))
		 FROM a JOIN b ON b.id = a.ref WHERE b.ref IS NOT NULL GROUP BY b.ref`,
	}, {
		"group_joined", "from: b, join: {with: grouped, type: left}, select: {n: grouped.n}",
		"SELECT id, json_object('n', nullif((SELECT count(*) FROM a WHERE a.ref = b.id), 0)) FROM b",
	}, {
		"cogroup", `from: [a, b], group_by: v, aggregate: {n: count(), lefts: count_if($from == "a")}`,
		`SELECT v, json_object('v', v, 'n', count(*), 'lefts', sum(l))
		 FROM (SELECT v, 1 AS l FROM a UNION ALL SELECT v, 0 FROM b) WHERE v IS NOT NULL GROUP BY v`,
	},
}

// TestTablesAgainstSQLite makes the same random changes to topics and to SQL tables.
func TestTablesAgainstSQLite(t *testing.T) {
	pipeline := "tables:\n  a: {topic: a}\n  b: {topic: b}\n"
	for _, view := range views {
		pipeline += fmt.Sprintf("  %s: {%s}\n", view.name, view.table)
	}
	p := parse(t, pipeline)
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		topics := oracle.Topics{"a": make([][]oracle.Record, 1+rng.IntN(4)), "b": make([][]oracle.Record, 1+rng.IntN(4))}
		c := newCluster(t, p, 1+rng.IntN(7), oneOf(rng, 1, 5000, 0), topics)
		db, err := sql.Open("sqlite", ":memory:")
		c.must(err)
		defer db.Close()
		db.SetMaxOpenConns(1) // each connection has its own database
		_, err = db.Exec("CREATE TABLE a (id PRIMARY KEY, ref, v); CREATE TABLE b (id PRIMARY KEY, ref, v)")
		c.must(err)
		for range 4 {
			for range 1 + rng.IntN(40) {
				c.changeAtRandom(db, rng)
			}
			c.simulate(rng, false)
			for _, view := range views {
				c.compareWithSQL(db, view.name, view.sql)
			}
		}
	})
}

func (c *cluster) changeAtRandom(db *sql.DB, rng *rand.Rand) {
	const ids = 8
	table, id := oneOf(rng, "a", "b"), rng.IntN(ids)
	statement, json := fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id), ""
	if rng.IntN(4) > 0 {
		number := func() string {
			return oneOf(rng, "null", fmt.Sprint(rng.IntN(3)), fmt.Sprint(rng.IntN(ids)), fmt.Sprint(rng.IntN(ids)))
		}
		ref, v := number(), number()
		statement, json = fmt.Sprintf("REPLACE INTO %s VALUES (%d, %s, %s)", table, id, ref, v), fmt.Sprintf(`{"ref":%s,"v":%s}`, ref, v)
	}
	_, err := db.Exec(statement)
	c.must(err)
	c.produce(table, id%len(c.topics[table]), fmt.Sprint(id), json)
}

func (c *cluster) compareWithSQL(db *sql.DB, table, query string) {
	got := c.rows(table)
	rows, err := db.Query(query)
	c.must(err)
	defer rows.Close()
	for rows.Next() {
		var key, want string
		c.must(rows.Scan(&key, &want))
		if !value.Equal(value.Trusted(got[key]), value.Trusted(want)) {
			c.t.Errorf("%s: row %s is %q, and in SQLite %s", table, key, got[key], want)
		}
		delete(got, key)
	}
	c.must(rows.Err())
	if len(got) > 0 {
		c.t.Errorf("%s has rows that SQLite lacks: %v", table, got)
	}
}
