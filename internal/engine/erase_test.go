package engine_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/oracle"
)

// erase does what `edge erase` does.
func (c *cluster) erase(store, key string) {
	for found := -1; found != 0; {
		found = 0
		for _, m := range c.members {
			n, err := m.Erase(store, key)
			for ; errors.Is(err, engine.ErrFull); n, err = m.Erase(store, key) {
				m.commit()
				m.freeze(false)
			}
			c.must(err)
			found += n
		}
		c.settle()
	}
}

func (c *cluster) wantNoTrace(text string) {
	c.t.Helper()
	for _, m := range c.members {
		for name, table := range m.store.tables {
			for _, row := range table.Items() {
				if strings.Contains(row.Key+row.Value+row.State, text) {
					c.t.Errorf("%s still has %q", name, row.Key)
				}
			}
		}
	}
}

// An erased key's tables go on as if its records so far had never come.
func TestEraseAgainstOracle(t *testing.T) {
	const text = `
x-count: &count {from: in, group_by: who, aggregate: {n: count(), total: sum(v), refs: count_distinct_exact(ref)}}
streams:
  in: {topic: in, time: t, grace: 4s, set: {who: '"person-" + string(int(id))'}, where: WHERE, key: who}
tables:
  plain: {<<: *count, to: plain}
  everywhere: {<<: *count, global: true}
  tumbling: {<<: *count, window: {tumbling: 5s}, retain: 1m, to: tumbling}
  sliding: {<<: *count, window: {sliding: 3s}}
  session: {<<: *count, window: {session: 6s}, retain: 30s, to: session}
  unique: {<<: *count, dedupe: {by: who, within: 9s}}
  recent: {<<: *count, over: {by: who, last: 9s, aggregate: {m: count()}}, aggregate: {n: sum(m)}}
  last: {from: in, to: last}
  derived: {from: tumbling, group_by: n, aggregate: {n2: count(), names: 'collect(who, 100)', counts: 'count_by(who, 9)'}, to: derived}`
	p := parse(t, strings.Replace(text, "WHERE", "true", 1))
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		all := oracle.Generate(rng.Uint64(), oracle.Shape{Partitions: 1 + rng.IntN(3), Records: 200, Keys: 6})
		early := make([][]oracle.Record, len(all))
		for i, records := range all {
			early[i] = records[:len(records)/2]
			for j, r := range early[i] {
				early[i][j].Value = bytes.Replace(r.Value, []byte(`"id":`), []byte(`"early":true,"id":`), 1)
			}
		}
		c := newCluster(t, p, 1+rng.IntN(5), oneOf(rng, 1, 2000, 0), oracle.Topics{"in": early})
		c.simulate(rng, false)
		for _, n := range p.Nodes {
			if n.Table && !n.Follows() {
				c.erase(n.Name, "person-3")
			}
		}
		c.wantNoTrace("person-3")
		c.topics["in"] = all
		c.simulate(rng, true)
		want, err := oracle.Run(parse(t, strings.Replace(text, "WHERE", `'who != "person-3" or early != true'`, 1)), c.topics, oracle.Options{Now: wallClock, Ended: true})
		c.must(err)
		for _, n := range p.Nodes[1:] {
			if n.Table {
				c.must(want.CheckTable(n.Name, c.rows(n.Name)))
			}
			if n.To != nil {
				c.must(want.CheckOutput(n.Name, c.sent[n.Name]))
			}
		}
	})
}

func TestEraseInADerivedTable(t *testing.T) {
	c := start(t, `
tables:
  orders: {topic: orders}
  shops: {topic: shops}
  spent: {from: orders, group_by: who, aggregate: {n: count(), most: max(v)}, global: true}
  newest: {from: orders, key: who}
  joined: {from: orders, join: {with: shops, by: shop}, select: {name: shops.name}}`)
	c.put("shops", "s", `{"name":"old"}`)
	for i := range 6 {
		c.put("orders", fmt.Sprint(i), fmt.Sprintf(`{"who":%q,"v":%d,"shop":"s"}`, []string{"ann", "bob"}[i%2], i))
	}
	c.erase("spent", "ann")
	c.erase("newest", "ann")
	c.erase("joined", "0")
	expectSame(t, "spent", c.rows("spent"), map[string]string{"bob": `{"who":"bob","n":3,"most":5}`})
	expectSame(t, "newest", slices.Collect(maps.Keys(c.rows("newest"))), []string{"bob"})

	// What was erased is not taken back a second time, and counts again when it changes.
	c.put("orders", "2", "")
	c.put("orders", "4", `{"who":"ann","v":1,"shop":"s"}`)
	c.put("shops", "s", `{"name":"new"}`)
	expectSame(t, "spent", c.rows("spent")["ann"], `{"who":"ann","n":1,"most":1}`)
	expectSame(t, "joined", slices.Sorted(maps.Keys(c.rows("joined"))), []string{"1", "3", "4", "5"})
}

func TestEraseTakesBackFinalWindowsAndSparesOtherKeys(t *testing.T) {
	c := start(t, `
tables:
  t: {topic: in, time: t, time_format: unix_s, grace: 0s, dedupe: {by: id, within: 1h}, group_by: who, window: {tumbling: 10s}, aggregate: {n: count()}, emit: final, to: out}`)
	c.put("in", "", `{"t":1,"id":"x","who":"7"}`)
	c.put("in", "", `{"t":11,"id":"y","who":"7"}`)
	c.put("in", "", `{"t":12,"id":"7","who":"other"}`)
	c.erase("t", "7")
	c.put("in", "", `{"t":13,"id":"7","who":"other"}`) // the id 7 is not the person 7, so this is a repeat
	c.end()
	c.settle()
	var sent []string
	for _, r := range c.sent["out"] {
		sent = append(sent, fmt.Sprint(string(r.Key), " ", value.Trusted(cmp.Or(string(r.Value), "{}")).Field("n")))
	}
	expectSame(t, "output", sent, []string{"7@0/10000 1", "7@0/10000 null", "other@10000/20000 1"})
}

func TestEraseGoesByTheNewNamesDuringABackfill(t *testing.T) {
	c := start(t, "tables: {a: {topic: first}, b: {topic: second}}")
	c.put("first", "k", `{"v":1}`)
	c.put("second", "k", `{"v":2}`)
	c.deploy(parse(t, "tables: {b: {topic: first, was: a}, a: {topic: second, was: b}, added: {topic: first, backfill: true}}"))
	c.round()
	equal(t, "pending", c.members[0].Pending(), true)
	for _, m := range c.members {
		_, err := m.Erase("b", "k")
		c.must(err)
	}
	c.settle()
	c.wantRows("b")
	c.wantRows("a", `k {"v":2}`)
}
