package engine_test

import (
	"fmt"
	"testing"
)

func TestForeignKeyComesAndGoes(t *testing.T) {
	c := start(t, `
tables:
  customers: {topic: customers}
  orders:
    topic: orders
    join: {with: customers, by: customer, as: buyer}
    select: {name: buyer.name}
    to: out
`)
	c.put("customers", "c1", `{"name":"Ada"}`)
	c.put("customers", "c2", `{"name":"Bo"}`)
	c.put("orders", "o", `{"customer":null}`)
	c.wantSent("out")
	c.put("orders", "o", `{"customer":"c1"}`)
	c.wantSent("out", `o {"name":"Ada"}`)
	c.put("orders", "o", `{"customer":"c2"}`)
	c.wantSent("out", `o {"name":"Bo"}`)
	c.put("customers", "c1", `{"name":"Al"}`)
	c.wantSent("out")
	c.put("orders", "o", `{"customer":null}`)
	c.wantSent("out", `o null`)
	c.put("customers", "c2", `{"name":"Bea"}`)
	c.wantSent("out")
}

const lookup = `
streams:
  orders:
    topic: orders
    join: {with: customers, by: customer}
    select: {n: customers.n}
    to: out
tables:
  customers: {topic: customers, global: %t}
`

func TestColdStartLoadsTheTableFirst(t *testing.T) {
	const rows = 100_000
	c := startWith(t, 3, 1<<20, fmt.Sprintf(lookup, false))
	for i := range rows {
		c.produce("customers", 0, fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i))
	}
	c.put("orders", "o", fmt.Sprintf(`{"customer":%d}`, rows-1))
	c.wantSent("out", `o {"n":99999}`)
}

func TestRestartLoadsTheTableFirst(t *testing.T) {
	for _, global := range []bool{false, true} {
		c := startWith(t, 3, 2000, fmt.Sprintf(lookup, global))
		c.addPartition("orders")
		c.settle()
		for i := range 100 {
			c.produce("customers", 0, fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i))
		}
		c.produce("orders", 1, "o", `{"customer":99}`)
		c.must(c.members[1].open()) // which reads the order, and none of the customers
		c.settle()
		c.wantSent("out", `o {"n":99}`)
	}
}

func TestStreamJoinsItsOwnAggregate(t *testing.T) {
	c := start(t, `
streams:
  in: {topic: in}
  joined: {from: in, join: {with: counts, type: left}, select: {before: counts.n}, to: out}
tables:
  counts: {from: in, group_by: $key, aggregate: {n: count()}}
`)
	c.put("in", "k", `{}`)
	c.put("in", "k", `{}`)
	c.wantSent("out", `k {"before":null}`, `k {"before":1}`)
}

func TestStreamsThatJoinEachOthersTablesDontHang(t *testing.T) {
	c := start(t, `
streams:
  a: {topic: a, join: {with: last_b, type: left}, select: {n: n}, to: out}
  b: {topic: b, join: {with: last_a, type: left}, select: {n: n}, to: out}
tables:
  last_a: {topic: a}
  last_b: {topic: b}
`)
	c.produce("a", 0, "k", `{"n":1}`)
	c.put("b", "k", `{"n":1}`)
	c.wantSent("out", `k {"n":1}`, `k {"n":1}`)
}

func TestGlobalTable(t *testing.T) {
	c := start(t, fmt.Sprintf(lookup, true)+"  size: {from: customers, aggregate: {n: count()}}\n")
	c.addPartition("customers")
	c.addPartition("customers")
	for p := range 3 {
		c.produce("customers", p, "c", fmt.Sprintf(`{"n":%d}`, p))
	}
	c.settle()
	equal(t, "rows", len(c.rows("customers")), 1) // which also checks that all copies agree
	c.wantRows("size", `all {"n":1}`)

	c.now++
	c.put("customers", "c", `{"n":7}`)
	frames := func() (n int) {
		for _, m := range c.members {
			n += len(m.inbox)
		}
		return n
	}
	before := frames()
	c.put("orders", "o", `{"customer":"c"}`)
	c.wantSent("out", `o {"n":7}`)
	equal(t, "frames sent for a join", frames()-before, 0)
}

func TestRowsThatNoLongerPass(t *testing.T) {
	c := start(t, `
tables:
  big: {topic: in, where: n > 5}
  all: {topic: in}
  total: {from: all, aggregate: {sum: sum(n)}}
`)
	c.put("in", "a", `{"n":7}`)
	c.put("in", "b", `{"n":8}`)
	c.put("in", "a", `{"n":1}`)
	c.wantRows("big", `b {"n":8}`)
	c.wantRows("total", `all {"sum":9}`)

	// A topic's table keeps the last good version. A follower has none to keep.
	c.put("in", "b", `{"n":[8]}`)
	c.wantRows("big", `b {"n":8}`)
	c.wantRows("total", `all {"sum":1}`)
	equal(t, "invalid", c.counts("big").Invalid+c.counts("total").Invalid, 2)
}

func TestDebezium(t *testing.T) {
	c := start(t, `
tables:
  by_id: {topic: users, cdc: debezium}
  by_name: {topic: users, cdc: debezium, key: name, where: age > 17}
`)
	const key = `{"id":1}`
	change := func(op, before, after string) {
		c.put("users", key, fmt.Sprintf(`{"op":%q,"before":%s,"after":%s}`, op, before, after))
	}
	ada, bo, broken := `{"name":"Ada","age":30}`, `{"name":"Bo","age":30}`, `{"name":"Bo","age":[]}`
	change("r", "null", ada)
	c.wantRows("by_id", "1 "+ada)
	c.wantRows("by_name", "Ada "+ada)
	change("u", ada, bo)
	c.wantRows("by_name", "Bo "+bo)

	change("u", bo, broken)
	c.wantRejected("by_name invalid 0:2")
	c.wantRows("by_name", "Bo "+bo)
	change("t", "null", "null")
	c.wantRejected("by_id malformed 0:3", "by_name malformed 0:3")
	c.put("users", key, bo)
	c.wantRejected("by_id malformed 0:4", "by_name malformed 0:4")

	// An invalid version still tells which key the row has left.
	change("u", broken, ada)
	c.wantRows("by_name", "Ada "+ada)

	change("d", ada, "null")
	c.put("users", key, "")
	c.wantRows("by_id")
	c.wantRows("by_name")

	c.put("users", `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":2}}`,
		`{"schema":{"type":"struct","fields":[]},"payload":{"op":"c","after":`+bo+`}}`)
	c.wantRows("by_id", "2 "+bo)
	c.wantRejected()
}

func TestTableOfAJoinsChanges(t *testing.T) {
	for _, by := range []string{"$key", "customer"} {
		c := start(t, fmt.Sprintf(`
streams:
  changes: {from: orders}
tables:
  customers: {topic: customers}
  orders: {topic: orders, join: {with: customers, by: %s}, select: {name: customers.name}}
  copy: {from: changes}
`, by))
		c.put("customers", "c", `{"name":"Ada"}`)
		c.put("orders", "c", `{"customer":"c"}`)
		c.put("customers", "c", `{"name":"Bo"}`)
		c.wantRows("copy", `c {"name":"Bo"}`)
	}
}
