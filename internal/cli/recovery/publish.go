package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/state"
)

// deliveryTimeout is how long brokers may be out of reach before the job gives up.
const deliveryTimeout = 2 * time.Minute

// publisher writes files to a new changelog and to the bucket. Each partition
// gets all its rows and then a first checkpoint, as if from one large commit.
// That needs no transaction, since nobody reads the changelog of a locked pipeline.
type publisher struct {
	*run
	id       broker.TopicID
	count    int32
	producer broker.Client
	advance  func(rows int) error
}

func (r *run) publish(ctx context.Context, files []*file, id broker.TopicID) error {
	r.say("Writing %s rows to %s, and to the bucket.", humanize.Comma(totalRows(files)), r.Plan.Changelog())
	limits, err := topics.MessageLimits(ctx, r.client, []string{r.Plan.Changelog()}, nil)
	if err != nil {
		return err
	}
	producer, err := broker.Dial(r.Kafka,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(min(limits[r.Plan.Changelog()].Bytes, topics.MaxMessageBytes)),
		kgo.MaxBufferedBytes(max(r.Memory/8, topics.MaxMessageBytes)),
		kgo.MaxBufferedRecords(min(max(r.Memory>>11, 1000), 50_000)),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.StopProducerOnDataLossDetected(),
	)
	if err != nil {
		return err
	}
	defer producer.Close()
	bar := progress.Rows(r.Out, "writing", totalRows(files))
	defer bar.Close()
	w := publisher{r, id, int32(len(files)), producer, bar.Add}
	if err := eachPartition(ctx, len(files), func(ctx context.Context, p int32) error { return w.partition(ctx, p, files[p]) }); err != nil {
		return err
	}
	return w.confirm(ctx, files)
}

func (w publisher) partition(ctx context.Context, p int32, f *file) error {
	c := &f.checkpoint
	c.Number, c.Time, c.Partitions, c.Records = 1, time.Now().UnixMilli(), w.count, int(f.rows)
	c.Changelog = state.Mark{TopicID: w.id.String(), Next: f.rows + 1}
	// A cut leaves nothing in an inbox, so the partition starts on the new one as in a first run.
	c.Topics, c.Cut = maps.Clone(c.Topics), nil
	delete(c.Topics, w.Plan.Shuffle())
	if err := f.Apply(&state.Batch{Checkpoint: *c}); err != nil {
		return err
	}
	image, err := f.Freeze()
	if err != nil {
		return err
	}
	defer image.Close()

	writer := w.Snapshots.Partition(w.Plan.Name, p).Writer(0)
	m := snapshot.Manifest{ChangelogID: c.Changelog.TopicID, Offset: c.Changelog.Next, Partitions: w.count, Scrubs: c.Erasures}
	g, both := errgroup.WithContext(ctx)
	g.Go(func() error { return w.produce(both, p, f) })
	g.Go(func() (err error) {
		m, err = writer.SaveChanges(both, image, m)
		return err
	})
	if err := g.Wait(); err != nil {
		return err
	}
	if err := w.AtStep(StepWritten); err != nil {
		return err
	}
	return writer.AddToCut(ctx, m, snapshot.CutPart{Checkpoint: *c, Plan: w.cut.Plan})
}

// produce returns once the brokers have all of a file.
func (w publisher) produce(ctx context.Context, p int32, f *file) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var pending sync.WaitGroup
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(broker.TopicError(err, "Write", w.Plan.Changelog()))
		}
		pending.Done()
	}
	topic, now := w.Plan.Changelog(), time.Now()
	send := func(key, value []byte) {
		pending.Add(1)
		w.producer.Produce(ctx, &kgo.Record{Topic: topic, Partition: p, Key: key, Value: value, Timestamp: now}, answered)
	}
	for _, table := range f.Tables() {
		for rows, err := range f.pages(ctx, table.Name) {
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			changelog.EncodeRows([]state.Change{{Table: table.Name, Rows: rows}}, send)
			_ = w.advance(len(rows)) // A bar is a courtesy.
		}
	}
	if err := changelog.Encode(&state.Batch{Checkpoint: f.checkpoint}, send); err != nil {
		return err
	}
	done := make(chan struct{})
	go func() {
		pending.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// confirm checks that the changelog holds these files' records and no others.
func (w publisher) confirm(ctx context.Context, files []*file) error {
	ends, err := topics.Offsets(ctx, w.Plan.Changelog(), w.admin.ListEndOffsets)
	if err != nil {
		return err
	}
	for p, f := range files {
		if end, want := ends[int32(p)], f.checkpoint.Changelog.Next; end != want {
			return fmt.Errorf("partition %d of %q has %d records, and should have %d: is something else writing to it?", p, w.Plan.Changelog(), end, want)
		}
	}
	now, _, err := topics.Find(ctx, w.client, w.Plan.Changelog())
	if err == nil && now.ID != w.id {
		return errors.New("the changelog was replaced meanwhile: is this command running elsewhere too?")
	}
	return err
}
