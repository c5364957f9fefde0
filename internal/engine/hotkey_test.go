package engine_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/oracle"
)

// TestHotKeysAgainstOracle gives one key more sessions, times and windows than a
// row lists or a batch holds, in any order.
func TestHotKeysAgainstOracle(t *testing.T) {
	p := parse(t, `
x-sums: &sums {n: count(), total: sum(v), most: max(v), early: "collect(v, 3)"}
streams:
  in: {topic: in, time: t, time_format: unix_ms, grace: 600ms}
  unique: {from: in, dedupe: {by: partition, within: 3ms}, to: unique}
  outer: {from: in, where: v < 3, set: {again: items}}
  inner: {from: outer, explode: items}
  both: {from: inner, explode: again, to: both}
tables:
  open: {topic: in, time: t, time_format: unix_ms, window: {session: 3ms}, aggregate: *sums, to: open}
  expiring: {from: in, window: {session: 5ms}, aggregate: *sums, retain: 50ms, to: expiring}
  closed: {from: in, window: {session: 2ms}, aggregate: *sums, emit: final, to: closed}
  sliding: {from: in, window: {sliding: 200ms}, aggregate: *sums, emit: final, to: sliding}
  last: {from: both, window: {tumbling: 100ms}, aggregate: {items: "collect(items, 7)"}, emit: final, to: last}
`)
	overflowed := map[string]bool{}
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		source := make([][]oracle.Record, 1+rng.IntN(3))
		disorder := oneOf(rng, 10, 500, 700)
		for i := range 350 {
			partition := rng.IntN(len(source))
			json := fmt.Appendf(nil, `{"t":%d,"partition":%d,"v":%d,"items":[%d,"b",{"c":null}]}`,
				oracle.Start+int64(5*i-rng.IntN(disorder)), partition, rng.IntN(40), i)
			source[partition] = append(source[partition], oracle.Record{Offset: int64(len(source[partition])), Timestamp: wallClock, Value: json})
		}
		c := newCluster(t, p, 1+rng.IntN(3), oneOf(rng, 2000, 20_000, 100_000), oracle.Topics{"in": source})
		c.checkAgainstOracle(rng)
		for _, m := range c.members {
			for table := range m.work.tables {
				overflowed[table] = true
			}
		}
	})
	for _, table := range []string{"unique.earlier", "open.earlier", "expiring.earlier", "sliding.unwritten", "both.exploding"} {
		if !overflowed[table] && *seeds >= 6 && !t.Failed() {
			t.Errorf("no seed writes to %s, so it isn't tested", table)
		}
	}
}

// liveHeap returns the bytes that are in use.
func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSlidingWindowNeedNotFitInMemory(t *testing.T) {
	const records = 1000
	c := startWith(t, 1, 0, `tables: {w: {topic: in, time: t, time_format: unix_ms, window: {sliding: 1h}, aggregate: {n: count(), pad: first(pad)}}}`)
	for i := range records {
		c.produce("in", 0, "hot", padded(i+1, 4000))
	}
	c.settle()
	c.memory = 100_000
	c.restart()
	c.produce("in", 0, "hot", padded(0, 4000))
	for range 3 {
		c.step(1)
	}
	m := c.members[0]
	equal(t, "under way", m.Busy(), true)
	with := liveHeap()
	m.Engine = nil
	if held := with - liveHeap(); held > records*4000/4 {
		t.Errorf("the engine holds %d bytes, for a window of %d", held, records*4000)
	}
	c.restart()
	c.settle()
	equal(t, "the longest window", value.Trusted(c.rows("w")["all@-3599000/1000"]).Field("n").String(), "1001")
}

func TestSlidingWindowsCatchUpUnderSteadyInput(t *testing.T) {
	c := startWith(t, 1, littleMemory, `tables: {w: {topic: in, time: t, time_format: unix_ms, window: {sliding: 1h}, `+counting+`}}`)
	each(`{"t":%d}`, rising)(c, 500)
	c.backfill()
	// One record a commit would take hundreds of commits to pay for a round.
	m, behind := c.members[0], 0
	for i := range 300 {
		c.produce("in", 0, "hot", fmt.Sprintf(`{"t":%d}`, 5000+i))
		c.step(1)
		if !m.Busy() {
			behind = 0
			continue
		}
		behind++
		if behind > 100 {
			t.Fatal("the windows stay behind")
		}
	}
}

