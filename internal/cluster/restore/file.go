package restore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// File is the open store, with the gate that keeps readers out while it is
// between checkpoints. Owner, standby and restore all write through it.
type File struct {
	Store  *sqlitestore.Store
	memory int // the store's budget; the Disk's own

	gate  sync.RWMutex
	whole bool // at a proven checkpoint; changed only by the Disk's goroutine, under gate

	path       string
	unscrubbed atomic.Bool // erased rows may be among its bytes

	failed  atomic.Bool // a write failed, so memory and disk may differ
	corrupt atomic.Bool // a reader met damage

	ctx    context.Context // ends the uploads of images
	cancel context.CancelFunc
	tasks  sync.WaitGroup // open images, and the wait for the download

	download *snapshot.Download // nil unless the file was opened early
	filling  bool               // see FillIn; the Disk's own
	holes    atomic.Bool
	lost     atomic.Pointer[error] // why the download failed
}

// Arriving reports whether part of the file is still only in the bucket.
func (f *File) Arriving() bool { return f.holes.Load() }

// setWhole waits for the reads that are under way.
func (f *File) setWhole(whole bool) {
	if f.whole != whole {
		f.gate.Lock()
		f.whole = whole
		f.gate.Unlock()
	}
}

// Read calls read with the store, or returns [ErrNotReady] between checkpoints.
func (f *File) Read(read func(*sqlitestore.Store) error) error {
	f.gate.RLock()
	defer f.gate.RUnlock()
	if !f.whole {
		return ErrNotReady
	}
	err := read(f.Store)
	if errors.Is(err, sqlitestore.ErrCorrupt) {
		f.corrupt.Store(true)
	} else if errors.Is(err, sqlitestore.ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	return err
}

// Context ends when the file is closed.
func (f *File) Context() context.Context { return f.ctx }

// Freeze returns an image of the file at its checkpoint. The file stays open
// until release is called.
func (f *File) Freeze() (image *sqlitestore.Image, release func(), err error) {
	err = f.Read(func(s *sqlitestore.Store) (err error) {
		if image, err = s.Freeze(); err == nil && f.unscrubbed.Load() {
			image.Close()
			return ErrNotReady
		} else if err == nil {
			f.tasks.Add(1)
		}
		return err
	})
	return image, func() { image.Close(); f.tasks.Done() }, err
}

// Apply takes in a committed batch, which brings the file to its checkpoint.
func (f *File) Apply(b *state.Batch) error {
	if err := f.wrote(f.noteErasure(&b.Checkpoint)); err != nil {
		return err
	}
	return f.wrote(f.Store.Apply(b))
}

// load takes in rows that are not yet at a checkpoint.
func (f *File) load(changes []state.Change) error {
	f.setWhole(false)
	return f.wrote(f.Store.Load(changes))
}

func (f *File) wrote(err error) error {
	if err == nil {
		return nil
	}
	f.failed.Store(true)
	return fmt.Errorf("write to the state directory: %w", err)
}

// ErrNotReady says that this copy of the partition cannot answer now: it is
// restoring, or is not the owner.
var ErrNotReady = errors.New("the partition is not ready on this instance")
