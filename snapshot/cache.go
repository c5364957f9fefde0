package snapshot

import (
	"bytes"
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"
)

// Cache keeps chunks on disk for snapshots that are read in place. Snapshots that
// share a chunk share its copy. It is safe for concurrent use.
type Cache struct {
	dir     string
	limit   int64
	flights singleflight.Group

	mu      sync.Mutex
	entries map[string]*entry // by hash, for the chunks of open files
	recent  list.List         // of the entries that are on disk, the last read first
	used    int64
}

type entry struct {
	hash  string
	users int
	size  int64
	place *list.Element // nil unless on disk
}

// NewCache returns a cache of at most limit bytes in dir, which must be its
// own. With a limit of 0 it keeps every chunk of the files that are open.
func NewCache(dir string, limit int64) (*Cache, error) {
	return &Cache{dir: dir, limit: cmp.Or(limit, math.MaxInt64), entries: map[string]*entry{}}, os.MkdirAll(dir, 0o700)
}

// File is a snapshot's file, whose chunks are fetched and checked when they are
// first read. It is safe for concurrent use.
type File struct {
	cache   *Cache
	series  *Series
	layout  *layout
	entries []*entry // by chunk

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
}

// Open returns a snapshot's file, and downloads nothing yet.
func (c *Cache) Open(s *Series, m Manifest) (*File, error) {
	l, err := m.layout()
	if err != nil {
		return nil, err
	}
	f := &File{cache: c, series: s, layout: l}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, chunk := range l.chunks {
		if c.entries[chunk.hash] == nil {
			c.entries[chunk.hash] = &entry{hash: chunk.hash}
		}
		e := c.entries[chunk.hash]
		e.users++
		f.entries = append(f.entries, e)
	}
	return f, nil
}

// Size returns the file's length in bytes.
func (f *File) Size() int64 { return f.layout.size }

// ReadAt implements [io.ReaderAt]. It fails if a chunk is damaged, or takes over 10 s to arrive.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= f.Size() {
			return n, io.EOF
		}
		page, within := int32(at/pageSize), int(at%pageSize)
		_, length := f.layout.span(page, 1)
		i := int(f.layout.holders[page])
		slot, _ := slices.BinarySearch(f.layout.chunks[i].pages, page)
		part, inChunk := p[n:min(len(p), n+length-within)], slot*pageSize+within
		if !f.cache.read(f.entries[i], part, inChunk) {
			content, err := f.fetch(f.series.repo.down, i, true)
			if err != nil {
				return n, err
			}
			copy(part, content[inChunk:])
		}
		n += len(part)
	}
	return n, nil
}

var errCacheFull = errors.New("the cache is full")

// Prefetch downloads the chunks that the cache lacks, until it has no more room or ctx ends.
func (f *File) Prefetch(ctx context.Context) error {
	err := f.series.repo.ahead.each(ctx, len(f.entries), func(_ context.Context, i int) (err error) {
		switch has, room := f.cache.has(f.entries[i], int64(len(f.layout.chunks[i].pages))*pageSize); {
		case has:
		case room:
			_, err = f.fetch(nil, i, false)
		default:
			err = errCacheFull
		}
		return err
	})
	if errors.Is(err, errCacheFull) {
		return nil
	}
	return err
}

// fetch downloads a chunk once for all who need it now, and offers it to the cache.
func (f *File) fetch(turn limiter, i int, evict bool) ([]byte, error) {
	e := f.entries[i]
	// The flight is this file's alone, so that closing another can't fail it.
	content, err, _ := f.cache.flights.Do(fmt.Sprintf("%p/%d", f, i), func() (_ any, err error) {
		ctx, cancel := context.WithTimeout(f.ctx, fetchTimeout)
		defer cancel()
		var content []byte
		err = turn.do(ctx, func() error {
			return f.series.fetch(ctx, f.layout, i, func(lent []byte) error {
				content = bytes.Clone(lent)
				return nil
			})
		})
		if err == nil {
			f.cache.keep(e, content, evict)
		}
		return content, err
	})
	return content.([]byte), err
}

// Close ends the file's downloads, and deletes the chunks that no other open file has.
func (f *File) Close() error {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.ctx.Err() != nil {
		return nil
	}
	f.cancel()
	for _, e := range f.entries {
		e.users--
		if e.users == 0 {
			c.evict(e)
			delete(c.entries, e.hash)
		}
	}
	return nil
}

func (c *Cache) path(e *entry) string { return filepath.Join(c.dir, e.hash) }

// has reports whether a chunk is on disk, and whether so many more bytes would fit.
func (c *Cache) has(e *entry, size int64) (has, room bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.place != nil, size <= c.limit-c.used
}

// read fills p from a chunk on disk, and reports whether it could.
func (c *Cache) read(e *entry, p []byte, offset int) bool {
	c.mu.Lock()
	place := e.place
	if place != nil {
		c.recent.MoveToFront(place)
	}
	c.mu.Unlock()
	if place == nil {
		return false
	}
	file, err := os.Open(c.path(e))
	if err == nil {
		err = errors.Join(readFull(file, p, int64(offset)), file.Close())
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.evict(e)
	}
	return err == nil
}

// keep puts a chunk on disk if there is room. If there isn't, or the disk is full, it is fetched again when needed.
func (c *Cache) keep(e *entry, content []byte, evict bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := int64(len(content))
	if e.place != nil || e.users == 0 {
		return
	}
	for evict && size > c.limit-c.used && c.recent.Len() > 0 {
		c.evict(c.recent.Back().Value.(*entry))
	}
	if size > c.limit-c.used {
		return
	}
	e.size, e.place, c.used = size, c.recent.PushFront(e), c.used+size
	if os.WriteFile(c.path(e), content, 0o600) != nil {
		c.evict(e)
	}
}

// evict is called with mu held.
func (c *Cache) evict(e *entry) {
	if e.place != nil {
		c.recent.Remove(e.place)
		e.place, c.used = nil, c.used-e.size
		_ = os.Remove(c.path(e)) // Its space is the only loss.
	}
}
