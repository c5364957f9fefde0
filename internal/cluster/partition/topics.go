package partition

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/plan"
)

const maxDefaultPartitions = 16

// EnsureTopics checks that p's sources exist, creates the topics that it writes
// or checks those made in advance, and returns the number of state partitions.
// The changelog fixes that number, so instances that race agree on it.
func EnsureTopics(ctx context.Context, adm *kadm.Client, p *plan.Plan, replicationFactor int, log *slog.Logger) (partitions int32, err error) {
	t, err := topics.NewMaker(ctx, adm, replicationFactor)
	if err != nil {
		return 0, err
	}
	t.Log = cmp.Or(log, t.Log)
	largest := 1
	for _, topic := range p.TopicsAmong(t.Existing()) {
		n, err := t.SourcePartitions(ctx, topic)
		if err != nil && !slices.Contains(p.OutputTopics(), topic) {
			return 0, err
		}
		largest = max(largest, n)
	}

	n, err := t.Ensure(ctx, p.Changelog(), cmp.Or(p.Partitions, min(largest, maxDefaultPartitions)),
		t.Internal(map[string]string{"cleanup.policy": "compact"}), checkChangelog)
	switch {
	case err != nil:
		return 0, err
	case p.Partitions != 0 && p.Partitions != n:
		return 0, fmt.Errorf("the pipeline asks for %d partitions, but topic %q has fixed them at %d: set `partitions: %[3]d`, or stop the pipeline and change their number with `edge resize`, or start over with `edge reset`", p.Partitions, p.Changelog(), n)
	case n > plan.MaxPartitions:
		return 0, fmt.Errorf("topic %q has %d partitions, and a pipeline can have at most %d: create it again with fewer", p.Changelog(), n, plan.MaxPartitions)
	}
	inboxes, err := t.Ensure(ctx, p.Shuffle(), n,
		t.Internal(map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}), checkShuffle)
	if err != nil {
		return 0, err
	}
	if inboxes != n {
		return 0, wrongShuffle(p.Shuffle(), inboxes, int32(n))
	}
	if _, err := t.Ensure(ctx, p.Rejected(), 1, t.Internal(map[string]string{"cleanup.policy": "delete"}), checkUncompacted); err != nil {
		return 0, err
	}
	for _, topic := range p.OutputTopics() {
		if _, err := t.Ensure(ctx, topic, n, outputSettings(p, topic), nil); err != nil {
			return 0, err
		}
	}
	return int32(n), t.CheckIDs(ctx, append(p.TopicsAmong(t.Existing()), p.Changelog(), p.Shuffle())...)
}

// outputSettings turns retention off where records carry their event time. Kafka
// counts it from that time, and would delete the results of old input at once.
func outputSettings(p *plan.Plan, topic string) topics.Settings {
	if slices.ContainsFunc(p.Whole().Nodes, func(n *plan.Node) bool { return n.To != nil && n.To.Topic == topic && !n.To.Now }) {
		return topics.Settings{"retention.ms": "-1"}
	}
	return nil
}

func wrongShuffle(topic string, has int, needs int32) error {
	return fmt.Errorf("topic %q has %d partitions, and needs the changelog's %d: create it with that many, or start over with `edge reset`", topic, has, needs)
}

func checkChangelog(s topics.Settings) error {
	if policy := s["cleanup.policy"]; strings.Contains(policy, "delete") && checkRetention(s) != nil {
		return fmt.Errorf("cleanup.policy=%s deletes rows that have not changed for a while: set cleanup.policy=compact", policy)
	}
	return checkElection(s)
}

func checkElection(s topics.Settings) error {
	if s[topics.UncleanElection] == "true" {
		return fmt.Errorf("%s=true lets Kafka lose one part of a commit and keep the rest: set it to false on this topic", topics.UncleanElection)
	}
	return nil
}

func checkShuffle(s topics.Settings) error {
	return cmp.Or(checkUncompacted(s), checkRetention(s), checkElection(s))
}

func checkUncompacted(s topics.Settings) error {
	if policy := s["cleanup.policy"]; strings.Contains(policy, "compact") {
		return fmt.Errorf("cleanup.policy=%s drops records that are still needed: set cleanup.policy=delete", policy)
	}
	return nil
}

func checkRetention(s topics.Settings) error {
	for _, name := range []string{"retention.ms", "retention.bytes"} {
		if value, ok := s[name]; ok && !strings.HasPrefix(value, "-") {
			return fmt.Errorf("%s=%s can delete records before they are read: set %[1]s=-1 (edge trims the topic itself)", name, value)
		}
	}
	return nil
}
