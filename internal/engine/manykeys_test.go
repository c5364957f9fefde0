package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/edge/edge/internal/test/oracle"
)

// Among many partials, records line up for theirs, unless a value is too much for a tally.
func TestManyKeysInOneBatchAgainstOracle(t *testing.T) {
	p := parse(t, `
x-sums: &sums {n: count(), some: count(v), odd: count_if(t % 2 == 1), total: sum(v), mean: avg(v), least: min(v), most: max(v)}
streams:
  in: {topic: in, time: t, time_format: unix_ms, grace: 1s}
tables:
  plain: {from: in, group_by: k, aggregate: *sums}
  tumbling: {from: in, group_by: k, window: {tumbling: 2s}, aggregate: *sums}
  sessions: {from: in, group_by: k, window: {session: 500ms}, aggregate: *sums}
  exact: {from: in, group_by: k, aggregate: {n: count_distinct_exact(v)}}
`)
	someSeeds(t, 2, func(t *testing.T, rng *rand.Rand) {
		var records []oracle.Record
		for i := range int64(3000) {
			key := oneOf(rng, fmt.Sprint(rng.IntN(700)), fmt.Sprintf(`"%d"`, rng.IntN(700)), fmt.Sprintf(`"longer than a head: %d"`, rng.IntN(9)))
			v := oneOf(rng, fmt.Sprint(rng.IntN(99)-50), fmt.Sprintf("%d.25", rng.IntN(9)), "null", "9000000000000000000", "0.000000000000000001", "1e30")
			json := fmt.Appendf(nil, `{"t":%d,"k":%s,"v":%s}`, oracle.Start+i-rng.Int64N(900), key, v)
			records = append(records, oracle.Record{Offset: i, Timestamp: wallClock, Value: json})
		}
		c := newCluster(t, p, 1+rng.IntN(2), 0, oracle.Topics{"in": {records}})
		c.settle()
		want, err := oracle.Run(c.plan, c.topics, oracle.Options{Now: wallClock})
		c.must(err)
		c.compare(want)
	})
}
