package engine_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

func TestDescribe(t *testing.T) {
	var b strings.Builder
	engine.Describe(&b, parse(t, `
streams:
  orders: {topic: orders}
  known: {from: orders, join: {with: customers, by: customer}}
  unread: {from: orders}
tables:
  customers: {topic: customers}
  sales: {from: known, group_by: country, window: {tumbling: 1h}, aggregate: {total: sum(amount)}}`))
	text := strings.Join(strings.Fields(b.String()), " ")
	for _, want := range []string{
		"repartition by country state a row per key and window, for ever warning grows for ever",
		"repartition by customer, to join customers state none",
		"warning nothing reads this stream",
		"cleanup.policy=compact",
		"retention.ms=-1; trimmed with DeleteRecords",
		"Topic test-shuffle Describe, Read, Write, Delete",
		"Group test Describe, Read TransactionalId test- (prefixed) Describe, Write",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, &b)
		}
	}
}

// Every node gets another name in the middle of a run, with frames in flight.
func TestStateHangsOnIdentities(t *testing.T) {
	const text = `
streams:
  NEWa: {topic: a, time: t, grace: 5s}
  NEWonce: {from: NEWa, dedupe: {by: event, within: 4s}}
  NEWrecent: {from: NEWa, over: {by: id, last: 9s, aggregate: {n: count()}}}
tables:
  NEWb: {topic: b}
  NEWc: {topic: c}
  NEWlast: {from: NEWonce}
  NEWjoined: {from: [NEWb, NEWc], join: {with: NEWc, by: ref, as: other}, group_by: {g: other.g, kind: '$from endsWith "b"'}, aggregate: {n: count(), most: max(id)}}
  NEWsessions: {from: NEWrecent, group_by: id, window: {session: 3s}, aggregate: {most: max(n)}, emit: final, retain: 1m, to: sessions}`
	before := parse(t, strings.ReplaceAll(text, "NEW", ""))
	after := edited(t, parse(t, text), nil, func(n *plan.NodeSpec) bool {
		n.Was = strings.TrimPrefix(n.Name, "NEW")
		return true
	})
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		c, steps := generated(t, before, rng), rng.IntN(600)
		c.round() // A partition's first commit stores the names.
		c.wander(rng, false, func(step int) bool { return step < steps })
		c.plan = after
		c.restart()
		c.simulate(rng, true)
		want, err := oracle.Run(after, c.topics, oracle.Options{Now: wallClock, Ended: true})
		c.must(err)
		for _, n := range after.Nodes {
			if n.Table {
				c.must(want.CheckTable(n.Name, c.rows(n.Name)))
			}
		}
		c.must(want.CheckOutput("NEWsessions", c.sent["sessions"]))
	})
}
