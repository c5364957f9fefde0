package engine_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/edge/edge/state"
)

// These tests count what a hot key costs, at one size of input and at four times that.

// work is what a partition has done.
type work struct {
	reads, readBytes    int // rows that the store has returned; a read that finds none counts as one
	writes, writeBytes  int
	allocated           int
	sent                int
	mostRead, mostWrote int             // bytes: in one call, and in one commit with its sends
	tables              map[string]bool // written to
}

// countingStore adds its reads to a member's work.
type countingStore struct {
	state.Reader
	*work
}

func sizeOf(rows ...state.Row) (size int) {
	for _, row := range rows {
		size += len(row.Key) + len(row.Value) + len(row.State)
	}
	return size
}

func (w *work) countRead(rows ...state.Row) {
	size := sizeOf(rows...)
	w.reads, w.readBytes, w.mostRead = w.reads+max(1, len(rows)), w.readBytes+size, max(w.mostRead, size)
}

func (s countingStore) Get(table string, id state.ID) (state.Row, bool, error) {
	row, ok, err := s.Reader.Get(table, id)
	s.countRead(row)
	return row, ok, err
}

func (s countingStore) Scan(table string, from, to state.ID, limit int) ([]state.Row, error) {
	rows, err := s.Reader.Scan(table, from, to, limit)
	s.countRead(rows...)
	return rows, err
}

func (w *work) countBatch(b *state.Batch) {
	if w.tables == nil {
		w.tables = map[string]bool{}
	}
	size := 0
	for _, change := range b.Changes {
		w.tables[change.Table] = true
		w.writes, size = w.writes+len(change.Rows), size+sizeOf(change.Rows...)
	}
	w.writeBytes += size
	for _, s := range b.Sends {
		size += len(s.Key) + len(s.Value)
	}
	w.sent, w.mostWrote = w.sent+len(b.Sends), max(w.mostWrote, size)
}

// step lets the only partition read up to a number of each topic's records, and commit.
func (c *cluster) step(records int) {
	m := c.members[0]
	for _, source := range m.sources() {
		m.read(source, records)
	}
	m.freeze(false)
	m.commit()
	c.now += 10
}

// backfill has the only partition read all input as a real one would, between
// any two commits that the engine allows. Then time ends.
func (c *cluster) backfill() work {
	m := c.members[0]
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for steps := 0; !c.allRead() || m.Busy(); steps++ {
		c.step(50)
		if steps == patience {
			c.t.Fatal("the input is never worked off")
		}
	}
	c.end()
	c.settle()
	runtime.ReadMemStats(&after)
	m.work.allocated = int(after.TotalAlloc - before.TotalAlloc)
	return m.work
}

// each returns n records, made by a format from their numbers.
func each(format string, number func(i, n int) int) func(c *cluster, n int) {
	return func(c *cluster, n int) {
		for i := range n {
			c.produce("in", 0, "hot", fmt.Sprintf(format, number(i, n)))
		}
	}
}

func rising(i, _ int) int  { return 10 * i }
func falling(i, n int) int { return 10 * (n - i) }

// twice goes through time once, and then again between those records.
func twice(i, n int) int { return 10*(i%(n/2)) + 5*(i/(n/2)) }

