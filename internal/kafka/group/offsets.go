package group

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// newCommitClient returns a client for commits alone, since they wait for
// replication and would hold up the heartbeats on a shared connection.
func newCommitClient(kafka []kgo.Opt) (*kgo.Client, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9) // the last that takes topics by name
	return kgo.NewClient(append(slices.Clip(kafka), kgo.MaxVersions(versions))...)
}

// Commit stores offsets, by topic and partition, as the group's. Nothing resumes
// from them.
func (m *Member) Commit(ctx context.Context, offsets map[string]map[int32]int64) error {
	m.mu.Lock()
	who := m.identity
	m.mu.Unlock()
	if who.generation <= 0 {
		return kerr.RebalanceInProgress
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = m.config.Name, who.id, who.generation
	for name, partitions := range offsets {
		topic := kmsg.NewOffsetCommitRequestTopic()
		topic.Topic = name
		for p, offset := range partitions {
			partition := kmsg.NewOffsetCommitRequestTopicPartition()
			partition.Partition, partition.Offset = p, offset
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, m.commits)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("%s partition %d: %w", topic.Topic, partition.Partition, err)
			}
		}
	}
	return nil
}
