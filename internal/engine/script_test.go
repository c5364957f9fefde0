package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/oracle"
)

// This file lets examples drive a cluster step by step.

// start returns a cluster of three partitions. Each source topic has one
// partition, until it gains more.
func start(t testing.TB, pipeline string) *cluster {
	t.Helper()
	return startWith(t, 3, 0, pipeline)
}

func startWith(t testing.TB, partitions, memory int, pipeline string) *cluster {
	t.Helper()
	p, topics := parse(t, pipeline), oracle.Topics{}
	for _, topic := range p.Topics() {
		topics[topic] = make([][]oracle.Record, 1)
	}
	return newCluster(t, p, partitions, memory, topics)
}

func (c *cluster) addPartition(topic string) {
	p := len(c.topics[topic])
	c.topics[topic] = append(c.topics[topic], nil)
	c.members[p%len(c.members)].AddPartition(topic, int32(p))
}

// produce appends a record that nobody has read yet. "" stands for null.
func (c *cluster) produce(topic string, partition int, key, json string) {
	r := oracle.Record{Offset: int64(len(c.topics[topic][partition])), Timestamp: c.now}
	if key != "" {
		r.Key = []byte(key)
	}
	if json != "" {
		r.Value = []byte(json)
	}
	c.topics[topic][partition] = append(c.topics[topic][partition], r)
}

// put produces to a topic's first partition, and settles.
func (c *cluster) put(topic, key, json string) {
	c.produce(topic, 0, key, json)
	c.settle()
}

// at produces a record {"t": SECONDS} to the topic `in` for each time, and settles.
func (c *cluster) at(partition int, key string, seconds ...int) {
	for _, t := range seconds {
		c.produce("in", partition, key, fmt.Sprintf(`{"t":%d}`, t))
	}
	c.settle()
}

// wait lets seconds pass, in which the broker vouches for every source
// partition but the stalled ones.
func (c *cluster) wait(seconds int, stalled ...int32) {
	for range seconds {
		c.now += 1000
		for _, m := range c.members {
			for _, source := range m.sources() {
				if !slices.Contains(stalled, source.Partition) {
					m.CaughtUp(source.Topic, source.Partition, c.now)
				}
			}
		}
		c.settle()
	}
}

// edit restarts the cluster with another pipeline.
func (c *cluster) edit(pipeline string) {
	c.t.Helper()
	c.now += 1000
	c.plan = parse(c.t, pipeline)
	c.restart()
	c.settle()
}

// line spells a record as `KEY VALUE`, less the window's bounds that the key repeats.
func line(key, json string) string {
	if json == "" {
		return key + " null"
	}
	var fields []value.Field
	for name, v := range value.Trusted(json).Fields() {
		if !strings.HasPrefix(name, "window_") {
			fields = append(fields, value.Field{Name: name, Value: v})
		}
	}
	return key + " " + value.Object(fields).String()
}

func (c *cluster) same(what string, got, want []string) {
	c.t.Helper()
	if !slices.Equal(got, want) {
		c.t.Fatalf("%s:\n got %.300q\nwant %.300q", what, got, want)
	}
}

// wantSent checks, in order, what a topic has got since the last check.
func (c *cluster) wantSent(topic string, want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range c.sent[topic] {
		got = append(got, line(string(r.Key), string(r.Value)))
	}
	delete(c.sent, topic)
	c.same("sent to "+topic, got, want)
}

// wantRows checks a table, in the order of its keys' text.
func (c *cluster) wantRows(table string, want ...string) {
	c.t.Helper()
	var got []string
	rows := c.rows(table)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		got = append(got, line(key, rows[key]))
	}
	c.same("rows of "+table, got, want)
}

// wantRejected checks the new rejections, each as `NODE REASON PARTITION:OFFSET`.
func (c *cluster) wantRejected(want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range c.sent[c.plan.Rejected()] {
		v := value.Trusted(string(r.Value))
		got = append(got, fmt.Sprintf("%s %s %s:%s", v.Field("node").Text(), v.Field("reason").Text(), v.Field("partition"), v.Field("offset")))
	}
	delete(c.sent, c.plan.Rejected())
	c.same("rejected", got, want)
}

func (c *cluster) report(node string) engine.NodeReport {
	return c.reports()[0].Nodes[c.plan.Node(node).Index]
}

// wantWatermark checks a node's watermark, in seconds.
func (c *cluster) wantWatermark(node string, want int64) {
	c.t.Helper()
	if got := c.report(node).Watermark; got == nil {
		c.t.Fatalf("%s has no watermark, want %d s", node, want)
	} else if *got != want*1000 {
		c.t.Fatalf("the watermark of %s is %d ms, want %d s", node, *got, want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}
