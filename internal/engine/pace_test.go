package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
)

// holders each make a stream `held`, which gives every record of `in` once, when a watermark has passed it.
var holders = map[string]string{
	"over":    "  held: {from: in, over: {last: 1s, aggregate: {n: count()}}, select: {t: t}}\ntables:\n",
	"match":   "  held: {from: in, match: {by: t, within: 2s, steps: [{name: a, when: t > 0}, {name: b, when: t > 0, absent: true}]}, select: {t: a.t}}\ntables:\n",
	"streams": "  held: {from: in, join: {with: none, by: t, within: 2s, type: left}, select: {t: t}}\n  none: {from: in, where: t < 0}\ntables:\n",
	"as_of":   "  held: {from: in, join: {with: rows, by: t, as_of: true, type: left}, select: {t: t}}\ntables:\n  rows: {from: in}\n",
	"final":   "  held: {from: w, select: {t: t}}\ntables:\n  w: {from: once, group_by: $key, window: {tumbling: 1s}, aggregate: {t: max(t)}, emit: final}\n",
}

// holding returns a pipeline with one of them, and further keys for `in` and for a stream behind it.
func holding(holder, in, out string) string {
	return "streams:\n  in: {topic: in, time: t, time_format: unix_s, " + in + "}\n  once: {from: in, dedupe: {by: t, within: 1s}}\n" +
		"  out: {from: held, key: t, " + out + "}\n" + holders[holder]
}

func (c *cluster) wantEachOnce(seconds ...int) {
	c.t.Helper()
	var want []string
	for _, t := range seconds {
		want = append(want, fmt.Sprintf(`%d {"t":%[1]d}`, t))
	}
	slices.Sort(want)
	c.wantSentInAnyOrder("out", want...)
}

func TestAnEditOfGraceSkipsAndRepeatsNothing(t *testing.T) {
	ways := map[string]func(c *cluster, holder, grace string){
		"rebuild": func(c *cluster, holder, grace string) { c.apply(holding(holder, grace+", revision: 2", "to: out")) },
		"rebuild afterwards": func(c *cluster, holder, grace string) {
			c.apply(holding(holder, grace, "to: out"))
			c.apply(holding(holder, grace+", revision: 2", "to: out"))
		},
		"rebuild with no former plan": func(c *cluster, holder, grace string) { c.edit(holding(holder, grace+", revision: 2", "to: out")) },
		"rebuild of a reader":         func(c *cluster, holder, grace string) { c.apply(holding(holder, grace, "to: out, revision: 2")) },
	}
	for holder := range holders {
		for way, change := range ways {
			for _, graces := range [][2]string{{"grace: 0s", "grace: 25s"}, {"grace: 25s", "grace: 0s"}} {
				t.Run(fmt.Sprint(holder, way, graces), func(t *testing.T) {
					c := start(t, holding(holder, graces[0], "to: out"))
					c.at(0, "k", 1, 11, 21, 31)
					change(c, holder, graces[1])
					c.at(0, "k", 41)
					c.end()
					c.settle()
					c.wantEachOnce(1, 11, 21, 31, 41)
				})
			}
		}
	}
}

func TestABackfillBehindAnEditOfGraceCountsEachRecordOnce(t *testing.T) {
	const total = "  total: {from: held, backfill: true, aggregate: {sum: sum(t)}}\n"
	for holder := range holders {
		for _, graces := range [][2]string{{"grace: 0s", "grace: 25s"}, {"grace: 25s", "grace: 0s"}} {
			t.Run(fmt.Sprint(holder, graces), func(t *testing.T) {
				c := start(t, holding(holder, graces[0], "to: out"))
				c.at(0, "k", 1, 11, 21, 31)
				c.apply(holding(holder, graces[1], "to: out") + total)
				c.end()
				c.settle()
				c.wantRows("total", `all {"sum":64}`)
			})
		}
	}
}

func TestARebuildWithALongerGraceCountsWhatWasLate(t *testing.T) {
	c := start(t, holding("final", "grace: 0s", "to: out"))
	c.at(0, "k", 1, 31, 11, 12, 13)
	c.wantEachOnce(1)
	c.apply(holding("final", "grace: 25s, revision: 2", "to: out"))
	equal(t, "rows", len(c.rows("w")), 5)
	c.end()
	c.settle()
	c.wantEachOnce(31)
}

func TestARebuildOfFinalWindowsBeforeAStreamWarns(t *testing.T) {
	c := start(t, holding("final", "grace: 0s", "to: out"))
	c.at(0, "k", 1)
	ledger, err := engine.LedgerOf(c.members[0].store.checkpoint)
	c.must(err)
	for window, warns := range map[string]bool{"1s": false, "1m": true} {
		preview, err := ledger.Compare(c.plan, parse(t, strings.Replace(holding("final", "grace: 0s, revision: 2", "to: out"), "tumbling: 1s", "tumbling: "+window, 1)))
		c.must(err)
		out := preview.Changes[slices.IndexFunc(preview.Changes, func(c *edit.Change) bool { return c.Node == "out" })]
		equal(t, "a warning for "+window, strings.Contains(fmt.Sprint(out.Warnings), "skipped or sent again"), warns)
	}
}

func TestEditsAcrossWhichHeldRecordsCannotBeMatched(t *testing.T) {
	old := holding("over", "grace: 0s", "to: out")
	c := start(t, old)
	c.at(0, "k", 1)
	ledger, err := engine.LedgerOf(c.members[0].store.checkpoint)
	c.must(err)

	retimed := strings.Replace(old, "time: t,", "time: t + 100,", 1)
	_, err = ledger.Compare(c.plan, parse(t, retimed+"  total: {from: held, backfill: true, aggregate: {n: count()}}\n"))
	wantError(t, err, "held holds records back", "total", "add `revision: 2` to held")

	for text, warns := range map[string]bool{
		holding("over", "grace: 9s, revision: 2", "to: out"):           false,
		holding("match", "grace: 0s, revision: 2", "to: out"):          true,
		holding("match", "grace: 0s, revision: 2", "to: other"):        false,
		strings.Replace(retimed, "grace: ", "revision: 2, grace: ", 1): true,
	} {
		preview, err := ledger.Compare(c.plan, parse(t, text))
		c.must(err)
		out := preview.Changes[slices.IndexFunc(preview.Changes, func(c *edit.Change) bool { return c.Node == "out" })]
		equal(t, "a warning for "+text, strings.Contains(fmt.Sprint(out.Warnings), "skipped or sent again"), warns)
	}
}
