package engine

import (
	"github.com/edge/edge/internal/plan"
)

// An operator is a stateful or fanning part of a node.
type operator interface {
	// push takes one record. It may not keep or modify it.
	push(r *record) error
	// tick runs once per batch. It is told how far its input in this partition
	// has come, hands on what is due, and says how far its output has come.
	tick(in progress) (progress, error)
}

// inputKind says what a node's records mean.
type inputKind uint8

const (
	events  inputKind = iota // facts; a null value is skipped
	upserts                  // a table's topic: writes and deletions by key
	changes                  // another table's rows: each replaces the last with its identity
)

// node is a stream or table at work. A record passes through its parts in the
// order source, first, steps, sink; any of them may be absent.
type node struct {
	*plan.Node
	e      *Engine
	saved  *savedNode
	counts *Counts
	input  inputKind
	needs  needs
	depth  int // shuffles from the sources up to here

	source *source
	first  operator
	steps  *steps
	sink   operator
	table  *table
	output *output

	parents []*node
	with    *node
	readers []*node
	emitsTo []*node               // the streams that read what its Processor emits
	joiners []func(*record) error // the other side of joins that name this node
}

func (n *node) openFormats() (err error) {
	if n.source != nil {
		err = n.source.openFormats()
	}
	if n.To != nil && err == nil {
		n.output, err = newOutput(n)
	}
	return err
}

// push takes a record from the node's source or a parent.
func (n *node) push(r *record) error {
	n.counts.Read++
	switch {
	case r.deleted && n.input == events:
		n.counts.NullValue++
		return nil
	case r.future && n.HasGrace:
		if !n.Follows() {
			n.rejectFuture(r)
			return nil
		}
		// The followed row has changed, so what it gave before is taken back.
		if !r.deleted {
			n.rejectFuture(r)
		}
		gone := *r
		gone.deleted, gone.future = true, false
		r = &gone
	}
	if n.first != nil {
		return n.first.push(r)
	}
	return n.next(r)
}

// next takes a record on from the node's first step.
func (n *node) next(r *record) error {
	r = n.steps.apply(r)
	if r == nil {
		return nil
	}
	if n.sink != nil {
		return n.sink.push(r)
	}
	n.counts.Passed++
	if n.output != nil {
		n.output.send(r)
	}
	for _, join := range n.joiners {
		if err := join(r); err != nil {
			return err
		}
	}
	for _, reader := range n.readers {
		r.From = n.Name
		if err := reader.push(r); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) tick() (err error) {
	p := complete
	if n.source != nil {
		p = n.source.clocks.tick()
	}
	for _, parent := range n.parents {
		p = p.least(parent.saved.Progress)
	}
	for _, op := range []operator{n.first, n.sink} {
		if op == nil {
			continue
		}
		if p, err = op.tick(p); err != nil {
			return err
		}
	}
	n.saved.Progress = p
	return n.customFault()
}

// A watermark is an operator's: it never falls, not even when `grace` is raised
// or removed. What closed windows were made of may be gone.
type watermark struct {
	n    *node
	time *int64
}

// watermark returns the one that the node's first step ("step") or its table
// ("table") keeps.
func (n *node) watermark(part string) watermark {
	if n.saved.Watermarks[part] == nil {
		n.saved.Watermarks[part] = new(int64(never))
	}
	return watermark{n, n.saved.Watermarks[part]}
}

func (w watermark) get() int64 { return *w.time }

func (w watermark) advance(p progress) int64 {
	if w.n.HasGrace {
		*w.time = max(*w.time, p.watermark(w.n.Grace))
	}
	return w.get()
}

// of returns the watermark by which r is judged: its own partition's. The
// operator's is never later, unless the pipeline has been edited.
func (w watermark) of(r *record) int64 {
	if !w.n.HasGrace {
		return *w.time
	}
	return max(*w.time, r.seen.watermark(w.n.Grace))
}

// rejects rejects r as late if its time is before its watermark.
func (w watermark) rejects(r *record) bool {
	watermark := w.of(r)
	if r.Time < watermark {
		w.n.rejectLate(r, watermark)
	}
	return r.Time < watermark
}
