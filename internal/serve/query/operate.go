package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
)

// Operator is a [Backend] that runs the pipeline, and so can act on its state.
// Each call but the first needs the partition's owner.
type Operator interface {
	// StoresCuts reports whether snapshots are taken at cuts.
	StoresCuts() bool
	// Cut has partition 0 make a cut, and returns its number.
	Cut(ctx context.Context) (int64, error)
	// AwaitCut returns once a partition's part of that cut is stored.
	AwaitCut(ctx context.Context, p int32, number int64) error
	// Erase deletes what a partition holds of a key, and returns how many rows that was.
	Erase(ctx context.Context, p int32, store, key string) (int, error)
	// Scrub removes the bytes of deleted rows from a partition's files.
	Scrub(ctx context.Context, p int32) error
}

// The calls whose body is an [order], and whose answer is a number or nothing.
const (
	callCut      = "cut"
	callAwaitCut = "await-cut"
	callErase    = "erase"
	callScrub    = "scrub"
)

const (
	// cutAttempts is how many cuts a request for one may lose to changes of owner.
	cutAttempts = 5
	// erasePasses bounds the chase of a key that records keep coming for.
	erasePasses = 3
	// lostCut is the answer of callAwaitCut if the cut was not stored.
	lostCut = -1
)

// operate does an order here.
func (c *Cluster) operate(ctx context.Context, name string, o order) (n int64, err error) {
	if name == callSnapshot {
		return 0, classify(c.local.Snapshot(ctx, o.Partition))
	}
	operator, ok := c.local.(Operator)
	if !ok {
		return 0, unsupported{"this instance serves snapshots, which never change: ask one that runs the pipeline"}
	}
	switch name {
	case callCut:
		n, err = operator.Cut(ctx)
	case callAwaitCut:
		if err = operator.AwaitCut(ctx, o.Partition, o.Cut); errors.Is(err, partition.ErrCutLost) {
			return lostCut, nil
		}
	case callErase:
		var rows int
		rows, err = operator.Erase(ctx, o.Partition, o.Store, string(o.Key))
		n = int64(rows)
	case callScrub:
		err = operator.Scrub(ctx, o.Partition)
	}
	return n, classify(err)
}

// atOwner has an order done by its partition's owner.
func (c *Cluster) atOwner(ctx context.Context, name string, o order) (n int64, err error) {
	body, err := json.Marshal(o)
	if err != nil {
		return 0, err
	}
	err = c.run(ctx, task{
		partition: o.Partition,
		patience:  c.patience,
		here: func() (err error) {
			n, err = c.operate(ctx, name, o)
			return err
		},
		there: func(ctx context.Context, peer string) error {
			answer, err := c.call(ctx, peer, name, body)
			if err == nil && len(answer) > 0 {
				err = json.Unmarshal(answer, &n)
			}
			return err
		},
	})
	return n, err
}

// atAllOwners has an order done to every partition. One that fails doesn't hold up the others.
func (c *Cluster) atAllOwners(ctx context.Context, name string, o order) ([]int64, error) {
	answers := make([]int64, c.Partitions())
	err := inParallel(ctx, len(answers), func(_ context.Context, p int) (err error) {
		own := o
		own.Partition = int32(p)
		answers[p], err = c.atOwner(ctx, name, own)
		return err
	})
	return answers, err
}

// StoreCut stores a cut. If some instance can't take part, or some partition
// isn't running, each of the others stores a snapshot of its own.
func (c *Cluster) StoreCut(ctx context.Context) error {
	operator, ok := c.local.(Operator)
	for attempt := 1; ok && operator.StoresCuts() && c.allRunning(ctx); attempt++ {
		number, err := c.atOwner(ctx, callCut, order{})
		if err != nil {
			return err
		}
		parts, err := c.atAllOwners(ctx, callAwaitCut, order{Cut: number})
		if err != nil || !slices.Contains(parts, lostCut) {
			return err
		}
		if attempt == cutAttempts {
			return &UnavailableError{Partition: int32(slices.Index(parts, lostCut)), Err: notServed{"its owner keeps changing, so no cut is stored"}}
		}
	}
	err := c.SnapshotAll(ctx)
	if err == nil && ok && operator.StoresCuts() {
		return &UnavailableError{Err: notServed{"some partition was not running, so each has stored a snapshot alone: ask again for a cut"}}
	}
	return err
}

// allRunning reports whether every partition runs now, or does within the patience.
func (c *Cluster) allRunning(ctx context.Context) (all bool) {
	_ = c.retry(ctx, c.patience, func() (bool, error) {
		all = c.Status(ctx).Complete
		return !all, nil
	})
	return all
}

// Erase removes a key from a store, in all windows and with the node's own state
// for it, and then its bytes from the files. It returns how many rows it had.
func (c *Cluster) Erase(ctx context.Context, n *plan.Node, key string) (rows int64, err error) {
	// Each pass first applies what is between partitions: records that would bring
	// the key back, and the deletions of the pass before.
	for pass, found := 0, int64(1); ; pass++ {
		if _, ok := c.local.(Operator); ok {
			if err := c.passOn(ctx, nil); err != nil {
				return 0, err
			}
		}
		if found == 0 || pass == erasePasses {
			break
		}
		counts, err := c.atAllOwners(ctx, callErase, order{Store: n.Name, Key: []byte(key)})
		if err != nil {
			return 0, err
		}
		found = slices.Max(counts) // A key has one owner, and a global table a copy everywhere.
		rows = max(rows, found)
	}
	_, err = c.atAllOwners(ctx, callScrub, order{})
	return rows, err
}
