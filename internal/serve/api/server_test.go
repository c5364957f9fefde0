package api_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/state"
)

func TestBadRequestsSayWhatToDo(t *testing.T) {
	c := start(t, patient)
	c.put("latest", plain("a", "1"), plain("b", "2"))
	cursor := *decode[struct{ Next *string }](t, c.nodes[0].get("/stores/latest/rows?limit=1")).Next
	for _, test := range []struct {
		path   string
		status int
		detail string
	}{
		{"/stores/horly", 404, `did you mean "hourly"?`},
		{"/stores/zzz/key/a", 404, "use one of daily, hops"},
		{"/stores/sales/rows", 404, "is a stream"},
		{"/stores/hourly/row", 404, "did you mean /stores/hourly/rows?"},
		{"/stores/hourly/keys/a", 404, "did you mean /stores/hourly/key/a?"},
		{"/statsu", 404, "did you mean /status?"},
		{"/nothing/like/it", 404, "GET /openapi.json lists them"},
		{"/snapshots", 405, "POST"},
		{"/stores/hourly/rows?limt=1", 400, `did you mean "limit"?`},
		{"/stores/hourly/count?limit=1", 400, `no parameter "limit"`},
		{"/stores/hourly/rows?limit=0", 400, "whole number"},
		{"/stores/hourly/rows?limit=1&limit=2", 400, "give it once"},
		{"/stores/hourly/rows?prefix=%zz", 400, "percent-encode"},
		{"/stores/hourly/rows?from=yesterday", 400, "RFC 3339"},
		{"/stores/hourly/rows?to=", 400, "RFC 3339"},
		{"/stores/hourly/rows?fresh=yes", 400, "true or false"},
		{"/stores/hourly/rows?fresh=true&stale=true", 400, "contradict"},
		{"/stores/hourly/rows?fresh=true&timeout=5", 400, "with its unit"},
		{"/stores/hourly/rows?after=" + cursor, 400, "not a cursor of hourly"},
		{"/stores/latest/rows?after=" + cursor[:len(cursor)-2], 400, "not a cursor"},
		{"/stores/latest/rows?from=0", 400, "has no windows"},
		{"/stores/latest/key", 400, "no key is given"},
		{"/stores/latest/key/", 400, "no key is given"},
		{"/stores/latest/key?key=a&key=b", 400, "takes one key"},
		{"/stores/latest/key?key=a&part=b", 400, "use one of them"},
		{"/stores/latest/key/a?key=b", 400, `no parameter "key"`},
		{"/stores/latest/key/a?route=fly", 400, "redirect or proxy"},
		{"/stores/latest/key/a?rollup=all", 400, "no windows to merge"},
		{"/stores/hops/key/a?rollup=all", 400, "are hopping"},
		{"/stores/hourly/key/a?rollup=90m", 400, "multiple of 1h"},
		{"/stores/hourly/key/a?rollup=some", 400, "rollup is all, or a size"},
		{"/rejected?node=sale", 400, `did you mean "sales"?`},
		{"/rejected?reason=lat", 400, `did you mean "late"?`},
	} {
		t.Run(test.path, func(t *testing.T) {
			for _, n := range c.nodes {
				n.get(test.path).want(t, test.status, test.detail)
			}
		})
	}
}

