package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

// This file serves the commands that delete topics and make others of the same
// name, for which a cached answer would be a wrong one.

const pollInterval = 50 * time.Millisecond

// Find describes a topic, if it exists.
func Find(ctx context.Context, c broker.Client, topic string) (_ broker.Topic, found bool, _ error) {
	all, err := c.Describe(ctx, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return broker.Topic{}, false, nil
	}
	return all[topic], err == nil, err
}

// Offsets lists an offset of each partition of a topic that exists, with one of
// kadm's calls. It waits for a new topic's leaders.
func Offsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]int64, error) {
	for deadline := time.Now().Add(broker.RequestTimeout); ; broker.Sleep(ctx, pollInterval) {
		listed, err := list(ctx, topic)
		if err = cmp.Or(err, listed.Error()); err == nil {
			offsets := map[int32]int64{}
			listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
			return offsets, nil
		}
		passing := kerr.IsRetriable(err) || errors.As(err, new(*kadm.ShardErrors))
		if !passing || ctx.Err() != nil || time.Now().After(deadline) {
			return nil, broker.TopicError(err, "Describe", topic)
		}
	}
}

// Used reports whether a topic exists, and has ever had a record.
func Used(ctx context.Context, c broker.Client, topic string) (bool, error) {
	if _, found, err := Find(ctx, c, topic); !found {
		return false, err
	}
	ends, err := Offsets(ctx, topic, c.Admin().ListEndOffsets)
	for _, end := range ends {
		if end > 0 {
			return true, nil
		}
	}
	return false, err
}

// OwnSettings returns the settings that a topic has apart from the brokers' defaults.
func OwnSettings(ctx context.Context, c broker.Client, topic string) (Settings, error) {
	s := Settings{}
	err := whileUnknown(ctx, func() error {
		described, err := c.Admin().DescribeTopicConfigs(ctx, topic)
		for _, resource := range described {
			err = cmp.Or(err, resource.Err)
			for _, config := range resource.Configs {
				if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
					s[config.Key] = *config.Value
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, broker.TopicError(err, "DescribeConfigs", topic)
	}
	return s, nil
}

// Delete removes a topic, if it exists, and waits until it is gone.
func Delete(ctx context.Context, c broker.Client, topic string) error {
	_, err := c.Admin().DeleteTopic(ctx, topic)
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("deleting a topic: %w", broker.TopicError(err, "Delete", topic))
	}
	return await(ctx, "delete", topic, func() (bool, error) {
		_, found, err := Find(ctx, c, topic)
		return !found, err
	})
}

// Create makes a topic that must not exist, and returns its id once the brokers know of it.
func (t *Maker) Create(ctx context.Context, c broker.Client, topic string, partitions int32, s Settings) (id broker.TopicID, err error) {
	made, err := t.create(ctx, topic, partitions, s)
	if err != nil {
		return id, err
	}
	return made, await(ctx, "create", topic, func() (bool, error) {
		now, found, err := Find(ctx, c, topic)
		if errors.Is(err, kerr.LeaderNotAvailable) {
			return false, nil
		}
		return found && now.ID == made, err
	})
}

func await(ctx context.Context, verb, topic string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 4*broker.RequestTimeout)
	defer cancel()
	for ; ctx.Err() == nil; broker.Sleep(ctx, pollInterval) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("waiting for Kafka to %s the topic %q: %w", verb, topic, ctx.Err())
}
