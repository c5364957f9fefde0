package aggregate

import (
	"slices"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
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

	// Of the key at hand, ascending: the starts that have been read or made, and
	// those of them that were read from earlier.
	starts, fetched []int64
	// All in earlier is before this.
	listedFrom int64
}

func newSessions(a *aggregate) *sessions {
	return &sessions{a: a, gap: a.window.Size, index: a.n.Private("starts"), earlier: a.n.Private("earlier")}
}

// sliceOf cuts time into pieces so short that a key's records in one share a session.
func (w *sessions) sliceOf(t int64) slice {
	start := eventtime.Floor(t, w.gap+1)
	return slice{start: start, end: start + w.gap + 1}
}

func (w *sessions) rows(string, slice) int { return 2 }

func (w *sessions) merge(key string, partials []*partial) error {
	index, err := w.load(key)
	covered := int64(op.Never)
	for _, p := range partials {
		if err == nil && p.first < w.listedFrom {
			err = w.fetch(p, covered)
			covered = p.last + w.gap
		}
		if err == nil {
			err = w.join(p)
		}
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

// join makes one session of a partial and all those within the gap of it.
func (w *sessions) join(p *partial) error {
	a := w.a
	hi, _ := slices.BinarySearch(w.starts, p.last+w.gap+1)
	lo, start, end := hi, p.first, p.last
	w.joined = w.joined[:0]
	for ; lo > 0; lo-- {
		row, err := a.n.Rows.Get(state.ID{Window: w.starts[lo-1], Key: p.key})
		if err != nil {
			return err
		}
		if row.Time+w.gap < p.first {
			if a.window.Closed(row.Time, a.watermark.Get()) {
				w.starts, lo, hi = w.starts[lo:], 0, hi-lo // it and all before it are closed
			}
			break
		}
		if err := a.load(a.loaded.state, row); err != nil {
			return err
		}
		a.set.Merge(p.state, a.loaded.state)
		p.typed |= a.group.typedIn(row.Value)
		start, end, w.joined = min(start, row.Window), max(end, row.Time), append(w.joined, row)
	}

	old := state.Row{ID: state.ID{Window: start, Key: p.key}}
	if n := len(w.joined); n > 0 && w.joined[n-1].Window == start {
		old, w.joined = w.joined[n-1], w.joined[:n-1]
	}
	if written, err := a.write(old, end, &p.summary); !written || err != nil {
		return err
	}
	for _, row := range w.joined {
		if err := a.n.Write(row, 0, nil, nil, &a.cause); err != nil {
			return err
		}
	}
	w.starts = slices.Replace(w.starts, lo, hi, start)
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
