package partition

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

// switched waits until every copy has stored a plan like want.
func (r *rig) switched(want *plan.Plan, copies ...*Partition) {
	r.Helper()
	for _, p := range copies {
		r.eventually("the switch", func() bool {
			r.check(p.endedWith())
			e := p.Edition()
			return e.Switch != 0 && e.Plan.Fingerprint() == want.Fingerprint()
		})
	}
}

func (p *Partition) endedWith() error {
	if s := p.Status(); s.State == Stopped {
		return s.Err
	}
	return nil
}

// stored leaves the state of a pipeline whose plan is stored with it.
func (r *rig) stored(text string) {
	r.check(r.deploy(text))
	r.runAndStop()
}

func (r *rig) runAndStop() {
	owners := r.ownAll(agreed)
	r.switched(r.plan, owners...)
	r.feed(50)
	r.counted(owners...)
	for _, p := range owners {
		r.check(p.Close(r.ctx))
	}
}

// The second plan's frames would stop a partition that still has the first.
func TestAllPartitionsSwitchThroughAFailureAtEachStep(t *testing.T) {
	for _, step := range []Step{StepMarked, StepDecided, StepFrozen, StepProduced, StepCommitted} {
		for victim := range int32(2) {
			t.Run(fmt.Sprint(step, victim), func(t *testing.T) {
				r, fault := bare(t, 3), failAt(step)
				r.stored(counting)
				first := r.plan
				r.check(r.deploy(counting + "  others:\n    from: events\n    group_by: k\n    aggregate:\n      n: count()\n"))
				var all atomic.Bool
				rolling := func(c *Config) {
					c.Terms = func() Terms { return Terms{Features: []string{FeatureCuts}, Agreed: all.Load()} }
				}
				owners := r.ownAll(rolling, func(c *Config) {
					if c.Partition != victim {
						return
					}
					fault.set(c)
					atStep := c.AtStep
					var once sync.Once
					c.AtStep = func(s Step) error {
						// A commit's steps are to fail in the commit that makes the switch.
						if s == StepDecided || s == step && s == StepMarked {
							once.Do(func() { fault.armed.Store(true) })
						}
						return atStep(s)
					}
				})
				standby := r.follow(1, rolling)
				stop := r.load()
				r.switched(first, append(owners, standby)...)
				all.Store(true)
				owners[0].Reconsider()
				r.springs(fault)
				r.switched(r.plan, append(owners, standby)...)
				stop()
				r.exact(owners...)
				for _, p := range owners {
					if e := p.Edition(); e.Switch != standby.Edition().Switch || e.Former.Fingerprint() != first.Fingerprint() {
						t.Errorf("a partition has made switch %d, and the standby %d", e.Switch, standby.Edition().Switch)
					}
				}
			})
		}
	}
}

// rebuildInAMixedGroup begins a rebuild that leaves no row, and then has the members' files differ.
func (r *rig) rebuildInAMixedGroup(holdLimit time.Duration) []*Partition {
	r.check(r.deploy(counting + "    where: k == 'wrong'\n    revision: 2\n"))
	var mixed atomic.Bool
	owners := r.ownAll(func(c *Config) {
		c.holdLimit = holdLimit
		c.Terms = func() Terms { return Terms{Features: []string{FeatureCuts}, Agreed: !mixed.Load()} }
		c.AtStep = func(s Step) error {
			mixed.CompareAndSwap(false, s == StepDecided)
			return nil
		}
	})
	r.switched(r.plan, owners...)
	return owners
}

func TestARebuildWaitsWhileAMemberHasAnotherFile(t *testing.T) {
	r := bare(t, 2)
	r.stored(counting)
	first := r.plan
	owners := r.rebuildInAMixedGroup(time.Hour)
	// These commits are more than it takes to read the history, and to agree that it is read.
	for range 15 {
		r.feed(10)
		r.counted(owners...)
	}
	for _, p := range owners {
		r.check(p.Close(r.ctx))
	}
	r.plan = first
	owners = r.ownAll(agreed)
	r.switched(first, owners...)
	r.exact(owners...)
}

