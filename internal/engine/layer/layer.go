// Package layer holds changed rows in memory, in front of older state.
//
// A partition stacks three layers on its SQLite file: the batch being built,
// the batch being committed, and the committed batches that the file trails.
package layer

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/edge/edge/state"
)

// Layer holds a copy of the latest version of each changed row, deletions
// included. The rows that it returns stay valid for good. The zero Layer is empty.
//
// Only Get may run concurrently: ordered reads build their indexes on demand.
type Layer struct {
	tables []*table // few, so a search beats a map
	size   int
	rows   int
}

type table struct {
	name string
	packed

	// Most tables are only ever read by ID, so each of these covers just
	// the rows that were there when it was last asked for.
	order *btree.BTreeG[entry]
	byKey map[string][]int32
	keyed int
	// windows lists the rows' windows, unless there are more than fewWindows.
	windows []window
}

type window struct {
	start int64
	rows  int
}

type entry struct {
	state.ID
	number int32
}

// fewWindows is up to how many windows a key is sought in each, with no index.
const fewWindows = 128

func (l *Layer) table(name string) *table {
	for _, t := range l.tables {
		if t.name == name {
			return t
		}
	}
	return nil
}

// Put records a row or a deletion, and returns the layer's copy.
func (l *Layer) Put(name string, row state.Row) state.Row { return l.put(name, &row, false) }

// Insert is Put for a row that a reader over the layer doesn't see now. If the
// older state lacks it too, deleting it again leaves nothing in [Layer.Changes].
func (l *Layer) Insert(name string, row state.Row) state.Row { return l.put(name, &row, true) }

func (l *Layer) put(name string, row *state.Row, absent bool) state.Row {
	t := l.table(name)
	if t == nil {
		t = &table{name: name}
		l.tables = append(l.tables, t)
	}
	sizeBefore, rowsBefore := t.size(), len(t.places)
	number := t.set(row, absent)
	if len(t.places) > rowsBefore && len(t.windows) <= fewWindows {
		at, found := slices.BinarySearchFunc(t.windows, row.Window, func(w window, start int64) int { return cmp.Compare(w.start, start) })
		if !found {
			t.windows = slices.Insert(t.windows, at, window{start: row.Window})
		}
		t.windows[at].rows++
	}
	if t.wasteful() {
		t.repack()
		t.order, t.byKey, t.keyed = nil, nil, 0 // they point into the old blocks
	}
	l.size, l.rows = l.size+t.size()-sizeBefore, l.rows+len(t.places)-rowsBefore
	return t.row(number)
}

// Get returns the layer's version of a row, which may be a deletion.
func (l *Layer) Get(name string, id state.ID) (state.Row, bool) {
	if t := l.table(name); t != nil {
		return t.get(id)
	}
	return state.Row{}, false
}

// Prefetch makes Get and Put quicker for the next few rows.
func (l *Layer) Prefetch(name string, ids []state.ID) {
	if t := l.table(name); t != nil {
		t.prefetch(len(ids), func(i int) state.ID { return ids[i] })
	}
}

// PrefetchRows is Prefetch for the IDs of some rows.
func (l *Layer) PrefetchRows(name string, rows []state.Row) {
	if t := l.table(name); t != nil {
		t.prefetch(len(rows), func(i int) state.ID { return rows[i].ID })
	}
}

// Size is about how many bytes the layer holds.
func (l *Layer) Size() int { return l.size }

// Len is how many rows and deletions the layer holds.
func (l *Layer) Len() int { return l.rows }

// Before is how many rows and deletions lie in windows before the one given for
// their table. Where there are very many windows, it counts only some.
func (l *Layer) Before(starts map[string]int64) (rows int) {
	for _, t := range l.tables {
		start, ok := starts[t.name]
		for _, w := range t.windows {
			if ok && w.start < start {
				rows += w.rows
			}
		}
	}
	return rows
}

// SizeOf is about what a row adds to Size.
func SizeOf(row state.Row) int { return sizeOf(&row) + 24 }

// Changes returns the rows of each table, in the order of their first Put, less
// those that came and went within the layer.
func (l *Layer) Changes() []state.Change {
	var changes []state.Change
	for _, t := range l.tables {
		rows := make([]state.Row, 0, len(t.places))
		for i, place := range t.places {
			if row := t.row(int32(i)); !place.born || !row.Deleted() {
				rows = append(rows, row)
			}
		}
		if len(rows) > 0 {
			changes = append(changes, state.Change{Table: t.name, Rows: rows})
		}
	}
	return changes
}

// Windows returns one key's rows and deletions, oldest first.
func (l *Layer) Windows(name, key string) (rows []state.Row) {
	t := l.table(name)
	if t == nil {
		return nil
	}
	if len(t.windows) <= fewWindows {
		for _, w := range t.windows {
			if row, ok := t.get(state.ID{Window: w.start, Key: key}); ok {
				rows = append(rows, row)
			}
		}
		return rows
	}
	if t.byKey == nil {
		t.byKey = map[string][]int32{}
	}
	for ; t.keyed < len(t.places); t.keyed++ {
		k := t.id(int32(t.keyed)).Key
		t.byKey[k] = append(t.byKey[k], int32(t.keyed))
	}
	for _, i := range t.byKey[key] {
		rows = append(rows, t.row(i))
	}
	slices.SortFunc(rows, func(a, b state.Row) int { return cmp.Compare(a.Window, b.Window) })
	return rows
}

// ascend visits the rows and deletions with from <= ID < to, until visit returns false.
func (t *table) ascend(from, to state.ID, visit func(state.Row) bool) {
	if t.order == nil {
		less := func(a, b entry) bool { return a.Compare(b.ID) < 0 }
		t.order = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	added := Numbers(t.order.Len(), len(t.places))
	Sort(added, t.id)
	for _, number := range added {
		t.order.Load(entry{t.id(number), number})
	}
	t.order.Ascend(entry{ID: from}, func(e entry) bool { return e.Compare(to) < 0 && visit(t.row(e.number)) })
}
