package sqlitestore

import (
	"errors"
	"fmt"

	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
)

var (
	// ErrCorrupt means that the file is damaged, or is not edge's. [Remove] it and restore.
	ErrCorrupt = errors.New("the state file is damaged")
	// ErrNewerFormat means that a later version of edge wrote the file.
	ErrNewerFormat = errors.New("the state file has a newer format")
	// ErrUnfinished means that no [Store.Apply] has followed a [Store.Load].
	ErrUnfinished = errors.New("the state file is between checkpoints")
	// ErrClosed is returned by a closed store or image.
	ErrClosed = errors.New("the state file is closed")
	// ErrUnavailable means that a [Source] or a [Download] failed to deliver a page.
	ErrUnavailable = errors.New("part of the state can't be fetched")
	// ErrDisk means that the disk is full, or fails.
	ErrDisk = errors.New("the disk is full or failing")

	errReadOnly = errors.New("the state file is open for reading only")
)

// failed classes an error, and names the file in it.
func (s *Store) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code {
		// Our statements are right for a sound file, so one that SQLite
		// can't make sense of (SQLITE_ERROR) has met a damaged schema.
		case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB, lib.SQLITE_ERROR:
			err = fmt.Errorf("%w: %w", ErrCorrupt, err)
		case lib.SQLITE_FULL, lib.SQLITE_IOERR:
			err = fmt.Errorf("%w: %w", ErrDisk, err)
		}
	}
	return fmt.Errorf("%s %s: %w", doing, s.path, err)
}
