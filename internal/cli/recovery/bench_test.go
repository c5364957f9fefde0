package recovery

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/test/acceptance"
)

var (
	rows        = flag.Int("rows", 100_000, "the size of the benchmark's table")
	perRow      = flag.Int("per-row", 1, "how many source records make each row")
	bucketDelay = flag.Duration("s3-delay", 30*time.Millisecond, "the wait before each S3 request")
)

const accounts = `
name: accounts
tables:
  totals:
    topic: payments
    group_by: account
    aggregate:
      n: count()
      cents: sum(cents)
`

// BenchmarkResize goes from 6 partitions to 8 by a resize, and then by a reset and
// a first run. Each ends with the whole state in the changelog and in a cut.
//
//	testenv/with-real-services go test ./internal/cli/recovery -run '^$' -bench Resize -benchtime 1x -timeout 0 -rows 10000000
func BenchmarkResize(b *testing.B) {
	const memory = 1 << 30
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	c := acceptance.NewCluster(b, accounts)
	target, err := url.Parse(c.S3Endpoint)
	check(err)
	bucket := httputil.NewSingleHostReverseProxy(target)
	delayed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(*bucketDelay)
		bucket.ServeHTTP(w, r)
	}))
	defer delayed.Close()
	c.Config.S3.Endpoint, c.Config.S3.Keep, c.Config.Memory = delayed.URL, math.MaxInt32, memory

	c.CreateTopic(c.Topic("payments"), 6)
	producer := c.Client()
	for i := range *rows * *perRow {
		const prime = 2_147_483_647 // Each key comes as often, and not in order.
		value := fmt.Appendf(nil, `{"account":"account-%d","cents":%d}`, i*prime%*rows, i%1000)
		producer.Produce(b.Context(), &kgo.Record{Topic: c.Topic("payments"), Key: strconv.AppendInt(nil, int64(i), 10), Value: value}, nil)
	}
	check(producer.Flush(b.Context()))

	// run ends once the table has been found whole, and a cut is stored.
	run := func() {
		m := c.Start()
		check(m.CatchUp(b.Context()))
		var answer struct{ Count int }
		check(acceptance.GetJSON(m.URL+"/stores/totals/count", &answer))
		if answer.Count != *rows {
			b.Fatalf("the table has %d rows, want %d", answer.Count, *rows)
		}
		m.Stop()
	}
	recompute := func(partitions int) time.Duration {
		c.Edit(fmt.Sprintln(accounts+"partitions:", partitions))
		check(reset.Job{Plan: c.Plan(), Kafka: c.Client(), Out: io.Discard}.Run(b.Context()))
		began := time.Now()
		run()
		return time.Since(began)
	}
	var resizing, recomputing time.Duration
	for b.Loop() {
		recompute(6)
		c.Edit(accounts)
		job := Job{Plan: c.Plan(), Kafka: []kgo.Opt{kgo.SeedBrokers(c.Brokers...)}, Snapshots: c.Snapshots(), StateDir: b.TempDir(), Memory: memory / 2, Out: b.Output()}
		began := time.Now()
		check(job.Resize(b.Context(), 8))
		resizing += time.Since(began)
		run()
		recomputing += recompute(8)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resizing.Seconds()/float64(b.N), "resize-s")
	b.ReportMetric(recomputing.Seconds()/float64(b.N), "recompute-s")
	b.ReportMetric(float64(recomputing)/float64(resizing), "times-sooner")
}
