package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

// wantWarning checks that the partitions have just one thing to say, and that it has all the parts.
func (c *cluster) wantWarning(parts ...string) {
	c.t.Helper()
	var all []string
	for _, m := range c.members {
		all = append(all, m.Warnings()...)
	}
	for _, part := range parts {
		if len(all) != 1 || !strings.Contains(all[0], part) {
			c.t.Fatalf("got the warnings %q, want one with %q", all, part)
		}
	}
}

func TestABadElementOrLineIsRejectedAloneAndShowsItself(t *testing.T) {
	c := start(t, `
streams: {rows: {topic: in, format: json_lines, records: batch}}
tables: {total: {from: rows, aggregate: {all: "collect(n, 9)", sum: sum(n)}}}
`)
	c.put("in", "k", `{"batch":[{"n":1},{"n":"x"},null,{"n":2}]}`+"\n{oops\nnull\n"+`{"batch":{"n":3}}`+"\n"+`{"batch":7}`)
	c.wantRows("total", `all {"all":[1,2,3],"sum":6}`)
	var got []string
	for _, r := range c.sent[c.plan.Rejected()] {
		got = append(got, value.Trusted(string(r.Value)).Field("value").Text())
	}
	c.same("rejected values", got, []string{`{"n":"x"}`, "{oops", `{"batch":7}`})
}

func TestValuesWithoutFieldsGetAdvice(t *testing.T) {
	for json, want := range map[string]string{`[{"g":1}]`: "`records: $value`", `"{\"g\":1}"`: "`records: fromJSON($value)`", `"a,b"`: "format: csv"} {
		c := start(t, "tables: {n: {topic: in, group_by: g, aggregate: {n: count()}}}")
		c.put("in", "", json)
		c.put("in", "", json)
		c.wantWarning(want)
	}
}

func TestKeysInTwoOrdersGetAdvice(t *testing.T) {
	c := start(t, "tables: {stock: {topic: in, key_format: json}}")
	c.put("in", `{"a":1,"b":2}`, `{}`)
	c.put("in", `{"b":2,"a":1}`, `{}`)
	c.wantWarning("key_fields: [a, b]")
}

func TestSummingAnAggregatesUpdatesGetsAWarning(t *testing.T) {
	const pipeline = `
streams: {changes: {from: hours}}
tables:
  hours: {topic: in, grace: 1s, window: {tumbling: 1h}, aggregate: {n: count()}, emit: %s}
  total: {from: changes, aggregate: {n: %s(n)}}
`
	start(t, fmt.Sprintf(pipeline, "updates", "sum")).wantWarning("total counts every update", "`from: hours`", "`emit: final`")
	for _, sound := range []string{fmt.Sprintf(pipeline, "final", "sum"), fmt.Sprintf(pipeline, "updates", "max")} {
		start(t, sound).same("warnings", parse(t, sound).Warnings(), nil)
	}
}

const jumpy = `
streams: {events: {topic: in, time: t, time_format: unix_s, grace: 1s%s}}
tables: {seconds: {from: events, window: {tumbling: 10s}, aggregate: {n: count()}}}
`

func TestARunOfLateRecordsNamesItsCause(t *testing.T) {
	c := start(t, fmt.Sprintf(jumpy, ""))
	c.at(0, "k", 1, 2, 3, 90_000, 90_001)
	c.restart()
	c.at(0, "k", 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
	c.wantWarning("offset 3 of in partition 0", "max_jump")
	for _, r := range c.sent[c.plan.Rejected()] {
		if !strings.Contains(string(r.Value), "offset 3 of in partition 0") {
			t.Errorf("rejected %s", r.Value)
		}
	}
}

func TestAJumpMovesTheClockOnlyOnceItIsConfirmed(t *testing.T) {
	c := start(t, fmt.Sprintf(jumpy, ", max_jump: 1m"))
	c.at(0, "k", 80_000, 1, 2, 90_000)
	c.restart()
	c.at(0, "k", 3, 4)
	c.wantWatermark("seconds", 3)
	c.at(0, "k", 500)
	c.wantWatermark("seconds", 3)
	c.restart()
	c.at(0, "k", 501)
	c.wantWatermark("seconds", 500)
	c.at(0, "k", 900)
	c.wait(35)
	c.wantWatermark("seconds", 899)
	c.wantRejected()
	equal(t, "windows, the strays' among them", len(c.rows("seconds")), 5)
}

func TestAZoneThatCannotApplyGetsAdviceThatWorks(t *testing.T) {
	const pipeline = `
tables:
  t: {topic: in, cdc: debezium, time: '%s', time_zone: Asia/Tokyo, select: {at: formatTime($time)}}`
	const advice, event = `formatTime(created, "%F %T.%f")`, `{"op":"c","after":{"created":1704099600250000},"ts_ms":1704067200250}`
	c := start(t, fmt.Sprintf(pipeline, "created"))
	c.put("in", "k", event)
	c.wantWarning("time_zone doesn't apply", advice)
	for _, time := range []string{advice, "$cdc.ts_ms"} {
		c = start(t, fmt.Sprintf(pipeline, time))
		c.put("in", "k", event)
		c.wantRows("t", `k {"at":"2024-01-01T00:00:00.250Z"}`)
		for _, m := range c.members {
			c.same("warnings", m.Warnings(), nil)
		}
	}
}

func TestNestedElementsKeepTheirOrder(t *testing.T) {
	const pipeline = `
streams:
  a: {topic: in, records: $value}
  b: {from: a, explode: x}
  c: {from: b, explode: x}
  d: {from: c, explode: x}
tables:
  t: {from: d, aggregate: {all: "collect(x, 9)"}}`
	c := start(t, pipeline)
	c.put("in", "", `[{"x":[[[1,2],[3]],[[4]]]},{"x":[[[5]]]},`+strings.Repeat("{},", 1<<15-3)+`{"x":[[[6]]]}]`)
	c.wantRows("t", `all {"all":[1,2,3,4,5,6]}`)
	c.put("in", "", `[`+strings.Repeat("{},", 1<<15)+`{"x":[[[7]]]}]`)
	c.wantWarning("d can't keep the elements of x in order")
}
