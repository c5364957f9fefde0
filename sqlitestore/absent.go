package sqlitestore

import (
	"hash/maphash"
	"math"
	"sync/atomic"

	"github.com/edge/edge/state"
)

// absences spares the file most reads of IDs that it doesn't have, as those of
// new keys are. It is a Bloom filter of all that the file has, made only once
// such reads have cost about what making it does. Each ID sets three bits of
// one word, so a test touches one cache line.
type absences struct {
	words []atomic.Uint64
	room  int // how many more IDs it is good for; the writer's own
}

const (
	// A filter is made with idealBits for each row, so that the rows can grow,
	// and is given up at leastBits, where one new ID in six costs a read.
	idealBits, leastBits = 16, 4
	// leastMisses keeps small stores from making one at all.
	leastMisses = 10_000
)

var absenceSeed = maphash.MakeSeed()

func (a *absences) place(t *table, id state.ID) (word *atomic.Uint64, bits uint64) {
	h := maphash.String(absenceSeed, id.Key) ^ maphash.Comparable(absenceSeed, [2]int64{int64(t.number), id.Window})
	return &a.words[(h>>32)*uint64(len(a.words))>>32], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
}

// lacks reports whether the file surely has no such row. A nil filter is never sure.
func (a *absences) lacks(t *table, id state.ID) bool {
	if a == nil {
		return false
	}
	word, bits := a.place(t, id)
	return word.Load()&bits != bits
}

func (a *absences) add(t *table, id state.ID) {
	if word, bits := a.place(t, id); word.Or(bits)&bits != bits {
		a.room--
	}
}

func (a *absences) size() int {
	if a == nil {
		return 0
	}
	return 8 * len(a.words)
}

// nextAbsences returns the filter for the file after a flush of changes. The caller holds writing.
func (s *Store) nextAbsences(tables catalog, changes []state.Change) *absences {
	if a := s.absences; a != nil {
		for _, change := range changes {
			t := tables[change.Table] // nil if these deletions have dropped it
			for _, row := range change.Rows {
				if !row.Deleted() && !t.own() {
					a.add(t, row.ID)
				}
			}
		}
		if a.room > 0 {
			return a
		}
		s.misses.Store(0)
		return nil
	}
	var rows int
	for _, n := range s.checkpoint.Rows {
		rows += int(n)
	}
	bits := min(idealBits*rows, 8*s.budget.rows, math.MaxInt32)
	if int(s.misses.Load()) < max(leastMisses, rows/4) || bits < 64+(leastBits+1)*rows {
		return nil
	}
	s.misses.Store(0)
	a := &absences{words: make([]atomic.Uint64, bits/64), room: bits / leastBits}
	for _, t := range tables {
		if t.own() {
			continue
		}
		q := s.writer.QueryOnce(t.sql.first)
		for row, ok := t.next(q); ok; row, ok = t.next(q) {
			a.add(t, row.ID)
		}
		if q.Done() != nil {
			return nil // Whoever needs those rows meets the error.
		}
	}
	return a
}
