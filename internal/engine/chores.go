package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/state"
)

// chores are the walks over whole tables that an edit asks for. Unlike an operator's
// sweep, no result waits for them. So they take a small share of each batch, don't make
// the engine Busy, and stand still during a cut.
type chores struct {
	e       *Engine
	left    bool // some were not finished in this batch
	room    int
	dropped []*op.Rows
}

// choreBytes bounds their share, and so what they add to a commit's time.
const choreBytes = 2 << 20

// HasChores reports whether an edit has left work that further calls of Freeze will do.
func (e *Engine) HasChores() bool { return e.chores.left }

func (c *chores) build(e *Engine) {
	c.e = e
	for _, table := range slices.Sorted(maps.Keys(e.cfg.Checkpoint.Rows)) {
		id, _, _ := strings.Cut(table, ".")
		if e.saved.Gone(id) || id != "" && e.saved.Nodes[id] == nil && e.cfg.Checkpoint.Rows[table] == 0 {
			c.dropped = append(c.dropped, e.batch.View.Table(table))
		}
	}
}

func (c *chores) begin() {
	c.left, c.room = false, min(max(c.e.batch.Memory/4, 1), choreBytes)
	if c.e.still {
		c.room = 0
	}
}

// walk visits rows from a cursor on, which it moves, and reports whether it reached their end.
func (c *chores) walk(rows *op.Rows, cursor *savedID, visit func(state.Row) error) (done bool, err error) {
	done = true
	err = rows.Each(cursor.id(), state.End, func(row state.Row) (bool, error) {
		if c.room <= 0 {
			done, c.left = false, true
			return false, nil
		}
		c.room -= op.RowCost + len(row.Key) + len(row.Value) + len(row.State)
		cursor.set(row.Next())
		return true, visit(row)
	})
	if done {
		cursor.set(state.End)
	}
	return done, err
}

// sweep deletes the rows of dropped and replaced nodes, so that they leave the changelog too.
func (c *chores) sweep() error {
	e := c.e
	for _, rows := range c.dropped {
		if slices.ContainsFunc(e.nodes, func(n *node) bool { return n.saved.Handover != nil && n.saved.Handover.Old == rows.Name }) {
			continue
		}
		var cursor savedID
		cursor.set(state.First)
		if _, err := c.walk(rows, &cursor, func(row state.Row) error { rows.Delete(row); return nil }); err != nil {
			return err
		}
	}
	c.dropped = slices.DeleteFunc(c.dropped, func(rows *op.Rows) bool {
		if rows.Count == 0 {
			e.batch.View.Forget(rows)
		}
		return rows.Count == 0
	})
	return nil
}

// A seed gives a new table the rows that a live one had before it. Changes reach it
// meanwhile as well. That does no harm, as each replaces what the same row gave before.
type seed struct {
	*savedSeed
	from *node
	give func(*op.Record) error
}

type savedSeed struct {
	Cursor savedID `json:"cursor"`
	Fed    int64   `json:"fed"`
}

func (s seed) done() bool { return s.Cursor.id() == state.End }

func (s seed) total() int64 {
	if s.done() {
		return s.Fed
	}
	return max(s.from.Shown.Count, s.Fed)
}

// sow sets up the node's seeds. The last listener of a table that it joins must be its own.
func (n *node) sow() {
	for i, table := range n.part.Seeds {
		if i == len(n.saved.Seeds) {
			n.saved.Seeds = append(n.saved.Seeds, &savedSeed{})
			n.saved.Seeds[i].Cursor.set(state.First)
		}
		s := seed{savedSeed: n.saved.Seeds[i], from: n.e.nodes[table.Index]}
		if s.from == n.with && !slices.Contains(n.parents, s.from) {
			s.give = s.from.joiners[len(s.from.joiners)-1]
		} else {
			s.give = func(r *op.Record) error {
				if !s.from.SpeaksFor(r.Row.Key) {
					return nil
				}
				return s.from.hand(r, []*node{n})
			}
		}
		n.seeds = append(n.seeds, s)
	}
}

func (n *node) seeding() bool {
	return slices.ContainsFunc(n.seeds, func(s seed) bool { return !s.done() })
}

func (n *node) feedSeeds() error {
	for _, s := range n.seeds {
		t := s.from.table
		_, err := n.e.chores.walk(s.from.Shown, &s.Cursor, func(row state.Row) error {
			s.Fed++
			return s.give(t.change(row, row, t.lastInstant(row), t.settled()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