func TestHotKeyCostsNoMoreThanItsRecords(t *testing.T) {
	const (
		in   = `topic: in, time: t, time_format: unix_ms, `
		at   = `{"t":%d,"v":1}`
		both = `streams: {right: {topic: right, time: t, time_format: unix_ms, grace: 1h}, w: {` + in + `grace: 1h, to: out, join: `
	)
	table := func(rest string) string { return `tables: {w: {` + in + rest + `}}` }
	stream := func(rest string) string { return `streams: {w: {` + in + rest + `, to: out}}` }
	withRights := func(rights func(n int) int, time func(i, n int) int) func(*cluster, int) {
		return func(c *cluster, n int) {
			each(at, rising)(c, n)
			for i := range rights(n) {
				c.produce("right", 0, "hot", fmt.Sprintf(at, time(i, n)))
			}
		}
	}
	all := func(n int) int { return n }
	rows := func(format string) func(*cluster, int) {
		return func(c *cluster, n int) {
			for i := range n {
				c.produce("in", 0, fmt.Sprint(i), fmt.Sprintf(format, i))
			}
			for i := range n {
				c.produce("in", 0, fmt.Sprint(i), "")
			}
		}
	}
	for _, test := range []struct {
		name, pipeline string
		produce        func(c *cluster, n int)
	}{
		{"sliding, all in one window", table(`grace: 0s, window: {sliding: 1h}, to: out, ` + counting), each(at, rising)},
		{"sliding, backwards", table(`window: {sliding: 1h}, ` + counting), each(at, falling)},
		{"sliding, twice", table(`grace: 1h, emit: final, to: out, window: {sliding: 1h}, ` + counting), each(at, twice)},
		{"sliding, results that stay", table(`window: {sliding: 1h}, aggregate: {most: max(v)}`), each(at, rising)},
		{"sessions, never closed", table(`window: {session: 6ms}, ` + counting), each(at, rising)},
		{"sessions, backwards", table(`window: {session: 6ms}, ` + counting), each(at, falling)},
		{"sessions, bridged", table(`window: {session: 6ms}, ` + counting), each(at, twice)},
		{"sessions, expiring", table(`grace: 1h, retain: 1s, window: {session: 6ms}, ` + counting), each(at, rising)},
		{"dedupe", stream(`grace: 1h, dedupe: {by: $key, within: 6ms}`), each(at, rising)},
		{"dedupe, backwards", stream(`grace: 1h, dedupe: {by: $key, within: 6ms}`), each(at, falling)},
		{"dedupe, twice", stream(`grace: 1h, dedupe: {by: $key, within: 6ms}`), each(at, twice)},
		{"over", stream(`grace: 0s, over: {last: 1h, aggregate: {n: count(), most: max(t)}}`), each(at, rising)},
		{"over, held", stream(`grace: 1h, over: {last: 1s, aggregate: {n: count(), most: max(t)}}`), each(at, falling)},
		{"match", stream(`grace: 0s, match: {by: $key, within: 200ms, steps: [{name: a, when: v > 0}, {name: b, when: v > a.v}]}`), each(at, rising)},
		{"join, few pairs each", both + `{with: right, within: 10ms}}}`, withRights(all, rising)},
		{"join, no pairs", both + `{with: right, type: outer, within: 1m}}}`, withRights(all, func(i, _ int) int { return 600_000 + i })},
		{"join, many to few", both + `{with: right, within: 1h}}}`, withRights(func(int) int { return 3 }, falling)},
		{"ranks", `tables: {rows: {topic: in}, w: {from: rows, aggregate: {least: min(v), some: "collect(v, 3)"}}}`, rows(`{"v":%d}`)},
		{"foreign key", `tables: {right: {topic: right}, w: {topic: in, join: {with: right, by: of, type: left}}}`, rows(`{"of":"hot","v":%d}`)},
		{"explode", `streams: {w: {topic: in, explode: items, to: out}}`, func(c *cluster, n int) {
			c.produce("in", 0, "hot", `{"items":[`+strings.Repeat(`"text",`, 5*n)+`1]}`)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			measure := func(n int) work {
				c := startWith(t, 1, 2*littleMemory, test.pipeline)
				test.produce(c, n)
				w := c.backfill()
				equal(t, "rejected", c.counts("w").Rejected(), 0)
				return w
			}
			small, large := measure(600), measure(2400)
			// Linear work grows four times, and quadratic work sixteen.
			for what, counts := range map[string][2]int{
				"rows read": {small.reads, large.reads}, "bytes read": {small.readBytes, large.readBytes},
				"rows written": {small.writes, large.writes}, "bytes written": {small.writeBytes, large.writeBytes},
				"bytes allocated": {small.allocated, large.allocated}, "records sent": {small.sent, large.sent},
			} {
				if counts[1] > 7*counts[0] {
					t.Errorf("%s: %d, and %d for four times the input", what, counts[0], counts[1])
				}
			}
			if large.mostWrote > 6*littleMemory {
				t.Errorf("one commit has %d bytes", large.mostWrote)
			}
		})
	}
}
