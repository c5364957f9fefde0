package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// Beside a partition's file there may be:
const (
	// arriving, which says that the file has holes, and is of no use after a restart;
	arriving = ".arriving"
	// previous, a sound file that is kept until its replacement has arrived whole;
	previous = ".previous"
	// partial, which is the snapshot package's name for an unfinished restore.
	partial = ".partial"
)

// smallFile is up to what size a snapshot arrives about as soon as its first few chunks would.
const smallFile = 4 << 20

var errStalled = errors.New("the download has stalled")

// download makes a snapshot the open file. It first tries to open it at once.
// After any trouble with that it waits for the whole file, since a failure
// then still leaves the choice of an older base.
func (b *Bases) download(ctx context.Context, m snapshot.Manifest) error {
	if err := b.Discard(); err != nil {
		return err
	}
	fetch := b.openEarly
	if m.Size <= smallFile || b.wary || b.metDamage {
		fetch = b.openWhole
	}
	if err := fetch(ctx, m); err != nil {
		return err
	}
	if mark := b.file.Store.Checkpoint().Changelog; mark != (state.Mark{TopicID: m.ChangelogID, Next: m.Offset}) {
		return fmt.Errorf("its file is at changelog offset %d, not where its manifest says", mark.Next)
	}
	if b.metDamage {
		if err := b.verify(); err != nil {
			return err
		}
	}
	if b.file.download != nil {
		return nil
	}
	b.wary = false
	return b.arrived()
}

// FillIn downloads the rest of an open snapshot in the background. Call it once the
// replay is near its end: answers wait for that, and the two would share the cores.
func (d *Disk) FillIn() {
	f := d.file
	if f.download == nil || f.filling {
		return
	}
	f.filling = true
	f.tasks.Go(func() {
		err := f.download.Wait()
		if err == nil {
			err = d.arrived()
		}
		if err != nil {
			f.lost.Store(&err)
			return
		}
		f.holes.Store(false)
		d.cfg.Log.Info("the snapshot is fully downloaded", "bytes", f.Store.Size())
	})
}

func (d *Disk) openEarly(_ context.Context, m snapshot.Manifest) error {
	if err := os.MkdirAll(filepath.Dir(d.cfg.Path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.cfg.Path+arriving, nil, 0o600); err != nil {
		return err
	}
	download, err := d.cfg.Series.Download(d.ctx, m, d.cfg.Path)
	if err != nil {
		return err
	}
	if err := d.open(download); err != nil {
		return errors.Join(err, download.Close())
	}
	return nil
}

func (d *Disk) openWhole(ctx context.Context, m snapshot.Manifest) error {
	if err := os.MkdirAll(filepath.Dir(d.cfg.Path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.cfg.StallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	logged := time.Now()
	err := d.cfg.Series.Restore(ctx, m, d.cfg.Path, func(done, total int64) {
		watchdog.Reset(d.cfg.StallTimeout)
		d.cfg.OnProgress(Progress{From: FromSnapshot, Done: done, Total: total})
		if time.Since(logged) >= ProgressInterval {
			logged = time.Now()
			d.cfg.Log.Info("downloading a snapshot", "done", fmt.Sprintf("%d%%", 100*done/max(total, 1)), "bytes", total)
		}
	})
	if err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return d.open(nil)
}

// arrived notes that the file is all there, and deletes what it replaces.
func (d *Disk) arrived() error { return d.remove(arriving, previous, partial) }

func (d *Disk) remove(suffixes ...string) error {
	for _, suffix := range suffixes {
		if err := os.Remove(d.cfg.Path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *Disk) has(suffix string) bool {
	_, err := os.Lstat(d.cfg.Path + suffix)
	return !errors.Is(err, fs.ErrNotExist)
}

// setAside keeps the open file as the previous one.
func (d *Disk) setAside() error {
	d.Close()
	return os.Rename(d.cfg.Path, d.cfg.Path+previous)
}

// undoDownload removes a file that never arrived whole, and puts back the one that it was to replace.
func (d *Disk) undoDownload() error {
	if !d.has(arriving) && (d.has("") || !d.has(previous)) {
		return nil
	}
	if err := d.Discard(); err != nil || !d.has(previous) {
		return err
	}
	return os.Rename(d.cfg.Path+previous, d.cfg.Path)
}

// DiskFailed reports whether err says that the state directory's disk is full, or takes no writes.
func DiskFailed(err error) bool {
	return broker.IsAny(err, sqlitestore.ErrDisk, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS)
}
