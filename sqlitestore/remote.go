package sqlitestore

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/edge/edge/internal/codec/sqlite"
)

// Source is a whole database that is kept elsewhere, such as a snapshot in a bucket.
type Source interface {
	io.ReaderAt
	Size() int64
}

// Download fills in a file while the store has it open.
type Download interface {
	// Fetch returns once the file has the bytes in the given range, which the
	// download then never writes again.
	Fetch(offset, length int64) error
}

// unavailable marks the failures of a Source.
type unavailable struct{ Source }

func (u unavailable) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.Source.ReadAt(p, offset)
	if n < len(p) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return n, err
}

// fetch waits for a range of the file, if it is still arriving.
func (s *Store) fetch(offset, length int64) error {
	if s.download == nil {
		return nil
	}
	if err := s.download.Fetch(offset, length); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// remote reports whether reading a page may take a round trip.
func (s *Store) remote() bool { return s.source != nil || s.download != nil }

// prepareRemote gives SQLite a file to open.
func (s *Store) prepareRemote(readOnly bool) error {
	switch {
	case s.source == nil:
		return s.fetch(0, pageSize)
	case !readOnly || s.download != nil:
		return errors.New("a Source needs ReadOnly, and no Download")
	}
	stub, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return stub.Close()
}

func (s *Store) intercept(c *sqlite.Conn) error {
	switch {
	case s.source != nil:
		return c.Intercept(sqlite.Interceptor{Read: unavailable{s.source}, Size: s.source.Size()})
	case s.download != nil:
		return c.Intercept(sqlite.Interceptor{Before: s.fetch})
	}
	return nil
}
