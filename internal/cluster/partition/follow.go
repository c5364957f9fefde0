package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// warmLag is how many changelog offsets a warm copy may be behind: a fraction of a second's replay.
	warmLag = 20_000
	// progressInterval spaces the log lines of a long restore.
	progressInterval = 5 * time.Second
)

// follower keeps the file up with the changelog, and takes over when asked to.
type follower struct {
	*Partition
	cluster  cluster
	cursor   *cursor
	decoder  decoder
	producer *producer // set once fenced
	target   int64     // the high watermark after fencing
	proven   bool      // the file has been whole at the end of the log
	logged   time.Time
}

// follow returns once it has fenced the old owner and the file holds every
// commit, with the producer that may make the next.
func (p *Partition) follow(ctx context.Context) (*producer, error) {
	c, err := dial(p.cfg.Kafka)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	topic := p.cfg.Plan.Changelog()
	infos, err := c.describe(ctx, topic)
	if err != nil {
		return nil, err
	}
	if n := len(infos[topic].leaders); n != int(p.cfg.Partitions) {
		return nil, stopf("topic %q has %d partitions, but the pipeline runs with %d: its count cannot change. Start over with `edge reset`", topic, n, p.cfg.Partitions)
	}
	f := &follower{Partition: p, cluster: c, cursor: newCursor(topic, infos[topic], p.cfg.Partition), logged: time.Now()}
	if err := c.measure(ctx, f.cursor); err != nil {
		return nil, err
	}
	if err = f.restore(ctx); err == nil {
		err = p.cfg.AtStep(StepRestored)
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f.producer, nil
}

// restore follows from one base after another, until one proves whole.
func (f *follower) restore(ctx context.Context) error {
	bases := &bases{Partition: f.Partition, cluster: f.cluster, changelog: f.cursor}
	for {
		if err := bases.next(ctx); err != nil {
			return err
		}
		err := f.replay(ctx)
		if !errors.Is(err, errNotWhole) {
			return err
		}
		if err := f.discardFile(); err != nil {
			return err
		}
		if f.proven {
			return err // whole once, it has fallen behind since: every base is worth a new look
		}
		if err := bases.reject(err); err != nil {
			return err
		}
	}
}

func (f *follower) replay(ctx context.Context) error {
	c := f.cursor
	r := f.newReplay(c.id.String())
	c.seek(r.last.Changelog.Next)
	c.fetching, c.answered = false, false
	reader := f.newReader(ctx, f.cluster, []*cursor{c}, c.topic)
	defer reader.close()

	origin, before := c.next, f.Status().Restore.Replayed
	near := false              // to the end of the log, by the last fetch
	var retry <-chan time.Time // after a no from StillOurs
	for {
		if c.next < c.start {
			r.skip(c.next, c.start)
			c.seek(c.start)
		}
		reader.request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.wake:
		case <-retry:
			retry = nil
		case resp := <-reader.responses:
			chunks, err := reader.accept(resp, time.Now())
			if lost, ok := errors.AsType[truncatedError](err); ok {
				return cmp.Or(f.lose(lost.Error(), "go on from what the changelog holds"), fmt.Errorf("%w: %w", errNotWhole, err))
			}
			if is[outOfRangeError](err) {
				if failure := f.cluster.measure(ctx, c); failure != nil || c.next >= c.start {
					return errors.Join(err, failure)
				}
				continue
			}
			if err != nil {
				return err
			}
			for _, ch := range chunks {
				if err := f.decoder.each(ch, r.add); err != nil {
					return err
				}
				// The log has one writer, so its committed part ends between transactions.
				if c.next == ch.LastStableOffset {
					if err := r.finish(); err != nil {
						return err
					}
					f.file.setWhole(true)
					f.proven = true
				}
				near = !r.broken && !r.awaiting && ch.LastStableOffset-c.next <= warmLag
				f.report(r, near, origin, before)
			}
		}
		if err := f.tendFile(); err != nil {
			return err
		}
		r.limit, reader.bytes = f.replayMemory(), f.fetchBytes()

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
		if f.producer != nil && c.next >= f.target && r.settled() && f.file.whole {
			f.producer.logEnd = c.next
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
	asking, cancel := context.WithTimeout(ctx, transactionTimeout)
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
	ends, err := f.cluster.offsets(ctx, highWatermark, f.cursor)
	if err != nil {
		return err
	}
	f.target = ends[0]
	return nil
}

func (f *follower) release() {
	if f.producer != nil {
		f.producer.close()
		f.producer = nil
	}
}

func (f *follower) report(r *replay, warm bool, origin, replayedBefore int64) {
	c := f.cursor
	done, total := c.next-origin, max(c.end, c.next)-origin
	checkpoint := f.file.store.Checkpoint()
	f.update(func(s *Status) {
		f.warm, s.Lag, s.Checkpoint = warm, total-done, checkpoint
		s.Restore.Replayed, s.Restore.Done, s.Restore.Total = replayedBefore+r.replayed, done, total
		if s.Restore.From == FromEmpty && r.replayed > 0 {
			s.Restore.From = FromChangelog
		}
		if warm && f.role != roleOwner {
			s.Err = nil
		}
	})
	if now := time.Now(); !warm && total > 0 && now.Sub(f.logged) >= progressInterval {
		f.logged = now
		f.log.Info("replaying the changelog", "done", fmt.Sprintf("%d%%", 100*done/total), "records", r.replayed)
	}
}
