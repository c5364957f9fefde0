package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

const shops = `
name: shop
streams:
  sales: {topic: sales, time: time, grace: 0s}
tables:
  hourly: {from: sales, group_by: [shop, till], window: {tumbling: 1h}, aggregate: &all {n: count(), buyers: count_distinct(buyer)}}
  totals: {from: sales, group_by: [shop, till], aggregate: *all}
  recent: {from: sales, group_by: [shop, till], window: {tumbling: 1h}, retain: 2h, aggregate: *all}
  busy: {from: sales, group_by: [shop, till], window: {tumbling: 1h}, aggregate: *all, having: n > 5}
`

// serve stores the row of a till for an hour of day0, with one sale to each letter of buyers.
func (c *cluster) serve(table string, shop, till int, at int64, buyers string) {
	group := c.plan.Node(table).Group
	set := agg.NewSet(group.Aggregates, func(string) int { return 0 })
	sum := set.New()
	for _, buyer := range buyers {
		in, err := set.Eval(&expr.Record{Fields: []value.Value{value.Text(string(buyer))}})
		check(c.t, err)
		set.Add(sum, in, agg.Order{})
	}
	row := plain(fmt.Sprintf(`["%d","%d"]`, shop, till), fmt.Sprintf(`{"shop":%d,"till":%d,%s}`, shop, till, set.AppendFields(nil, sum)))
	row.State = string(set.AppendState(nil, sum))
	if group.Window.Size > 0 {
		row.Window, row.Time = day0+at*hour, day0+(at+1)*hour
	}
	c.put(table, row)
}

// wantCSV compares an answer's lines after the header, in which times are hours of day0.
func (c *cluster) wantCSV(path string, want ...string) {
	c.t.Helper()
	got := c.nodes[1].get("/stores/"+path+"&format=csv&times=epoch_ms").want(c.t, 200).body
	for h := range int64(25) {
		got = strings.ReplaceAll(got, fmt.Sprint(day0+h*hour), fmt.Sprint(h, "h"))
	}
	if diff := cmp.Diff(want, strings.Fields(strings.ReplaceAll(got, `"`, ""))[1:]); diff != "" {
		c.t.Errorf("%s:\n%s", path, diff)
	}
}

func TestRollupOverKeysCountsEachValueOnce(t *testing.T) {
	c := startPipeline(t, shops, patient)
	for _, table := range []string{"hourly", "totals"} {
		c.serve(table, 1, 1, 0, "ab")
		c.serve(table, 1, 2, 0, "bc")
		c.serve(table, 1, 3, 1, "ca")
		c.serve(table, 11, 1, 1, "z")
	}
	c.wantCSV("hourly/rows?part=1&rollup=1h", "1,1,,0h,1h,4,3", "1,1,,1h,2h,2,2")
	c.wantCSV("hourly/key?part=1&rollup=1d", "1,1,,0h,24h,6,3")
	c.wantCSV("hourly/rows?rollup=all", ",,,0h,2h,7,4")
	c.wantCSV(`hourly/rows?rollup=all&key=["1","1"]&key=["11","1"]`, ",,,0h,2h,3,3")
	c.wantCSV(`totals/rows?rollup=all&prefix=["11`, ",,,1,1")
	c.wantCSV("totals/rows?rollup=all&part=1", "1,1,,6,3")
	c.wantCSV("totals/rows?rollup=all&part=2", "2,,,0,0")
	if rows := c.pages("/stores/hourly/rows?rollup=1h&limit=1", func() {}); len(rows) != 2 || rows[0].Value["n"] != 4.0 || rows[1].Value["n"] != 3.0 {
		t.Errorf("in pages: %v", rows)
	}
	c.nodes[0].get("/stores/totals/rows?rollup=1d").want(t, 400, "rollup=all")
}

