package engine_test

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/state"
)

// What `edge plan` says that a rebuild reads is what the partitions insist on.
func TestHistoryThatADerivedTableNeeds(t *testing.T) {
	const running = `
tables:
  hours: {topic: in, time: t, grace: 0s, window: {tumbling: 1h}, aggregate: {n: count()}, retain: 1d}
  days: {from: hours, window: {tumbling: 1d}, aggregate: {n: sum(n)}}
  rows: {topic: other}
  total: {from: rows, aggregate: {n: count()}}`
	for raised, topic := range map[string]string{
		"days": "in",    // it has counted hours that have expired
		"rows": "other", // and total is rebuilt from those
	} {
		t.Run(raised, func(t *testing.T) {
			c := start(t, running)
			c.put("in", "k", `{"t":1}`)
			c.put("other", "k", `{}`)
			next := parse(t, strings.Replace(running, raised+": {", raised+": {revision: 2, ", 1))
			ledger, err := engine.LedgerOf(c.members[0].store.checkpoint)
			c.must(err)
			preview, err := ledger.Compare(c.plan, next)
			c.must(err)
			var readers []string
			for change, reading := range preview.Reads {
				for read := range reading.Topics {
					readers = append(readers, change.Node+" reads "+read)
				}
			}
			c.same("the preview", readers, []string{raised + " reads " + topic})

			c.deploy(next)
			m := c.members[0]
			table, _, _ := m.BuiltFrom(topic+m.Feeds()[0].Suffix, 0, state.Position{Next: map[int32]int64{0: 1}})
			equal(t, "the table that needs history", table, raised)
		})
	}
}

func TestDerivedTableNeedsNoMoreHistoryThanItsInput(t *testing.T) {
	const first = "tables:\n  old: {topic: in}\n"
	const added = first + "  counts: {topic: in, group_by: $key, aggregate: {n: count()}}\n"
	const derived = added + "  total: {from: counts, aggregate: {n: sum(n)}}\n"
	c := start(t, first)
	c.put("in", "k", `{}`)
	c.members[0].store.checkpoint.Topics = map[string]state.Position{"in": {Next: map[int32]int64{0: 1}}}
	c.edit(added)
	c.edit(derived)
	c.deploy(parse(t, strings.Replace(derived, "counts: {", "counts: {revision: 2, ", 1)))
	m := c.members[0]
	table, from, _ := m.BuiltFrom("in"+m.Feeds()[0].Suffix, 0, state.Position{Next: map[int32]int64{0: 5}})
	equal(t, "the table that needs history", table, "counts")
	equal(t, "its first offset", from, 1)
}
