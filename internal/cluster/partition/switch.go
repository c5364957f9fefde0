package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// switching is what an owner knows of a change of plan.
type switching struct {
	edition Edition
	// awaiting says that the partition opened under a plan that no member has any
	// more. It reads no source until the switch: what came in while the pipeline
	// was stopped belongs to the edited file.
	awaiting bool
	// setAside holds the positions in the sources that only that plan reads.
	setAside map[string]state.Position
	unstored bool          // some partition lacks the stored plan
	storing  *state.Change // for the first commit after a switch
	// heldSince is when partition 0 began to hold an edit back, or zero.
	heldSince time.Time
}

// wantsOwnFile reports whether the partitions are to switch to this instance's file.
func (o *owner) wantsOwnFile() bool {
	terms := o.cfg.Terms()
	return o.edition.Plan != o.cfg.Plan && terms.Agreed && terms.Has(FeatureCuts) && o.refusal == nil
}

// nextPlan returns what partition 0 should switch to, or nil. A switch to the
// plan in force stores it.
func (o *owner) nextPlan(terms Terms) *plan.Plan {
	switch {
	case o.wantsOwnFile():
		return o.cfg.Plan
	case terms.Agreed && (o.edition.Switch == 0 || o.unstored), o.engine.WantsSwitch() && !o.holdsBack(terms):
		return o.edition.Plan
	}
	return nil
}

// holdsBack reports whether a finished backfill is to wait, since a member's other
// file may be on its way to cancel it. Not for ever: that member may be waiting too.
func (o *owner) holdsBack(terms Terms) bool {
	if terms.Agreed || !o.engine.CanWait() {
		o.heldSince = time.Time{}
		return false
	}
	if o.heldSince.IsZero() {
		o.heldSince = time.Now()
		o.log.Warn("the edit is computed, but waits, as some instance has another pipeline file", "at_most", o.cfg.holdLimit)
	}
	return time.Since(o.heldSince) < o.cfg.holdLimit
}

// fits says why the state can't go on under another plan. The verdict may be to do without the former one.
func (o *owner) fits(next *plan.Plan) error {
	_, err := engine.Serve(o.formerAtSwitch(), next, o.checkpoint)
	return cmp.Or(engine.CheckFit(next, o.checkpoint), err)
}

// formerAtSwitch returns the stored plan that the live nodes were computed by, or nil.
func (o *owner) formerAtSwitch() *plan.Plan {
	switch {
	case o.engine.Pending():
		return o.edition.Former
	case o.edition.Switch != 0:
		return o.edition.Plan
	}
	return nil
}

// vet answers the roll call for a switch. There is no way back from the verdict,
// so all that could stop the new plan must show here.
func (o *owner) vet(call *cut.Signal) error {
	next, err := o.cfg.Plans.Find(call.Plan, call.Text)
	if err != nil {
		return fmt.Errorf("the owner of partition %d can't run the new pipeline: %w", o.cfg.Partition, err)
	}
	return o.fits(next)
}

// refused takes the news that some partition can't switch to a plan.
func (o *owner) refused(s *cut.Signal) {
	if s.Plan != o.cfg.Plan.Fingerprint() || o.edition.Plan == o.cfg.Plan {
		return
	}
	o.refusal = fmt.Errorf("the pipeline runs as it was stored, not as its file has it: %s", s.Refusal)
	if o.cfg.Partition == 0 {
		o.log.Error("cannot switch to the edited pipeline", "error", s.Refusal)
	}
	o.update(func(s *Status) { s.Err, s.Refused = o.refusal, true })
}

// endAwaiting lets the stored plan read on, if the switch is not coming after all.
func (o *owner) endAwaiting() error {
	if !o.awaiting || o.wantsOwnFile() || o.cut.Paused() {
		return nil
	}
	return fmt.Errorf("%w: the stored pipeline goes on", broker.ErrTopicsChanged)
}

// topicsInUse leaves out what only a plan that awaits its switch would read, and
// those of its outputs that are gone. The loss of such a topic may be the very
// reason for the edit.
func (o *owner) topicsInUse(ctx context.Context) (read, outputs []string, err error) {
	e, err := o.at(o.edition, o.checkpoint)
	if err != nil {
		return nil, nil, err
	}
	// A pending edit runs parts of two plans.
	p, running, file := o.edition.Plan, e.Served.Whole(), o.cfg.Plan
	o.setAside = map[string]state.Position{}
	topics, err := o.subscribe(ctx, p, running)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range topics {
		if at, known := o.checkpoint.Topics[topic]; o.awaiting && known && file.SourceOf(topic) == nil {
			o.setAside[topic] = at
		} else {
			read = append(read, topic)
		}
	}
	for _, topic := range union(p.OutputTopics(), running.OutputTopics()) {
		if o.awaiting && !slices.Contains(file.OutputTopics(), topic) {
			_, err = o.cluster.Describe(ctx, topic)
		}
		if err == nil {
			outputs = append(outputs, topic)
		} else if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, nil, err
		}
		err = nil
	}
	return read, outputs, nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// atCut returns the checkpoint from which to reopen the engine.
func (o *owner) atCut() state.Checkpoint {
	c := o.checkpoint
	c.Topics, c.FormerTopics = o.positions(), o.former
	return c
}

// forgo passes over a verdict for a plan that no member has as its file any more.
// What is left is a start with an edited file, as in the partitions that had obeyed.
func (o *owner) forgo(ctx context.Context) error {
	o.edition, o.awaiting, o.dirty = Edition{Plan: o.cfg.Plan}, false, true
	if err := o.checkAlike(ctx, o.edition); err != nil {
		return err
	}
	if err := o.open(ctx, o.atCut(), nil); err != nil {
		return err
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	return o.adopt(o.edition)
}

// switchPlan reopens the engine at the cut, under the verdict's plan. One commit
// passes the verdict, and stores the plan with the new engine's first batch.
func (o *owner) switchPlan(ctx context.Context, verdict *cut.Signal) error {
	if err := o.land(); err != nil {
		return err
	}
	if err := o.cfg.AtStep(StepDecided); err != nil {
		return err
	}
	was := o.edition
	next, err := o.cfg.Plans.Find(verdict.Plan, verdict.Text)
	if outdated := was.Switch == 0 && was.Plan == o.cfg.Plan && next != was.Plan && o.cfg.Terms().Agreed; err != nil || outdated {
		return o.forgo(ctx)
	}
	o.holdBefore(next, verdict.Number)
	o.edition = Edition{Switch: verdict.Number, Plan: next, Former: o.formerAtSwitch()}
	if verdict.Unstored { // all must have the same former plan, or none
		o.edition.Former = nil
	}
	c := o.atCut()
	rows, err := o.planRows(o.edition, &c)
	if err != nil {
		return err
	}
	o.awaiting = o.awaiting && o.wantsOwnFile()
	o.storing, o.unstored, o.dirty, o.heldSince = &rows, false, true, time.Time{}
	if err := o.open(ctx, c, verdict); err != nil {
		return err
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	switch edited := next != was.Plan; {
	case o.cfg.Partition != 0:
	case edited && o.engine.Pending():
		o.log.Info("reading history for the edited pipeline; `edge status` shows the progress")
	case edited || o.engine.Attached():
		o.log.Info("switched to the edited pipeline")
	}
	return o.adopt(o.edition)
}
