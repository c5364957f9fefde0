package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// listTimeout is how long a silent bucket can delay a restore.
const listTimeout = 5 * time.Second

// snapshotSpacing is the least time between the starts of two scheduled
// snapshots, unless the interval is shorter. It also spaces retries.
const snapshotSpacing = 10 * time.Second

// snapshotRest spaces costly snapshots further, so that they take one part in so many of the time.
// shortRest does so for those that are overdue.
const snapshotRest, shortRest = 16, 3

// ErrNoSnapshots is Snapshot's answer if there is nowhere to put one.
var ErrNoSnapshots = fmt.Errorf("%w: snapshots are off; start edge with --snapshots", errors.ErrUnsupported)

// Snapshot returns once a snapshot holds all that was committed before the call.
// It needs the running owner.
func (p *Partition) Snapshot(ctx context.Context) error {
	if p.series == nil {
		return ErrNoSnapshots
	}
	p.mu.Lock()
	ended, running, t, f := p.ended, p.status.State == Running, p.term, p.file
	p.mu.Unlock()
	switch {
	case ended != nil:
		return ended
	case !running:
		return ErrNotReady
	}
	return p.save(ctx, f, t.writer, true)
}

// scheduleSnapshots saves one of this partition alone whenever it is due, until stop is closed. A
// snapshot that is under way then runs to its end.
func (p *Partition) scheduleSnapshots(stop <-chan struct{}, f *restore.File, t *term) {
	// An earlier owner's snapshot counts. If the list fails, the next comes early, at worst.
	_, _ = p.listSnapshots(f.Context(), f.Store.Checkpoint().Changelog.TopicID)
	began := time.Now()
	spacing := min(snapshotSpacing, p.cfg.SnapshotInterval)
	ticker := time.NewTicker(min(spacing, time.Second))
	defer ticker.Stop()
	next := began.Add(spacing) // Catching up comes first.
	rested := next
	for {
		select {
		case <-stop:
			return
		case now := <-ticker.C:
			p.mu.Lock()
			last, c, lag := p.status.Snapshot, p.status.Checkpoint, p.status.Lag
			p.mu.Unlock()
			if last.Time.IsZero() {
				last.Time = began
			}
			tail := c.Changelog.Next - last.Offset
			changed, interval := tail > 0, p.cfg.SnapshotInterval
			if p.cfg.Terms().StoresCuts() {
				// The interval's snapshot is a cut, unless some partition keeps those from coming about.
				changed, interval = changed && t.unsaved.Load(), 2*interval
			}
			due := tail > restore.LongTail(c) || changed && now.Sub(last.Time) >= interval
			// A backlog leaves a long tail behind, which there is time for once it is over.
			overdue := tail > restore.CostlyTail(c) && lag <= behindLag
			if due && !now.Before(next) && (overdue || !now.Before(rested)) && !f.Arriving() {
				_ = p.save(p.ctx, f, t.writer, false) // counted and logged
				took := time.Since(now)
				after := func(rest time.Duration) time.Time { return now.Add(min(max(spacing, rest), p.cfg.SnapshotInterval)) }
				next, rested = after(shortRest*took), after(snapshotRest*took)
			}
		}
	}
}

// listSnapshots returns those of the given changelog, newest first, and notes the
// newest in the status. With an error, the list may be partial.
func (p *Partition) listSnapshots(ctx context.Context, changelogID string) ([]snapshot.Manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	all, err := p.series.List(ctx)
	ours := slices.DeleteFunc(all, func(m snapshot.Manifest) bool { return m.ChangelogID != changelogID })
	if len(ours) > 0 {
		p.update(func(s *Status) { s.Snapshot.note(ours[0]) })
	}
	return ours, err
}

func (s *SnapshotStatus) note(m snapshot.Manifest) {
	if m.Offset >= s.Offset {
		s.Time, s.Offset = m.Time, m.Offset
	}
}

// save snapshots f, and prunes. Unless forced it trusts that the last snapshot
// is still in the bucket, and does nothing if that is current.
func (p *Partition) save(ctx context.Context, f *restore.File, w *snapshot.Writer, force bool) error {
	return p.inTurn(ctx, f, func(ctx context.Context) error {
		if !force && p.Status().Snapshot.Offset == f.Store.Checkpoint().Changelog.Next {
			return nil
		}
		image, release, err := f.Freeze()
		if err != nil {
			return p.failed(err)
		}
		release = sync.OnceFunc(release)
		defer release()
		return p.upload(ctx, w, image, release, nil)
	})
}

// inTurn calls do once no other snapshot is being saved, with a context that ends with the file.
func (p *Partition) inTurn(ctx context.Context, f *restore.File, do func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.Context(), cancel)()
	select {
	case p.saving <- struct{}{}:
		defer func() { <-p.saving }()
		return do(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// upload stores an image, as a part of a cut if that is given. It then calls release, and prunes.
func (p *Partition) upload(ctx context.Context, w *snapshot.Writer, image *sqlitestore.Image, release func(), part *snapshot.CutPart) error {
	if err := p.cfg.AtStep(StepImaged); err != nil {
		return p.failed(err)
	}
	save, c := w.Save, image.Checkpoint()
	if p.cfg.Terms().Has(FeatureCuts) {
		save = w.SaveChanges
	}
	m, err := save(ctx, image, snapshot.Manifest{
		ChangelogID: c.Changelog.TopicID, Offset: c.Changelog.Next, Partitions: p.cfg.Partitions,
		Time: time.Now(), Size: image.Size(), Scrubs: c.Erasures,
	})
	release()
	if err == nil && part != nil {
		err = w.AddToCut(ctx, m, *part)
	}
	if err != nil && !errors.Is(err, ErrCutLost) {
		return p.failed(err)
	}
	p.update(func(s *Status) {
		s.Snapshot.note(m)
		s.Snapshot.Saved, s.Snapshot.Err = s.Snapshot.Saved+1, nil
		if part != nil && err == nil {
			s.Snapshot.CutOffset = m.Offset
		}
	})
	p.log.Debug("saved a snapshot", "offset", m.Offset, "bytes", m.Size)
	p.prune(ctx, w)
	return err
}

func (p *Partition) prune(ctx context.Context, w *snapshot.Writer) {
	err := p.cfg.AtStep(StepSaved)
	if err == nil {
		err = w.Prune(ctx)
	}
	if err != nil {
		p.update(func(s *Status) { s.Snapshot.Failures++ })
		p.log.Warn("cannot prune old snapshots", "error", err)
	}
}

// failed counts and logs a snapshot's failure.
func (p *Partition) failed(err error) error {
	if errors.Is(err, ErrNotReady) {
		return err
	}
	err = fmt.Errorf("snapshot partition %d: %w", p.cfg.Partition, err)
	p.update(func(s *Status) { s.Snapshot.Failures, s.Snapshot.Err = s.Snapshot.Failures+1, err })
	p.log.Warn("cannot save a snapshot; processing goes on", "error", err)
	if errors.Is(err, sqlitestore.ErrDisk) { // While no commit writes to the file, nothing else would tell.
		p.cfg.OnFailure(err)
	}
	return err
}
