package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// syncEvery is how many chunks are written between syncs, so that the disk
// works during the download rather than after it.
const syncEvery = 32

// Restore writes a snapshot to path, which gets all of it or is left as it
// was. After a failure path+".partial" remains, and the next Restore, of any
// snapshot, downloads only the chunks that it lacks. If progress isn't nil it
// is told the bytes done, by one goroutine at a time.
func (s *Series) Restore(ctx context.Context, m Manifest, path string, progress func(done, total int64)) error {
	if err := s.restore(ctx, m, path, progress); err != nil {
		return fmt.Errorf("restore the snapshot at offset %d: %w", m.Offset, err)
	}
	return nil
}

func (s *Series) restore(ctx context.Context, m Manifest, path string, progress func(done, total int64)) error {
	l, err := m.layout()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path+".partial", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(s.fill(ctx, l, f, progress), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// fill makes f the snapshot's file, durably.
func (s *Series) fill(ctx context.Context, l *layout, f *os.File, progress func(done, total int64)) error {
	before, err := f.Stat()
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var done int64
	err = s.repo.ahead.each(ctx, len(l.chunks), func(ctx context.Context, i int) error {
		if before.Size() == 0 || !s.holdsAlready(ctx, l, i, f) {
			if err := s.place(ctx, l, i, f); err != nil {
				return err
			}
		}
		if progress != nil {
			mu.Lock()
			_ = l.runs(i, func(_ int, _ int64, length int) error { done += int64(length); return nil })
			progress(done, l.size)
			mu.Unlock()
		}
		if i%syncEvery == syncEvery-1 {
			return f.Sync()
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := f.Truncate(l.size); err != nil {
		return err
	}
	return f.Sync()
}

// place downloads chunk i, and writes the pages that it holds to f.
func (s *Series) place(ctx context.Context, l *layout, i int, f io.WriterAt) error {
	return s.fetch(ctx, l, i, func(content []byte) error {
		return l.runs(i, func(inChunk int, inFile int64, length int) error {
			_, err := f.WriteAt(content[inChunk:][:length], inFile)
			return err
		})
	})
}

// holdsAlready reports whether an unfinished restore has left in f all the pages that chunk i holds.
func (s *Series) holdsAlready(ctx context.Context, l *layout, i int, f io.ReaderAt) bool {
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	content, err := l.read(i, f, b.plain[:])
	if err != nil || l.version == 1 {
		return err == nil && digest(content) == l.chunks[i].hash
	}
	stored, err := s.pageSums(ctx, l, i)
	for j, sum := range sumPages(content) {
		if err != nil || l.holds(i, l.chunks[i].pages[j]) && sum != stored[j] {
			return false
		}
	}
	return true
}

// Verify downloads and checks every chunk of a snapshot, and writes nothing.
func (s *Series) Verify(ctx context.Context, m Manifest) error {
	l, err := m.layout()
	if err == nil {
		err = s.repo.ahead.each(ctx, len(l.chunks), func(ctx context.Context, i int) error {
			return s.fetch(ctx, l, i, func([]byte) error { return nil })
		})
	}
	if err != nil {
		return fmt.Errorf("verify the snapshot at offset %d: %w", m.Offset, err)
	}
	return nil
}
