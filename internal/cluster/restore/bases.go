package restore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// ProgressInterval spaces the log lines of a long restore.
const ProgressInterval = 5 * time.Second

// Bases offers what a replay can start from, best first: the local file, the
// snapshots from newest to oldest, and nothing.
type Bases struct {
	*Disk
	cluster   broker.Client
	changelog *fetch.Cursor

	from      string // of the base on offer
	listed    bool
	snapshots []snapshot.Manifest // yet to be tried
	outage    error               // why a snapshot that may exist is out of reach
}

// Bases returns the bases for the changelog on which the cursor stands, whose ends must be measured.
func (d *Disk) Bases(c broker.Client, changelog *fetch.Cursor) *Bases {
	return &Bases{Disk: d, cluster: c, changelog: changelog}
}

// Next makes the next base the partition's open file.
func (b *Bases) Next(ctx context.Context) error {
	if b.from == "" {
		if ok, err := b.local(ctx); ok || err != nil {
			return err
		}
	}
	b.list(ctx)
	for len(b.snapshots) > 0 {
		m := b.snapshots[0]
		b.snapshots = b.snapshots[1:]
		if m.Offset > b.changelog.End {
			// The owner may have gone on since the log was measured.
			if err := fetch.Measure(ctx, b.cluster, b.changelog); err != nil {
				return err
			}
		}
		if m.Offset > b.changelog.End {
			if err := b.ahead("a snapshot", m.Offset); err != nil {
				return err
			}
			continue
		}
		err := b.download(ctx, m)
		if err == nil {
			b.offer(FromSnapshot)
			return b.cfg.AtStep(Downloaded)
		}
		if ctx.Err() != nil || errors.Is(err, sqlitestore.ErrNewerFormat) {
			b.Close()
			return err
		}
		if DiskFailed(err) && !b.has(previous) {
			return errors.Join(err, b.Discard(), b.remove(partial))
		}
		b.cfg.Log.Warn("cannot use a snapshot; trying an older one, or the changelog", "offset", m.Offset, "error", err)
		if broker.IsAny(err, snapshot.ErrUnreachable, errStalled) || DiskFailed(err) {
			b.snapshots, b.outage = nil, err
		}
	}
	if b.from == "" && b.has(previous) {
		if err := errors.Join(b.Discard(), b.remove(partial), b.undoDownload()); err != nil {
			return err
		}
		b.cfg.Log.Info("going on from the local file after all")
		if ok, err := b.local(ctx); ok || err != nil {
			return err
		}
	}
	if b.file == nil || b.file.download != nil || b.file.Store.Checkpoint().Number > 0 {
		if err := b.Discard(); err != nil {
			return err
		}
		if err := b.open(nil); err != nil {
			return err
		}
	}
	b.offer(FromEmpty)
	return nil
}

func (b *Bases) offer(from string) {
	b.from = from
	b.file.setWhole(from != FromEmpty)
	b.cfg.OnProgress(Progress{From: from})
}

// Reject takes the news that the base on offer did not prove whole. It returns
// nil if there is another to try.
func (b *Bases) Reject(why error) error {
	switch {
	case b.from == FromSnapshot:
		b.snapshots = nil // an older one needs all that this one did
	case b.from == FromEmpty && b.outage != nil:
		return fmt.Errorf("%w; waiting for the snapshots: %w", why, b.outage)
	case b.from == FromEmpty:
		return broker.Stopf("%w, even from the start of %s. Point --snapshots at a snapshot newer than what is missing, or start over with `edge reset`", why, b.changelog)
	}
	b.cfg.Log.Warn("discarding a file or snapshot that cannot be restored from", "from", b.from, "error", why)
	return nil
}