// An operator further up hands on what it has held even while a round is under way.
func TestRecordsThatArriveDuringARoundCount(t *testing.T) {
	const pipeline = `tables: {w: {topic: in, time: t, time_format: unix_ms, window: {sliding: 1s}, ` + counting + `}}`
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		c, roomy := startWith(t, 1, littleMemory, pipeline), startWith(t, 1, 0, pipeline)
		arrive := func(ms int) {
			json := fmt.Sprintf(`{"t":%d}`, ms)
			roomy.produce("in", 0, "hot", json)
			c.must(c.members[0].Process(&engine.Input{Topic: "in", Timestamp: c.now, Key: []byte("hot"), Value: []byte(json)}))
		}
		for i := range 200 {
			arrive(100 * i)
		}
		c.step(0)
		for _, ms := range []int{rng.IntN(1000), 10_000 + rng.IntN(10_000)}[rng.IntN(2):] {
			c.step(0)
			equal(t, "under way", c.members[0].Full(), true)
			arrive(ms)
		}
		c.settle()
		roomy.settle()
		if diff := cmp.Diff(roomy.rows("w"), c.rows("w")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRowThatKeepsChangingReachesAllThatJoinIt(t *testing.T) {
	const lefts = 500
	c := startWith(t, 1, littleMemory, `tables: {right: {topic: right}, w: {topic: in, join: {with: right, by: of}, select: {v: right.v}}}`)
	for _, key := range []string{"hot", "quiet"} {
		c.put("right", key, `{"v":0}`)
		for i := range lefts {
			c.produce("in", 0, fmt.Sprint(key, i), `{"of":"`+key+`"}`)
		}
	}
	c.settle()
	c.produce("right", 0, "quiet", `{"v":1}`)
	const changes = 100
	for v := 1; v <= changes; v++ {
		c.produce("right", 0, "hot", fmt.Sprintf(`{"v":%d}`, v))
		c.step(2)
	}
	for key, row := range c.rows("w") {
		if row == `{"v":0}` {
			t.Fatalf("%s has heard of no change", key)
		}
	}
	c.settle()
	for key, row := range c.rows("w") {
		if strings.HasPrefix(key, "hot") && row != fmt.Sprintf(`{"v":%d}`, changes) {
			t.Fatalf("%s ends as %s", key, row)
		}
	}
}

func TestRecordThatManyAttemptsTakeCountsForEach(t *testing.T) {
	const keys, attempts = 30, 20
	c := startWith(t, 1, 10*littleMemory, `streams: {w: {topic: in, time: t, time_format: unix_s, grace: 0s, to: out, match: {by: $key, within: 1h,
  steps: [{name: a, when: pad == null}, {name: b, when: pad != null}, {name: c, when: t < 0}]}}}`)
	for i := range keys * attempts {
		c.produce("in", 0, fmt.Sprint(i%keys), `{"t":1}`)
	}
	for key := range keys {
		c.produce("in", 0, fmt.Sprint(key), padded(2, 1000))
	}
	c.at(0, "other", 3)
	if most := c.members[0].work.mostWrote; most > c.memory {
		t.Errorf("one commit has %d bytes", most)
	}
}

func TestLargeRowsAreReadInShortPages(t *testing.T) {
	const records, size = 200, 100_000
	c := startWith(t, 1, 0, `streams: {w: {topic: in, time: t, grace: 1h, over: {last: 1s, aggregate: {n: count()}}, select: {n: n}, to: out}}`)
	for i := range records {
		c.produce("in", 0, "k", padded(i, size))
	}
	c.settle()
	if w := c.backfill(); w.sent != records || w.mostRead > 20*size {
		t.Errorf("%d records are sent, and one read has %d bytes", w.sent, w.mostRead)
	}
}

const multiplying = `
streams:
  items: {topic: in, explode: items}
  joined: {from: items, join: {with: big}, to: out}
tables: {big: {topic: big}}`

func TestExplosionIsSpreadOverCommits(t *testing.T) {
	const items = 300
	c := startWith(t, 1, littleMemory, multiplying)
	c.put("big", "k", padded(0, 2000))
	for record := range 2 {
		var list []string
		for i := range items {
			list = append(list, fmt.Sprintf(`"%0100d"`, record*items+i))
		}
		c.produce("in", 0, "k", `{"items":[`+strings.Join(list, ",")+`]}`)
	}
	c.crashOnce()
	c.wantSmallCommits("out", 2*items)
	for i, r := range c.sent["out"] {
		equal(t, "item", value.Trusted(string(r.Value)).Field("items").Text(), fmt.Sprintf("%0100d", i))
	}
}

func TestWindowsWaitForAnExplosion(t *testing.T) {
	c := startWith(t, 1, littleMemory, `
streams: {items: {topic: in, time: t, grace: 0s, explode: items, to: items}}
tables: {w: {from: items, window: {tumbling: 1s}, emit: final, to: out, `+counting+`}}`)
	c.produce("in", 0, "k", `{"t":0,"items":[`+strings.Repeat("1,", 999)+`1]}`)
	c.step(1)
	c.restart()
	c.end()
	c.settle()
	c.wantSent("out", `k@0/1000 {"n":1000}`)
}

func TestElementTooLargeToWaitKeepsItsPlace(t *testing.T) {
	c := startWith(t, 1, 1, `
streams:
  lists: {topic: in, explode: lists}
  items: {from: lists, explode: lists, select: {size: len(lists)}, to: out}`)
	c.put("in", "k", `{"lists":[["a","bb"],["`+strings.Repeat("x", engine.MaxRowSize)+`"],["ccc"]]}`)
	c.wantSent("out", `k {"size":1}`, `k {"size":2}`, fmt.Sprintf(`k {"size":%d}`, engine.MaxRowSize), `k {"size":3}`)
}

func TestRecordDoesNotOvertakeItsElements(t *testing.T) {
	for _, input := range []string{"from: in", "topic: in"} {
		for _, memory := range []int{0, littleMemory} {
			c := startWith(t, 1, memory, `
streams:
  in: {topic: in}
  items: {from: in, explode: items, to: items}
  plain: {`+input+`, set: {items: 2}}
tables: {last: {from: [items, plain]}}`)
			c.put("in", "k", `{"items":[`+strings.Repeat("1,", 999)+`1]}`)
			equal(t, fmt.Sprint("the row with ", input, " and memory ", memory), c.rows("last")["k"], `{"items":2}`)
		}
	}
}

func TestExplosionUnderWayIsNotEditedAway(t *testing.T) {
	c := startWith(t, 1, littleMemory, multiplying)
	c.put("big", "k", padded(0, 2000))
	c.produce("in", 0, "k", `{"items":[`+strings.Repeat("1,", 300)+`1]}`)
	c.step(1)
	c.plan = parse(t, strings.Replace(multiplying, ", explode: items", "", 1))
	wantStop(t, c.members[0].open(), "items has records yet to explode")
}

func TestStateKeepsItsVersionUntilAKeyOverflows(t *testing.T) {
	for _, pipeline := range []string{
		`streams: {w: {topic: in, time: t, time_format: unix_ms, grace: 1h, dedupe: {by: $key, within: 1ms}, to: out}}`,
		`tables: {w: {topic: in, time: t, time_format: unix_ms, window: {session: 1ms}, ` + counting + `}}`,
	} {
		for records, version := range map[int]string{32: "1", 33: "2"} {
			c := startWith(t, 1, 0, pipeline)
			each(`{"t":%d}`, rising)(c, records)
			c.settle()
			equal(t, "version", value.Trusted(string(c.members[0].store.checkpoint.Engine)).Field("version").String(), version)
		}
	}
}
