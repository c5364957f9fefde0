package acceptance

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/edge/edge/testenv"
)

const people = `
name: people
partitions: 3
tables:
  plain:
    topic: people
    select:
      v: v
  indexed:
    topic: people
    select:
      v: v
`

func TestAnIndexAddedLaterFindsWhatAScanDoes(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, people)
	c.CreateTopic(c.Topic("people"), 3)
	values := []string{`7`, `7.0`, `"7"`, `"07"`, `7.5`, `1`, `true`, `0`, `false`, `null`, `"a b"`, `"é"`, `[7]`, `9007199254740993`, `9007199254740992`}
	write := func(shift int) {
		for i := range 2 * len(values) {
			c.Produce(c.Topic("people"), testenv.Record(fmt.Sprint("k", i), `{"v":`+values[(i+shift)%len(values)]+"}"))
		}
	}
	write(0)
	before := c.Start()
	before.Settle()
	before.Stop()

	c.Edit(people + "    index: [v]\n")
	m := c.Start()
	c.Start()
	sql := func(query string) string { return m.Get("/sql?query="+url.QueryEscape(query), "text/csv") }
	for shift := range 2 {
		m.Settle()
		for value, want := range map[string]int{"7": 6, "7.0": 4, "07": 6, "true": 2, "1": 2, "a b": 2, "é": 2, "null": 0, "[7]": 0, "9007199254740993": 2} {
			filter := "?where.v=" + url.QueryEscape(value)
			scanned, found := m.Get("/stores/plain/rows"+filter, ""), m.Get("/stores/indexed/rows"+filter, "")
			if count := m.Get("/stores/indexed/count"+filter, ""); found != scanned || strings.TrimSpace(count) != fmt.Sprintf(`{"count":%d}`, want) {
				t.Errorf("%s: %s, want %d; the index finds %s, and a scan %s", value, count, want, found, scanned)
			}
		}
		for _, condition := range []string{"v = 7", "v = '7'", "v = 7.5", "v = 1", "v = false", "v = '[7]'", "v = 'é'", "v = 9007199254740993", "v IN (SELECT v FROM plain)"} {
			if scanned, found := sql("SELECT key FROM plain WHERE "+condition), sql("SELECT key FROM indexed WHERE "+condition); found != scanned || !strings.Contains(found, "\nk") {
				t.Errorf("%s: the index finds %q, and a scan %q", condition, found, scanned)
			}
		}
		write(shift + 4)
	}
	if plan := sql("EXPLAIN QUERY PLAN SELECT key FROM indexed WHERE v = 7"); !strings.Contains(plan, "v=") {
		t.Errorf("SQL doesn't use the index: %s", plan)
	}
}
