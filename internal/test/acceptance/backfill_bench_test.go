package acceptance

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/testenv"
)

var history = flag.Int("history", 6_000_000, "how many records BenchmarkBackfill reads again")

// BenchmarkBackfill adds a table like the one that a first run has computed, while
// a trickle of records goes on into another.
func BenchmarkBackfill(b *testing.B) {
	env := testenv.Services(b)
	name := env.Name("backfill")
	env.CreateTopic(name, 6)
	env.CreateTopic(name+"-pings", 1)
	producer := env.Client(kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	for i := range *history {
		value := fmt.Appendf(nil, `{"at":%d,"customer":"c%d","amount":%d.25,"note":"a record of ordinary length, as orders have"}`, 1_700_000_000_000+int64(i), i*7919%10_000, i%100)
		producer.Produce(b.Context(), &kgo.Record{Topic: name, Value: value}, nil)
	}
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	check(producer.Flush(b.Context()))
	const table = "from: orders, group_by: customer, window: {tumbling: 1m}, aggregate: {n: count(), total: sum(amount)}"
	file := fmt.Sprintf("name: %[1]s\nstreams:\n  orders: {topic: %[1]s, time: at}\ntables:\n  pings: {topic: %[1]s-pings}\n  first: {%[2]s}\n", name, table)
	dir, pings := b.TempDir(), 0

	// run returns how long the pipeline takes to catch up, and the median delay of pings until done holds.
	run := func(text string, probe func(caughtUp bool, probes int) bool) (took, delay time.Duration) {
		server := httptest.NewUnstartedServer(nil)
		defer server.Close()
		a, err := aggregator.Start(b.Context(), must(aggregator.Parse("bench.yaml", []byte(text))), aggregator.Config{
			Brokers: env.Brokers, StateDir: dir, Memory: 256 << 20, Advertise: "http://" + server.Listener.Addr().String(), Log: slog.New(slog.DiscardHandler),
		})
		check(err)
		server.Config.Handler = a.Handler()
		server.Start()
		for !a.Ready() {
			time.Sleep(time.Millisecond)
		}
		began, done := time.Now(), make(chan struct{})
		go func() {
			defer close(done)
			if err := a.CatchUp(b.Context()); err != nil {
				b.Error(err)
			}
			took = time.Since(began)
		}()
		delays := []time.Duration{0}
		for probe(isClosed(done), len(delays)) {
			time.Sleep(time.Duration(len(delays)*37%200) * time.Millisecond)
			pings++
			sent := time.Now()
			env.Produce(name+"-pings", &kgo.Record{Key: fmt.Append(nil, pings), Value: []byte(`{}`)})
			for GetJSON(fmt.Sprint(server.URL, "/stores/pings/key/", pings), new(any)) != nil {
				time.Sleep(5 * time.Millisecond)
			}
			delays = append(delays, time.Since(sent))
		}
		<-done
		check(a.Close(b.Context()))
		slices.Sort(delays)
		return took, delays[len(delays)/2]
	}
	first, _ := run(file, func(bool, int) bool { return false })
	_, quiet := run(file, func(_ bool, probes int) bool { return probes < 30 })
	again, busy := run(file+"  again: {backfill: true, "+table+"}\n", func(caughtUp bool, _ int) bool { return !caughtUp })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()/again.Seconds(), "speed/first-run")
	b.ReportMetric(busy.Seconds()/quiet.Seconds(), "delay/quiet")
	b.Logf("first run %v, backfill %v; median delay %v when quiet, %v meanwhile", first, again, quiet, busy)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
