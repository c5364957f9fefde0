package partition

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// file is the open store, with the gate that keeps readers out while it is
// between checkpoints. Owner, standby and restore all write through it.
type file struct {
	store  *sqlitestore.Store
	memory int // the store's budget; run's own

	gate  sync.RWMutex
	whole bool // at a proven checkpoint; changed only by run, under gate

	failed  atomic.Bool // a write failed, so memory and disk may differ
	corrupt atomic.Bool // a reader met damage

	ctx    context.Context // ends the uploads of images
	cancel context.CancelFunc
	images sync.WaitGroup
}

// openFile opens or creates the partition's file, closed to readers.
func (p *Partition) openFile() error {
	if err := os.MkdirAll(p.cfg.Dir, 0o700); err != nil {
		return err
	}
	memory := p.storeMemory()
	store, err := sqlitestore.Open(p.path, engine.Tables(p.cfg.Plan), sqlitestore.Options{Memory: memory})
	if err != nil {
		return err
	}
	f := &file{store: store, memory: memory}
	f.ctx, f.cancel = context.WithCancel(p.ctx)
	p.update(func(s *Status) { p.file, s.Checkpoint = f, store.Checkpoint() })
	return nil
}

func (p *Partition) closeFile() {
	f := p.file
	if f == nil {
		return
	}
	p.update(func(*Status) { p.file, p.warm = nil, false })
	f.setWhole(false)
	f.cancel()
	f.images.Wait()
	if err := f.store.Close(); err != nil {
		p.log.Warn("cannot close the file cleanly; the changelog has what it lacks", "error", err)
	}
}

func (p *Partition) discardFile() error {
	p.closeFile()
	return sqlitestore.Remove(p.path)
}

// setWhole waits for the reads that are under way.
func (f *file) setWhole(whole bool) {
	if f.whole != whole {
		f.gate.Lock()
		f.whole = whole
		f.gate.Unlock()
	}
}

func (f *file) read(read func(*sqlitestore.Store) error) error {
	f.gate.RLock()
	defer f.gate.RUnlock()
	if !f.whole {
		return ErrNotReady
	}
	return read(f.store)
}

// apply takes in a committed batch, which brings the file to its checkpoint.
func (f *file) apply(b *state.Batch) error { return f.wrote(f.store.Apply(b)) }

// load takes in rows that are not yet at a checkpoint.
func (f *file) load(changes []state.Change) error {
	f.setWhole(false)
	return f.wrote(f.store.Load(changes))
}

func (f *file) wrote(err error) error {
	if err == nil {
		return nil
	}
	f.failed.Store(true)
	return fmt.Errorf("write to the state directory: %w", err)
}

// tendFile acts on what other goroutines have found out: that the file is
// corrupt, or that its budget has changed.
func (p *Partition) tendFile() error {
	f := p.file
	if f.corrupt.Load() {
		return fmt.Errorf("a query failed: %w", sqlitestore.ErrCorrupt)
	}
	if memory := p.storeMemory(); memory != f.memory {
		f.memory = memory
		return f.wrote(f.store.SetMemory(memory))
	}
	return nil
}
