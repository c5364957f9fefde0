package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Survey is what the leaders of some topics say of open transactions.
type Survey struct {
	Unmarked []Unmarked
	Unseen   []Unseen
}

// Unmarked is a producer's records in one partition that no marker has committed or aborted yet.
type Unmarked struct {
	Topic      string
	Partition  int32
	ProducerID int64
	Epoch      int16 // of the last of them
	First      int64 // offset
}

// Unseen is a partition of which nothing could be learnt.
type Unseen struct {
	Topic     string
	Partition int32
	Err       error
}

// Refused reports whether the broker won't tell, however often it is asked.
func (u Unseen) Refused() bool {
	return Denied(u.Err) || IsAny(u.Err, kerr.PolicyViolation, kerr.UnsupportedVersion, kerr.InvalidRequest)
}

// Survey covers all producers, and returns a result that must not be changed.
func (p *Pool) Survey(ctx context.Context, topics ...string) (Survey, error) {
	question := "survey " + strings.Join(slices.Sorted(slices.Values(topics)), " ")
	s, _, err := share(ctx, &p.lookups, question, time.Now(), func(ctx context.Context) (s Survey, _ error) {
		infos, err := p.Client.Describe(ctx, topics...)
		led := map[string]map[string][]int32{} // by address and topic
		for topic, info := range infos {
			for i, leader := range info.Leaders {
				if led[leader.Address] == nil {
					led[leader.Address] = map[string][]int32{}
				}
				led[leader.Address][topic] = append(led[leader.Address][topic], int32(i))
			}
		}
		for address, partitions := range led {
			if err := s.ask(ctx, p, address, partitions); err != nil {
				for topic, numbers := range partitions {
					s.miss(topic, err, numbers...)
				}
			}
		}
		return s, cmp.Or(err, ctx.Err()) // One asker's end is no answer for the others.
	})
	return s, err
}

func (s *Survey) ask(ctx context.Context, p *Pool, address string, partitions map[string][]int32) error {
	if address == "" {
		return kerr.LeaderNotAvailable
	}
	req := kmsg.NewPtrDescribeProducersRequest()
	for topic, numbers := range partitions {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: numbers})
	}
	resp, err := p.Ask(ctx, address, req)
	if err != nil {
		return err
	}
	for _, t := range resp.(*kmsg.DescribeProducersResponse).Topics {
		for _, part := range t.Partitions {
			if err := kerr.ErrorForCode(part.ErrorCode); err != nil {
				s.miss(t.Topic, err, part.Partition)
			}
			for _, w := range part.ActiveProducers {
				if w.CurrentTxnStartOffset >= 0 {
					s.Unmarked = append(s.Unmarked, Unmarked{t.Topic, part.Partition, w.ProducerID, int16(w.ProducerEpoch), w.CurrentTxnStartOffset})
				}
			}
		}
	}
	return nil
}

func (s *Survey) miss(topic string, err error, partitions ...int32) {
	err = fmt.Errorf("ask Kafka for open transactions: %w", TopicError(err, "Read", topic))
	for _, partition := range partitions {
		s.Unseen = append(s.Unseen, Unseen{topic, partition, err})
	}
}
