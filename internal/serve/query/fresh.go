package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
)

// ErrNoEnds means that Kafka didn't say where the topics end.
var ErrNoEnds = errors.New("can't learn from Kafka where the topics end")

// Fresh returns once the stores reflect all that the source topics held when
// it was called. It follows partitions through rebalances and restores for as
// long as ctx lasts, and fails early only if one has stopped or Kafka is away.
//
// When every partition has committed its sources' records, all that they cause
// is in the stores or in an inbox; each further round empties the inboxes of one stage.
func (c *Cluster) Fresh(ctx context.Context) error {
	ends, err := c.ends(ctx, c.plan.Whole().Subscriptions()...)
	if err != nil {
		return err
	}
	return c.passOn(ctx, ends)
}

// ErrNoOffset is wrapped by the error for an offset that its topic can't have.
var ErrNoOffset = errors.New("no such offset")

// AwaitOffsets is like Fresh, but waits only for the given records and those
// before them in their partitions.
func (c *Cluster) AwaitOffsets(ctx context.Context, last partition.Offsets) error {
	goal := partition.Offsets{}
	for topic, offsets := range last {
		for p, offset := range offsets {
			goal.Set(topic, p, offset+1)
		}
	}
	// Only a mistake needs Kafka's answer, so the wait begins without it.
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return c.checkPartitions(ctx, last) })
	both.Go(func() error { return c.passOn(ctx, goal) })
	return both.Wait()
}

func (c *Cluster) checkPartitions(ctx context.Context, named partition.Offsets) error {
	ends, err := c.ends(ctx, slices.Collect(maps.Keys(named))...)
	if err != nil {
		return err
	}
	for topic, offsets := range named {
		for p := range offsets {
			if _, exists := ends[topic][p]; !exists {
				return fmt.Errorf("%w: topic %s has no partition %d, only 0 to %d", ErrNoOffset, topic, p, len(ends[topic])-1)
			}
		}
	}
	return nil
}

// passOn waits until the sources are committed up to ends, and all that this has caused is too.
func (c *Cluster) passOn(ctx context.Context, ends partition.Offsets) error {
	err := c.await(ctx, ends)
	for stage := engine.Stages(c.plan.Whole()); stage > 0 && err == nil; stage-- {
		if ends, err = c.ends(ctx, c.plan.Shuffle()); err == nil {
			err = c.await(ctx, ends)
		}
	}
	return err
}

func (c *Cluster) ends(ctx context.Context, topics ...string) (ends partition.Offsets, err error) {
	err = c.retry(ctx, c.patience, func() (again bool, err error) {
		ends, err = c.local.Ends(ctx, topics...)
		return err != nil && !errors.Is(err, errors.ErrUnsupported), err
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoEnds, err)
	}
	return ends, nil
}

func (c *Cluster) await(ctx context.Context, ends partition.Offsets) error {
	return inParallel(ctx, int(c.local.Partitions()), func(ctx context.Context, i int) error {
		p := int32(i)
		return c.run(ctx, task{
			partition: p,
			patience:  math.MaxInt64,
			here:      func() error { return classify(c.local.Await(ctx, p, ends)) },
			there: func(ctx context.Context, peer string) error {
				return c.order(ctx, peer, callAwait, order{Partition: p, Ends: ends})
			},
		})
	})
}

// SnapshotAll has every partition's owner store a snapshot. One that fails
// doesn't hold up the others.
func (c *Cluster) SnapshotAll(ctx context.Context) error {
	return inParallel(ctx, int(c.local.Partitions()), func(_ context.Context, i int) error {
		p := int32(i)
		return c.run(ctx, task{
			partition: p,
			patience:  c.patience,
			here:      func() error { return classify(c.local.Snapshot(ctx, p)) },
			there: func(ctx context.Context, peer string) error {
				return c.order(ctx, peer, callSnapshot, order{Partition: p})
			},
		})
	})
}
