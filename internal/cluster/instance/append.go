package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/routing"
)

const (
	// appendTimeout is also how long a crash in mid-Append can hold up the
	// topic's readers.
	appendTimeout = 20 * time.Second
	// A producer that has been idle for longer is replaced, since the broker
	// expires its id in the end.
	appenderIdle = 10 * time.Minute
)

// appender is the producer behind Append. Whoever fills turn may use the rest.
type appender struct {
	turn     chan struct{}
	client   *kgo.Client
	lastUsed time.Time
	closed   bool
}

// Append writes records to topic in one transaction. Those with a key go where
// Java's producer puts them, and the others to their own partition, in order.
// It returns the last offset written in each partition. After an error the topic
// holds all of them or none.
func (i *Instance) Append(ctx context.Context, topic string, records []inputfile.Record) (last broker.Offsets, err error) {
	a := &i.appender
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if a.closed {
		return nil, errClosed
	}
	// A caller that hangs up must not leave a transaction open.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), appendTimeout)
	defer cancel()

	sizes, err := i.topicSizes(ctx, topic)
	if err != nil {
		return nil, err
	}
	if time.Since(a.lastUsed) > appenderIdle {
		a.discard()
	}
	if a.client == nil {
		// The id is the same after a restart, which aborts what a crash left open.
		id := fmt.Sprintf("%s-ingest-%016x", i.config.Plan.Name, xxhash.Sum64String(i.config.URL))
		a.client, err = kgo.NewClient(append(slices.Clip(i.kafka), kgo.TransactionalID(id),
			kgo.TransactionTimeout(appendTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
		if err != nil {
			return nil, err
		}
	}
	a.lastUsed = time.Now()
	placed := place(records, topic, sizes[topic])
	if err := transact(ctx, a.client, placed); err != nil {
		a.discard()
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil, fmt.Errorf("this Kafka user needs the right Write on topic %q: %w", topic, err)
		} else if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
			return nil, fmt.Errorf("this Kafka user needs the right Write on transactional ids that begin with %q: %w", i.config.Plan.Name+"-", err)
		}
		return nil, fmt.Errorf("appending to %s: %w", topic, err)
	}
	last = broker.Offsets{}
	for _, r := range placed {
		last.Set(topic, r.Partition, r.Offset)
	}
	return last, nil
}

func place(records []inputfile.Record, topic string, partitions int32) []*kgo.Record {
	placed := make([]*kgo.Record, len(records))
	for n, r := range records {
		placed[n] = KafkaRecord(topic, r)
		if r.Key != nil {
			placed[n].Partition = routing.PartitionOf(string(r.Key), partitions)
		} else {
			placed[n].Partition %= partitions
		}
	}
	return placed
}

// KafkaRecord returns r as a record of topic, in r's own partition.
func KafkaRecord(topic string, r inputfile.Record) *kgo.Record {
	record := &kgo.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
	if r.HasTime {
		record.Timestamp = time.UnixMilli(r.Time)
	}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	return record
}

// transact commits only if every record was written under one producer epoch.
// The client would commit after a failed produce, or after taking a new epoch,
// which aborts the records before it.
func transact(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	id, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	// Records in flight outlast ctx; only closing the client fails them.
	defer context.AfterFunc(ctx, client.Close)()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		_ = client.EndTransaction(ctx, kgo.TryAbort) // if this fails, the broker aborts it later
		return err
	}
	idNow, epochNow, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	if idNow != id || epochNow != epoch {
		_ = client.EndTransaction(ctx, kgo.TryAbort) // likewise
		return errors.New("the broker ended the transaction early")
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}

func (a *appender) discard() {
	if a.client != nil {
		a.client.Close()
		a.client = nil
	}
}

func (a *appender) close() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	a.discard()
	a.closed = true
}
