package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/wire"
)

func TestEditKeepsRowsAndAddsEmptyOnes(t *testing.T) {
	c := start(t, timed("", counting))
	c.at(0, "a", 1, 2)
	c.at(0, "b", 3)
	c.edit(timed("where: t > 4", "group_by: $key, aggregate: {total: sum(t), n: count(), seen: count(t)}") +
		"  added: {from: in, aggregate: {n: count()}}\n")
	c.at(0, "a", 4, 5)
	c.wantRows("w", `a {"total":5,"n":3,"seen":1}`, `b {"total":null,"n":1,"seen":0}`)
	c.wantRows("added", `all {"n":1}`)
	equal(t, "w since", c.report("w").Since, wallClock)
	equal(t, "total since", c.report("w").AggregatesSince["total"], c.now)
	equal(t, "added since", c.report("added").Since, c.now)
}

func TestEditedFollowerTakesBackWhatItGave(t *testing.T) {
	const rows = "tables:\n  rows: {topic: in}\n"
	c := start(t, rows)
	c.put("in", "older", `{"v":100}`)
	c.edit(rows + "  w: {from: rows, aggregate: {total: sum(v)}}")
	c.put("in", "a", `{"v":1}`)
	c.wantRows("w", `all {"total":101}`)
	c.put("in", "older", "")
	c.wantRows("w", `all {"total":1}`)

	c.edit(rows + "  w: {from: rows, set: {v: v * 10}, aggregate: {n: count(), least: min(v), total: sum(v)}}")
	c.put("in", "b", `{"v":2}`)
	c.wantRows("w", `all {"n":1,"least":20,"total":21}`)
	c.put("in", "a", "")
	c.wantRows("w", `all {"n":1,"least":20,"total":20}`)
}

func TestEditsThatRowsDontFit(t *testing.T) {
	for _, test := range []struct{ name, pipeline, message string }{
		{"window", timed("", counting+", window: {tumbling: 5s}"), "the window of w was"},
		{"key", timed("", "group_by: t, aggregate: {n: count()}, window: {tumbling: 10s}"), "the key of w was"},
		{"aggregate", timed("", "group_by: $key, aggregate: {n: sum(t)}, window: {tumbling: 10s}"), "the aggregate n of w was `count()`"},
		{"removed", "streams: {in: {topic: in, to: out}}", "w has state, and was removed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := start(t, timed("", tens))
			c.at(0, "k", 1)
			c.plan = parse(t, test.pipeline)
			err := c.members[0].open()
			wantError(t, err, test.message, "undo the change")
			if _, ok := errors.AsType[*engine.ChangeError](err); !ok {
				t.Errorf("got a %T", err)
			}
		})
	}
}

func TestRemovedAggregateCantReturn(t *testing.T) {
	both := timed("", "aggregate: {n: count(), total: sum(t)}")
	c := start(t, both)
	c.at(0, "k", 1)
	c.edit(timed("", "aggregate: {n: count()}"))
	c.wantRows("w", `all {"n":1}`)
	wantError(t, engine.CheckFit(parse(t, both), c.members[0].store.checkpoint), "needs another name")
}

func TestClosedWindowsSurviveEditsOfGrace(t *testing.T) {
	for _, grace := range []string{"grace: 1h", ""} {
		const sliding = counting + ", window: {sliding: 2s}"
		c := start(t, timed("grace: 0s", sliding))
		c.at(0, "k", 5, 5)
		c.at(0, "", 100)
		c.edit(timed(grace, sliding))
		c.at(0, "k", 5)
		c.wantRejected("w late 0:3")
		c.wantRows("w", `k@3000/5000 {"n":2}`)
	}
}

func TestEmitChangedBackAndForth(t *testing.T) {
	const sessions = counting + ", window: {session: 10s}"
	c := start(t, timed("grace: 0s", sessions))
	c.at(0, "k", 0, 100)
	c.wantSent("out", `k@0/0 {"n":1}`, `k@100000/100000 {"n":1}`)
	c.edit(timed("grace: 0s", sessions+", emit: final"))
	c.at(0, "k", 108, 116)
	c.wantSent("out") // what had closed has been sent as updates
	c.edit(timed("grace: 0s", sessions))
	c.at(0, "k", 120)
	c.wantSent("out", `k@100000/116000 null`, `k@100000/120000 {"n":4}`)
	c.edit(timed("grace: 0s", sessions+", emit: final"))
	c.at(0, "", 200)
	c.wantSent("out", `k@100000/120000 {"n":4}`)
}

func wantStop(t *testing.T, err error, message string) {
	t.Helper()
	wantError(t, err, message)
	if _, ok := errors.AsType[*engine.StopError](err); !ok {
		t.Errorf("got a %T, which doesn't stop the partition", err)
	}
}

