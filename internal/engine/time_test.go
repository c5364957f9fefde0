package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/edge/edge/internal/engine"
)

// timed is a pipeline whose table `w` reads records {"t": SECONDS}.
func timed(source, table string) string {
	return fmt.Sprintf(`
streams:
  in: {topic: in, time: t, time_format: unix_s, %s}
tables:
  w: {from: in, to: out, %s}
`, source, table)
}

const (
	counting = "group_by: $key, aggregate: {n: count()}"
	tens     = counting + ", window: {tumbling: 10s}"
	finals   = tens + ", emit: final"
)

func TestBackfillWithOnePartitionFarAhead(t *testing.T) {
	c := start(t, timed("grace: 2s", finals))
	c.addPartition("in")
	c.at(0, "k", 1, 1_000_000)
	c.wantSent("out")
	c.at(1, "k", 2, 3, 11)
	c.wantSent("out")
	c.at(1, "k", 12)
	c.wantSent("out", `k@0/10000 {"n":3}`)
	equal(t, "held by", *c.report("w").HeldBy, engine.SourcePartition{Topic: "in", Partition: 1})

	// Each record is judged by its own partition.
	c.at(1, "k", 15)
	c.at(0, "k", 15)
	c.wantRejected("w late 0:2")
	c.wantRows("w", `k@0/10000 {"n":3}`, `k@10000/20000 {"n":3}`, `k@1000000000/1000010000 {"n":1}`)
}

func TestIdlePartitionTrailsTheFastest(t *testing.T) {
	c := start(t, timed("grace: 0s, idle: 5s", finals))
	c.addPartition("in")
	c.at(1, "k", 1)
	c.wait(1)
	for second := 10; second <= 14; second++ {
		c.at(0, "k", second)
		c.wantWatermark("w", 1)
		c.wait(1)
	}
	c.wantWatermark("w", 10) // where partition 0 stood five seconds ago
	c.wantSent("out", `k@0/10000 {"n":1}`)

	c.wait(60)
	c.wantWatermark("w", 14)
	c.wantSent("out")
	equal(t, "idle topics", fmt.Sprint(c.reports()[2].IdleTopics), "[in]")

	c.at(1, "k", 9)
	c.wantRejected("w late 1:1")
	equal(t, "idle topics", len(c.reports()[2].IdleTopics), 0)
}

func TestStalledFetchIsNotIdleness(t *testing.T) {
	c := start(t, timed("grace: 0s, idle: 5s, advance_when_idle: true", finals))
	c.addPartition("in")
	c.at(1, "k", 1)
	c.at(0, "k", 100)
	c.wait(60, 1)
	c.wantWatermark("w", 1)
	c.at(1, "k", 2, 10)
	c.wantSent("out", `k@0/10000 {"n":2}`)
	c.wantRejected()
}

func TestPartitionThatStallsWhileIdleIsLiftedNoFurther(t *testing.T) {
	c := start(t, timed("grace: 0s, idle: 5s", finals))
	c.addPartition("in")
	c.at(0, "k", 3)
	c.wait(10)
	c.wantWatermark("w", 3)
	c.at(0, "k", 100)
	c.wait(30, 1)
	c.wantWatermark("w", 3)
}

func TestAdvanceWhenIdle(t *testing.T) {
	c := start(t, timed("grace: 0s, idle: 5s, advance_when_idle: true", finals))
	c.addPartition("in")
	c.addPartition("in")
	c.at(0, "k", 1)
	c.wait(5)
	c.wantWatermark("w", 1)

	// Three partitions each run the clock on, and it still gains a second a second.
	c.wait(8)
	c.wantWatermark("w", 9)
	c.wantSent("out")
	c.wait(1)
	c.wantSent("out", `k@0/10000 {"n":1}`)

	// Time in which edge is down doesn't count: it can't know that the topic was quiet.
	c.now += 3_600_000
	c.restart()
	c.wait(5 + 3)
	c.wantWatermark("w", 13)
	c.wantSent("out")

	// A record stops the clock until the topic is idle again.
	c.at(1, "k", 13)
	c.wait(4)
	c.wantWatermark("w", 13)
}

