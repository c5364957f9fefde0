package partition

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/edge/edge/internal/cluster/commit"
	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/state"
)

// Config describes one state partition. Plan, Partitions, Dir and Kafka are required.
type Config struct {
	Plan                  *plan.Plan
	Partition, Partitions int32
	// Plans finds the stored plan, which runs in place of Plan until a switch.
	Plans *Plans
	// Terms must be quick. Without it there are no cuts.
	Terms func() Terms
	// Checkpoints returns the latest of each partition that has one. It is asked
	// before a plan is applied outside a switch; see [owner.checkAlike].
	Checkpoints func(context.Context) ([]state.Checkpoint, error)
	// Dir holds the partition's file. A pipeline's partitions may share it.
	Dir string
	// An instance's partitions share Kafka, and Fetcher, which must use it.
	Kafka   *broker.Pool
	Fetcher *fetch.Fetcher
	// Snapshots may be nil: restores then replay the whole changelog.
	Snapshots *snapshot.Repository
	Formats   *format.Env
	// Memory is this partition's budget in bytes, 64 MiB by default.
	Memory int
	// CommitInterval is 200 ms by default, and never under Partitions × min(Partitions, 64) / 2 ms.
	CommitInterval time.Duration
	// SnapshotInterval is the longest that a change waits for a snapshot, 5 minutes by default.
	SnapshotInterval time.Duration
	// SilentBucket says that the instance is still waiting to hear whether this is a first run.
	SilentBucket func() bool
	// AcceptLoss goes on past a recreated topic or records lost to retention.
	AcceptLoss bool
	// StillOurs is asked before each fencing, and again soon after a no. It keeps
	// an instance that has lost the partition from disturbing the new owner.
	StillOurs func(context.Context) bool
	// OnChange is called when the state, the edition or Warm changes. It must not block.
	OnChange func()
	// OnFailure is called with each error that reopens the partition, or is its disk's. It must not block.
	OnFailure func(error)
	Log       *slog.Logger

	// AtStep, for tests, is called at each step. It may block to pause the
	// partition there, or return an error to fail the step.
	AtStep func(Step) error

	trimInterval, stallTimeout, slowCommit, holdLimit time.Duration
}

// Step names a point between two effects, where a crash is worth testing.
type Step string

// The steps of a restore, a commit, a cut and a snapshot, in order.
const (
	StepDownloaded Step = restore.Downloaded
	StepLoaded     Step = restore.Loaded
	StepFenced     Step = "fenced"   // the old owner is out; the tail is unread
	StepRestored   Step = "restored" // the file is at the last checkpoint

	StepFrozen    Step = commit.Frozen
	StepProduced  Step = commit.Produced
	StepCommitted Step = commit.Committed
	StepApplied   Step = commit.Applied

	StepMarked  Step = "marked"  // a marker of a cut is committed
	StepReached Step = "reached" // all markers are in; the cut's checkpoint is not sent
	StepDecided Step = "decided" // a switch is decided; this partition has yet to make it

	StepImaged Step = "imaged" // the file is frozen; nothing is uploaded
	StepSaved  Step = "saved"  // the manifest is written; nothing is pruned
)

func (c Config) withDefaults() Config {
	// Every partition may write to every inbox, so transaction markers grow as the square.
	// A job that needs more than 64 partitions has the brokers to take more of them.
	floor := time.Duration(c.Partitions*min(c.Partitions, 64)) * time.Millisecond / 2
	c.CommitInterval = max(cmp.Or(c.CommitInterval, 200*time.Millisecond), floor)
	c.SnapshotInterval = cmp.Or(c.SnapshotInterval, 5*time.Minute)
	c.trimInterval = cmp.Or(c.trimInterval, time.Minute)
	c.stallTimeout = cmp.Or(c.stallTimeout, 15*time.Second)
	c.holdLimit = cmp.Or(c.holdLimit, 10*time.Minute)
	c.slowCommit = cmp.Or(c.slowCommit, txn.Timeout)
	if c.StillOurs == nil {
		c.StillOurs = func(context.Context) bool { return true }
	}
	if c.Plans == nil {
		c.Plans = NewPlans(c.Plan)
	}
	if c.Fetcher == nil {
		c.Fetcher = fetch.NewFetcher(c.Kafka)
	}
	if c.Terms == nil {
		c.Terms = func() Terms { return Terms{} }
	}
	if c.OnChange == nil {
		c.OnChange = func() {}
	}
	if c.OnFailure == nil {
		c.OnFailure = func(error) {}
	}
	if c.AtStep == nil {
		c.AtStep = func(Step) error { return nil }
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	return c
}

// SetMemory changes [Config.Memory]. The partition follows it within a second or so.
func (p *Partition) SetMemory(bytes int) { p.memory.Store(int64(cmp.Or(bytes, 64<<20))) }

// maxBatchMemory keeps a transaction well within its timeout, however large the budget.
const maxBatchMemory = 64 << 20

// The budget covers two batches (one open, one in flight), the store, and the
// fetches with the records encoded for sending.
func (p *Partition) batchMemory() int  { return int(min(p.memory.Load()/5, maxBatchMemory)) }
func (p *Partition) replayMemory() int { return 2 * p.batchMemory() }
func (p *Partition) storeMemory() int  { return int(p.memory.Load() * 2 / 5) }
func (p *Partition) fetchBytes() int   { return int(min(max(p.memory.Load()/64, 128<<10), 4<<20)) }

// reads reports whether this state partition reads partition i of the source topics.
func (c *Config) reads(i int32) bool { return i%c.Partitions == c.Partition }

func (p *Partition) newReader(ctx context.Context, cursors []*fetch.Cursor, topics ...string) *fetch.Reader {
	return p.cfg.Fetcher.NewReader(ctx, p.log, p.fetchBytes(), cursors, topics...)
}
