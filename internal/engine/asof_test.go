package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
)

const pricedOrders = `
streams:
  orders: {topic: orders, time: t, time_format: unix_s, grace: 10s}
  priced: {from: orders, join: {with: prices, as_of: true, type: left}, select: {t: t, price: prices.p}, to: out}
tables:
  prices: {topic: prices, time: t, time_format: unix_s, grace: 5s, idle: 3s}`

func (c *cluster) price(key string, t, p int) {
	c.put("prices", key, fmt.Sprintf(`{"t":%d,"p":%d}`, t, p))
}

func (c *cluster) order(key string, t int) { c.put("orders", key, fmt.Sprintf(`{"t":%d}`, t)) }

func (c *cluster) stored(table string) (rows int) {
	for _, m := range c.members {
		rows += m.store.table(table).Len()
	}
	return rows
}

func TestAsOfWaitsForTheTablesWatermark(t *testing.T) {
	c := start(t, pricedOrders)
	c.price("k", 10, 1)
	c.order("k", 9)
	c.order("k", 20)
	c.price("k", 24, 3)
	c.wantSent("out", `k {"t":9,"price":null}`)
	c.price("k", 20, 2) // out of order, and at the very time
	c.wantSent("out")
	c.price("other", 26, 9)
	c.wantSent("out", `k {"t":20,"price":2}`)
	c.order("k", 19)
	c.wantSent("out", `k {"t":19,"price":1}`)

	equal(t, "versions that a record may need", c.stored("priced.versions"), 4)
	c.price("other", 40, 9)
	c.order("k", 34)
	c.wantSent("out", `k {"t":34,"price":3}`)
	equal(t, "versions once the stream's watermark has reached the last of k", c.stored("priced.versions"), 3)

	c.price("k", 30, 4)
	c.wantRejected("priced late 0:5")
	c.price("other", 50, 9)
	c.order("k", 34)
	c.order("k", 35)
	c.wantSent("out", `k {"t":34,"price":3}`, `k {"t":35,"price":4}`)
}

func TestAsOfGoesOnWhileTheTableIsIdle(t *testing.T) {
	c := start(t, pricedOrders)
	c.price("k", 10, 1)
	c.order("k", 20)
	c.wait(2)
	c.wantSent("out")
	c.wait(2)
	c.wantSent("out", `k {"t":20,"price":1}`)

	// The table's partition is stalled, and what was last heard of it is that it was idle.
	c.produce("prices", 0, "k", `{"t":25,"p":2}`)
	c.now += 1000
	c.produce("orders", 0, "k", `{"t":30}`)
	c.members[0].read(engine.SourcePartition{Topic: "orders"}, 1)
	for range 5 {
		c.now += 1000
		c.round()
	}
	c.wantSent("out")
	c.wait(5)
	c.wantSent("out", `k {"t":30,"price":2}`)
}

func TestAsOfDeletions(t *testing.T) {
	const day = 86_400
	for name, test := range map[string]struct {
		pause int64 // by Kafka's timestamps, between the price and its tombstone
		want  string
	}{
		"live":               {day * 1000, "1"},
		"loaded all at once": {0, "null"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pricedOrders)
			c.price("k", 10, 1)
			c.now += test.pause
			c.put("prices", "k", "")
			c.price("k", 2*day, 2)
			c.price("other", 3*day, 9)
			c.order("k", day)
			c.order("k", day+10)
			c.order("k", 2*day)
			c.wantSent("out", `k {"t":86400,"price":`+test.want+`}`, `k {"t":86410,"price":null}`, `k {"t":172800,"price":2}`)
		})
	}
}

func TestAsOfAddedToATableWithRows(t *testing.T) {
	c := start(t, strings.Replace(pricedOrders, "  priced:", "  #", 1))
	c.price("changes", 10, 1)
	c.price("stays", 10, 7)
	c.edit(pricedOrders)
	c.price("changes", 30, 2)
	c.price("other", 60, 9)
	for _, key := range []string{"changes", "stays"} {
		c.order(key, 9)
	}
	c.wantSent("out", `changes {"t":9,"price":null}`, `stays {"t":9,"price":null}`)
	for _, key := range []string{"changes", "stays"} {
		c.order(key, 15)
	}
	c.wantSent("out", `changes {"t":15,"price":1}`, `stays {"t":15,"price":7}`)
}

func TestEraseDropsVersions(t *testing.T) {
	c := start(t, pricedOrders)
	c.price("person", 10, 1)
	c.price("person", 20, 2)
	c.price("other", 60, 9)
	c.erase("prices", "person")
	c.wantNoTrace("person")
}

// Idleness has let records go that the table's watermark has not passed.
func TestAsOfIsRebuiltAndReadAnewWhileTheTableIsIdle(t *testing.T) {
	c := start(t, pricedOrders)
	c.price("k", 10, 1)
	c.order("k", 20)
	c.wait(4)
	c.order("k", 30)
	c.wantSent("out", `k {"t":20,"price":1}`)

	total := "\n  total: {from: priced, aggregate: {n: count()}, backfill: true}"
	for i, next := range []string{pricedOrders + total, strings.Replace(pricedOrders, "to: out", "to: out, revision: 2", 1) + total} {
		c.deploy(parse(t, next))
		c.settle()
		equal(t, "an edit is pending until the copy has let go as much", c.members[0].Pending(), true)
		for second := 0; second < 10 && c.members[0].Pending(); second++ {
			c.order("k", 31+10*i+second)
			c.wait(1)
			c.switchIfWanted()
		}
		equal(t, "an edit is pending", c.members[0].Pending(), false)
		c.wait(1)
		orders := len(c.topics["orders"][0])
		c.wantRows("total", fmt.Sprintf(`all {"n":%d}`, orders))
		equal(t, "records sent", 1+len(c.sent["out"]), orders)
	}
}

// The tombstone seemed to be at 30, until a price came after it that is from 20.
func TestAsOfKeepsWhatFollowsATombstone(t *testing.T) {
	c := start(t, pricedOrders)
	c.price("k", 10, 1)
	c.now += 20_000
	c.put("prices", "k", "")
	c.price("k", 20, 2)
	c.price("k", 90, 3)
	c.order("k", 50)
	c.order("k", 51)
	c.wantSent("out", `k {"t":50,"price":2}`, `k {"t":51,"price":2}`)
}
