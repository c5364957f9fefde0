package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/txn"
)

// mendMarkers ends what earlier owners' transactions have left open, as they ended
// elsewhere; see [txn.ErrUnmarked]. It returns nil only if there was nothing to end.
func (f *follower) mendMarkers(ctx context.Context) error {
	p := f.cfg.Plan
	unmarked, err := f.producer.Unmarked(ctx, append([]string{p.Changelog(), p.Shuffle(), p.Rejected()}, p.OutputTopics()...)...)
	if err != nil || len(unmarked) == 0 {
		return err
	}
	ends := map[kgo.TransactionEndTry][]broker.Unmarked{}
	for _, u := range unmarked {
		outcome, sure := f.lastProducer.Outcome(u)
		if !sure && f.fileCommitted(u, unmarked) {
			outcome = kgo.TryCommit
		} else if !sure {
			if err := f.lose(u.Topic, lostEnd(u)+", and nothing says if it was committed", "abort those records"); err != nil {
				return err
			}
			outcome = kgo.TryAbort
		}
		ends[outcome] = append(ends[outcome], u)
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
