package engine

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
)

// node is a stream or table at work, and the [op.Host] of its operators. A record
// passes through its parts in the order source, first, steps, sink; any may be absent.
type node struct {
	op.Node
	*table
	e       *Engine
	saved   *savedNode
	outline outline
	wants   wants
	private map[string]*op.Rows // by role
	loaded  *exchange           // of a lookup; see gates

	// Only a node of the shadow has these.
	part  *edit.Part
	twin  *source
	seeds []seed

	source *source
	first  op.Operator
	steps  *steps
	sink   op.Operator
	output *output

	parents []*node
	with    *node
	readers []*node
	emitsTo []*node                  // the streams that read what its Processor emits
	joiners []func(*op.Record) error // the other side of joins that name this node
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
func (n *node) push(r *op.Record) error {
	n.Counts.Read++
	switch {
	case r.Deleted && n.Input == op.Events:
		n.Counts.NullValue++
		return nil
	case r.Future && n.HasGrace:
		if !n.Follows() {
			n.RejectFuture(r)
			return nil
		}
		// The followed row has changed, so what it gave before is taken back.
		if !r.Deleted {
			n.RejectFuture(r)
		}
		gone := *r
		gone.Deleted, gone.Future = true, false
		r = &gone
	}
	if n.first != nil {
		return n.first.Push(r)
	}
	return n.Next(r)
}

func (n *node) Next(r *op.Record) error {
	if n.outline.first.Waits {
		r.Stamp = 0 // records now go by event time
	}
	r = n.steps.apply(r)
	if r == nil {
		return nil
	}
	if n.sink != nil {
		return n.sink.Push(r)
	}
	n.Counts.Passed++
	if n.output != nil {
		n.output.send(r)
	}
	for _, join := range n.joiners {
		if err := join(r); err != nil {
			return err
		}
	}
	return n.hand(r, n.readers)
}

func (n *node) hand(r *op.Record, readers []*node) error {
	for _, reader := range readers {
		r.From = n.Name
		if err := reader.push(r); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) tick() (err error) {
	p := op.Complete
	if n.source != nil {
		n.e.shadow.follow(n.source)
		p = n.source.clocks.tick()
		p.Replaying = n.part != nil && !n.e.shadow.level(n.source)
		if n.twin != nil && n.wants.quiet && !p.Replaying {
			p.Quiet = n.twin.clocks.quiet() // a feed is idle when its twin is
		}
	}
	for _, parent := range n.parents {
		p = p.Least(parent.saved.Progress)
	}
	if err := n.feedSeeds(); err != nil {
		return err
	}
	if n.seeding() {
		p = op.Unknown
	}
	if n.loaded != nil {
		n.loaded.Sync(n.with.saved.Progress)
	}
	for _, step := range []op.Operator{n.first, n.sink} {
		if step == nil {
			continue
		}
		if p, err = step.Tick(p); err != nil {
			return err
		}
	}
	n.e.lingers = n.e.lingers && !n.wants.alarms.closeWindow(n.saved.Progress.Horizon, p.Horizon)
	n.saved.Progress = p
	if n.saved.Handover != nil {
		return n.handOver()
	}
	return nil
}

func (n *node) Emit(r *op.Record) error {
	r.Stamp = 0
	n.fields.Fill(r.Value, r.Fields)
	return n.hand(r, n.emitsTo)
}

func (n *node) Warn(message string) { n.e.typos.warn(message) }

func (n *node) Listen(f func(*op.Record) error) { n.joiners = append(n.joiners, f) }

func (n *node) Private(role string) *op.Rows {
	if n.private[role] == nil {
		panic("no step declares the table " + role)
	}
	return n.private[role]
}

func (n *node) Exchange(role string, deliver func(message string) error) op.Exchange {
	i := slices.IndexFunc(n.outline.shuffles(), func(s op.Shuffle) bool { return s.Role == role })
	if i < 0 {
		panic("no step declares the shuffle " + role)
	}
	edge := partName(n.outline.Node, role)
	n.e.stages[edge] = n.Depth - len(n.outline.first.Shuffles) + i + 1
	return n.e.newExchange(edge, &n.wants, deliver)
}

// Stage returns how many repartitionings the messages of an edge have been through at most, its own included.
func (e *Engine) Stage(edge string) int { return e.stages[edge] }

func (n *node) Watermark(part string) op.Watermark {
	if n.saved.Watermarks[part] == nil {
		n.saved.Watermarks[part] = new(int64(op.Never))
	}
	return op.Watermark{Node: &n.Node, Time: n.saved.Watermarks[part], Lead: n.lead(part)}
}

func (n *node) Stall(in op.Progress, stalled bool) op.Progress {
	if !stalled {
		n.saved.Exploded = &in
	}
	return *cmp.Or(n.saved.Exploded, n.Promised)
}
