package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/cli/stopped"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/snapshot"
)

// Recover restarts the pipeline from its newest cut up to a time, if that isn't zero.
func (j Job) Recover(ctx context.Context, at time.Time, choice Choice) error {
	return j.with(ctx, safeguard.Recover, func(r *run) error {
		if err := r.chooseCut(ctx, at); err != nil {
			return err
		}
		err := r.recover(ctx, choice)
		if damaged(err) {
			return fmt.Errorf("the cut of %s can't be used: %w. `edge snapshot verify` finds an intact one, for --at", when(r.cut), err)
		}
		return err
	})
}

func (r *run) chooseCut(ctx context.Context, at time.Time) error {
	if err := r.listCuts(ctx); err != nil {
		return err
	}
	i := slices.IndexFunc(r.cuts, func(c snapshot.Cut) bool { return at.IsZero() || !c.Time.After(at) })
	switch {
	case len(r.cuts) == 0:
		return r.noCut(ctx)
	case i < 0:
		return fmt.Errorf("%q has no cut from before %s; its oldest is of %s", r.Plan.Name, eventtime.Format(at.UnixMilli()), when(r.cuts[len(r.cuts)-1]))
	}
	r.cut = r.cuts[i]
	if want, has := r.Plan.Partitions, len(r.cut.Snapshots); want != 0 && want != has {
		return fmt.Errorf("the file has `partitions: %d`, and the cut of %s has %d: recover with `partitions: %[3]d`, and then change it with `edge resize`", want, when(r.cut), has)
	}
	return nil
}

func (r *run) noCut(ctx context.Context) error {
	found, err := r.Snapshots.Has(ctx, r.Plan.Name)
	switch {
	case err != nil:
		return err
	case found:
		return fmt.Errorf("the snapshots of %q include no cut: they are of different moments, as an earlier release took them, so no pipeline can go on from them exactly. "+
			"`edge serve` and `edge snapshot get` still read them, and `edge reset` starts over", r.Plan.Name)
	}
	return fmt.Errorf("there are no snapshots of %q there; give --snapshots the value that `edge run` has", r.Plan.Name)
}

func (r *run) recover(ctx context.Context, choice Choice) error {
	since, err := r.progressSince(ctx, r.cut)
	if err != nil {
		return err
	}
	sources, err := r.resolveSources(ctx, choice, since == atCut)
	if err != nil {
		return err
	}
	if err := r.sayRecovery(ctx, sources, since); err != nil {
		return err
	}
	if err := stopped.Confirm(ctx, r.Out, r.Answers); err != nil {
		return err
	}
	files, err := r.download(ctx)
	if err != nil {
		return err
	}
	defer discard(files)
	err = eachPartition(ctx, len(files), func(ctx context.Context, p int32) error {
		f := files[p]
		if err := sources.move(&f.checkpoint, p); err != nil {
			return err
		}
		if err := r.adopt(f); err != nil {
			return err
		}
		return f.check(ctx)
	})
	if err != nil {
		return err
	}
	unmoved := func() error {
		now, err := r.progressSince(ctx, r.cut)
		if err == nil && since == atCut && now == pastCut {
			return errors.New("the pipeline has run meanwhile, so what was said above no longer holds")
		}
		return err
	}
	if err := r.replace(ctx, files, unmoved); err != nil {
		return err
	}
	r.say("%q is recovered to %s. Start it with `edge run`.", r.Plan.Name, when(r.cut))
	return nil
}

func (r *run) sayRecovery(ctx context.Context, sources sources, since standing) error {
	r.say("This recovers %q to its cut of %s, which has %s.", r.Plan.Name, when(r.cut), partitions(len(r.cut.Snapshots)))
	if err := r.sayDeletions(ctx); err != nil {
		return err
	}
	r.say("Its sources:")
	for _, s := range sources {
		r.say("  %s: %s", s.topic, s.account)
	}
	if since == atCut {
		r.say("Nothing was processed after the cut, so no output is sent again.")
		return nil
	}
	r.say("Whatever was sent to these topics after the cut will be sent again:")
	for _, topic := range append(r.Plan.OutputTopics(), r.Plan.Rejected()) {
		r.say("  %s", topic)
	}
	r.say("Edits of the pipeline and erasures of keys that came after the cut are undone.")
	return nil
}
