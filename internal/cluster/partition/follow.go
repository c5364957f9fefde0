package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/txn"
)

const (
	// warmLag is how many changelog offsets a warm copy may be behind: a fraction of a second's replay.
	warmLag = 20_000
)

// follower keeps the file up with the changelog, and takes over when asked to.
type follower struct {
	*Partition
	cluster  broker.Client
	cursor   *fetch.Cursor
	decoder  fetch.Decoder
	producer *txn.Producer // set once fenced
	target   int64         // the high watermark after fencing
	proven   bool          // the file has been whole at the end of the log
	logged   time.Time
	// The edition was last read from this file, at this switch.
	adopted  *restore.File
	switched int64
}

// follow returns once it has fenced the old owner and the file holds every
// commit, with the producer that may make the next, and
// the offset at which the changelog ends.
func (p *Partition) follow(ctx context.Context) (_ *txn.Producer, logEnd int64, err error) {
	c := p.cfg.Kafka
	topic := p.cfg.Plan.Changelog()
	infos, err := c.Describe(ctx, topic)
	if err != nil {
		return nil, 0, err
	}
	if n := len(infos[topic].Leaders); n != int(p.cfg.Partitions) {
		return nil, 0, broker.Stopf("topic %q has %d partitions, but the pipeline runs with %d: only `edge resize` may change that. Restore the state with `edge recover`, or start over with `edge reset`", topic, n, p.cfg.Partitions)
	}
	f := &follower{Partition: p, cluster: c.Client, cursor: fetch.NewCursor(topic, infos[topic], p.cfg.Partition), logged: time.Now()}
	if err := fetch.Measure(ctx, f.cluster, f.cursor); err != nil {
		return nil, 0, err
	}
	if err = f.restore(ctx); err == nil {
		err = p.cfg.AtStep(StepRestored)
	}
	if err != nil {
		f.release()
		return nil, 0, err
	}
	return f.producer, f.cursor.Next, nil
}

// restore follows from one base after another, until one proves whole.
func (f *follower) restore(ctx context.Context) error {
	bases := f.disk.Bases(f.cluster, f.cursor)
	for {
		if err := bases.Next(ctx); err != nil {
			return err
		}
		err := f.replay(ctx)
		if !errors.Is(err, restore.ErrNotWhole) {
			return err
		}
		if err := f.disk.Discard(); err != nil {
			return err
		}
		if f.proven {
			return err // whole once, it has fallen behind since: every base is worth a new look
		}
		if err := bases.Reject(err); err != nil {
			return err
		}
	}
}

func (f *follower) replay(ctx context.Context) error {
	c := f.cursor
	r := f.disk.Replay(c.ID.String(), f.replayMemory())
	c.MoveTo(f.file.Store.Checkpoint().Changelog.Next)
	reader := f.newReader(ctx, []*fetch.Cursor{c}, c.Topic)
	defer reader.Close()

	origin, before := c.Next, f.Status().Restore.Replayed
	near := false              // to the end of the log, by the last fetch
	var retry <-chan time.Time // after a no from StillOurs
	for {
		if c.Next < c.Start {
			r.Skip(c.Next, c.Start)
			c.MoveTo(c.Start)
		}
		reader.Request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.wake:
		case <-retry:
			retry = nil
		case resp := <-reader.Responses:
			chunks, err := reader.Accept(resp, time.Now())
			if lost, ok := errors.AsType[fetch.TruncatedError](err); ok {
				return cmp.Or(f.lose(lost.Cursor.Topic, lost.Error(), "go on from what the changelog holds"), fmt.Errorf("%w: %w", restore.ErrNotWhole, err))
			}
			if is[fetch.OutOfRangeError](err) {
				if failure := fetch.Measure(ctx, f.cluster, c); failure != nil || c.Next >= c.Start {
					return errors.Join(err, failure)
				}
				continue
			}
			if err != nil {
				return err
			}
			for _, ch := range chunks {
				if err := f.decoder.Each(ch, r.Add); err != nil {
					return err
				}
				// The log has one writer, so its committed part ends between transactions.
				if c.Next == ch.LastStableOffset {
					if err := r.Finish(); err != nil {
						return err
					}
					f.proven = true
				}
				if r.Settled() {
					if err := f.followEdition(); err != nil {
						return err
					}
				}
				near = r.Unbroken() && ch.LastStableOffset-c.Next <= warmLag
				f.report(r, near, origin, before)
			}
		}
		if err := f.disk.Tend(); err != nil {
			return err
		}
		if near {
			f.disk.FillIn()
			if err := f.disk.Scrub(); err != nil {
				return err
			}
		}
		r.Limit, reader.Bytes = f.replayMemory(), f.fetchBytes()

		if f.wanted() != roleOwner {
			f.release()
			continue
		}
		if f.producer == nil && near && retry == nil {
			if err := f.takeOver(ctx); err != nil {
				return err
			}
			if f.producer == nil {
				retry = time.After(200 * time.Millisecond)
			}
		}
		if f.producer != nil && c.Next >= f.target && r.Settled() {
			return nil
		}
	}
}

