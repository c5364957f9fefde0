package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/sqlitestore"
)

// These errors mean "ask again, here or elsewhere". Each is an ErrNotReady.
var (
	ErrNotReady        = partition.ErrNotReady
	ErrNotHere   error = notReady("this instance does not own the partition")
	ErrCutOff    error = notReady("this instance is cut off from Kafka, so another may own the partition by now")
	errSwitching error = notReady("the partition is switching to an edited pipeline")
)

type notReady string

func (e notReady) Error() string { return string(e) }
func (e notReady) Unwrap() error { return ErrNotReady }

// Read calls f with partition p's store, and never waits. Unless stale is set,
// the store holds all that any owner of the partition has shown.
func (i *Instance) Read(p int32, stale bool, f func(store.View) error) error {
	open, err := i.find(p, stale)
	if err != nil {
		return err
	}
	if !i.serves(open) {
		return errSwitching
	}
	return open.Read(stale, func(s *sqlitestore.Store) error { return f(store.ViewOf(s)) })
}

// Await returns once partition p, which must be owned here, has committed its
// share of ends.
func (i *Instance) Await(ctx context.Context, p int32, ends partition.Offsets) error {
	open, err := i.find(p, false)
	if err != nil {
		return err
	}
	return open.Await(ctx, ends)
}

// Snapshot saves partition p, which must be owned here.
func (i *Instance) Snapshot(ctx context.Context, p int32) error {
	if i.config.Snapshots == nil {
		return unsupported("snapshots are off; start every instance with --snapshots")
	}
	open, err := i.find(p, false)
	if err != nil {
		return err
	}
	return open.Snapshot(ctx)
}

// Erase deletes a key of a store from partition p, which must be owned here, and returns how many rows it had there.
func (i *Instance) Erase(ctx context.Context, p int32, store, key string) (int, error) {
	open, err := i.find(p, false)
	if err != nil {
		return 0, err
	}
	if !i.terms().Has(partition.FeatureCuts) {
		return 0, unsupported("an instance of an older release would keep the erased bytes: finish the upgrade first")
	}
	if !i.serves(open) {
		return 0, errSwitching
	}
	return open.Erase(ctx, store, key)
}

// Scrub has the bytes of deleted rows removed from every copy of partition p, which must be owned here.
func (i *Instance) Scrub(ctx context.Context, p int32) error {
	open, err := i.find(p, false)
	if err != nil {
		return err
	}
	return open.Scrub(ctx)
}

type unsupported string

func (e unsupported) Error() string { return string(e) }
func (unsupported) Unwrap() error   { return errors.ErrUnsupported }

// Status describes the partitions that are owned or followed here.
func (i *Instance) Status() []partition.Status {
	var all []partition.Status
	cutOff, deleted := i.cutOff(), i.deleted.Load()
	for _, s := range i.view() {
		if s.open == nil {
			continue
		}
		status := s.open.Status()
		switch {
		case status.State == partition.Stopped:
		case deleted != nil:
			status.State, status.Err = partition.Stopped, *deleted
		case cutOff != nil:
			status.State, status.Err = partition.Disconnected, cutOff
		}
		all = append(all, status)
	}
	return all
}

// cutOff returns nil while the instance's lease holds, and otherwise the cause.
func (i *Instance) cutOff() error {
	if i.member.Alive() {
		return nil
	}
	cause := cmp.Or(i.member.Trouble(), errors.New("its group's coordinator doesn't answer"))
	return fmt.Errorf("this instance is cut off from Kafka at %s: %w", strings.Join(i.config.Brokers, ","), cause)
}

// find returns partition p if it is owned here, or if any copy will do.
func (i *Instance) find(p int32, anyCopy bool) (*partition.Partition, error) {
	if p < 0 || p >= i.Partitions() {
		return nil, fmt.Errorf("there is no partition %d: the pipeline has %d", p, i.Partitions())
	}
	// The lease comes first: one that is renewed after the role is read could
	// belong to a later membership.
	alive, deleted := i.member.Alive(), i.deleted.Load()
	i.mu.RLock()
	defer i.mu.RUnlock()
	switch s := i.slots[p]; {
	case anyCopy && s.open != nil:
		return s.open, nil
	case deleted != nil:
		return nil, *deleted
	case s.role != owner:
		return nil, ErrNotHere
	case !alive:
		return nil, ErrCutOff
	case s.owned() == nil:
		return nil, ErrNotReady
	default:
		return s.open, nil
	}
}
