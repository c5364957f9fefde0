package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
)

// littleMemory is a batch's budget in these tests.
const littleMemory = 20_000

// wantSmallCommits checks how many records a topic has got, and that no commit
// has sent it more than a few times the budget.
func (c *cluster) wantSmallCommits(topic string, records int) {
	c.t.Helper()
	equal(c.t, "records", len(c.sent[topic]), records)
	perCommit, most := map[int64]int{}, 0
	for _, r := range c.sent[topic] {
		perCommit[r.Offset] += len(r.Key) + len(r.Value)
		most = max(most, perCommit[r.Offset])
	}
	if most > 3*littleMemory {
		c.t.Errorf("one commit sent %d bytes", most)
	}
}

// crashOnce commits one batch of each member, and starts them again.
func (c *cluster) crashOnce() {
	for _, m := range c.members {
		for _, source := range m.sources() {
			m.read(source, len(m.unread(source)))
		}
		m.freeze(false)
		m.commit()
	}
	c.restart()
	c.settle()
}

func TestHotKeyOfAStreamJoinIsSpreadOverCommits(t *testing.T) {
	const lefts = 2000
	c := startWith(t, 1, littleMemory, `streams:
  right: {topic: right, time: t, grace: 0s}
  pairs: {topic: in, time: t, grace: 0s, join: {with: right, type: outer, within: 10s}, to: out}`)
	for n := range lefts {
		c.produce("in", 0, "hot", fmt.Sprintf(`{"t":1,"n":%d,"pad":"%050d"}`, n, 0))
	}
	c.settle()
	c.produce("right", 0, "hot", `{"t":2}`)
	c.members[0].read(engine.SourcePartition{Topic: "right"}, 1)
	c.end() // no record may expire, or count as unmatched, before it has been paired
	c.crashOnce()
	c.wantSmallCommits("out", lefts)
	equal(t, "unmatched", c.counts("pairs").Unmatched, 0)
}

func TestHotKeyOfSlidingWindowsIsSpreadOverCommits(t *testing.T) {
	const records = 1500
	pipeline := func(more string) string {
		return `tables: {w: {topic: in, time: t, time_format: unix_ms, grace: 0s, window: {sliding: 1h}, ` + counting + more + `}}`
	}
	c := startWith(t, 1, 0, pipeline(""))
	for ms := range records {
		c.produce("in", 0, "hot", fmt.Sprintf(`{"t":%d}`, 2*ms))
	}
	c.settle()
	c.memory = littleMemory
	c.edit(pipeline(", to: out"))
	c.produce("in", 0, "hot", fmt.Sprintf(`{"t":%d}`, 2*records))
	c.members[0].read(engine.SourcePartition{Topic: "in"}, 1)
	c.end() // no window may close, nor its records be forgotten, before it is written
	c.crashOnce()
	c.wantSmallCommits("out", records+1)
	equal(t, "the longest window", line("", c.rows("w")["hot@1/3600001"]), fmt.Sprintf(` {"n":%d}`, records))
}

func TestFrameThatFansOutIsSpreadOverCommits(t *testing.T) {
	const records = 150
	c := startWith(t, 2, littleMemory, `
streams: {joined: {topic: in, join: {with: big}, to: out}}
tables: {big: {topic: big}}`)
	keys := []string{"a", "b", "c", "d", "e"}
	for _, key := range keys {
		c.put("big", key, padded(0, 5000))
	}
	m := c.members[1]
	key := keys[slices.IndexFunc(keys, func(key string) bool { return m.rowsOf(c.plan.Node("big"))[key] != "" })]
	for n := range records {
		c.produce("in", 0, key, fmt.Sprintf(`{"n":%d}`, n))
	}
	c.members[0].read(engine.SourcePartition{Topic: "in"}, records)
	c.members[0].freeze(false)
	c.members[0].commit()

	// The partition dies after each commit that it makes within the frame.
	for errors.Is(m.Receive(m.inbox[m.at.inbox]), engine.ErrFull) {
		m.freeze(false)
		m.commit()
		c.must(m.open())
	}
	m.at.inbox++
	m.freeze(false)
	m.commit()
	c.restart()
	c.settle()
	c.wantSmallCommits("out", records)
	for n, r := range c.sent["out"] {
		if !strings.HasPrefix(string(r.Value), fmt.Sprintf(`{"n":%d,`, n)) {
			t.Fatalf("record %d is %.20s", n, r.Value)
		}
	}
}

func TestExplosionTooLarge(t *testing.T) {
	record := fmt.Sprintf(`{"pad":"%s","items":[%s1]}`, strings.Repeat("x", 100_000), strings.Repeat("1,", 999))
	c := startWith(t, 1, 0, "streams: {w: {topic: in, explode: items, to: out}}")
	c.produce("in", 0, "a", record)
	c.put("in", "b", `{"items":[1]}`)
	c.wantSent("out", `b {"items":1}`)
	c.wantRejected("w invalid 0:0")
	equal(t, "over the limit", c.counts("w").OverLimit, 1)

	// What nothing reads is not copied, and doesn't count.
	c = startWith(t, 1, 0, "tables: {w: {topic: in, explode: items, aggregate: {n: sum(items)}}}")
	c.put("in", "a", record)
	c.wantRows("w", `all {"n":1000}`)
}