func TestFillAddsTheEmptyWindows(t *testing.T) {
	c := startPipeline(t, shops, patient)
	c.serve("hourly", 1, 2, 2, "ab")
	c.serve("hourly", 1, 2, 4, "c")
	key := func(table string, from, to int64) string {
		return fmt.Sprintf("%s/key?part=1&part=2&fill=true&from=%d&to=%d", table, day0+from, day0+to)
	}
	c.wantCSV(key("hourly", 1, 5*hour), "[1,2],1,2,1h,2h,0,0", "[1,2],1,2,2h,3h,2,2", "[1,2],1,2,3h,4h,0,0", "[1,2],1,2,4h,5h,1,1", "[1,2],1,2,5h,6h,0,0")
	c.wantCSV(key("hourly", hour, 7*hour)+"&rollup=3h", "[1,2],1,2,0h,3h,2,2", "[1,2],1,2,3h,6h,1,1", "[1,2],1,2,6h,9h,0,0")
	c.wantCSV(key("hourly", 8*hour, 9*hour-1), "[1,2],1,2,8h,9h,0,0")
	whole := decode[page](t, c.nodes[0].get("/stores/"+key("hourly", 0, 9*hour))).Rows
	if diff := cmp.Diff(whole, c.pages("/stores/"+key("hourly", 0, 9*hour)+"&limit=3", func() {})); diff != "" || len(whole) != 10 || whole[0].Value["shop"] != 1.0 {
		t.Errorf("%v, and in pages:\n%s", whole, diff)
	}

	// Windows that may have expired are unknown, not empty.
	for _, file := range c.files {
		checkpoint := file.Checkpoint()
		checkpoint.Number, checkpoint.Rows = checkpoint.Number+1, maps.Clone(checkpoint.Rows)
		checkpoint.Engine = json.RawMessage(fmt.Sprintf(`{"version":1,"nodes":{"recent":{"watermarks":{"table":%d}}}}`, day0+5*hour))
		check(t, file.Apply(&state.Batch{Checkpoint: checkpoint}))
	}
	c.wantCSV(key("recent", 0, 4*hour), "[1,2],1,2,3h,4h,0,0", "[1,2],1,2,4h,5h,0,0")

	n := c.nodes[2]
	n.get("/stores/"+key("hourly", 0, 9_999*hour)).want(t, 200)
	n.get("/stores/"+key("hourly", 0, 10_000*hour)).want(t, 400, "at most 10000")
	n.get("/stores/hourly/key/a?fill=true&from=-9223372036854775808&to=9223372036854775807").want(t, 400)
	n.get("/stores/"+key("hourly", 0, hour)+"&rollup=all").want(t, 400, "nothing to fill")
	n.get("/stores/"+key("busy", 0, hour)).want(t, 400, "having")
	n.get("/stores/busy/rows?rollup=all").want(t, 400, "`having` hides")
	n.get("/stores/hourly/key/a?fill=true").want(t, 400, "add from")
	n.get("/stores/totals/key/a?fill=true").want(t, 400, "tumbling")
	n.get("/stores/hourly/rows?fill=true&from=0").want(t, 400, "one key")
}

func TestFormsOfAnAnswer(t *testing.T) {
	c := startPipeline(t, shops, patient)
	c.serve("hourly", 1, 2, 0, "ab")
	n := c.nodes[0]
	const sql = "/sql?query=SELECT+max(window_start)+AS+t,+n,+n+FROM+hourly+WHERE+shop+%3D+%3F&params=[1]"
	n.get(sql).want(t, 200, `"rows":[["2024-10-04T00:00:00.000Z",2,2]]`)
	n.get(sql+"&times=epoch_ms&format=ndjson").want(t, 200, fmt.Sprintf(`{"t":%d,"n":2,"n:2":2}`, day0))
	n.get(sql+"&format=csv", "Accept", "application/json").want(t, 200, "t,n,n\n2024-10-04T00:00:00.000Z,2,2\n")
	n.get("/stores/hourly/rows?times=epoch_ms").want(t, 200, fmt.Sprintf(`"window_start":%d,"window_end":%d,`, day0, day0+hour))
	for _, path := range []string{sql, "/stores/hourly/rows?", "/stores/hourly/key?part=1&part=2"} {
		if got := n.get(path+"&format=parquet").want(t, 200).body; !strings.HasPrefix(got, "PAR1") || !strings.HasSuffix(got, "PAR1") {
			t.Errorf("%s gives %.50q", path, got)
		}
		n.get(path+"&format=xml").want(t, 400, "json, ndjson, csv or parquet")
		n.get(path+"&times=unix").want(t, 400, "epoch_ms")
	}
	n.get("/sql").want(t, 400, "query is missing")
	n.get("/sql?query=SELECT+1&params=1").want(t, 400, "JSON list")
}
