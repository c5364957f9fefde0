package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Unmarked is a producer's records in one partition that no marker has committed or aborted yet.
type Unmarked struct {
	Topic      string
	Partition  int32
	ProducerID int64
	Epoch      int16 // of the last of them
	First      int64 // offset
}

// Unmarked lists such records of all producers, in a result that must not be
// changed. It leaves out the topics that the user may not read.
func (p *Pool) Unmarked(ctx context.Context, topics ...string) ([]Unmarked, error) {
	question := "unmarked " + strings.Join(slices.Sorted(slices.Values(topics)), " ")
	found, _, err := share(ctx, &p.lookups, question, time.Now(), func(ctx context.Context) (found []Unmarked, _ error) {
		infos, err := p.Client.Describe(ctx, topics...)
		if err != nil {
			return nil, err
		}
		led := map[string]map[string][]int32{} // by address and topic
		for topic, info := range infos {
			for i, leader := range info.Leaders {
				if leader.Address == "" {
					return nil, fmt.Errorf("partition %d of topic %q: %w", i, topic, kerr.LeaderNotAvailable)
				}
				if led[leader.Address] == nil {
					led[leader.Address] = map[string][]int32{}
				}
				led[leader.Address][topic] = append(led[leader.Address][topic], int32(i))
			}
		}
		for address, partitions := range led {
			if found, err = p.appendUnmarked(ctx, found, address, partitions); err != nil {
				return nil, err
			}
		}
		return found, nil
	})
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for open transactions: %w", err)
	}
	return found, nil
}

func (p *Pool) appendUnmarked(ctx context.Context, found []Unmarked, address string, partitions map[string][]int32) ([]Unmarked, error) {
	req := kmsg.NewPtrDescribeProducersRequest()
	for topic, numbers := range partitions {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: numbers})
	}
	resp, err := p.Ask(ctx, address, req)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.(*kmsg.DescribeProducersResponse).Topics {
		for _, part := range t.Partitions {
			if err := kerr.ErrorForCode(part.ErrorCode); err != nil && !Denied(err) {
				return nil, fmt.Errorf("partition %d of topic %q: %w", part.Partition, t.Topic, err)
			}
			for _, w := range part.ActiveProducers {
				if w.CurrentTxnStartOffset >= 0 {
					found = append(found, Unmarked{t.Topic, part.Partition, w.ProducerID, int16(w.ProducerEpoch), w.CurrentTxnStartOffset})
				}
			}
		}
	}
	return found, nil
}
