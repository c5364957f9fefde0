package op

import (
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// MaxRowSize bounds a row, and a record that is shuffled or held, in bytes.
// It leaves room within the 8 MiB that the internal topics accept.
const MaxRowSize = 4 << 20

// MaxKeySize bounds a table's key, in bytes, so that every row can be asked for
// in a URL, and a page can end at any.
const MaxKeySize = 64 << 10

// View is the operators' view of the partition's state: the batch being built,
// over the batch being committed, over the store. It keeps the checkpoint's
// sum and counts.
type View struct {
	store state.Reader
	dirty *layer.Layer
	view  state.Reader
	sets  []*Rows
	Sum   uint64
	start map[string]int64 // row counts at open
}

// Open starts from a store, which holds the rows as of c.
func (s *View) Open(store state.Reader, c state.Checkpoint) {
	s.store, s.Sum, s.start, s.dirty = store, c.Sum, c.Rows, &layer.Layer{}
	s.Thaw()
}

// Freeze returns the changes since the last call. They stay in view until Thaw.
func (s *View) Freeze() []state.Change {
	changes := s.dirty.Changes()
	s.dirty = &layer.Layer{}
	s.view = s.dirty.Over(s.view)
	return changes
}

func (s *View) Thaw() { s.view = s.dirty.Over(s.store) }

func (s *View) Counts() map[string]int64 {
	counts := map[string]int64{}
	maps.Copy(counts, s.start)
	for _, set := range s.sets {
		counts[set.Name] = set.Count
		// A stream that joins a table keeps nothing else, and leaves nothing behind.
		if set.Count == 0 && strings.HasSuffix(set.Name, "."+Joining) {
			delete(counts, set.Name)
		}
	}
	return counts
}

// Table returns a table's rows. It is called once for each.
func (s *View) Table(name string) *Rows {
	set := &Rows{Name: name, all: s, Count: s.start[name]}
	s.sets = append(s.sets, set)
	return set
}

// Forget leaves an empty table out of the counts from now on.
func (s *View) Forget(rows *Rows) {
	s.sets = slices.DeleteFunc(s.sets, func(set *Rows) bool { return set == rows })
	s.start = maps.Clone(s.start)
	delete(s.start, rows.Name)
}

// Rows are one table's rows.
type Rows struct {
	Name  string
	all   *View
	Count int64
	queue *Queue // that reads ahead in it, if any
}

// Get returns a row, or its deletion if there is none.
func (t *Rows) Get(id state.ID) (state.Row, error) {
	if t.Count == 0 {
		return state.Row{ID: id}, nil
	}
	row, _, err := t.all.view.Get(t.Name, id)
	if row.Deleted() {
		row.ID = id
	}
	return row, err
}

// Prefetch says that Get is about to be called for some rows.
func (t *Rows) Prefetch(ids []state.ID) {
	if t.Count > 0 {
		layer.Prefetch(t.all.view, t.Name, ids)
	}
}

// Scan returns the first rows with from <= ID < to.
func (t *Rows) Scan(from, to state.ID, limit int) ([]state.Row, error) {
	if t.Count == 0 || from.Compare(to) >= 0 {
		return nil, nil
	}
	return t.all.view.Scan(t.Name, from, to, limit)
}

// Each visits the rows with from <= ID < to, until visit returns false. Visit
// may change the row that it is given, and earlier ones.
func (t *Rows) Each(from, to state.ID, visit func(state.Row) (bool, error)) error {
	for limit := FirstPage; ; {
		page, err := t.Scan(from, to, limit)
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
		from, limit = page[len(page)-1].Next(), PageAfter(page)
	}
}

// Put replaces old, which Get or Scan has just returned, with a copy of its
// arguments. It returns the new row.
func (t *Rows) Put(old state.Row, time int64, value, private []byte) state.Row {
	s := t.all
	if time == old.Time && string(value) == old.Value && string(private) == old.State {
		return old
	}
	row := state.Row{ID: old.ID, Time: time, Value: wire.View(value), State: wire.View(private)}
	s.Sum += row.Hash(t.Name) - old.Hash(t.Name)
	switch {
	case old.Deleted() && row.Deleted():
		return old
	case old.Deleted():
		t.Count++
		return s.dirty.Insert(t.Name, row)
	case row.Deleted():
		t.Count--
	}
	return s.dirty.Put(t.Name, row)
}

// Keep is Put for a row that only its operator reads.
func (t *Rows) Keep(old state.Row, private []byte) state.Row { return t.Put(old, 0, nil, private) }

func (t *Rows) Delete(old state.Row) state.Row { return t.Put(old, 0, nil, nil) }

// DeleteIf goes through the whole table.
func (t *Rows) DeleteIf(goes func(state.Row) (bool, error)) error {
	if q := t.queue; q != nil {
		q.page, q.next = nil, state.First
	}
	return t.Each(state.First, state.End, func(row state.Row) (bool, error) {
		gone, err := goes(row)
		if gone && err == nil {
			t.Delete(row)
		}
		return true, err
	})
}

// Windows returns all rows of a key. It reads about a page for each window of the table.
func (t *Rows) Windows(key string) (rows []state.Row, _ error) {
	for from := state.First; ; {
		page, err := t.Scan(from, state.End, FirstPage)
		for _, row := range page {
			if row.Key == key {
				rows = append(rows, row)
			}
		}
		if err != nil || len(page) < FirstPage {
			return rows, err
		}
		last := page[len(page)-1]
		from = state.ID{Window: last.Window, Key: key}
		if last.Key >= key {
			from.Window++
		}
	}
}

// PrefixRange returns the bounds of the keys that begin with prefix, which
// must not be all 0xff.
func PrefixRange(prefix string) (from, to state.ID) {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return state.ID{Key: prefix}, state.ID{Key: string(end)}
}

// A scan reads a few rows first, since most find no more. Later pages have up to
// pageSize rows, and fewer if rows are large.
const (
	FirstPage = 16
	pageSize  = 256
	pageBytes = 1 << 20
)

// PageAfter returns how many rows to read after a full page.
func PageAfter(page []state.Row) int {
	largest := 1
	for i := range page {
		largest = max(largest, len(page[i].Key)+len(page[i].Value)+len(page[i].State))
	}
	return min(max(pageBytes/largest, 1), pageSize)
}

// Listed is how many of a key's times or sessions one row lists.
const Listed = 32
