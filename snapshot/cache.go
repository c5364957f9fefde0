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
	open    int64 // the size of all open files
	kept    int64 // counts what has been put on disk
}

type entry struct {
	hash  string
	users int
	size  int64
	place *list.Element // nil unless on disk
	// path is a new one each time, since slots differ. Those are the chunk's pages that it has, or nil for all.
	path  string
	slots []int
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
	entries []*entry   // by chunk
	ahead   *lookahead // nil unless the cache has a limit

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
	if c.open += l.size; c.limit < math.MaxInt64 {
		f.ahead = newLookahead(len(l.holders))
	}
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
		if !f.cache.read(f.entries[i], part, slot, within) {
			content, err := f.fetch(f.series.repo.down, i, page)
			if err != nil {
				return n, err
			}
			copy(part, content[inChunk:])
		}
		if f.ahead != nil {
			f.ahead.read(page, part)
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
			_, err = f.fetch(nil, i, nowhere)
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
// It displaces others only if a page of it is wanted.
func (f *File) fetch(turn limiter, i int, wanted int32) ([]byte, error) {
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
			f.cache.keep(e, content, f.worthKeeping(i, content, wanted), wanted != nowhere)
		}
		return content, err
	})
	return content.([]byte), err
}

// maxAhead bounds the work that a fetch spends on looking ahead, in pages.
const maxAhead = 1 << 18

// worthKeeping returns the slots of chunk i that a scan will soon read, or nil to keep them all.
func (f *File) worthKeeping(i int, content []byte, wanted int32) (slots []int) {
	if f.ahead == nil {
		return nil
	}
	pages := f.layout.chunks[i].pages
	for slot, page := range pages {
		if f.layout.holds(i, page) {
			f.ahead.learn(page, pageIn(content, slot), false)
		}
	}
	// A scan reads all partitions at once, so each file gets its share. A quarter is left for other queries.
	share := f.cache.share()
	if wanted == nowhere || share >= 1 || f.ahead.streak(wanted) < scanStreak {
		return nil
	}
	f.ahead.walk(wanted, min(int(share*float64(len(f.layout.holders)))*3/4+1, maxAhead), func(page int32) {
		if f.layout.holds(i, page) {
			slot, _ := slices.BinarySearch(pages, page)
			slots = append(slots, slot)
		}
	})
	slices.Sort(slots)
	return slices.Compact(slots)
}

func pageIn(content []byte, slot int) []byte {
	return content[slot*pageSize : min((slot+1)*pageSize, len(content))]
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
	c.open -= f.layout.size
	for _, e := range f.entries {
		e.users--
		if e.users == 0 {
			c.evict(e)
			delete(c.entries, e.hash)
		}
	}
	return nil
}

// share returns how much of the open files the cache can hold.
func (c *Cache) share() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return float64(c.limit) / float64(c.open)
}

// has reports whether a chunk is on disk, and whether so many more bytes would fit.
func (c *Cache) has(e *entry, size int64) (has, room bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.place != nil, size <= c.limit-c.used
}

// read fills p from a page of a chunk on disk, and reports whether it could.
func (c *Cache) read(e *entry, p []byte, slot, within int) bool {
	c.mu.Lock()
	found, path := e.place != nil, e.path
	if found && e.slots != nil {
		slot, found = slices.BinarySearch(e.slots, slot)
	}
	if found {
		c.recent.MoveToFront(e.place)
	}
	c.mu.Unlock()
	if !found {
		return false
	}
	file, err := os.Open(path)
	if err == nil {
		err = errors.Join(readFull(file, p, int64(slot*pageSize+within)), file.Close())
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if e.path == path {
			c.evict(e)
		}
	}
	return err == nil
}

// keep puts a chunk, or some of its slots, on disk if there is room. If there isn't,
// or the disk is full, it is fetched again when needed.
func (c *Cache) keep(e *entry, content []byte, slots []int, evict bool) {
	if slots != nil {
		some := make([]byte, 0, len(slots)*pageSize)
		for _, slot := range slots {
			some = append(some, pageIn(content, slot)...)
		}
		content = some
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	size := int64(len(content))
	if e.place != nil && e.slots == nil || e.users == 0 {
		return
	}
	c.evict(e)
	for evict && size > c.limit-c.used && c.recent.Len() > 0 {
		c.evict(c.recent.Back().Value.(*entry))
	}
	if size > c.limit-c.used {
		return
	}
	e.size, e.place, c.used = size, c.recent.PushFront(e), c.used+size
	c.kept++
	e.path, e.slots = filepath.Join(c.dir, fmt.Sprint(e.hash, "-", c.kept)), slots
	if os.WriteFile(e.path, content, 0o600) != nil {
		c.evict(e)
	}
}

// evict is called with mu held.
func (c *Cache) evict(e *entry) {
	if e.place != nil {
		c.recent.Remove(e.place)
		e.place, c.used = nil, c.used-e.size
		_ = os.Remove(e.path) // Its space is the only loss.
	}
}
