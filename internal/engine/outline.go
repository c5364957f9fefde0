package engine

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// An outline is what a node's steps say of themselves. Only transform is never zero.
type outline struct {
	*plan.Node
	first, transform, last op.Step
}

func outlineOf(n *plan.Node) outline {
	o := outline{Node: n}
	place := &o.first
	for _, step := range n.Steps {
		if _, ok := step.(*plan.Transform); ok {
			o.transform, place = declare(n, step), &o.last
		} else {
			*place = declare(n, step)
		}
	}
	if n.Source != nil {
		o.transform.Gives = append(o.transform.Gives, op.Need{}.Reading(n.Source.Records).Fields...)
	}
	return o
}

func (o outline) private() []op.Private {
	return slices.Concat(debeziumTables(o.Node), o.first.Tables, timersOf(o.Node), havingTables(o.Node), o.last.Tables)
}

func (o outline) shuffles() []op.Shuffle { return slices.Concat(o.first.Shuffles, o.last.Shuffles) }

// partName names a node's private table or exchange, in all that is stored.
func partName(n *plan.Node, role string) string { return n.ID + "." + role }

// Tables lists the tables that a plan's partitions hold. Those that it shows have their names.
func Tables(p *plan.Plan) (tables []state.Table) {
	shown, nodes := map[string]string{}, slices.Clip(p.Whole().Nodes)
	for _, n := range p.Nodes {
		shown[n.ID] = n.Name
		if n.Filling && !slices.ContainsFunc(nodes, func(running *plan.Node) bool { return running.ID == n.ID }) {
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		if kind := n.Window().Kind; n.Table {
			t := state.Table{Name: n.ID, Fields: n.StoredFields(), Index: n.Indexed, Windowed: kind != window.None, Unaligned: n.Window().Ragged() || kind == window.Sliding}
			if name, ok := shown[n.ID]; name != n.ID {
				t.View, t.Hidden = name, !ok
			}
			tables = append(tables, t)
		}
		for _, t := range outlineOf(n).private() {
			tables = append(tables, state.Table{Name: partName(n, t.Role), Hidden: true})
		}
	}
	return tables
}

// depths returns, by node, the most shuffles between the sources and its output.
func depths(p *plan.Plan) []int {
	depths := make([]int, len(p.Nodes))
	for i, n := range p.Nodes {
		for _, in := range n.Inputs() {
			depths[i] = max(depths[i], depths[in.Index])
		}
		depths[i] += len(outlineOf(n).shuffles())
	}
	return depths
}

// Stages is the most shuffles that lie between a source record and its last
// effect: how many times to wait for the inboxes until all is reflected.
func Stages(p *plan.Plan) int {
	p = p.Whole()
	most := slices.Max(append(depths(p), 0))
	// A partition that reads nothing of a topic first has to hear its clock.
	for _, n := range p.Nodes {
		if o := outlineOf(n); n.Final || n.HasRetain || o.first.Waits || o.last.Waits {
			return most + 1
		}
	}
	return most
}

// Describe writes what `edge check` says of a plan.
func Describe(w io.Writer, p *plan.Plan) { p.Describe(w, Account) }

// Account tells people what a node does, repartitions and keeps.
func Account(n *plan.Node) []plan.Line {
	o, lines := outlineOf(n), n.Lines()
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, plan.Line{Label: label, Text: text})
		}
	}
	for _, s := range o.shuffles() {
		add("repartition", s.Why)
	}
	if n.Table {
		add("state", o.first.Keeps)
		add("state", rowsKept(n))
	} else {
		add("state", cmp.Or(o.first.Keeps, "none"))
	}
	return lines
}

func rowsKept(n *plan.Node) string {
	rows, since := "a row per key", "its last change"
	if n.Window().Kind != window.None {
		rows, since = "a row per key and window", "the window closes"
	} else if n.Group != nil && len(n.Group.By) == 0 {
		rows = "one row"
	}
	switch {
	case n.HasRetain:
		return rows + ", until " + eventtime.FormatDuration(n.Retain) + " after " + since
	case n.CountsExpired():
		return rows + ", for ever"
	case n.Follows():
		var names []string
		for _, in := range n.From {
			names = append(names, in.Name)
		}
		slices.Sort(names)
		return rows + ", as long as its rows are in " + strings.Join(names, " or ")
	case n.TakesRows():
		return rows + ", until the topic deletes it"
	}
	return rows + ", for ever"
}
