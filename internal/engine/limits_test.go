package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/match"
	"github.com/edge/edge/internal/lang/value"
)

// padded returns a record at a second, of a little more than the given size.
func padded(second, size int) string {
	return fmt.Sprintf(`{"t":%d,"pad":"%d%s"}`, second, second, strings.Repeat("x", size))
}

// The store of these tests refuses any row over the limit.

func TestRowTooLarge(t *testing.T) {
	for partitions := 1; partitions <= 2; partitions++ {
		c := startWith(t, partitions, 0, "tables: {w: {topic: in}}")
		c.put("in", "a", `{"t":1}`)
		c.put("in", "a", padded(2, engine.MaxRowSize))
		c.wantRows("w", `a {"t":1}`)
		rejection := c.sent[c.plan.Rejected()][0].Value
		equal(t, "truncated", value.Trusted(string(rejection)).Field("truncated").Bool(), true)
		equal(t, "fits a default topic", len(rejection) < 1<<20, true)
		c.wantRejected("w invalid 0:1")
		equal(t, "over the limit", c.counts("w").OverLimit, 1)
	}
}

func TestKeyTooLarge(t *testing.T) {
	for _, table := range []string{
		"{topic: in}", "{topic: in, global: true}", "{topic: in, key: id}", "{topic: in, group_by: id, aggregate: {n: count()}}",
		"{from: all, key: id}", "{from: all, group_by: id, aggregate: {n: count()}}",
	} {
		c := startWith(t, 2, 0, "tables: {all: {topic: in, key: len(id)}, w: "+table+"}")
		for _, size := range []int{engine.MaxKeySize, engine.MaxKeySize + 1} {
			key := strings.Repeat("k", size)
			c.put("in", key, `{"id":"`+key+`"}`)
		}
		equal(t, table+": rows", len(c.rows("w")), 1)
		equal(t, table+": over the limit", c.counts("w").OverLimit, 1)
		equal(t, table+": rejected", c.counts("w").Invalid, 1)
	}
}

func TestAggregateRowTooLarge(t *testing.T) {
	c := start(t, `tables: {w: {topic: in, aggregate: {n: count(), pads: "collect(pad, 9)"}}}`)
	for second := range 3 {
		c.put("in", "k", padded(second, engine.MaxRowSize*2/5))
	}
	c.wantRejected("w invalid null:null")
	c.put("in", "k", `{}`)
	equal(t, "n", value.Trusted(c.rows("w")["all"]).Field("n").String(), "3")
}

func TestFollowedRowTooLarge(t *testing.T) {
	c := start(t, `
streams:
  changes: {from: rows, select: {a: pad, b: pad}, to: out}
tables:
  rows: {topic: in}
  doubled: {from: rows, set: {copy: pad}}
  rekeyed: {from: rows, set: {copy: pad}, key: t}
  listed: {from: rows, aggregate: {n: count(), pads: "collect(pad, 2)"}}
`)
	c.put("in", "a", `{"t":1}`)
	c.put("in", "b", padded(2, engine.MaxRowSize*2/5))
	c.put("in", "b", padded(2, engine.MaxRowSize*3/5))
	c.wantRows("doubled", `a {"t":1,"copy":null}`)
	c.wantRows("rekeyed", `1 {"t":1,"copy":null}`)
	equal(t, "records sent", len(c.sent["out"]), 2)
	c.put("in", "b", padded(2, engine.MaxRowSize*2/5))
	c.wantRows("listed", `all {"n":2,"pads":[]}`)
}

func TestOverStateTooLarge(t *testing.T) {
	c := start(t, `
streams:
  in:
    topic: in
    time: t
    time_format: unix_s
    grace: 0s
    over: {last: 5s, aggregate: {pads: "collect(pad, 9)"}}
    select: {t: t, n: len(pads)}
    to: out
`)
	for _, second := range []int{1, 2, 3, 4, 5, 7} {
		c.put("in", "k", padded(second, engine.MaxRowSize/5))
		c.restart()
	}
	c.at(0, "k", 8)
	c.wantSent("out", `k {"t":1,"n":0}`, `k {"t":2,"n":1}`, `k {"t":7,"n":1}`)
	c.wantRejected("in invalid 0:2", "in invalid 0:3", "in invalid 0:4")
}

func TestPairTooLargeToHold(t *testing.T) {
	c := startWith(t, 1, 0, `
streams:
  a: {topic: a, grace: 0s}
  b: {topic: b}
  pairs: {from: a, join: {with: b, within: 1s}, set: {copy: b}}
  held: {from: pairs, over: {last: 1s, aggregate: {n: count()}}, to: out}
  again: {from: pairs, join: {with: a, within: 1s}, to: out}
`)
	c.put("b", "k", padded(1, engine.MaxRowSize*3/5))
	c.put("a", "k", `{}`)
	c.wantRejected("again invalid 0:0", "held invalid 0:0")
}

