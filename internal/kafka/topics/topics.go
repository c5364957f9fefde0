// Package topics creates Kafka topics, and reads their settings.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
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
	// Log hears of what a topic lacks.
	Log *slog.Logger

	adm           *kadm.Client
	address       string // of a broker
	known         kadm.TopicDetails
	replicas      int
	replicasGiven bool
}

// NewMaker takes a replicationFactor of 0 to mean 3, or every broker if there are fewer.
func NewMaker(ctx context.Context, adm *kadm.Client, replicationFactor int) (*Maker, error) {
	// Asking for all topics creates none, whatever the client's and the broker's settings.
	meta, err := adm.Metadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	t := &Maker{Log: slog.New(slog.DiscardHandler), adm: adm, known: meta.Topics, replicas: replicationFactor, replicasGiven: replicationFactor > 0}
	for _, b := range meta.Brokers {
		t.address = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	if !t.replicasGiven {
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

// Ensure creates a topic if it is missing, and checks its settings. It returns its number of partitions.
func (t *Maker) Ensure(ctx context.Context, topic string, partitions int, s Settings, check func(Settings) error) (int, error) {
	n := len(t.known[topic].Partitions)
	if n == 0 {
		// Another instance may be first.
		if _, err := t.create(ctx, topic, int32(partitions), s); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return 0, err
		}
		// The brokers hear of it a moment after the controller.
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

// CheckIDs warns if the brokers give no ids for topics that exist, as only an id tells a recreated one.
func (t *Maker) CheckIDs(ctx context.Context, topics ...string) error {
	details, err := t.adm.ListTopicsWithInternal(ctx, topics...)
	if err != nil {
		return fmt.Errorf("ask Kafka about topics: %w", err)
	}
	topics = slices.DeleteFunc(details.Names(), func(name string) bool { return details[name].Err != nil || details[name].ID != kadm.TopicID{} })
	if len(topics) > 0 {
		t.Log.Warn("the brokers report no topic ids, so edge cannot tell when a topic is deleted and recreated, and would skip records or count them twice. "+
			"If that is ever done to one of these, or after `edge reset`, run the pipeline under a new name", "topics", strings.Join(topics, " "))
	}
	return nil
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