// local offers the file on disk, if it is sound and worth starting from.
func (b *Bases) local(ctx context.Context) (bool, error) {
	reopening := b.file != nil
	if !reopening {
		err := b.undoDownload()
		if err == nil {
			err = b.open(nil)
		}
		if err == nil {
			err = b.verify()
		}
		if broker.IsAny(err, sqlitestore.ErrCorrupt, sqlitestore.ErrUnfinished) {
			b.metDamage = b.metDamage || errors.Is(err, sqlitestore.ErrCorrupt)
			b.cfg.Log.Warn("discarding the local file", "error", err)
			return false, b.Discard()
		}
		if err != nil {
			b.Close()
			return false, err
		}
	}
	c := b.file.Store.Checkpoint()
	switch mark := c.Changelog; {
	case c.Number == 0:
		return false, nil
	case mark.TopicID != b.changelog.ID.String():
		// After a reset this is litter; after an accident it may be the last copy.
		b.Close()
		b.cfg.Log.Warn("the local file belongs to an earlier changelog, which was reset or lost; setting it aside", "as", b.cfg.Path+".old")
		return false, os.Rename(b.cfg.Path, b.cfg.Path+".old")
	case mark.Next > b.changelog.End:
		return false, b.ahead("the local file", mark.Next)
	case b.changelog.End-mark.Next > CostlyTail(c):
		b.list(ctx)
		if len(b.snapshots) > 0 && b.snapshots[0].Offset-mark.Next > CostlyTail(c) {
			b.cfg.Log.Info("the newest snapshot is far ahead of the local file")
			if b.file.Arriving() {
				return false, b.Discard()
			}
			return false, b.setAside()
		}
	}
	if reopening {
		b.from = FromDisk // and the status goes on saying where the file first came from
	} else {
		b.offer(FromDisk)
	}
	if b.file.Arriving() {
		return true, nil // what it replaces stays until it is whole
	}
	return true, b.remove(previous, partial)
}

// verify reads the whole file, since damage can also hide a row from the lookups that would check it.
func (b *Bases) verify() error {
	sum, err := b.file.Store.Sum()
	if err == nil && sum != b.file.Store.Checkpoint().Sum {
		err = fmt.Errorf("its rows do not add up to its checkpoint: %w", sqlitestore.ErrCorrupt)
	}
	return err
}

// ahead handles a base that holds commits which the changelog no longer has.
func (b *Bases) ahead(base string, offset int64) error {
	return b.cfg.Lose(b.changelog.Topic, fmt.Sprintf("%s ends at offset %d, but %s was written at %d: Kafka has lost commits", b.changelog, b.changelog.End, base, offset),
		"go on from what the changelog holds")
}

// CostlyTail is the number of changelog records whose replay costs about what downloading a snapshot does.
func CostlyTail(c state.Checkpoint) int64 { return max(200_000, rowsOf(c)/4) }

// LongTail is the number of changelog records after the newest snapshot that
// call for another. A restore answers before its download ends, so the tail is most of its time.
func LongTail(c state.Checkpoint) int64 { return max(50_000, rowsOf(c)/32) }

func rowsOf(c state.Checkpoint) (rows int64) {
	for _, n := range c.Rows {
		rows += n
	}
	return rows
}

func (b *Bases) list(ctx context.Context) {
	if b.listed || b.cfg.Series == nil || b.changelog.End == 0 {
		return
	}
	b.listed = true
	b.snapshots, b.outage = b.cfg.Snapshots(ctx, b.changelog.ID.String())
	if b.outage != nil && ctx.Err() == nil {
		b.cfg.Log.Warn("cannot list all the snapshots; restoring without them", "error", b.outage)
	}
}

// The values of Progress.From.
const (
	FromDisk      = "disk"
	FromSnapshot  = "snapshot"
	FromChangelog = "changelog"
	FromEmpty     = "empty"
)

// Progress says how a copy came by its rows.
type Progress struct {
	From string
	// Replayed counts the changelog records read on top of that base.
	Replayed int64
	// Done and Total are bytes while a snapshot downloads, then changelog offsets.
	Done, Total int64
}
