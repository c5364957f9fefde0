// Package query reads a pipeline's stores as a whole, from whichever instances
// hold their partitions. An answer covers every partition that it needs, or
// it is an error.
package query

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
)

// Backend is the local instance. An error of its methods that wraps
// [partition.ErrNotReady] means "ask again, here or elsewhere"; any other is final.
type Backend interface {
	// Plan is the plan that runs now. It is the same pointer until the plan changes.
	Plan() *plan.Plan
	// URL is the instance's own advertised URL.
	URL() string
	// Table is the newest routing table that it has.
	Table() routing.Table
	// Changed is closed at the next change of the plan, the table or a partition's state.
	Changed() <-chan struct{}
	Partitions() int32
	// Read calls f with a local partition's rows, and never waits. With stale,
	// a copy that is not the running owner will do.
	Read(p int32, stale bool, f func(store.View) error) error
	// Ends returns the topics' high watermarks.
	Ends(ctx context.Context, topics ...string) (partition.Offsets, error)
	// Await returns once a local partition has committed its share of ends.
	Await(ctx context.Context, p int32, ends partition.Offsets) error
	// Snapshot returns once a local partition's snapshot is stored.
	Snapshot(ctx context.Context, p int32) error
	// Status describes the local partitions.
	Status() []partition.Status
}

// ErrNotServed means that an instance can't answer for a partition just now,
// though it or another soon may.
var ErrNotServed = errors.New("the partition is not served")

// UnavailableError says that a partition could not do its part.
type UnavailableError struct {
	Partition int32
	Err       error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("partition %d: %v", e.Partition, e.Err)
}

func (e *UnavailableError) Unwrap() error { return e.Err }

// notServed gives an error the meaning of [ErrNotServed], and keeps its words.
type notServed struct{ reason string }

func (e notServed) Error() string        { return e.reason }
func (e notServed) Is(target error) bool { return target == ErrNotServed }

// classify translates the backend's "ask again" into that of routing.
func classify(err error) error {
	if errors.Is(err, partition.ErrNotReady) {
		return notServed{err.Error()}
	}
	return err
}

// Cluster is all instances, as one of them sees them under one plan. It is safe
// for concurrent use.
type Cluster struct {
	plan     *plan.Plan
	local    Backend
	client   *http.Client
	patience time.Duration
	// identity keeps apart pipelines, and plans, that follow each other at one address.
	identity string
	lags     *lags
	// rowSizes has an *atomic.Int64 for each table that has been read: the bytes of a recent row.
	rowSizes *sync.Map
	// tables has each tableAt that has been found to be right.
	tables *sync.Map
}

// New returns the cluster around local, under the plan that runs now. It calls peers through
// client, and waits for a partition that has no running owner for as long as patience.
func New(local Backend, client *http.Client, patience time.Duration) *Cluster {
	c := Cluster{local: local, client: client, patience: patience, lags: &lags{heard: map[int32]heardLag{}}}
	return c.Renewed()
}

// Renewed returns the same cluster under the plan that runs now.
func (c *Cluster) Renewed() *Cluster { return c.with(c.local.Plan()) }

// under returns the cluster as a peer sees it, or nil. Instances learn of a switch one
// after another, and finish their queries, so the plan from before it stays good.
func (c *Cluster) under(identity string) *Cluster {
	if identity == c.identity {
		return c
	}
	if local, ok := c.local.(interface{ PlanBefore() *plan.Plan }); ok && local.PlanBefore() != nil {
		if before := c.with(local.PlanBefore()); before.identity == identity {
			return before
		}
	}
	return nil
}

func (c *Cluster) with(p *plan.Plan) *Cluster {
	renewed := *c
	renewed.plan, renewed.rowSizes, renewed.tables = p, &sync.Map{}, &sync.Map{}
	renewed.identity = renewed.plan.Name + "/" + renewed.plan.Fingerprint()
	return &renewed
}

// Plan returns the plan under which c reads.
func (c *Cluster) Plan() *plan.Plan { return c.plan }

// Partitions returns how many the pipeline has.
func (c *Cluster) Partitions() int32 { return c.local.Partitions() }

// task is work for one partition, which can run here or on a peer.
type task struct {
	partition int32
	patience  time.Duration
	// stale lets any copy do the work if the owner can't.
	stale bool
	here  func() error
	there func(ctx context.Context, peer string) error
	// otherwise, if set, is tried when nobody else has done the work.
	otherwise func() error
	// store, if set, is the one that the work is about. There is no waiting for one that has been replaced.
	store *plan.Node
}

// run does t wherever its partition is, following it through a handover.
func (c *Cluster) run(ctx context.Context, t task) error {
	err := c.retry(ctx, t.patience, func() (bool, error) {
		err := c.attempt(ctx, t)
		if err != nil && t.store != nil && c.replaced(t.store) {
			return false, ErrReplaced
		}
		return errors.Is(err, ErrNotServed), err
	})
	if err != nil {
		return &UnavailableError{Partition: t.partition, Err: err}
	}
	return nil
}

func (c *Cluster) attempt(ctx context.Context, t task) error {
	err := t.here()
	if err == nil {
		return nil
	}
	for _, peer := range c.holders(t) {
		if !t.stale && !errors.Is(err, ErrNotServed) {
			break
		}
		held, stop := c.while(ctx, func() bool { return slices.Contains(c.holders(t), peer) })
		err = t.there(held, peer)
		stop()
		if err == nil {
			break
		}
	}
	if err != nil && t.otherwise != nil && t.otherwise() == nil {
		return nil
	}
	return err
}

// holders lists the peers that may do t, the owner first.
func (c *Cluster) holders(t task) []string {
	table, p := c.local.Table(), int(t.partition)
	var peers []string
	if p < len(table.Owners) {
		peers = append(peers, table.Owners[p])
	}
	if t.stale && p < len(table.Standbys) {
		peers = append(peers, table.Standbys[p]...)
	}
	return slices.DeleteFunc(peers, func(url string) bool { return url == "" || url == c.local.URL() })
}

// inParallel calls f for 0 to n-1, and returns the first error.
func inParallel(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	if n == 1 {
		return f(ctx, 0)
	}
	g, ctx := errgroup.WithContext(ctx)
	for i := range n {
		g.Go(func() error { return f(ctx, i) })
	}
	return g.Wait()
}
