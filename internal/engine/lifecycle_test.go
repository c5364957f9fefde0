package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
)

// apply deploys a file, and runs until the edit has taken effect.
func (c *cluster) apply(pipeline string) {
	c.t.Helper()
	c.deploy(parse(c.t, pipeline))
	c.settle()
}

// hold deploys a file, and lets only the live nodes read.
func (c *cluster) hold(pipeline string) {
	c.t.Helper()
	c.deploy(parse(c.t, pipeline))
	c.readLive()
}

func (c *cluster) readLive() {
	for _, m := range c.members {
		for _, source := range m.sources() {
			if !strings.Contains(source.Topic, "@") {
				m.read(source, len(m.unread(source)))
			}
		}
	}
	for c.round() {
		c.now++
	}
}

// wantSentInAnyOrder is wantSent for records of several partitions.
func (c *cluster) wantSentInAnyOrder(topic string, want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range c.sent[topic] {
		got = append(got, line(string(r.Key), string(r.Value)))
	}
	delete(c.sent, topic)
	slices.Sort(got)
	c.same("sent to "+topic, got, want)
}

func TestRebuildServesOldRowsAndThenSendsTheDifference(t *testing.T) {
	c := start(t, timed("", "where: t != 3, "+counting))
	c.at(0, "same", 1)
	c.at(0, "more", 2, 3)
	c.at(0, "gone", 4)
	delete(c.sent, "out")

	c.hold(timed("", "revision: 2, where: t != 4, "+counting))
	c.produce("in", 0, "same", `{"t":5}`)
	c.readLive()
	c.wantRows("w", `gone {"n":1}`, `more {"n":1}`, `same {"n":2}`)
	c.wantSent("out", `same {"n":2}`)
	equal(t, "progress", fmt.Sprint(c.reports()[0].Backfills), fmt.Sprint([]engine.Backfill{{Node: "w", Rebuild: true, Total: 5, Began: wallClock}}))

	c.settle()
	c.wantRows("w", `more {"n":2}`, `same {"n":2}`)
	c.wantSentInAnyOrder("out", `gone null`, `more {"n":2}`)
	c.checkNothingLeft()
}

func TestRebuildTakesBackKeysOfAnotherForm(t *testing.T) {
	c := start(t, timed("", tens))
	c.at(0, "k", 1, 11)
	delete(c.sent, "out")
	c.apply(timed("", "revision: 2, "+counting))
	c.wantSent("out", `k@0/10000 null`, `k {"n":2}`, `k@10000/20000 null`)
}

func TestRebuildSendsRowsWhoseDerivedFieldsChange(t *testing.T) {
	c := start(t, timed("", counting+", derive: {fee: n * 2}"))
	c.at(0, "k", 1)
	delete(c.sent, "out")
	c.apply(timed("", "revision: 2, "+counting+", derive: {fee: n * 3}"))
	c.wantSent("out", `k {"n":1,"fee":3}`)
}

func TestRebuildSendsEachFinalWindowOnce(t *testing.T) {
	for _, graces := range [][2]string{{"0s", "0s"}, {"0s", "20s"}, {"20s", "0s"}} {
		c := start(t, timed("grace: "+graces[0], finals))
		c.at(0, "k", 1, 11, 21, 31)
		c.apply(timed("revision: 2, grace: "+graces[1], finals))
		c.at(0, "", 100)
		c.wantSent("out", `k@0/10000 {"n":1}`, `k@10000/20000 {"n":1}`, `k@20000/30000 {"n":1}`, `k@30000/40000 {"n":1}`)
	}
}

func TestBackfillSendsNoPartialNumber(t *testing.T) {
	c := startWith(t, 3, 1, timed("", counting))
	c.at(0, "k", 1, 2, 3)
	c.hold(timed("", counting) + "  late: {from: in, backfill: true, to: late, " + counting + "}\n  plain: {from: in, " + counting + "}\n")
	served := c.members[0].Served()
	equal(t, "late is filling", served.Node("late").Filling, true)
	equal(t, "plain is filling", served.Node("plain").Filling, false)
	c.at(0, "k", 4)
	c.wantSent("late", `k {"n":4}`)
	c.wantRows("plain", `k {"n":1}`)
}

