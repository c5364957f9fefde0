package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/cli/stopped"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/snapshot"
)

// Resize gives the pipeline n partitions. It needs a cut that holds the last
// commits, and runs the pipeline for a moment if there is none.
func (j Job) Resize(ctx context.Context, n int32) error {
	return j.with(ctx, safeguard.Resize, func(r *run) error {
		if err := r.listCuts(ctx); err != nil {
			return err
		}
		switch r.found.Job {
		case safeguard.Recover:
			return fmt.Errorf("`edge recover` has begun on %q and has not finished: run it again first", r.Plan.Name)
		case safeguard.Resize:
			return r.resumeResize(ctx, n)
		}
		return r.beginResize(ctx, n)
	})
}

func (r *run) beginResize(ctx context.Context, n int32) error {
	old, _, err := topics.Find(ctx, r.client, r.Plan.Changelog())
	if err != nil {
		return err
	}
	if used, err := topics.Used(ctx, r.client, r.Plan.Changelog()); err != nil {
		return err
	} else if !used {
		return fmt.Errorf("%q has no state on these brokers. For a first run, put `partitions: %d` in the file; if Kafka has lost the state, `edge recover` comes first", r.Plan.Name, n)
	}
	if len(old.Leaders) == int(n) {
		r.say("%q has %s already.", r.Plan.Name, partitions(n))
		return nil
	}
	current, err := r.findCurrentCut(ctx)
	if err != nil {
		return err
	}
	r.say("This changes %q from %s to %d.", r.Plan.Name, partitions(len(old.Leaders)), n)
	if !current {
		r.say("No cut in the bucket holds its last commits, so it first runs here for a moment to store one.")
	}
	if err := r.confirmResize(ctx); err != nil {
		return err
	}
	if !current {
		if err := r.settle(ctx); err != nil {
			return err
		}
	}
	return r.resize(ctx, n)
}

func (r *run) resumeResize(ctx context.Context, n int32) error {
	i := slices.IndexFunc(r.cuts, r.found.From)
	if i < 0 {
		return fmt.Errorf("a resize of %q has begun from a cut that is not there: give --snapshots the value that it had then, or go back to another cut with `edge recover`", r.Plan.Name)
	}
	r.cut = r.cuts[i]
	r.say("This finishes changing %q from %s to %d.", r.Plan.Name, partitions(len(r.cut.Snapshots)), n)
	if err := r.confirmResize(ctx); err != nil {
		return err
	}
	return r.resize(ctx, n)
}

func (r *run) confirmResize(ctx context.Context) error {
	if err := r.sayDeletions(ctx); err != nil {
		return err
	}
	r.say("All state carries over. No record is read again, and no output is sent again.")
	return stopped.Confirm(ctx, r.Out, r.Answers)
}

// findCurrentCut reports whether some cut is sound and holds the changelog's last commits, and chooses it.
func (r *run) findCurrentCut(ctx context.Context) (bool, error) {
	for _, c := range r.cuts {
		switch since, err := r.progressSince(ctx, c); {
		case errors.Is(err, snapshot.ErrDamaged):
			return false, nil
		case err != nil || since != unrelated:
			r.cut = c
			return since == atCut, err
		}
	}
	return false, nil
}

func (r *run) resize(ctx context.Context, n int32) error {
	old, err := r.download(ctx)
	if err != nil {
		return r.explainDamage(err)
	}
	files, err := r.deal(ctx, old, n)
	discard(old)
	if err != nil {
		return r.explainDamage(err)
	}
	defer discard(files)
	unmoved := func() error {
		since, err := r.progressSince(ctx, r.cut)
		if err == nil && since == pastCut {
			return errors.New("an instance has committed since the cut. If a second try says so too, `edge recover` goes back to the cut, and sends those outputs again")
		}
		return err
	}
	if err := r.replace(ctx, files, unmoved); err != nil {
		return err
	}
	r.say("%q has %s. Start it with `edge run`.", r.Plan.Name, partitions(n))
	return nil
}

func (r *run) explainDamage(err error) error {
	if damaged(err) && r.found.Job == safeguard.None {
		return fmt.Errorf("nothing was resized, as the cut of %s can't be used: %w. Store another with `edge run --until-caught-up`", when(r.cut), err)
	}
	return err
}
