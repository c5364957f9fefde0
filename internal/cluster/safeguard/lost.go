package safeguard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

// bucketTimeout is how long a silent bucket can delay a first run.
const bucketTimeout = 2 * time.Second

// resetNote is the metadata of the group's offsets after a reset. Kafka is all
// that a reset is sure to reach. The note holds until a run commits any offset,
// even of another topic, as one does whose file was edited after the reset.
const resetNote = "edge reset"

// ErrUnsure means that Kafka has no state, and the bucket didn't say whether it ever had.
var ErrUnsure = errors.New("cannot tell a first run from a lost pipeline, as the bucket doesn't answer")

// MarkReset notes that the pipeline is meant to start from nothing. It reports
// false if there is no source topic to hang the note on.
func MarkReset(ctx context.Context, c broker.Client, p *plan.Plan) (bool, error) {
	existing, err := c.Admin().ListTopics(ctx)
	if err != nil {
		return false, fmt.Errorf("listing the topics: %w", err)
	}
	var offsets kadm.Offsets
	for _, topic := range p.TopicsAmong(existing.Names()) {
		if existing.Has(topic) {
			offsets.Add(kadm.Offset{Topic: topic, At: -1, LeaderEpoch: -1, Metadata: resetNote})
		}
	}
	if len(offsets) == 0 {
		return false, nil
	}
	// A group that could not be deleted has offsets, which would void the note.
	old, err := groupOffsets(ctx, c, p)
	if err != nil {
		return false, err
	}
	old.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 && existing.Has(o.Topic) {
			offsets.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: -1, LeaderEpoch: -1, Metadata: resetNote})
		}
	})
	if err := note(ctx, c, p, offsets); err != nil {
		return false, fmt.Errorf("noting the reset in the group %q: %w", p.Name, err)
	}
	return true, nil
}

// ForgetReset takes back [MarkReset], for a pipeline that gets its state back before any run.
func ForgetReset(ctx context.Context, c broker.Client, p *plan.Plan) error {
	old, err := groupOffsets(ctx, c, p)
	var offsets kadm.Offsets
	old.Each(func(o kadm.OffsetResponse) {
		if o.Metadata == resetNote {
			offsets.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: -1, LeaderEpoch: -1, Metadata: "edge recover"})
		}
	})
	if len(offsets) == 0 {
		return err
	}
	if err := note(ctx, c, p, offsets); err != nil {
		return fmt.Errorf("clearing the note of a reset in the group %q: %w", p.Name, err)
	}
	return nil
}

// note commits offsets for the sake of their metadata.
func note(ctx context.Context, c broker.Client, p *plan.Plan, offsets kadm.Offsets) error {
	return broker.AskCoordinator(ctx, func() error { return c.Admin().CommitAllOffsets(ctx, p.Name, offsets) })
}

func groupOffsets(ctx context.Context, c broker.Client, p *plan.Plan) (offsets kadm.OffsetResponses, err error) {
	err = broker.AskCoordinator(ctx, func() (err error) {
		offsets, err = c.Admin().FetchOffsets(ctx, p.Name)
		return err
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of the group %q: %w", p.Name, err)
	}
	return offsets, nil
}

// noted reports whether one of the group's offsets has a note, and whether a run has committed any.
func noted(ctx context.Context, c broker.Client, p *plan.Plan, text string) (found, ran bool, err error) {
	offsets, err := groupOffsets(ctx, c, p)
	offsets.Each(func(o kadm.OffsetResponse) { found, ran = found || o.Metadata == text, ran || o.At >= 0 })
	return found, ran, err
}

// blank reports whether Kafka holds nothing of the pipeline's state, and wasn't reset.
// A changelog that is lost alone is found by its partitions, which look at their inboxes.
func blank(ctx context.Context, c broker.Client, p *plan.Plan) (bool, error) {
	empty := func() (bool, error) {
		for _, topic := range []string{p.Changelog(), p.Shuffle()} {
			if used, err := topics.Used(ctx, c, topic); used || err != nil {
				return false, err
			}
		}
		return true, nil
	}
	if ok, err := empty(); !ok {
		return false, err
	}
	if reset, ran, err := noted(ctx, c, p, resetNote); reset && !ran || err != nil {
		return false, err
	}
	return empty() // Another instance may have committed, and overwritten the note.
}

// CheckNotLost fails if the bucket has snapshots of a pipeline of which Kafka has nothing.
// A [broker.StopError] is that verdict, and [ErrUnsure] is none.
func CheckNotLost(ctx context.Context, c broker.Client, p *plan.Plan, snapshots *snapshot.Repository) error {
	if snapshots == nil {
		return nil
	}
	if ok, err := blank(ctx, c, p); !ok {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, bucketTimeout)
	defer cancel()
	found, err := snapshots.Has(listing, p.Name)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrUnsure, err)
	} else if !found {
		return err
	}
	// They may be those of another instance's first commits, a moment ago.
	if ok, err := blank(ctx, c, p); !ok {
		return err
	}
	return broker.Stopf("the bucket has snapshots of %q, but this Kafka has none of its state: the topic %q is missing or empty. "+
		"Check --brokers. If Kafka has lost it, bring it back from the bucket with `edge recover`, or start from nothing with `edge reset`", p.Name, p.Changelog())
}

// CheckNotDeleted fails with a [broker.StopError] if a topic that holds a running pipeline's state is missing.
func CheckNotDeleted(ctx context.Context, c broker.Client, p *plan.Plan) error {
	_, err := c.Describe(ctx, p.Changelog(), p.Shuffle())
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return broker.Stopf("Kafka has lost the state of %q. Stop every instance; then bring it back from the bucket with `edge recover`, or start from nothing with `edge reset` (%w)", p.Name, err)
	}
	return err
}