func TestSourcePartitionAddedLater(t *testing.T) {
	c := start(t, timed("grace: 0s", finals))
	c.at(0, "k", 1, 25)
	c.wantSent("out", `k@0/10000 {"n":1}`)

	// The new partition can't reopen a window, and holds the open ones.
	c.addPartition("in")
	c.at(0, "k", 45)
	c.wantWatermark("w", 25)
	c.at(1, "k", 2, 21, 30)
	c.wantRejected("w late 1:0")
	c.wantSent("out", `k@20000/30000 {"n":2}`)
}

func TestFastClock(t *testing.T) {
	c := start(t, `
streams:
  in: {topic: in, time: t, time_format: unix_s}
tables:
  all: {from: in, aggregate: {n: count()}}
  w: {from: in, grace: 0s, window: {tumbling: 1h}, aggregate: {n: count()}}
`)
	now := int(c.now / 1000)
	c.at(0, "k", now-100, now+601)
	c.wantRejected("w future 0:1")
	c.wantWatermark("w", int64(now-100))
	c.at(0, "k", now+600)
	c.wantRejected()
	c.wantWatermark("w", int64(now))
	c.wantRows("all", `all {"n":3}`)
}

func TestBridgedSessions(t *testing.T) {
	const sessions = counting + ", window: {session: 10s}"
	c := start(t, timed("grace: 1m", sessions))
	c.at(0, "k", 0)
	c.at(0, "k", 20)
	c.wantSent("out", `k@0/0 {"n":1}`, `k@20000/20000 {"n":1}`)
	c.at(0, "k", 10)
	c.wantSent("out", `k@0/0 null`, `k@0/20000 {"n":3}`, `k@20000/20000 null`)

	c = start(t, timed("grace: 1m", sessions+", emit: final"))
	for _, second := range []int{0, 20, 10} {
		c.at(0, "k", second)
	}
	c.at(0, "other", 90)
	c.wantSent("out")
	c.at(0, "other", 91)
	c.wantSent("out", `k@0/20000 {"n":3}`)
}

func TestFinalSessionsComeInOrder(t *testing.T) {
	c := start(t, timed("grace: 0s", counting+", window: {session: 10s}, emit: final"))
	c.at(0, "k", 0, 10, 20)
	c.at(0, "k", 40, 100)
	c.wantSent("out", `k@0/20000 {"n":3}`, `k@40000/40000 {"n":1}`)
}

func TestRetain(t *testing.T) {
	// One record of k at 5 s, and a table that retains for 20 s.
	for _, test := range []struct {
		name, table, row string
		goneAt           int
	}{
		{"latest", "select: {n: 1}", "k", 25},
		{"global", "select: {n: 1}, global: true", "k", 25},
		{"aggregate", counting, "k", 25},
		{"tumbling", tens, "k@0/10000", 30},
		{"hopping", counting + ", window: {hopping: 10s, every: 10s}", "k@0/10000", 30},
		{"sliding", counting + ", window: {sliding: 2s}", "k@3000/5000", 26},
		{"session", counting + ", window: {session: 2s}", "k@5000/5000", 28},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := start(t, timed("grace: 0s", test.table+", retain: 20s")+"  follower: {from: w}\n")
			c.at(0, "k", 5)
			c.at(0, "", test.goneAt-1) // with no key, it only moves the clock
			c.wantRows("w", test.row+` {"n":1}`)
			c.wantRows("follower", test.row+` {"n":1}`)
			c.restart()
			c.at(0, "", test.goneAt)
			c.wantRows("w")
			c.wantRows("follower")
			c.wantSent("out", test.row+` {"n":1}`, test.row+" null")
			equal(t, "expired", c.counts("w").Expired, 1)
		})
		t.Run(test.name+" added later, then changed", func(t *testing.T) {
			c := start(t, timed("grace: 0s", test.table))
			c.at(0, "k", 5)
			c.at(0, "", test.goneAt)
			c.edit(timed("grace: 0s", test.table+", retain: 21s"))
			c.wantRows("w", test.row+` {"n":1}`)
			c.edit(timed("grace: 0s", test.table))
			c.edit(timed("grace: 0s", test.table+", retain: 1h"))
			c.wantRows("w", test.row+` {"n":1}`)
			c.edit(timed("grace: 0s", test.table+", retain: 20s"))
			c.wantRows("w")
		})
	}
}

