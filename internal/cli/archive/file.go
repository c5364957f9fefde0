package archive

import (
	"fmt"
	"path/filepath"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// remoteFile is one partition's snapshot, read in place through the replica's cache.
type remoteFile struct {
	*snapshot.File
	entry   Entry
	replica *Replica
	stub    string
	store   *sqlitestore.Store
}

func (r *Replica) openFile(e Entry) (_ *remoteFile, err error) {
	if err := r.damageOf(e); err != nil {
		return nil, err
	}
	f := &remoteFile{entry: e, replica: r, stub: filepath.Join(r.config.Dir, fmt.Sprintf("%d-%d.sqlite", e.Partition, r.files.Add(1)))}
	if f.File, err = r.cache.Open(r.archive.series(e.Partition), e.Manifest); err != nil {
		return nil, err
	}
	if f.store, err = sqlitestore.Open(f.stub, nil, sqlitestore.Options{ReadOnly: true, Memory: r.config.Memory / int(e.Partitions), Source: f}); err != nil {
		f.close()
		return nil, fmt.Errorf("%s: %w", e, err)
	}
	return f, nil
}

// ReadAt implements [io.ReaderAt].
func (f *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	return n, f.note(err)
}

// note tells the replica of damage, which shows only when its chunk is fetched.
func (f *remoteFile) note(err error) error {
	if !isDamage(err) {
		return err
	}
	// Only news wakes it: each look meets the same damage again.
	if _, known := f.replica.damaged.LoadOrStore(f.entry.id(), fmt.Errorf("%s: %w", f.entry, err)); !known {
		select {
		case f.replica.wake <- struct{}{}:
		default:
		}
	}
	return err
}

// damageOf returns what is known to be wrong with any of some snapshots.
func (r *Replica) damageOf(entries ...Entry) error {
	for _, e := range entries {
		if err, ok := r.damaged.Load(e.id()); ok {
			return err.(error)
		}
	}
	return nil
}

// close ignores failures, since the directory goes at the end in any case.
func (f *remoteFile) close() {
	if f.store != nil {
		_ = f.store.Close()
	}
	_, _ = f.Close(), sqlitestore.Remove(f.stub)
}
