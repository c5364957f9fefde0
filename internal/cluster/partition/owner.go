package partition

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edge/edge/internal/cluster/commit"
	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/internal/lang/wire"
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

	read, outputs []string // the topics in use
	feeds         feeds
	sources       []*source
	inbox         *fetch.Cursor
	cursors       []*fetch.Cursor // the sources', then the inbox
	newInbox      bool            // no checkpoint knows it
	lossAccepted  bool            // of the changelog
	warned        time.Time
	drain         drain

	subscriptions
	schedule
	cutting
	switching
}

// own runs a term, from a restored file until the role changes or something fails.
func (p *Partition) own(w *txn.Producer, logEnd int64, t *term) error {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	c := p.cfg.Kafka.Client
	o := &owner{Partition: p, cluster: c, committer: commit.Committer{
		Partition: p.cfg.Partition, Changelog: p.cfg.Plan.Changelog(), Shuffle: p.cfg.Plan.Shuffle(),
		Producer: w, Store: p.file, LogEnd: logEnd, AcceptLoss: p.cfg.AcceptLoss, AtStep: p.atStep,
	}}
	defer o.closeReader()
	defer o.feeds.close()
	if err := o.prepare(ctx); err != nil {
		return err
	}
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
		p.background.Go(func() { p.scheduleSnapshots(ctx.Done(), f, t) })
	}
	p.background.Go(func() { p.trimInbox(ctx, c) })
	p.update(func(s *Status) { p.serving, s.Err = true, p.refusal })
	base := p.Status().Restore
	p.log.Info("partition running", "from", base.From, "replayed", base.Replayed)

	if err := o.loop(ctx); err != nil {
		return err
	}
	if p.series != nil && !o.cut.Resting() {
		p.background.Go(func() { _ = p.save(p.ctx, f, t.writer, false) }) // counted and logged
	}
	return nil
}

// loop returns nil after the term's last commit.
func (o *owner) loop(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for o.goesOn(ctx) {
		if err := o.disk.Tend(); err != nil {
			return err
		}
		if o.flight == nil {
			if err := o.disk.Scrub(); err != nil {
				return err
			}
		}
		o.engine.SetMemory(o.commitMemory())
		o.reader.Bytes = o.fetchBytes()
		now := time.Now()
		if err := o.tendCut(now); err != nil {
			return err
		}
		o.setNow(now)
		if err := o.steer(ctx, now); err != nil {
			return err
		}
		var fed <-chan *fetch.Response
		var spare chan<- struct{}
		if !o.paused() {
			o.steerFeeds(now)
			fed, spare = o.feeds.next()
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
		errands := o.term.errands
		if o.cut.Paused() {
			errands = nil
		}
		select {
		case e := <-errands:
			err = e.do(ctx, o)
			e.done <- err
		case <-ctx.Done():
			err = ctx.Err()
		case <-o.wake:
		case <-timer.C:
		case <-landed:
			err = o.land()
		case resp := <-o.reader.Responses:
			err = o.accept(ctx, resp)
		case o.feeds.fetched = <-fed:
		case spare <- struct{}{}:
			err = fetch.OnSpare(func() error { return o.acceptFeeds(ctx) })
		}
		if errors.Is(err, errDecided) {
			err = o.obey(ctx)
		}
		if err != nil {
			return err
		}
	}
	if o.cut.Resting() && o.cut.Still() {
		return o.land()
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
	if err := o.checkPatterns(resp.Existing); err != nil {
		return err
	}
	if topic, ok := o.changed(resp.Topics); ok {
		return fmt.Errorf("%w: %q has new partitions, or was recreated", broker.ErrTopicsChanged, topic)
	}
	if err := o.checkMarkers(ctx, resp.Topics); err != nil {
		return err
	}
	o.setNow(now)
	for _, ch := range chunks {
		c := ch.Cursor
		switch {
		case c == o.inbox:
			err = o.readInbox(ctx, ch)
		case o.paused():
			c.SeekAfter(c.Next, c.Epoch) // to be fetched again
		default:
			o.feeds.lead(c)
			from := c.Next
			err = o.decoder.Each(ch, func(r *fetch.Record) error { return o.process(ctx, c.Topic, r) })
			o.live = o.live || o.dirty && c.Next > from
			// Behind an open transaction the cursor stays short of the high watermark.
			if err == nil && c.Next >= ch.HighWatermark {
				o.caughtUp(c.Topic, c.Partition, resp.Asked)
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
func (o *owner) process(ctx context.Context, input string, r *fetch.Record) error {
	if o.engine.Full() {
		if err := o.makeRoom(ctx); err != nil {
			return err
		}
	}
	in := &o.input
	in.Topic, in.Partition, in.Offset, in.Timestamp = input, r.Partition, r.Offset, r.Timestamp
	in.Key, in.Value, in.Headers, in.Unread = r.Key, r.Value, in.Headers[:0], r.Unread
	for _, h := range r.Headers {
		in.Headers = append(in.Headers, h)
	}
	if err := o.processInput(in); err != nil {
		return err
	}
	o.dirty = true
	return o.passOn(in)
}

func (o *owner) processInput(in *engine.Input) error {
	err := o.engine.Process(in)
	for err != nil && format.Supply(err) {
		err = o.engine.Process(in)
	}
	return err
}

func (o *owner) readInbox(ctx context.Context, ch fetch.Chunk) error {
	w := &o.weights
	from, taken := o.inbox.Next, w.taken
	if err := o.decoder.Each(ch, func(r *fetch.Record) error { return o.receive(ctx, r) }); err != nil {
		return err
	}
	if offsets := o.inbox.Next - from; offsets > 0 {
		w.perOffset = (w.taken - taken + offsets - 1) / offsets
	}
	return o.passCut(ctx)
}

func (o *owner) receive(ctx context.Context, r *fetch.Record) error {
	if err := o.passCut(ctx); err != nil {
		return err
	}
	ours, err := o.admit(r)
	if err != nil || ours && len(r.Value) == 0 { // a greeting says nothing more
		return err
	}
	if !ours {
		o.dirty = true
		return nil
	}
	if signal, err := cut.Decode(r.Value); err != nil {
		return broker.Stopf("cannot read a record of %s: %w", r.Topic, err)
	} else if signal != nil {
		return o.hear(signal)
	}
	frame, _ := wire.DecodeFrame(r.Value) // the engine reports a damaged one
	o.drain.packed = o.drain.packed || frame.Packed
	for {
		if err := o.makeRoom(ctx); err != nil {
			return err
		}
		err := o.engine.Receive(r.Value)
		o.dirty, o.heard = o.dirty || frame.Messages != "", true
		o.live = o.live || frame.Messages != "" && !o.engine.Shadows(frame.Edge)
		o.cut.Received()
		if !errors.Is(err, engine.ErrFull) {
			o.weights.take(r, o.engine.Stage(frame.Edge))
			return err
		}
	}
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