func TestRetainCountsFromTheLastChange(t *testing.T) {
	c := start(t, timed("grace: 0s", counting+", retain: 20s"))
	c.at(0, "k", 5)
	c.at(0, "k", 15)
	c.at(0, "", 34)
	c.wantRows("w", `k {"n":2}`)
	c.at(0, "", 35)
	c.at(0, "k", 36)
	c.wantRows("w", `k {"n":1}`)
}

func TestBackfillSendsWhatExpiresAtOnce(t *testing.T) {
	c := startWith(t, 1, 0, timed("grace: 0s", tens+", retain: 10s"))
	c.at(0, "k", 1, 2, 100)
	c.wantSent("out", `k@0/10000 {"n":2}`, `k@100000/110000 {"n":1}`, `k@0/10000 null`)
}

func TestWindowsCloseWhileEveryBatchIsFull(t *testing.T) {
	c := startWith(t, 1, 20_000, timed("grace: 0s", finals))
	for i := range 5000 {
		c.produce("in", 0, "k", fmt.Sprintf(`{"t":%d}`, 10*i))
	}
	m := c.members[0]
	for !c.allRead() {
		before := len(c.sent["out"])
		m.read(m.sources()[0], 5000)
		m.freeze(false)
		m.commit()
		if len(c.sent["out"]) == before {
			t.Fatal("a batch closed no window")
		}
	}
	c.settle()
	equal(t, "closed windows", len(c.sent["out"]), 4999)
}

func TestSweepsStayWithinMemory(t *testing.T) {
	const memory, keys = 20_000, 3000
	c := startWith(t, 1, memory, timed("grace: 0s", finals+", retain: 0s"))
	for key := range keys {
		c.produce("in", 0, fmt.Sprint(key), `{"t":1}`)
	}
	c.settle()
	c.at(0, "", 10)
	perCommit := map[int64]int{}
	var most []int
	for _, r := range c.sent["out"] {
		perCommit[r.Offset] += len(r.Key) + len(r.Value)
		most = append(most, perCommit[r.Offset])
	}
	equal(t, "closed windows", len(most), keys)
	if slices.Max(most) > memory {
		t.Errorf("one commit sent %d bytes", slices.Max(most))
	}
	c.wantRows("w")
}

func TestRetainOnManyOldRows(t *testing.T) {
	const rows = 3000
	for _, memory := range []int{20_000, 0} {
		c := startWith(t, 1, memory, timed("grace: 0s", counting))
		fill := func() {
			for key := range rows {
				c.produce("in", 0, fmt.Sprint(key), fmt.Sprintf(`{"t":%d}`, key*7%rows))
			}
			c.at(0, "", rows)
		}
		fill()
		c.edit(timed("grace: 0s", counting+", retain: 3s"))
		equal(t, "rows left of those before retain", len(c.rows("w")), 2)
		fill()
		equal(t, "rows left of those written behind the watermark", len(c.rows("w")), 2)
		equal(t, "expired", c.counts("w").Expired, 2*(rows-2))
	}
}

func TestSlidingRemembersAsLongAsARecordCanNeed(t *testing.T) {
	c := start(t, `tables: {w: {topic: in, time: t, time_format: unix_ms, grace: 0s, window: {sliding: 10ms}, `+counting+`}}`)
	c.put("in", "k", `{"t":100}`)
	c.put("in", "", `{"t":111}`)
	c.put("in", "k", `{"t":111}`)
	c.put("in", "j", `{"t":200}`)
	c.put("in", "", `{"t":210}`)
	c.put("in", "j", `{"t":210}`)
	c.wantRows("w", `j@190/200 {"n":1}`, `j@200/210 {"n":2}`, `j@201/211 {"n":1}`, `k@101/111 {"n":1}`, `k@90/100 {"n":1}`)
}

func TestDedupeRemembersAsLongAsARecordCanNeed(t *testing.T) {
	c := start(t, `streams: {in: {topic: in, time: t, time_format: unix_s, grace: 0s, dedupe: {by: $key, within: 5s}, to: out}}`)
	c.at(0, "k", 10)
	c.at(0, "", 20)
	c.at(0, "k", 14, 15, 16)
	c.wantRejected("in late 0:2")
	c.wantSent("out", `k {"t":10}`, `k {"t":16}`)
}
