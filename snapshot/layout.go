package snapshot

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// These are part of the stored format.
const (
	pageSize   = 4 << 10
	chunkPages = chunkSize / pageSize
)

// chunk is a stored object that holds some of a file's pages.
type chunk struct {
	term, hash string
	pages      []int32 // ascending; chunkPages at most
}

// layout says which chunk holds each page of a file: the last one that has it.
// In format 1, chunk i simply has the pages of the file's i-th MiB.
type layout struct {
	version int
	folder  string // that of the terms' folders, under the series' prefix
	size    int64
	chunks  []chunk
	holders []int32 // by page: an index into chunks, or nowhere
}

const nowhere = -1

func pageCount(size int64) int { return int((size + pageSize - 1) / pageSize) }

// chunkFolder differs by format, since a pruner deletes what it doesn't understand in its own.
func chunkFolder(version int, changelogID string) string {
	return chunksFolder + changelogTag(changelogID) + versionMark(version) + "/"
}

func (l *layout) key(c chunk) string { return l.folder + c.term + "/" + c.hash }

// span returns where some pages that follow each other lie in the file.
func (l *layout) span(first int32, pages int) (offset int64, length int) {
	offset = int64(first) * pageSize
	return offset, int(min(int64(pages)*pageSize, l.size-offset))
}

// holds reports whether chunk i has the file's current version of a page.
func (l *layout) holds(i int, page int32) bool {
	return int(page) < len(l.holders) && l.holders[page] == int32(i)
}

// runs calls f for each stretch of chunk i that is a stretch of the file, with its place in both.
func (l *layout) runs(i int, f func(inChunk int, inFile int64, length int) error) error {
	pages := l.chunks[i].pages
	for from := 0; from < len(pages); {
		n := 0
		for from+n < len(pages) && pages[from+n] == pages[from]+int32(n) && l.holds(i, pages[from+n]) {
			n++
		}
		if n > 0 {
			offset, length := l.span(pages[from], n)
			if err := f(from*pageSize, offset, length); err != nil {
				return err
			}
		}
		from += max(n, 1)
	}
	return nil
}

// read fills buf with the stretches of file that chunk i holds, each at its place in the chunk.
func (l *layout) read(i int, file io.ReaderAt, buf []byte) (content []byte, err error) {
	err = l.runs(i, func(inChunk int, inFile int64, length int) error {
		content = buf[:inChunk+length]
		return readFull(file, content[inChunk:], inFile)
	})
	return content, err
}

func readFull(file io.ReaderAt, buf []byte, offset int64) error {
	if n, err := file.ReadAt(buf, offset); n < len(buf) {
		return fmt.Errorf("read the file at byte %d: %w", offset+int64(n), err)
	}
	return nil
}

var errNotWhole = fmt.Errorf("%w: its manifest doesn't describe a whole file", ErrDamaged)

// layout checks that m describes every page of a file.
func (m Manifest) layout() (*layout, error) {
	notHex := func(s string) bool { return !hexDigits.MatchString(s) }
	sound := m.Size >= 0 && m.Size <= int64(len(m.Chunks))*chunkSize && !notHex(m.Writer) && !slices.ContainsFunc(m.Chunks, notHex)
	if !sound || m.version() == 1 && len(m.Chunks) != chunkCount(m.Size) || m.version() == 2 && len(m.Places) != len(m.Chunks) {
		return nil, errNotWhole
	}
	l := &layout{version: m.version(), folder: chunkFolder(m.version(), m.ChangelogID), size: m.Size}
	l.holders = slices.Repeat([]int32{nowhere}, pageCount(m.Size))
	term := m.termTag()
	for i, hash := range m.Chunks {
		var pages []int32
		if l.version == 1 {
			pages = appendRun(nil, int32(i*chunkPages), min(chunkPages, len(l.holders)-i*chunkPages))
		} else if term, pages = parsePlace(m.Places[i], term); pages == nil {
			return nil, errNotWhole
		}
		l.add(chunk{term, hash, pages})
	}
	if slices.Contains(l.holders, nowhere) {
		return nil, errNotWhole
	}
	return l, nil
}

func (l *layout) add(c chunk) {
	for _, page := range c.pages {
		if int(page) < len(l.holders) {
			l.holders[page] = int32(len(l.chunks))
		}
	}
	l.chunks = append(l.chunks, c)
}

// drop takes chunks out, which leaves the pages that they held nowhere.
func (l *layout) drop(doomed func(i int) bool) {
	var kept []chunk
	moved := make([]int32, len(l.chunks))
	for i, c := range l.chunks {
		moved[i] = nowhere
		if !doomed(i) {
			moved[i], kept = int32(len(kept)), append(kept, c)
		}
	}
	for page, i := range l.holders {
		if i != nowhere {
			l.holders[page] = moved[i]
		}
	}
	l.chunks = kept
}

// describe is the inverse of Manifest.layout, for format 2.
func (l *layout) describe(m *Manifest) {
	m.Chunks, m.Places = nil, nil
	term := m.termTag()
	for _, c := range l.chunks {
		place := formatPages(c.pages)
		if c.term != term {
			term, place = c.term, c.term+"/"+place
		}
		m.Chunks, m.Places = append(m.Chunks, c.hash), append(m.Places, place)
	}
}

func appendRun(pages []int32, first int32, n int) []int32 {
	for i := range int32(n) {
		pages = append(pages, first+i)
	}
	return pages
}

// formatPages writes each run of pages as the number skipped before it and, if
// it has several, a plus and how many more: 2 3 4 9 is "2+2,4".
func formatPages(pages []int32) string {
	var runs []string
	for from, next := 0, int32(0); from < len(pages); {
		more := 0
		for from+more+1 < len(pages) && pages[from+more+1] == pages[from+more]+1 {
			more++
		}
		runs = append(runs, strings.TrimSuffix(fmt.Sprintf("%d+%d", pages[from]-next, more), "+0"))
		from, next = from+more+1, pages[from+more]+1
	}
	return strings.Join(runs, ",")
}

// parsePlace reads an element of [Manifest.Places]. A faulty one has no pages.
func parsePlace(place, termBefore string) (term string, pages []int32) {
	term, runs, named := strings.Cut(place, "/")
	if !named {
		term, runs = termBefore, place
	} else if !termName.MatchString(term) {
		return "", nil
	}
	var next uint64
	for run := range strings.SplitSeq(runs, ",") {
		first, rest, _ := strings.Cut(run, "+")
		skipped, badFirst := strconv.ParseUint(first, 10, 31)
		more, badRest := strconv.ParseUint(cmp.Or(rest, "0"), 10, 31)
		next += skipped + more + 1
		if badFirst != nil || badRest != nil || next > math.MaxInt32 || more >= uint64(chunkPages-len(pages)) {
			return "", nil
		}
		pages = appendRun(pages, int32(next-more-1), int(more+1))
	}
	return term, pages
}
