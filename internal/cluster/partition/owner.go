package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/commit"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/kafka/txn"
)

// owner feeds the engine and commits its batches, for one term. All of it
// belongs to one goroutine.
type owner struct {
	*Partition
	cluster   broker.Client
	topics    map[string]broker.Topic // as at open
	engine    *engine.Engine
	reader    *fetch.Reader
	decoder   fetch.Decoder
	input     engine.Input
	committer commit.Committer

	sources      []*source
	inbox        *fetch.Cursor
	cursors      []*fetch.Cursor // the sources', then the inbox
	newInbox     bool            // no checkpoint knows it
	lossAccepted bool            // of the changelog
	warned       time.Time

	schedule
}

// own runs a term, from a restored file until the role changes or something fails.
func (p *Partition) own(w *txn.Producer, logEnd int64, t *term) error {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	c, err := broker.Dial(p.cfg.Kafka)
	if err != nil {
		return err
	}
	defer c.Close()
	o := &owner{Partition: p, cluster: c}
	if err := o.prepare(ctx, w, logEnd); err != nil {
		return err
	}
	defer o.reader.Close()
	defer func() {
		// The next term must not meet a batch on its way into the file.
		cancel()
		if o.flight != nil {
			<-o.flight.done
		}
	}()

	// The first commit pins the topics' ids and offsets, and shows that the fence
	// holds. Its offset is the term's number, which no other term can have.
	o.dirty = true
	if err := o.flush(ctx); err != nil {
		return err
	}
	f := p.file
	if p.series != nil {
		t.writer = p.series.Writer(o.checkpoint.Changelog.Next)
		p.background.Go(func() { p.scheduleSnapshots(ctx.Done(), f, t.writer) })
	}
	p.background.Go(func() { p.trimInbox(ctx, c) })
	p.update(func(s *Status) { p.serving, s.Err = true, nil })
	base := p.Status().Restore
	p.log.Info("partition running", "from", base.From, "replayed", base.Replayed)

	if err := o.loop(ctx); err != nil {
		return err
	}
	if p.series != nil {
		p.background.Go(func() { _ = p.save(p.ctx, f, t.writer, false) }) // counted and logged
	}
	return nil
}

func (o *owner) prepare(ctx context.Context, w *txn.Producer, logEnd int64) (err error) {
	plan := o.cfg.Plan
	o.checkpoint = o.file.Store.Checkpoint()
	if n := o.checkpoint.Partitions; n != 0 && n != o.cfg.Partitions {
		return broker.Stopf("the state was built with %d partitions, and topic %q now has %d: keys cannot move. Start over with `edge reset`", n, plan.Changelog(), o.cfg.Partitions)
	}
	written := append([]string{plan.Changelog(), plan.Shuffle(), plan.Rejected()}, plan.OutputTopics()...)
	watched := slices.Concat(written, plan.Topics())
	if o.topics, err = o.cluster.Describe(ctx, watched...); err != nil {
		return err
	}
	lineage := o.topics[plan.Changelog()].ID.String()
	if o.checkpoint.Number > 0 && o.checkpoint.Changelog.TopicID != lineage {
		return fmt.Errorf("%w: %q was recreated", broker.ErrTopicsChanged, plan.Changelog())
	}
	if w.Limits, err = topics.MessageLimits(ctx, o.cluster, written, plan.OutputTopics()); err != nil {
		return err
	}
	o.committer = commit.Committer{
		Partition: o.cfg.Partition, Changelog: plan.Changelog(), Shuffle: plan.Shuffle(), Topics: o.topics,
		Producer: w, Store: o.file, Lineage: []byte(lineage), LogEnd: logEnd, AcceptLoss: o.cfg.AcceptLoss, AtStep: o.atStep,
	}

	config := engine.Config{
		Plan: plan, Partition: o.cfg.Partition, Partitions: o.cfg.Partitions,
		Store: o.file.Store, Checkpoint: o.checkpoint, Formats: o.cfg.Formats,
		Now: time.Now().UnixMilli(), Memory: o.commitMemory(), OutputLimits: w.RecordLimits(plan.OutputTopics()),
	}
	o.engine, err = engine.New(config)
	for format.Supply(err) {
		o.engine, err = engine.New(config)
	}
	if err != nil {
		return err
	}
	if err := o.position(ctx, o.checkpoint); err != nil {
		return err
	}
	for _, s := range o.sources {
		for _, c := range s.cursors {
			o.engine.AddPartition(c.Topic, c.Partition)
		}
	}
	o.reader = o.newReader(ctx, o.cluster, o.cursors, watched...)
	return nil
}

