package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

// A Resize deals the state of a cut out to another number of partitions. It is
// safe for concurrent use.
type Resize struct {
	old    []*saved
	to     int32
	tables map[string]op.Private // by name; the visible ones too
}

// NewResize takes a cut's checkpoints, by partition, and the plan that made them.
func NewResize(p *plan.Plan, cut []state.Checkpoint, partitions int32) (*Resize, error) {
	if slices.ContainsFunc(cut, Pending) {
		return nil, errors.New("a backfill or rebuild is under way: let it finish, or put the former file back, and then resize")
	}
	p, err := Serve(nil, p, cut[0])
	if err != nil {
		return nil, err
	}
	r := &Resize{to: partitions, tables: map[string]op.Private{}}
	for _, n := range p.Nodes {
		// An edit may have left timers behind, which count again if it is undone.
		for _, t := range append(outlineOf(n).private(), timers(n, "closing"), timers(n, "expiring")) {
			r.tables[partName(n, t.Role)] = t
		}
		r.tables[n.ID] = op.Private{Owner: op.ByKey, Copied: n.Global}
	}
	for i, c := range cut {
		s, err := decodeSaved(c.Engine)
		if err != nil {
			return nil, err
		}
		r.old = append(r.old, s)
		if s.Frame.Messages > 0 || !maps.EqualFunc(s.Nodes, r.old[0].Nodes, sameParts) {
			return nil, notAtRest(int32(i), "has repartitioned records left to process, or is in the middle of an edit")
		}
		for table, rows := range c.Rows {
			if t, ok := r.tables[table]; ok && rows > 0 && t.Owner == nil {
				return nil, notAtRest(int32(i), "has work left in "+table)
			}
		}
	}
	return r, nil
}

func sameParts(a, b *savedNode) bool {
	return a.Handover == nil && maps.Equal(a.Shape, b.Shape) && (a.Final == nil) == (b.Final == nil) && (a.Retain == nil) == (b.Retain == nil) && (a.Clocks == nil) == (b.Clocks == nil)
}

func notAtRest(partition int32, why string) error {
	return fmt.Errorf("the pipeline was still busy when its state was stored: partition %d %s. Run the pipeline again, stop it cleanly, and then resize", partition, why)
}

// Deal calls put for each new partition that gets a row of an old one: for one,
// for all, or, if another's copy is used, for none.
func (r *Resize) Deal(from int32, table string, row state.Row, put func(to int32, row state.Row) error) error {
	if id, _, _ := strings.Cut(table, "."); r.old[from].Gone(id) {
		return nil
	}
	t := r.tables[table]
	if t.Owner == nil {
		return fmt.Errorf("partition %d has rows of %s, which is no table of this pipeline: resize with the file that last ran", from, table)
	}
	// All new partitions go on from the furthest cursor, so none may be short of it.
	table = strings.TrimSuffix(table, "."+allGroups)
	if n := r.old[from].Nodes[table]; n != nil && n.Final != nil && row.Compare(n.Final.Cursor.id()) >= 0 && row.Compare(r.finalCursor(table)) < 0 {
		return notAtRest(from, "has yet to close a window of "+table)
	}
	if t.Reader != nil {
		return put(t.Reader(row)%r.to, row)
	}
	key := t.Owner(row)
	if t.Move != nil {
		row = t.Move(row, from, r.to)
	}
	if !t.Copied {
		return put(routing.PartitionOf(key, r.to), row)
	}
	if routing.PartitionOf(key, int32(len(r.old))) != from {
		return nil
	}
	for to := range r.to {
		if err := put(to, row); err != nil {
			return err
		}
	}
	return nil
}

func (r *Resize) finalCursor(node string) state.ID {
	furthest := &r.old[0].Nodes[node].Final.Cursor
	for _, s := range r.old {
		if c := &s.Nodes[node].Final.Cursor; cmp.Or(cmp.Compare(c.Window, furthest.Window), bytes.Compare(c.Key, furthest.Key)) > 0 {
			furthest = c
		}
	}
	return state.ID{Window: furthest.Window, Key: wire.View(furthest.Key)}
}

