package txn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
)

// rig is three brokers with two topics, and what has been committed to them.
type rig struct {
	*testing.T
	kafka *kfake.Cluster
	pool  *broker.Pool
	rng   *rand.Rand
	want  map[string]string // by place
	// loseAnswer has the next produce request arrive, and its answer not.
	loseAnswer atomic.Bool
}

const partitions = 5

func inBothProtocols(t *testing.T, test func(*rig)) {
	for modern, options := range map[bool][]kfake.Opt{true: nil, false: {kfake.MaxVersions(kversion.V3_0_0())}} {
		t.Run(fmt.Sprint("modern=", modern), func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, rng: rand.New(rand.NewPCG(1, 2)), want: map[string]string{}}
			var err error
			r.kafka, err = kfake.NewCluster(append(options, kfake.NumBrokers(3), kfake.SeedTopics(partitions, "a", "b"))...)
			r.check(err)
			defer r.kafka.Close()
			r.pool, err = broker.NewPool([]kgo.Opt{kgo.SeedBrokers(r.kafka.ListenAddrs()...), kgo.Dialer(r.dial)})
			r.check(err)
			defer r.pool.Close()
			if w := r.fence(); w.modern != modern {
				t.Fatal("the producer chose the other protocol")
			}
			test(r)
			r.compare()
		})
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

type lossy struct {
	net.Conn
	rig    *rig
	doomed atomic.Bool
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return &lossy{Conn: conn, rig: r}, err
}

func (c *lossy) Write(request []byte) (int, error) {
	if kmsg.Key(request[5]) == kmsg.Produce && c.rig.loseAnswer.Swap(false) {
		c.doomed.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *lossy) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.doomed.Load() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (r *rig) fence() *Producer {
	w, err := Fence(r.Context(), r.pool, "writer")
	r.check(err)
	w.Limits = map[string]topics.Limits{"a": {Bytes: 1000}} // so that a transaction takes many requests
	return w
}

func (r *rig) send(w *Producer, records List) error {
	_, err := w.Send(r.Context(), records)
	return err
}

func (r *rig) records() List {
	bytes := func() []byte {
		return [][]byte{nil, {}, make([]byte, r.rng.IntN(200)), fmt.Append(nil, r.rng.Int())}[r.rng.IntN(4)]
	}
	records := make(List, 200)
	for i := range records {
		records[i] = kgo.Record{
			Topic: []string{"a", "b"}[r.rng.IntN(2)], Partition: r.rng.Int32N(partitions),
			Key: bytes(), Value: bytes(), Timestamp: time.UnixMilli(r.rng.Int64N(1 << 40)),
		}
		for range r.rng.IntN(3) {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: fmt.Sprint(i), Value: bytes()})
		}
	}
	return records
}

func describe(r *kgo.Record) (place, content string) {
	return fmt.Sprint(r.Topic, r.Partition, r.Offset), fmt.Sprintf("%d %#v %#v %#v", r.Timestamp.UnixMilli(), r.Key, r.Value, append([]kgo.RecordHeader{}, r.Headers...))
}

func (r *rig) commit(w *Producer) {
	r.Helper()
	records := r.records()
	written, err := w.Send(r.Context(), records)
	r.check(err)
	r.check(w.End(r.Context(), kgo.TryCommit))
	for i := range records {
		p, _ := records.Place(i)
		records[i].Offset = written[p].First
		written[p] = Span{written[p].First + 1, written[p].Last}
		place, content := describe(&records[i])
		r.want[place] = content
	}
	for p, rest := range written {
		if rest.First != rest.Last+1 {
			r.Fatalf("%v is said to end at %d, want %d", p, rest.Last, rest.First-1)
		}
	}
}

// compare reads with kgo, up to the last transaction, which touches every partition.
func (r *rig) compare() {
	r.commit(r.fence())
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.ListenAddrs()...), kgo.ConsumeTopics("a", "b"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	r.check(err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	got := map[string]string{}
	for len(got) < len(r.want) && ctx.Err() == nil {
		for _, record := range consumer.PollFetches(ctx).Records() {
			place, content := describe(record)
			got[place] = content
		}
	}
	if diff := cmp.Diff(r.want, got); diff != "" {
		r.Errorf("records (-want +got):\n%s", diff)
	}
}

func TestWritesEachRecordOnceAsLeadersMoveAndAnswersAreLost(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		w := r.fence()
		for range 3 {
			r.loseAnswer.Store(true)
			r.commit(w)
			r.check(r.send(w, r.records()))
			r.check(w.End(r.Context(), kgo.TryAbort))
			r.kafka.ShufflePartitionLeaders()
			r.kafka.RehashCoordinators()
		}
	})
}

func TestFencedProducerCommitsNothing(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		w := r.fence()
		r.check(r.send(w, r.records()))
		next := r.fence()
		if w.End(r.Context(), kgo.TryCommit) == nil {
			r.Error("it commits what it had sent")
		}
		r.commit(next)
		r.fence()
		if r.send(next, r.records()) == nil {
			r.Error("it sends more")
		}
	})
}

func TestPartOfATransactionIsNeverCommitted(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		w := r.fence()
		err := r.send(w, append(r.records(), kgo.Record{Topic: "a", Value: make([]byte, 1000)}))
		if _, final := errors.AsType[broker.StopError](err); !final || !errors.Is(err, kerr.MessageTooLarge) {
			r.Errorf("a record over the limit gives %v", err)
		}
		if w.End(r.Context(), kgo.TryCommit) == nil {
			r.Error("the rest is committed")
		}
		r.check(w.End(r.Context(), kgo.TryAbort))
		if r.send(w, r.records()) == nil {
			r.Error("the producer is still of use")
		}
	})
}

func TestWaitsForTheLastTransactionsMarkers(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		w := r.fence()
		r.kafka.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			resp := request.ResponseKind().(*kmsg.ProduceResponse)
			for _, t := range request.(*kmsg.ProduceRequest).Topics {
				resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{
					{Partition: t.Partitions[0].Partition, ErrorCode: kerr.ConcurrentTransactions.Code},
				}})
			}
			return resp, nil, true
		})
		r.kafka.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			resp := request.ResponseKind().(*kmsg.EndTxnResponse)
			resp.ErrorCode = kerr.ConcurrentTransactions.Code
			return resp, nil, true
		})
		r.commit(w)
	})
}