// loop returns nil after the term's last commit.
func (o *owner) loop(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !o.term.resigned.Load() {
		if err := o.disk.Tend(); err != nil {
			return err
		}
		o.engine.SetMemory(o.commitMemory())
		o.reader.Bytes = o.fetchBytes()
		now := time.Now()
		o.engine.SetNow(now.UnixMilli())
		if err := o.steer(ctx, now); err != nil {
			return err
		}
		wait, err := o.commitIfDue(ctx, now)
		if err != nil {
			return err
		}
		o.reader.Request(now)
		o.publish()
		timer.Reset(wait)

		var landed <-chan struct{}
		if o.flight != nil {
			landed = o.flight.done
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-o.wake:
		case <-timer.C:
		case <-landed:
			err = o.land()
		case resp := <-o.reader.Responses:
			err = o.accept(ctx, resp)
		}
		if err != nil {
			return err
		}
	}
	o.dirty = o.dirty || o.passedMarkers()
	return o.flush(ctx)
}

func (o *owner) accept(ctx context.Context, resp *fetch.Response) error {
	now := time.Now()
	chunks, err := o.reader.Accept(resp, now)
	if lost, ok := errors.AsType[fetch.TruncatedError](err); ok {
		return o.rewind(lost)
	} else if err != nil {
		return err
	}
	if topic, ok := o.changed(resp.Topics); ok {
		return fmt.Errorf("%w: %q has new partitions, or was recreated", broker.ErrTopicsChanged, topic)
	}
	o.engine.SetNow(now.UnixMilli())
	for _, ch := range chunks {
		c := ch.Cursor
		if c == o.inbox {
			err = o.decoder.Each(ch, func(r *fetch.Record) error { return o.receive(ctx, r) })
		} else {
			err = o.decoder.Each(ch, func(r *fetch.Record) error { return o.process(ctx, r) })
			// Behind an open transaction the cursor stays short of the high watermark.
			if err == nil && c.Next >= ch.HighWatermark {
				o.engine.CaughtUp(c.Topic, c.Partition, resp.Asked.UnixMilli())
			}
		}
		if errors.Is(err, format.ErrUnavailable) && c != o.inbox {
			o.postpone(c, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// process is the hot path.
func (o *owner) process(ctx context.Context, r *fetch.Record) error {
	if o.engine.Full() {
		if err := o.makeRoom(ctx); err != nil {
			return err
		}
	}
	in := &o.input
	in.Topic, in.Partition, in.Offset, in.Timestamp = r.Topic, r.Partition, r.Offset, r.Timestamp
	in.Key, in.Value, in.Headers = r.Key, r.Value, in.Headers[:0]
	for _, h := range r.Headers {
		in.Headers = append(in.Headers, h)
	}
	err := o.engine.Process(in)
	for err != nil && format.Supply(err) {
		err = o.engine.Process(in)
	}
	if err != nil {
		return err
	}
	o.dirty = true
	return nil
}

func (o *owner) receive(ctx context.Context, r *fetch.Record) error {
	ours, err := o.admit(r)
	if err != nil || ours && len(r.Value) == 0 { // a greeting says nothing more
		return err
	}
	if o.engine.Full() {
		if err := o.makeRoom(ctx); err != nil {
			return err
		}
	}
	if ours {
		err = o.engine.Receive(r.Value)
	}
	for errors.Is(err, engine.ErrFull) {
		if err := o.makeRoom(ctx); err != nil {
			return err
		}
		err = o.engine.Receive(r.Value)
	}
	o.dirty = true // afterwards, as a commit may have come in between
	return err
}

// postpone has the rest of c's topic fetched again a little later. Other inputs go on.
func (o *owner) postpone(c *fetch.Cursor, why error) {
	now := time.Now()
	c.SeekAfter(c.Next, c.Epoch)
	for _, s := range o.sources {
		if s.topic == c.Topic {
			s.retryAt = now.Add(time.Second)
		}
	}
	if now.Sub(o.warned) > 30*time.Second {
		o.warned = now
		o.log.Warn("waiting to decode a record", "topic", c.Topic, "offset", c.Next, "error", why)
	}
}