// Engine returns the engine's part of a new partition's checkpoint.
//
// A promise about what is to come holds for a new partition if it held for all
// old ones, so progress is their least. A watermark is true of the whole pipeline
// wherever it was worked out, and what it has closed stays so: it is their greatest.
func (r *Resize) Engine(to int32) (json.RawMessage, error) {
	first, err := r.old[0].encode()
	if err != nil {
		return nil, err
	}
	s, err := decodeSaved(first)
	if err != nil {
		return nil, err
	}
	s.Former += int32(len(r.old))
	heard := map[string]op.Progress{}
	for _, old := range r.old {
		s.Version, s.Serial = max(s.Version, old.Version), max(s.Serial, old.Serial)
		for name, all := range old.Heard {
			for _, p := range all {
				least, ok := heard[name]
				if !ok {
					least = p
				}
				heard[name] = leastAtOpen(p, least)
			}
		}
	}
	for name, p := range heard {
		if slices.ContainsFunc(r.old, func(old *saved) bool { return old.Heard[name] == nil }) {
			p = leastAtOpen(op.Unknown, p) // which a partition doesn't save
		}
		s.Heard[name] = slices.Repeat([]op.Progress{p}, int(r.to))
	}
	for id, n := range s.Nodes {
		r.dealNode(id, n, to)
	}
	return s.encode()
}

// leastAtOpen is [op.Progress.Least] for a partition that has yet to load tables and to watch its clocks.
func leastAtOpen(p, q op.Progress) op.Progress {
	p = p.Least(q)
	p.Loaded, p.Fastest, p.Idle = 0, min(p.Fastest, q.Fastest), false
	return p
}

// dealNode makes n, which is a copy of partition 0's, that of a new partition.
func (r *Resize) dealNode(id string, n *savedNode, to int32) {
	n.Counts, n.From = Counts{}, edit.Offsets{}
	if n.Clocks != nil {
		clear(n.Clocks.Partitions)
		n.Clocks.Matched, n.Clocks.Jumps = nil, nil
	}
	if n.Final != nil {
		n.Final.Cursor.set(r.finalCursor(id))
	}
	for from, s := range r.old {
		old := s.Nodes[id]
		if int32(from)%r.to == to {
			n.Counts.Add(old.Counts)
		}
		for topic, began := range old.From {
			if n.From[topic] == nil {
				n.From[topic] = map[int32]int64{}
			}
			for source, offset := range began {
				if source%r.to == to {
					n.From[topic][source] = offset
				}
			}
		}
		n.CompleteSince = max(n.CompleteSince, old.CompleteSince)
		n.Progress = leastAtOpen(n.Progress, old.Progress)
		for part, watermark := range old.Watermarks {
			if watermark != nil && (n.Watermarks[part] == nil || *n.Watermarks[part] < *watermark) {
				n.Watermarks[part] = watermark
			}
		}
		if n.Final != nil {
			n.Final.After = max(n.Final.After, old.Final.After)
		}
		// What lies before the cursor has expired, or has a timer. Going over it again does no harm.
		if n.Retain != nil && old.Retain.Cursor.id().Compare(n.Retain.Cursor.id()) < 0 {
			n.Retain.Cursor.set(old.Retain.Cursor.id())
		}
		if n.Clocks != nil {
			n.Clocks.take(old.Clocks, func(source int32) bool { return source%r.to == to })
		}
	}
	n.Exploded = nil
}

// take adds the clocks of those source partitions of an old partition that are now read here.
func (c *savedClocks) take(old *savedClocks, here func(source int32) bool) {
	c.Promised, c.Idle = min(c.Promised, old.Promised), false
	takeEach(c.Partitions, old.Partitions, here)
	for topic, clocks := range old.Matched {
		takeEach(ofTopic(&c.Matched, topic), clocks, here)
	}
	for topic, jumps := range old.Jumps {
		takeEach(ofTopic(&c.Jumps, topic), jumps, here)
	}
}

func takeEach[T any](into, from map[int32]T, here func(source int32) bool) {
	for source, v := range from {
		if here(source) {
			into[source] = v
		}
	}
}
