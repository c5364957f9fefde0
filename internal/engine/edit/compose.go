package edit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/edge/edge/internal/plan"
)

// Part says what a node of the shadow is for.
type Part struct {
	// Change is that of the node that is being computed, or nil for a private copy.
	Change *Change
	// Replaces is the identity of the node that it rebuilds, or "".
	Replaces string
	// Settled is the identity of its settled version, or "". InStep says that it follows that one's watermarks.
	Settled string
	InStep  bool
	// Seeds are the live tables whose existing rows it has to be given.
	Seeds []*plan.Node
	// Derived says that all its rows come from tables that are live or are rebuilt
	// themselves, so that it needs no history of its own.
	Derived bool
	// Twin is a live node that reads the same topic by the same clock, or nil.
	Twin *plan.Node
}

// Feed is one more reading of the topics of some source nodes.
type Feed struct {
	// Suffix follows a topic's name wherever this reading is meant.
	Suffix string
	Start  Start
}

// A composer makes the one graph that runs while an edit is pending.
type composer struct {
	*diff
	nodes []*plan.Node
	byID  map[string]*plan.Node
	parts map[string]*Part
	feeds []Feed
	live  map[*Change]*plan.Node // the version that runs outside the shadow
	// frozen says that some settled nodes can't run until the edit takes effect.
	frozen bool
}

func (d *diff) compose() *composer {
	g := &composer{diff: d, byID: map[string]*plan.Node{}, parts: map[string]*Part{}, live: map[*Change]*plan.Node{}}
	for _, n := range d.order {
		g.add(n.Clone(n.ID, func(in *plan.Node) *plan.Node { return g.byID[in.ID] }))
	}
	unedited := map[*Change]bool{} // it runs now as the next plan says, and so does all before it
	for _, c := range d.changes[:len(d.next.Nodes)] {
		fits := !c.computed() && find(d.allInputs(c.node), func(in *Change) bool { return !unedited[in] }) == nil
		switch {
		case d.former != nil && c.old != "":
			g.live[c], fits = g.byID[c.old], fits && !d.edited(c)
		case fits:
			g.live[c] = g.add(c.node.Clone(c.id, func(in *plan.Node) *plan.Node { return g.live[d.changes[in.Index]] }))
		case c.old != "":
			g.frozen = true
			g.standIn(c)
		}
		unedited[c] = fits
	}
	for _, c := range d.changes {
		if c.computed() && d.number != 0 {
			g.target(c)
		}
	}
	g.frozen = g.frozen || d.former == nil && d.number == 0 && find(d.changes, d.dropsState) != nil
	d.bindNext()
	return g
}

// standIn runs a node's new definition on its old state, if that fits, until the cut at
// which the shadow begins. No source is read meanwhile, but what was between partitions
// arrives, so the old version has sent all that it owes when it stops.
func (g *composer) standIn(c *Change) {
	complete := true
	n := c.node.Clone(c.old, func(in *plan.Node) *plan.Node {
		running := g.byID[g.changes[in.Index].old]
		complete = complete && running != nil
		return running
	})
	if g.number == 0 && complete && maps.Equal(n.Shape(), g.ledger.Nodes[c.old].Shape) {
		g.add(n)
	}
}

func (g *composer) add(n *plan.Node) *plan.Node {
	g.nodes, g.byID[n.ID] = append(g.nodes, n), n
	return n
}

// target returns the shadow's node that is to stay.
func (g *composer) target(c *Change) *plan.Node {
	if n := g.byID[c.id]; n != nil {
		return n
	}
	return g.shade(c, c.id, c.start, &Part{Change: c, Replaces: c.old})
}

// history returns a node that gives all that c's has given since start.
func (g *composer) history(c *Change, start Start) *plan.Node {
	switch {
	case start.From == "":
		return g.current(c)
	case c.computed() && c.start == start && !c.node.Follows():
		return g.target(c)
	}
	id := g.shadowID(c.Node) + "/" + fmt.Sprint(g.feed(start))
	if n := g.byID[id]; n != nil {
		return n
	}
	return g.shade(c, id, start, &Part{})
}

