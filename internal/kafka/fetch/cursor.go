package fetch

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

// Cursor is a place in one partition of a topic.
type Cursor struct {
	Topic     string
	ID        broker.TopicID
	Partition int32

	Next       int64 // everything before it is consumed
	Epoch      int32 // the leader epoch of the record before Next, or NoEpoch
	Start, End int64 // the log's start and high watermark, when last seen
	Held       bool  // not to be fetched

	leader     broker.Leader
	fetchAt    int64 // runs ahead of Next by the response that is being consumed
	fetchEpoch int32 // is to fetchAt what Epoch is to Next
	fetching   bool
	served     int   // the reader's turn at which it last got records
	stable     int64 // where the log's committed part ended at the last fetch
	luck       luck  // of that fetch
}

// luck says why a cursor that is behind got nothing.
type luck uint8

const (
	fine    luck = iota
	crowded      // others may have filled the response
	barren       // the broker had nothing to give, so asking at once would spin
)

// behind reports whether the broker should have records for c, or has yet to say.
func (c *Cursor) behind() bool { return c.fetchAt < c.stable }

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// NewCursor returns a cursor at offset 0.
func NewCursor(topic string, info broker.Topic, partition int32) *Cursor {
	return &Cursor{Topic: topic, ID: info.ID, Partition: partition, leader: info.Leaders[partition], Epoch: NoEpoch, fetchEpoch: NoEpoch}
}

func (c *Cursor) String() string {
	return fmt.Sprintf("partition %d of topic %q", c.Partition, c.Topic)
}

// MoveTo also makes the reader drop what it has fetched from elsewhere.
func (c *Cursor) MoveTo(offset int64) { c.SeekAfter(offset, NoEpoch) }

// SeekAfter is MoveTo, to an offset that follows a record of the given leader epoch.
func (c *Cursor) SeekAfter(offset int64, epoch int32) {
	c.Next, c.fetchAt, c.Epoch, c.fetchEpoch = offset, offset, epoch, epoch
}

// What offsets can be asked for, besides the first one at or after a time.
const (
	HighWatermark = -1
	logStart      = -2
)

// ListOffsets returns an offset for each cursor: -1 if no record is as late as a time.
func ListOffsets(ctx context.Context, c broker.Client, at int64, cursors ...*Cursor) ([]int64, error) {
	if len(cursors) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	req := kmsg.NewPtrListOffsetsRequest()
	for _, cur := range cursors {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != cur.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: cur.Topic})
		}
		part := kmsg.NewListOffsetsRequestTopicPartition()
		part.Partition, part.Timestamp = cur.Partition, at
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, part)
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for offsets: %w", err)
	}
	listed := broker.Offsets{}
	for _, t := range resp.Topics {
		for _, part := range t.Partitions {
			if err := kerr.ErrorForCode(part.ErrorCode); err != nil {
				return nil, broker.TopicError(err, "Describe", t.Topic)
			}
			listed.Set(t.Topic, part.Partition, part.Offset)
		}
	}
	offsets := make([]int64, len(cursors))
	for i, cur := range cursors {
		offset, ok := listed[cur.Topic][cur.Partition]
		if !ok {
			return nil, fmt.Errorf("no offset from Kafka for %s", cur)
		}
		offsets[i] = offset
	}
	return offsets, nil
}

// Measure sets each cursor's start and end to its log's.
func Measure(ctx context.Context, c broker.Client, cursors ...*Cursor) error {
	starts, err := ListOffsets(ctx, c, logStart, cursors...)
	if err != nil {
		return err
	}
	ends, err := ListOffsets(ctx, c, HighWatermark, cursors...)
	if err != nil {
		return err
	}
	for i, cur := range cursors {
		cur.Start, cur.End = starts[i], ends[i]
	}
	return nil
}
