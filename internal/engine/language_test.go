package engine_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/edge/edge/internal/test/oracle"
)

func TestExactCountOutgrowsAMessageAndARow(t *testing.T) {
	c := start(t, `
streams:
  users: {topic: in, explode: users}
tables:
  seen: {from: users, group_by: g, aggregate: {n: count_distinct_exact(users)}}`)
	// Of the three keys, some belong to another partition than the one that reads them.
	for _, g := range []string{"a", "b", "c"} {
		for _, from := range []int{0, 10_000} {
			var users []string
			for user := range 12_000 {
				users = append(users, fmt.Sprint(from+user))
			}
			c.produce("in", 0, "", fmt.Sprintf(`{"g":%q,"users":[%s]}`, g, strings.Join(users, ",")))
		}
	}
	c.settle()
	c.wantRows("seen", `a {"g":"a","n":22000}`, `b {"g":"b","n":22000}`, `c {"g":"c","n":22000}`)
	c.wantRejected()
	for _, m := range c.members {
		for _, row := range m.store.table("seen").Items() {
			equal(t, "state beside the count", row.State, "")
		}
	}
}

func TestExactCountStartsOverAfterRetainAndErase(t *testing.T) {
	c := startWith(t, 2, 1, `
tables:
  seen: {topic: in, time: t, time_format: unix_s, grace: 0s, group_by: $key, aggregate: {n: count_distinct_exact(v)}, retain: 10s}`)
	put := func(key string, t int, v string) { c.put("in", key, fmt.Sprintf(`{"t":%d,"v":%q}`, t, v)) }
	put("k", 1, "early")
	put("k", 2, "again")
	put("k", 3, "again")
	c.wantRows("seen", `k {"n":2}`)
	put("other", 20, "x")
	c.wantNoTrace("early")
	put("k", 21, "again")
	c.wantRows("seen", `k {"n":1}`, `other {"n":1}`)
	c.erase("seen", "k")
	c.wantNoTrace("again")
	put("k", 22, "again")
	c.wantRows("seen", `k {"n":1}`, `other {"n":1}`)
}

func TestDerivedFieldsApplyToStoredRows(t *testing.T) {
	const pipeline = `
tables:
  t: {topic: in, group_by: $key, aggregate: {n: count(), total: sum(v)}%s}`
	c := start(t, fmt.Sprintf(pipeline, ""))
	c.put("in", "k", `{"v":1}`)
	c.put("in", "k", `{"v":2}`)
	c.edit(fmt.Sprintf(pipeline, ", derive: {mean: total / n, odd: $key * 2}"))
	c.wantRows("t", `k {"n":2,"total":3,"mean":1.5,"odd":null}`)
}

func TestProcessingTimeClosesWindowsWithoutRecords(t *testing.T) {
	c := start(t, `
tables:
  t: {topic: in, time: now(), grace: 0s, window: {tumbling: 5s}, aggregate: {n: count()}, emit: final, to: out}`)
	c.produce("in", 0, "", `{}`)
	c.now += 3_600_000
	c.wait(1)
	began := c.now - c.now%5000
	c.wantSent("out")
	c.wait(9)
	c.wantSent("out", fmt.Sprintf(`all@%d/%d {"n":1}`, began, began+5000))
}

// A backfill would read at other times, so this pipeline is not among those of testdata.
func TestProcessingTimeAgainstOracle(t *testing.T) {
	p := parse(t, `
streams:
  in: {topic: a, time: now(), grace: 0s, set: {at: $time}, to: stamped}
  recent: {from: in, over: {by: g, last: 2s, aggregate: {n: count()}}, to: recent}
tables:
  seconds: {from: in, group_by: g, window: {tumbling: 1s}, aggregate: {n: count(), total: sum(v)}, emit: final, to: seconds}
  sessions: {from: in, group_by: ref, window: {session: 1s}, aggregate: {n: count(), newest: last(event)}}`)
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		c := generated(t, p, rng)
		c.resizes = oneOf(rng, 0, 1, 3)
		c.simulate(rng, true)
		want, err := oracle.Run(p, c.topics, oracle.Options{Now: c.now, Ended: true})
		c.must(err)
		c.compare(want)
	})
}

func TestZonesOfOneKeyThatStartTogetherShareARow(t *testing.T) {
	c := start(t, `
tables:
  t: {topic: in, time: t, grace: 0s, window: {tumbling: 1d, time_zone_from: zone}, aggregate: {n: count()}, emit: final, to: out}`)
	put := func(time, zone string) {
		c.put("in", "", fmt.Sprintf(`{"t":"2023-10-%s:00:00Z","zone":%q}`, time, zone))
	}
	// On the 29th, London's day has 25 hours and Lagos's 24. Both begin at 23:00 UTC.
	put("29T12", "Africa/Lagos")
	put("29T13", "Europe/London")
	put("29T23", "Europe/London")
	put("29T23", "Europe/Londres")
	c.wantRejected("t invalid 0:3")
	c.wantSent("out")
	put("30T00", "Europe/London")
	c.wantSent("out", `all@1698534000000/1698624000000 {"n":3}`)
}

// bridge has a batch merge sessions, and returns the bytes that this allocates.
func bridge(t testing.TB, aggregate string, sessions int) uint64 {
	c := startWith(t, 1, 0, `
tables:
  t: {topic: in, time: t, time_format: unix_s, window: {session: 10s}, aggregate: {n: count(), x: "`+aggregate+`"}}`)
	produce := func(first, count int) {
		for i := range count {
			c.produce("in", 0, "", fmt.Sprintf(`{"t":%d}`, first+20*i))
		}
	}
	produce(0, sessions)
	c.settle()
	produce(10, sessions-1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if b, ok := t.(*testing.B); ok {
		b.StartTimer()
		defer b.StopTimer()
	}
	c.settle()
	runtime.ReadMemStats(&after)
	equal(t, "sessions", len(c.rows("t")), 1)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMergingSessionsCostsWhatIsKept(t *testing.T) {
	if counting, collecting := bridge(t, "count()", 1000), bridge(t, "collect(t, 1000)", 1000); collecting > 4*counting {
		t.Errorf("collect allocates %d bytes, and count %d", collecting, counting)
	}
}

func BenchmarkMergeSessions(b *testing.B) {
	for _, aggregate := range []string{"count()", "collect(t, 1000)"} {
		b.Run(aggregate, func(b *testing.B) {
			b.StopTimer()
			for range b.N {
				bridge(b, aggregate, 1000)
			}
		})
	}
}
