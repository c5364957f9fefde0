package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/edge/edge/internal/engine/aggregate"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// ErrStraddles means that a stored window lies in two windows of a rollup.
var ErrStraddles = errors.New("a window can't be split")

// Rollup says into which larger windows a table's are merged.
type Rollup struct {
	size string
	into window.Spec // None: one window for all
	// key is that of the merged rows, which show the first so many of the group's fields.
	key    string
	fields int
}

// NewRollup checks that the windows of n can be merged into tumbling ones of
// the given size, or "all". The zone defaults to that of n's windows. Rows of
// different keys are merged too, and with "all" also those that have no window.
func NewRollup(n *plan.Node, size, zone string) (*Rollup, error) {
	if n.Group != nil {
		if err := aggregate.CheckMerge(n); err != nil {
			return nil, err
		}
	}
	switch stored := n.Window(); {
	case n.Having != nil:
		return nil, fmt.Errorf("the rows that `having` hides in %s would be missing from a rollup: drop it, or move the `having` to a derived table", n.Name)
	case stored.Kind == window.None && n.Group != nil && size == "all":
		return &Rollup{size: size}, nil
	case stored.Kind == window.None && n.Group != nil:
		return nil, fmt.Errorf("%s has no windows to merge: use rollup=all to merge its keys", n.Name)
	case stored.Kind == window.None:
		return nil, fmt.Errorf("%s has no windows to merge: drop rollup", n.Name)
	case stored.Kind != window.Tumbling:
		return nil, fmt.Errorf("rollup merges tumbling windows, which hold each record once, and those of %s are %s: add a table with tumbling ones", n.Name, stored.Kind)
	case n.Group == nil:
		return nil, fmt.Errorf("%s has no aggregates of its own to merge: ask the table that it is derived from", n.Name)
	case stored.OwnZones() && size != "all":
		return nil, fmt.Errorf("the windows of %s follow each record's own zone, so no larger ones hold them all whole: use rollup=all", n.Name)
	case size == "all":
		return &Rollup{size: size}, nil
	}
	stored := n.Group.Window
	into, err := window.New(window.Tumbling, size, "", cmp.Or(zone, stored.Zone()))
	if err != nil {
		return nil, fmt.Errorf("rollup is all, or a size such as 1h, 1d or 1mo: %w", err)
	}
	if stored.Size > 0 && into.Size%stored.Size != 0 {
		return nil, fmt.Errorf("rollup=%s is no multiple of the windows of %s: use a multiple of %s, or all", size, n.Name, eventtime.FormatDuration(stored.Size))
	}
	return &Rollup{size: size, into: into.Shifted(stored.Offset())}, nil
}

// Of says what the merged rows have in common: a key, and that many of the group's first fields.
func (r *Rollup) Of(key string, fields int) { r.key, r.fields = key, fields }

// Merged is a row that stands for any number of stored ones.
type Merged struct {
	state.Row
	// Rows counts them. For "all" over none, the row has neither bounds nor the group's fields.
	Rows int
	// Last is the last of them, after which a further page starts.
	Last state.ID
}

// Stored yields the scan's rows as they are.
func (s *Scan) Stored(ctx context.Context) iter.Seq2[Merged, error] {
	return func(yield func(Merged, error) bool) {
		for row, err := range s.Rows(ctx) {
			if !yield(Merged{Row: row, Rows: 1, Last: row.ID}, err) {
				return
			}
		}
	}
}

// Rollup yields one row for each merged window, oldest first. It
// merges the aggregates' states, so percentiles and distinct counts come out
// as if the larger window had been declared.
func (s *Scan) Rollup(ctx context.Context, r *Rollup) iter.Seq2[Merged, error] {
	return func(yield func(Merged, error) bool) {
		s.states = true
		m := newMerger(s.store, r.key, r.fields)
		for row, err := range s.Rows(ctx) {
			if err == nil && r.into.Kind != window.None && m.Rows > 0 && row.Window >= m.Time && !m.give(yield) {
				return
			}
			if err == nil {
				err = m.add(row, r)
			}
			if err != nil {
				yield(Merged{}, err)
				return
			}
		}
		if m.Rows > 0 || r.into.Kind == window.None {
			m.give(yield)
		}
	}
}

// merger holds the window being merged.
type merger struct {
	Merged
	by         []plan.Field
	fields     []value.Value // of by
	aggregates aggregate.Stored
	sum, one   agg.State
}

func newMerger(n *plan.Node, key string, fields int) *merger {
	g, set := n.Group, aggregate.NewStored(n)
	m := &merger{by: g.By[:min(fields, len(g.By))], fields: make([]value.Value, len(g.By)), aggregates: set, sum: set.New(), one: set.New()}
	m.Key = key
	return m
}

func (m *merger) add(row state.Row, r *Rollup) error {
	if r.into.Kind == window.None {
		if m.Rows == 0 {
			m.Window, m.Time = row.Window, row.Time
		}
		m.Time = max(m.Time, row.Time)
	} else {
		m.Window, m.Time = r.into.Slice(row.Window)
		if row.Time > m.Time {
			return fmt.Errorf("%w: the one from %s to %s crosses a bound of rollup=%s. Choose a size and time_zone that split no window, or all",
				ErrStraddles, eventtime.Format(row.Window), eventtime.Format(row.Time), r.size)
		}
	}
	if err := m.aggregates.LoadRow(m.one, row); err != nil {
		return fmt.Errorf("the window at %s: %w", eventtime.Format(row.Window), err)
	}
	m.aggregates.Merge(m.sum, m.one)
	m.takeGroup(row.Value)
	m.Rows, m.Last = m.Rows+1, row.ID
	return nil
}

// takeGroup takes the group's fields from a row's value.
func (m *merger) takeGroup(row string) {
	for i, by := range m.by {
		// As in a stored row, a key that came both as text and typed shows its type.
		if kind := m.fields[i].Kind(); by.Name != "" && (kind == value.KindNull || kind == value.KindText) {
			m.fields[i] = value.Trusted(row).Field(by.Name)
		}
	}
}

// give yields the merged window, and reports whether to go on.
func (m *merger) give(yield func(Merged, error) bool) bool {
	merged := m.take()
	if err := m.aggregates.Err(); err != nil {
		yield(Merged{}, err)
		return false
	}
	return yield(merged, nil)
}

// take returns the merged window, and starts the next.
func (m *merger) take() Merged {
	object := []byte{'{'}
	for i, by := range m.by {
		if !m.fields[i].IsNull() {
			object = append(m.fields[i].AppendJSON(append(value.AppendString(object, by.Name), ':')), ',')
		}
	}
	object = m.aggregates.AppendFields(object, m.sum)
	if last := len(object) - 1; object[last] == ',' {
		object = object[:last]
	}
	done := m.Merged
	done.Value = string(append(object, '}'))

	m.Rows = 0
	m.aggregates.Reset(m.sum)
	clear(m.fields)
	return done
}
