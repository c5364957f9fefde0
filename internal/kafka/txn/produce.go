package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

const (
	// requestBytes is the size at which a request takes no further batch.
	requestBytes = 8 << 20
	// lastVersionByName is the last of a produce request that needs no topic ids.
	lastVersionByName = 12
)

// queue is what a transaction has yet to write to one partition. One batch is
// under way at a time, and is sent again unchanged, so that a broker that has
// it already knows it by its sequence number.
type queue struct {
	Partition
	records  Records
	waiting  []int32 // their numbers
	oldest   int64   // of their times
	sequence int32   // of the first
	batch    []byte  // of the first count records
	count    int
	largest  int32 // in the batch
	written  *Span
	err      error // why the last attempt failed
}

// queues sorts records by partition. Those of a topic lie together.
func (w *Producer) queues(records Records) []*queue {
	byPartition := map[Partition]*queue{}
	var q *queue
	for i := range records.Len() {
		p, time := records.Place(i)
		if q == nil || q.Partition != p {
			if q = byPartition[p]; q == nil {
				q = &queue{Partition: p, records: records, oldest: time, sequence: w.sequences[p]}
				byPartition[p] = q
			}
		}
		q.waiting, q.oldest = append(q.waiting, int32(i)), min(q.oldest, time)
	}
	return slices.SortedFunc(maps.Values(byPartition), func(a, b *queue) int { return cmp.Compare(a.Topic, b.Topic) })
}

// produce empties the queues, following their leaders.
func (w *Producer) produce(ctx context.Context, queues []*queue) error {
	retry := retrier{first: 50 * time.Millisecond} // as each attempt sends whole batches
	for stale := false; ; stale = true {
		err := w.lookUp(ctx, queues, stale)
		if err == nil {
			w.attempt(ctx, queues)
			for _, q := range queues {
				if w.sequences[q.Partition] = q.sequence; q.err != nil && (err == nil || passing(err)) {
					err = q.err
				}
			}
			queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.waiting) == 0 })
		}
		if len(queues) == 0 {
			return nil
		}
		if err := retry.after(ctx, err); err != nil {
			return fmt.Errorf("send a transaction: %w", err)
		}
	}
}

// lookUp finds the leaders that aren't known, or all if they may be stale.
func (w *Producer) lookUp(ctx context.Context, queues []*queue, stale bool) error {
	var names []string
	for _, q := range queues {
		if stale && !errors.Is(q.err, kerr.ConcurrentTransactions) || w.leader(q) == "" {
			names = append(names, q.Topic)
		}
	}
	if len(names) == 0 {
		return nil
	}
	infos, err := w.pool.Describe(ctx, slices.Compact(names)...)
	if err != nil {
		return err
	}
	known := maps.Clone(infos)
	for topic, was := range w.Topics {
		if now, ok := infos[topic]; !ok {
			known[topic] = was
		} else if now.ID != was.ID {
			return fmt.Errorf("%w: %q was recreated", broker.ErrTopicsChanged, topic)
		}
	}
	w.Topics = known
	return w.CheckMarkers(ctx, infos)
}

func (w *Producer) leader(q *queue) string {
	if leaders := w.Topics[q.Topic].Leaders; uint(q.Number) < uint(len(leaders)) {
		return leaders[q.Number].Address
	}
	return ""
}

// attempt writes each queue until it is empty or has an error.
func (w *Producer) attempt(ctx context.Context, queues []*queue) {
	byLeader := map[string][]*queue{}
	for _, q := range queues {
		if address := w.leader(q); address == "" {
			q.err = w.writeError(kerr.LeaderNotAvailable, q.Topic)
		} else {
			q.err, byLeader[address] = nil, append(byLeader[address], q)
		}
	}
	var brokers sync.WaitGroup
	for address, queues := range byLeader {
		brokers.Go(func() {
			for len(queues) > 0 && !slices.ContainsFunc(queues, func(q *queue) bool { return q.err != nil }) {
				w.request(ctx, address, queues)
				queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.waiting) == 0 })
			}
		})
	}
	brokers.Wait()
}

var errUnanswered = errors.New("the broker left a partition out of its response")

// request sends the next batch of as many queues as fit.
func (w *Producer) request(ctx context.Context, address string, queues []*queue) {
	req := kmsg.NewPtrProduceRequest()
	req.TransactionID, req.Acks, req.TimeoutMillis = &w.name, -1, int32(Timeout.Milliseconds())
	versioned, size := w.inProtocol(req), 0
	sent, names := make(map[Partition]*queue, len(queues)), map[broker.TopicID]string{}
	for _, q := range queues {
		if q.err = w.encode(q); q.err != nil {
			return
		}
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != q.Topic {
			id := w.Topics[q.Topic].ID
			req.Topics, names[id] = append(req.Topics, kmsg.ProduceRequestTopic{Topic: q.Topic, TopicID: id}), q.Topic
			if id == (broker.TopicID{}) {
				versioned = capped{req, min(versioned.MaxVersion(), lastVersionByName)}
			}
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions, sent[q.Partition] = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: q.Number, Records: q.batch}), q
		if size += len(q.batch); size >= requestBytes {
			break
		}
	}
	resp, err := w.pool.Ask(ctx, address, versioned)
	if err == nil {
		for _, t := range resp.(*kmsg.ProduceResponse).Topics {
			for _, p := range t.Partitions {
				if q := sent[Partition{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}]; q != nil {
					delete(sent, q.Partition)
					w.settle(q, p.BaseOffset, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		}
	}
	for _, q := range sent {
		q.err = w.writeError(cmp.Or(err, errUnanswered), q.Topic)
	}
}

// settle takes in the broker's answer to a queue's batch.
func (w *Producer) settle(q *queue, offset int64, err error) {
	if err != nil {
		// A batch fails as a whole, so the record to name is the largest.
		q.err = w.refusal(q, q.largest, err)
		return
	}
	if q.written == nil {
		q.written = &Span{First: offset}
	}
	if q.written.Last = offset; offset >= 0 {
		q.written.Last += int64(q.count - 1)
	}
	q.waiting, q.count, q.sequence = q.waiting[q.count:], 0, (q.sequence+int32(q.count))&math.MaxInt32
}
