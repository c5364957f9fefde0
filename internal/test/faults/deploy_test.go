//go:build linux

package faults

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/partition"
	placement "github.com/edge/edge/internal/kafka/balancer"
	"github.com/edge/edge/internal/kafka/group"
	"github.com/edge/edge/routing"
)

// started returns a settled cluster of n members, under steady input.
func started(t testing.TB, n, standbys int) (c *cluster, stopInput func()) {
	env := realServices(t)
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	c = newCluster(t, env)
	c.standbys = standbys
	stopInput = c.feed(*seed, 2*time.Minute)
	c.check(each(c.members[:n], (*member).start))
	c.check(c.settle())
	return c, stopInput
}

// balancer sends requests to the members that are in service, as a load balancer does.
type balancer struct {
	mu      sync.Mutex
	members []*member
}

func (b *balancer) pick() *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.members[rand.IntN(len(b.members))]
}

func (b *balancer) serve(members []*member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.members = members
}

func TestRollingRestart(t *testing.T) {
	c, stopInput := started(t, 3, 1)
	all := c.live()
	front := &balancer{members: all}
	var clients []func()
	for _, how := range []string{redirected, proxied, stale} {
		clients = append(clients, func() {
			key := rand.IntN(keys)
			if c.ask(front.pick(), key, how, patience) != nil {
				if err := c.ask(front.pick(), key, how, patience); err != nil {
					c.fail(fmt.Errorf("a client that asks with %s and retries once gets %w", how, err))
				}
			}
		})
	}
	stopQueries := c.background(2*time.Millisecond, clients...)

	for i, m := range all {
		front.serve(slices.Delete(slices.Clone(all), i, i+1))
		if code := m.stop(); code != 0 {
			t.Errorf("%s exits with %d", m.name, code)
		}
		c.check(m.wipe())
		c.check(m.start())
		front.serve(all) // before it is ready, while its copies catch up
		c.check(c.settle())
	}
	stopQueries()
	stopInput()
	c.verify()
}

// rebalanceTimeout is the group's, on a broker with default settings.
const rebalanceTimeout = 18 * time.Second

func TestRestoreOutlastsTheRebalanceTimeout(t *testing.T) {
	c, stopInput := started(t, 2, 0)
	slow, other := c.members[0], c.members[1]

	// The first partition that slow takes from the other stays in its restore.
	stuck, resume := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	slow.at(partition.StepRestored, func() {
		close(stuck)
		<-resume
	})
	dropped := slow.logs("dropped from the group")
	other.kill()
	restoring := int32(-1)
	c.check(c.await("only one partition is restoring", func() bool {
		status := slow.status()
		running := 0
		for _, p := range status.Partitions {
			if p.State == partition.Running {
				running++
			} else {
				restoring = p.Partition
			}
		}
		return isClosed(stuck) && len(owned(status, slow)) == c.plan.Partitions && running == c.plan.Partitions-1
	}))

	// Members that come and go at once make the group rebalance all along.
	for began := time.Now(); time.Since(began) < 2*rebalanceTimeout; time.Sleep(3 * time.Second) {
		generation := slow.status().Generation
		c.check(c.rebalance())
		c.check(c.await("a new generation", func() bool { return slow.status().Generation > generation }))
		for key := range keys {
			if routing.PartitionOf(strconv.Itoa(key), int32(c.plan.Partitions)) != restoring {
				c.check(c.await("a running partition answers", func() bool { return c.ask(slow, key, redirected, patience) == nil }))
			} else if c.ask(slow, key, redirected, 50*time.Millisecond) == nil {
				t.Fatalf("partition %d answers before its restore has ended", restoring)
			}
		}
	}
	if dropped() {
		t.Error("the restore cost the member its place")
	}
	release()
	c.check(c.settle())
	stopInput()
	c.verify()
}

// rebalance has a member that can't run the plan join and leave. It is given no partition.
func (c *cluster) rebalance() error {
	var waiting atomic.Bool
	m, err := group.Join(c.ctx, group.Config{
		Kafka: []kgo.Opt{kgo.SeedBrokers(c.Brokers...)}, Name: c.plan.Name, Plan: "another", Partitions: int32(c.plan.Partitions),
		Report:   func() placement.Member { return placement.Member{URL: "http://127.0.0.1:1"} },
		Assigned: func(a group.Assignment) { waiting.Store(a.Wait != nil && a.Wait.Reason == group.OtherPlan) },
		Lost:     func() {}, Renewed: func() {}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer m.Leave(c.ctx)
	return c.await("the member has joined", waiting.Load)
}

// BenchmarkFailover ends one of three members, and reports the longest that any
// key then went without an answer at a survivor, and the time until fresh=true answers.
func BenchmarkFailover(b *testing.B) {
	for _, how := range []string{"SIGKILL", "SIGTERM"} {
		for standbys := range 2 {
			b.Run(fmt.Sprintf("%s/standbys=%d", how, standbys), func(b *testing.B) {
				c, _ := started(b, 3, standbys)
				victim, witness := c.members[0], c.members[1]
				var gaps, fresh []time.Duration
				for b.Loop() {
					longest := c.watchGaps(witness)
					began := time.Now()
					if how == "SIGKILL" {
						victim.kill()
					} else {
						victim.stop()
					}
					c.check(c.awaitFresh(witness))
					fresh, gaps = append(fresh, time.Since(began)), append(gaps, longest())
					c.check(victim.wipe())
					c.check(victim.start())
					c.check(c.settle())
				}
				slices.Sort(gaps)
				slices.Sort(fresh)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(gaps[len(gaps)/2].Seconds(), "s-unanswered-median")
				b.ReportMetric(gaps[len(gaps)-1].Seconds(), "s-unanswered-max")
				b.ReportMetric(fresh[len(fresh)/2].Seconds(), "s-until-fresh-median")
			})
		}
	}
}

// watchGaps keeps asking m for a key of each partition. The function that it
// returns stops that, and gives the longest wait for an answer.
func (c *cluster) watchGaps(m *member) (longest func() time.Duration) {
	waits := make([]time.Duration, c.plan.Partitions)
	loops := make([]func(), c.plan.Partitions)
	for key := range keys {
		p := routing.PartitionOf(strconv.Itoa(key), int32(len(loops)))
		loops[p] = func() {
			began := time.Now()
			if err := c.await("an answer", func() bool { return c.ask(m, key, proxied, patience) == nil }); err != nil {
				c.fail(err)
			}
			waits[p] = max(waits[p], time.Since(began))
		}
	}
	stop := c.background(5*time.Millisecond, loops...)
	return func() time.Duration {
		stop()
		return slices.Max(waits)
	}
}
