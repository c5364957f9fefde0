package sqlitestore

import (
	"fmt"
	"math"
	"strings"

	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/state"
)

const (
	minPage = 8
	maxPage = 512
	// turn is how many rows a long read examines before it lets a writer in.
	turn = 4096
)

// Filter picks the rows that meet all its conditions. The zero Filter picks every row.
type Filter struct {
	// From and To pick From <= ID < To. Set both or neither: [state.First]
	// and [state.End] leave one side open.
	From, To state.ID
	// FromKey and ToKey, where set, pick FromKey <= Key <= ToKey.
	FromKey, ToKey *string
	// Prefix picks the keys that start with these bytes.
	Prefix string
}

func bounded(f Filter) Filter {
	if f.From == (state.ID{}) && f.To == (state.ID{}) {
		f.From, f.To = state.First, state.End
	}
	return f
}

// Select returns, in order, the first rows that f picks. Fewer than limit means
// that there are no more. A read that examines thousands of rows doesn't hold
// up Apply, so its later rows may be of a later batch.
func (s *Store) Select(table string, f Filter, limit int) ([]state.Row, error) {
	var rows []state.Row
	if err := s.walk(table, f, limit, func(row state.Row) { rows = append(grow.For(rows, 1), row) }); err != nil {
		return nil, err
	}
	return rows, nil
}

// Count returns how many rows Select would give with no limit.
// For a whole table it takes the number from the checkpoint.
func (s *Store) Count(table string, f Filter) (n int64, err error) {
	s.view.RLock()
	known := !s.closed && !s.unfinished && bounded(f) == bounded(Filter{})
	total := s.checkpoint.Rows[table]
	s.view.RUnlock()
	if known {
		return total, nil
	}
	if err := s.walk(table, f, math.MaxInt, func(state.Row) { n++ }); err != nil {
		return 0, err
	}
	return n, nil
}

// Sum flushes, reads every row from the file, and returns what
// [state.Checkpoint.Sum] must be if none is missing. Apply waits for it.
func (s *Store) Sum() (sum uint64, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.flush(); err != nil {
		return 0, s.failed("write", err)
	}
	var unindexed uint64 // the hashes of the entries that rows call for, less those that there are
	for name, t := range s.tables {
		var indexes []string
		for _, field := range t.Index {
			indexes = append(indexes, indexName(name, field))
		}
		visit := func(row state.Row) {
			sum += row.Hash(name)
			for i, field := range t.Index {
				unindexed += entryOf(row, field).Hash(indexes[i])
			}
		}
		if isIndex(name) {
			visit = func(entry state.Row) { unindexed -= entry.Hash(name) }
		}
		if err := s.walk(name, Filter{}, math.MaxInt, visit); err != nil {
			return 0, err
		}
	}
	if unindexed != 0 {
		return 0, s.failed("read", fmt.Errorf("%w: an index differs from its table", ErrCorrupt))
	}
	return sum, nil
}

// walk visits the first rows that f picks. The keys that it picks are one run
// in each window, so walk leaps from run to run, in pages that stay small
// while leaping pays.
func (s *Store) walk(table string, f Filter, limit int, visit func(state.Row)) error {
	f = bounded(f)
	least := f.Prefix
	if f.FromKey != nil {
		least = max(least, *f.FromKey)
	}
	// past is for a key that is not below least.
	past := func(key string) bool { return !strings.HasPrefix(key, f.Prefix) || f.ToKey != nil && key > *f.ToKey }

	s.view.RLock()
	defer s.view.RUnlock()
	page, examined := minPage, 0
	for from := f.From; limit > 0; {
		page = min(page, max(limit, minPage))
		rows, err := s.scan(table, from, f.To, page)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if limit > 0 && row.Key >= least && !past(row.Key) {
				visit(row)
				limit--
			}
		}
		if len(rows) < page {
			break
		}
		switch last := rows[page-1]; {
		case last.Key < least:
			from, page = state.ID{Window: last.Window, Key: least}, minPage
		case past(last.Key):
			from, page = state.ID{Window: last.Window + 1, Key: least}, minPage
		default:
			from, page = last.Next(), min(4*page, maxPage)
		}
		examined += len(rows)
		if examined >= turn {
			examined = 0
			s.letWriterIn()
		}
	}
	return nil
}

func (s *Store) letWriterIn() {
	s.view.RUnlock()
	s.view.RLock()
}
