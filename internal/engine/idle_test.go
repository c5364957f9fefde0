package engine_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/oracle"
)

// TestIdlenessLosesNothing lets records trickle in while partitions fall idle,
// stall, crash and are added. Which records are late then depends on timing, but
// each is counted or rejected, and a window doesn't change once it has been sent.
func TestIdlenessLosesNothing(t *testing.T) {
	p := parse(t, `
x-final: &final {from: in, aggregate: {n: count()}, emit: final}
streams:
  in: {topic: in, time: t, grace: 2s, idle: 2s, advance_when_idle: true, where: g != null}
tables:
  tumbling: {<<: *final, group_by: g, window: {tumbling: 5s}, to: tumbling}
  session: {<<: *final, group_by: g, window: {session: 2s}, to: session}
  held: {<<: *final, over: {by: g, last: 3s, aggregate: {m: count()}}, window: {tumbling: 3s}, to: held}
`)
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		coming := oracle.Generate(rng.Uint64(), oracle.Shape{Partitions: 2 + rng.IntN(3), Records: 150, Keys: 12})
		c := newCluster(t, p, 1+rng.IntN(5), oneOf(rng, 1, 0), oracle.Topics{"in": make([][]oracle.Record, 1)})
		for range 60 {
			if len(c.topics["in"]) < len(coming) && rng.IntN(5) == 0 {
				c.addPartition("in")
			}
			partition := rng.IntN(len(c.topics["in"]))
			c.topics["in"][partition] = coming[partition][:min(len(coming[partition]), len(c.topics["in"][partition])+rng.IntN(6))]
			c.wander(rng, true, func(step int) bool { return step < 40 })
		}
		c.simulate(rng, true)
		for _, n := range p.Nodes[1:] {
			sent, total := map[string]string{}, c.counts(n.Name).Late
			for _, r := range c.sent[n.Name] {
				sent[string(r.Key)] = string(r.Value)
				count, _ := value.Trusted(string(r.Value)).Field("n").Int64()
				total += count
			}
			equal(t, n.Name+": records counted or late", total, c.counts("in").Passed)
			equal(t, n.Name+": sent windows are the table's", maps.Equal(sent, c.rows(n.Name)), true)
		}
	})
}
