// Package txn writes Kafka transactions under one transactional id, and never
// commits one that it is not sure is whole.
package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
)

// defaultMessageBytes is a little under Kafka's own default.
const defaultMessageBytes = 1_000_012

// Timeout is the longest that a dead owner's open transaction can
// block its readers, if nobody takes over sooner.
const Timeout = 10 * time.Second

// Producer is the right to commit, for one term. After any error it must be closed.
type Producer struct {
	client broker.Client
	name   string // the transactional id
	// identity is the one got by fencing, or from the last commit.
	identity identity
	// Limits and Log are set before the first commit.
	Limits map[string]topics.Limits
	Log    *slog.Logger
	warned map[string]time.Time // by topic, of its retention
	ends   atomic.Int32         // EndTxn requests written for this transaction
}

type identity struct {
	id    int64
	epoch int16
}

// Fence takes a transactional id, which aborts the old owner's
// open transaction and bars it from committing again.
func Fence(ctx context.Context, kafka []kgo.Opt, name string) (*Producer, error) {
	w := &Producer{name: name, Log: slog.New(slog.DiscardHandler), warned: map[string]time.Time{}}
	var err error
	w.client, err = broker.Dial(kafka,
		kgo.TransactionalID(w.name),
		kgo.TransactionTimeout(Timeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(w.limit),
		kgo.StopProducerOnDataLossDetected(),
		// A cut or a fresh query commits again while the last markers are being written.
		kgo.ConcurrentTransactionsBackoff(4*time.Millisecond),
		// A batch is in memory as a whole, and bounded by the engine.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1<<30),
		kgo.WithHooks(w),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	if w.identity, err = w.identify(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close drops the connections. An open transaction is left to the next fencing.
func (w *Producer) Close() { w.client.Close() }

func (w *Producer) limit(topic string) int32 {
	if limit := w.Limits[topic].Bytes; limit > 0 {
		return min(max(limit, 512), topics.MaxMessageBytes)
	}
	return defaultMessageBytes
}

// RecordFraming bounds what Kafka adds to the key and value of a record that is alone in its batch.
const RecordFraming = 128

// RecordLimits returns how many bytes of key and value each topic takes in one record.
func (w *Producer) RecordLimits(names []string) map[string]int {
	limits := map[string]int{}
	for _, topic := range names {
		limits[topic] = int(w.limit(topic)) - RecordFraming
	}
	return limits
}

// OnBrokerWrite implements [kgo.HookBrokerWrite].
func (w *Producer) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.EndTxn.Int16() {
		w.ends.Add(1)
	}
}

func (w *Producer) identify(ctx context.Context) (identity, error) {
	id, epoch, err := w.client.ProducerID(ctx)
	switch {
	case broker.Denied(err):
		return identity{}, fmt.Errorf("this Kafka user needs the right Write on transactional id %q (%w); `edge check` lists all that the pipeline needs", w.name, err)
	case err != nil:
		return identity{}, fmt.Errorf("transactional id %q: %w", w.name, err)
	}
	return identity{id, epoch}, nil
}

// Send opens a transaction, and returns nil only if the brokers took every record.
func (w *Producer) Send(ctx context.Context, records []kgo.Record) error {
	if err := w.client.BeginTransaction(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	var (
		left     atomic.Int64
		answered = make(chan struct{})
		mu       sync.Mutex
		failure  error
		largest  = -1
	)
	w.warnOfRetention(records)
	left.Store(int64(len(records)))
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			mu.Lock()
			// A batch fails as a whole, so the record to name is the largest.
			if failure == nil || hopeless(err) && len(r.Value) > largest {
				failure = w.refusal(r, err)
				if hopeless(err) {
					largest = len(r.Value)
				}
			}
			mu.Unlock()
		}
		if left.Add(-1) == 0 {
			close(answered)
		}
	}
	for i := range records {
		w.client.Produce(ctx, &records[i], promise)
	}
	if w.client.Flush(ctx) == nil {
		select {
		case <-answered:
			return failure
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("send a transaction: %w", ctx.Err())
}

// warnOfRetention speaks up, once an hour for each topic, when a record is so old that Kafka may delete it at once.
func (w *Producer) warnOfRetention(records []kgo.Record) {
	now := time.Now()
	var topic string
	var limit int64
	for i := range records {
		r := &records[i]
		if r.Topic != topic {
			topic, limit = r.Topic, w.Limits[r.Topic].Age
		}
		if limit == 0 || r.Timestamp.IsZero() || now.UnixMilli()-r.Timestamp.UnixMilli() <= limit || now.Sub(w.warned[topic]) < time.Hour {
			continue
		}
		w.warned[topic] = now
		w.Log.Warn("writing a record whose event time is older than its topic's retention, so Kafka may delete it within minutes: "+
			"set retention.ms=-1 on the topic, or add `timestamp: now` to `to`", "topic", topic, "event_time", r.Timestamp.UTC(), "retention.ms", limit)
	}
}

// hopeless reports whether a broker would refuse the same record again.
func hopeless(err error) bool {
	return broker.IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
		kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat)
}

func (w *Producer) refusal(r *kgo.Record, err error) error {
	switch {
	case broker.IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return broker.Stopf("a record of %d bytes with key %.80q is too large for topic %q, which takes %d: raise the topic's max.message.bytes (edge sends up to %d), or make the record smaller, and restart: %w",
			len(r.Key)+len(r.Value), r.Key, r.Topic, w.limit(r.Topic), topics.MaxMessageBytes, err)
	case errors.Is(err, kerr.InvalidTimestamp):
		return broker.Stopf("topic %q refuses a record's event time: widen its message.timestamp.before.max.ms, or add `timestamp: now` to `to`, and restart: %w", r.Topic, err)
	case broker.IsAny(err, kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat):
		return broker.Stopf("topic %q refuses a batch's format: if the brokers lack its codec, restart with -X compression.type=gzip, or none: %w", r.Topic, err)
	case hopeless(err):
		return broker.Stopf("topic %q refuses a record (a compacted topic needs keys): change the topic or the pipeline, and restart: %w", r.Topic, err)
	}
	return broker.TopicError(err, "Write", r.Topic)
}

var (
	errReinitialised = errors.New("the producer took a new epoch during the transaction, so part of it is aborted")
	errEndRetried    = errors.New("the commit was sent twice, and a late copy could end the next transaction")
)

// End commits or aborts. An error leaves the outcome unknown.
func (w *Producer) End(ctx context.Context, outcome kgo.TransactionEndTry) error {
	// kgo can re-initialise a producer without a word. What was sent before is
	// then aborted, and another owner may have committed in between.
	now, err := w.identify(ctx)
	if err != nil {
		return err
	}
	if now != w.identity {
		return errReinitialised
	}
	w.ends.Store(0)
	if err := w.client.EndTransaction(ctx, outcome); err != nil {
		return fmt.Errorf("end a transaction: %w", err)
	}
	if w.ends.Load() > 1 {
		return errEndRetried
	}
	// Since Kafka 4.0, each commit raises the epoch.
	w.identity, err = w.identify(ctx)
	return err
}
