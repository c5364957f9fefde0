package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/plan"
)

const (
	// maxMessageBytes is the largest batch that edge sends, and the limit of the
	// internal topics that it creates. It leaves room around the largest row.
	maxMessageBytes = 8 << 20
	// defaultMessageBytes is a little under Kafka's own default.
	defaultMessageBytes = 1_000_012
	// segmentBytes is small, since only closed segments are compacted or freed.
	segmentBytes = 64 << 20

	uncleanElection = "unclean.leader.election.enable"

	maxDefaultPartitions = 16
	maxPartitions        = 64
)

// EnsureTopics checks that p's sources exist, creates the topics that it writes
// or checks those made in advance, and returns the number of state partitions.
// The changelog fixes that number, so instances that race agree on it. A
// replicationFactor of 0 means 3, or every broker if there are fewer.
func EnsureTopics(ctx context.Context, adm *kadm.Client, p *plan.Plan, replicationFactor int) (partitions int32, err error) {
	// Asking for all topics creates none, whatever the client's and the broker's settings.
	meta, err := adm.Metadata(ctx)
	if err != nil {
		return 0, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	t := &topicMaker{adm: adm, known: meta.Topics, replicas: replicationFactor}
	if t.replicas <= 0 {
		t.replicas = min(3, len(meta.Brokers))
	}

	largest := 1
	for _, topic := range p.Topics() {
		n, err := t.sourcePartitions(ctx, topic)
		if err != nil && !slices.Contains(p.OutputTopics(), topic) {
			return 0, err
		}
		largest = max(largest, n)
	}

	n, err := t.ensure(ctx, p.Changelog(), cmp.Or(p.Partitions, min(largest, maxDefaultPartitions)),
		t.internal(map[string]string{"cleanup.policy": "compact"}), checkChangelog)
	switch {
	case err != nil:
		return 0, err
	case p.Partitions != 0 && p.Partitions != n:
		return 0, fmt.Errorf("the pipeline asks for %d partitions, but topic %q has fixed them at %d: set `partitions: %[3]d`, give the pipeline a new name, or start over with `edge reset`", p.Partitions, p.Changelog(), n)
	case n > maxPartitions:
		return 0, fmt.Errorf("topic %q has %d partitions, and a pipeline can have at most %d: create it again with fewer", p.Changelog(), n, maxPartitions)
	}
	inboxes, err := t.ensure(ctx, p.Shuffle(), n,
		t.internal(map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}), checkShuffle)
	if err != nil {
		return 0, err
	}
	if inboxes != n {
		return 0, wrongShuffle(p.Shuffle(), inboxes, int32(n))
	}
	if _, err := t.ensure(ctx, p.Rejected(), 1, t.internal(map[string]string{"cleanup.policy": "delete"}), checkUncompacted); err != nil {
		return 0, err
	}
	for _, topic := range p.OutputTopics() {
		if _, err := t.ensure(ctx, topic, n, nil, nil); err != nil {
			return 0, err
		}
	}
	return int32(n), nil
}

func wrongShuffle(topic string, has int, needs int32) error {
	return fmt.Errorf("topic %q has %d partitions, and needs the changelog's %d: create it with that many, or start over with `edge reset`", topic, has, needs)
}

type topicMaker struct {
	adm      *kadm.Client
	known    kadm.TopicDetails
	replicas int
}

// settings are a topic's configuration, by name.
type settings map[string]string

func (t *topicMaker) internal(s settings) settings {
	s["max.message.bytes"] = strconv.Itoa(maxMessageBytes)
	s["segment.bytes"] = strconv.Itoa(segmentBytes)
	if t.replicas >= 3 {
		s["min.insync.replicas"] = "2"
	}
	s[uncleanElection] = "false"
	return s
}

func (t *topicMaker) sourcePartitions(ctx context.Context, topic string) (int, error) {
	if n := len(t.known[topic].Partitions); n > 0 {
		return n, nil
	}
	// A list of all topics leaves out those that are forbidden, or only just created.
	n, err := t.partitions(ctx, topic)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return n, err
	}
	hint := ""
	if near, ok := suggest.Nearest(topic, slices.Sorted(maps.Keys(t.known))); ok {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	}
	return 0, fmt.Errorf("source topic %q does not exist%s: create it, or correct `topic` in the pipeline", topic, hint)
}

func (t *topicMaker) partitions(ctx context.Context, topic string) (int, error) {
	details, err := t.adm.ListTopicsWithInternal(ctx, topic)
	if err == nil {
		err = details[topic].Err
	}
	if err == nil && len(details[topic].Partitions) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	if err != nil {
		return 0, topicError(err, "Describe", topic)
	}
	return len(details[topic].Partitions), nil
}

