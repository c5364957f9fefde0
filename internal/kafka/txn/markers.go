package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
)

// A coordinator ends a transaction by writing a marker to each of its partitions.
// Kafka 4.4 passes over those that have no leader just then (KAFKA-20734). The
// records there hold up every reader, and then share the fate of this id's next
// transaction: aborted ones count twice, or committed ones vanish.
//
// So a producer looks for such records before it writes, and after a change of
// leader. That takes the modern protocol, where each transaction has its own epoch.

// ErrUnmarked says that committed records have no marker, though their leader has changed.
var ErrUnmarked = errors.New("a leader has changed, and lacks the marker of a commit")

// commit is a producer's last in one partition.
type commit struct {
	next        int64 // the offset after it
	epoch       int16
	leaderEpoch int32 // the latest at which nothing was amiss
}

// noteCommit must come before the epoch moves on.
func (w *Producer) noteCommit() {
	for p, span := range w.written {
		w.commits[p] = commit{span.Last + 1, w.epoch, max(w.commits[p].leaderEpoch, w.Topics[p.Topic].Leaders[p.Number].Epoch)}
	}
}

// Survey finds what this id has left open in the topics, but for a successor's records.
func (w *Producer) Survey(ctx context.Context, topics ...string) (broker.Survey, error) {
	if !w.watchful || w.epoch == 0 {
		return broker.Survey{}, nil
	}
	all, err := w.pool.Survey(ctx, topics...)
	ours := broker.Survey{Unseen: all.Unseen}
	for _, u := range all.Unmarked {
		if u.ProducerID == w.id && u.Epoch <= w.epoch {
			ours.Unmarked = append(ours.Unmarked, u)
		}
	}
	return ours, err
}

// CheckMarkers returns [ErrUnmarked] if a partition that has a new leader lacks the
// marker of w's last commit there. It asks nothing while leaders stay.
func (w *Producer) CheckMarkers(ctx context.Context, now map[string]broker.Topic) error {
	moved := map[Partition]int32{}
	for p, c := range w.commits {
		leaders := now[p.Topic].Leaders
		if int(p.Number) < len(leaders) && leaders[p.Number].Address != "" && leaders[p.Number].Epoch > c.leaderEpoch {
			moved[p] = leaders[p.Number].Epoch
		}
	}
	if len(moved) == 0 {
		return nil
	}
	written := map[string]bool{}
	for p := range w.commits {
		if _, inUse := w.Topics[p.Topic]; inUse {
			written[p.Topic] = true
		}
	}
	survey, err := w.Survey(ctx, slices.Collect(maps.Keys(written))...)
	for _, u := range survey.Unseen {
		if _, ok := moved[Partition{u.Topic, u.Partition}]; ok && !u.Refused() {
			err = u.Err
		}
	}
	for _, u := range survey.Unmarked {
		p := Partition{u.Topic, u.Partition}
		if u.First >= w.commits[p].next {
			continue // the open transaction's own
		}
		if u.Epoch == w.epoch {
			return nil // The open transaction has joined committed records, and only its commit can save them.
		}
		if _, ok := moved[p]; ok {
			err = fmt.Errorf("partition %d of topic %q: %w", u.Partition, u.Topic, ErrUnmarked)
		}
	}
	if err != nil {
		return err
	}
	for p, epoch := range moved {
		c := w.commits[p]
		c.leaderEpoch = epoch
		w.commits[p] = c
	}
	return nil
}

// Outcome says how the records' transaction ended, if w wrote them and is sure. w may be closed.
func (w *Producer) Outcome(u broker.Unmarked) (outcome kgo.TransactionEndTry, sure bool) {
	if w == nil || u.ProducerID != w.id {
		return kgo.TryAbort, false
	}
	last := w.commits[Partition{u.Topic, u.Partition}]
	if u.First < last.next {
		return kgo.TryCommit, u.Epoch == last.epoch
	}
	return kgo.TryAbort, u.Epoch == w.epoch && (w.stage == partial || w.stage == whole)
}

// Mark has the missing markers written, by a transaction without records. It is w's
// last act. If that transaction is begun and never ended, Kafka aborts the records.
// Writing the markers directly would take rights over the whole cluster.
func (w *Producer) Mark(ctx context.Context, outcome kgo.TransactionEndTry, unmarked []broker.Unmarked) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout+broker.RequestTimeout)
	defer cancel()
	var queues []*queue
	for _, u := range unmarked {
		queues = append(queues, &queue{Partition: Partition{u.Topic, u.Partition}})
	}
	slices.SortFunc(queues, func(a, b *queue) int { return cmp.Compare(a.Topic, b.Topic) })
	w.modern, w.stage = false, whole // only the old protocol adds a partition without writing to it
	if err := w.addPartitions(ctx, queues); err != nil {
		return err
	}
	if err := w.End(ctx, outcome); !errors.Is(err, errEndRetried) {
		return err
	}
	return nil
}
