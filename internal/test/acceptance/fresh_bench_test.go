package acceptance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkFresh times the query that reads a record just sent, on a quiet pipeline
// of two instances that repartitions once. "none" waits for nothing, for comparison.
func BenchmarkFresh(b *testing.B) {
	c := NewCluster(b, `
name: fresh
partitions: 4
tables:
  counts:
    topic: events
    group_by: page
    aggregate: {n: count()}
`)
	c.CreateTopic(c.Topic("events"), 4)
	m, _ := c.Start(), c.Start()
	sent := 0
	send := func() (offset string) {
		sent++
		response, err := http.Post(m.URL+"/topics/"+c.Topic("events")+"?key=id", "application/json", strings.NewReader(fmt.Sprintf(`{"id":%d,"page":"home"}`, sent)))
		c.check(err)
		defer response.Body.Close()
		var answer struct{ Offsets [1]string }
		c.check(json.NewDecoder(response.Body).Decode(&answer))
		return answer.Offsets[0]
	}
	send()
	m.Settle()
	for _, wait := range []string{"fresh", "after_offset", "none"} {
		b.Run(wait, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				time.Sleep(time.Duration(300+sent*37%300) * time.Millisecond) // Quiet again, at any moment of a fetch.
				param := map[string]string{"fresh": "&fresh=true", "after_offset": "&after_offset=" + send()}[wait]
				began := time.Now()
				row := m.Get("/stores/counts/key/home?route=proxy"+param, "application/json")
				took = append(took, time.Since(began))
				if param != "" && !strings.Contains(row, fmt.Sprintf(`"n":%d}`, sent)) {
					b.Fatalf("after %d records the row is %s", sent, row)
				}
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms-median")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "ms-max")
		})
	}
}
