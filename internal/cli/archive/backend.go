package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
)

// This file makes a view a backend of the HTTP API.

// errNoKafka answers whatever needs the running pipeline.
var errNoKafka error = noKafka{}

type noKafka struct{}

func (noKafka) Error() string {
	return "this instance serves snapshots and has no Kafka; ask one that runs the pipeline"
}
func (noKafka) Unwrap() error { return errors.ErrUnsupported }

func (v *view) Plan() *plan.Plan         { return v.plan }
func (v *view) URL() string              { return v.replica.config.URL }
func (v *view) Ready() bool              { return true }
func (v *view) Changed() <-chan struct{} { return nil }

func (v *view) Partitions() int32 {
	return int32(len(v.files))
}

func (v *view) Table() routing.Table {
	self, n := []string{v.replica.config.URL}, int(v.Partitions())
	return routing.Table{Owners: slices.Repeat(self, n), Standbys: make([][]string, n), Instances: self}
}

func (v *view) Read(p int32, _ bool, f func(store.View) error) error {
	if p < 0 || int(p) >= len(v.files) {
		return partition.ErrNotReady
	}
	v.reads.Add(1)
	return f(store.ViewOf(v.files[p].store))
}

func (v *view) Status() (all []partition.Status) {
	for p, e := range v.entries {
		all = append(all, partition.Status{
			Partition: e.Partition, State: partition.Running, Checkpoint: v.files[p].store.Checkpoint(), FileSize: e.Size,
			Restore:  partition.Restore{From: partition.FromSnapshot},
			Snapshot: partition.SnapshotStatus{Time: v.timeOf(e), Offset: e.Offset, Err: *v.replica.err.Load()},
		})
	}
	return all
}

func (v *view) Ends(context.Context, ...string) (partition.Offsets, error)   { return nil, errNoKafka }
func (v *view) Await(context.Context, int32, partition.Offsets) error        { return errNoKafka }
func (v *view) Snapshot(context.Context, int32) error                        { return errNoKafka }
func (v *view) Rejected(context.Context, int, func(time.Time, []byte)) error { return errNoKafka }
