// Package sqlitestore keeps one partition's rows in one SQLite file.
//
// The changelog is the write-ahead log, so the file may trail it: a committed
// batch first goes into memory, and many are written together, always up to a
// whole checkpoint. Reads see the newest batch either way.
//
// The file is an ordinary database, in which sqlite3 shows each visible table
// as a view. It describes itself, and each row carries a
// check, so a damaged one is [ErrCorrupt] rather than a wrong number.
package sqlitestore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/state"
)

// Options tune a store. The zero value is valid.
type Options struct {
	// Memory bounds the bytes of unwritten rows, caches and connections,
	// beyond the batch being applied. The default is 32 MiB, the least 1 MiB.
	// More of it means that hot rows are written and read less often.
	Memory int
	// ReadOnly opens an existing file that nothing is writing, such as a snapshot.
	ReadOnly bool
	// Source, with ReadOnly, is read in place of the file. That must not exist, and is left empty.
	Source Source
	// Download says that the file is still arriving. Reads wait for just the pages that they need.
	Download Download
}

// budget divides [Options.Memory]. What it leaves is for connections,
// statements, an image, and the indexes that ordered reads build on the layer.
type budget struct{ layer, rows, writerPages, readerPages, readers int }

func divide(memory int) budget {
	memory = max(cmp.Or(memory, 32<<20), 1<<20)
	readers := min(2+memory/(16<<20), 4)
	part := (memory - (readers+2)*(128<<10)) / 20
	return budget{layer: 9 * part, rows: 4 * part, writerPages: part, readerPages: 3 * part / readers, readers: readers}
}

// Store is one partition's state. It is safe for concurrent use.
//
// The truth is the layer over the file. A flush copies the layer into the file
// while nothing changes the layer, so a read is right whether it sees the file
// before that commit or after it, and only waits for the layer to be dropped.
type Store struct {
	path, uri string
	source    Source
	download  Download
	budget    budget
	readers   *readers
	cache     *cache

	// writing is held by whoever changes anything. It comes before view.
	writing    sync.Mutex
	writer     *sqlite.Conn     // nil if read-only
	dirtySince time.Time        // zero if the file is up to date
	fronts     map[string]int64 // each table's earliest window in the last batch that wrote to it
	now        func() time.Time
	images     map[*Image]struct{}
	listed     map[string]bool // the tables that stay when empty; nil before SetTables
	scrubbing  bool            // the WAL has yet to be emptied for Scrub

	// view is shared for the length of a read. Changing
	// the fields below takes both it and writing.
	view       sync.RWMutex
	layer      *layer.Layer
	tables     catalog
	checkpoint state.Checkpoint
	absences   *absences // nil unless it pays
	unfinished bool
	closed     bool

	// misses counts the reads of the file that found no row, since the absences last changed.
	misses atomic.Int64

	// ordering guards the indexes that ordered reads build in the layer.
	ordering sync.Mutex
}

var (
	_ state.Store          = (*Store)(nil)
	_ store.Reader[Filter] = (*Store)(nil)
)

// Open opens or creates the file at path, and gives it the tables that it
// lacks. Those that it has besides are kept, so with no tables it is read as it is.
func Open(path string, tables []state.Table, o Options) (*Store, error) {
	s := &Store{path: path, source: o.Source, download: o.Download, budget: divide(o.Memory), layer: new(layer.Layer), fronts: map[string]int64{}, now: time.Now, images: map[*Image]struct{}{}}
	if err := s.open(tables, o.ReadOnly); err != nil {
		return nil, s.failed("open", err)
	}
	s.readers = s.newReaders(s.budget)
	s.cache = newCache(s.budget.rows + s.budget.layer)
	return s, nil
}

func (s *Store) open(tables []state.Table, readOnly bool) (err error) {
	abs, err := filepath.Abs(s.path)
	if err != nil {
		return err
	}
	if err := s.prepareRemote(readOnly); err != nil {
		return err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/")}
	info, err := os.Stat(abs)
	if err != nil && (readOnly || !errors.Is(err, os.ErrNotExist)) {
		return err
	}
	if _, noLog := os.Stat(abs + "-wal"); noLog != nil {
		// SQLite would read the rest of a torn last page as zeros.
		if err == nil && info.Size()%pageSize != 0 {
			return fmt.Errorf("%w: it ends within a page", ErrCorrupt)
		}
		if readOnly {
			uri.RawQuery = "immutable=1" // needs no right to write, and leaves no files
		}
	}
	s.uri = uri.String()
	c, err := s.connect(!readOnly, s.budget.writerPages)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil || readOnly {
			err = errors.Join(err, c.Close())
		}
	}()
	if err := prepareFile(c, readOnly); err != nil {
		return err
	}
	if s.checkpoint, err = readCheckpoint(c); err != nil {
		return err
	}
	if s.tables, err = readCatalog(c); err != nil {
		return err
	}
	for _, t := range s.tables {
		if s.remote() {
			t.from, t.to = state.First, state.End // until its first write, to spare the round trips
		} else if err := t.measure(c); err != nil {
			return err
		}
	}
	if readOnly {
		return nil
	}
	s.writer = c
	return c.Transact(func() error {
		if err := s.tables.declare(c, tables, s.budget.layer); err != nil {
			return err
		}
		return s.tables.dropIndexes(c)
	})
}

// connect opens a connection with a page cache of so many bytes.
func (s *Store) connect(writable bool, cache int) (*sqlite.Conn, error) {
	c, err := sqlite.Open(s.uri, writable)
	if err != nil {
		return nil, err
	}
	if err = s.intercept(c); err == nil {
		err = c.Exec("PRAGMA busy_timeout=5000; PRAGMA cell_size_check=ON; " + cacheSize(cache))
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func cacheSize(bytes int) string { return fmt.Sprintf("PRAGMA cache_size=-%d", max(bytes>>10, 16)) }

// Remove deletes a file that is not open, with SQLite's files beside it. Call
// it before putting another file in its place, which a stale log would damage.
func Remove(path string) error {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// SetMemory changes [Options.Memory], and at once frees what exceeds it.
func (s *Store) SetMemory(bytes int) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return s.failed("resize", ErrClosed)
	}
	b := divide(bytes)
	s.view.Lock()
	err := s.readers.close()
	s.budget, s.readers = b, s.newReaders(b)
	if s.absences.size() > b.rows {
		s.absences = nil
	}
	s.fitCache()
	s.view.Unlock()
	if s.writer != nil {
		err = errors.Join(err, s.writer.Exec(cacheSize(b.writerPages)))
	}
	if s.layer.Size() > b.layer {
		err = errors.Join(err, s.flush())
	}
	return s.failed("resize", err)
}

// Checkpoint returns that of the last batch, or the zero one. Its maps are shared: don't modify them.
func (s *Store) Checkpoint() state.Checkpoint {
	s.view.RLock()
	defer s.view.RUnlock()
	return s.checkpoint
}

// Size returns the bytes that the file and its log take on disk.
func (s *Store) Size() int64 { return fileSize(s.path) + fileSize(s.path+"-wal") }

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Close flushes, and closes the store and its images even if that fails.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return nil
	}
	err := s.flush()
	for image := range s.images {
		err = errors.Join(err, image.release())
	}
	s.view.Lock()
	defer s.view.Unlock()
	s.closed, s.layer, s.cache = true, nil, nil
	err = errors.Join(err, s.readers.close())
	if s.writer != nil {
		err = errors.Join(err, s.writer.Close()) // the last one folds the log into the file
	}
	return s.failed("close", err)
}
