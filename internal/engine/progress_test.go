package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/test/oracle"
)

// drift runs the cluster with no eager batch until nothing moves. The wall clock
// goes on only as far as some partition asks.
func (c *cluster) drift(peers engine.Peers) { c.driftUntil(peers, engine.Forever) }

// driftUntil also keeps the wall clock short of end, and counts the commits.
func (c *cluster) driftUntil(peers engine.Peers, end int64) (commits int) {
	for range patience {
		moved, wake := false, int64(engine.Forever)
		for _, m := range c.members {
			for _, source := range m.sources() {
				if unread := len(m.unread(source)); unread > 0 {
					m.read(source, unread)
					m.Touch()
				}
			}
			m.receive(len(m.inbox))
			m.freezeAmong(peers, false)
			if m.commit() {
				moved = true
				commits++
			}
			wake = min(wake, m.NewsAt())
		}
		if !moved && wake >= end {
			return commits
		} else if !moved {
			c.now = max(c.now, wake)
		}
	}
	c.t.Fatal("the pipeline never comes to rest")
	return 0
}

func startOn(t testing.TB, partitions, sources int, pipeline string) *cluster {
	return newCluster(t, parse(t, pipeline), partitions, 0, oracle.Topics{"in": make([][]oracle.Record, sources)})
}

// Each record must have the results that it has where all tell all at once.
func TestNoResultWaitsForProgress(t *testing.T) {
	const then = "}\n  x: {from: s, to: later, "
	for name, pipeline := range map[string]string{
		"final":          timed("grace: 2s", finals),
		"hopping":        timed("grace: 1s", counting+", window: {hopping: 7s, every: 3s}, emit: final"),
		"retain":         timed("grace: 2s", tens+", retain: 3s"),
		"retain by key":  timed("grace: 2s", counting+", retain: 3s"),
		"sessions":       timed("grace: 2s", counting+", window: {session: 2s}, emit: final"),
		"sliding":        timed("grace: 2s", counting+", window: {sliding: 2s}, emit: final"),
		"over":           timed("grace: 2s", "over: {by: $key, last: 3s, aggregate: {m: count()}}, "+counting),
		"windows of two": timed("grace: 3s", finals+then+"grace: 1s, aggregate: {n: count()}, window: {tumbling: 7s}, emit: final"),
	} {
		t.Run(name, func(t *testing.T) {
			pipeline = strings.Replace(pipeline, "tables:", "  s: {from: w}\ntables:", strings.Count(pipeline, then))
			someSeeds(t, max(*seeds/3, 1), func(t *testing.T, rng *rand.Rand) {
				partitions, sources := 2+rng.IntN(4), 1+rng.IntN(5)
				prompt, c := startOn(t, partitions, sources, pipeline), startOn(t, partitions, sources, pipeline)
				for second := range 60 {
					partition, key := rng.IntN(sources), fmt.Sprint(rng.IntN(6))
					prompt.at(partition, key, second)
					c.produce("in", partition, key, fmt.Sprintf(`{"t":%d}`, second))
					c.drift(upToDate)
					for _, n := range c.plan.Nodes {
						if n.Table && (!maps.Equal(c.rows(n.Name), prompt.rows(n.Name)) || n.Final && len(c.sent[n.To.Topic]) != len(prompt.sent[n.To.Topic])) {
							t.Fatalf("at %d s, %s lacks a result", second, n.Name)
						}
					}
				}
			})
		})
	}
}

func TestClosedWindowShowsAtOnce(t *testing.T) {
	c := startOn(t, 4, 1, timed("grace: 0s", tens))
	for second := range 25 {
		c.produce("in", 0, "k", fmt.Sprintf(`{"t":%d}`, second))
		c.drift(upToDate)
		for p, report := range c.reports() {
			equal(t, fmt.Sprintf("windows closed in partition %d at %d s", p, second), *report.Nodes[1].Watermark/10_000, int64(second/10))
		}
	}
}

func TestRelaysLiftAnIdlePartitionInTime(t *testing.T) {
	c := startOn(t, 3, 3, timed("grace: 0s, idle: 5s", finals))
	c.at(0, "k", 1)
	c.at(2, "k", 1)
	for second := 1; second <= 15; second++ {
		c.wantSent("out")
		c.now = wallClock + 2000*int64(second)
		c.produce("in", 1, "k", fmt.Sprintf(`{"t":%d}`, min(second, 10)))
		for _, m := range c.members {
			m.CaughtUp("in", m.id, c.now)
		}
		c.drift(upToDate)
		if second == 13 { // the first look since partition 1 stood at 10 s for five seconds
			c.wantSent("out", `k@0/10000 {"n":11}`)
		}
	}
}

// Ten records a second cost two commits and one frame each, and progress little more.
func TestTrickleCostsNoSquare(t *testing.T) {
	const partitions, records = 16, 300
	for _, test := range []struct {
		name, table     string
		frames, commits int
	}{
		{"windows", "window: {tumbling: 1m}, emit: final", 2 * records, 5 * records / 2},
		{"sessions", "window: {session: 1h}, emit: final", 9 * records, 3 * records}, // two edges, relayed twice a second
	} {
		t.Run(test.name, func(t *testing.T) {
			c, rng := startOn(t, partitions, partitions, fmt.Sprintf("tables: {w: {topic: in, grace: 1s, %s, %s}}", counting, test.table)), rand.New(rand.NewPCG(1, 0))
			c.settle()
			frames, commits := 0, 0
			for i := range 2 * records {
				if i == records {
					frames, commits = -c.frames(), 0
				}
				c.now += 100
				c.produce("in", rng.IntN(partitions), fmt.Sprint(i), "{}")
				commits += c.driftUntil(upToDate, c.now)
			}
			if frames += c.frames(); frames > test.frames || commits > test.commits {
				t.Errorf("%d records cost %d frames and %d commits", records, frames, commits)
			}

			// With no more input, and no eager batch, every partition gets to the very watermark.
			for range 30 {
				c.now += 1000
				c.drift(upToDate)
			}
			drifted := c.reports()
			c.settle()
			for p, report := range c.reports() {
				equal(t, "the watermark", *drifted[p].Nodes[0].Watermark, *report.Nodes[0].Watermark)
			}
		})
	}
}

func (c *cluster) frames() (n int) {
	for _, m := range c.members {
		n += len(m.inbox)
	}
	return n
}

// A release that joins the group has heard no relay, and its partition 0 makes none.
func TestProgressGoesToAllOnceAnOlderReleaseJoins(t *testing.T) {
	c := startOn(t, 3, 3, timed("grace: 0s", finals))
	for partition := range 3 {
		c.at(partition, "k", 1)
	}
	c.now += 1000
	for _, m := range c.members {
		c.produce("in", int(m.id), "k", `{"t":10}`)
		m.read(m.sources()[0], 1)
		m.freezeAmong(upToDate, false)
		m.commit()
	}
	c.drift(engine.Peers{})
	for p, report := range c.reports() {
		equal(t, fmt.Sprint("the watermark of partition ", p), *report.Nodes[1].Watermark, 10_000)
	}
}
