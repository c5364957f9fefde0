package partition

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/state"
)

// prepare opens the engine at the file's checkpoint, under the plan that is stored there.
func (o *owner) prepare(ctx context.Context) (err error) {
	o.checkpoint, o.weights = o.file.Store.Checkpoint(), weights{byStage: map[int]int64{}, perOffset: 1}
	if n := o.checkpoint.Partitions; n != 0 && n != o.cfg.Partitions {
		return broker.Stopf("the state was built with %d partitions, and topic %q now has %d: only `edge resize` may change that. Restore the state with `edge recover`, or start over with `edge reset`", n, o.cfg.Plan.Changelog(), o.cfg.Partitions)
	}
	if o.cut, err = cut.New(o.cfg.Partition, o.cfg.Partitions, o.checkpoint.Cut, time.Now()); err != nil {
		return broker.Stopf("%w", err)
	}
	if o.edition, err = o.storedEdition(o.checkpoint); err != nil {
		return err
	}
	o.lastCut = time.Now()
	if last := o.Status().Snapshot.Time; !last.IsZero() {
		o.lastCut = last
	}
	o.awaiting = o.wantsOwnFile()
	err = o.start(ctx)
	if is[*engine.StopError](err) && o.awaiting {
		o.log.Warn("cannot run the stored pipeline until the switch, so this one starts at once", "error", err)
		o.edition, o.awaiting = Edition{Plan: o.cfg.Plan}, false
		err = o.start(ctx)
	}
	if err != nil {
		return err
	}
	return o.adopt(o.edition)
}

func (o *owner) start(ctx context.Context) error {
	if err := o.checkStart(ctx); err != nil {
		return err
	}
	return o.open(ctx, o.checkpoint, nil)
}

// open makes the engine, the cursors and the reader for o.edition, from checkpoint
// c. At a switch, verdict is partition 0's.
func (o *owner) open(ctx context.Context, c state.Checkpoint, verdict *cut.Signal) error {
	watched, err := o.describe(ctx)
	if err != nil {
		return err
	}
	c.Topics = AllPositions(c)
	if err := o.openEngine(c, verdict); err != nil {
		return err
	}
	if o.engine.Attached() {
		c.Topics = attachFeeds(c.Topics)
	}
	if err := o.position(ctx, c); err != nil {
		return err
	}
	if err := o.openFeeds(ctx, c.Topics); err != nil {
		return err
	}
	o.keepFormer(c)
	o.engine.SetTopics(o.subscribed)
	for _, s := range o.sources {
		for _, c := range s.cursors {
			o.engine.AddPartition(c.Topic, c.Partition)
		}
	}
	for topic, at := range o.setAside {
		for partition := range at.Next {
			o.engine.AddPartition(topic, partition)
		}
	}
	o.closeReader()
	o.reader = o.newReader(ctx, o.cursors, watched...)
	o.reader.ListsTopics = o.hasPatterns()
	o.settled, o.published = o.appendNext(nil), nil
	return nil
}

func (o *owner) closeReader() {
	if o.reader != nil {
		o.reader.Close()
	}
}

// describe looks up the topics that the owner reads and writes, and returns their names.
func (o *owner) describe(ctx context.Context) ([]string, error) {
	p := o.edition.Plan
	read, outputs, err := o.topicsInUse(ctx)
	if err != nil {
		return nil, err
	}
	o.read, o.outputs = read, outputs
	written := append([]string{p.Changelog(), p.Shuffle(), p.Rejected()}, outputs...)
	watched := slices.Concat(written, read)
	if o.topics, err = o.cfg.Kafka.Describe(ctx, watched...); err != nil {
		return nil, err
	}
	lineage := o.topics[p.Changelog()].ID.String()
	if o.checkpoint.Number > 0 && o.checkpoint.Changelog.TopicID != lineage {
		return nil, fmt.Errorf("%w: %q was recreated", broker.ErrTopicsChanged, p.Changelog())
	}
	o.committer.Topics, o.committer.Lineage = o.topics, []byte(lineage)
	o.committer.Producer.Topics = o.topics
	o.committer.Producer.Limits, err = topics.MessageLimits(ctx, o.cluster, written, outputs)
	return watched, err
}

func (o *owner) openEngine(c state.Checkpoint, verdict *cut.Signal) (err error) {
	p := o.edition.Plan
	config := engine.Config{
		Plan: p, Former: o.edition.Former, Partition: o.cfg.Partition, Partitions: o.cfg.Partitions,
		Store: o.file.Store, Checkpoint: c, Formats: o.cfg.Formats,
		Now: time.Now().UnixMilli(), Memory: o.commitMemory(), OutputLimits: o.committer.Producer.RecordLimits(o.outputs),
	}
	if verdict != nil {
		config.Switch, config.Attach = verdict.Number, verdict.Ready
	}
	o.engine, err = engine.New(config)
	for format.Supply(err) {
		o.engine, err = engine.New(config)
	}
	return err
}
