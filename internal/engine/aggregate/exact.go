package aggregate

import (
	"slices"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// exact keeps a row for each value that a count_distinct_exact has counted, until
// its window closes or `retain` deletes its group. Sliding windows need none: each
// is computed anew from the instants, which hold their values.
type exact struct {
	a       *aggregate
	places  []int     // of those aggregates
	values  *op.Rows  // by window, key, aggregate and token; nil for sliding windows
	release *op.Queue // of rows whose values may be needed no longer, by their end
	growth  int       // see weight
	settled agg.State // scratch, as is the rest
	id      []byte
	ids     []state.ID
}

func exactTables(n *plan.Node) []op.Private {
	if n.Group.Window.Kind == window.Sliding || !slices.ContainsFunc(n.Group.Aggregates, (*agg.Spec).Exact) {
		return nil
	}
	return []op.Private{
		{Role: "values", Owner: op.ByPrefix, Copied: n.Global},
		{Role: "release", Owner: func(timer state.Row) string { return releaseID(timer).Key }, Copied: n.Global},
	}
}

// newExact returns nil for a table with no such aggregate.
func newExact(a *aggregate) *exact {
	x := &exact{a: a, settled: a.set.New(), growth: 1}
	for i, spec := range a.n.Group.Aggregates {
		if spec.Exact() {
			x.places = append(x.places, i)
		}
	}
	if x.places == nil {
		return nil
	}
	if a.window.Kind != window.Sliding {
		x.values, x.release = a.n.Private("values"), a.n.Queue("release")
		windows := 0
		if a.window.Kind == window.Hopping {
			for range a.window.Covering(0) {
				windows++
			}
		}
		x.growth = max(windows, 1) * (op.RowCost + op.SendOverhead) / agg.TokenCost
	}
	return x
}

// weight is how many bytes of the batch a byte of a partial may turn into, as each
// of its tokens becomes a row in each window. A nil exact makes none.
func (x *exact) weight() int {
	if x == nil {
		return 1
	}
	return x.growth
}

// count takes the tokens out of a row's new state, and counts those that the row
// hasn't had. It returns the rows to store for them once the row is written.
func (x *exact) count(id state.ID, st agg.State) (fresh []state.ID, _ error) {
	set := x.a.set
	for _, i := range x.places {
		n, tokens := set.Settled(st, i), set.Settle(st, i)
		if x.values == nil {
			set.SetSettled(st, i, int64(len(tokens)))
			continue
		}
		x.id = wire.AppendText(wire.AppendText(x.id[:0], id.Key), x.a.n.Group.Aggregates[i].Name)
		prefix := string(x.id)
		// A group that `retain` has deleted may be back before all its values have gone.
		if n == 0 && len(tokens) > 0 && x.a.n.HasRetain {
			if _, err := x.drop(id.Window, prefix, never); err != nil {
				return nil, err
			}
		}
		for some := range slices.Chunk(tokens, hashindex.Ahead) {
			x.ids = x.ids[:0]
			for _, token := range some {
				x.ids = append(x.ids, state.ID{Window: id.Window, Key: prefix + token})
			}
			x.values.Prefetch(x.ids)
			for _, id := range x.ids {
				if row, err := x.values.Get(id); err != nil {
					return nil, err
				} else if row.Deleted() {
					n, fresh = n+1, append(fresh, id)
				}
			}
		}
		set.SetSettled(st, i, n)
	}
	return fresh, nil
}

// keep stores what count has returned, for a row that ends at the given time.
func (x *exact) keep(row state.ID, end int64, fresh []state.ID) error {
	for _, id := range fresh {
		x.values.Keep(state.Row{ID: id}, op.Timer)
	}
	switch {
	case len(fresh) == 0 || x.a.window.Kind == window.None:
		return nil
	case x.a.window.Kind == window.Session:
		return x.arm(row.Window, row) // one timer, however its end moves
	}
	return x.arm(end, row)
}

func (x *exact) arm(time int64, row state.ID) error {
	return x.release.Arm(time, string(append(wire.AppendSortable(x.id[:0], row.Window), row.Key...)))
}

func releaseID(timer state.Row) state.ID {
	in := wire.NewReader(timer.Key)
	return state.ID{Window: in.Sortable(), Key: in.Rest()}
}

// spanOf returns the bounds of a window's rows whose keys have a prefix.
func spanOf(start int64, prefix string) (from, to state.ID) {
	from, to = op.PrefixRange(prefix)
	from.Window, to.Window = start, start
	return from, to
}

func groupPrefix(key string) string { return string(wire.AppendText(nil, key)) }

func never() bool { return false }

// drop deletes values until it is told to stop, and reports whether none is left.
func (x *exact) drop(start int64, prefix string, stop func() bool) (done bool, _ error) {
	from, to := spanOf(start, prefix)
	done = true
	err := x.values.Each(from, to, func(row state.Row) (bool, error) {
		x.values.Delete(row)
		done = !stop()
		return done, nil
	})
	return done, err
}

// unsettle turns the values of a session that merges into another back into tokens of its state.
func (x *exact) unsettle(session state.ID, st agg.State) error {
	for _, i := range x.places {
		prefix := string(wire.AppendText([]byte(groupPrefix(session.Key)), x.a.n.Group.Aggregates[i].Name))
		from, to := spanOf(session.Window, prefix)
		x.a.set.SetSettled(st, i, 0)
		err := x.values.Each(from, to, func(row state.Row) (bool, error) {
			x.a.set.Unsettle(st, i, row.Key[len(prefix):])
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tidy drops the values of the rows that have closed or gone.
func (x *exact) tidy(watermark int64) error {
	if x == nil || x.values == nil {
		return nil
	}
	n, spec, before := x.a.n, x.a.window, int64(op.Forever)
	if spec.Kind != window.None {
		before = op.Earlier(watermark, spec.ClosesAt(0)-1)
	}
	_, err := x.release.DrainWhile(before, func(timer state.Row) (bool, error) {
		row, err := n.Rows.Get(releaseID(timer))
		switch {
		case err != nil:
			return false, err
		case row.Deleted() || spec.Closed(row.Time, watermark):
			return x.drop(row.Window, groupPrefix(row.Key), n.Spent)
		}
		return true, nil
	}, func(timer state.Row) error {
		row, err := n.Rows.Get(releaseID(timer))
		if err != nil || row.Deleted() || spec.Kind == window.None || spec.Closed(row.Time, watermark) {
			return err
		}
		return x.arm(row.Time, row.ID)
	})
	return err
}
