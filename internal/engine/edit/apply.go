package edit

import (
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Request asks for a partition's state to go on under a plan.
type Request struct {
	// Next is the plan in force. Former is the one that the last completed edit left,
	// or nil if that can't be run.
	Former, Next *plan.Plan
	// Switch is the number of the cut at which all partitions stand, or 0. Attach says
	// that the shadow is level with the live nodes in all of them.
	Switch int64
	Attach bool
	// Topics are the checkpoint's positions, and Now the wall clock.
	Topics map[string]state.Position
	Now    int64
}

// Layout is what to run.
type Layout struct {
	// Plan is the whole graph, and Served what queries see of it.
	Plan, Served *plan.Plan
	Changes      []*Change

	// While an edit is pending, Shadow holds the nodes that are not live, by identity.
	Shadow map[string]*Part
	Feeds  []Feed
	// Frozen says that the live topics must wait, as some nodes that read them can't run.
	Frozen bool

	// Attached holds the shadow that this request has made live.
	Attached map[string]*Part
	// Formerly holds the definitions that the settled nodes had, by identity, if they are known.
	Formerly map[string]*plan.Node
}

// Apply brings the ledger up to date, and says what to run. It changes nothing if it
// returns an error, which is an [*Error].
func (l *Ledger) Apply(r Request) (*Layout, error) {
	var number int64
	if l.Edit != nil {
		number = l.Edit.Number
	}
	d := compare(l, r.Former, r.Next, number)
	if err := d.refusal(); err != nil {
		return nil, err
	}
	computes := find(d.changes, (*Change).computed) != nil
	drops := find(d.changes, d.dropsState) != nil
	if !computes && (!drops || r.Switch != 0) {
		return d.settle(r, nil), nil
	}
	g := d.compose()
	goesOn := number != 0 && g.digest() == l.Edit.Shadow
	if goesOn && r.Attach && r.Switch != number {
		return d.settle(r, g), nil
	}
	if !goesOn {
		g = compare(l, r.Former, r.Next, r.Switch).compose()
		pending := &Pending{Number: r.Switch, Began: r.Now, Shadow: g.digest()}
		if l.Edit != nil {
			pending.Missed = l.Edit.Missed
		}
		l.Edit = pending
	}
	return g.prolong(r), nil
}

// Compare says what Apply would do with each node, and changes nothing.
func (l *Ledger) Compare(former, next *plan.Plan) (*Preview, error) {
	d := compare(l, former, next, 1)
	if err := d.refusal(); err != nil {
		return &Preview{Changes: d.changes}, err
	}
	return d.compose().preview(), nil
}

func (d *diff) dropsState(c *Change) bool {
	return c.Action == Drop && len(d.ledger.Nodes[c.old].Shape) > 0
}

// settle lets the whole edit take effect, with the shadow that it needed, if any.
func (d *diff) settle(r Request, g *composer) *Layout {
	l := d.ledger
	out := &Layout{Plan: d.final, Served: d.final, Changes: d.changes, Formerly: d.former}
	if g != nil {
		out.Attached = g.parts
	}
	for i, n := range d.final.Nodes {
		c := d.changes[i]
		e := l.enter(n, r)
		e.Stage = settled
		e.rename(n.ID, n.Name)
		e.Revision, e.Reborn = max(e.Revision, n.Revision), e.Reborn || slices.Contains(d.next.Dropped, n.Name)
		if old := l.Nodes[c.old]; old != nil {
			e.Revision, e.Was = max(e.Revision, old.Revision), old.Was
		}
		if n.Was != "" {
			e.Was = n.Was
		}
		if c.old != c.id && c.start.From != First {
			e.Start = c.start
		}
		if c.computed() {
			e.From = firstOffsets(g.byID[n.ID], r.Topics)
		}
	}
	l.keepOnly(func(id string) bool { return find(d.changes, func(c *Change) bool { return c.id == id }) != nil })
	l.Edit = nil
	return out
}

// enter returns the entry of a node that runs from now on, with its present shape.
func (l *Ledger) enter(n *plan.Node, r Request) *Entry {
	e := l.Nodes[n.ID]
	if e == nil {
		e = &Entry{Since: r.Now, Stage: early}
		e.rename(n.ID, n.Name)
		for _, source := range sourcesOf(n) {
			for topic, at := range r.Topics {
				if n.Table && source.Reads(topic) {
					e.From = e.From.with(topic, at.Next)
				}
			}
		}
		l.Nodes[n.ID] = e
	}
	if e.Stage == shadow {
		e.Shape = nil // it may name copies
	}
	e.reshape(n.Shape(), r.Now)
	return e
}

// prolong enters the nodes of an edit that stays pending.
func (g *composer) prolong(r Request) *Layout {
	l := g.ledger
	for _, n := range g.nodes {
		if g.parts[n.ID] == nil {
			l.enter(n, r)
		} else if l.Nodes[n.ID] == nil {
			l.Nodes[n.ID] = &Entry{Name: n.Name, Shape: n.Shape(), Since: r.Now, Stage: shadow}
		}
	}
	l.keepOnly(func(id string) bool {
		// A dropped table that can't be kept current is of no use to a cancellation.
		lost := r.Switch != 0 && find(g.changes, func(c *Change) bool { return c.Action == Drop && c.old == id }) != nil
		return g.byID[id] != nil || l.Nodes[id].Stage == settled && !lost
	})
	whole := plan.Assemble(g.next, g.nodes)
	out := &Layout{Plan: whole, Served: g.served(whole), Changes: g.changes, Shadow: g.parts, Feeds: g.feeds, Frozen: g.frozen}
	l.Edit.Stores = map[string]Store{}
	for _, n := range out.Served.Nodes {
		l.Edit.Stores[n.Name] = Store{n.ID, n.Filling}
	}
	return out
}

// upstream returns n, and the nodes whose records it counts.
func upstream(n *plan.Node) (nodes []*plan.Node) {
	var visit func(n *plan.Node)
	visit = func(n *plan.Node) {
		if slices.Contains(nodes, n) {
			return
		}
		nodes = append(nodes, n)
		for _, in := range n.From {
			visit(in)
		}
		if n.NeedsHistory() {
			visit(n.With)
		}
	}
	visit(n)
	return nodes
}

// sourcesOf returns the sources whose records n counts.
func sourcesOf(n *plan.Node) (sources []*plan.Source) {
	for _, in := range upstream(n) {
		if in.Source != nil {
			sources = append(sources, in.Source)
		}
	}
	return sources
}

// firstOffsets returns where the feeds of a node of the shadow began.
func firstOffsets(n *plan.Node, topics map[string]state.Position) (first Offsets) {
	for _, source := range sourcesOf(n) {
		for input, at := range topics {
			if topic, fed := strings.CutSuffix(input, source.Feed); fed && source.Feed != "" && source.Reads(topic) {
				first = first.with(topic, at.First)
			}
		}
	}
	return first
}

func (o Offsets) with(topic string, offsets map[int32]int64) Offsets {
	if o == nil {
		o = Offsets{}
	}
	o[topic] = maps.Clone(offsets)
	return o
}
