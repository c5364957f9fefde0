package sqlitestore

import (
	"math"
	"slices"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/state"
)

// Get returns the row with the given ID, and whether there is one.
// Here as in every read, a table that the store has never seen is empty,
// and neither the store nor the result keeps the memory of an argument.
func (s *Store) Get(table string, id state.ID) (state.Row, bool, error) {
	s.view.RLock()
	defer s.view.RUnlock()
	return s.get(table, id)
}

// Prefetch says that Get is about to be called for a few rows. Where those are in
// memory, the processor then waits for them all at once.
func (s *Store) Prefetch(table string, ids []state.ID) {
	s.view.RLock()
	defer s.view.RUnlock()
	if !s.closed {
		s.layer.Prefetch(table, ids)
		s.cache.each(func(l *layer.Layer) { l.Prefetch(table, ids) })
	}
}

// get is Get for a caller that shares the view.
func (s *Store) get(table string, id state.ID) (state.Row, bool, error) {
	if s.closed {
		return state.Row{}, false, s.failed("read", ErrClosed)
	}
	row, ok := s.layer.Get(table, id)
	if !ok {
		return file{s}.Get(table, id)
	}
	return live(row)
}

func live(row state.Row) (state.Row, bool, error) {
	if row.Deleted() {
		return state.Row{}, false, nil
	}
	return row, true, nil
}

// Scan returns, in order, the first rows with from <= ID < to. Fewer than
// limit means that there are no more. Apply waits for it, so read in pages.
func (s *Store) Scan(table string, from, to state.ID, limit int) ([]state.Row, error) {
	s.view.RLock()
	defer s.view.RUnlock()
	return s.scan(table, from, to, limit)
}

// scan is Scan for a caller that shares the view.
func (s *Store) scan(table string, from, to state.ID, limit int) ([]state.Row, error) {
	if s.closed {
		return nil, s.failed("read", ErrClosed)
	}
	if limit <= 0 || from.Compare(to) >= 0 {
		return nil, nil
	}
	s.ordering.Lock()
	defer s.ordering.Unlock()
	return s.layer.Over(file{s}).Scan(table, from, to, limit)
}

// Windows returns one key's first rows with from <= Window <= to, oldest first.
func (s *Store) Windows(table, key string, from, to int64, limit int) ([]state.Row, error) {
	s.view.RLock()
	defer s.view.RUnlock()
	if s.closed {
		return nil, s.failed("read", ErrClosed)
	}
	if limit <= 0 {
		return nil, nil
	}
	s.ordering.Lock()
	rows := s.layer.Windows(table, key)
	s.ordering.Unlock()
	rows = slices.DeleteFunc(rows, func(r state.Row) bool { return r.Window < from || r.Window > to })

	if t := s.tables[table]; t != nil && t.from != t.to && from <= t.to.Window && to >= t.from.Window {
		// Each row of the layer may hide one of the file's.
		most := min(limit, math.MaxInt-len(rows)) + len(rows)
		err := s.readers.with(func(c *sqlite.Conn) error {
			stored, err := t.windows(c, key, from, to, most)
			rows = append(rows, stored...)
			return err
		})
		if err != nil {
			return nil, s.failed("read", err)
		}
	}
	// The sort is stable, so the layer's version of a row is the one kept.
	slices.SortStableFunc(rows, func(a, b state.Row) int { return a.Compare(b.ID) })
	rows = slices.CompactFunc(rows, func(a, b state.Row) bool { return a.Window == b.Window })
	rows = slices.DeleteFunc(rows, state.Row.Deleted)
	return rows[:min(limit, len(rows))], nil
}

// file reads what lies under the layer, for a caller that shares the view.
type file struct{ *Store }

func (f file) Get(table string, id state.ID) (state.Row, bool, error) {
	t := f.tables[table]
	if !t.mayHold(id) || f.absences.lacks(t, id) {
		return state.Row{}, false, nil
	}
	row, ok := f.cache.get(table, id)
	if ok {
		return live(row)
	}
	err := f.readers.with(func(c *sqlite.Conn) (err error) {
		row, _, err = t.get(c, id)
		return err
	})
	if err != nil {
		return state.Row{}, false, f.failed("read", err)
	}
	if row.Deleted() {
		row.ID = id
		f.misses.Add(1)
	}
	f.cache.put(table, row)
	return live(row)
}

// Scan is called with ordering held, and lets other reads have it meanwhile.
func (f file) Scan(table string, from, to state.ID, limit int) (rows []state.Row, err error) {
	t := f.tables[table]
	if t == nil || from.Compare(t.to) >= 0 || to.Compare(t.from) <= 0 {
		return nil, nil
	}
	f.ordering.Unlock()
	defer f.ordering.Lock()
	err = f.readers.with(func(c *sqlite.Conn) error {
		rows, err = t.scan(c, from, to, limit)
		return err
	})
	if err != nil {
		return nil, f.failed("read", err)
	}
	return rows, nil
}