func TestTheOldFileCancelsAnEdit(t *testing.T) {
	const other = "  other: {from: in, aggregate: {n: count()}}\n"
	old := timed("", counting) + other
	c := start(t, old)
	c.at(0, "k", 1)
	c.hold("dropped: [other]" + strings.Replace(timed("", "was: w, revision: 2, aggregate: {total: sum(t)}"), "  w:", "  v:", 1) + "  plain: {from: in}\n")
	c.produce("in", 0, "k", `{"t":2}`)
	c.readLive()
	c.wantRows("v", `k {"n":2}`)
	c.apply(old)
	c.wantRows("w", `k {"n":2}`)
	c.wantRows("other", `all {"n":2}`)
	c.checkNothingLeft()
}

func TestRenamesAndDropsCanStayInTheFile(t *testing.T) {
	file := func(top, tables string) string {
		return top + "\nstreams: {in: {topic: in}}\ntables:\n  f: {from: " + tables
	}
	const ones, twos = "aggregate: {n: count()}}\n", "aggregate: {n: sum(2)}}\n"
	c := start(t, file("", "a}\n  a: {from: in, "+ones+"  b: {from: in, "+twos))
	c.at(0, "k", 1)
	for i, step := range []struct{ file, a, b string }{
		{file("", "b}\n  b: {was: a, from: in, "+ones+"  a: {was: b, from: in, "+twos), `all {"n":6}`, `all {"n":3}`},
		{file("dropped: [a]", "b}\n  b: {was: a, from: in, "+ones+"  a: {from: in, "+ones), `all {"n":2}`, `all {"n":5}`},
	} {
		for range 2 {
			c.apply(step.file)
			c.at(0, "k", i)
		}
		c.wantRows("a", step.a)
		c.wantRows("b", step.b)
		c.wantRows("f", step.b)
		c.checkNothingLeft()
	}
}

func TestRebuildRejectsNothingTwiceAndNothingUnseen(t *testing.T) {
	c := start(t, timed("", counting))
	c.put("in", "k", `not JSON`)
	c.put("in", "k", `{"t":1,"v":"text"}`)
	c.wantRejected("in malformed 0:0")
	c.apply(timed("revision: 2", "aggregate: {total: sum(v)}"))
	c.wantRejected("w invalid 0:1")
	equal(t, "malformed", c.counts("in").Malformed, 1)
}

func TestAnEmptyPartitionDoesNotHoldABackfillBack(t *testing.T) {
	c := start(t, timed("grace: 0s, idle: 5s", finals))
	c.addPartition("in")
	c.at(0, "k", 1, 11, 21)
	c.wait(20)
	c.apply(timed("grace: 0s, idle: 5s", finals) + "  late: {from: in, backfill: true, to: late, " + finals + "}\n")
	c.wantSent("late", `k@0/10000 {"n":1}`, `k@10000/20000 {"n":1}`)
}

func TestARebuildThatHasMissedRecordsCannotBeCancelled(t *testing.T) {
	c := start(t, timed("", counting))
	c.settle()
	for _, key := range []string{"a", "b", "c", "d"} {
		c.produce("in", 0, key, `{"t":1}`)
	}
	m, old := c.members[0], c.plan
	m.read(m.sources()[0], 4)
	m.freeze(false)
	m.commit() // Its frames are in flight when the nodes stop, with no plan to run them.
	c.plan = parse(t, timed("", "revision: 2, aggregate: {n: count()}"))
	c.restart()
	c.readLive()
	refused := slices.ContainsFunc(c.members, func(m *member) bool { return engine.CheckFit(old, m.store.checkpoint) != nil })
	equal(t, "the old file is refused", refused, true)
	c.settle()
	c.wantRows("w", `all {"n":4}`)
}

func TestARenameFromNoNodeWarns(t *testing.T) {
	c := start(t, timed("", counting))
	c.settle()
	ledger, err := engine.LedgerOf(c.members[0].store.checkpoint)
	c.must(err)
	preview, err := ledger.Compare(c.plan, parse(t, timed("", counting)+"  x: {was: typo, from: in}\n"))
	c.must(err)
	equal(t, "the warning", preview.Changes[2].Warnings[0], "`was: typo` names no node whose state it could keep")
}
