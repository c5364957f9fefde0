//go:build linux

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/test/realkafka"
)

var (
	faultCount = flag.Int("faults", len(faults), "how many faults to inject; by default each kind once")
	seed       = flag.Uint64("seed", 1, "the seed of the input and of the schedule")
	timeLimit  = flag.Duration("for", 0, "inject no more faults after this long")
	only       = flag.String("only", "", "inject only the faults whose names match this expression")
)

// schedule deals n faults into rounds, from one shuffled deck of all kinds after
// another. The faults of a round strike at once: up to three members, and the broker.
func schedule(rng *rand.Rand, kinds []fault, n int) (rounds [][]fault) {
	var deck []fault
	for len(deck) < n {
		for _, i := range rng.Perm(len(kinds)) {
			deck = append(deck, kinds[i])
		}
	}
	first := 0 // the first round of this deck
	for dealt, f := range deck[:n] {
		if dealt%len(kinds) == 0 {
			first = len(rounds)
		}
		fits := func(round []fault) bool {
			alike := 0
			for _, other := range round {
				if f.reach >= brokerAlone || other.reach >= brokerAlone {
					return false
				}
				if other.reach == f.reach {
					alike++
				}
			}
			return alike < 3
		}
		if i := slices.IndexFunc(rounds[first:], fits); i >= 0 {
			rounds[first+i] = append(rounds[first+i], f)
		} else {
			rounds = append(rounds, []fault{f})
		}
	}
	return rounds
}

// play injects a round's faults, and waits for the cluster to recover.
func (c *cluster) play(round []fault, kafka *realkafka.Cluster, rng *rand.Rand) {
	members := slices.Clone(c.regulars())
	rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	witness, victims := members[0], members[1:]

	began := time.Now()
	var names []string
	var striking sync.WaitGroup
	defer striking.Wait()
	last := func() {}
	for _, f := range round {
		s := scene{cluster: c, kafka: kafka, witness: witness, rng: rand.New(rand.NewPCG(rng.Uint64(), 0))}
		name, delay := f.name, time.Duration(rng.IntN(500))*time.Millisecond
		if f.reach == oneMember {
			s.victim, victims = victims[0], victims[1:]
			name += " at " + s.victim.name
		}
		names = append(names, name)
		strike := func() {
			time.Sleep(delay)
			if err := f.inject(s); err != nil {
				c.fail(fmt.Errorf("%s: %w", name, err))
			}
		}
		if f.reach == broker || f.reach == brokerAlone {
			last = strike // on the test's goroutine, as realkafka asks
		} else {
			striking.Go(strike)
		}
	}
	defer func() { c.t.Logf("%5.1fs  %s", time.Since(began).Seconds(), strings.Join(names, "; ")) }()
	last()
	striking.Wait()
	c.check(c.settle())
}

// TestFaults injects faults under steady input and queries, and then holds every
// result against the oracle.
func TestFaults(t *testing.T) {
	env := realServices(t)
	t.Parallel()
	kafka := realkafka.Start(t, realkafka.Options{Settings: []string{
		"log.cleaner.backoff.ms=500", "broker.session.timeout.ms=4000", "broker.heartbeat.interval.ms=500",
	}})
	c := newCluster(t, env.On(kafka.Brokers()...))
	// The changelog is compacted all along, as one is that has run for months.
	c.CreateTopic(c.plan.Changelog(), int32(c.plan.Partitions),
		"cleanup.policy=compact", "segment.ms=3000", "min.cleanable.dirty.ratio=0.01", "delete.retention.ms=300000")

	t.Logf("seed %d, %d faults", *seed, *faultCount)
	stopInput := c.feed(*seed, time.Minute+time.Duration(*faultCount)*8*time.Second)
	c.check(each(c.regulars(), (*member).start))
	c.check(c.settle())
	stopQueries := c.query()

	rng, wanted := rand.New(rand.NewPCG(*seed, 0)), regexp.MustCompile(*only)
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) })
	if len(kinds) == 0 {
		t.Fatalf("no fault matches %q", *only)
	}
	began, injected := time.Now(), 0
	for _, round := range schedule(rng, kinds, *faultCount) {
		if *timeLimit > 0 && time.Since(began) > *timeLimit {
			break
		}
		c.play(round, kafka, rng)
		injected += len(round)
	}
	t.Logf("injected %d faults", injected)
	stopInput()
	stopQueries()
	c.verify()
}
