// Package commit makes a batch durable: its outputs, frames, rows and checkpoint
// go to Kafka in one transaction, and only then into the partition's file.
package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/state"
)

// The steps of a commit at which [Committer.AtStep] is called.
const (
	Frozen    = "frozen"    // nothing of the batch is sent
	Produced  = "produced"  // all is sent; the transaction is open
	Committed = "committed" // Kafka has committed; the file lacks the batch
	Applied   = "applied"   // the file has the batch
)

// Store takes in the batches that Kafka has committed.
type Store interface{ Apply(*state.Batch) error }

// Committer commits one partition's batches, one at a time, for one term.
type Committer struct {
	Partition          int32
	Changelog, Shuffle string
	// Topics has every topic that a batch may write to.
	Topics   map[string]broker.Topic
	Producer *txn.Producer
	Store    Store
	// Lineage is the key of every inbox record: the id of the changelog that
	// accounts for it.
	Lineage []byte
	// LogEnd is where the restore found the changelog to end, or where the last commit left it.
	LogEnd     int64
	AcceptLoss bool
	AtStep     func(step string) error

	begun bool // the term has sent a commit
	turn  fetch.Turn
}

// largeCommit is from how many records on a commit is more work than waiting.
const largeCommit = 2000

// Commit writes b to Kafka in one transaction, and then to the file. It returns
// the checkpoint with its place in the changelog.
func (c *Committer) Commit(ctx context.Context, b state.Batch) (state.Checkpoint, error) {
	// Partitions that share a backlog commit at about the same moment. In turns,
	// they don't all need their buffers at once.
	if len(b.Sends)+b.Checkpoint.Records > largeCommit {
		c.turn.Keep()
		defer c.turn.End()
	}
	ctx, cancel := context.WithTimeout(ctx, txn.Timeout+broker.RequestTimeout)
	defer cancel()
	records, err := c.records(&b, time.Now().UnixMilli())
	if err != nil {
		return state.Checkpoint{}, err
	}
	var written map[txn.Partition]txn.Span
	send := func() (err error) {
		written, err = c.Producer.Send(ctx, records)
		if _, final := errors.AsType[broker.StopError](err); final {
			// Nobody will fence soon. If this fails, the transaction times out.
			_ = c.Producer.End(ctx, kgo.TryAbort)
		}
		return err
	}
	end := func() error {
		if err := c.followsOn(written[c.log()]); err != nil {
			return err
		}
		return c.Producer.End(ctx, kgo.TryCommit)
	}
	apply := func() error {
		b.Checkpoint.Changelog = state.Mark{TopicID: string(c.Lineage), Next: c.LogEnd}
		return c.Store.Apply(&b)
	}
	for _, step := range []struct {
		after string
		do    func() error
	}{{Frozen, send}, {Produced, end}, {Committed, apply}} {
		if err := c.AtStep(step.after); err != nil {
			return state.Checkpoint{}, err
		}
		if err := step.do(); err != nil {
			return state.Checkpoint{}, err
		}
	}
	return b.Checkpoint, c.AtStep(Applied)
}

// followsOn checks where a commit's changelog records have landed. A leader that
// was out of date may have hidden commits from the restore, and one that was
// elected uncleanly lacks some that this owner has made.
func (c *Committer) followsOn(written txn.Span) error {
	first := written.First
	switch {
	case first < 0 || written.Last < 0:
		return errors.New("the broker did not say where it put the changelog's records")
	case !c.begun && (first < c.LogEnd || first > c.LogEnd+1): // one offset is too few for a commit
		return fmt.Errorf("the changelog was read up to offset %d, but goes on at %d", c.LogEnd, first)
	case first < c.LogEnd && !c.AcceptLoss:
		return broker.Stopf("partition %d of topic %q was written up to offset %d, but goes on at %d: Kafka has lost commits. Restore the state with `edge recover`, restart with --accept-data-loss to continue, or start over with `edge reset`",
			c.Partition, c.Changelog, c.LogEnd, first)
	}
	c.begun, c.LogEnd = true, written.Last+1
	return nil
}

func (c *Committer) log() txn.Partition {
	return txn.Partition{Topic: c.Changelog, Number: c.Partition}
}
