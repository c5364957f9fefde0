package instance

import (
	"context"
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

// rest brings the partitions to a last cut, if no instance stays and all of them
// run. Without one, each stores a snapshot of its own as it closes.
func (i *Instance) rest(ctx context.Context) {
	i.mu.RLock()
	a := i.assignment
	i.mu.RUnlock()
	last := len(a.Instances) == 1 || a.Staying == 0
	if !last || !i.StoresCuts() || slices.Contains(a.Owners, "") || !i.member.Alive() {
		return
	}
	var owned []*partition.Partition
	atCut := 0
	for _, s := range i.view() {
		if s.role != owner {
			continue
		}
		if !s.running() {
			return
		}
		owned = append(owned, s.open)
		if status := s.open.Status(); status.Snapshot.CutOffset == status.Checkpoint.Changelog.Next && status.Lag == 0 {
			atCut++
		}
	}
	if atCut == len(a.Owners) {
		return
	}
	limit := lastCutTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	g, ctx := errgroup.WithContext(ctx)
	for _, open := range owned {
		g.Go(func() error { return open.Rest(ctx) })
	}
	if err := g.Wait(); err != nil {
		i.config.Log.Warn("stopping without a last cut, so the newest cut in the bucket lacks the latest changes", "error", err)
	}
}
