// Package reset removes what a stopped pipeline keeps, so that its next run
// starts from nothing.
package reset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

const pollInterval = 100 * time.Millisecond

// FreshMetadata lets a client see soon that a topic is gone.
var FreshMetadata = kgo.MetadataMinAge(pollInterval)

// Job is one reset. If it is interrupted, it can be run again.
type Job struct {
	Plan  *plan.Plan
	Admin *kadm.Client
	// Snapshots is set if the pipeline's are to go too.
	Snapshots *snapshot.Repository
	Out       io.Writer
	// Answers is where consent is read from. Without it, none is asked for.
	Answers io.Reader
}

// Run says what it will delete, asks, and deletes it.
func (j Job) Run(ctx context.Context) error {
	name := j.Plan.Name
	topics, err := j.topicsIfStopped(ctx)
	if err != nil {
		return err
	}
	if len(topics) == 0 && j.Snapshots == nil {
		fmt.Fprintf(j.Out, "%q has no state on these brokers.\n", name)
		return nil
	}
	fmt.Fprintf(j.Out, "This deletes all state of %q, for good:\n", name)
	for _, topic := range topics {
		fmt.Fprintf(j.Out, "  the topic %s\n", topic)
	}
	if j.Snapshots != nil {
		fmt.Fprintln(j.Out, "  its snapshots")
	}
	fmt.Fprintln(j.Out, "Source and output topics stay. What the sources no longer hold can't be counted again.")
	if j.Answers != nil {
		if err := j.ask(ctx); err != nil {
			return err
		}
		// It may have been started while the person was thinking.
		if topics, err = j.topicsIfStopped(ctx); err != nil {
			return err
		}
	}
	if err := j.delete(ctx, topics); err != nil {
		return err
	}
	if j.Snapshots != nil {
		if err := j.Snapshots.Delete(ctx, name); err != nil {
			return err
		}
	}
	fmt.Fprintf(j.Out, "%q is reset.\n", name)
	return nil
}

func (j Job) ask(ctx context.Context) error {
	fmt.Fprint(j.Out, "Type yes to go on: ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(j.Answers).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case answer := <-answers:
		if answer == "yes" || answer == "y" {
			return nil
		}
	}
	return errors.New("nothing was deleted; in a script, add --yes")
}

// topicsIfStopped returns those of the internal topics that exist.
func (j Job) topicsIfStopped(ctx context.Context) ([]string, error) {
	name := j.Plan.Name
	groups, err := j.Admin.DescribeGroups(ctx, name)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describing the group %q: %w", name, err)
	}
	if len(groups[name].Members) > 0 {
		return nil, fmt.Errorf("%q is running: stop every instance first. A killed one counts for about ten seconds more", name)
	}
	return j.topics(ctx)
}

func (j Job) topics(ctx context.Context) (topics []string, err error) {
	internal := []string{j.Plan.Changelog(), j.Plan.Shuffle(), j.Plan.Rejected()}
	details, err := j.Admin.ListTopics(ctx, internal...)
	if err != nil {
		return nil, fmt.Errorf("listing the internal topics: %w", err)
	}
	for _, topic := range internal {
		switch err := details[topic].Err; {
		case err == nil:
			topics = append(topics, topic)
		case !errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil, fmt.Errorf("describing the topic %q: %w", topic, err)
		}
	}
	return topics, nil
}

// delete removes the topics and the group, and waits until the topics are gone.
func (j Job) delete(ctx context.Context, topics []string) error {
	for _, topic := range topics {
		if _, err := j.Admin.DeleteTopic(ctx, topic); errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("this Kafka user needs the right Delete on the topic %q: %w", topic, err)
		} else if err != nil {
			return fmt.Errorf("deleting the topic %q: %w", topic, err)
		}
	}
	// The group's offsets serve only lag monitors, so one that may not be deleted does no harm.
	_, err := j.Admin.DeleteGroup(ctx, j.Plan.Name)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return fmt.Errorf("deleting the group %q: %w", j.Plan.Name, err)
	}
	for {
		if topics, err = j.topics(ctx); err != nil || len(topics) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for Kafka to delete %q: %w", topics[0], ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}
