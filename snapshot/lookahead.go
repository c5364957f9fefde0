package snapshot

import (
	"encoding/binary"
	"sync"
)

// scanStreak is how many pages in a row make a scan. A lookup's way down may be a few.
const scanStreak = 8

// lookahead tells which pages a scan of a SQLite file will read next.
//
// Rows that came in no order lie all over the file, so a scan takes each page from
// another chunk. A cache of whole chunks would fetch one for nearly every page.
// All that is known here is a guess, and a wrong one costs only time.
type lookahead struct {
	mu sync.Mutex
	// first has the first child of each inner page of a B-tree that has been seen.
	first map[int32]int32
	// next is, by page, its next sibling, or else its parent negated. Page 0 is neither, and stands for unknown.
	next []int32
	// streaks says of the pages that are due in a scan how many it has read.
	streaks map[int32]int
}

func newLookahead(pages int) *lookahead {
	return &lookahead{first: map[int32]int32{}, next: make([]int32, pages), streaks: map[int32]int{}}
}

// children returns the pages, counted from 0, that an inner page points to. See sqlite.org/fileformat.html.
func children(content []byte) (pages []int32) {
	const innerOfIndex, innerOfTable, header = 2, 5, 12
	if len(content) != pageSize || content[0] != innerOfIndex && content[0] != innerOfTable {
		return nil
	}
	cells := int(binary.BigEndian.Uint16(content[3:]))
	if header+2*cells > pageSize {
		return nil
	}
	for i := range cells {
		at := int(binary.BigEndian.Uint16(content[header+2*i:]))
		if at+4 > pageSize {
			return nil
		}
		pages = append(pages, int32(binary.BigEndian.Uint32(content[at:])-1))
	}
	return append(pages, int32(binary.BigEndian.Uint32(content[8:])-1))
}

// learn takes in a page. A free one may look as it did in a tree, so only one that is in use overrules another.
func (l *lookahead) learn(page int32, content []byte, inUse bool) {
	below := children(content)
	for _, child := range below {
		if child <= 0 || int(child) >= len(l.next) {
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, child := range below {
		next := -page
		if i+1 < len(below) {
			next = below[i+1]
		}
		if l.first[page] = below[0]; inUse || l.next[child] == 0 {
			l.next[child] = next
		}
	}
}

// after returns the page that a scan reads after another, or 0. It is called with mu held.
func (l *lookahead) after(page int32) int32 {
	if child := l.first[page]; child > 0 {
		return child
	}
	const maxDepth = 20 // SQLite's own
	next := l.next[page]
	for depth := 0; next < 0 && depth < maxDepth; depth++ {
		next = l.next[-next]
	}
	return max(next, 0)
}

// streak returns how many pages have been read in order, up to this one.
func (l *lookahead) streak(page int32) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streaks[page] + 1
}

// read notes that a page has been read.
func (l *lookahead) read(page int32, content []byte) {
	l.learn(page, content, true)
	l.mu.Lock()
	defer l.mu.Unlock()
	streak := l.streaks[page] + 1
	if len(l.streaks) > 4096 { // Most are of lookups, and of what lies behind a scan.
		clear(l.streaks)
	}
	// SQLite has the inner pages in its own cache more often than not, and won't ask for them.
	for range scanStreak {
		page = l.after(page)
		l.streaks[page] = max(streak, l.streaks[page])
	}
}

// walk visits a page and those that a scan reads after it, n at most.
func (l *lookahead) walk(page int32, n int, visit func(page int32)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; n > 0 && page > 0; n, page = n-1, l.after(page) {
		visit(page)
	}
}
