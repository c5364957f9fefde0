package sqlitestore

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/state"
)

// Image is the bytes of a whole database at one checkpoint. It is safe for
// concurrent use. The store's WAL grows until the image is closed.
//
// It is a read transaction that asks SQLite for pages. Reading the file itself
// would take a second descriptor, whose closing drops every POSIX lock that
// this process has on the file.
type Image struct {
	store      *Store
	size       int64
	checkpoint state.Checkpoint

	mu   sync.Mutex
	conn *sqlite.Conn // nil once closed
}

// Freeze flushes and returns an image of the store, which goes on taking batches.
func (s *Store) Freeze() (*Image, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.unfinished {
		return nil, s.failed("freeze", ErrUnfinished)
	}
	if err := s.flush(); err != nil {
		return nil, s.failed("freeze", err)
	}
	c, err := s.connect(false, 0)
	if err != nil {
		return nil, s.failed("freeze", err)
	}
	var pages int64
	if err = c.Exec("BEGIN; SELECT count(*) FROM sqlite_schema"); err == nil {
		pages, err = c.Integer("PRAGMA page_count")
	}
	if err != nil {
		return nil, s.failed("freeze", errors.Join(err, c.Close()))
	}
	image := &Image{store: s, size: pages * pageSize, checkpoint: s.checkpoint, conn: c}
	s.images[image] = struct{}{}
	return image, nil
}

// Size returns the image's length in bytes.
func (m *Image) Size() int64 { return m.size }

// Checkpoint returns the checkpoint that the image holds.
func (m *Image) Checkpoint() state.Checkpoint { return m.checkpoint }

// ReadAt implements [io.ReaderAt].
func (m *Image) ReadAt(p []byte, offset int64) (n int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == nil {
		return 0, m.store.failed("read an image of", ErrClosed)
	}
	if offset < 0 {
		return 0, fmt.Errorf("read an image at the negative offset %d", offset)
	}
	for n < len(p) {
		at := offset + int64(n)
		if at >= m.size {
			return n, io.EOF
		}
		q := m.conn.Query("SELECT data FROM sqlite_dbpage WHERE pgno = ?").BindInt(at/pageSize + 1)
		if q.Next() && len(q.Bytes(0)) == pageSize {
			n += copy(p[n:], q.Bytes(0)[at%pageSize:])
		} else if q.Err == nil {
			q.Err = fmt.Errorf("%w: page %d is missing", ErrCorrupt, at/pageSize+1)
		}
		if err := q.Done(); err != nil {
			return n, m.store.failed("read an image of", err)
		}
	}
	return n, nil
}

// Close ends the image, as closing its store does too.
func (m *Image) Close() error {
	s := m.store
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, open := s.images[m]; !open {
		return nil
	}
	return s.failed("close an image of", errors.Join(m.release(), s.trimLog()))
}

// release is called with the store's writing held.
func (m *Image) release() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.store.images, m)
	c := m.conn
	m.conn = nil
	return c.Close()
}
