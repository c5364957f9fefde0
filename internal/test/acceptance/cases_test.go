package acceptance

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/eval"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// sharedDir holds folders of acceptance cases. They are not part of the project,
// and their tests skip without them.
const (
	sharedDir = "../../../../shared"
	casesDir  = sharedDir + "/cases"
)

type testCase struct {
	Inputs    map[string]string
	Compare   []string
	Tolerance map[string]float64
	Rejected  map[string]int

	dir  string
	text string
	plan *plan.Plan
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eachCase(t *testing.T, test func(*testing.T, *testCase)) {
	var paths []string
	for _, folder := range []string{"cases", "reported"} {
		paths = append(paths, must(filepath.Glob(filepath.Join(must(filepath.Abs(sharedDir)), folder, "*", "case.json")))...)
	}
	if len(paths) == 0 {
		t.Skip("no acceptance cases")
	}
	for _, path := range paths {
		c := &testCase{dir: filepath.Dir(path)}
		t.Run(filepath.Base(c.dir), func(t *testing.T) {
			t.Parallel()
			if err := json.Unmarshal(must(os.ReadFile(path)), c); err != nil {
				t.Fatal(err)
			}
			c.text = strings.ReplaceAll(string(c.read("pipeline.yaml")), " schema: ", " schema: "+c.dir+"/")
			c.plan = must(plan.Parse("pipeline.yaml", []byte(c.text), nil))
			test(t, c)
		})
	}
}

func (c *testCase) read(name string) []byte { return must(os.ReadFile(filepath.Join(c.dir, name))) }

func TestCasesInEval(t *testing.T) { evalCases(t, func(*eval.Job) {}) }

// A second file for a topic holds its watermark back until the end, so joins and
// patterns keep every record: for the large cases, several times the memory.
func TestCasesWithMoreStateThanMemory(t *testing.T) {
	evalCases(t, func(job *eval.Job) {
		job.Memory = 2 << 20
		for _, topic := range job.Plan.Topics() {
			job.Inputs = append(job.Inputs, eval.Input{Topic: topic, Reader: strings.NewReader("[]")})
		}
	})
}

func evalCases(t *testing.T, adjust func(*eval.Job)) {
	eachCase(t, func(t *testing.T, c *testCase) {
		var results, rejected strings.Builder
		job := eval.Job{Plan: c.plan, Now: time.Now().UnixMilli(), Format: "jsonl", Results: &results, Rejected: &rejected, Summary: io.Discard}
		for topic, path := range c.Inputs {
			job.Inputs = append(job.Inputs, eval.Input{Topic: topic, Reader: bytes.NewReader(c.read(path))})
		}
		adjust(&job)
		if err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		c.expectRows(t, byName(results.String()))
		c.expectRejected(t, slices.Collect(strings.Lines(rejected.String())))
	})
}

// Five state partitions on three instances, one of which is replaced while the
// first half of the input is being processed.
func TestCasesInACluster(t *testing.T) {
	eachCase(t, func(t *testing.T, c *testCase) {
		cluster := NewCluster(t, c.text+"partitions: 5\n")
		rest, later := map[string][]*kgo.Record{}, map[string]int32{}
		for topic := range c.Inputs {
			records, partitions := c.records(topic)
			// One that only a pattern matches is made while the pipeline runs.
			if slices.Contains(c.plan.Topics(), topic) {
				cluster.CreateTopic(cluster.Topic(topic), partitions)
			} else {
				later[topic] = partitions
			}
			// What a stream joins is whole from the start, as it is for eval.
			if c.joinedByStream(topic) {
				produce(cluster, topic, records)
			} else {
				rest[topic] = records
			}
		}
		members := []*Member{cluster.Start(), cluster.Start(), cluster.Start()}
		for topic, partitions := range later {
			cluster.CreateTopic(cluster.Topic(topic), partitions)
		}
		for topic, records := range rest {
			produce(cluster, topic, records[:len(records)/2])
		}
		members[1].Kill()
		members[1] = cluster.Start()
		for topic, records := range rest {
			produce(cluster, topic, records[len(records)/2:])
		}
		members[0].Settle()

		for _, m := range members {
			got := map[string][]value.Value{}
			for _, name := range c.Compare {
				if n := c.plan.Node(name); n.Table {
					for _, row := range m.Rows(name) {
						got[name] = append(got[name], must(value.Parse(strings.ReplaceAll(string(row), cluster.Topic(""), ""))))
					}
				} else {
					got[name] = topicRows(cluster, n.To.Topic)
				}
			}
			c.expectRows(t, got)
		}
		var rejected []string
		for _, r := range cluster.ConsumeAll(cluster.Topic(c.plan.Rejected())) {
			rejected = append(rejected, string(r.Value))
		}
		c.expectRejected(t, rejected)
	})
}

func (c *testCase) joinedByStream(topic string) bool {
	return slices.ContainsFunc(c.plan.Nodes, func(n *plan.Node) bool {
		return n.LooksUp() && n.With.Source != nil && n.With.Source.Topic == topic
	})
}

// records reads a topic's input. Where the case compares a stream, a last record
// that holds only a later time moves the watermark past all the others.
func (c *testCase) records(topic string) (records []*kgo.Record, partitions int32) {
	file := must(inputfile.NewReader(bytes.NewReader(c.read(c.Inputs[topic])), inputfile.Options{}))
	for {
		r, err := file.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		record := &kgo.Record{Key: must(r, err).Key, Value: r.Value, Partition: r.Partition}
		if r.HasTime {
			record.Timestamp = time.UnixMilli(r.Time)
		}
		records, partitions = append(records, record), max(partitions, r.Partition+1)
	}
	for _, n := range c.plan.Nodes {
		if n.Source != nil && n.Source.Topic == topic && !c.plan.Node(c.Compare[0]).Table {
			records = append(records, &kgo.Record{Value: []byte(`{"` + n.Source.Time.String() + `":1700000000000}`)})
		}
	}
	return records, partitions
}

func produce(cluster *Cluster, topic string, records []*kgo.Record) {
	byPartition := map[int32][]*kgo.Record{}
	for _, r := range records {
		byPartition[r.Partition] = append(byPartition[r.Partition], r)
	}
	for partition, records := range byPartition {
		cluster.ProduceTo(cluster.Topic(topic), partition, records...)
	}
}

func topicRows(cluster *Cluster, topic string) (rows []value.Value) {
	for _, r := range cluster.ConsumeAll(cluster.Topic(topic)) {
		var key value.Value
		if r.Key != nil {
			key = value.Text(string(r.Key))
		}
		rows = append(rows, value.Object([]value.Field{{Name: "key", Value: key}, {Name: "value", Value: must(value.Parse(string(r.Value)))}}))
	}
	return rows
}

func byName(lines string) map[string][]value.Value {
	rows := map[string][]value.Value{}
	for line := range strings.Lines(lines) {
		row := must(value.Parse(line))
		rows[row.Field("name").Text()] = append(rows[row.Field("name").Text()], row)
	}
	return rows
}

// splitRow is a row in two parts: what must be equal, and the numbers that have a tolerance.
type splitRow struct {
	exact string
	loose map[string]float64
}

func (c *testCase) sorted(rows []value.Value) (out []splitRow) {
	for _, row := range rows {
		v, loose := row.Field("value"), map[string]float64{}
		for field := range c.Tolerance {
			if x := v.Field(field); x.Kind() == value.KindNumber {
				v, loose[field] = v.With(field, value.Text("~")), x.Float64()
			}
		}
		out = append(out, splitRow{row.Field("key").String() + " " + string(v.AppendKey(nil)), loose})
	}
	slices.SortStableFunc(out, func(a, b splitRow) int { return strings.Compare(a.exact, b.exact) })
	return out
}

func (c *testCase) expectRows(t *testing.T, rows map[string][]value.Value) {
	t.Helper()
	expected := byName(string(c.read("expected.jsonl")))
	for _, name := range c.Compare {
		got, want := c.sorted(rows[name]), c.sorted(expected[name])
		for i := range min(len(got), len(want)) {
			same := got[i].exact == want[i].exact
			for field, x := range want[i].loose {
				same = same && math.Abs(got[i].loose[field]-x) <= c.Tolerance[field]*math.Abs(x)+1e-9
			}
			if !same {
				t.Fatalf("%s has %v; want %v", name, got[i], want[i])
			}
		}
		if len(got) != len(want) {
			t.Fatalf("%s has %d rows; want %d", name, len(got), len(want))
		}
	}
}

func (c *testCase) expectRejected(t *testing.T, records []string) {
	t.Helper()
	got := map[string]int{}
	for _, record := range records {
		got[must(value.Parse(record)).Field("reason").Text()]++
	}
	if !maps.Equal(got, c.Rejected) {
		t.Errorf("rejected %v; want %v", got, c.Rejected)
	}
}
