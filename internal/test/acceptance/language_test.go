package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/testenv"
)

func TestOutputsDerivedFieldsAndTheirRollups(t *testing.T) {
	c := NewCluster(t, `
name: results
partitions: 2
streams:
  sales:
    topic: sales
    time: at
  copies:
    from: sales
    select: {price: price}
    to:
      topic: copies
      headers: {trace: $headers.trace, double: price * 2, absent: $headers.absent}
  stamped:
    from: sales
    to:
      topic: stamped
      timestamp: now
tables:
  hours:
    from: sales
    group_by: shop
    window: {tumbling: 1h}
    aggregate: {n: count(), total: sum(price)}
    derive: {mean: total / n}
  days:
    from: hours
    group_by: shop
    window: {tumbling: 1d}
    aggregate: {hours: count(), usual: avg(mean), best: max(mean)}
  buyers:
    from: sales
    group_by: shop
    window: {tumbling: 1h}
    aggregate: {n: count_distinct_exact(price)}
`)
	c.CreateTopic(c.Topic("sales"), 1)
	for i, at := range []string{"01T09:00", "01T09:30", "02T10:00"} {
		r := testenv.Record("k", fmt.Sprintf(`{"at":"2025-03-%s:00Z","shop":"s","price":%d}`, at, 1<<i))
		r.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte(at)}}
		c.Produce(c.Topic("sales"), r)
	}
	began := time.Now().Truncate(time.Millisecond)
	m := c.Start()
	m.Settle()

	if at := c.Consume(c.Topic("stamped"), 3)[0].Timestamp; at.Before(began) || at.After(time.Now()) {
		t.Errorf("a record written after %v is stamped %v", began, at)
	}
	second := c.Consume(c.Topic("copies"), 3)[1]
	if want := time.Date(2025, 3, 1, 9, 30, 0, 0, time.UTC); !second.Timestamp.Equal(want) {
		t.Errorf("a record of %v is stamped %v", want, second.Timestamp)
	}
	var headers []string
	for _, h := range second.Headers {
		headers = append(headers, h.Key+"="+string(h.Value))
	}
	if want := []string{"trace=01T09:30", "double=4"}; !slices.Equal(headers, want) {
		t.Errorf("got the headers %q, want %q", headers, want)
	}
	for path, want := range map[string]string{
		"/stores/hours/key/s?rollup=all":                `"n":3,"total":7,"mean":2.33`,
		"/stores/days/key/s?rollup=all":                 `"hours":2,"usual":2.75,"best":4`,
		"/stores/hours":                                 `"shop","window_start","window_end","n","total","mean"`,
		"/sql?query=SELECT+*+FROM+hours+WHERE+mean+<+2": `"2025-03-01T10:00:00.000Z",2,3,1.5]`,
	} {
		if got := m.Get(path, "application/json"); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	// The hours' counts can't be added up.
	response, err := http.Get(m.URL + "/stores/buyers/key/s?rollup=all")
	c.check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusBadRequest {
		t.Errorf("a rollup of exact counts gives %s", response.Status)
	}
}
