package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// readTimeout ends a read from a peer that hangs but keeps its partition.
const readTimeout = time.Minute

// read asks one partition for a page of rows, or for their number. Each is a
// short transaction of its own, so a long scan holds nothing open.
type read struct {
	partition int32
	store     string
	// keys, if any, are sorted and replace the key conditions of span.
	keys []string
	// also, if any, are sorted and add to the keys of span. They go to a peer as a read of their own.
	also  []string
	span  store.Filter
	where []Condition
	// limit is the size of the page; 0 asks for the count.
	limit int
	stale bool
	// states keeps Row.State, which is large and which only a rollup needs.
	states bool
}

// page answers a read. Fewer rows than its limit means that there are no more.
type page struct {
	rows  []state.Row
	count int64
	// age is the time since the checkpoint of a stale copy, and 0 from the owner.
	age time.Duration
	Cut
}

// Cut says which commits of its partition a page shows.
type Cut struct {
	// Each row is as one of the checkpoints Least to Most left it. They differ
	// only if a commit came during the read.
	Least, Most int64
	// Mark is where Least stands in the changelog.
	Mark state.Mark
}

// fetch does a read wherever its partition is.
func (c *Cluster) fetch(ctx context.Context, n *plan.Node, r read) (page, error) {
	pg, err := c.fetchOne(ctx, n, r)
	if err != nil || len(r.also) == 0 {
		return pg, err
	}
	r.keys = r.also
	more, err := c.fetchOne(ctx, n, r)
	pg.rows = append(pg.rows, more.rows...)
	slices.SortFunc(pg.rows, func(a, b state.Row) int { return a.Compare(b.ID) })
	pg.rows, pg.count, pg.age, pg.Most = pg.rows[:min(len(pg.rows), r.limit)], pg.count+more.count, max(pg.age, more.age), max(pg.Most, more.Most)
	return pg, err
}

func (c *Cluster) fetchOne(ctx context.Context, n *plan.Node, r read) (pg page, err error) {
	t := task{
		partition: r.partition,
		patience:  c.patience,
		stale:     r.stale,
		store:     n,
		here: func() (err error) {
			pg, err = c.readHere(n, r)
			return err
		},
		there: func(ctx context.Context, peer string) error {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			answer, err := c.call(ctx, peer, callRead, r.encode())
			if err == nil {
				pg, err = decodePage(answer)
			}
			return err
		},
	}
	// A copy that is catching up may be days behind, so every other comes first.
	if r.stale && c.catchingUp(r.partition) {
		t.otherwise, t.here = t.here, func() error { return classify(partition.ErrNotReady) }
	}
	err = c.run(ctx, t)
	return pg, err
}

func (c *Cluster) catchingUp(p int32) bool {
	return slices.ContainsFunc(c.local.Status(), func(s partition.Status) bool { return s.Partition == p && s.State == partition.Restoring })
}

// readHere does a read on this instance, without waiting.
func (c *Cluster) readHere(n *plan.Node, r read) (pg page, err error) {
	from := func(s store.View) error {
		return c.inTable(n, r.partition, s, func() (err error) {
			before := s.Checkpoint()
			pg, err = r.from(s, n)
			pg.Cut = Cut{Least: before.Number, Most: s.Checkpoint().Number, Mark: before.Changelog}
			return err
		})
	}
	err = c.local.Read(r.partition, false, from)
	if err != nil && r.stale {
		err = c.local.Read(r.partition, true, func(s store.View) error {
			committed := time.UnixMilli(s.Checkpoint().Time) // Before the rows, which can only be newer.
			err := from(s)
			pg.age = max(time.Since(committed), time.Millisecond)
			return err
		})
	}
	return pg, classify(err)
}

// Windowed reports whether the rows of n have windows.
func Windowed(n *plan.Node) bool { return n.Window().Kind != window.None }

func (r read) from(s store.View, n *plan.Node) (pg page, err error) {
	windowed := Windowed(n)
	switch {
	case r.span.From.Compare(r.span.To) >= 0:
	case len(r.where) > 0:
		pg, err = r.matching(s, n)
	case r.limit == 0 && len(r.keys) == 0:
		pg.count, err = s.Count(r.store, r.span)
	case r.limit == 0:
		pg.count, err = r.countByKey(s, windowed)
	case len(r.keys) == 0:
		pg.rows, err = s.Select(r.store, r.span, r.limit)
	default:
		pg.rows, err = r.byKey(s, windowed)
	}
	if err != nil {
		return page{}, fmt.Errorf("reading %s: %w", r.store, err)
	}
	if !r.states {
		for i := range pg.rows {
			pg.rows[i].State = ""
		}
	}
	return pg, nil
}

// byKey returns the first rows of r.keys.
func (r read) byKey(s store.View, windowed bool) ([]state.Row, error) {
	var rows []state.Row
	last := r.span.To.Window - 1
	for _, key := range r.keys {
		more, err := r.ofKey(s, windowed, key, last)
		if err != nil {
			return nil, err
		}
		if rows == nil {
			rows = more
		} else {
			rows = append(rows, more...)
			if windowed {
				slices.SortFunc(rows, func(a, b state.Row) int { return a.Compare(b.ID) })
			}
		}
		if len(rows) >= r.limit {
			// The keys to come are greater, so only their earlier windows can still get in.
			rows = rows[:r.limit]
			last = rows[r.limit-1].Window - 1
		}
	}
	return rows, nil
}

// ofKey returns one key's first rows within the span, up to the window that starts at last.
func (r read) ofKey(s store.View, windowed bool, key string, last int64) ([]state.Row, error) {
	first := r.span.From.Window
	if first > last {
		return nil, nil
	}
	if key < r.span.From.Key {
		first++
	}
	if windowed {
		return s.Windows(r.store, key, first, last, r.limit)
	}
	if first > 0 || last < 0 {
		return nil, nil
	}
	row, found, err := s.Get(r.store, state.ID{Key: key})
	if !found {
		return nil, err
	}
	return []state.Row{row}, err
}

func (r read) countByKey(s store.View, windowed bool) (int64, error) {
	var count int64
	r.limit = firstPageRows
	for {
		rows, err := r.byKey(s, windowed)
		count += int64(len(rows))
		if err != nil || len(rows) < r.limit {
			return count, err
		}
		r.span.From = rows[len(rows)-1].Next()
	}
}
