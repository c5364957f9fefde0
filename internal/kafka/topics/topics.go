// Package topics creates Kafka topics, and reads their settings.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/lang/suggest"
)

const (
	// MaxMessageBytes is the largest batch that edge sends, and the limit of the
	// internal topics that it creates. It leaves room around the largest row.
	MaxMessageBytes = 8 << 20
	// segmentBytes is small, since only closed segments are compacted or freed.
	segmentBytes = 64 << 20
	// UncleanElection is the setting that lets a replica that lacks records lead.
	UncleanElection = "unclean.leader.election.enable"
)

// Maker creates topics, and checks those made in advance.
type Maker struct {
	adm      *kadm.Client
	known    kadm.TopicDetails
	replicas int
}

// NewMaker takes a replicationFactor of 0 to mean 3, or every broker if there are fewer.
func NewMaker(ctx context.Context, adm *kadm.Client, replicationFactor int) (*Maker, error) {
	// Asking for all topics creates none, whatever the client's and the broker's settings.
	meta, err := adm.Metadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	t := &Maker{adm: adm, known: meta.Topics, replicas: replicationFactor}
	if t.replicas <= 0 {
		t.replicas = min(3, len(meta.Brokers))
	}
	return t, nil
}

// Existing names the topics that there were when t was made.
func (t *Maker) Existing() []string { return t.known.Names() }

// Settings are a topic's configuration, by name.
type Settings map[string]string

// Internal adds the settings that all of edge's own topics have.
func (t *Maker) Internal(s Settings) Settings {
	s["max.message.bytes"] = strconv.Itoa(MaxMessageBytes)
	s["segment.bytes"] = strconv.Itoa(segmentBytes)
	if t.replicas >= 3 {
		s["min.insync.replicas"] = "2"
	}
	s[UncleanElection] = "false"
	return s
}

// SourcePartitions returns how many partitions a topic has that must exist.
func (t *Maker) SourcePartitions(ctx context.Context, topic string) (int, error) {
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

func (t *Maker) partitions(ctx context.Context, topic string) (int, error) {
	details, err := t.adm.ListTopicsWithInternal(ctx, topic)
	if err == nil {
		err = details[topic].Err
	}
	if err == nil && len(details[topic].Partitions) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	if err != nil {
		return 0, broker.TopicError(err, "Describe", topic)
	}
	return len(details[topic].Partitions), nil
}

// Ensure creates a topic, or checks the one that is there. It returns its number of partitions.
func (t *Maker) Ensure(ctx context.Context, topic string, partitions int, s Settings, check func(Settings) error) (int, error) {
	n := len(t.known[topic].Partitions)
	if n == 0 {
		switch _, err := t.create(ctx, topic, int32(partitions), s); {
		case err == nil:
			// The brokers hear of it a moment after the controller.
			return partitions, whileUnknown(ctx, func() error { _, err := t.partitions(ctx, topic); return err })
		case !errors.Is(err, kerr.TopicAlreadyExists):
			return 0, err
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

func (t *Maker) create(ctx context.Context, topic string, partitions int32, s Settings) (broker.TopicID, error) {
	configs := map[string]*string{}
	for name, value := range s {
		configs[name] = &value
	}
	resp, err := t.adm.CreateTopic(ctx, partitions, int16(t.replicas), configs, topic)
	switch {
	case errors.Is(err, kerr.InvalidReplicationFactor):
		err = fmt.Errorf("cannot create topic %q with %d replicas: change --replication-factor: %w", topic, t.replicas, err)
	case broker.Denied(err):
		err = fmt.Errorf("%w; or create the topic in advance, as `edge check` describes", broker.TopicError(err, "Create", topic))
	case err != nil:
		err = fmt.Errorf("create topic %q: %w %s", topic, err, resp.ErrMessage)
	}
	return broker.TopicID(resp.ID), err
}

func whileUnknown(ctx context.Context, ask func() error) error {
	for deadline := time.Now().Add(broker.RequestTimeout); ; broker.Sleep(ctx, 50*time.Millisecond) {
		err := ask()
		if !broker.IsAny(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func settingsOf(ctx context.Context, adm *kadm.Client, topic string) (Settings, error) {
	described, err := adm.DescribeTopicConfigs(ctx, topic)
	s := Settings{}
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, c := range resource.Configs {
			s[c.Key] = c.MaybeValue()
		}
	}
	if err != nil {
		return nil, broker.TopicError(err, "DescribeConfigs", topic)
	}
	return s, nil
}

// MessageLimits returns each topic's max.message.bytes. A topic among optional
// is left out if the user lacks the right to ask.
func MessageLimits(ctx context.Context, c broker.Client, topics, optional []string) (map[string]int32, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	limits := map[string]int32{}
	for _, topic := range topics {
		s, err := settingsOf(ctx, kadm.NewClient(c.Client), topic)
		if err != nil && (!broker.Denied(err) || !slices.Contains(optional, topic)) {
			return nil, err
		}
		if limit, err := strconv.ParseInt(s["max.message.bytes"], 10, 32); err == nil {
			limits[topic] = int32(limit)
		}
	}
	return limits, nil
}
