package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/txn"
)

// mendMarkers ends what earlier owners' transactions have left open, as they ended
// elsewhere; see [txn.ErrUnmarked]. It returns nil only if there was nothing to end.
func (f *follower) mendMarkers(ctx context.Context) error {
	unmarked, err := f.findUnmarked(ctx)
	if err != nil || len(unmarked) == 0 {
		return err
	}
	ends := map[kgo.TransactionEndTry][]broker.Unmarked{}
	var doubtful []broker.Unmarked
	for _, u := range unmarked {
		switch outcome, sure := f.lastProducer.Outcome(u); {
		case sure:
			ends[outcome] = append(ends[outcome], u)
		case f.fileCommitted(u, unmarked):
			ends[kgo.TryCommit] = append(ends[kgo.TryCommit], u)
		default:
			doubtful = append(doubtful, u)
		}
	}
	if len(doubtful) > 0 {
		// A loss of state is the one to name, since it has another remedy.
		u := doubtful[max(slices.IndexFunc(doubtful, func(u broker.Unmarked) bool { return f.holdsState(u.Topic) }), 0)]
		loss := lostEnd(u) + ", and nothing says if it was committed"
		if !f.holdsState(u.Topic) && !f.cfg.AcceptLoss {
			return broker.Stopf("%s. Restart with --accept-data-loss to abort those records, which the topic's readers may then never get", loss)
		}
		if err := f.lose(u.Topic, loss, "abort those records"); err != nil {
			return err
		}
		ends[kgo.TryAbort] = append(ends[kgo.TryAbort], doubtful...)
	}

	outcome, as := kgo.TryCommit, "committed"
	if len(ends[outcome]) == 0 {
		outcome, as = kgo.TryAbort, "aborted"
	}
	u := ends[outcome][0]
	// A commit that is given up halfway becomes an abort, so Close must not cut it short.
	err = f.producer.Mark(f.ctx, outcome, ends[outcome])
	switch {
	case err == nil:
		return fmt.Errorf("%s; it is now marked as %s", lostEnd(u), as)
	case outcome == kgo.TryCommit:
		loss := fmt.Sprintf("%s, and committing it again failed (%v)", lostEnd(u), err)
		return cmp.Or(f.lose(u.Topic, loss, "go on, perhaps without those records"), err)
	}
	return err
}

// findUnmarked needs a leader for each partition of the topics that the owner may write.
func (f *follower) findUnmarked(ctx context.Context) ([]broker.Unmarked, error) {
	file := f.cfg.Plan
	topics := append([]string{file.Changelog(), file.Shuffle(), file.Rejected()}, file.OutputTopics()...)
	if e := f.Edition(); e.Plan != nil {
		for _, topic := range union(e.Plan.OutputTopics(), e.Served.Whole().OutputTopics()) {
			if slices.Contains(topics, topic) {
				continue
			}
			if _, err := f.cluster.Describe(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				topics = append(topics, topic)
			}
		}
	}
	survey, err := f.producer.Survey(ctx, topics...)
	for _, u := range survey.Unseen {
		// The owner must be able to read its state anyway, so that denial is a mistake or the end.
		if !u.Refused() || f.holdsState(u.Topic) && errors.Is(u.Err, kerr.TopicAuthorizationFailed) {
			return nil, u.Err
		}
	}
	// All partitions lack the same rights, so one speaks of that.
	if len(survey.Unseen) > 0 && (f.cfg.Partition == 0 || !broker.Denied(survey.Unseen[0].Err)) {
		f.log.Warn("going on without checking a topic for transactions that Kafka has left open", "error", survey.Unseen[0].Err)
	}
	return survey.Unmarked, err
}

func lostEnd(u broker.Unmarked) string {
	return fmt.Sprintf("Kafka has lost the end of a transaction at offset %d of partition %d of topic %q", u.First, u.Partition, u.Topic)
}

// fileCommitted reports whether u is of the changelog's last transaction, and the
// file has that one. It takes a batch only after Kafka has committed it.
func (f *follower) fileCommitted(u broker.Unmarked, all []broker.Unmarked) bool {
	return f.file.Store.Checkpoint().Changelog.Next == f.target && slices.ContainsFunc(all, func(log broker.Unmarked) bool {
		return log.Topic == f.cursor.Topic && log.Partition == f.cursor.Partition && log.Epoch == u.Epoch
	})
}

// checkMarkers has an owner with nothing to write reopen if its last commits are not marked.
func (o *owner) checkMarkers(ctx context.Context, now map[string]broker.Topic) error {
	if o.flight != nil || now == nil {
		return nil
	}
	if err := o.committer.Producer.CheckMarkers(ctx, now); errors.Is(err, txn.ErrUnmarked) {
		return err
	}
	return nil // After another failure, the next lookup asks again.
}
