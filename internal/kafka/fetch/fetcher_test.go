package fetch

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

// shared is one fetcher of a topic.
type shared struct {
	*testing.T
	ctx      context.Context
	kafka    *kfake.Cluster
	fetcher  *Fetcher
	topic    broker.Topic
	producer *kgo.Client
}

func newShared(t *testing.T, partitions int32) *shared {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := &shared{T: t, ctx: ctx}
	var err error
	s.kafka, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t"))
	s.check(err)
	t.Cleanup(s.kafka.Close)
	pool, err := broker.NewPool([]kgo.Opt{kgo.SeedBrokers(s.kafka.ListenAddrs()...)},
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	s.check(err)
	t.Cleanup(pool.Close)
	infos, err := pool.Describe(ctx, "t")
	s.check(err)
	s.fetcher, s.topic, s.producer = NewFetcher(pool), infos["t"], pool.Client.Client
	return s
}

func (s *shared) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shared) write(partition int32, size int) {
	s.check(s.producer.ProduceSync(s.ctx, &kgo.Record{Topic: "t", Partition: partition, Key: fmt.Append(nil, partition), Value: make([]byte, size)}).FirstErr())
}

func (s *shared) reader(partitions ...int32) *Reader {
	var cursors []*Cursor
	for _, p := range partitions {
		cursors = append(cursors, NewCursor("t", s.topic, p))
	}
	r := s.fetcher.NewReader(s.ctx, slog.New(slog.DiscardHandler), 4000, cursors, "t")
	s.Cleanup(r.Close)
	return r
}

// next returns the chunks of r's next fetch.
func (s *shared) next(r *Reader) (chunks []Chunk, err error) {
	for len(chunks) == 0 && err == nil {
		r.Request(time.Now())
		select {
		case resp := <-r.Responses:
			chunks, err = r.Accept(resp, time.Now())
		case <-s.ctx.Done():
			err = s.ctx.Err()
		}
	}
	return chunks, err
}

// read returns once r has read n records, each the next of its partition.
func (s *shared) read(r *Reader, n int) {
	d := Decoder{Turn: Turn{Exempt: true}}
	for n > 0 {
		chunks, err := s.next(r)
		for _, ch := range chunks {
			if err == nil {
				err = d.Each(ch, func(record *Record) error {
					n--
					if string(record.Key) != fmt.Sprint(ch.Cursor.Partition) || record.Offset != ch.Cursor.Next {
						return fmt.Errorf("got offset %d of partition %s", record.Offset, record.Key)
					}
					return nil
				})
			}
		}
		if err != nil {
			s.Errorf("%v, with %d records to go: %v", r.cursors, n, err)
			return
		}
	}
}

func TestEachReaderGetsItsRecordsBesideOneThatTakesNone(t *testing.T) {
	const partitions, each = 16, 20
	s := newShared(t, partitions)
	s.reader(0, 5).Request(time.Now())
	var readers sync.WaitGroup
	for p := range int32(partitions) { // two for each partition
		r := s.reader(p, (p+1)%partitions)
		readers.Go(func() { s.read(r, 2*each) })
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range int32(partitions * each) {
		s.write(i%partitions, 10<<rng.IntN(11)) // some exceed a reader's bytes
	}
	readers.Wait()
}

func TestNoReaderWaitsForAnothersPoll(t *testing.T) {
	s := newShared(t, 2)
	held := make(chan struct{})
	var holding atomic.Bool
	s.kafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).MaxWaitMillis > 0 && !holding.Swap(true) {
			close(held)
			s.kafka.SleepControl(func() { <-s.ctx.Done() })
		}
		return nil, nil, false
	})
	quiet := s.reader(0)
	_, err := s.next(quiet)
	s.check(err)
	<-held

	busy := s.reader(1)
	for range 3 {
		s.write(1, 1)
		s.read(busy, 1)
	}
	select {
	case <-quiet.Responses:
		t.Error("the poll has ended")
	default:
	}
}

func TestQuietReaderHearsThatItIsIdleBesideABusyOne(t *testing.T) {
	s := newShared(t, 2)
	quiet, busy := s.reader(0), s.reader(1)
	quiet.Wait = 50 * time.Millisecond
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 4 {
			if chunks, err := s.next(quiet); err != nil || chunks[0].HighWatermark != 0 || len(chunks[0].RecordBatches) > 0 {
				t.Errorf("got %v, %v", chunks, err)
			}
		}
	}()
	for !t.Failed() {
		s.write(1, 1)
		s.read(busy, 1)
		select {
		case <-done:
			return
		default:
		}
	}
	<-done
}
