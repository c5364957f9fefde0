package engine_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestJoinToLargeRowsIsSpreadOverCommits(t *testing.T) {
	const records = 200
	counts := `
tables:
  big: {topic: big}
  counts: {topic: in, group_by: k, aggregate: {n: count()}}
`
	for name, pipeline := range map[string]string{
		"an aggregate's updates": counts + `streams: {joined: {from: counts, join: {with: big}, to: out}}`,
		"by key":                 counts + `  joined: {from: counts, join: {with: big}, to: out}`,
		"by a foreign key":       counts + `  joined: {from: counts, join: {with: big, by: '"k" + string(n)'}, to: out}`,
		"the records of a value": `
tables: {big: {topic: big}}
streams: {joined: {topic: in, records: $value, join: {with: big, by: k}, to: out}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := startWith(t, 1, littleMemory, pipeline)
			var all []string
			for n := range records {
				c.put("big", fmt.Sprint("k", n), padded(0, 3000))
				all = append(all, fmt.Sprintf(`{"k":"k%d"}`, n))
			}
			if strings.Contains(pipeline, "records") {
				all = []string{"[" + strings.Join(all, ",") + "]"}
			}
			for _, value := range all {
				c.produce("in", 0, "", value)
			}
			c.crashOnce()
			c.wantSmallCommits("out", records)
			for _, r := range c.sent["out"] {
				if len(r.Value) < 3000 {
					t.Fatalf("%s lacks its match", r.Value)
				}
			}
		})
	}
}

func TestLargeRowsFollowAnAggregateOverManyCommits(t *testing.T) {
	const keys = 200
	for name, joined := range map[string]string{
		"of a topic": `  joined: {topic: big, join: {with: counts}, to: out}`,
		"of a table": `  joined: {from: big, join: {with: counts}, to: out}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := startWith(t, 1, littleMemory, `
tables:
  big: {topic: big}
  counts: {topic: in, group_by: k, aggregate: {n: count()}}
`+joined)
			for n := range keys {
				c.put("big", fmt.Sprint("k", n), padded(0, 3000))
			}
			c.settle()
			clear(c.sent)
			for n := range keys {
				c.produce("in", 0, "", fmt.Sprintf(`{"k":"k%d"}`, n))
			}
			c.crashOnce()
			c.wantSmallCommits("out", keys)
			for _, r := range c.sent["out"] {
				if len(r.Value) < 3000 || !strings.Contains(string(r.Value), `"n":1`) {
					t.Fatalf("%s lacks a side", r.Value)
				}
			}
		})
	}
}

func TestAnAggregateJoinsLargeRowsOfItsOwnTopicOverManyCommits(t *testing.T) {
	const keys = 200
	c := startWith(t, 1, littleMemory, `
tables:
  big: {topic: in}
  counts: {topic: in, where: k != nil, group_by: k, aggregate: {n: count()}}
streams: {joined: {from: counts, join: {with: big}, to: out}}`)
	for n := range keys {
		c.put("in", fmt.Sprint("k", n), padded(0, 3000))
	}
	c.settle()
	for n := range keys {
		c.produce("in", 0, "other", fmt.Sprintf(`{"k":"k%d"}`, n))
	}
	c.crashOnce()
	c.wantSmallCommits("out", keys)
}

func TestWindowsWaitForRecordsThatWaitForAJoin(t *testing.T) {
	const records = 200
	c := startWith(t, 1, littleMemory, `
streams: {joined: {topic: in, records: $value, time: t, time_format: unix_ms, grace: 0s, join: {with: big, by: k}, to: out}}
tables:
  big: {topic: big}
  seconds: {from: joined, window: {tumbling: 1s}, aggregate: {n: count()}, emit: final, to: final}`)
	c.put("big", "k", padded(0, 3000))
	var all []string
	for n := range records + 1 {
		all = append(all, fmt.Sprintf(`{"k":"k","t":%d}`, 5*n))
	}
	c.produce("in", 0, "", "["+strings.Join(all, ",")+"]")
	c.crashOnce()
	c.wantSmallCommits("out", records+1)
	if final := c.sent["final"]; len(final) != 1 || !strings.Contains(string(final[0].Value), fmt.Sprintf(`"n":%d`, records)) {
		t.Errorf("the final windows are %v", final)
	}
}