func TestARebuildDoesNotWaitForEver(t *testing.T) {
	r := bare(t, 2)
	r.stored(counting)
	for _, p := range r.rebuildInAMixedGroup(time.Millisecond) {
		r.eventually("the rebuild's end", func() bool { return !p.Edition().Summary.Pending() })
	}
}

func TestWhatCameWhileStoppedBelongsToTheEditedFile(t *testing.T) {
	r := bare(t, 2)
	r.stored(counting)
	r.Produce(r.in, testenv.Record("x", `{"k":"unwanted"}`))
	r.feed(50)
	r.check(r.deploy(counting + "    where: k != 'unwanted'\n"))
	r.counted(r.ownAll(agreed)...)
}

func TestSwitchesAwayFromTopicsThatAreGone(t *testing.T) {
	r := bare(t, 2)
	r.CreateTopic(r.in+"-old", 2)
	r.stored(strings.Replace(counting, "tables:", "  old:\n    topic: ${IN}-old\n    to: ${OUT}-old\ntables:", 1))
	r.drop(r.in+"-old", r.out+"-old")
	r.check(r.deploy(counting))
	r.feed(50)
	r.exact(r.ownAll(agreed)...)
}

func TestTheStoredPlanGoesOnIfTheStateCannotSwitch(t *testing.T) {
	holding := strings.Replace(counting, "tables:", "    grace: 1m\n  held: {from: events, over: {last: 1s, aggregate: {n: count()}}}\ntables:", 1)
	for cause, edited := range map[string]string{
		"counts": strings.Replace(holding, "group_by: k", "group_by: other", 1),
		// Only the stored plan tells that the time is another.
		"held holds records back": strings.Replace(holding, "    to:", "    time: at\n    to:", 1) + "  total: {from: held, backfill: true, aggregate: {n: count()}}\n",
	} {
		t.Run(cause, func(t *testing.T) {
			r := bare(t, 2)
			r.stored(holding)
			r.check(r.deploy(edited))
			r.feed(50)
			owners := r.ownAll(agreed)
			r.exact(owners...)
			r.mentions(owners[1].Status().Err, "as it was stored", cause)
		})
	}
}

func TestErasedBytesLeaveEveryCopy(t *testing.T) {
	r := newRig(t, 1)
	const secret = "the-secret-key"
	dirs := []string{t.TempDir(), t.TempDir()}
	holds := func(dir string) bool {
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		r.check(err)
		return slices.ContainsFunc(files, func(file string) bool {
			data, _ := os.ReadFile(file) // it may be gone by now
			return bytes.Contains(data, []byte(secret))
		})
	}
	r.Produce(r.in, testenv.Record("", `{"k":"`+secret+`"}`))
	r.feed(50)
	p, standby := r.own(0, inDir(dirs[0])), r.follow(0, inDir(dirs[1]))
	r.sync(p)
	r.eventually("the standby", func() bool { got, _ := r.counts(true, standby); return got[secret] == 1 })
	r.check(errors.Join(p.Close(r.ctx), standby.Close(r.ctx)))
	if !holds(dirs[0]) || !holds(dirs[1]) {
		t.Fatal("the key is not in the files to begin with")
	}

	p = r.own(0, inDir(dirs[0]))
	r.reaches(p, Running)
	if rows, err := p.Erase(r.ctx, "counts", secret); rows != 1 || err != nil {
		t.Fatalf("erased %d rows: %v", rows, err)
	}
	r.check(p.Scrub(r.ctx))
	if holds(dirs[0]) {
		t.Error("the owner's files have the key")
	}
	r.reaches(r.follow(0, inDir(dirs[1])), Standby)
	r.eventually("the key to leave a copy that was away", func() bool { return !holds(dirs[1]) })
	r.counted(p)
}

// deployGo deploys a pipeline whose text can't be stored.
func (r *rig) deployGo(text string) {
	r.check(r.deploy(strings.Replace(text, "group_by: k", "where: k != ''\n    group_by: k", 1)))
	spec := r.plan.Spec()
	spec.Tables = slices.Clone(spec.Tables)
	spec.Tables[0].Where = plan.Expression{Ready: r.plan.Node("counts").Where}
	var err error
	r.plan, err = plan.Compile(&spec)
	r.check(err)
}

