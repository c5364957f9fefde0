package nexmark

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/windowfiles"
	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/internal/test/duckdb"
	"github.com/edge/edge/testenv"
)

// small spans two days, with all hours that q14 tells apart.
var small = Config{Seed: 1, Events: 4000, Rate: 10, Pause: 19 * 3_600_000 / 4}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, query int) *plan.Plan {
	p, err := plan.Load(fmt.Sprintf("queries/q%d.yaml", query))
	check(t, err)
	return p
}

// run calls each with every record or last row of the query's result.
func run(t testing.TB, p *plan.Plan, events []Event, each func(value.Value)) {
	result := p.Node("result")
	tap := func(e engine.Emitted) {
		if !result.Table {
			each(e.Value)
		}
	}
	pipeline, err := local.Open(
		engine.Config{Plan: p, Memory: 16 << 20, KeepExpired: true, Tap: tap},
		func(rejected []byte) { t.Fatalf("rejected: %s", rejected) })
	check(t, err)
	defer func() { check(t, pipeline.Close()) }()
	topics := p.Topics()
	for _, topic := range topics {
		pipeline.AddPartition(topic, 0)
	}
	for i, e := range events {
		pipeline.SetNow(e.Time + 3000)
		if slices.Contains(topics, e.Topic) {
			check(t, pipeline.Send(&engine.Input{Topic: e.Topic, Offset: int64(i), Timestamp: e.Time, Value: e.Value}))
		}
		if i%(len(events)/8) == 0 {
			check(t, pipeline.Settle())
		}
	}
	check(t, pipeline.Finish())
	if result.Table {
		shown := rowjson.New(result)
		for row, err := range pipeline.Rows(result.ID) {
			check(t, err)
			each(value.Trusted(string(shown.Append(nil, row))))
		}
	}
}

// ask has DuckDB run statements on the events, in which %[1]s is the directory that it returns.
func ask(t *testing.T, c Config, statements string) (dir string) {
	dir = t.TempDir()
	check(t, WriteFiles(dir, c))
	views, err := os.ReadFile("expected.sql")
	check(t, err)
	sql := ""
	for _, topic := range Topics {
		sql += fmt.Sprintf("CREATE TABLE %[2]s AS FROM '%[1]s/%[2]s.jsonl';\n", dir, topic)
	}
	duckdb.Query(t, sql+string(views)+fmt.Sprintf(statements, dir))
	return dir
}

func readLines(t *testing.T, path string) (rows []value.Value) {
	text, err := os.ReadFile(path)
	check(t, err)
	for line := range strings.Lines(string(text)) {
		row, err := value.Parse(line)
		check(t, err)
		rows = append(rows, row)
	}
	return rows
}

// compare checks the columns that want has, in any order of rows.
func compare(t *testing.T, got, want []value.Value) {
	if len(want) == 0 {
		t.Fatal("these events give no result, so the query isn't tested")
	}
	surplus := map[string]int{}
	for sign, rows := range map[int][]value.Value{+1: got, -1: want} {
		for _, row := range rows {
			var columns []value.Field
			for name := range want[0].Fields() {
				columns = append(columns, value.Field{Name: name, Value: row.Field(name)})
			}
			surplus[string(value.Object(columns).AppendKey(nil))] += sign
		}
	}
	var differences []string
	for row, n := range surplus {
		if n != 0 {
			differences = append(differences, fmt.Sprintf("%s %+d", row, n))
		}
	}
	slices.Sort(differences)
	if len(differences) > 0 {
		t.Errorf("edge has %d rows and DuckDB %d, and %d differ:\n%s", len(got), len(want), len(differences), strings.Join(differences[:min(len(differences), 6)], "\n"))
	}
}

func TestEveryQueryIsValid(t *testing.T) {
	for q := range Queries {
		if load(t, q).Node("result") == nil {
			t.Errorf("q%d has no node result", q)
		}
	}
}

func TestEveryQueryAgreesWithDuckDB(t *testing.T) {
	statements := ""
	for q := range Queries {
		statements += fmt.Sprintf("COPY q%[1]d TO '%%[1]s/q%[1]d.json';\n", q)
	}
	dir, events := ask(t, small, statements), slices.Collect(Generate(small))
	for q := range Queries {
		t.Run(fmt.Sprint("q", q), func(t *testing.T) {
			var got []value.Value
			run(t, load(t, q), events, func(v value.Value) { got = append(got, v.Clone()) })
			compare(t, got, readLines(t, fmt.Sprintf("%s/q%d.json", dir, q)))
		})
	}
}

func TestDuckDBFindsEveryBidInTheFilesOfQ10(t *testing.T) {
	c := Config{Seed: 2, Events: 500, Rate: 3}
	const minutes = 3
	want := readLines(t, ask(t, c, "COPY q10 TO '%[1]s/q10.json'")+"/q10.json")

	text, err := os.ReadFile("queries/q10.yaml")
	check(t, err)
	cluster := acceptance.NewCluster(t, string(text))
	bids := cluster.Plan().Topics()[0]
	cluster.CreateTopic(bids, 1)
	var records []*kgo.Record
	for e := range Generate(c) {
		if e.Topic == "bid" {
			records = append(records, testenv.Record("", string(e.Value)))
		}
	}
	// A record an hour later closes the last minute.
	cluster.Produce(bids, append(records, testenv.Record("", fmt.Sprintf(`{"dateTime":%d}`, start+3_600_000)))...)
	member := cluster.Start()
	member.Settle()

	dir := t.TempDir()
	job := windowfiles.Job{Store: "result", Format: "parquet", Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	job.Client, err = client.New(client.Config{URLs: []string{member.URL}})
	check(t, err)
	job.Folder, err = windowfiles.Open(dir, job.Store, s3client.Options{})
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- job.Run(ctx) }()
	files := filepath.Join(dir, "result", "*.parquet")
	clustertest.Eventually(t, "a file for each minute", func() bool {
		found, _ := filepath.Glob(files)
		return len(found) == minutes
	})
	stop()
	check(t, <-done)

	duckdb.Query(t, fmt.Sprintf(`SET TimeZone = 'UTC';
		COPY (SELECT * REPLACE (strftime(window_start, '%%Y-%%m-%%dT%%H:%%M:%%S.%%gZ') AS window_start) FROM '%s') TO '%s/read.json'`, files, dir))
	compare(t, readLines(t, dir+"/read.json"), want)
}

// BenchmarkQueries runs each query in one partition, with SQLite and without Kafka.
func BenchmarkQueries(b *testing.B) {
	c := Config{Seed: 1, Events: 200_000, Rate: 10_000}
	if testing.Short() {
		c.Events = 2000
	}
	events := slices.Collect(Generate(c))
	for q := range Queries {
		b.Run(fmt.Sprint("q", q), func(b *testing.B) {
			p := load(b, q)
			for b.Loop() {
				run(b, p, events, func(value.Value) {})
			}
			b.ReportMetric(float64(b.N*c.Events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
