package plan

import (
	"slices"
	"strings"
)

// Clone returns a copy of n with another identity, which reads what input gives
// for each node that n reads or joins.
func (n *Node) Clone(id string, input func(*Node) *Node) *Node {
	clone := *n
	clone.ID, clone.From = id, nil
	for _, in := range n.From {
		clone.From = append(clone.From, input(in))
	}
	if n.With != nil {
		clone.With = input(n.With)
	}
	return &clone
}

// Assemble returns a plan like another, made of clones that it numbers. Each must
// come after its inputs and have an ID of its own; names may repeat.
func Assemble(like *Plan, nodes []*Node) *Plan {
	for i, n := range nodes {
		n.Index = i
	}
	p := *like
	p.Nodes = nodes
	return &p
}

// Bind returns p with the identities that id gives its nodes.
func (p *Plan) Bind(id func(*Node) string) *Plan {
	var nodes []*Node
	for _, n := range p.Nodes {
		nodes = append(nodes, n.Clone(id(n), func(in *Node) *Node { return nodes[in.Index] }))
	}
	return Assemble(p, nodes)
}

// order returns the drafts, each after its inputs, and reports cycles. It goes by name and not by
// the file, so that plans with one fingerprint give each node the same Index.
func (c *compiler) order() (ordered []*draft) {
	var trail []*draft
	done := map[*draft]bool{}
	var visit func(d *draft)
	visit = func(d *draft) {
		if done[d] {
			return
		}
		if i := slices.Index(trail, d); i >= 0 {
			c.cycle(trail[i:])
			return
		}
		trail = append(trail, d)
		for _, in := range d.Inputs() {
			input := c.byName[in.Name]
			visit(input)
			d.broken = d.broken || input.broken
		}
		trail = trail[:len(trail)-1]
		done[d] = true
		ordered = append(ordered, d)
	}
	byName := func(a, b *draft) int { return strings.Compare(a.Name, b.Name) }
	for _, d := range slices.SortedStableFunc(slices.Values(c.drafts), byName) {
		visit(d)
	}
	return ordered
}

// cycle reports nodes of which each reads the next, and the last the first.
func (c *compiler) cycle(nodes []*draft) {
	last := nodes[len(nodes)-1]
	names := []string{last.Name}
	for _, d := range nodes {
		d.broken = true
		names = append(names, d.Name)
	}
	p := last.at.key("join").key("with")
	if i := slices.Index(last.spec.From, nodes[0].Name); i >= 0 {
		p = last.at.key("from").item(i)
	}
	c.badValue(p, "a cycle: %s", strings.Join(names, " reads ")).mend("No node can depend on its own result. Read an earlier node here.")
}

// inputColumns returns the fields of all that n reads, or nil if only the data tells them.
func (n *Node) inputColumns() (all []string) {
	for _, in := range n.From {
		if in.columns == nil {
			return nil
		}
		all = with(all, in.columns...)
	}
	return all
}

// inherit gives a node what follows from its inputs, which have had their turn.
func (d *draft) inherit() {
	d.columns = d.inputColumns()
	for _, step := range d.Steps {
		d.columns = step.fields(d.columns)
		if step == &d.Transform {
			d.selected = d.columns
		}
	}
	if d.windowed() {
		d.columns = plus(d.columns, windowStart, windowEnd)
	}
	if d.HasGrace {
		return
	}
	inputs := d.From
	// A join `as_of` takes the table's grace only for want of another.
	timeless := !slices.ContainsFunc(d.From, func(in *Node) bool { return in.HasGrace })
	if d.NeedsHistory() && (!d.With.Table || timeless) {
		inputs = d.Inputs()
	}
	for _, in := range inputs {
		if in.HasGrace {
			d.Grace, d.HasGrace = max(d.Grace, in.Grace), true
		}
	}
}

// topics checks the names of topics, and how the nodes share them.
func (c *compiler) topics() {
	c.sparePatterns()
	readers := map[string]*draft{}
	for _, d := range c.drafts {
		if d.Source == nil {
			continue
		}
		if !d.Source.IsPattern() {
			c.topic(d.at.key("topic"), d.Source.Topic)
		}
		first := readers[d.Source.Topic]
		if first == nil {
			readers[d.Source.Topic] = d
		} else if first.Source.Start.String() != d.Source.Start.String() && !c.file.unread[d.at] && !c.file.unread[first.at] {
			c.badKey(d.at.key("start"), "`%s` starts the topic `%s` at %s, and `%s` at %s", d.Name, d.Source.Topic, d.Source.Start, first.Name, first.Source.Start).
				mend("A topic is read once for all its nodes: give them the same `start`.")
		}
	}
	for _, d := range c.drafts {
		if d.To == nil {
			continue
		}
		p := d.at.key("to").key("topic")
		c.topic(p, d.To.Topic)
		if reader := readers[d.To.Topic]; reader != nil {
			c.badValue(p, "the pipeline would read its own output: `%s` is the topic of %s", d.To.Topic, reader.title()).
				mend("Write to another topic. To use this node's results, read it with `from: %s`.", d.Name)
		} else if d.To.Topic == "__consumer_offsets" || d.To.Topic == "__transaction_state" {
			c.badValue(p, "`%s` is Kafka's own topic", d.To.Topic).mend("Write to another.")
		}
	}
}

func (c *compiler) topic(p path, name string) {
	switch {
	case !topicName.MatchString(name) || len(name) > maxTopic || name == "." || name == "..":
		c.badValue(p, "`%s` can't name a Kafka topic", name).
			mend("Name one topic, with up to %d of A-Z, a-z, 0-9, `.`, `_` and `-`. A variable is written ${VAR}.", maxTopic)
	case name == c.plan.Changelog() || name == c.plan.Shuffle() || name == c.plan.Rejected():
		c.badValue(p, "`%s` is one of this pipeline's internal topics", name).mend("Use another topic, or rename the pipeline.")
	}
}
