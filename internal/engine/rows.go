package engine

import (
	"maps"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/state"
)

// MaxRowSize bounds a row, and a record that is shuffled or held, in bytes.
// It leaves room within the 8 MiB that the internal topics accept.
const MaxRowSize = 4 << 20

// MaxKeySize bounds a table's key, in bytes, so that every row can be asked for
// in a URL, and a page can end at any.
const MaxKeySize = 64 << 10

// rows is the operators' view of the partition's state: the batch being built,
// over the batch being committed, over the store. It keeps the checkpoint's
// sum and counts.
type rows struct {
	store state.Reader
	dirty *layer.Layer
	view  state.Reader
	sets  []*rowSet
	sum   uint64
	start map[string]int64 // row counts at open
}

func (s *rows) open(store state.Reader, c state.Checkpoint) {
	s.store, s.sum, s.start, s.dirty = store, c.Sum, c.Rows, &layer.Layer{}
	s.thaw()
}

func (s *rows) freeze() []state.Change {
	changes := s.dirty.Changes()
	s.dirty = &layer.Layer{}
	s.view = s.dirty.Over(s.view)
	return changes
}

func (s *rows) thaw() { s.view = s.dirty.Over(s.store) }

func (s *rows) counts() map[string]int64 {
	counts := map[string]int64{}
	maps.Copy(counts, s.start)
	for _, set := range s.sets {
		counts[set.Name] = set.count
	}
	return counts
}

// A rowSet is one table's rows.
type rowSet struct {
	state.Table
	all   *rows
	count int64
}

func (e *Engine) rowSet(t state.Table) *rowSet {
	set := &rowSet{Table: t, all: &e.rows, count: e.rows.start[t.Name]}
	e.rows.sets = append(e.rows.sets, set)
	return set
}

// hidden returns a table that one of the node's operators keeps for itself.
func (n *node) hidden(role string) *rowSet {
	return n.e.rowSet(state.Table{Name: n.Name + "." + role, Hidden: true})
}

// get returns a row, or its deletion if there is none.
func (t *rowSet) get(id state.ID) (state.Row, error) {
	if t.count == 0 {
		return state.Row{ID: id}, nil
	}
	row, _, err := t.all.view.Get(t.Name, id)
	if row.Deleted() {
		row.ID = id
	}
	return row, err
}

// scan returns the first rows with from <= ID < to.
func (t *rowSet) scan(from, to state.ID, limit int) ([]state.Row, error) {
	if t.count == 0 || from.Compare(to) >= 0 {
		return nil, nil
	}
	return t.all.view.Scan(t.Name, from, to, limit)
}

// each visits the rows with from <= ID < to, until visit returns false. Visit
// may change the row that it is given, and earlier ones.
func (t *rowSet) each(from, to state.ID, visit func(state.Row) (bool, error)) error {
	for limit := firstPage; ; {
		page, err := t.scan(from, to, limit)
		if err != nil {
			return err
		}
		for _, row := range page {
			if more, err := visit(row); err != nil || !more {
				return err
			}
		}
		if len(page) < limit {
			return nil
		}
		from, limit = page[len(page)-1].Next(), pageAfter(page)
	}
}

// put replaces old, which get or scan has just returned, with a copy of its
// arguments. It returns the new row.
func (t *rowSet) put(old state.Row, time int64, value, private []byte) state.Row {
	s := t.all
	if time == old.Time && string(value) == old.Value && string(private) == old.State {
		return old
	}
	row := state.Row{ID: old.ID, Time: time, Value: wire.View(value), State: wire.View(private)}
	s.sum += row.Hash(t.Name) - old.Hash(t.Name)
	switch {
	case old.Deleted() && row.Deleted():
		return old
	case old.Deleted():
		t.count++
		return s.dirty.Insert(t.Name, row)
	case row.Deleted():
		t.count--
	}
	return s.dirty.Put(t.Name, row)
}

// keep is put for a row that only its operator reads.
func (t *rowSet) keep(old state.Row, private []byte) state.Row { return t.put(old, 0, nil, private) }

func (t *rowSet) delete(old state.Row) state.Row { return t.put(old, 0, nil, nil) }

// prefixRange returns the bounds of the keys that begin with prefix, which
// must not be all 0xff.
func prefixRange(prefix string) (from, to state.ID) {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return state.ID{Key: prefix}, state.ID{Key: string(end)}
}
