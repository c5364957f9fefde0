// Package broker has what every dealing with Kafka needs: a client, topics' ids
// and leaders, and errors that say what to do.
package broker

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RequestTimeout bounds a request to Kafka, with its retries.
const RequestTimeout = 15 * time.Second

// Client asks the brokers about topics. Unlike kadm it never answers from a
// cache, and asks only about the partitions that matter.
type Client struct{ *kgo.Client }

// Dial returns a client that retries quickly. It connects at its first request.
func Dial(base []kgo.Opt, more ...kgo.Opt) (Client, error) {
	quick := []kgo.Opt{
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return Backoff(min(tries, 5)) }),
	}
	client, err := kgo.NewClient(slices.Concat(base, quick, more)...)
	if err != nil {
		return Client{}, Stopf("Kafka settings: %w", err)
	}
	return Client{client}, nil
}

// Admin returns the same client, for kadm's requests.
func (c Client) Admin() *kadm.Client { return kadm.NewClient(c.Client) }

// TopicID tells a topic from a later one of the same name.
type TopicID [16]byte

// String is the form that Kafka's tools print.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Topic is what the brokers know of a topic.
type Topic struct {
	ID      TopicID
	Leaders []Leader // by partition
	// Replicas is the most that a partition has.
	Replicas int
}

// Leader is the broker that leads a partition. It has no address while there is none.
type Leader struct {
	Address string
	Epoch   int32
}

// Address joins a broker's host and port.
func Address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// Describe returns each of the topics, or an error.
func (c Client) Describe(ctx context.Context, topics ...string) (map[string]Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	addresses := map[int32]string{}
	for _, b := range resp.Brokers {
		addresses[b.NodeID] = Address(b.Host, b.Port)
	}
	infos := make(map[string]Topic, len(topics))
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, TopicError(err, "Describe", *t.Topic)
		}
		info := Topic{ID: t.TopicID, Leaders: make([]Leader, len(t.Partitions))}
		for _, part := range t.Partitions {
			info.Replicas = max(info.Replicas, len(part.Replicas))
			if part.Partition >= 0 && int(part.Partition) < len(info.Leaders) {
				info.Leaders[part.Partition] = Leader{addresses[part.Leader], part.LeaderEpoch}
			}
		}
		infos[*t.Topic] = info
	}
	for _, topic := range topics {
		if len(infos[topic].Leaders) == 0 {
			return nil, TopicError(kerr.UnknownTopicOrPartition, "Describe", topic)
		}
	}
	return infos, nil
}

// Trim deletes the records before an offset, unless the topic no longer has the given id.
func (c Client) Trim(ctx context.Context, topic, id string, partition int32, before int64) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	// The request names the topic, and must not hit a new one of that name.
	if infos, err := c.Describe(ctx, topic); err != nil || infos[topic].ID.String() != id {
		return err
	}
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, before, -1)
	deleted, err := c.Admin().DeleteRecords(ctx, offsets)
	if err != nil {
		return err
	}
	return deleted.Error()
}

// Backoff doubles from 25 ms to about 3 s.
func Backoff(failures int) time.Duration { return 25 * time.Millisecond << min(failures, 7) }

// Sleep returns after d, or when ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Offsets holds an offset by topic and partition.
type Offsets map[string]map[int32]int64

// Set adds an offset.
func (o Offsets) Set(topic string, partition int32, offset int64) {
	if o[topic] == nil {
		o[topic] = map[int32]int64{}
	}
	o[topic][partition] = offset
}
