package partition

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/state"
)

const (
	// quietInterval is how often an engine with no input may act on the clock.
	quietInterval = time.Second
	// While more than behindLag offsets are unread, commits are up to behindInterval
	// apart: nobody has fresh answers anyway, and hot rows are written less often.
	behindLag      = 50_000
	behindInterval = 1500 * time.Millisecond
	// newsSlack is how long progress that is due waits for a commit that is coming anyway.
	newsSlack = 200 * time.Millisecond
	// markerInterval is how long a checkpoint may stay short of a source's last
	// markers. If retention took them first, a restart could not tell them from records.
	markerInterval = 10 * time.Minute
)

// schedule is what an owner knows of its commits.
type schedule struct {
	checkpoint  state.Checkpoint // the last committed
	flight      *flight
	dirty       bool // data records were consumed since the last freeze
	live        bool // some of them by live nodes, and not just for a backfill
	heard       bool // frames were, which may have held only progress
	lingering   bool // such frames were frozen, but made no batch
	urgent      bool // other partitions wait for our progress
	frozenAt    time.Time
	committedAt time.Time // when the last batch was frozen
	liveAt      time.Time // likewise the last with live records
	settled     []int64   // by cursor: how far all is committed, or is only markers
	published   []int64
	weights     weights
}

// flight is the commit that is under way. Its results are valid once done is closed.
type flight struct {
	done       chan struct{}
	next       []int64 // by cursor
	weight     int64   // of the frames taken so far
	waiters    []*waiter
	checkpoint state.Checkpoint
	took       time.Duration
	err        error
}

// commitIfDue starts a commit if it is time, and returns when to ask again.
func (o *owner) commitIfDue(ctx context.Context, now time.Time) (time.Duration, error) {
	if o.flight != nil {
		return quietInterval, nil
	}
	var ready []*waiter
	var others bool
	if !o.paused() {
		ready, others = o.satisfied()
	}
	due := o.frozenAt.Add(quietInterval)
	switch {
	case o.cut.Pending() || o.cut.Due():
		due = now
	case o.cut.Paused():
		return quietInterval, nil
	case len(ready) > 0 || o.urgent || o.engine.Full():
		due = now
	case o.engine.Busy() || o.engine.HasChores():
		due = o.frozenAt.Add(time.Millisecond)
	case o.dirty && o.unread() > behindLag:
		due = o.committedAt.Add(max(o.cfg.CommitInterval, min(8*o.cfg.CommitInterval, behindInterval)))
	case o.live && o.engine.Pending(): // A backfill's own commits must not put these off.
		due = o.newsBefore(o.liveAt.Add(o.cfg.CommitInterval), newsSlack)
	case o.dirty:
		due = o.newsBefore(o.committedAt.Add(o.cfg.CommitInterval), newsSlack)
	case o.heard:
		due = o.newsBefore(o.committedAt.Add(o.cfg.CommitInterval), 0)
	default:
		due = o.newsBefore(due, 0)
	}
	if due.After(now) {
		return due.Sub(now), nil
	}
	if now.Sub(o.committedAt) > markerInterval && o.passedMarkers() {
		o.dirty = true
	}
	// Freezing can change what is due and what is held back, so look again at once.
	return 0, o.freeze(ctx, len(ready) > 0 || others || o.urgent, ready)
}

// newsBefore brings a commit forward if other partitions may be waiting for its progress.
func (o *owner) newsBefore(due time.Time, slack time.Duration) time.Time {
	if at := o.engine.NewsAt(); at < due.Add(-slack).UnixMilli() {
		return time.UnixMilli(at)
	}
	return due
}

func (o *owner) unread() (offsets int64) {
	for _, c := range o.cursors {
		if !c.Held {
			offsets += c.End - c.Next
		}
	}
	return offsets
}

// passedMarkers reports whether a source's cursor is beyond the last checkpoint.
func (o *owner) passedMarkers() bool {
	return slices.ContainsFunc(o.cursors, func(c *fetch.Cursor) bool {
		return c != o.inbox && c.Next != o.checkpoint.Topics[c.Topic].Next[c.Partition]
	})
}

// freeze starts to commit what has changed, if anything has, and releases the
// waiters once that is done. No commit may be in flight.
func (o *owner) freeze(ctx context.Context, eager bool, waiters []*waiter) error {
	frozen, err := o.gather(eager || o.cut.Due())
	if err != nil {
		return err
	}
	frozen = o.signal(frozen)
	if o.engine.Busy() {
		waiters = nil
	}
	if frozen == nil {
		o.publish()
		o.release(waiters)
		return nil
	}
	o.launch(ctx, frozen, waiters, nil)
	return nil
}

// gather returns what has changed since the last batch, or nil.
func (o *owner) gather(eager bool) (*state.Batch, error) {
	// Progress alone seldom deserves a commit. But a cut commits the cursors
	// with the last batch's state, which must then have all that they have passed.
	mayLinger := !eager && o.cut.Idle() && !o.cut.Pending()
	o.lingering = o.lingering || o.heard
	dirty := o.dirty || o.lingering && !mayLinger
	o.dirty, o.heard, o.frozenAt = false, false, time.Now()
	if o.live {
		o.live, o.liveAt = false, o.frozenAt
	}
	if o.cut.Still() && !o.engine.Full() {
		if dirty {
			return o.unchanged(), nil
		}
		return nil, nil
	}
	o.setNow(o.frozenAt)
	o.engine.StandStill(o.paused())
	peers := o.cfg.Terms().peers()
	o.engine.SetPeers(peers)
	o.drain.packed = o.drain.packed || peers.Packing
	if dirty {
		o.engine.Touch()
	} else if mayLinger {
		o.engine.Linger()
	}
	o.decoder.Turn.Keep()
	b, err := o.engine.Freeze(eager)
	o.decoder.Turn.End()
	o.urgent = o.urgent && !eager
	for _, warning := range o.engine.Warnings() {
		o.log.Warn(warning)
	}
	if b != nil && (len(b.Changes) > 0 || o.passedMarkers() || !bytes.Equal(b.Checkpoint.Engine, o.checkpoint.Engine) || o.storing != nil) {
		o.term.unsaved.Store(true)
	}
	return b, err
}

