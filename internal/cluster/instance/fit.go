package instance

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/engine"
)

const (
	// fitTail is how many of the changelog's last offsets may hold a recent checkpoint.
	fitTail    = 16
	fitTimeout = 5 * time.Second
)

// checkFit refuses a pipeline that the stored state doesn't fit, while the
// instances with the old one still run: a rolling deploy then fails at its first
// step, and not after its last. It is a courtesy, and says nothing if it finds no
// checkpoint; each partition checks again when it opens.
func (i *Instance) checkFit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fitTimeout)
	defer cancel()
	for _, r := range slices.Backward(i.changelogTail(ctx)) {
		if decoded, err := changelog.Decode(r.Key, r.Value); err == nil && decoded.Checkpoint != nil {
			return engine.CheckFit(i.config.Plan, *decoded.Checkpoint)
		}
	}
	return nil
}

// changelogTail returns the last committed records of partition 0, or none.
func (i *Instance) changelogTail(ctx context.Context) []*kgo.Record {
	topic := i.config.Plan.Changelog()
	starts, startErr := listOffsets(ctx, i.admin.ListStartOffsets, topic)
	ends, endErr := listOffsets(ctx, i.admin.ListCommittedOffsets, topic)
	from := max(starts[topic][0], ends[topic][0]-fitTail)
	if startErr != nil || endErr != nil || from >= ends[topic][0] {
		return nil
	}
	var records []*kgo.Record
	keep := func(r *kgo.Record) { records = append(records, r) }
	if i.readUpTo(ctx, topic, map[int32]kgo.Offset{0: kgo.NewOffset().At(from)}, ends[topic], keep) != nil {
		return nil
	}
	return records
}
