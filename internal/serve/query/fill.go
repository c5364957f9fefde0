package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// MaxFill is the most windows that a filled range may have.
const MaxFill = 10_000

// Fill is the windows that a key's rows are to be filled up to.
type Fill struct {
	// bounds holds the start of each, and then the end of the last.
	bounds []int64
}

// NewFill checks that a missing window of n means an empty one. It covers the
// windows that f picks, which must have both bounds, or those of a rollup of them.
func NewFill(n *plan.Node, f Filter, r *Rollup) (*Fill, error) {
	stored := n.Window()
	switch {
	case stored.Kind != window.Tumbling:
		return nil, fmt.Errorf("fill adds the empty ones among tumbling windows, and %s has none of those: drop it", n.Name)
	case n.Having != nil:
		return nil, fmt.Errorf("a window that %s lacks may be hidden by its `having`, and so may not be empty: drop fill, or move the `having` to a derived table", n.Name)
	case stored.OwnZones():
		return nil, fmt.Errorf("the windows of %s follow each record's own zone, so an empty one has no bounds: drop fill", n.Name)
	case n.Group == nil:
		return nil, fmt.Errorf("a window that %s lacks may have been filtered out, and so may not be empty: ask the table that it is derived from", n.Name)
	case r != nil && r.into.Kind == window.None:
		return nil, errors.New("rollup=all gives one row, so there is nothing to fill: drop fill, or give rollup a size")
	}
	first, end := stored.Slice(*f.From)
	if first < *f.From {
		first = end
	}
	fill := &Fill{}
	if first > *f.To {
		return fill, nil
	}
	shown := stored
	if r != nil {
		shown = r.into
	}
	start, _ := shown.Slice(first)
	for range MaxFill + 1 {
		if f.After == nil || start > f.After.Window {
			fill.bounds = append(fill.bounds, start)
		}
		if start > *f.To {
			return fill, nil
		}
		_, start = shown.Slice(start)
	}
	return nil, fmt.Errorf("fill covers at most %d windows, and from and to span more: narrow them, or merge the windows with rollup", MaxFill)
}

// Fill yields rows, which are those of the scan's one key, and between them the
// windows that had no record. It leaves out those that `retain` may have removed.
func (s *Scan) Fill(ctx context.Context, rows iter.Seq2[Merged, error], f *Fill) iter.Seq2[Merged, error] {
	return func(yield func(Merged, error) bool) {
		// Asked only once rows have been read, so it is no less than when they were.
		expired := sync.OnceValue(func() int64 { return s.cluster.expiredUpTo(ctx, s.store) })
		m, bounds, like := newMerger(s.store, s.Keys[0], len(s.store.Group.By)), f.bounds, ""
		fillUpTo := func(next int64) bool {
			for ; len(bounds) > 1 && bounds[0] <= next; bounds = bounds[1:] {
				if bounds[0] == next || bounds[1] <= expired() {
					continue
				}
				m.Window, m.Time, m.Last = bounds[0], bounds[1], state.ID{Window: bounds[1] - 1, Key: m.Key}
				m.nameGroup(like)
				if !m.give(yield) {
					return false
				}
			}
			return true
		}
		for row, err := range rows {
			if err != nil {
				yield(row, err)
				return
			}
			like = row.Value
			if !fillUpTo(row.Window) || !yield(row, nil) {
				return
			}
		}
		if like == "" && len(bounds) > 1 {
			like = s.anyRow(ctx)
		}
		fillUpTo(math.MaxInt64)
	}
}

// anyRow returns the value of one of the key's rows outside the scan's range, or "".
func (s *Scan) anyRow(ctx context.Context) string {
	all := *s
	all.From, all.To, all.After, all.Limit = nil, nil, nil, 1
	for row, err := range all.Rows(ctx) {
		if err == nil { // After an error, the key's parts will do.
			return row.Value
		}
	}
	return ""
}

// nameGroup gives an empty window the group's fields: those of another row of its key or, without one, the key's parts.
func (m *merger) nameGroup(like string) {
	if like != "" {
		m.takeGroup(like)
	} else if len(m.by) == 1 && m.by[0].Name != "" {
		m.fields[0] = value.Text(m.Key)
	} else if parts, err := value.Parse(m.Key); err == nil && parts.Kind() == value.KindList {
		i := 0
		for part := range parts.Items() {
			if i < len(m.by) && m.by[i].Name != "" {
				m.fields[i] = part
			}
			i++
		}
	}
}

// expiredUpTo returns the latest end that a window of n may have had if `retain` has removed it.
func (c *Cluster) expiredUpTo(ctx context.Context, n *plan.Node) int64 {
	if n.HasRetain {
		for _, node := range c.Status(ctx).Nodes {
			if until, err := time.Parse(time.RFC3339, node.ExpiredUntil); node.Name == n.Name && err == nil {
				return until.UnixMilli()
			}
		}
	}
	return math.MinInt64
}
