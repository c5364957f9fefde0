package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const (
	// claimName is the first object in a term's folder. It tells earlier owners
	// that their chunks may be in use by a manifest that they can't see yet.
	claimName = "claim"
	// A snapshot has at most twice the chunks that its file needs, and
	// spareChunks more. That bounds both a restore's requests and its waste.
	spareChunks = 16
)

// copied is what the bucket holds of a writer's file. It is true at every step
// of a save, so the next one goes on from where a failed one stopped.
type copied struct {
	*layout
	scrubs int64
	sums   []uint64 // by page: that of the version which its holder has
}

// SaveChanges is [Writer.Save] in format 2, which uploads only the pages of 4 KiB
// that differ from the newest snapshot's, whichever owner saved that. It reads
// the whole file to find them. The release that knows only format 1 neither sees
// these snapshots nor prunes them.
func (w *Writer) SaveChanges(ctx context.Context, file io.ReaderAt, m Manifest) (Manifest, error) {
	return w.saveWith(ctx, file, m, w.storeChanges)
}

func (w *Writer) storeChanges(ctx context.Context, file io.ReaderAt, m *Manifest) error {
	stored, err := w.claim(ctx, m)
	if err != nil {
		return err
	}
	w.series.repo.heedReports(w.series.prefix, stored)
	if w.copied == nil {
		if w.copied, err = w.inherit(ctx, m); err != nil {
			return err
		}
	}
	c := w.copied
	c.resize(m.Size)
	c.drop(func(i int) bool {
		key := c.key(c.chunks[i])
		return !stored[key] || w.series.repo.knownDamaged(w.series.prefix+key)
	})
	if err := c.forgetChanged(ctx, file); err != nil {
		return err
	}
	c.thin()
	if err := w.readBack(ctx); err != nil {
		return err
	}
	if err := w.upload(ctx, file, m); err != nil {
		return err
	}
	c.describe(m)
	return nil
}

// claim returns the keys of the changelog's chunks. If the writer's claim is not
// among them, it makes one, and forgets what it knew: that was unprotected.
func (w *Writer) claim(ctx context.Context, m *Manifest) (map[string]bool, error) {
	folder := chunkFolder(2, m.ChangelogID)
	if w.copied != nil && (w.copied.folder != folder || w.copied.scrubs != m.Scrubs) {
		w.copied = nil
	}
	claim := folder + m.termTag() + "/" + claimName
	stored, err := w.series.keys(ctx, folder)
	if err != nil || stored[claim] {
		return stored, err
	}
	w.copied = nil
	return stored, w.series.repo.bucket.put(ctx, w.series.prefix+claim, []byte(m.termTag()))
}

