package instance

import (
	"context"
	"errors"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/broker"
)

// recheckInterval is how often a bucket that was silent at the start is asked again.
const recheckInterval = time.Second

// topicsInterval is how often Kafka is asked whether it still has the internal topics.
const topicsInterval = 2 * time.Second

// openTopics creates the topics that are missing, unless Kafka has lost the
// pipeline or a recovery is half done. It sets i.unsure if the bucket can't tell yet.
func (i *Instance) openTopics(ctx context.Context) (partitions int32, err error) {
	c, p, snapshots := i.pool.Client, i.config.Plan, i.config.Snapshots
	if err = safeguard.CheckUnlocked(ctx, c, p); err == nil {
		err = safeguard.CheckNotLost(ctx, c, p, snapshots)
	}
	// A missing right is better explained by the checks that follow.
	i.unsure.Store(errors.Is(err, safeguard.ErrUnsure))
	if err != nil && !i.unsure.Load() && !broker.Denied(err) {
		return 0, err
	}
	doubt := err
	if partitions, err = partition.EnsureTopics(ctx, i.admin, p, i.config.ReplicationFactor, i.config.Log); err != nil || snapshots == nil {
		return partitions, err
	}
	if i.unsure.Load() {
		i.config.Log.Warn("starting from nothing; this instance will stop serving if the bucket turns out to have snapshots", "error", doubt)
		_ = safeguard.MarkUnchecked(ctx, c, p) // It is refused if another instance has joined, which has then done it.
		return partitions, nil
	}
	unchecked, err := safeguard.Unchecked(ctx, c, p)
	if unchecked {
		err = safeguard.CheckFirstRun(ctx, c, p, snapshots)
	}
	i.unsure.Store(errors.Is(err, safeguard.ErrUnsure))
	if i.unsure.Load() || broker.Denied(err) {
		err = nil
	}
	return partitions, err
}

// settleDoubt asks the bucket until it answers, and closes the instance, with no
// snapshot, if this run should not have begun.
func (i *Instance) settleDoubt() {
	for i.unsure.Load() && i.life.Err() == nil {
		err := safeguard.CheckFirstRun(i.life, i.pool.Client, i.config.Plan, i.config.Snapshots)
		if _, lost := errors.AsType[broker.StopError](err); lost {
			i.config.Log.Error("serving nothing", "error", err)
			now, cancel := context.WithCancel(i.life)
			cancel()
			_ = i.Close(now) // It can only fail.
			return
		}
		i.unsure.Store(err != nil)
		broker.Sleep(i.life, recheckInterval)
	}
}

// watchTopics has the instance serve nothing while an internal topic is missing. Its
// partitions can't tell that from a broker's trouble, and would go on trying in silence.
func (i *Instance) watchTopics() {
	suspect := false
	for broker.Sleep(i.life, topicsInterval); i.life.Err() == nil; broker.Sleep(i.life, topicsInterval) {
		err := safeguard.CheckNotDeleted(i.life, i.pool.Client, i.config.Plan)
		_, deleted := errors.AsType[broker.StopError](err)
		switch {
		case err == nil && i.deleted.Swap(nil) != nil:
			i.announce()
		// A broker that is starting may not know a topic yet, so it takes two looks.
		case deleted && suspect && i.deleted.Swap(&err) == nil:
			i.config.Log.Error("serving nothing", "error", err)
			i.announce()
		}
		suspect = deleted
	}
}
