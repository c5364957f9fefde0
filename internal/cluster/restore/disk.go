// Package restore keeps a partition's file: it finds a base on disk or in the
// bucket, replays the changelog onto it, and proves the result whole.
package restore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// The steps of a restore at which [Config.AtStep] is called.
const (
	Downloaded = "downloaded" // a snapshot has become the local file
	Loaded     = "loaded"     // the file holds rows past its checkpoint
)

// Config describes a partition's place on disk and in the bucket.
type Config struct {
	Path string
	// Memory returns the store's budget in bytes.
	Memory func() int
	// Series is nil without snapshots.
	Series *snapshot.Series
	// Snapshots lists those of a changelog, newest first. With an error, the list may be partial.
	Snapshots func(ctx context.Context, changelogID string) ([]snapshot.Manifest, error)
	// StallTimeout is how long a silent bucket can hold up a download.
	StallTimeout time.Duration
	// Lose returns nil if the restore may go on past a loss of data.
	Lose func(topic, loss, consequence string) error
	// OnFile gets each file that is opened, and nil before it is closed.
	OnFile     func(*File)
	OnProgress func(Progress)
	AtStep     func(step string) error
	Log        *slog.Logger
}

// Disk opens, closes and replaces a partition's file. It belongs to one goroutine.
type Disk struct {
	cfg       Config
	ctx       context.Context
	file      *File
	metDamage bool // a file was corrupt, so its snapshots may be
	wary      bool // a file that was opened early never arrived whole
}

// NewDisk returns a Disk with no file open. The uploads of its files end with ctx.
func NewDisk(ctx context.Context, cfg Config) *Disk { return &Disk{cfg: cfg, ctx: ctx} }

// open opens or creates the file, closed to readers. With a download it is still arriving.
// Its tables stay as they are: only its rows tell which plan is in force.
func (d *Disk) open(download *snapshot.Download) error {
	if err := os.MkdirAll(filepath.Dir(d.cfg.Path), 0o700); err != nil {
		return err
	}
	options := sqlitestore.Options{Memory: d.cfg.Memory()}
	if download != nil {
		options.Download = download
	}
	store, err := sqlitestore.Open(d.cfg.Path, nil, options)
	if err != nil {
		return err
	}
	d.file = &File{Store: store, memory: options.Memory, download: download, path: d.cfg.Path}
	d.file.unscrubbed.Store(d.has(unscrubbed))
	d.file.holes.Store(download != nil)
	d.file.ctx, d.file.cancel = context.WithCancel(d.ctx)
	d.cfg.OnFile(d.file)
	return nil
}

// Close closes the file, if one is open, once its reads and uploads have ended.
func (d *Disk) Close() {
	f := d.file
	if f == nil {
		return
	}
	d.file = nil
	d.cfg.OnFile(nil)
	f.cancel()
	if f.download != nil {
		f.download.Stop()
		defer f.download.Close()
	}
	f.setWhole(false)
	f.tasks.Wait()
	if err := f.Store.Close(); err != nil && !f.Arriving() {
		d.cfg.Log.Warn("cannot close the file cleanly; the changelog has what it lacks", "error", err)
	}
}

// Discard closes and removes the file.
func (d *Disk) Discard() error {
	d.Close()
	if err := sqlitestore.Remove(d.cfg.Path); err != nil {
		return err
	}
	return d.remove(arriving)
}

// Doubt lets go of a file that err casts doubt on.
func (d *Disk) Doubt(err error) {
	switch {
	case errors.Is(err, sqlitestore.ErrCorrupt):
		d.metDamage = true
		if err := d.Discard(); err != nil {
			d.cfg.Log.Warn("cannot remove the corrupt file", "error", err)
		}
	case d.file != nil && (errors.Is(err, sqlitestore.ErrUnavailable) || d.file.lost.Load() != nil):
		d.wary = true
		d.Close()
	case d.file != nil && (d.file.failed.Load() || !d.file.whole):
		d.Close()
	}
}

// Tend acts on what other goroutines have found out: that the file is corrupt
// or will never arrive, or that its budget has changed.
func (d *Disk) Tend() error {
	f := d.file
	if f.corrupt.Load() {
		return fmt.Errorf("a query failed: %w", sqlitestore.ErrCorrupt)
	}
	if lost := f.lost.Load(); lost != nil {
		return *lost
	}
	if memory := d.cfg.Memory(); memory != f.memory {
		f.memory = memory
		return f.wrote(f.Store.SetMemory(memory))
	}
	return nil
}