// takeOver fences, if the partition is still ours, and finds how far to read.
// That is the high watermark, not the last stable offset: the marker that settles
// the old owner's last transaction may be on its way, and reading waits for it.
func (f *follower) takeOver(ctx context.Context) (err error) {
	f.mu.Lock()
	early := f.earlyFence
	f.mu.Unlock()
	if early != nil {
		select {
		case <-early:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	asking, cancel := context.WithTimeout(ctx, txn.Timeout)
	defer cancel()
	if !f.cfg.StillOurs(asking) || f.wanted() != roleOwner {
		return nil
	}
	if f.producer, err = f.fence(ctx); err != nil {
		return err
	}
	if err := f.cfg.AtStep(StepFenced); err != nil {
		return err
	}
	ends, err := fetch.ListOffsets(ctx, f.cluster, fetch.HighWatermark, f.cursor)
	if err != nil {
		return err
	}
	f.target = ends[0]
	return f.mendMarkers(ctx)
}

func (f *follower) release() {
	if f.producer != nil {
		f.producer.Close()
		f.producer = nil
	}
}

func (f *follower) report(r *restore.Replay, warm bool, origin, replayedBefore int64) {
	c := f.cursor
	done, total := c.Next-origin, max(c.End, c.Next)-origin
	checkpoint := f.file.Store.Checkpoint()
	f.update(func(s *Status) {
		// A planned handover has no reason to depend on the bucket.
		f.warm, s.Lag, s.Checkpoint = warm && !f.file.Arriving(), total-done, checkpoint
		s.Restore.Replayed, s.Restore.Done, s.Restore.Total = replayedBefore+r.Replayed, done, total
		if s.Restore.From == FromEmpty && r.Replayed > 0 {
			s.Restore.From = FromChangelog
		}
		if warm && f.role != roleOwner {
			s.Err = nil
		}
	})
	if now := time.Now(); !warm && total > 0 && now.Sub(f.logged) >= restore.ProgressInterval {
		f.logged = now
		f.log.Info("replaying the changelog", "done", fmt.Sprintf("%d%%", 100*done/total), "records", r.Replayed)
	}
}

// fenceEarly is only a courtesy to other partitions: the takeover fences again.
func (p *Partition) fenceEarly() {
	ctx, cancel := context.WithTimeout(p.unclosed, txn.Timeout)
	defer cancel()
	if p.wanted() != roleOwner || !p.cfg.StillOurs(ctx) {
		return
	}
	if w, err := p.fence(ctx); err == nil {
		w.Close()
	}
}

// fence takes the partition's transactional id.
func (p *Partition) fence(ctx context.Context) (*txn.Producer, error) {
	w, err := txn.Fence(ctx, p.cfg.Kafka, fmt.Sprintf("%s-%d", p.cfg.Plan.Name, p.cfg.Partition))
	if err == nil {
		w.Log = p.log
	}
	return w, err
}
