// Package memstore is the plain twin, in memory, of the store on SQLite. One
// suite, in sqlitestore, holds both to the same contract.
package memstore

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/state"
)

// Store is a [state.Store] with all the reads that queries need. It is safe for concurrent use.
type Store struct {
	mu         sync.RWMutex
	tables     map[string]*btree.BTreeG[state.Row]
	checkpoint state.Checkpoint
}

// New returns an empty store.
func New() *Store { return &Store{tables: map[string]*btree.BTreeG[state.Row]{}} }

func (m *Store) Apply(b *state.Batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range b.Changes {
		rows := m.tables[change.Table]
		if rows == nil {
			rows = btree.NewBTreeG(func(a, b state.Row) bool { return a.Compare(b.ID) < 0 })
			m.tables[change.Table] = rows
		}
		for _, row := range change.Rows {
			if row.Deleted() {
				rows.Delete(row)
			} else {
				rows.Set(row)
			}
		}
	}
	m.checkpoint = b.Checkpoint
	return nil
}

func (m *Store) Checkpoint() state.Checkpoint {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.checkpoint
}

func (m *Store) Get(table string, id state.ID) (state.Row, bool, error) {
	rows, err := m.Scan(table, id, id.Next(), 1)
	if len(rows) == 0 {
		return state.Row{}, false, err
	}
	return rows[0], true, err
}

func (m *Store) Scan(table string, from, to state.ID, limit int) ([]state.Row, error) {
	return m.first(table, from, to, limit, func(state.Row) bool { return true }), nil
}

func (m *Store) Windows(table, key string, from, to int64, limit int) ([]state.Row, error) {
	return m.first(table, state.ID{Window: from}, state.End, limit, func(r state.Row) bool { return r.Key == key && r.Window <= to }), nil
}

func (m *Store) Select(table string, f store.Filter, limit int) ([]state.Row, error) {
	if f.From == (state.ID{}) && f.To == (state.ID{}) {
		f.From, f.To = state.First, state.End
	}
	return m.first(table, f.From, f.To, limit, func(r state.Row) bool {
		return strings.HasPrefix(r.Key, f.Prefix) && (f.FromKey == nil || r.Key >= *f.FromKey) && (f.ToKey == nil || r.Key <= *f.ToKey)
	}), nil
}

func (m *Store) Lookup(table, field, value string, f store.Filter, limit int) ([]state.Row, error) {
	rows, err := m.Select(table, f, math.MaxInt)
	rows = slices.DeleteFunc(rows, func(r state.Row) bool {
		term, ok := store.FieldTerm(r, field)
		return !ok || term != store.TermOf(value)
	})
	return rows[:min(limit, len(rows))], err
}

var _ store.View = (*Store)(nil)

func (m *Store) Count(table string, f store.Filter) (int64, error) {
	rows, err := m.Select(table, f, math.MaxInt)
	return int64(len(rows)), err
}

// first returns the first rows with from <= ID < to that pick accepts.
func (m *Store) first(table string, from, to state.ID, limit int, pick func(state.Row) bool) (rows []state.Row) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if all := m.tables[table]; all != nil {
		all.Ascend(state.Row{ID: from}, func(row state.Row) bool {
			more := len(rows) < limit && row.Compare(to) < 0
			if more && pick(row) {
				rows = append(rows, row)
			}
			return more
		})
	}
	return rows
}
