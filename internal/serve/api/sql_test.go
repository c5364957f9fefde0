package api_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/sqlquery"
)

func TestSQLOverTheCluster(t *testing.T) {
	c := start(t, patient)
	c.sell()
	for _, n := range c.nodes {
		// Each of these stores was aggregated on its own, and the sums are of decimals.
		n.post("/sql", `{"query":"SELECT count(*), sum(t.n), sum(h.total = t.total) FROM totals t JOIN (SELECT key, sum(total) total FROM hourly GROUP BY key) h USING (key)"}`).
			want(t, 200, `"rows":[[30,6000,30]]}`)
		n.post("/sql", `SELECT count(*), sum(total = (SELECT sum(total) FROM hourly h WHERE h.key = d.key AND h.window_start >= d.window_start AND h.window_end <= d.window_end)) FROM daily d`).
			want(t, 200, `[[90,90]]`)
		n.post("/sql", `{"query":"SELECT item, date(window_end) day FROM daily WHERE key = ? AND window_start = ?","params":["item3","2024-10-05"]}`).
			want(t, 200, `{"columns":["item","day"],"rows":[["item3","2024-10-06"]]}`)
		n.post("/sql", `SELECT key FROM latest`).want(t, 200, `{"columns":["key"],"rows":[]}`)
	}
	n := c.nodes[0]
	n.post("/sql", `EXPLAIN QUERY PLAN SELECT * FROM hourly WHERE key = 'a' AND window_start >= '2024'`).want(t, 200, "key= window_start>=")

	n.post("/sql?fresh=true", "SELECT 1").want(t, 200)
	if calls := locked(c, func() []string { return c.calls }); !slices.Contains(calls, "await latest,rates,sales") {
		t.Errorf("fresh=true made the calls %v", calls)
	}
	c.change(func() { c.nodes[1].states[1] = partition.Standby })
	if age := n.post("/sql?stale=true", "SELECT count(*) FROM totals").want(t, 200, "[[30]]").header.Get("Edge-Stale"); age == "" || age == "0" {
		t.Errorf("a standby's answer has the age %q", age)
	}
}

func TestSQLAsCSV(t *testing.T) {
	c := start(t, patient)
	c.put("totals", plain("=1+1", `{"total":-18446744073709551617,"newest":"@a,b"}`))
	got := c.nodes[0].post("/sql", `SELECT key, total, newest, '', -1, item AS "+x" FROM totals`, "Accept", "text/csv").want(t, 200)
	if want := "key,total,newest,'',-1,'+x\n'=1+1,-18446744073709551617,\"'@a,b\",\"\",-1,\n"; got.body != want {
		t.Errorf("got %q, want %q", got.body, want)
	}
	if warning := got.header.Get("Edge-Warning"); !strings.Contains(warning, "totals.total") {
		t.Errorf("the warning is %q", warning)
	}
	c.nodes[0].post("/sql?long_numbers=text", `SELECT total FROM totals`).want(t, 200, `[["-18446744073709551617"]]}`)
}

func TestSQLRefusals(t *testing.T) {
	n := start(t, patient).nodes[0]
	for body, words := range map[string]string{
		``:                                    "no statement",
		`{"query":`:                           "not JSON",
		`{"qeury":"SELECT 1"}`:                `did you mean "query"?`,
		`{"query":1}`:                         "not text",
		`{"query":"SELECT 1","fresh":true}`:   "/sql?fresh=",
		`{"query":"SELECT ?","params":"a"}`:   "not a list",
		`{"query":"DELETE FROM latest"}`:      "read-only",
		`{"query":"ATTACH ':memory:' AS a"}`:  "read-only",
		`{"query":"PRAGMA cache_size = 1"}`:   "read-only",
		`{"query":"SELECT 1; SELECT 2"}`:      "more than one",
		`{"query":"SELECT zeroblob(1e9)"}`:    "size limit of 4.0 MiB",
		`{"query":"SELECT totl FROM totals"}`: `did you mean "total"?`,
	} {
		n.post("/sql", body).want(t, 400, words)
	}
	n.post("/sql?long_numbers=yes", "SELECT 1").want(t, 400, "real or text")
	n.post("/sql", "SELECT * FROM hourlly").want(t, 404, `did you mean "hourly"?`)
	n.post("/sql", strings.Repeat(" ", 1<<20+1)).want(t, 413, "1.0 MiB")

	options := patient
	options.SQL = sqlquery.Limits{Time: 20 * time.Millisecond}
	start(t, options).nodes[0].post("/sql", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n").want(t, 400, "time limit of 20ms")
}