// ensure creates a topic, or checks the one that is there. It returns its number of partitions.
func (t *topicMaker) ensure(ctx context.Context, topic string, partitions int, s settings, check func(settings) error) (int, error) {
	n := len(t.known[topic].Partitions)
	if n == 0 {
		configs := map[string]*string{}
		for name, value := range s {
			configs[name] = &value
		}
		resp, err := t.adm.CreateTopic(ctx, int32(partitions), int16(t.replicas), configs, topic)
		switch {
		case err == nil:
			// The brokers hear of it a moment after the controller.
			return partitions, whileUnknown(ctx, func() error { _, err := t.partitions(ctx, topic); return err })
		case errors.Is(err, kerr.InvalidReplicationFactor):
			return 0, fmt.Errorf("cannot create topic %q with %d replicas: change --replication-factor: %w", topic, t.replicas, err)
		case denied(err):
			return 0, fmt.Errorf("%w; or create the topic in advance, as `edge check` describes", topicError(err, "Create", topic))
		case !errors.Is(err, kerr.TopicAlreadyExists):
			return 0, fmt.Errorf("create topic %q: %w %s", topic, err, resp.ErrMessage)
		}
		// Another instance was first, and the brokers may not all know yet.
		if err := whileUnknown(ctx, func() (err error) { n, err = t.partitions(ctx, topic); return err }); err != nil {
			return 0, err
		}
	}
	if check == nil {
		return n, nil
	}
	if err := whileUnknown(ctx, func() (err error) { s, err = settingsOf(ctx, t.adm, topic); return err }); err != nil {
		return 0, err
	}
	if err := check(s); err != nil {
		return 0, fmt.Errorf("topic %q is not safe to use: %w", topic, err)
	}
	return n, nil
}

func whileUnknown(ctx context.Context, ask func() error) error {
	for deadline := time.Now().Add(requestTimeout); ; sleep(ctx, 50*time.Millisecond) {
		err := ask()
		if !isAny(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func settingsOf(ctx context.Context, adm *kadm.Client, topic string) (settings, error) {
	described, err := adm.DescribeTopicConfigs(ctx, topic)
	s := settings{}
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, c := range resource.Configs {
			s[c.Key] = c.MaybeValue()
		}
	}
	if err != nil {
		return nil, topicError(err, "DescribeConfigs", topic)
	}
	return s, nil
}

func checkChangelog(s settings) error {
	if policy := s["cleanup.policy"]; strings.Contains(policy, "delete") && checkRetention(s) != nil {
		return fmt.Errorf("cleanup.policy=%s deletes rows that have not changed for a while: set cleanup.policy=compact", policy)
	}
	return checkElection(s)
}

func checkElection(s settings) error {
	if s[uncleanElection] == "true" {
		return fmt.Errorf("%s=true lets Kafka lose one part of a commit and keep the rest: set it to false on this topic", uncleanElection)
	}
	return nil
}

func checkShuffle(s settings) error {
	return cmp.Or(checkUncompacted(s), checkRetention(s), checkElection(s))
}

func checkUncompacted(s settings) error {
	if policy := s["cleanup.policy"]; strings.Contains(policy, "compact") {
		return fmt.Errorf("cleanup.policy=%s drops records that are still needed: set cleanup.policy=delete", policy)
	}
	return nil
}

func checkRetention(s settings) error {
	for _, name := range []string{"retention.ms", "retention.bytes"} {
		if value, ok := s[name]; ok && !strings.HasPrefix(value, "-") {
			return fmt.Errorf("%s=%s can delete records before they are read: set %[1]s=-1 (edge trims the topic itself)", name, value)
		}
	}
	return nil
}

// messageLimits returns each topic's max.message.bytes. The right to ask is
// needed only for the internal topics: an output is else taken to have Kafka's default.
func messageLimits(ctx context.Context, c cluster, p *plan.Plan, topics []string) (map[string]int32, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	limits := map[string]int32{}
	for _, topic := range topics {
		s, err := settingsOf(ctx, kadm.NewClient(c.Client), topic)
		if err != nil && (!denied(err) || !slices.Contains(p.OutputTopics(), topic)) {
			return nil, err
		}
		if limit, err := strconv.ParseInt(s["max.message.bytes"], 10, 32); err == nil {
			limits[topic] = int32(limit)
		}
	}
	return limits, nil
}
