package instance

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

const (
	// fitTail is how many of the changelog's last offsets are first searched for a checkpoint.
	fitTail       = 16
	fitTimeout    = 5 * time.Second
	searchTimeout = 30 * time.Second
)

// checkFit refuses a pipeline that the stored state can't go on under, while the
// instances with the old one still run: a rolling deploy then fails at its first
// step, and not after its last. It is a courtesy, and says nothing if it finds no
// checkpoint; each partition checks again.
func (i *Instance) checkFit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fitTimeout)
	defer cancel()
	checkpoints, err := i.latestCheckpoints(ctx)
	if err != nil || len(checkpoints) == 0 {
		return nil
	}
	_, refusal, _ := preview.Of(ctx, i.admin, preview.Request{Next: i.config.Plan, Checkpoints: checkpoints, AcceptLoss: i.config.AcceptLoss})
	return refusal
}

// Preview says what would become of each node if the instances were given another plan.
func (i *Instance) Preview(ctx context.Context, next *plan.Plan) ([]preview.Step, error) {
	checkpoints, err := i.latestCheckpoints(ctx)
	if err != nil {
		return nil, err
	}
	i.mu.RLock()
	e := i.edition
	i.mu.RUnlock()
	r := preview.Request{Former: e.Plan, Next: next, Checkpoints: checkpoints}
	if i.Computing() {
		r.Former = e.Former
	} else if e.Plan == nil {
		r.Former = i.config.Plan
	}
	r.Runnable = r.Former != nil && i.plans.Text(r.Former) != ""
	steps, _, err := preview.Of(ctx, i.admin, r)
	return steps, err
}

// latestCheckpoints returns the last in each of the changelog's partitions that has any, in their order.
func (i *Instance) latestCheckpoints(ctx context.Context) ([]state.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	topic := i.config.Plan.Changelog()
	starts, err := listOffsets(ctx, i.admin.ListStartOffsets, topic)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, i.admin.ListCommittedOffsets, topic)
	if err != nil {
		return nil, err
	}
	latest, unread := map[int32]state.Checkpoint{}, ends[topic]
	// Aborted transactions may lie behind the last commit.
	for tail := int64(fitTail); len(unread) > 0 && err == nil; tail *= fitTail {
		from := map[int32]kgo.Offset{}
		for p, end := range unread {
			if first := max(starts[topic][p], end-tail); first < end {
				from[p] = kgo.NewOffset().At(first)
			}
		}
		err = i.readUpTo(ctx, topic, from, unread, func(r *kgo.Record) {
			if decoded, err := changelog.Decode(r.Key, r.Value); err == nil && decoded.Checkpoint != nil {
				latest[r.Partition] = *decoded.Checkpoint
			}
		})
		maps.DeleteFunc(unread, func(p int32, end int64) bool { _, found := latest[p]; return found || end-tail <= starts[topic][p] })
	}
	var checkpoints []state.Checkpoint
	for _, p := range slices.Sorted(maps.Keys(latest)) {
		checkpoints = append(checkpoints, latest[p])
	}
	return checkpoints, err
}