// current returns a node that has, or will have, the rows of c's.
func (g *composer) current(c *Change) *plan.Node {
	switch {
	case c.computed():
		return g.target(c)
	case g.live[c] != nil:
		return g.live[c]
	case c.old == "": // it would have begun with the edit, and is needed sooner
		c.id = g.shadowID(c.Node)
		return g.target(c)
	}
	return g.history(c, Start{From: First}) // its own can't run
}

// shade adds a version of c's node to the shadow, after its inputs.
func (g *composer) shade(c *Change, id string, start Start, part *Part) *plan.Node {
	own := c.node
	// A table that stays takes its rows from tables that stay. A copy is there to
	// repeat each change, which only other copies can tell it.
	takesRows := own.TakesRows() && part.Change != nil && (start.From == "" || !own.CountsExpired())
	input := func(in *plan.Node, rows bool) *plan.Node {
		if rows {
			return g.current(g.changes[in.Index])
		}
		return g.history(g.changes[in.Index], start)
	}
	n := own.Clone(id, func(in *plan.Node) *plan.Node { return in })
	for i, in := range own.From {
		n.From[i] = input(in, takesRows)
	}
	if own.With != nil {
		n.With = input(own.With, own.TakesRows() && part.Change != nil || own.LooksUp())
	}
	if n.Source != nil && start.From != "" {
		source := *n.Source
		source.Feed = g.feeds[g.feed(start)].Suffix
		n.Source, part.Twin = &source, g.twinOf(n)
	}
	if part.Change == nil || part.Replaces != "" {
		n.To = nil // the live version writes it
	}
	if part.Change == nil {
		n.Original = c.id
	}
	if takesRows {
		seeds := slices.Clone(n.From)
		if joinsOuter(n) {
			seeds = append(seeds, n.With)
		}
		part.Seeds = slices.DeleteFunc(seeds, func(in *plan.Node) bool { return g.parts[in.ID] != nil })
	}
	part.Derived = own.Follows() && !slices.ContainsFunc(n.From, func(in *plan.Node) bool {
		from := g.parts[in.ID]
		return from != nil && (from.Change == nil || from.Change.Action != Rebuild)
	})
	part.Settled, part.InStep = c.old, g.inStep(c, part.Change == nil)
	g.parts[id] = part
	return g.add(n)
}

// feed returns the index of the one that begins at start.
func (g *composer) feed(start Start) int {
	i := slices.IndexFunc(g.feeds, func(f Feed) bool { return f.Start == start })
	if i < 0 {
		i = len(g.feeds)
		g.feeds = append(g.feeds, Feed{fmt.Sprintf("%s%d/%d", FeedMark, g.number, i), start})
	}
	return i
}

// FeedMark begins a feed's suffix. No topic's name has it.
const FeedMark = "@"

func (g *composer) twinOf(n *plan.Node) *plan.Node {
	reading := func(n *plan.Node) []plan.Line {
		return slices.DeleteFunc(n.Definition(), func(l plan.Line) bool { return l.Label != "topic" && l.Label != "time" })
	}
	var twin *plan.Node
	for _, live := range g.nodes {
		same := live.Source != nil && g.parts[live.ID] == nil && slices.Equal(reading(live), reading(n))
		if same && (twin == nil || live.Name == n.Name) {
			twin = live
		}
	}
	return twin
}

// digest is the same for two shadows that compute the same from the same live nodes.
func (g *composer) digest() string {
	sum := sha256.New()
	for _, n := range g.nodes {
		if part := g.parts[n.ID]; part != nil {
			fmt.Fprintf(sum, "%q %q %d %q\n", n.ID, part.Replaces, n.Revision, n.Definition())
		}
	}
	fmt.Fprint(sum, g.feeds)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// served returns the plan that queries see: the next one's names, each on the rows
// that are right for it now.
func (g *composer) served(whole *plan.Plan) *plan.Plan {
	var nodes []*plan.Node
	for i, final := range g.final.Nodes {
		n := *final
		if live := g.live[g.changes[i]]; live != nil {
			n, n.Name = *live, final.Name
		} else {
			n.Filling = true
		}
		nodes = append(nodes, &n)
	}
	return whole.Showing(nodes)
}
