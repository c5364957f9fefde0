package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

// lastOldVersion is by request. A broker takes any later one to mean the modern protocol.
var lastOldVersion = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.AddPartitionsToTxn: 3, kmsg.EndTxn: 4}

type capped struct {
	kmsg.Request
	version int16
}

func (c capped) MaxVersion() int16 { return c.version }

func (w *Producer) inProtocol(req kmsg.Request) kmsg.Request {
	if w.modern {
		return req
	}
	return capped{req, lastOldVersion[kmsg.Key(req.Key())]}
}

// initialise chooses the protocol, and gets a new epoch.
func (w *Producer) initialise(ctx context.Context) error {
	versions := kmsg.NewPtrApiVersionsRequest()
	versions.ClientSoftwareName, versions.ClientSoftwareVersion = "edge", "1"
	_, err := coordinate(ctx, w, capped{versions, 3}, func(resp *kmsg.ApiVersionsResponse) error {
		w.modern = resp.FinalizedFeaturesEpoch >= 0 && slices.ContainsFunc(resp.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
		})
		// A proxy may pass the feature on, and not the versions.
		for _, k := range resp.ApiKeys {
			if key := kmsg.Key(k.ApiKey); (key == kmsg.Produce || key == kmsg.EndTxn) && k.MaxVersion <= lastOldVersion[key] {
				w.modern = false
			}
		}
		w.watchful = w.modern && slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
			return kmsg.Key(k.ApiKey) == kmsg.DescribeProducers
		})
		return nil // An error code comes with no features.
	})
	if err != nil {
		return err
	}
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &w.name, int32(Timeout.Milliseconds())
	_, err = coordinate(ctx, w, req, func(resp *kmsg.InitProducerIDResponse) error {
		w.id, w.epoch = resp.ProducerID, resp.ProducerEpoch
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return err
}

// addPartitions tells the coordinator where the transaction's markers must go.
func (w *Producer) addPartitions(ctx context.Context, queues []*queue) error {
	req := kmsg.NewPtrAddPartitionsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.name, w.id, w.epoch
	for _, q := range queues {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != q.Topic {
			req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: q.Topic})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, q.Number)
	}
	_, err := coordinate(ctx, w, w.inProtocol(req), func(resp *kmsg.AddPartitionsToTxnResponse) error {
		added := 0
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				switch err := kerr.ErrorForCode(p.ErrorCode); {
				case err == nil:
					added++
				case !errors.Is(err, kerr.OperationNotAttempted): // which is for another's fault
					return w.writeError(err, t.Topic)
				}
			}
		}
		if added < len(queues) {
			return fmt.Errorf("the coordinator took %d of %d partitions: %w", added, len(queues), kerr.OperationNotAttempted)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	return nil
}

// coordinate sends a request to the coordinator until read finds no passing fault
// in the response. It reports whether a copy may still be on its way.
func coordinate[R kmsg.Response](ctx context.Context, w *Producer, req kmsg.Request, read func(R) error) (unanswered bool, _ error) {
	// A cut or a fresh query commits again while the last markers are being written.
	retry := retrier{first: 4 * time.Millisecond}
	for {
		err := w.findCoordinator(ctx)
		if err == nil {
			var resp kmsg.Response
			if resp, err = w.pool.Ask(ctx, w.coordinator, req); err == nil {
				err = read(resp.(R))
			} else if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "dial" {
				unanswered = true
			}
		}
		if err == nil {
			return unanswered, nil
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) {
			w.coordinator = ""
		}
		if err := retry.after(ctx, err); err != nil {
			return unanswered, err
		}
	}
}

func (w *Producer) findCoordinator(ctx context.Context) error {
	if w.coordinator != "" {
		return nil
	}
	found, ok := w.pool.Admin().FindTxnCoordinators(ctx, w.name)[w.name]
	if !ok || found.Err != nil {
		return cmp.Or(found.Err, error(kerr.CoordinatorNotAvailable))
	}
	w.coordinator = broker.Address(found.Host, found.Port)
	return nil
}

func (w *Producer) idError(err error) error {
	if broker.Denied(err) {
		return fmt.Errorf("this Kafka user needs the right Write on transactional id %q (%w); `edge check` lists all that the pipeline needs", w.name, err)
	}
	return fmt.Errorf("transactional id %q: %w", w.name, err)
}

func (w *Producer) writeError(err error, topic string) error {
	if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return w.idError(err)
	}
	return broker.TopicError(err, "Write", topic)
}

// passing reports whether the same request may yet succeed.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable && refusal != kerr.CorruptMessage || refusal == kerr.ConcurrentTransactions
	}
	return !broker.IsAny(err, kgo.ErrClientClosed, broker.ErrTopicsChanged, ErrUnmarked)
}

// retrier paces the attempts at one thing.
type retrier struct {
	first             time.Duration // of the pauses, which double
	failures, unknown int
}

const longestPause = 500 * time.Millisecond

// maxUnknown is how often brokers may deny that a topic exists. They hear of a new one a moment apart.
const maxUnknown = 10

// after waits until the next attempt, or returns why there is none.
func (r *retrier) after(ctx context.Context, err error) error {
	if broker.IsAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
		r.unknown++
	}
	if !passing(err) || r.unknown > maxUnknown {
		return err
	}
	pause := r.first << min(r.failures, 8)
	r.failures++
	broker.Sleep(ctx, min(pause, longestPause))
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w, after: %w", ctx.Err(), err)
	} else if ctx.Err() != nil {
		return err
	}
	return nil
}