// launch starts to commit a batch, with the cursors and the cut as they are now.
// It calls then, if set, before any other commit can start.
func (o *owner) launch(ctx context.Context, frozen *state.Batch, waiters []*waiter, then func(committed bool)) {
	b, now := *frozen, time.Now()
	if o.storing != nil && len(o.storing.Rows) > 0 {
		b.Changes = append(slices.Clip(b.Changes), *o.storing)
	}
	o.storing = nil
	if o.awaiting {
		b.Sends = slices.DeleteFunc(b.Sends, func(s state.Send) bool { return o.topics[s.Topic].Leaders == nil })
	}
	o.weigh(b.Sends)
	for _, signal := range o.cut.Take() {
		b.Sends = append(b.Sends, state.Send{Topic: o.inbox.Topic, Partition: signal.To, Value: signal.Record})
	}
	c := &b.Checkpoint
	c.Number, c.Time, c.Partitions = o.checkpoint.Number+1, now.UnixMilli(), o.cfg.Partitions
	c.Topics, c.FormerTopics, c.Records = o.positions(), o.former, 0
	c.Cut, c.Switch, c.Erasures = o.cut.Saved(), o.edition.Switch, o.checkpoint.Erasures
	for _, change := range b.Changes {
		c.Records += len(change.Rows)
	}
	if o.newInbox {
		o.newInbox = false
		b.Sends = append(slices.Clip(b.Sends), state.Send{Topic: o.inbox.Topic, Partition: o.inbox.Partition, Value: []byte{}})
	}
	f := &flight{done: make(chan struct{}), next: o.appendNext(nil), weight: o.weights.taken, waiters: waiters}
	o.flight, o.committedAt, o.lingering = f, now, false
	go func() {
		defer close(f.done)
		f.checkpoint, f.err = o.committer.Commit(ctx, b)
		f.took = time.Since(now)
		if then != nil {
			then(f.err == nil)
		}
	}()
}

// land waits for the commit in flight, if there is one.
func (o *owner) land() error {
	f := o.flight
	if f == nil {
		return nil
	}
	o.decoder.Turn.End()
	<-f.done
	o.flight = nil
	o.pace(f)
	if f.err != nil {
		return f.err
	}
	o.engine.Committed()
	o.checkpoint, o.settled, o.weights.committed = f.checkpoint, f.next, f.weight
	o.update(func(s *Status) {
		s.Checkpoint, s.Commits, s.CommitTime, s.LastCommit = f.checkpoint, s.Commits+1, s.CommitTime+f.took, f.took
	})
	o.publish()
	if !o.engine.Busy() {
		o.release(f.waiters)
	}
	return nil
}

// leastCeiling is the smallest that pace makes a batch.
const leastCeiling = 64 << 10

// pace shrinks the batches after a transaction has run out of time, and lets them
// grow back while commits are quick. Under a producer quota, or on a slow link,
// a partition would otherwise build the same doomed batch for ever.
func (o *owner) pace(f *flight) {
	switch {
	case f.err != nil && f.took >= o.cfg.slowCommit:
		o.ceiling = max(o.commitMemory()/4, leastCeiling)
	case f.err == nil && f.took < o.cfg.slowCommit/4:
		o.ceiling = min(o.ceiling+o.ceiling/8, maxBatchMemory)
	}
}

// commitMemory is the engine's budget for one batch.
func (p *Partition) commitMemory() int {
	return max(min(p.batchMemory(), cmp.Or(p.ceiling, maxBatchMemory)), 1)
}

// makeRoom empties a full engine. Waiting here for Kafka is the back pressure.
func (o *owner) makeRoom(ctx context.Context) error {
	for o.engine.Full() {
		if err := o.land(); err != nil {
			return err
		}
		if err := o.freeze(ctx, false, nil); err != nil {
			return err
		}
	}
	return nil
}

// flush commits all that is processed, and waits for it.
func (o *owner) flush(ctx context.Context) error {
	if err := o.land(); err != nil {
		return err
	}
	if err := o.freeze(ctx, true, nil); err != nil {
		return err
	}
	return o.land()
}

func (o *owner) appendNext(dst []int64) []int64 {
	for _, c := range o.cursors {
		dst = append(dst, c.Next)
	}
	return dst
}

// publish brings the status's lag and offsets up to date.
func (o *owner) publish() {
	if !o.dirty && !o.heard && o.flight == nil {
		o.settled = o.appendNext(o.settled[:0])
	}
	lag := o.lag()
	var offsets Offsets
	if !slices.Equal(o.settled, o.published) {
		o.published, offsets = append(o.published[:0], o.settled...), Offsets{}
		for i, c := range o.cursors {
			if c != o.inbox {
				offsets.Set(c.Topic, c.Partition, o.settled[i])
			}
		}
	}
	o.update(func(s *Status) {
		s.Lag = lag
		if offsets != nil {
			s.Offsets = offsets
		}
	})
}
