package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Edit holds a node's keys that say how to get from the stored state to this plan.
// They have no bearing on what it computes.
type Edit struct {
	Backfill *Start // where a new node's history begins, or nil for none
	Revision int
	Was      string
}

func (d *draft) edit() {
	s := d.spec
	d.Revision, d.Was = s.Revision, s.Was
	if s.Revision < 0 {
		d.badValue(d.at.key("revision"), "`revision` must be 1 or more").mend("A node without one has revision 1. Write `revision: 2` to recompute it.")
	}
	other := slices.IndexFunc(d.drafts, func(other *draft) bool { return other != d && other.Was == s.Was })
	switch {
	case s.Was == "":
	case !nodeName.MatchString(s.Was) || s.Was == d.Name:
		d.badValue(d.at.key("was"), "`%s` can't be an earlier name of `%s`", s.Was, d.Name).mend("Give the name under which its state is stored, or remove `was`.")
	case other >= 0:
		d.badValue(d.at.key("was"), "%s has `was: %s` too", d.drafts[other].title(), s.Was).mend("Only one node can keep that state. Give the other `backfill: true`.")
	}
	switch strings.ToLower(s.Backfill) {
	case "", "false":
	case "true":
		d.Backfill = &Start{}
	default:
		if at, ok := startTime(s.Backfill, time.UTC); ok {
			d.Backfill = &Start{Time: &at}
		} else {
			d.badValue(d.at.key("backfill"), "`%s` is neither `true` nor a time", s.Backfill).mend("Write `true` for all that the sources hold, or a time such as 2026-01-31T00:00:00Z.")
		}
	}
}

func (c *compiler) dropped(names []string) {
	for i, name := range names {
		if !nodeName.MatchString(name) {
			c.badValue(path("dropped").item(i), "`%s` can't name a stream or table", name).mend("List the names of nodes whose state is to be deleted.")
		}
	}
	c.plan.Dropped = names
}

func (e Edit) editLines() (lines []Line) {
	if e.Backfill != nil {
		lines = append(lines, Line{"backfill", "when it is new, from " + e.Backfill.String()})
	}
	if e.Revision > 1 {
		lines = append(lines, Line{"revision", strconv.Itoa(e.Revision)})
	}
	if e.Was != "" {
		lines = append(lines, Line{"was", e.Was})
	}
	return lines
}

// editText is the part of a fingerprint that the keys of an edit make: nothing, without them.
func (p *Plan) editText() (text []byte) {
	for _, n := range p.Nodes {
		if lines := n.editLines(); lines != nil {
			text = fmt.Appendf(text, "%q %q\n", n.Name, lines)
		}
	}
	if len(p.Dropped) > 0 {
		text = fmt.Appendf(text, "%q\n", slices.Sorted(slices.Values(p.Dropped)))
	}
	return text
}

// Lineage is the identity by which other nodes' rows and messages refer to n. That of
// a copy is its original's, as what they have kept must stay true when it has gone.
func (n *Node) Lineage() string { return cmp.Or(n.Original, n.ID) }

// Definition is the same for two nodes that compute the same from the same identities.
func (n *Node) Definition() []Line { return stored.all(n) }

// Showing returns a plan that has only the given nodes, for those who query p. Their
// inputs need not be among them, so it can't be run.
func (p *Plan) Showing(nodes []*Node) *Plan {
	shown := Assemble(p, nodes)
	shown.whole = p
	return shown
}

// Whole returns the plan that runs behind p, which is p unless it came from Showing.
func (p *Plan) Whole() *Plan {
	if p.whole != nil {
		return p.whole
	}
	return p
}
