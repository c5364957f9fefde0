package partition

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// ledger sums one stream twice: after one repartitioning, and after two.
const ledger = `
streams:
  events:
    topic: ${IN}
    to: ${OUT}
tables:
  counts:
    from: events
    group_by: k
    aggregate:
      n: count()
  total:
    from: counts
    aggregate:
      n: sum(n)
`

// agreed is a group in which every member has the same file, and can cut.
func agreed(c *Config) {
	terms := Terms{Features: []string{FeatureCuts}, Agreed: true}
	if c.Snapshots != nil {
		terms.Features = append(terms.Features, FeatureBucket)
	}
	c.Terms = func() Terms { return terms }
}

func (r *rig) ownAll(options ...option) (owners []*Partition) {
	for p := range r.n {
		owners = append(owners, r.own(p, options...))
	}
	return owners
}

// load feeds the source until stop is called.
func (r *rig) load() (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	producer := r.Client(kgo.DefaultProduceTopic(r.in))
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for ; ctx.Err() == nil; broker.Sleep(ctx, 3*time.Millisecond) {
			if err := producer.ProduceSync(r.ctx, r.events(10)...).FirstErr(); err != nil {
				r.Error(err)
			}
		}
	})
	stop = func() { cancel(); feeding.Wait() }
	r.Cleanup(stop)
	return stop
}

// storeCut does what POST /snapshots does.
func (r *rig) storeCut(owners ...*Partition) error {
	number, err := owners[0].Cut(r.ctx)
	for _, p := range owners {
		if err == nil {
			err = p.AwaitCut(r.ctx, number)
		}
	}
	return err
}

// checkCuts holds the tables of every cut in the bucket against its source offsets.
func (r *rig) checkCuts() []snapshot.Cut {
	r.Helper()
	cuts, unusable, err := r.snapshots.Cuts(r.ctx, r.name)
	r.check(errors.Join(append(unusable, err)...))
	for _, c := range cuts {
		manifests, err := r.snapshots.Manifests(r.ctx, c)
		r.check(err)
		sums := map[string]int64{}
		for p, m := range manifests {
			path := filepath.Join(r.TempDir(), "cut")
			r.check(r.snapshots.Partition(r.name, int32(p)).Restore(r.ctx, m, path, nil))
			store, err := sqlitestore.Open(path, nil, sqlitestore.Options{})
			r.check(err)
			for _, next := range store.Checkpoint().Topics[r.in].Next {
				sums["read"] += next
			}
			for _, table := range []string{"counts", "total"} {
				rows, err := store.Scan(table, state.First, state.End, 1000)
				r.check(err)
				for _, row := range rows {
					var v struct{ N int64 }
					r.check(json.Unmarshal([]byte(row.Value), &v))
					sums[table] += v.N
				}
			}
			r.check(store.Close())
		}
		if sums["counts"] != sums["read"] || sums["total"] != sums["read"] {
			r.Errorf("cut %d has %v", c.Number, sums)
		}
	}
	return cuts
}

func cutRig(t testing.TB, partitions int32) *rig {
	r := bare(t, partitions)
	r.check(r.deploy(ledger))
	var err error
	r.snapshots, err = snapshot.Open(r.ctx, t.TempDir(), snapshot.Options{Keep: 100})
	r.check(err)
	return r
}

func TestTablesAgreeInEveryCutThroughFailures(t *testing.T) {
	for _, step := range []Step{StepMarked, StepReached, StepProduced, StepImaged} {
		for victim := range int32(2) {
			t.Run(fmt.Sprint(step, victim), func(t *testing.T) {
				r, fault := cutRig(t, 3), failAt(step)
				owners := r.ownAll(agreed, func(c *Config) {
					if c.Partition == victim {
						fault.set(c)
					}
				})
				stop := r.load()
				r.eventually("a cut", func() bool { return r.storeCut(owners...) == nil })
				fault.armed.Store(true)
				for range 2 {
					r.eventually("another cut", func() bool { return r.storeCut(owners...) == nil })
				}
				r.springs(fault)
				stop()
				r.exact(owners...)
				if cuts := r.checkCuts(); len(cuts) < 3 {
					t.Errorf("the bucket has %d cuts", len(cuts))
				}
			})
		}
	}
}

func TestIntervalsBringCutsUntilNothingChanges(t *testing.T) {
	r := cutRig(t, 2)
	owners := r.ownAll(agreed, func(c *Config) { c.SnapshotInterval = 20 * time.Millisecond })
	r.feed(100)
	r.exact(owners...)
	var settled int
	r.eventually("a cut with all records", func() bool {
		cuts, _, _ := r.snapshots.Cuts(r.ctx, r.name)
		settled = len(cuts)
		return settled > 0 && cuts[0].Topics[r.in].Next[0]+cuts[0].Topics[r.in].Next[1] == 100
	})
	commits := owners[1].Status().Commits
	r.eventually("three more roll calls", func() bool { return owners[1].Status().Commits >= commits+3 })
	if cuts := r.checkCuts(); len(cuts) != settled {
		t.Errorf("an idle pipeline went from %d cuts to %d", settled, len(cuts))
	}
}

func TestNothingIsCommittedAfterTheLastCut(t *testing.T) {
	r := cutRig(t, 2)
	owners := r.ownAll(agreed)
	stop := r.load()
	r.eventually("a cut", func() bool { return r.storeCut(owners...) == nil })
	for _, p := range owners {
		r.check(p.Rest(r.ctx))
	}
	for _, p := range owners {
		r.check(p.Close(r.ctx))
	}
	stop()
	manifests, err := r.snapshots.Manifests(r.ctx, r.checkCuts()[0])
	r.check(err)
	for i, p := range owners {
		if last := p.Status().Checkpoint.Changelog.Next; last != manifests[i].Offset {
			t.Errorf("partition %d ends at %d, and the cut is at %d", i, last, manifests[i].Offset)
		}
	}
	r.exact(r.ownAll(agreed)...)
}

func TestNobodyPausesForAPartitionThatIsAway(t *testing.T) {
	r := bare(t, 2)
	r.check(r.deploy(counting))
	a := r.own(0, agreed) // it calls the roll to store its plan
	r.ProduceTo(r.in, 0, r.events(10)...)
	r.check(a.Await(r.ctx, r.ends(r.in)))
	if e := a.Edition(); e.Switch != 0 {
		t.Errorf("it has made switch %d alone", e.Switch)
	}
	b := r.own(1, agreed)
	r.switched(r.plan, a, b)
	r.exact(a, b)
}

// BenchmarkCutPause reports how long a cut stops the sources, at 16 partitions and
// two stages of repartitioning under load. Run it on real Kafka.
func BenchmarkCutPause(b *testing.B) {
	r := cutRig(b, 16)
	owners := r.ownAll(agreed, func(c *Config) { c.CommitInterval, c.Log = 0, nil })
	r.switched(r.plan, owners...)
	r.load()
	var pauses []time.Duration
	for b.Loop() {
		r.eventually("a cut", func() bool { return r.storeCut(owners...) == nil })
		var longest time.Duration
		for _, p := range owners {
			longest = max(longest, p.Status().LastPause)
		}
		pauses = append(pauses, longest)
	}
	slices.Sort(pauses)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(pauses[len(pauses)/2].Seconds(), "s-paused-median")
	b.ReportMetric(pauses[len(pauses)-1].Seconds(), "s-paused-max")
}
