package dev

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/cluster/instance"
	"github.com/edge/edge/internal/codec/inputfile"
)

const (
	topicPartitions = embedded.DefaultPartitions
	// maxPartitions bounds how far a dump may enlarge its topic.
	maxPartitions = 1024
)

// fillTopic creates a topic that holds records. A dump of a larger topic keeps
// its partitions, since merging them would change which records are late.
func fillTopic(ctx context.Context, client *kgo.Client, topic string, records []inputfile.Record) error {
	partitions := int32(topicPartitions)
	for _, r := range records {
		partitions = max(partitions, r.Partition+1)
	}
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return fmt.Errorf("creating the topic %s: %w", topic, err)
	}
	return produce(ctx, client, topic, records)
}

func produce(ctx context.Context, client *kgo.Client, topic string, records []inputfile.Record) error {
	batch := make([]*kgo.Record, len(records))
	for i, r := range records {
		batch[i] = instance.KafkaRecord(topic, r)
	}
	if err := client.ProduceSync(ctx, batch...).FirstErr(); err != nil {
		return fmt.Errorf("producing to %s: %w", topic, err)
	}
	return nil
}
