package acceptance

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/cli/eval"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

// These tests run a whole pipeline on generated input, so they need no data from elsewhere.

var someInput = oracle.Shape{Partitions: 3, Records: 900, Keys: 12}

func TestEveryOperatorInEval(t *testing.T) {
	t.Parallel()
	p, topics := must(plan.Parse("pipeline.yaml", []byte(EveryOperator), nil)), oracle.Topics{}
	var results strings.Builder
	job := eval.Job{Plan: p, Now: time.Now().UnixMilli(), Format: "jsonl", Results: &results, Summary: io.Discard}
	for i, topic := range p.Topics() {
		topics[topic] = oracle.Generate(uint64(i), oracle.Shape{Partitions: 1, Records: someInput.Records, Keys: someInput.Keys})
		job.Inputs = append(job.Inputs, eval.Input{Topic: topic, Reader: dump(topic, topics[topic][0])})
	}
	if err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	want, got := must(oracle.Run(p, topics, oracle.Options{Now: job.Now, Ended: true})), byName(results.String())
	expectResultsEverywhere(t, p, want)
	for _, n := range p.Nodes {
		var rows []json.RawMessage
		var records []oracle.Record
		for _, row := range got[n.Name] {
			record := oracle.Record{Value: []byte(row.Field("value").String())}
			if key := row.Field("key"); !key.IsNull() {
				record.Key = []byte(key.Text())
			}
			rows, records = append(rows, []byte(row.String())), append(records, record)
		}
		c := &Cluster{t: t}
		switch {
		case n.Table:
			c.report(want.CheckTable(n.Name, c.byOracleKey(n, rows)))
		case n.To != nil:
			c.report(want.CheckOutput(n.Name, records))
		}
	}
}

// dump returns records as kcat -J prints them.
func dump(topic string, records []oracle.Record) io.Reader {
	text := func(b []byte) any {
		if b == nil {
			return nil
		}
		return string(b)
	}
	var out bytes.Buffer
	for _, r := range records {
		must(0, json.NewEncoder(&out).Encode(map[string]any{
			"topic": topic, "partition": 0, "offset": r.Offset, "ts": r.Timestamp, "key": text(r.Key), "payload": text(r.Value),
		}))
	}
	return &out
}

func TestEveryOperatorInACluster(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, EveryOperator+"partitions: 4\n")
	in := c.Generate(1, someInput)
	first, second := c.Start(), c.Start()
	in.Produce(0.5)
	first.Kill()
	in.Produce(1)
	expectResultsEverywhere(t, c.Plan(), c.ExpectExactlyOnce(second))
}

func expectResultsEverywhere(t *testing.T, p *plan.Plan, r *oracle.Result) {
	t.Helper()
	for _, n := range p.Nodes {
		if len(r.Tables[n.Name])+len(r.Emitted[n.Name]) == 0 || r.Open[n.Name] {
			t.Errorf("the input gives %s no certain result, so it isn't tested", n.Name)
		}
	}
}
