package sqlitestore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/lang/sqlname"
	"github.com/edge/edge/state"
)

// An index is a hidden table that the store keeps for itself, with an entry for
// each row that has the field. An entry's window is the field's term, and its key
// is the row's ID, so one term's rows come in order. Entries pass through the
// layer with their rows, and count in no checkpoint.
//
// SQLite's own indexes on expressions would miss the rows in the layer, and would
// tie the file to one version's reading of JSON numbers.
const indexPrefix = "edge.index."

func indexName(table, field string) string { return fmt.Sprintf("%s%q.%q", indexPrefix, table, field) }

func isIndex(name string) bool { return strings.HasPrefix(name, indexPrefix) }

const windowSize = 8

func entryID(term store.Term, id state.ID) state.ID {
	window := binary.BigEndian.AppendUint64(make([]byte, 0, windowSize), uint64(id.Window)^1<<63)
	return state.ID{Window: int64(term), Key: string(window) + id.Key}
}

func rowID(entry state.Row) state.ID {
	return state.ID{Window: int64(binary.BigEndian.Uint64([]byte(entry.Key[:windowSize])) ^ 1<<63), Key: entry.Key[windowSize:]}
}

// entryOf returns a row's entry in the index of a field, or a deletion if it has none.
func entryOf(row state.Row, field string) state.Row {
	term, ok := store.FieldTerm(row, field)
	if !ok {
		return state.Row{}
	}
	return state.Row{ID: entryID(term, row.ID), State: "+"}
}

// Lookup is Select among the rows in which a field may equal value: all those in
// which it has that text, or the same number or truth value, and rarely others.
// It reads only those if the field is in [state.Table.Index].
func (s *Store) Lookup(table, field, value string, f Filter, limit int) (rows []state.Row, err error) {
	f, term := bounded(f), store.TermOf(value)
	for len(rows) < limit && f.From.Compare(f.To) < 0 {
		var candidates []state.Row
		if candidates, f.From, err = s.candidates(table, field, term, f, min(max(limit-len(rows), minPage), maxPage)); err != nil {
			return nil, err
		}
		for _, row := range candidates {
			if has, ok := store.FieldTerm(row, field); ok && has == term && picksKey(f, row.Key) && len(rows) < limit {
				rows = append(rows, row)
			}
		}
	}
	return rows, nil
}

func picksKey(f Filter, key string) bool {
	return strings.HasPrefix(key, f.Prefix) && (f.FromKey == nil || key >= *f.FromKey) && (f.ToKey == nil || key <= *f.ToKey)
}

// candidates returns a page of the rows within f's IDs that may have a term, and where the next starts.
func (s *Store) candidates(table, field string, term store.Term, f Filter, page int) (rows []state.Row, next state.ID, err error) {
	s.view.RLock()
	defer s.view.RUnlock()
	if t := s.tables[table]; t == nil || !slices.Contains(t.Index, field) {
		if rows, err = s.scan(table, f.From, f.To, maxPage); len(rows) < maxPage {
			return rows, f.To, err
		}
		return rows, rows[maxPage-1].Next(), nil
	}
	entries, err := s.scan(indexName(table, field), entryID(term, f.From), entryID(term, f.To), page)
	if err != nil {
		return nil, next, err
	}
	for _, entry := range entries {
		if id := rowID(entry); picksKey(f, id.Key) {
			row, found, err := s.get(table, id)
			if !found {
				return nil, next, cmp.Or(err, s.failed("read", fmt.Errorf("%w: an index of %q names a row that is missing", ErrCorrupt, table)))
			}
			rows = append(rows, row)
		}
	}
	if len(entries) < page {
		return rows, f.To, nil
	}
	return rows, rowID(entries[page-1]).Next(), nil
}

// withEntries adds to changes what they change in indexes. The caller holds writing.
func (s *Store) withEntries(changes []state.Change) ([]state.Change, error) {
	s.view.RLock()
	defer s.view.RUnlock()
	all := slices.Clip(changes)
	var earlier layer.Layer // an ID may repeat
	for _, change := range changes {
		t := s.tables[change.Table]
		if t == nil || len(t.Index) == 0 {
			continue
		}
		indexes := make([]state.Change, len(t.Index))
		for i, field := range t.Index {
			indexes[i].Table = indexName(t.Name, field)
		}
		for _, row := range change.Rows {
			old, repeated := earlier.Get(t.Name, row.ID)
			if !repeated {
				var err error
				if old, _, err = s.get(t.Name, row.ID); err != nil {
					return nil, err
				}
			}
			earlier.Put(t.Name, row)
			for i, field := range t.Index {
				before, after := entryOf(old, field), entryOf(row, field)
				if before != after && !before.Deleted() {
					indexes[i].Rows = append(indexes[i].Rows, state.Row{ID: before.ID})
				}
				if before != after && !after.Deleted() {
					indexes[i].Rows = append(indexes[i].Rows, after)
				}
			}
		}
		all = append(all, indexes...)
	}
	return all, nil
}

// buildIndex makes the index of a field from the rows in the file, sorting so many bytes of entries at a time.
func (tables catalog) buildIndex(c *sqlite.Conn, t *table, field string, memory int) error {
	index := state.Change{Table: indexName(t.Name, field)}
	if err := tables.clear(c, index.Table); err != nil {
		return err
	}
	for from, size := state.First, 0; ; {
		rows, err := t.scan(c, from, state.End, minPage*minPage)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if entry := entryOf(row, field); !entry.Deleted() {
				index.Rows, size = append(index.Rows, entry), size+2*layer.SizeOf(entry)
			}
		}
		if len(rows) == 0 || size > memory {
			if err := writeChange(c, tables, index); err != nil || len(rows) == 0 {
				return err
			}
			index.Rows, size = index.Rows[:0], 0
		}
		from = rows[len(rows)-1].Next()
	}
}

// clear deletes all of a table's rows, if there is such a table.
func (tables catalog) clear(c *sqlite.Conn, name string) error {
	t := tables[name]
	if t == nil {
		return nil
	}
	tables[name] = newTable(t.number, t.Table)
	return c.Exec("DELETE FROM " + sqlname.Quote(rowsName(t.number)))
}

// dropIndexes drops those that no table asks for.
func (tables catalog) dropIndexes(c *sqlite.Conn) error {
	wanted := map[string]bool{}
	for _, t := range tables {
		for _, field := range t.Index {
			wanted[indexName(t.Name, field)] = true
		}
	}
	for name := range tables {
		if isIndex(name) && !wanted[name] {
			if err := tables.clear(c, name); err != nil {
				return err
			}
			if err := tables.vacate(c, name); err != nil {
				return err
			}
		}
	}
	return nil
}
