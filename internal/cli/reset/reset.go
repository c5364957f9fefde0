// Package reset removes what a stopped pipeline keeps, so that its next run
// starts from nothing.
package reset

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/stopped"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

// Job is one reset. If it is interrupted, it can be run again.
type Job struct {
	Plan  *plan.Plan
	Kafka *kgo.Client
	// Snapshots is set if the pipeline's are to go too.
	Snapshots *snapshot.Repository
	Out       io.Writer
	// Answers is where consent is read from. Without it, none is asked for.
	Answers io.Reader
}

// Run says what it will delete, asks, and deletes it.
func (j Job) Run(ctx context.Context) error {
	name := j.Plan.Name
	doomed, err := j.topicsIfStopped(ctx)
	if err != nil {
		return err
	}
	if len(doomed) == 0 && j.Snapshots == nil {
		fmt.Fprintf(j.Out, "%q has no state on these brokers. Its next run starts from nothing, even if the bucket has snapshots.\n", name)
		return j.mark(ctx)
	}
	fmt.Fprintf(j.Out, "This deletes all state of %q, for good:\n", name)
	for _, topic := range doomed {
		fmt.Fprintf(j.Out, "  the topic %s\n", topic)
	}
	if j.Snapshots != nil {
		fmt.Fprintln(j.Out, "  its snapshots")
	}
	fmt.Fprintln(j.Out, "Source and output topics stay. What the sources no longer hold can't be counted again.")
	if err := stopped.Confirm(ctx, j.Out, j.Answers); err != nil {
		return err
	}
	// It may have been started while the person was thinking.
	if doomed, err = j.topicsIfStopped(ctx); err != nil {
		return err
	}
	for _, topic := range doomed {
		if err := topics.Delete(ctx, broker.Client{Client: j.Kafka}, topic); err != nil {
			return err
		}
	}
	// The group's offsets serve only lag monitors, so one that may not be deleted does no harm.
	_, err = kadm.NewClient(j.Kafka).DeleteGroup(ctx, name)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return fmt.Errorf("deleting the group %q: %w", name, err)
	}
	if j.Snapshots != nil {
		err = j.Snapshots.Delete(ctx, name)
	} else {
		err = j.mark(ctx)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(j.Out, "%q is reset.\n", name)
	return nil
}

// mark lets the next run start beside the snapshots of the last.
func (j Job) mark(ctx context.Context) error {
	marked, err := safeguard.MarkReset(ctx, broker.Client{Client: j.Kafka}, j.Plan)
	if err == nil && !marked {
		fmt.Fprintln(j.Out, "Warning: no source topic exists. If the bucket has snapshots, create the topics and then run this again.")
	}
	return err
}

// topicsIfStopped returns those of the internal topics that exist.
func (j Job) topicsIfStopped(ctx context.Context) (existing []string, err error) {
	if err := stopped.Check(ctx, kadm.NewClient(j.Kafka), j.Plan.Name); err != nil {
		return nil, err
	}
	for _, topic := range []string{j.Plan.Changelog(), j.Plan.Shuffle(), j.Plan.Rejected()} {
		if _, found, err := topics.Find(ctx, broker.Client{Client: j.Kafka}, topic); err != nil {
			return nil, err
		} else if found {
			existing = append(existing, topic)
		}
	}
	return existing, nil
}
