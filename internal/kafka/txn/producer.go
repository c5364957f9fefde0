// Package txn writes Kafka transactions under one transactional id, and never
// commits one that it is not sure is whole.
//
// It sends its own requests. A transactional kgo client takes three connections
// for each id, keeps a buffer for each partition of each topic, and may take a
// new epoch in the middle of a transaction. Here only [Fence] ever asks for one.
package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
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
	// These are set before the first commit. A topic that Topics lacks is looked up.
	Topics map[string]broker.Topic
	Limits map[string]topics.Limits
	Log    *slog.Logger

	pool        *broker.Pool
	close       func()
	compressor  kgo.Compressor // or nil
	name        string         // the transactional id
	coordinator string         // its address, if known
	// modern is Kafka 4.0's protocol: a produce adds its partitions to the
	// transaction, and each end raises the epoch.
	modern bool
	// watchful says that the brokers can show which records lack their markers.
	watchful bool

	// id and epoch are those got by fencing, or from the last commit.
	id        int64
	epoch     int16
	sequences map[Partition]int32 // of each one's next record, in this epoch
	stage     stage
	written   map[Partition]Span // by the open transaction
	commits   map[Partition]commit
	warned    map[string]time.Time // by topic, of its retention
}

// stage is how far a transaction has come.
type stage uint8

const (
	between stage = iota
	partial       // some records may be missing
	whole
	ending // and stays so, unless the coordinator confirms
)

// Fence takes a transactional id, which aborts the old owner's
// open transaction and bars it from committing again.
func Fence(ctx context.Context, pool *broker.Pool, name string) (*Producer, error) {
	w := &Producer{
		Log: slog.New(slog.DiscardHandler), pool: pool, name: name, close: sync.OnceFunc(func() { pool.AddWriters(-1) }),
		sequences: map[Partition]int32{}, commits: map[Partition]commit{}, warned: map[string]time.Time{},
	}
	w.compressor, _ = pool.OptValue(kgo.WithCompressor).(kgo.Compressor)
	pool.AddWriters(1)
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	if err := w.initialise(ctx); err != nil {
		w.Close()
		return nil, w.idError(err)
	}
	return w, nil
}

// Close leaves an open transaction to the next fencing.
func (w *Producer) Close() { w.close() }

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

// Send opens a transaction, and returns nil only if the brokers took every record.
// It tells where each partition has put them.
func (w *Producer) Send(ctx context.Context, records Records) (map[Partition]Span, error) {
	switch {
	case w.stage != between:
		return nil, errors.New("begin a transaction: the last one has not ended")
	case records.Len() == 0:
		return nil, nil
	}
	w.stage = partial
	queues := w.queues(records)
	for _, q := range queues {
		w.warnOfRetention(q)
	}
	if !w.modern {
		if err := w.addPartitions(ctx, queues); err != nil {
			return nil, err
		}
	}
	if err := w.produce(ctx, slices.Clone(queues)); err != nil {
		return nil, err
	}
	w.written = make(map[Partition]Span, len(queues))
	for _, q := range queues {
		w.written[q.Partition] = *q.written
	}
	w.stage = whole
	return w.written, nil
}

// warnOfRetention speaks up, once an hour for each topic, when a record is so old that Kafka may delete it at once.
func (w *Producer) warnOfRetention(q *queue) {
	now, limit := time.Now(), w.Limits[q.Topic].Age
	if limit == 0 || now.UnixMilli()-q.oldest <= limit || now.Sub(w.warned[q.Topic]) < time.Hour {
		return
	}
	w.warned[q.Topic] = now
	w.Log.Warn("writing a record whose event time is older than its topic's retention, so Kafka may delete it within minutes: "+
		"set retention.ms=-1 on the topic, or add `timestamp: now` to `to`", "topic", q.Topic, "event_time", time.UnixMilli(q.oldest).UTC(), "retention.ms", limit)
}

// hopeless reports whether a broker would refuse the same record again.
func hopeless(err error) bool {
	return broker.IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
		kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat)
}

// refusal explains why a queue's batch was refused, which may be for one of its records.
func (w *Producer) refusal(q *queue, record int32, err error) error {
	switch {
	case broker.IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		var r Record
		q.records.Read(int(record), &r)
		return broker.Stopf("a record of %d bytes with key %.80q is too large for topic %q, which takes %d: raise the topic's max.message.bytes (edge sends up to %d), or make the record smaller, and restart: %w",
			len(r.Key)+len(r.Value), r.Key, q.Topic, w.limit(q.Topic), topics.MaxMessageBytes, err)
	case errors.Is(err, kerr.InvalidTimestamp):
		return broker.Stopf("topic %q refuses a record's event time: widen its message.timestamp.before.max.ms, or add `timestamp: now` to `to`, and restart: %w", q.Topic, err)
	case broker.IsAny(err, kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat):
		return broker.Stopf("topic %q refuses a batch's format: if the brokers lack its codec, restart with -X compression.type=gzip, or none: %w", q.Topic, err)
	case hopeless(err):
		return broker.Stopf("topic %q refuses a record (a compacted topic needs keys): change the topic or the pipeline, and restart: %w", q.Topic, err)
	}
	return w.writeError(err, q.Topic)
}

var errEndRetried = errors.New("the commit was sent twice, and a late copy could end the next transaction")

// End commits or aborts. An error leaves the outcome unknown.
func (w *Producer) End(ctx context.Context, outcome kgo.TransactionEndTry) error {
	switch {
	case w.stage == between:
		return nil
	case w.stage == ending, w.stage == partial && outcome == kgo.TryCommit:
		return errors.New("end a transaction: it has failed")
	}
	sound := w.stage == whole // or else the sequence numbers are in doubt
	w.stage = ending
	req := kmsg.NewPtrEndTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Commit = w.name, w.id, w.epoch, bool(outcome)
	unanswered, err := coordinate(ctx, w, w.inProtocol(req), func(resp *kmsg.EndTxnResponse) error {
		if resp.ErrorCode == 0 && outcome == kgo.TryCommit && w.watchful {
			w.noteCommit()
		}
		if resp.ErrorCode == 0 && resp.Version > lastOldVersion[kmsg.EndTxn] && resp.ProducerID >= 0 {
			w.id, w.epoch = resp.ProducerID, resp.ProducerEpoch
			clear(w.sequences)
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	switch {
	case err != nil:
		return fmt.Errorf("end a transaction: %w", err)
	case unanswered:
		return errEndRetried
	case sound:
		w.stage = between
	}
	return nil
}
