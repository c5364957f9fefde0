package aggregate

import (
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// sessions keeps, for each key, the starts of the sessions that may still grow.
// One row lists the latest, and changes only when a session begins or two merge.
// Any earlier ones have a row each, and are read only for records that fall
// among them. A key that has no list has no open session.
type sessions struct {
	a       *aggregate
	gap     int64
	index   *op.Rows
	earlier *op.Rows // by key and negated start
	joined  []state.Row
	total   summary

	// Of the key at hand, ascending: the starts that have been read or made, and
	// those of them that were read from earlier.
	starts, fetched []int64
	// All in earlier is before this.
	listedFrom int64
}

func newSessions(a *aggregate) *sessions {
	return &sessions{a: a, gap: a.window.Size, index: a.n.Private("starts"), earlier: a.n.Private("earlier"), total: a.newSummary()}
}

// sliceOf cuts time into pieces so short that a key's records in one share a session.
func (w *sessions) sliceOf(t int64) slice {
	start := eventtime.Floor(t, w.gap+1)
	from, to := w.a.window.Stretch(t)
	return slice{start: max(start, from), end: min(start+w.gap+1, to)}
}

func (w *sessions) rows(string, slice) int { return 2 }

func (w *sessions) first(*entry) (*op.Rows, int64) { return w.index, 0 }

func (w *sessions) merge(key string, partials []*partial) error {
	index, err := w.load(key)
	covered := int64(op.Never)
	for _, p := range partials {
		if err == nil && p.first < w.listedFrom {
			err = w.fetch(p, covered)
			covered = p.last + w.gap
		}
	}
	for len(partials) > 0 && err == nil {
		var joined int
		joined, err = w.join(partials)
		partials = partials[joined:]
	}
	if err != nil {
		return err
	}
	return w.save(index)
}

func (w *sessions) earlierID(key string, start int64) state.ID {
	return state.ID{Key: string(wire.AppendSortable(wire.AppendText(nil, key), ^start))}
}

// fetch reads the earlier starts that p may join, less those up to covered.
func (w *sessions) fetch(p *partial, covered int64) error {
	known := len(w.fetched)
	return w.earlier.Each(w.earlierID(p.key, p.last+w.gap), w.earlierID(p.key, covered), func(row state.Row) (bool, error) {
		start := ^op.LastSortable(row.Key)
		at, _ := slices.BinarySearch(w.starts, start)
		w.starts, w.fetched = slices.Insert(w.starts, at, start), slices.Insert(w.fetched, known, start)
		return start > p.first, nil
	})
}

// join writes one session, of the first partial and all partials and sessions that
// are linked to it, and returns how many partials that is. So each is merged once,
// however many of them a batch bridges.
func (w *sessions) join(partials []*partial) (taken int, _ error) {
	a, p := w.a, partials[0]
	_, limit := a.window.Stretch(p.first)
	lo, err := w.reachBack(p)
	if err != nil {
		return 0, err
	}
	hi, start, end := lo, p.first, p.last
	w.joined = w.joined[:0]
	for {
		reach := min(end+w.gap, limit-1)
		if hi < len(w.starts) && w.starts[hi] <= reach {
			row, err := a.n.Rows.Get(state.ID{Window: w.starts[hi], Key: p.key})
			if err != nil {
				return 0, err
			}
			hi, start, end, w.joined = hi+1, min(start, row.Window), max(end, row.Time), append(w.joined, row)
		} else if taken < len(partials) && partials[taken].first <= reach {
			taken, end = taken+1, max(end, partials[taken].last)
		} else {
			break
		}
	}

	old, gone := state.Row{ID: state.ID{Window: start, Key: p.key}}, w.joined
	if len(gone) > 0 && gone[0].Window == start {
		old, gone = gone[0], gone[1:]
	}
	if err := w.sum(start, partials[:taken]); err != nil {
		return 0, err
	}
	switch size, err := a.tryWrite(old, end, &w.total); {
	case err != nil:
		return 0, err
	case size <= op.MaxRowSize:
		w.starts = slices.Replace(w.starts, lo, hi, start)
		return taken, w.delete(gone)
	case taken == 1:
		a.refuse(p.key, &w.total, size)
		return 1, nil
	}
	// Only the partials that don't fit are lost.
	for i := range taken {
		if _, err := w.join(partials[i : i+1]); err != nil {
			return 0, err
		}
	}
	return taken, nil
}

// reachBack returns the place in starts of the first session that p may join.
func (w *sessions) reachBack(p *partial) (int, error) {
	at, _ := slices.BinarySearch(w.starts, p.first)
	if at == 0 {
		return 0, nil
	}
	row, err := w.a.n.Rows.Get(state.ID{Window: w.starts[at-1], Key: p.key})
	switch from, _ := w.a.window.Stretch(p.first); {
	case err != nil:
		return 0, err
	case row.Time+w.gap >= p.first && row.Window >= from:
		return at - 1, nil
	case w.a.window.Closed(row.Time, w.a.watermark.Get()):
		w.starts = w.starts[at:] // it and all before it are closed
		return 0, nil
	}
	return at, nil
}

// sum adds up the joined sessions and some partials, for the session that begins at start.
func (w *sessions) sum(start int64, partials []*partial) error {
	a := w.a
	a.clear(&w.total)
	for _, row := range w.joined {
		err := a.load(a.loaded.state, row)
		if err == nil && a.exact != nil && row.Window != start {
			err = a.exact.unsettle(row.ID, a.loaded.state)
		}
		if err != nil {
			return err
		}
		a.set.Merge(w.total.state, a.loaded.state)
		w.total.typed |= a.group.typedIn(row.Value)
	}
	for _, p := range partials {
		a.add(&w.total, &p.summary)
	}
	return nil
}

// delete removes sessions that have merged into another.
func (w *sessions) delete(gone []state.Row) error {
	a := w.a
	for _, row := range gone {
		err := a.n.Write(row, 0, nil, nil, &a.cause)
		if err == nil && a.exact != nil {
			_, err = a.exact.drop(row.Window, groupPrefix(row.Key), never)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *sessions) forget(session state.Row) error {
	index, err := w.load(session.Key)
	if err != nil {
		return err
	}
	at, found := slices.BinarySearch(w.starts, session.Window)
	if !found {
		return w.setEarlier(session.Key, session.Window, nil)
	}
	w.starts = slices.Delete(w.starts, at, at+1)
	return w.save(index)
}

// setEarlier adds a start to the earlier ones or, with no content, removes it.
func (w *sessions) setEarlier(key string, start int64, content []byte) error {
	old, err := w.earlier.Get(w.earlierID(key, start))
	w.earlier.Keep(old, content)
	return err
}

// load reads a key's listed starts, which are stored as differences.
func (w *sessions) load(key string) (state.Row, error) {
	index, err := w.index.Get(state.ID{Key: key})
	if err != nil {
		return index, err
	}
	w.starts, w.fetched, w.listedFrom = w.starts[:0], w.fetched[:0], op.Never
	in := wire.NewReader(index.State)
	for start := int64(0); in.More(); {
		start += in.Int()
		w.starts = append(w.starts, start)
	}
	if len(w.starts) > 0 && w.earlier.Count > 0 {
		w.listedFrom = w.starts[0]
	}
	return index, in.Err()
}

func (w *sessions) save(index state.Row) error {
	// A start before the list's first may be before some that haven't been read.
	cut, _ := slices.BinarySearch(w.starts, w.listedFrom)
	cut = max(0, min(cut, len(w.starts)-1), len(w.starts)-op.Listed)
	for _, start := range w.fetched {
		if _, stays := slices.BinarySearch(w.starts[:cut], start); !stays {
			if err := w.setEarlier(index.Key, start, nil); err != nil {
				return err
			}
		}
	}
	for _, start := range w.starts[:cut] {
		if err := w.setEarlier(index.Key, start, op.Timer); err != nil {
			return err
		}
		w.a.n.Uses(op.OverflowVersion)
	}
	buf, previous := w.a.buf[:0], int64(0)
	for _, start := range w.starts[cut:] {
		buf, previous = wire.AppendInt(buf, start-previous), start
	}
	w.a.buf = buf
	w.index.Keep(index, buf)
	return nil
}

func (w *sessions) tidy(int64) error { return nil }