// ownSeeing owns all partitions, each of which can see the others' latest checkpoints, or those of their former owners.
func (r *rig) ownSeeing(former []*Partition, options ...option) []*Partition {
	var mu sync.Mutex
	var owners []*Partition
	mu.Lock()
	defer mu.Unlock()
	owners = r.ownAll(append(options, agreed, func(c *Config) {
		c.Checkpoints = func(context.Context) (all []state.Checkpoint, _ error) {
			mu.Lock()
			defer mu.Unlock()
			for i, p := range former {
				all = append(all, p.Status().Checkpoint)
				if own := owners[i].Status().Checkpoint; own.Number > all[i].Number {
					all[i] = own
				}
			}
			return all, nil
		}
	})...)
	return owners
}

// killInSwitch runs the deployed plan until partition 0 has made its nth switch, and partition 1 has not.
func (r *rig) killInSwitch(nth int32) []*Partition {
	var decided [2]atomic.Int32
	killed := make(chan struct{})
	owners := r.ownAll(agreed, func(c *Config) {
		c.AtStep = func(s Step) error {
			if s == StepDecided && decided[c.Partition].Add(1) >= nth && c.Partition == 1 {
				<-killed
				return errors.New("killed")
			}
			return nil
		}
	})
	r.eventually("half a switch", func() bool {
		return decided[1].Load() == nth && owners[0].Edition().Switch > owners[1].Edition().Switch
	})
	owners[1].cancel()
	close(killed)
	for _, p := range owners {
		kill(p)
	}
	return owners
}

// hasCounted waits until a table has all that was fed.
func (r *rig) hasCounted(table string, owners []*Partition) {
	r.Helper()
	r.switched(r.plan, owners...)
	r.eventually("the edit to take effect", func() bool {
		return !slices.ContainsFunc(owners, func(p *Partition) bool { r.check(p.endedWith()); return p.Edition().Summary.Pending() })
	})
	r.exact(owners...)
	var rows int64
	for _, p := range owners {
		if own, first := p.Edition().Summary, owners[0].Edition().Summary; own != first {
			r.Fatalf("the partitions have different tables:\n%s\n%s", own, first)
		}
		rows += p.Status().Checkpoint.Rows[owners[0].Edition().Served.Node(table).ID]
	}
	if int(rows) != len(r.want) {
		r.Errorf("%s has %d rows, want %d", table, rows, len(r.want))
	}
}

func backfilled(name string) string {
	return "  " + name + ": {from: events, backfill: true, group_by: k, aggregate: {n: count()}}\n"
}

func TestAThirdPipelineAfterHalfASwitch(t *testing.T) {
	t.Run("that began a shadow", func(t *testing.T) {
		r := bare(t, 2)
		r.deployGo(counting)
		r.runAndStop()
		r.deployGo(counting + backfilled("second"))
		former := r.killInSwitch(1)
		r.deployGo(counting + backfilled("third"))
		r.hasCounted("third", r.ownSeeing(former))
	})
	t.Run("that stored a first file", func(t *testing.T) {
		r := bare(t, 2)
		r.check(r.deploy(counting))
		r.feed(50)
		former := r.killInSwitch(1)
		r.check(r.deploy(counting + backfilled("third") + "  plain: {from: events, aggregate: {n: count()}}\n"))
		r.hasCounted("third", r.ownSeeing(former))
	})
	t.Run("that attached a shadow", func(t *testing.T) {
		r := bare(t, 2)
		r.stored(counting)
		r.deployGo(counting + backfilled("second"))
		former := r.killInSwitch(2)
		r.deployGo(counting + backfilled("second") + backfilled("third"))
		for _, p := range r.ownSeeing(former) {
			r.stops(p, "in the middle of an edit", "Start the version")
		}
		r.deployGo(counting + backfilled("second"))
		r.hasCounted("second", r.ownSeeing(former))
	})
}
