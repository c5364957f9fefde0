package engine

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/plan"
)

// build turns the plan into a graph of operators.
func build(cfg Config, saved *saved, layout *edit.Layout) *Engine {
	e := &Engine{cfg: cfg, saved: saved, sources: map[string][]*source{}, stages: map[string]int{}, newsAt: op.Forever}
	e.batch = op.Batch{
		Partition: cfg.Partition, Partitions: cfg.Partitions, Now: cfg.Now, Memory: cmp.Or(cfg.Memory, 16<<20),
		Version: saved.Version, LastSerial: saved.Serial, Former: saved.Former,
	}
	e.shadow = shadow{Layout: layout, e: e, feeds: map[SourcePartition]FeedState{}}
	e.batch.View.Open(cfg.Store, cfg.Checkpoint)
	graph := &op.Graph{Nodes: cfg.Plan.Nodes, Slots: map[string]int{}}
	for i, depth := range depths(cfg.Plan) {
		e.link(cfg.Plan.Nodes[i], graph, depth)
	}
	for _, n := range slices.Backward(e.nodes) {
		n.findNeeds()
	}
	for _, n := range e.nodes {
		n.build()
	}
	e.gates.build(e)
	e.shadow.build()
	e.chores.build(e)
	for name := range saved.Heard {
		if !slices.ContainsFunc(e.exchanges, func(x *exchange) bool { return x.name == name }) {
			delete(saved.Heard, name)
		}
	}
	return e
}

// link adds a node behind its inputs.
func (e *Engine) link(pn *plan.Node, graph *op.Graph, depth int) {
	n := &node{e: e, saved: e.saved.Nodes[pn.ID], outline: outlineOf(pn), part: e.shadow.Shadow[pn.ID], private: map[string]*op.Rows{}}
	n.Node = op.Node{
		Node: pn, Batch: &e.batch, Host: n, Graph: graph, Input: op.InputOf(pn), Depth: depth - len(n.outline.last.Shuffles),
		Counts: &n.saved.Counts, Promised: &n.saved.Progress,
	}
	for _, from := range pn.From {
		parent := e.nodes[from.Index]
		n.parents = append(n.parents, parent)
		if pn.Emitted {
			parent.emitsTo = append(parent.emitsTo, n)
		} else {
			parent.readers = append(parent.readers, n)
		}
	}
	if pn.With != nil {
		n.with = e.nodes[pn.With.Index]
		n.Joined = &n.with.Node
	}
	if i := slices.IndexFunc(e.nodes, func(live *node) bool { return live.part == nil && live.Name == pn.Name }); i >= 0 && n.part != nil {
		n.Live = &e.nodes[i].Node
	}
	e.nodes = append(e.nodes, n)
}

// wants is what the rest of the plan asks of a node's progress.
type wants struct {
	clock  bool // it, or a node after it, has a watermark
	loaded bool // a stream waits for it, or for a node after it, to load
	quiet  bool // a join `as_of` waits for it, or for a node after it, to be idle
	alarms alarms
}

// findNeeds works backwards through the node. All later nodes have been done.
func (n *node) findNeeds() {
	o, ns := &n.outline, &n.Needs
	n.wants.clock = n.wants.clock || n.HasGrace
	n.wants.alarms.addOwn(n.outline)
	ns.Out.From = false // it is set anew on each edge
	if n.To != nil {
		ns.Out = ns.Out.Reading(plan.Exprs(n.To.Headers)...)
	}
	switch {
	case n.Table:
		ns.Sink = o.last.Reads(ns.Out)
	case n.To != nil || n.part != nil && n.part.Replaces != "": // what it holds at the switch may go to a topic
		ns.Sink = ns.Out.And(op.WholeRecord)
	default:
		ns.Sink = ns.Out
	}
	ns.Steps = o.transform.Reads(ns.Sink)
	ns.In = ns.Steps
	if o.first.Reads != nil {
		ns.In = o.first.Reads(ns.Steps)
	}
	ns.In.Key = ns.In.Key || n.Input == op.Changes
	if n.Source != nil {
		ns.In = ns.In.Reading(n.Source.Time)
	}
	for _, name := range slices.Concat(ns.In.Fields, ns.Steps.Fields, ns.Sink.Fields, ns.Out.Fields, o.first.Gives, o.transform.Gives, o.last.Gives) {
		n.Slot(name)
	}

	for _, parent := range n.parents {
		parent.Needs.Out = parent.Needs.Out.And(ns.In)
		w := &parent.wants
		w.clock, w.loaded, w.quiet = w.clock || n.wants.clock, w.loaded || n.wants.loaded, w.quiet || n.wants.quiet
		w.alarms.join(n.wants.alarms)
	}
	if n.with == nil {
		return
	}
	n.with.wants.loaded = n.with.wants.loaded || n.wants.loaded || n.LooksUp()
	// A table that seldom changes must not hold back the time of what only looks it up.
	if n.NeedsHistory() {
		n.with.wants.quiet = n.with.wants.quiet || n.with.Table
		n.with.Needs.Out, n.with.wants.clock = n.with.Needs.Out.And(op.WholeRecord), n.with.wants.clock || n.wants.clock
		n.with.wants.alarms.join(n.wants.alarms)
	}
}

func (n *node) build() {
	for _, t := range n.outline.private() {
		n.private[t.Role] = n.View.Table(partName(n.outline.Node, t.Role))
	}
	if n.Source != nil {
		n.source = newSource(n)
		input := n.Source.Topic + n.Source.Feed
		n.e.sources[input] = append(n.e.sources[input], n.source)
	}
	if n.LooksUp() {
		n.loaded = n.e.newExchange(partName(n.outline.Node, "loaded"), &wants{loaded: true}, nil)
	}
	if n.outline.first.New != nil {
		n.first = n.outline.first.New(&n.Node)
	}
	n.steps = newSteps(n)
	if n.Table {
		n.Rows = n.View.Table(n.ID)
		n.Shown = n.Rows
		n.table = newTable(n)
		n.sink = n.outline.last.New(&n.Node)
	}
	if n.part != nil {
		n.sow()
	}
	if n.part != nil && n.part.Twin != nil {
		n.twin = n.e.nodes[n.part.Twin.Index].source
	}
}
