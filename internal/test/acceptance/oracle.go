package acceptance

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

// EveryOperator is a pipeline over [oracle.Generate]'s records that keeps every
// kind of state, and whose results don't depend on timing.
//
//go:embed testdata/every-operator.yaml
var EveryOperator string

// Input is generated records that are yet to be produced.
type Input struct {
	c    *Cluster
	left oracle.Topics
}

// Generate creates the pipeline's source topics, and input for each.
func (c *Cluster) Generate(seed uint64, shape oracle.Shape) *Input {
	in := &Input{c, oracle.Topics{}}
	for i, topic := range c.Plan().Topics() {
		c.CreateTopic(topic, int32(shape.Partitions))
		in.left[topic] = oracle.Generate(seed+uint64(i), shape)
	}
	return in
}

// Produce sends a share of what is left of each partition: all of it, for 1.
func (in *Input) Produce(share float64) {
	for topic, partitions := range in.left {
		for p, left := range partitions {
			var records []*kgo.Record
			for _, r := range left[:int(share*float64(len(left)))] {
				records = append(records, &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Timestamp)})
			}
			in.c.ProduceTo(topic, int32(p), records...)
			partitions[p] = left[len(records):]
		}
	}
}

// Oracle returns what Text must compute from all that its source topics hold.
func (c *Cluster) Oracle() *oracle.Result {
	c.t.Helper()
	p, sources := c.Plan(), oracle.Topics{}
	details, err := c.Admin().ListTopics(c.t.Context(), p.Topics()...)
	c.check(err)
	for _, topic := range p.Topics() {
		sources[topic] = make([][]oracle.Record, len(details[topic].Partitions))
		for _, r := range c.ConsumeAll(topic) {
			sources[topic][r.Partition] = append(sources[topic][r.Partition], oracleRecord(r))
		}
	}
	want, err := oracle.Run(p, sources, oracle.Options{Now: time.Now().UnixMilli()})
	c.check(err)
	return want
}

func oracleRecord(r *kgo.Record) oracle.Record {
	return oracle.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
}

// ExpectTables waits until the cluster has caught up, and compares every table
// with the oracle's. It returns the oracle's result.
func (c *Cluster) ExpectTables(m *Member) *oracle.Result {
	c.t.Helper()
	m.Settle()
	want := c.Oracle()
	for _, n := range c.Plan().Nodes {
		if n.Table {
			c.report(want.CheckTable(n.Name, c.byOracleKey(n, m.Rows(n.Name))))
		}
	}
	return want
}

// ExpectExactlyOnce is ExpectTables, and also compares the output topics and the
// rejected records, in which nothing may be missing or repeated.
func (c *Cluster) ExpectExactlyOnce(m *Member) *oracle.Result {
	c.t.Helper()
	want, p := c.ExpectTables(m), c.Plan()
	read := func(topic string) (records []oracle.Record) {
		for _, r := range c.ConsumeAll(topic) {
			records = append(records, oracleRecord(r))
		}
		return records
	}
	for _, n := range p.Nodes {
		if n.To != nil {
			c.report(want.CheckOutput(n.Name, read(n.To.Topic)))
		}
	}
	c.report(want.CheckRejected(read(p.Rejected())))
	return want
}

// byOracleKey returns the values of a store's rows, by the keys that the oracle gives them.
func (c *Cluster) byOracleKey(n *plan.Node, rows []json.RawMessage) map[string]string {
	c.t.Helper()
	values := map[string]string{}
	for _, text := range rows {
		var row struct {
			Key   string
			Value json.RawMessage
		}
		c.check(json.Unmarshal(text, &row))
		if n.Window().Kind != window.None {
			var bounds struct {
				Start time.Time `json:"window_start"`
				End   time.Time `json:"window_end"`
			}
			c.check(json.Unmarshal(row.Value, &bounds))
			row.Key = fmt.Sprintf("%s@%d/%d", row.Key, bounds.Start.UnixMilli(), bounds.End.UnixMilli())
		}
		if _, twice := values[row.Key]; twice {
			c.t.Errorf("store %s has %s twice", n.Name, row.Key)
		}
		values[row.Key] = string(row.Value)
	}
	return values
}

func (c *Cluster) report(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Error(err)
	}
}
