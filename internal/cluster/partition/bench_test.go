package partition

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/testenv"
)

// BenchmarkBacklog takes a topic to committed state, and compares that with
// only reading it. Both times include the broker's.
func BenchmarkBacklog(b *testing.B) {
	const records, keys = 1_000_000, 10_000
	r := bare(b, 1)
	padding := strings.Repeat("x", 160)
	for first := 0; first < records; first += keys {
		batch := make([]*kgo.Record, keys)
		for k := range batch {
			batch[k] = testenv.Record("", fmt.Sprintf(`{"k":"k%d","v":%d,"padding":%q}`, k, first+k, padding))
		}
		r.Produce(r.in, batch...)
	}
	var edge, consumer time.Duration
	for b.Loop() {
		r.name = r.Env.Name("p")
		r.check(r.deploy(strings.Replace(counting, "    to: ${OUT}\n", "", 1)))
		began := time.Now()
		p := r.own(0, func(c *Config) { c.CommitInterval, c.Log = 0, nil })
		r.sync(p)
		edge += time.Since(began)
		kill(p)

		began = time.Now()
		client := r.Client(kgo.ConsumeTopics(r.in))
		for n := 0; n < records; {
			fetches := client.PollFetches(r.ctx)
			r.check(fetches.Err())
			n += fetches.NumRecords()
		}
		consumer += time.Since(began)
		client.Close()
	}
	b.ReportMetric(float64(b.N*records)/edge.Seconds(), "records/s")
	b.ReportMetric(consumer.Seconds()/edge.Seconds(), "of-bare-consumer")
}
