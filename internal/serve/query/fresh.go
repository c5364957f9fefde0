package query

import (
	"context"
	"errors"
	"fmt"
	"math"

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
	p := c.plan
	err := c.awaitEnds(ctx, p.Topics()...)
	for stage := engine.Stages(p); stage > 0 && err == nil; stage-- {
		err = c.awaitEnds(ctx, p.Shuffle())
	}
	return err
}

func (c *Cluster) awaitEnds(ctx context.Context, topics ...string) error {
	var ends partition.Offsets
	err := c.retry(ctx, c.patience, func() (again bool, err error) {
		ends, err = c.local.Ends(ctx, topics...)
		return err != nil && !errors.Is(err, errors.ErrUnsupported), err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoEnds, err)
	}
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
