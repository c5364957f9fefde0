//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/test/oracle"
)

const (
	sourcePartitions = 6
	// keys is the number of rows in the table `counts`.
	keys = 24
	// Each topic gets one record every feedInterval.
	feedInterval = 15 * time.Millisecond
)

// tally brackets what a query may say of each key of `counts`.
type tally struct {
	sent, acknowledged [keys]atomic.Int64
	// seen is the most that an owner has said. A standby may have a commit sooner.
	seen              [keys]atomic.Int64
	answered, refused atomic.Int64
}

// background runs each of loops over and over, until stop is called.
func (c *cluster) background(pause time.Duration, loops ...func()) (stop func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				loop()
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// feed gives every key of `counts` a row, and then writes to all topics until
// stop is called. The generated ones run dry after about the given time.
func (c *cluster) feed(seed uint64, length time.Duration) (stop func()) {
	// A broker that has restarted knows only a producer's last batch. If an earlier one
	// is in doubt too, kgo would send it again as new, so one is in flight at a time.
	producer := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20),
		kgo.StopProducerOnDataLossDetected(), kgo.AlwaysRetryEOF())
	rng, queue := rand.New(rand.NewPCG(seed, 2)), make(chan func(), 1<<20)
	produce := func(r *kgo.Record, acknowledged func()) {
		queue <- func() {
			producer.Produce(c.ctx, r, func(_ *kgo.Record, err error) {
				if err != nil {
					c.fail(fmt.Errorf("feed %s: %w", r.Topic, err))
				} else if acknowledged != nil {
					acknowledged()
				}
			})
		}
	}
	send := func() {
		for range len(queue) {
			(<-queue)()
		}
		if err := producer.Flush(c.ctx); err != nil {
			c.fail(fmt.Errorf("feed: %w", err))
		}
	}
	tick := func(key int) {
		serial := c.counts.sent[key].Add(1)
		produce(&kgo.Record{Topic: c.plan.Name + "-ticks", Partition: rng.Int32N(sourcePartitions), Value: fmt.Appendf(nil, `{"k":%d,"serial":%d}`, key, serial)},
			func() { c.counts.acknowledged[key].Add(1) })
	}
	for key := range keys {
		tick(key)
	}

	shape := oracle.Shape{Partitions: sourcePartitions, Records: int(length / feedInterval), Keys: 240}
	topics := []string{c.plan.Name + "-events", c.plan.Name + "-accounts"}
	unsent := [][][]oracle.Record{oracle.Generate(seed, shape), oracle.Generate(seed+1, shape)}
	p := 0
	write := func() {
		tick(rng.IntN(keys))
		p = (p + 1) % sourcePartitions
		for i, topic := range topics {
			if left := unsent[i][p]; len(left) > 0 {
				unsent[i][p] = left[1:]
				produce(&kgo.Record{Topic: topic, Partition: int32(p), Key: left[0].Key, Value: left[0].Value, Timestamp: time.UnixMilli(left[0].Timestamp)}, nil)
			}
		}
	}
	// Enough to close some windows, however short the test.
	for range 1000 {
		write()
	}
	send()
	stopWriting := c.background(feedInterval, write, send)
	return func() {
		stopWriting()
		send()
	}
}

// The ways to ask for a key.
const (
	redirected = "?route=redirect"
	proxied    = "?route=proxy"
	stale      = "?stale=true"
)

// ask queries one key at m. It fails the test at a wrong answer, and returns an
// error for none. Call it only once every key has been seen.
func (c *cluster) ask(m *member, key int, how string, limit time.Duration) error {
	least := c.counts.seen[key].Load()
	if how == stale {
		least = 1
	}
	var row struct{ Value struct{ N int64 } }
	url := m.url + "/stores/counts/key/" + strconv.Itoa(key) + how
	err := c.getWithin(limit, url, &row)
	if r, ok := errors.AsType[*refusal](err); ok && r.status != http.StatusServiceUnavailable {
		c.fail(fmt.Errorf("%s: %w", url, err))
	}
	if err != nil {
		c.counts.refused.Add(1)
		return err
	}
	c.judge(url, key, least, row.Value.N)
	if how != stale {
		c.counts.see(key, row.Value.N)
	}
	return nil
}

func (c *cluster) judge(url string, key int, least, n int64) {
	if most := c.counts.sent[key].Load(); n < least || n > most {
		c.fail(fmt.Errorf("%s: key %d has the count %d, but at least %d was due, and only %d are sent; %s", url, key, n, least, most, c.repeats()))
	}
	c.counts.answered.Add(1)
}

func (t *tally) see(key int, n int64) {
	for seen := &t.seen[key]; ; {
		if was := seen.Load(); n <= was || seen.CompareAndSwap(was, n) {
			return
		}
	}
}

// repeats says whether a count that is too high is the input's fault.
func (c *cluster) repeats() string {
	ticks, distinct := c.ConsumeAll(c.plan.Name+"-ticks"), map[string]bool{}
	for _, r := range ticks {
		distinct[string(r.Value)] = true
	}
	return fmt.Sprintf("the topic itself repeats %d ticks", len(ticks)-len(distinct))
}

// askAll asks m for every key at once, and lets it refuse.
func (c *cluster) askAll(m *member, limit time.Duration) {
	var asking sync.WaitGroup
	for key := range keys {
		asking.Go(func() { _ = c.ask(m, key, redirected, limit) })
	}
	asking.Wait()
}

// scan reads all keys at m, across partitions.
func (c *cluster) scan(m *member, fresh bool, limit time.Duration) error {
	var least [keys]int64
	for key := range keys {
		least[key] = c.counts.seen[key].Load()
		if fresh {
			least[key] = max(least[key], c.counts.acknowledged[key].Load())
		}
	}
	var page struct {
		Rows []struct{ Value struct{ K, N int64 } }
	}
	url := fmt.Sprintf("%s/stores/counts/rows?fresh=%t&timeout=%ds", m.url, fresh, int(limit.Seconds()))
	if err := c.getWithin(limit, url, &page); err != nil {
		c.counts.refused.Add(1)
		return err
	}
	if len(page.Rows) != keys {
		c.fail(fmt.Errorf("%s: %d rows, want %d", url, len(page.Rows), keys))
	}
	for _, row := range page.Rows {
		c.judge(url, int(row.Value.K), least[row.Value.K], row.Value.N)
		c.counts.see(int(row.Value.K), row.Value.N)
	}
	return nil
}

func (c *cluster) awaitFresh(m *member) error {
	var last error
	if err := c.await("fresh=true answers", func() bool { last = c.scan(m, true, patience/2); return last == nil }); err != nil {
		return errors.Join(err, last)
	}
	return nil
}

// query keeps asking every member, up or not, in every way that promises a current answer.
func (c *cluster) query() (stop func()) {
	var loops []func()
	for _, m := range c.members {
		loops = append(loops, func() {
			// A refusal is counted, and a wrong answer fails the test.
			if how := []string{redirected, proxied, ""}[rand.IntN(3)]; how != "" {
				_ = c.ask(m, rand.IntN(keys), how, time.Second)
			} else {
				_ = c.scan(m, false, time.Second)
			}
		})
	}
	return c.background(25*time.Millisecond, loops...)
}
