//go:build linux

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

// verifyTables compares every table with what the oracle makes of the source
// topics, and returns that and their number of records. The input must have stopped.
func (c *cluster) verifyTables() (*oracle.Result, int) {
	c.t.Helper()
	m := c.live()[0]
	c.check(c.awaitFresh(m))
	sources, read := oracle.Topics{}, 0
	for _, topic := range c.plan.Topics() {
		sources[topic] = make([][]oracle.Record, sourcePartitions)
		for _, r := range c.ConsumeAll(topic) {
			sources[topic][r.Partition] = append(sources[topic][r.Partition], oracle.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value})
			read++
		}
	}
	want, err := oracle.Run(c.plan, sources, oracle.Options{Now: time.Now().UnixMilli()})
	c.check(err)

	for _, n := range c.plan.Nodes {
		if n.Table {
			c.report(want.CheckTable(n.Name, c.table(m, n)))
		}
	}
	return want, read
}

func (c *cluster) report(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Error(err)
	}
}

// verify compares every output and rejection too.
func (c *cluster) verify() {
	c.t.Helper()
	want, read := c.verifyTables()
	rows, finals := 0, 0
	for _, n := range c.plan.Nodes {
		rows += len(want.Tables[n.Name])
		if n.To != nil {
			c.report(want.CheckOutput(n.Name, c.output(n.To.Topic)))
			finals += len(want.Emitted[n.Name])
		}
	}
	c.report(want.CheckRejected(c.output(c.plan.Rejected())))
	if finals == 0 || len(want.Rejected) == 0 {
		c.t.Error("the input closed no window, or had no bad record")
	}
	for _, m := range c.members {
		for _, alarm := range []string{"panic", "partition stopped", "DATA RACE"} {
			if log := m.log.since(0); bytes.Contains(log, []byte(alarm)) {
				c.t.Errorf("%s logged: %.3000s", m.name, log[bytes.Index(log, []byte(alarm)):])
			}
		}
	}
	c.t.Logf("checked %d rows, %d final windows and %d rejections from %d records, and %d counts in answers; %d queries got no answer",
		rows, finals, len(want.Rejected), read, c.counts.answered.Load(), c.counts.refused.Load())
}

func (c *cluster) output(topic string) (records []oracle.Record) {
	for _, r := range c.ConsumeAll(topic) {
		records = append(records, oracle.Record{Offset: r.Offset, Key: r.Key, Value: r.Value})
	}
	return records
}

// table reads a store's rows, by the keys that the oracle gives them.
func (c *cluster) table(m *member, n *plan.Node) map[string]string {
	rows := map[string]string{}
	for after := ""; ; {
		var page struct {
			Rows []struct {
				Key   string
				Value json.RawMessage
			}
			Next string
		}
		c.check(c.await("store "+n.Name+" answers", func() bool { return c.get(m.url+"/stores/"+n.Name+"/rows"+after, &page) == nil }))
		for _, row := range page.Rows {
			if n.Window().Kind != window.None {
				var bounds struct {
					Start time.Time `json:"window_start"`
					End   time.Time `json:"window_end"`
				}
				c.check(json.Unmarshal(row.Value, &bounds))
				row.Key = fmt.Sprintf("%s@%d/%d", row.Key, bounds.Start.UnixMilli(), bounds.End.UnixMilli())
			}
			if _, twice := rows[row.Key]; twice {
				c.t.Errorf("store %s has %s twice", n.Name, row.Key)
			}
			rows[row.Key] = string(row.Value)
		}
		if page.Next == "" {
			return rows
		}
		after = "?after=" + url.QueryEscape(page.Next)
	}
}