// inherit starts from the newest snapshot that is not a later owner's, or from nothing.
func (w *Writer) inherit(ctx context.Context, m *Manifest) (*copied, error) {
	s := w.series
	c := &copied{layout: &layout{version: 2, folder: chunkFolder(2, m.ChangelogID)}, scrubs: m.Scrubs}
	all, err := s.read(ctx, changelogTag(m.ChangelogID))
	i := slices.IndexFunc(all, func(l listed) bool { return l.unusable == nil && l.version() == 2 && l.term <= m.termTag() })
	if err != nil {
		return nil, err
	}
	if i < 0 || all[i].Scrubs != m.Scrubs {
		return c, nil
	}
	if c.layout, err = all[i].layout(); err != nil {
		return nil, err
	}
	c.sums = make([]uint64, len(c.holders))
	lost := make([]bool, len(c.chunks))
	err = s.repo.up.each(ctx, len(c.chunks), func(ctx context.Context, i int) error {
		sums, err := s.pageSums(ctx, c.layout, i)
		for j, sum := range sums {
			if page := c.chunks[i].pages[j]; c.holds(i, page) {
				c.sums[page] = sum
			}
		}
		if errors.Is(err, ErrDamaged) {
			lost[i], err = true, nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.drop(func(i int) bool { return lost[i] })
	return c, nil
}

func (c *copied) resize(size int64) {
	n := pageCount(size)
	for len(c.holders) < n {
		c.holders, c.sums = append(c.holders, nowhere), append(c.sums, 0)
	}
	c.size, c.holders, c.sums = size, c.holders[:n], c.sums[:n]
}

// forgetChanged leaves nowhere the pages that differ in file.
func (c *copied) forgetChanged(ctx context.Context, file io.ReaderAt) error {
	buf := make([]byte, pageSize)
	for page, holder := range c.holders {
		if holder == nowhere {
			continue
		}
		offset, length := c.span(int32(page), 1)
		if err := cmp.Or(ctx.Err(), readFull(file, buf[:length], offset)); err != nil {
			return err
		}
		if xxhash.Sum64(buf[:length]) != c.sums[page] {
			c.holders[page] = nowhere
		}
	}
	return nil
}

// thin drops the chunks that hold nothing and, while there would be too many,
// those that hold least, whose pages then go into full ones.
func (c *copied) thin() {
	held, order, loose := make([]int, len(c.chunks)), make([]int, len(c.chunks)), 0
	for _, holder := range c.holders {
		if holder == nowhere {
			loose++
		} else {
			held[holder]++
		}
	}
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(held[a], held[b]) })
	most, doomed := 2*chunkCount(c.size)+spareChunks, map[int]bool{}
	for _, i := range order {
		if held[i] > 0 && len(order)-len(doomed)+chunkCount(int64(loose)*pageSize) <= most {
			break
		}
		doomed[i], loose = true, loose+held[i]
	}
	c.drop(func(i int) bool { return doomed[i] })
}

// readBack checks this round's share of the chunks, and drops those that are damaged.
func (w *Writer) readBack(ctx context.Context) error {
	c := w.copied
	lost := make([]bool, len(c.chunks))
	err := w.series.repo.up.each(ctx, len(c.chunks), func(ctx context.Context, i int) error {
		if (xxhash.Sum64String(c.chunks[i].hash)+uint64(w.round))%scrubRounds != 0 {
			return nil
		}
		err := w.series.fetch(ctx, c.layout, i, func([]byte) error { return nil })
		if errors.Is(err, ErrDamaged) {
			lost[i], err = true, nil
		}
		return err
	})
	c.drop(func(i int) bool { return lost[i] })
	return err
}

// upload stores the pages that are nowhere.
func (w *Writer) upload(ctx context.Context, file io.ReaderAt, m *Manifest) error {
	c := w.copied
	var loose []int32
	for page, holder := range c.holders {
		if holder == nowhere {
			loose = append(loose, int32(page))
		}
	}
	first := len(c.chunks)
	for pages := range slices.Chunk(loose, chunkPages) {
		c.add(chunk{term: m.termTag(), pages: pages})
	}
	var uploaded atomic.Int64
	err := w.series.repo.up.each(ctx, len(c.chunks)-first, func(ctx context.Context, i int) error {
		b := bufferPool.Get().(*buffers)
		defer bufferPool.Put(b)
		next := c.chunks[first+i]
		content, err := c.read(first+i, file, b.plain[:])
		if err != nil {
			return err
		}
		sums := sumPages(content)
		packed, err := pack(appendSums(b.packed[:0], sums), content)
		if err != nil {
			return err
		}
		next.hash = digest(packed)
		if err := w.series.repo.putChunk(ctx, w.series.prefix+c.key(next), packed); err != nil {
			return err
		}
		uploaded.Add(int64(len(packed)))
		c.chunks[first+i] = next
		for j, page := range next.pages {
			c.sums[page] = sums[j]
		}
		return nil
	})
	c.drop(func(i int) bool { return c.chunks[i].hash == "" })
	m.Uploaded += uploaded.Load()
	return err
}