func TestFreshAwaitsEveryStageThroughARebalance(t *testing.T) {
	c := start(t, impatient)
	var once sync.Once
	c.change(func() {
		c.hold = func(_ context.Context, n *node, _ int32) error {
			if n == c.nodes[1] {
				once.Do(func() { c.assign(0, 2, 2, 0) })
			}
			return nil
		}
	})
	c.nodes[0].get("/stores/sizes/count?fresh=true").want(t, 200)

	var want []string
	for _, topics := range append([]string{"latest,rates,sales"}, slices.Repeat([]string{c.plan.Shuffle()}, engine.Stages(c.plan))...) {
		want = append(append(want, "ends "+topics), slices.Repeat([]string{"await " + topics}, partitions)...)
	}
	if got := locked(c, func() []string { return c.calls }); !slices.Equal(got, want) || engine.Stages(c.plan) < 2 {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestFreshGivesUp(t *testing.T) {
	c := start(t, impatient)
	c.change(func() { c.nodes[1].states[1], c.nodes[1].stopped = partition.Stopped, errDisk })
	c.nodes[0].get("/stores/sizes/count?fresh=true").want(t, 503, errDisk.Error())
	c.change(func() {
		c.hold = func(ctx context.Context, _ *node, _ int32) error { <-ctx.Done(); return ctx.Err() }
	})
	c.nodes[0].get("/stores/totals/key/a?fresh=true&timeout=30ms").want(t, 504, "within 30ms")
}

func TestSnapshotsReachEveryOwner(t *testing.T) {
	c := start(t, impatient)
	c.nodes[2].post("/snapshots", "").want(t, 200, `{"partitions":4}`)
	if got := locked(c, func() string { return fmt.Sprint(slices.Sorted(slices.Values(c.calls))) }); got != "[snapshot 0 snapshot 1 snapshot 2 snapshot 3]" {
		t.Errorf("got %s", got)
	}
	c.nodes[1].server.Close()
	c.nodes[2].post("/snapshots", "").want(t, 503, "partition 1", "does not answer")
}

func TestIngest(t *testing.T) {
	start(t, api.Options{}).nodes[0].post("/topics/sales", "{}").want(t, 403, "--ingest")

	zipped := func(line string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, err := w.Write(bytes.Repeat([]byte(line+"\n"), 2000))
		check(t, err)
		check(t, w.Close())
		return b.String()
	}

	c := start(t, api.Options{Ingest: true, MaxBody: 1000})
	const two = `{"id":1,"to":"x"}` + "\n" + `{"id":2.0,"to":"y"}` + "\n"
	for _, test := range []struct {
		path, body string
		status     int
		detail     string
		keys       string
	}{
		{"sales", two, 200, `{"accepted":2}`, `["" ""]`},
		{"sales", "", 200, `{"accepted":0,"warnings":[`, `[]`},
		{"sales", "sales.json", 200, `no row follows`, `[]`},
		{"latest", two, 200, `the table latest skips the records that have no key`, `["" ""]`},
		{"sales?key=id", two, 200, `{"accepted":2}`, `["1" "2"]`},
		{"sales?key=id", `[{"id":"a"}]`, 200, `{"accepted":1}`, `["a"]`},
		{"sales?key=to&key=id", "id,to\n007,x\n", 200, `{"accepted":1}`, `["[\"x\",\"007\"]"]`},
		{"sales?key=[to,id]", "id,to\n7,x\n", 200, `{"accepted":1}`, `["[\"x\",\"7\"]"]`},
		{"sales?key=to", "id,to\n7,caf\xe9\n", 200, `"warnings":[`, `["café"]`},
		{"rates?key=id", `{"id":65}`, 200, `{"accepted":1}`, `["\x00\x00\x00\x00\x00\x00\x00A"]`},
		{"sales", two + "{\"id\":\n" + two, 400, "line 3", `[]`},
		{"sales?key=id", two + `{"to":"z"}`, 400, "line 3: key=id is null", `[]`},
		{"sales?key=id%20%2B", two, 400, "key is an expression", `[]`},
		{"sale", two, 404, `did you mean "sales"?`, `[]`},
		{"shop-changelog", two, 404, "reads no topic", `[]`},
		{"sales", strings.Repeat(two, 30), 413, "send it in parts", `[]`},
		{"sales", `{"a":"` + strings.Repeat("x", 2000) + `"}`, 413, "send it in parts", `[]`},
		{"sales", zipped(`{"a":1}`), 413, "send it in parts", `[]`},
		{"sales", zipped(""), 413, "send it in parts", `[]`},
	} {
		t.Run(test.path, func(t *testing.T) {
			c.change(func() { c.appended = nil })
			c.nodes[1].post("/topics/"+test.path, test.body).want(t, test.status, test.detail)
			var keys [][]byte
			c.change(func() {
				for _, record := range c.appended {
					keys = append(keys, record.Key)
				}
			})
			if got := fmt.Sprintf("%q", keys); got != test.keys {
				t.Errorf("appended the keys %s, want %s", got, test.keys)
			}
		})
	}
	c.nodes[0].post("/topics/sales", two, "Sec-Fetch-Site", "cross-site").want(t, 403, "another origin")
}

func TestRejected(t *testing.T) {
	c := start(t, patient)
	c.nodes[0].get("/rejected").want(t, 200, `"rejected":[]`)
	c.change(func() {
		for i := range 300 {
			node, reason := []string{"sales", "hourly"}[i%2], []string{"malformed", "late"}[i/200]
			c.rejected = append(c.rejected, json.RawMessage(fmt.Sprintf(`{"offset":%d,"node":%q,"reason":%q}`, i, node, reason)))
		}
	})
	for query, want := range map[string]string{
		"limit=2": "[{0} {1}]", "limit=2&node=hourly": "[{1} {3}]", "limit=2&node=hourly&reason=late": "[{201} {203}]", "reason=future": "[]",
	} {
		if got := decode[struct{ Rejected []struct{ Offset int } }](t, c.nodes[0].get("/rejected?"+query)); fmt.Sprint(got.Rejected) != want {
			t.Errorf("%s: got %v, want %s", query, got.Rejected, want)
		}
	}
}

func TestRejectedAtItsLimits(t *testing.T) {
	c := start(t, patient)
	n := c.nodes[0]
	late := json.RawMessage(`{"node":"sales","reason":"late"}`)
	c.change(func() {
		c.rejected = append(slices.Repeat([]json.RawMessage{late}, 9999),
			json.RawMessage(`{"node":"sales","reason":"future"}`), json.RawMessage(`{"node":"sales","reason":"invalid"}`))
	})
	n.get("/rejected?reason=future").want(t, 200, `"reason":"future"`, `"searched":10000`)
	n.get("/rejected?reason=invalid").want(t, 200, `"rejected":[]`)
	n.get("/rejected?limit=10000").want(t, 200)
	n.get("/rejected?limit=10001").want(t, 400, "at most 10000")

	large := json.RawMessage(`"` + strings.Repeat("x", 1<<20-2) + `"`)
	c.change(func() { c.rejected = slices.Repeat([]json.RawMessage{large}, 33) })
	got := decode[struct {
		Rejected  []json.RawMessage
		Truncated bool
	}](t, n.get("/rejected"))
	if len(got.Rejected) != 32 || !got.Truncated {
		t.Errorf("got %d records of 1 MiB, truncated %v; want 32, true", len(got.Rejected), got.Truncated)
	}
}

func TestDiscoveryAndProbes(t *testing.T) {
	c := start(t, patient)
	n := c.nodes[2]
	n.get("/openapi.json").want(t, 200, `"/stores/{store}/rows"`)
	n.get("/stores").want(t, 200,
		`{"name":"latest","window":null,"fields":null`,
		`{"name":"totals","window":null,"fields":["item","n","total","buyers","median","newest"]`,
		`{"name":"hops","window":"hopping 1h every 30m","fields":["item","window_start","window_end","n"]`)
	n.get("/stores/hourly").want(t, 200, `"rollup":true`, fmt.Sprintf(`{"partition":1,"owner":%q}`, c.nodes[1].url))
	n.get("/readyz").want(t, 200)
	c.assign(0, 0, 0, 0)
	n.get("/readyz").want(t, 503)
	n.get("/healthz").want(t, 200)
}

func TestStatusCoversTheClusterAndNamesWhatIsMissing(t *testing.T) {
	c := start(t, patient)
	for _, file := range c.files {
		counts := `{"version":1,"nodes":{"sales":{"since":1000,"watermarks":{},"counts":{"read":5,"late":1}}}}`
		check(t, file.Apply(&state.Batch{Checkpoint: state.Checkpoint{Number: 1, Engine: json.RawMessage(counts)}}))
	}
	c.change(func() { c.nodes[2].states[0] = partition.Standby })
	for _, n := range c.nodes {
		n.get("/status").want(t, 200, `"complete":true`, `"lag":40`, `{"name":"sales","watermark":null,"read":20,`, `"rejected":4`,
			fmt.Sprintf(`{"partition":1,"owner":%q,"state":"running","lag":10,`, c.nodes[1].url),
			fmt.Sprintf(`"standbys":[{"url":%q,"state":"standby"`, c.nodes[2].url))
	}
	c.nodes[1].server.Close()
	c.change(func() { c.nodes[2].states[2], c.nodes[2].stopped = partition.Stopped, errDisk })
	c.nodes[0].get("/status").want(t, 200, `"complete":false`,
		fmt.Sprintf(`{"url":%q,"reachable":false,"error":`, c.nodes[1].url),
		fmt.Sprintf(`"state":"restoring","error":"%s does not answer`, c.nodes[1].url),
		`"state":"stopped","error":"the disk is full"`)
}
