package instance

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/kafka/group"
	"github.com/edge/edge/internal/plan"
)

// maxSharedText bounds a plan's compressed text in the group's metadata, which is
// one Kafka record for all members. With a larger one, an instance that has
// another file waits for the others to stop.
const maxSharedText = 16 << 10

// switchTimeout bounds the wait of a stopping instance for the switch that its leaving allows.
const switchTimeout = 10 * time.Second

// features lists what this instance can do that an older release can't. The
// group tells which of them all members have.
func (i *Instance) features() []string {
	features := []string{partition.FeatureCuts, partition.FeatureRelays, partition.FeaturePacking}
	if i.config.Snapshots != nil {
		features = append(features, partition.FeatureBucket)
	}
	return features
}

// Plan returns the pipeline that queries see. It is the same pointer until the plan changes.
func (i *Instance) Plan() *plan.Plan { return i.served.Load() }

// PlanBefore returns the plan from before the last switch, or nil. Another
// instance may still be answering a query under it.
func (i *Instance) PlanBefore() *plan.Plan {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.before
}

// terms is what the partitions need to know of the group.
func (i *Instance) terms() partition.Terms {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.termsLocked()
}

func (i *Instance) termsLocked() partition.Terms {
	a := i.assignment
	if a.Wait != nil {
		return partition.Terms{}
	}
	return partition.Terms{Features: a.Features, Agreed: a.File == i.fingerprint, Running: i.edition.Plan}
}

// sharedNames lets an instance that holds no partition know which table answers for each store.
type sharedNames struct {
	Summary edit.Summary `json:"summary"`
	// Former is the fingerprint of the plan that runs on during an edit, and Text its text.
	Former string `json:"former,omitempty"`
	Text   string `json:"text,omitempty"`
}

// inForce tells the group which plan runs.
func (i *Instance) inForce() group.Running {
	i.mu.RLock()
	e := i.edition
	i.mu.RUnlock()
	if e.Plan == nil {
		return group.Running{Plan: i.fingerprint}
	}
	running := group.Running{Plan: e.Plan.Fingerprint(), Switch: e.Switch}
	if text := i.plans.Text(e.Plan); text != "" {
		if packed := snappy.Encode(nil, []byte(text)); len(packed) <= maxSharedText {
			running.Text = packed
		}
	}
	if e.Summary != "" {
		names := sharedNames{Summary: e.Summary}
		if e.Served.Whole() != e.Served && e.Former != nil {
			names.Former, names.Text = e.Former.Fingerprint(), i.plans.Text(e.Former)
		}
		text, _ := json.Marshal(names) // It holds only texts.
		running.Names = snappy.Encode(nil, text)
		if len(running.Names) > maxSharedText {
			running.Names = []byte{0} // Each instance learns them from a partition of its own.
		}
	}
	return running
}

// editionIn returns the plan in force by a rebalance's outcome.
func (i *Instance) editionIn(a group.Assignment) partition.Edition {
	if a.Wait != nil || a.Running.Switch == 0 {
		return partition.Edition{}
	}
	text, _ := snappy.Decode(nil, a.Running.Text) // none is sent for a plan that the instance has
	p, err := i.plans.Find(a.Running.Plan, string(text))
	if err != nil {
		i.config.Log.Warn("cannot run the pipeline that the other instances do", "error", err)
		return partition.Edition{}
	}
	var names sharedNames
	if a.Running.Names != nil {
		if text, err = snappy.Decode(nil, a.Running.Names); err != nil || json.Unmarshal(text, &names) != nil {
			return partition.Edition{}
		}
	}
	former, _ := i.plans.Find(names.Former, names.Text) // nil, as in the partitions, if it can't be run
	e, err := i.plans.Serve(partition.Edition{Switch: a.Running.Switch, Plan: p, Former: former, Summary: names.Summary})
	if err != nil {
		return partition.Edition{}
	}
	return e
}

// learn takes in an edition that a partition or the group has, and needs the
// instance's lock. It reports whether that is news.
func (i *Instance) learn(e partition.Edition) (news bool) {
	news = e.Switch > i.edition.Switch
	// Before the first switch there is no news, but there may be names.
	if news || i.edition.Switch == 0 && e.Summary != "" {
		if i.edition.Served != e.Served {
			i.before = cmp.Or(i.edition.Served, e.Former)
		}
		i.edition = e
	}
	// An instance that starts with the file that all are about to switch to never shows the plan before.
	if i.edition.Plan == nil || i.edition.Plan != i.config.Plan && i.termsLocked().Agreed && !i.settled.Load() && i.served.Load() == i.config.Plan {
		i.served.Store(i.config.Plan)
	} else {
		i.served.Store(i.edition.Served)
	}
	return news
}

// watchEdition follows a partition's plan, and tells the members that have no other way to know.
func (i *Instance) watchEdition(open *partition.Partition) {
	status := open.Status()
	i.mu.Lock()
	was, served := i.edition, i.served.Load()
	if status.Refused {
		i.served.Store(status.Edition.Served)
	}
	news := i.assignment.Wait == nil && i.learn(status.Edition)
	expected := was.Plan == nil && status.Edition.Served == i.config.Plan && i.assignment.Waiting == 0
	i.mu.Unlock()
	if news && !expected {
		i.member.Rejoin()
	}
	if i.served.Load() != served {
		i.announce()
	}
}

// awaitSwitch lets the last instance with an old file stay until the others have
// switched, so that whoever has stopped it finds the edit in force.
func (i *Instance) awaitSwitch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	for i.member.Alive() {
		i.mu.RLock()
		a, changed := i.assignment, i.changed
		i.mu.RUnlock()
		if a.Wait != nil || a.Staying == 0 || a.File == "" || a.File == i.fingerprint || a.File == a.Running.Plan {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// serves reports whether a partition's rows are those of the plan that queries see.
func (i *Instance) serves(open *partition.Partition) bool {
	e := open.Edition()
	return e.Switch == 0 && e.Summary == "" || e.Served == i.Plan()
}

// Waiting reports whether the instance stands by until those with another
// pipeline have stopped. It can answer no query itself meanwhile.
func (i *Instance) Waiting() bool {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.assignment.Wait != nil && i.assignment.Wait.Reason == group.OtherPlan
}

// runsOwnFile reports whether queries see this instance's file.
func (i *Instance) runsOwnFile() bool {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.Plan() == i.config.Plan || i.edition.Plan == i.config.Plan && i.Plan() == i.edition.Served
}

// Computing reports whether a backfill or a rebuild is under way.
func (i *Instance) Computing() bool {
	p := i.Plan()
	return p.Whole() != p
}