func TestMatchBoundsItsAttempts(t *testing.T) {
	c := start(t, `
streams:
  in:
    topic: in
    time: t
    time_format: unix_s
    grace: 0s
    match:
      by: $key
      within: 1d
      steps:
        - {name: open, when: reply == null}
        - {name: close, when: reply == open.t}
    select: {opened: open.t}
    to: out
`)
	for second := range match.MaxAttempts + 5 {
		c.produce("in", 0, "k", fmt.Sprintf(`{"t":%d}`, second))
	}
	c.put("in", "k", fmt.Sprintf(`{"t":2000,"reply":%d}`, match.MaxAttempts))
	c.put("in", "k", fmt.Sprintf(`{"t":2001,"reply":%d}`, match.MaxAttempts-1))
	c.at(0, "other", 2002)
	c.wantSent("out", `k {"opened":999}`)
	equal(t, "attempts given up", c.counts("in").OverLimit, 5)
}

func TestTypoWarnings(t *testing.T) {
	c := startWith(t, 1, 0, `tables: {w: {topic: in, set: {own: 1}, where: note == null, group_by: contry, aggregate: {n: sum(own), m: sum(rare)}}}`)
	m := c.members[0]
	c.put("in", "k", `{"country":"DE","note":null}`)
	c.same("early warnings", m.Warnings(), nil)
	c.put("in", "k", `{"country":"DE","rare":1}`)
	c.wait(30)
	c.same("warnings", m.Warnings(), []string{`none of 2 records has the field "contry", so it reads as null: did you mean "country"?`})
	c.same("later warnings", m.Warnings(), nil)
}

func TestCountsAccountForEveryRecord(t *testing.T) {
	c := start(t, `tables: {w: {topic: in, time: t, grace: 0s, where: keep, group_by: g, window: {tumbling: 1s}, aggregate: {n: sum(v)}}}`)
	for _, json := range []string{
		`{"t":5,"keep":true,"g":1}`, `{"t":5}`, `{"t":5,"keep":true}`, ``, `{`,
		`{"t":5,"keep":true,"g":1,"v":"x"}`, `{"t":1,"keep":true,"g":1}`, `{"t":"2999-01-01"}`,
	} {
		c.put("in", "k", json)
	}
	equal(t, "counts", c.counts("w"), engine.Counts{Read: 8, Passed: 1, Filtered: 1, NullKey: 1, NullValue: 1, Malformed: 1, Invalid: 1, Late: 1, Future: 1})
	late := value.Trusted(string(c.sent[c.plan.Rejected()][2].Value))
	equal(t, "rejected key", late.Field("key").Text(), "k")
	equal(t, "rejected value", late.Field("value").Text(), `{"t":1,"keep":true,"g":1}`)
}

func TestHeadersCrossAShuffle(t *testing.T) {
	c := start(t, `streams: {in: {topic: in, grace: 0s, dedupe: {by: id, within: 1s}, select: {h: $headers}, key: h.trace, to: out}}`)
	for id := range 4 {
		trace := []byte("second")
		c.must(c.members[0].Process(&engine.Input{
			Topic: "in", Timestamp: c.now, Value: fmt.Appendf(nil, `{"id":%d}`, id),
			Headers: []engine.Header{{Name: "trace", Value: []byte("first")}, {Name: "empty"}, {Name: "trace", Value: trace}},
		}))
		scribble(trace)
	}
	c.settle()
	c.wantSent("out", slices.Repeat([]string{`second {"h":{"trace":"second","empty":null}}`}, 4)...)
}

func TestRejectedBytesSurvive(t *testing.T) {
	c := start(t, `streams: {in: {topic: in, to: out}}`)
	c.put("in", "k", "\xff\x00")
	c.put("in", "k", "x"+strings.Repeat("é", 40_000))
	rejected := c.sent[c.plan.Rejected()]
	equal(t, "binary", value.Trusted(string(rejected[0].Value)).Field("value_base64").Text(), "/wA=")
	equal(t, "cut between characters", value.Trusted(string(rejected[1].Value)).Field("value").Text(), "x"+strings.Repeat("é", 24<<10-1))
}

// BenchmarkOver shows that a record costs about the same, however many lie in its range.
func BenchmarkOver(b *testing.B) {
	const records = 60_000
	for _, inRange := range []int{10, 1000, 20_000} {
		b.Run(fmt.Sprint("range=", inRange), func(b *testing.B) {
			c := startWith(b, 1, 1<<20, fmt.Sprintf(`
streams:
  in:
    topic: in
    time: t
    time_format: unix_s
    grace: 0s
    over: {last: %ds, aggregate: {n: count(), total: sum(v), most: max(v)}}
    where: total < 0
    to: out
`, inRange))
			for i := range records {
				c.produce("in", 0, "k", fmt.Sprintf(`{"t":%d,"v":%d}`, i, i%97))
			}
			for b.Loop() {
				c = newCluster(b, c.plan, 1, c.memory, c.topics)
				c.settle()
			}
			equal(b, "records through over", c.counts("in").Filtered, records-1)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
		})
	}
}
