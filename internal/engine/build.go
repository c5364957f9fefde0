package engine

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Tables lists the tables that a plan's partitions hold.
func Tables(p *plan.Plan) []state.Table {
	var tables []state.Table
	for _, set := range outline(p).rows.sets {
		tables = append(tables, set.Table)
	}
	return tables
}

// Stages is the most shuffles that lie between a source record and its last
// effect: how many times to wait for the inboxes until all is reflected.
func Stages(p *plan.Plan) int {
	most := 0
	for _, n := range outline(p).nodes {
		most = max(most, n.depth)
	}
	// A partition that reads nothing of a topic first has to hear its clock.
	if slices.ContainsFunc(p.Nodes, actsOnWatermark) {
		most++
	}
	return most
}

func actsOnWatermark(n *plan.Node) bool {
	return n.Final || n.HasRetain || n.Over != nil || n.Match != nil || joinsStreams(n) || n.Process != nil && n.HasGrace
}

func joinsStreams(n *plan.Node) bool { return n.Join != nil && !n.Join.With.Table }

// outline builds an engine only to look at its parts.
func outline(p *plan.Plan) *Engine {
	s := newSaved()
	s.addNodes(p, 0)
	return build(Config{Plan: p, Partitions: 1}, s)
}

// build turns the plan into a graph of operators.
func build(cfg Config, saved *saved) *Engine {
	cfg.Memory = cmp.Or(cfg.Memory, 16<<20)
	e := &Engine{cfg: cfg, now: cfg.Now, saved: saved, sources: map[string][]*source{}, slots: map[string]int{}}
	e.rows.open(cfg.Store, cfg.Checkpoint)
	for _, pn := range cfg.Plan.Nodes {
		n := &node{Node: pn, e: e, saved: saved.Nodes[pn.Name], input: inputOf(pn)}
		n.counts = &n.saved.Counts
		for _, from := range pn.From {
			parent := e.nodes[from.Index]
			n.parents = append(n.parents, parent)
			if pn.Emitted {
				parent.emitsTo = append(parent.emitsTo, n)
			} else {
				parent.readers = append(parent.readers, n)
			}
		}
		if pn.Join != nil {
			n.with = e.nodes[pn.Join.With.Index]
		}
		e.nodes = append(e.nodes, n)
	}
	for _, n := range slices.Backward(e.nodes) {
		n.findNeeds()
	}
	for _, n := range e.nodes {
		n.build()
	}
	e.gates.build(e)
	for name := range saved.Heard {
		if !slices.ContainsFunc(e.exchanges, func(x *exchange) bool { return x.name == name }) {
			delete(saved.Heard, name)
		}
	}
	return e
}

func inputOf(n *plan.Node) inputKind {
	switch {
	case !n.Table:
		return events
	case n.Follows():
		return changes
	case n.Source == nil || n.Group != nil || n.Process != nil:
		return events
	case n.Join != nil:
		return changes
	}
	return upserts
}

func (n *node) build() {
	for _, parent := range n.parents {
		n.depth = max(n.depth, parent.depth)
	}
	if n.with != nil {
		n.depth = max(n.depth, n.with.depth)
	}
	if n.Source != nil {
		n.source = newSource(n)
		n.e.sources[n.Source.Topic] = append(n.e.sources[n.Source.Topic], n.source)
	}
	n.first = n.firstStep()
	n.steps = newSteps(n)
	if n.Table {
		n.table = newTable(n)
		n.sink = n.tableSink()
	}
}

func (n *node) firstStep() operator {
	switch {
	case n.Explode != "":
		return newExplode(n)
	case n.Dedupe != nil:
		return newDedupe(n)
	case n.Over != nil:
		return newOver(n)
	case n.Match != nil:
		return newMatch(n)
	case n.Join == nil:
		return nil
	case joinsStreams(n.Node):
		return newStreamJoin(n)
	case n.input == events:
		return newLookup(n)
	case joinsByKey(n.Node):
		return newKeyJoin(n)
	}
	return newForeignJoin(n)
}

// joinsByKey reports whether each left row meets just the right row with its own key.
func joinsByKey(n *plan.Node) bool {
	if len(n.From) > 1 || len(n.From) == 1 && n.From[0].Window().Kind != window.None {
		return false
	}
	return n.Join.By == nil
}

func (n *node) tableSink() operator {
	switch {
	case n.Process != nil:
		return newProcessor(n)
	case n.Group != nil && n.input == changes:
		return newRegroup(n)
	case n.Group != nil:
		return newAggregate(n)
	case n.input == changes && n.Key != nil:
		return newRekey(n)
	}
	return newLatest(n)
}
