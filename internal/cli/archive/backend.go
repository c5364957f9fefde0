package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
)

// This file makes a Replica a backend of the HTTP API.

// errNoKafka answers whatever needs the running pipeline.
var errNoKafka error = noKafka{}

type noKafka struct{}

func (noKafka) Error() string {
	return "this instance serves snapshots and has no Kafka; ask one that runs the pipeline"
}
func (noKafka) Unwrap() error { return errors.ErrUnsupported }

func (r *Replica) Plan() *plan.Plan         { return r.config.Plan }
func (r *Replica) URL() string              { return r.config.URL }
func (r *Replica) Ready() bool              { return true }
func (r *Replica) Changed() <-chan struct{} { return nil }

func (r *Replica) Partitions() int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return int32(len(r.copies))
}

func (r *Replica) Table() routing.Table {
	self, n := []string{r.config.URL}, int(r.Partitions())
	return routing.Table{Owners: slices.Repeat(self, n), Standbys: make([][]string, n), Instances: self}
}

func (r *Replica) Read(p int32, _ bool, f func(store.View) error) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if p < 0 || int(p) >= len(r.copies) {
		return partition.ErrNotReady
	}
	return f(r.copies[p].store)
}

func (r *Replica) Status() (all []partition.Status) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, c := range r.copies {
		all = append(all, partition.Status{
			Partition: c.Partition, State: partition.Running, Checkpoint: c.store.Checkpoint(), FileSize: c.Size,
			Restore:  partition.Restore{From: partition.FromSnapshot},
			Snapshot: partition.SnapshotStatus{Time: c.Time, Offset: c.Offset, Err: r.err},
		})
	}
	return all
}

func (r *Replica) Ends(context.Context, ...string) (partition.Offsets, error)   { return nil, errNoKafka }
func (r *Replica) Await(context.Context, int32, partition.Offsets) error        { return errNoKafka }
func (r *Replica) Snapshot(context.Context, int32) error                        { return errNoKafka }
func (r *Replica) Append(context.Context, string, []inputfile.Record) error     { return errNoKafka }
func (r *Replica) Rejected(context.Context, int, func(time.Time, []byte)) error { return errNoKafka }
