package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/snapshot"
)

// listTimeout is how long a silent bucket can delay a restore.
const listTimeout = 5 * time.Second

// snapshotSpacing is the least time between the starts of two scheduled
// snapshots, unless the interval is shorter. It also spaces retries.
const snapshotSpacing = 10 * time.Second

// snapshotRest spaces costly snapshots further, so that they take one part in so many of the time.
const snapshotRest = 16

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

// scheduleSnapshots saves one whenever it is due, until stop is closed. A
// snapshot that is under way then runs to its end.
func (p *Partition) scheduleSnapshots(stop <-chan struct{}, f *restore.File, w *snapshot.Writer) {
	// An earlier owner's snapshot counts. If the list fails, the next comes early, at worst.
	_, _ = p.listSnapshots(f.Context(), f.Store.Checkpoint().Changelog.TopicID)
	began := time.Now()
	spacing := min(snapshotSpacing, p.cfg.SnapshotInterval)
	ticker := time.NewTicker(min(spacing, time.Second))
	defer ticker.Stop()
	var next time.Time
	for {
		select {
		case <-stop:
			return
		case now := <-ticker.C:
			p.mu.Lock()
			last, c := p.status.Snapshot, p.status.Checkpoint
			p.mu.Unlock()
			if last.Time.IsZero() {
				last.Time = began
			}
			tail := c.Changelog.Next - last.Offset
			due := tail > restore.LongTail(c) || tail > 0 && now.Sub(last.Time) >= p.cfg.SnapshotInterval
			if due && !now.Before(next) {
				_ = p.save(p.ctx, f, w, false) // counted and logged
				next = now.Add(min(max(spacing, snapshotRest*time.Since(now)), p.cfg.SnapshotInterval))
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.Context(), cancel)()
	select {
	case p.saving <- struct{}{}:
		defer func() { <-p.saving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !force && p.Status().Snapshot.Offset == f.Store.Checkpoint().Changelog.Next {
		return nil
	}

	m, err := p.upload(ctx, f, w)
	if errors.Is(err, ErrNotReady) {
		return err
	}
	if err != nil {
		err = fmt.Errorf("snapshot partition %d: %w", p.cfg.Partition, err)
		p.update(func(s *Status) { s.Snapshot.Failures, s.Snapshot.Err = s.Snapshot.Failures+1, err })
		p.log.Warn("cannot save a snapshot; processing goes on", "error", err)
		return err
	}
	p.update(func(s *Status) {
		s.Snapshot.note(m)
		s.Snapshot.Saved, s.Snapshot.Err = s.Snapshot.Saved+1, nil
	})
	p.log.Debug("saved a snapshot", "offset", m.Offset, "bytes", m.Size)

	if err = p.cfg.AtStep(StepSaved); err == nil {
		err = w.Prune(ctx)
	}
	if err != nil {
		p.update(func(s *Status) { s.Snapshot.Failures++ })
		p.log.Warn("cannot prune old snapshots", "error", err)
	}
	return nil
}

func (p *Partition) upload(ctx context.Context, f *restore.File, w *snapshot.Writer) (snapshot.Manifest, error) {
	image, release, err := f.Freeze()
	if err != nil {
		return snapshot.Manifest{}, err
	}
	defer release()
	if err := p.cfg.AtStep(StepImaged); err != nil {
		return snapshot.Manifest{}, err
	}
	mark := image.Checkpoint().Changelog
	return w.Save(ctx, image, snapshot.Manifest{
		ChangelogID: mark.TopicID, Offset: mark.Next, Partitions: p.cfg.Partitions, Time: time.Now(), Size: image.Size(),
	})
}
