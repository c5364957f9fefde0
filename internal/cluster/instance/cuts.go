package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cluster/partition"
)

// lastCutTimeout bounds the wait for the last cut, in which another instance may fail to take part.
const lastCutTimeout = 15 * time.Second

// StoresCuts reports whether the group takes its snapshots at cuts.
func (i *Instance) StoresCuts() bool { return i.terms().StoresCuts() }

// Cut has partition 0, which must be owned here, make a cut, and returns its number.
func (i *Instance) Cut(ctx context.Context) (int64, error) {
	open, err := i.find(0, false)
	if err != nil {
		return 0, err
	}
	return open.Cut(ctx)
}

// AwaitCut returns once partition p, which must be owned here, has stored its part of a cut.
func (i *Instance) AwaitCut(ctx context.Context, p int32, number int64) error {
	open, err := i.find(p, false)
	if err != nil {
		return err
	}
	return open.AwaitCut(ctx, number)
}

// rest brings the partitions to a last cut, if no instance stays.
// Without one, each stores a snapshot of its own as it closes.
func (i *Instance) rest(ctx context.Context) {
	i.mu.RLock()
	a := i.assignment
	i.mu.RUnlock()
	last := len(a.Instances) == 1 || a.Staying == 0
	if !last || !i.StoresCuts() || slices.Contains(a.Owners, "") || !i.member.Alive() {
		return
	}
	limit := lastCutTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := i.lastCut(ctx); err != nil {
		i.config.Log.Warn("stopping without a last cut, so the newest cut in the bucket lacks the latest changes", "error", err)
	}
}

func (i *Instance) lastCut(ctx context.Context) error {
	owned, err := i.runningShare(ctx)
	if err != nil {
		return err
	}
	changed := slices.ContainsFunc(owned, func(open *partition.Partition) bool {
		status := open.Status()
		return status.Snapshot.CutOffset != status.Checkpoint.Changelog.Next || status.Lag != 0
	})
	if !changed && len(owned) == int(i.Partitions()) {
		return nil
	}
	g, ctx := errgroup.WithContext(ctx)
	for _, open := range owned {
		g.Go(func() error { return open.Rest(ctx) })
	}
	return g.Wait()
}

// runningShare returns the partitions that are owned here, once all of them run. When
// instances stop one after the other, the last has only just taken over.
func (i *Instance) runningShare(ctx context.Context) ([]*partition.Partition, error) {
	for {
		changed := i.Changed()
		var owned []*partition.Partition
		var late error
		for _, s := range i.view() {
			if s.role != owner {
				continue
			}
			owned = append(owned, s.open)
			if s.running() {
				continue
			}
			late = fmt.Errorf("partition %d is not running", s.number)
			// Neither a failure nor a first restore is worth the wait.
			if !i.settled.Load() || s.open != nil && s.open.Status().Err != nil {
				return nil, late
			}
		}
		if late == nil {
			return owned, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, late
		}
	}
}
