package partition

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

const (
	// listTimeout and stallTimeout are how long a silent bucket can delay a restore.
	listTimeout  = 5 * time.Second
	stallTimeout = 15 * time.Second
)

// bases offers what a replay can start from, best first: the local file, the
// snapshots from newest to oldest, and nothing.
type bases struct {
	*Partition
	cluster   cluster
	changelog *cursor

	from      string // of the base on offer
	listed    bool
	snapshots []snapshot.Manifest // yet to be tried
	outage    error               // why a snapshot that may exist is out of reach
}

// next makes the next base the partition's open file.
func (b *bases) next(ctx context.Context) error {
	if b.from == "" {
		if ok, err := b.local(ctx); ok || err != nil {
			return err
		}
	}
	b.list(ctx)
	for len(b.snapshots) > 0 {
		m := b.snapshots[0]
		b.snapshots = b.snapshots[1:]
		if m.Offset > b.changelog.end {
			// The owner may have gone on since the log was measured.
			if err := b.cluster.measure(ctx, b.changelog); err != nil {
				return err
			}
		}
		if m.Offset > b.changelog.end {
			if err := b.ahead("a snapshot", m.Offset); err != nil {
				return err
			}
			continue
		}
		err := b.download(ctx, m)
		if err == nil {
			b.offer(FromSnapshot)
			return b.cfg.AtStep(StepDownloaded)
		}
		if ctx.Err() != nil || mustStop(err) {
			return err
		}
		b.log.Warn("cannot use a snapshot; trying an older base", "offset", m.Offset, "error", err)
		if isAny(err, snapshot.ErrUnreachable, errStalled) {
			b.snapshots, b.outage = nil, err
		}
	}
	if b.file == nil || b.file.store.Checkpoint().Number > 0 {
		if err := b.discardFile(); err != nil {
			return err
		}
		if err := b.openFile(); err != nil {
			return err
		}
	}
	b.offer(FromEmpty)
	return nil
}

func (b *bases) offer(from string) {
	b.from = from
	b.file.setWhole(from != FromEmpty)
	b.update(func(s *Status) { s.Restore = Restore{From: from} })
}

// reject takes the news that the base on offer did not prove whole. It returns
// nil if there is another to try.
func (b *bases) reject(why error) error {
	switch {
	case b.from == FromSnapshot:
		b.snapshots = nil // an older one needs all that this one did
	case b.from == FromEmpty && b.outage != nil:
		return fmt.Errorf("%w; waiting for the snapshots: %w", why, b.outage)
	case b.from == FromEmpty:
		return stopf("%w, even from the start of %s. Point --snapshots at a snapshot newer than what is missing, or start over with `edge reset`", why, b.changelog)
	}
	b.log.Warn("discarding a base", "from", b.from, "error", why)
	return nil
}

// local offers the file on disk, if it is sound and worth starting from.
func (b *bases) local(ctx context.Context) (bool, error) {
	reopening := b.file != nil
	if !reopening {
		err := b.openFile()
		if err == nil {
			err = b.verify()
		}
		if isAny(err, sqlitestore.ErrCorrupt, sqlitestore.ErrUnfinished) {
			b.metDamage = b.metDamage || errors.Is(err, sqlitestore.ErrCorrupt)
			b.log.Warn("discarding the local file", "error", err)
			return false, b.discardFile()
		}
		if err != nil {
			b.closeFile()
			return false, err
		}
	}
	c := b.file.store.Checkpoint()
	switch mark := c.Changelog; {
	case c.Number == 0:
		return false, nil
	case mark.TopicID != b.changelog.id.String():
		// After a reset this is litter; after an accident it may be the last copy.
		b.closeFile()
		b.log.Warn("the local file belongs to an earlier changelog, which was reset or lost; setting it aside", "as", b.path+".old")
		return false, os.Rename(b.path, b.path+".old")
	case mark.Next > b.changelog.end:
		return false, b.ahead("the local file", mark.Next)
	case b.changelog.end-mark.Next > costlyTail(c):
		b.list(ctx)
		if len(b.snapshots) > 0 && b.snapshots[0].Offset-mark.Next > costlyTail(c) {
			b.log.Info("the newest snapshot is far ahead of the local file")
			return false, nil
		}
	}
	if reopening {
		b.from = FromDisk // and the status goes on saying where the file first came from
	} else {
		b.offer(FromDisk)
	}
	return true, nil
}

// verify reads the whole file, since damage can also hide a row from the lookups that would check it.
func (b *bases) verify() error {
	sum, err := b.file.store.Sum()
	if err == nil && sum != b.file.store.Checkpoint().Sum {
		err = fmt.Errorf("its rows do not add up to its checkpoint: %w", sqlitestore.ErrCorrupt)
	}
	return err
}

// ahead handles a base that holds commits which the changelog no longer has.
func (b *bases) ahead(base string, offset int64) error {
	return b.lose(fmt.Sprintf("%s ends at offset %d, but %s was written at %d: Kafka has lost commits", b.changelog, b.changelog.end, base, offset),
		"go on from what the changelog holds")
}

// costlyTail is the number of changelog records whose replay costs about what a snapshot does.
func costlyTail(c state.Checkpoint) int64 {
	var rows int64
	for _, n := range c.Rows {
		rows += n
	}
	return max(200_000, rows/4)
}

func (b *bases) list(ctx context.Context) {
	if b.listed || b.series == nil || b.changelog.end == 0 {
		return
	}
	b.listed = true
	b.snapshots, b.outage = b.listSnapshots(ctx, b.changelog.id.String())
	if b.outage != nil && ctx.Err() == nil {
		b.log.Warn("cannot list all the snapshots; restoring without them", "error", b.outage)
	}
}

var errStalled = errors.New("the download has stalled")

func (b *bases) download(ctx context.Context, m snapshot.Manifest) error {
	if err := b.discardFile(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(b.cfg.stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	logged := time.Now()
	err := b.series.Restore(ctx, m, b.path, func(done, total int64) {
		watchdog.Reset(b.cfg.stallTimeout)
		due := false
		b.update(func(s *Status) {
			s.Restore = Restore{From: FromSnapshot, Done: done, Total: total}
			due = time.Since(logged) >= progressInterval
			if due {
				logged = time.Now()
			}
		})
		if due {
			b.log.Info("downloading a snapshot", "done", fmt.Sprintf("%d%%", 100*done/max(total, 1)), "bytes", total)
		}
	})
	if err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	if err := b.openFile(); err != nil {
		return err
	}
	if mark := b.file.store.Checkpoint().Changelog; mark != (state.Mark{TopicID: m.ChangelogID, Next: m.Offset}) {
		return fmt.Errorf("its file is at changelog offset %d, not where its manifest says", mark.Next)
	}
	if b.metDamage {
		return b.verify()
	}
	return nil
}