func TestFramesThatCantBeUsed(t *testing.T) {
	m := start(t, timed("", counting)).members[0]
	message := string(wire.AppendText(nil, "?"))
	newer := wire.Frame{Edge: "w.partials", Packed: true}.Encode()
	newer[0]++
	wantStop(t, m.Receive(newer), "upgrade edge")
	wantStop(t, m.Receive(wire.Frame{Edge: "gone.partials", Messages: message}.Encode()), "run the previous pipeline")
	wantStop(t, m.Receive(wire.Frame{Edge: "w.partials", Messages: message}.Encode()), "damaged")
	wantStop(t, m.Receive(wire.Frame{Edge: "w.partials", Sender: 3}.Encode()), "damaged")
	wantStop(t, m.Receive(nil), "damaged")
	equal(t, "progress of a removed node", m.Receive(wire.Frame{Edge: "gone.partials", Progress: "?"}.Encode()), nil)
}

func TestCheckpointsThatCantBeUsed(t *testing.T) {
	c := start(t, timed("", counting))
	c.settle()
	m := c.members[0]
	saved := m.store.checkpoint.Engine
	m.store.checkpoint.Engine = bytes.Replace(saved, []byte(`"version":1`), []byte(`"version":99`), 1)
	wantStop(t, m.open(), "upgrade edge")
	m.store.checkpoint.Engine = saved[:len(saved)/2]
	wantStop(t, m.open(), "cannot read the checkpoint")
}

func TestEditReadsNewFieldsOfHeldRecords(t *testing.T) {
	const pipeline = `
streams:
  in: {topic: in, time: t, time_format: unix_s, grace: 0s}
  b: {topic: b, time: t, time_format: unix_s}
  held: {from: in, over: {last: 1s, aggregate: {n: count()}}, select: {got: %[1]s}, to: held}
  paired: {from: in, join: {with: b, within: 2s}, select: {got: %[1]s}, to: paired}
`
	c := start(t, fmt.Sprintf(pipeline, "t"))
	c.put("in", "k", `{"t":1,"note":"kept"}`)
	c.edit(fmt.Sprintf(pipeline, "note"))
	c.put("b", "k", `{"t":1}`)
	c.at(0, "k", 10)
	c.wantSent("held", `k {"got":"kept"}`)
	c.wantSent("paired", `k {"got":"kept"}`)
}

func TestSourceMergedInLaterReopensNothing(t *testing.T) {
	const pipeline = `
streams:
  in: {topic: in, time: t, time_format: unix_s, grace: 0s}
  b: {topic: b, time: t, time_format: unix_s, to: copy}
tables:
  w: {from: %s, ` + finals + `, to: out}
`
	c := start(t, fmt.Sprintf(pipeline, "in"))
	c.at(0, "k", 1, 20)
	c.wantSent("out", `k@0/10000 {"n":1}`)
	c.edit(fmt.Sprintf(pipeline, "[in, b]"))
	c.put("b", "k", `{"t":2}`)
	c.wantRejected("w late 0:0")
	c.wantWatermark("w", 20)
	c.wantRows("w", `k@0/10000 {"n":1}`, `k@20000/30000 {"n":1}`)
}

func TestStatelessNodesComeAndGo(t *testing.T) {
	const table = "tables: {b: {topic: b}}\n"
	c := start(t, table+"streams: {x: {topic: in, join: {with: b}, to: out}, y: {topic: in, to: out}}")
	c.settle()
	c.edit(table + "streams: {y: {topic: in, grace: 0s, dedupe: {by: t, within: 1s}, to: out}}")
	c.at(0, "k", 1, 1)
	c.wantSent("out", `k {"t":1}`)
	equal(t, "y since", c.report("y").Since, c.now)
}

func TestNewReadersGetAllOfAHeldRecord(t *testing.T) {
	const sources = `
tables:
  rows: {topic: rows, time: t, time_format: unix_s}
streams:
  in: {topic: in, time: t, time_format: unix_s, grace: 0s}
  b: {topic: b, time: t, time_format: unix_s}
`
	for name, step := range map[string]string{
		"over":    "over: {by: id, last: 1s, aggregate: {n: count()}}",
		"streams": "join: {with: b, by: id, within: 2s, type: left}",
		"as_of":   "join: {with: rows, by: id, as_of: true, type: left}",
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, sources+"  held: {from: in, "+step+", select: {t: t}}")
			c.produce("in", 0, "k", `{"t":1,"id":"k"}`)
			c.topics["in"][0][0].Headers = map[string]string{"trace": "x"}
			c.settle()
			c.apply(sources + "  held: {from: in, " + step + ", select: {source: $from}}\n" +
				"  reader: {from: held, set: {trace: $headers.trace}, to: out}")
			c.end()
			c.settle()
			c.wantSent("out", `k {"source":"in","trace":"x"}`)
		})
	}
}
