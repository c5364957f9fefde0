package metrics

import (
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
)

type source struct {
	plan   *plan.Plan
	status []partition.Status
}

func (s source) Plan() *plan.Plan           { return s.plan }
func (s source) Status() []partition.Status { return s.status }
func (s source) Table() routing.Table {
	return routing.Table{Owners: []string{"a", "b"}, Instances: []string{"a", "b"}}
}

// scrapeExample reports on an owner that has seen three records, and on a restoring copy of the same state.
func scrapeExample(t *testing.T) string {
	p, err := plan.Parse("shop.yaml", []byte(`
name: shop
tables:
  orders:
    topic: orders
    grace: 10s
    group_by: k
    window: {tumbling: 1m}
    aggregate:
      n: count()
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	now := time.UnixMilli(1_000_000)
	run, err := local.Open(engine.Config{Plan: p, Now: now.UnixMilli()}, func([]byte) {})
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	for _, record := range []string{`{"k":1}`, `{}`, `broken`} {
		if err := run.Send(&engine.Input{Topic: "orders", Timestamp: 995_000, Value: []byte(record)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := run.Settle(); err != nil {
		t.Fatal(err)
	}
	checkpoint := run.Store().Checkpoint()
	checkpoint.Changelog.Next = 50
	// A backfill has read a quarter of its records in ten seconds.
	checkpoint.Engine = []byte(strings.Replace(string(checkpoint.Engine), `"nodes":{`,
		`"edit":{"began":990000,"stores":{"added":{"id":"added#1","filling":true}}},`+
			`"nodes":{"added#1":{"name":"added","watermarks":{},"fill":{"read":1,"total":4}},`, 1))
	m := New(source{p, []partition.Status{
		{Partition: 0, State: partition.Running, Lag: 7, Checkpoint: checkpoint, Commits: 4, CommitTime: time.Second,
			Snapshot: partition.SnapshotStatus{Time: now.Add(-time.Minute), Offset: 30}},
		{Partition: 1, State: partition.Restoring, Lag: 9, Checkpoint: checkpoint,
			Restore: partition.Restore{From: partition.FromSnapshot, Done: 1, Total: 4}},
	}}, func() time.Time { return now })
	m.Route("/stores")(404, time.Millisecond)
	response := httptest.NewRecorder()
	m.ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	return response.Body.String()
}

func TestSamples(t *testing.T) {
	body := scrapeExample(t)
	for _, want := range []string{
		`edge_partition_lag_records{partition="0",pipeline="shop"} 7`,
		`edge_standby_lag_records{partition="1",pipeline="shop"} 9`,
		`edge_records_rejected_total{node="orders",partition="0",pipeline="shop",reason="malformed"} 1`,
		`edge_records_skipped_total{node="orders",partition="0",pipeline="shop",reason="null_key"} 1`,
		`edge_watermark_delay_seconds{node="orders",partition="0",pipeline="shop"} 15`,
		`edge_store_rows{partition="0",pipeline="shop",store="orders"} 1`,
		`edge_backfill_left_seconds{node="added",partition="0",pipeline="shop"} 30`,
		`edge_snapshot_age_seconds{partition="0",pipeline="shop"} 60`,
		`edge_snapshot_tail_records{partition="0",pipeline="shop"} 20`,
		`edge_restore_progress_ratio{partition="1",pipeline="shop"} 0.25`,
		`edge_commit_duration_seconds_count{partition="0",pipeline="shop"} 4`,
		`edge_http_request_duration_seconds_count{code="404",pipeline="shop",route="/stores"} 1`,
	} {
		if !strings.Contains(body, want+"\n") {
			t.Errorf("missing %s", want)
		}
	}
	if strings.Contains(body, `node="orders",partition="1"`) {
		t.Error("a copy that isn't the owner reports records, which would count them twice")
	}
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("against Prometheus's conventions: %v %v", problems, err)
	}
}

func TestDocsAndAlertsNameRealMetrics(t *testing.T) {
	body := scrapeExample(t)
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	docs := read("../../../docs/reference/monitoring.md")
	for _, match := range regexp.MustCompile(`# TYPE (edge_\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(docs, "`"+match[1]+"`") {
			t.Errorf("docs/reference/monitoring.md lacks %s", match[1])
		}
	}
	for _, name := range regexp.MustCompile(`edge_\w+`).FindAllString(docs+read("../../../deploy/alerts.yaml"), -1) {
		if !strings.Contains(body, "\n"+name+"{") && !strings.Contains(body, "# TYPE "+name+" ") {
			t.Errorf("there is no metric %s", name)
		}
	}
}
