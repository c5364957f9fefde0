package engine_test

import "testing"

const hoursIntoDays = `
tables:
  hours: {topic: in, time: t, time_format: unix_s, grace: 0s, group_by: $key, window: {tumbling: 10s}, aggregate: {n: count()}, retain: 0s}
  days: {from: hours, group_by: $key, window: {tumbling: 30s}, aggregate: {n: sum(n), most: max(n)}}`

func TestExpiredRowsStayCountedUntilErased(t *testing.T) {
	c := start(t, hoursIntoDays)
	c.at(0, "person", 1, 2, 11, 21)
	c.at(0, "other", 22)
	c.wantRows("hours", `other@20000/30000 {"n":1}`, `person@20000/30000 {"n":1}`)
	c.wantRows("days", `other@0/30000 {"n":1,"most":1}`, `person@0/30000 {"n":4,"most":2}`)
	equal(t, "rows that days remembers", c.stored("days.given"), 2)
	c.erase("days", "person")
	c.erase("hours", "person")
	c.wantRows("days", `other@0/30000 {"n":1,"most":1}`)
	c.wantNoTrace("person")
}

func TestAnExpiredWindowIsNotMadeAgain(t *testing.T) {
	c := start(t, `
tables:
  hours: {topic: in, time: t, time_format: unix_s, grace: 0s, group_by: $key, window: {tumbling: 10s}, aggregate: {n: count()}}
  days: {from: hours, window: {tumbling: 30s}, aggregate: {n: sum(n), most: max(n)}, retain: 0s, to: out}`)
	c.at(0, "k", 1)
	c.at(0, "other", 31)
	c.wantRows("days", `all@30000/60000 {"n":1,"most":1}`)
	equal(t, "values kept for max", c.stored("days.ranks"), 1)
	delete(c.sent, "out")
	c.erase("hours", "k")
	c.wantSent("out")
}

func TestAnErasureUpstreamDeletesAFinalWindow(t *testing.T) {
	c := start(t, `
tables:
  hours: {topic: in, time: t, time_format: unix_s, grace: 0s, group_by: $key, window: {tumbling: 10s}, aggregate: {n: count()}}
  days: {from: hours, group_by: $key, window: {tumbling: 30s}, aggregate: {n: sum(n)}, emit: final, to: out}`)
	c.at(0, "k", 1, 11, 31)
	c.wantSent("out", `k@0/30000 {"n":2}`)
	c.erase("hours", "k")
	c.wantSent("out", "k@0/30000 null")
}
