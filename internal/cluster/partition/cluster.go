package partition

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// requestTimeout bounds a request to Kafka, with its retries.
const requestTimeout = 15 * time.Second

// cluster asks the brokers about topics. Unlike kadm it never answers from a
// cache, and asks only about the partitions that matter.
type cluster struct{ *kgo.Client }

func dial(base []kgo.Opt, more ...kgo.Opt) (cluster, error) {
	quick := []kgo.Opt{
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return backoff(min(tries, 5)) }),
	}
	client, err := kgo.NewClient(slices.Concat(base, quick, more)...)
	if err != nil {
		return cluster{}, stopf("Kafka settings: %w", err)
	}
	return cluster{client}, nil
}

// topicID tells a topic from a later one of the same name.
type topicID [16]byte

// String is the form that Kafka's tools print.
func (id topicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

type topicInfo struct {
	id      topicID
	leaders []leader // by partition
}

type leader struct{ broker, epoch int32 }

const noBroker = -1

func (c cluster) describe(ctx context.Context, topics ...string) (map[string]topicInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	infos := make(map[string]topicInfo, len(topics))
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, topicError(err, "Describe", *t.Topic)
		}
		info := topicInfo{id: t.TopicID, leaders: slices.Repeat([]leader{{broker: noBroker}}, len(t.Partitions))}
		for _, part := range t.Partitions {
			if part.Partition >= 0 && int(part.Partition) < len(info.leaders) {
				info.leaders[part.Partition] = leader{part.Leader, part.LeaderEpoch}
			}
		}
		infos[*t.Topic] = info
	}
	for _, topic := range topics {
		if len(infos[topic].leaders) == 0 {
			return nil, topicError(kerr.UnknownTopicOrPartition, "Describe", topic)
		}
	}
	return infos, nil
}

// What offsets can be asked for, besides the first one at or after a time.
const (
	highWatermark = -1
	logStart      = -2
)

// offsets returns an offset for each cursor: -1 if no record is as late as a time.
func (c cluster) offsets(ctx context.Context, at int64, cursors ...*cursor) ([]int64, error) {
	if len(cursors) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req := kmsg.NewPtrListOffsetsRequest()
	for _, cur := range cursors {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != cur.topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: cur.topic})
		}
		part := kmsg.NewListOffsetsRequestTopicPartition()
		part.Partition, part.Timestamp = cur.partition, at
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, part)
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for offsets: %w", err)
	}
	listed := Offsets{}
	for _, t := range resp.Topics {
		for _, part := range t.Partitions {
			if err := kerr.ErrorForCode(part.ErrorCode); err != nil {
				return nil, topicError(err, "Describe", t.Topic)
			}
			listed.set(t.Topic, part.Partition, part.Offset)
		}
	}
	offsets := make([]int64, len(cursors))
	for i, cur := range cursors {
		offset, ok := listed[cur.topic][cur.partition]
		if !ok {
			return nil, fmt.Errorf("no offset from Kafka for %s", cur)
		}
		offsets[i] = offset
	}
	return offsets, nil
}

// measure sets each cursor's start and end to its log's.
func (c cluster) measure(ctx context.Context, cursors ...*cursor) error {
	starts, err := c.offsets(ctx, logStart, cursors...)
	if err != nil {
		return err
	}
	ends, err := c.offsets(ctx, highWatermark, cursors...)
	if err != nil {
		return err
	}
	for i, cur := range cursors {
		cur.start, cur.end = starts[i], ends[i]
	}
	return nil
}
