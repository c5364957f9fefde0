package partition

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

// committer makes batches durable, one at a time, beside the owner's goroutine.
type committer struct {
	cfg      *Config
	producer *producer
	file     *file
	topics   map[string]topicInfo
	// lineage is the key of every inbox record: the id of the changelog that
	// accounts for it.
	lineage []byte
	begun   bool // the term has sent a commit
	turn    turn
}

// largeCommit is from how many records on a commit is more work than waiting.
const largeCommit = 2000

// commit writes b to Kafka in one transaction, and then to the file. It returns
// the checkpoint with its place in the changelog.
func (c *committer) commit(ctx context.Context, b state.Batch) (state.Checkpoint, error) {
	// Partitions that share a backlog commit at about the same moment. In turns,
	// they don't all need their buffers at once.
	if len(b.Sends)+b.Checkpoint.Records > largeCommit {
		c.turn.keep()
		defer c.turn.end()
	}
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout+requestTimeout)
	defer cancel()
	records, err := c.records(&b)
	if err != nil {
		return state.Checkpoint{}, err
	}
	send := func() error {
		err := c.producer.send(ctx, records)
		if mustStop(err) {
			// Nobody will fence soon. If this fails, the transaction times out.
			_ = c.producer.end(ctx, kgo.TryAbort)
		}
		return err
	}
	end := func() error {
		if err := c.followsOn(records[len(b.Sends):]); err != nil {
			return err
		}
		return c.producer.end(ctx, kgo.TryCommit)
	}
	apply := func() error {
		b.Checkpoint.Changelog = state.Mark{TopicID: string(c.lineage), Next: records[len(records)-1].Offset + 1}
		return c.file.apply(&b)
	}
	for _, step := range []struct {
		after Step
		do    func() error
	}{{StepFrozen, send}, {StepProduced, end}, {StepCommitted, apply}} {
		if err := c.cfg.AtStep(step.after); err != nil {
			return state.Checkpoint{}, err
		}
		if err := step.do(); err != nil {
			return state.Checkpoint{}, err
		}
	}
	return b.Checkpoint, c.cfg.AtStep(StepApplied)
}

// followsOn checks where a commit's changelog records have landed. A leader that
// was out of date may have hidden commits from the restore, and one that was
// elected uncleanly lacks some that this owner has made.
func (c *committer) followsOn(written []kgo.Record) error {
	w, first := c.producer, written[0].Offset
	switch {
	case first < 0:
		return errors.New("the broker did not say where it put the changelog's records")
	case !c.begun && (first < w.logEnd || first > w.logEnd+1): // one offset is too few for a commit
		return fmt.Errorf("the changelog was read up to offset %d, but goes on at %d", w.logEnd, first)
	case first < w.logEnd && !c.cfg.AcceptLoss:
		return stopf("partition %d of topic %q was written up to offset %d, but goes on at %d: Kafka has lost commits. Restart with --accept-data-loss to go on, or start over with `edge reset`",
			c.cfg.Partition, c.cfg.Plan.Changelog(), w.logEnd, first)
	}
	c.begun, w.logEnd = true, written[len(written)-1].Offset+1
	return nil
}

// records returns all that b writes, the checkpoint last.
func (c *committer) records(b *state.Batch) ([]kgo.Record, error) {
	now := time.Now()
	shuffle, log := c.cfg.Plan.Shuffle(), c.cfg.Plan.Changelog()
	records := make([]kgo.Record, 0, len(b.Sends)+b.Checkpoint.Records+1)
	for i := range b.Sends {
		s := &b.Sends[i]
		r := kgo.Record{Topic: s.Topic, Partition: s.Partition, Key: s.Key, Value: s.Value, Timestamp: now}
		if s.Topic == shuffle {
			r.Key = c.lineage
		} else if s.Partition == state.ByKey {
			r.Partition = c.place(s)
		}
		// Brokers refuse times before 1970, and by default those over an hour ahead.
		if s.Time > 0 && s.Time < now.UnixMilli() {
			r.Timestamp = time.UnixMilli(s.Time)
		}
		records = append(records, r)
	}
	err := changelog.Encode(b, func(key, value []byte) {
		records = append(records, kgo.Record{Topic: log, Partition: c.cfg.Partition, Key: key, Value: value, Timestamp: now})
	})
	return records, err
}

func (c *committer) place(s *state.Send) int32 {
	n := int32(len(c.topics[s.Topic].leaders))
	if s.PartitionKey == nil {
		return c.cfg.Partition % n
	}
	return routing.PartitionOf(string(s.PartitionKey), n)
}
