package engine_test

import (
	"fmt"
	"testing"
)

func TestRankMovesRowsUpAndDown(t *testing.T) {
	c := start(t, `
tables:
  products: {topic: in}
  best: {from: products, rank: {by: shop, highest: sold, limit: 2}, select: {rank: rank}, to: out}`)
	put := func(key, shop string, sold int) { c.put("in", key, fmt.Sprintf(`{"shop":%q,"sold":%d}`, shop, sold)) }
	put("b", "s", 5)
	put("c", "s", 5)
	put("a", "s", 5)
	c.wantRows("best", `a {"rank":1}`, `b {"rank":2}`)
	delete(c.sent, "out")
	put("d", "s", 1)
	c.wantSent("out")
	put("a", "s", 2)
	c.wantRows("best", `b {"rank":1}`, `c {"rank":2}`)
	put("b", "t", 0)
	c.wantRows("best", `a {"rank":2}`, `b {"rank":1}`, `c {"rank":1}`)
	c.put("in", "c", "")
	c.wantRows("best", `a {"rank":1}`, `b {"rank":1}`, `d {"rank":2}`)
	c.erase("best", "a")
	c.wantRows("best", `b {"rank":1}`, `d {"rank":1}`)
}
