package edit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/plan"
)

// Action is what an edit does with a node.
type Action string

// The actions.
const (
	Keep     Action = "keep"
	Add      Action = "add"
	Backfill Action = "backfill"
	Rebuild  Action = "rebuild"
	Rename   Action = "rename"
	Drop     Action = "drop"
	Refuse   Action = "refuse"
)

// Unchanged is the Reason for keeping a node that is not known to differ.
const Unchanged = "unchanged"

// Change is an edit's effect on one node.
type Change struct {
	Node   string
	Action Action
	Reason string
	// Warnings say where results will not be what the file alone suggests.
	Warnings []string
	// Fix is the line that would make a refused change acceptable.
	Fix string

	node  *plan.Node // in the next plan; nil if it is gone
	old   string     // the identity whose place it takes, or ""
	id    string     // once the edit has taken effect
	start Start
}

func (c *Change) computed() bool { return c.Action == Backfill || c.Action == Rebuild }

// Error says that the stored state is incompatible with a plan.
type Error struct{ Refused []*Change }

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString("the stored state is incompatible with this pipeline: ")
	for _, c := range e.Refused {
		text.WriteString(c.Reason + ". ")
		switch {
		case c.Fix == "":
		case c.node == nil:
			fmt.Fprintf(&text, "To delete its state, add `%s` at the top level; if it was renamed, add `was: %s` to the new node. ", c.Fix, c.Node)
		default:
			fmt.Fprintf(&text, "To recompute it from the sources, add `%s` to %s. ", c.Fix, c.Node)
		}
	}
	return text.String() + "Or undo the change, or start over with `edge reset`"
}

// A diff compares the next plan with the settled nodes.
type diff struct {
	ledger  *Ledger
	next    *plan.Plan
	former  map[string]*plan.Node // by identity; nil if that plan can't be run
	order   []*plan.Node          // the same nodes, each after its inputs
	changes []*Change             // by the index of next's nodes, and then those that go
	final   *plan.Plan            // next, as it runs once the edit has taken effect
	number  int64                 // of the edit
}

func compare(l *Ledger, former, next *plan.Plan, number int64) *diff {
	d := &diff{ledger: l, next: next, number: number}
	d.bindFormer(former)
	left := l.named(settled)
	firstRun := len(left) == 0
	for _, n := range next.Nodes {
		d.changes = append(d.changes, &Change{Node: n.Name, node: n})
	}
	d.match(left)
	for _, c := range d.changes {
		if c.old != "" {
			d.judgeKnown(c)
		} else {
			d.judgeNew(c, firstRun)
		}
	}
	d.bindNext()
	for i, n := range d.final.Nodes {
		if c := d.changes[i]; c.old != "" && c.Action != Rebuild {
			d.judgeKept(c, n)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		d.changes = append(d.changes, d.judgeGone(name, left[name]))
	}
	return d
}

func (d *diff) bindNext() {
	d.final = d.next.Bind(func(n *plan.Node) string { return d.changes[n.Index].id })
}

// bindFormer takes up the plan that the settled nodes ran, if that is what it is.
func (d *diff) bindFormer(former *plan.Plan) {
	ids := d.ledger.named(settled)
	if former == nil || len(former.Nodes) != len(ids) {
		return
	}
	byID := map[string]*plan.Node{}
	bound := former.Bind(func(n *plan.Node) string { return ids[n.Name] })
	for _, n := range bound.Nodes {
		if e := d.ledger.Nodes[n.ID]; e == nil || n.Revision > max(e.Revision, 1) || !maps.Equal(e.Shape, n.Shape()) {
			return
		}
		byID[n.ID] = n
	}
	d.former, d.order = byID, bound.Nodes
}

// match finds each node's stored one, and takes it out of left. Renames choose first,
// so that a name can be handed on, or two can be swapped.
func (d *diff) match(left map[string]string) {
	stored := maps.Clone(left)
	take := func(c *Change, name string) {
		c.old = left[name]
		delete(left, name)
	}
	for _, c := range d.changes {
		own := d.ledger.Nodes[stored[c.Node]]
		if c.node.Was != "" && (own == nil || own.Was != c.node.Was) {
			take(c, c.node.Was)
		}
	}
	for _, c := range d.changes {
		own := d.ledger.Nodes[left[c.Node]]
		switch {
		case c.old != "" || own == nil:
		case slices.Contains(d.next.Dropped, c.Node) && !own.Reborn:
		case c.node.Table && len(own.Shape) == 0: // a stream of that name has no rows to give
		default:
			take(c, c.Node)
		}
	}
}

// inputs returns the changes of the given nodes of the next plan.
func (d *diff) inputs(nodes ...*plan.Node) (changes []*Change) {
	for _, n := range nodes {
		if n != nil {
			changes = append(changes, d.changes[n.Index])
		}
	}
	return changes
}

func (d *diff) allInputs(n *plan.Node) []*Change {
	return append(d.inputs(n.From...), d.inputs(n.With)...)
}

func find(changes []*Change, wanted func(*Change) bool) *Change {
	if i := slices.IndexFunc(changes, wanted); i >= 0 {
		return changes[i]
	}
	return nil
}

func (d *diff) shadowID(name string) string { return fmt.Sprintf("%s%s%d", name, shadowMark, d.number) }

func (d *diff) judgeKnown(c *Change) {
	e := d.ledger.Nodes[c.old]
	rebuilt := find(d.allInputs(c.node), func(in *Change) bool { return in.Action == Rebuild })
	switch name := nameOf(c.old, e); {
	case c.node.Revision > max(e.Revision, 1):
		c.Action, c.Reason = Rebuild, fmt.Sprintf("its revision rises from %d to %d", max(e.Revision, 1), c.node.Revision)
	case rebuilt != nil:
		c.Action, c.Reason = Rebuild, fmt.Sprintf("it reads %s, which is rebuilt", rebuilt.Node)
	case name != c.Node:
		c.Action, c.Reason, c.id = Rename, "it keeps the state of "+name, c.old
	default:
		c.Action, c.Reason, c.id = Keep, Unchanged, c.old
	}
	if c.Action != Rebuild {
		return
	}
	if d.sendsAtOtherTimes(c) {
		c.Warnings = append(c.Warnings, "it holds records back by other steps or times than before, so those held at the switch may be skipped or sent again: give it another `to` topic to tell the two versions apart")
	}
	c.id, c.start = d.shadowID(c.Node), startOf(c.node.Backfill)
	if c.start.From == "" {
		c.start = e.Start
	}
	if c.start.From == "" {
		c.start.From = First
	}
}

func nameOf(id string, e *Entry) string {
	if e.Name != "" {
		return e.Name
	}
	return id
}

func startOf(s *plan.Start) Start {
	switch {
	case s == nil:
		return Start{}
	case s.Time != nil:
		return Start{AtTime, *s.Time}
	case s.Latest:
		return Start{From: Latest}
	}
	return Start{From: Earliest}
}

func (d *diff) judgeNew(c *Change, firstRun bool) {
	n := c.node
	from := d.inputs(n.From...)
	history := find(from, func(in *Change) bool { return in.Action == Backfill && in.start.From != "" })
	hasRows := func(in *Change) bool { return in.old != "" || in.computed() }
	var followed *Change
	if n.Follows() {
		followed = find(from, hasRows)
	}
	if followed == nil && n.TakesRows() {
		followed = find(d.inputs(n.With), func(in *Change) bool { return in.computed() || hasRows(in) && joinsOuter(n) })
	}
	if n.Was != "" && !firstRun {
		c.Warnings = append(c.Warnings, fmt.Sprintf("`was: %s` names no node whose state it could keep", n.Was))
	}
	c.Action, c.id, c.start = Backfill, d.shadowID(c.Node), startOf(n.Backfill)
	switch {
	case n.Follows() && followed != nil:
		c.Reason = "it starts with the rows of " + followed.Node
	case n.Backfill != nil && (!firstRun || !startsAt(n, c.start)):
		c.Reason = "it is computed from what the sources hold"
	case history != nil:
		c.Reason, c.start = fmt.Sprintf("it reads %s, which is backfilled", history.Node), history.start
	case followed != nil:
		c.Reason = "it starts with the rows of " + followed.Node
	default:
		c.Action, c.Reason, c.id = Add, "it is new", d.plainID(n)
		if !firstRun && d.readsOld(n) {
			c.Warnings = append(c.Warnings, "it starts at the current offsets: add `backfill: true` to compute it from history")
		}
	}
}

// plainID returns the identity of a new node that starts empty. It keeps the one
// that it got from an edit that is still pending, if its rows fit.
func (d *diff) plainID(n *plan.Node) string {
	id, ok := d.ledger.named(early)[n.Name]
	if ok {
		bound := n.Clone(id, func(in *plan.Node) *plan.Node {
			return in.Clone(d.changes[in.Index].id, func(same *plan.Node) *plan.Node { return same })
		})
		if refused, _, _ := d.ledger.Nodes[id].compare(n.Name, bound.Shape()); refused == nil {
			return id
		}
	}
	return d.ledger.freeID(n.Name)
}

// readsOld reports whether some records that n would have counted have been read already.
func (d *diff) readsOld(n *plan.Node) bool {
	if n.Source == nil {
		return find(d.inputs(n.From...), func(in *Change) bool { return in.old != "" || d.readsOld(in.node) }) != nil
	}
	return d.wasRead(n.Source.Topic)
}

func (d *diff) wasRead(topic string) bool {
	for _, e := range d.ledger.Nodes {
		if e.Stage == settled && slices.Contains(e.Topics, topic) {
			return true
		}
	}
	return false
}

// startsAt reports whether a first run reads all of n's history from start anyway.
func startsAt(n *plan.Node, start Start) bool {
	if n.Source != nil && startOf(&n.Source.Start) != start || n.NeedsHistory() && !startsAt(n.With, start) {
		return false
	}
	return !slices.ContainsFunc(n.From, func(in *plan.Node) bool { return !startsAt(in, start) })
}

func joinsOuter(n *plan.Node) bool {
	join := plan.StepOf[*plan.Join](n)
	return join != nil && join.Type == plan.Outer
}

// judgeKept checks that a node's rows fit n, its new definition.
func (d *diff) judgeKept(c *Change, n *plan.Node) {
	e := d.ledger.Nodes[c.old]
	raise := fmt.Sprintf("revision: %d", max(e.Revision, 1)+1)
	refused, gained, _ := e.compare(c.Node, n.Shape())
	if pending := d.ledger.Edit; pending != nil && slices.Contains(pending.Missed, c.old) {
		refused = append(refused, c.Node+" missed records that were in flight when it stopped for an edit")
	}
	if why := d.uncopiable(c); why != "" {
		refused = append(refused, why)
	}
	if refused != nil {
		c.Action, c.Reason, c.Fix = Refuse, strings.Join(refused, "; "), raise
		return
	}
	warn := func(format string, args ...any) {
		c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...)+": add `"+raise+"` to recompute it")
	}
	if d.edited(c) && c.Action == Keep {
		c.Reason = "edited; its state is compatible"
	}
	if len(gained) > 0 {
		warn("%s will count only from now on", strings.Join(gained, ", "))
	}
	if cause := d.computedOtherwise(c, map[*Change]bool{}); cause != nil && n.Table {
		warn("its rows stay as they were computed before the edit of %s", cause.Node)
	}
	if start := startOf(n.Backfill); start.From != "" && start != e.Start {
		warn("`backfill` does nothing on a node that exists")
	}
}

// edited reports whether a kept node is known to have had another definition.
func (d *diff) edited(c *Change) bool {
	old := d.former[c.old]
	return old != nil && !slices.Equal(old.Definition(), d.final.Nodes[c.node.Index].Definition())
}

// computedOtherwise returns c, or a node before it, if the edit changes what that makes of a record.
func (d *diff) computedOtherwise(c *Change, seen map[*Change]bool) *Change {
	old := d.former[c.old]
	if old == nil || seen[c] {
		return nil
	}
	seen[c] = true
	if !slices.Equal(effect(old), effect(d.final.Nodes[c.node.Index])) {
		return c
	}
	for _, in := range d.allInputs(c.node) {
		if cause := d.computedOtherwise(in, seen); cause != nil {
			return cause
		}
	}
	return nil
}

// effect is the part of a definition that decides which records count, and as what.
func effect(n *plan.Node) []plan.Line {
	return slices.DeleteFunc(n.Definition(), func(l plan.Line) bool {
		return slices.Contains([]string{"to", "emit", "retain", "grace", "aggregate", "index"}, l.Label)
	})
}

func (d *diff) judgeGone(name, id string) *Change {
	c := &Change{Node: name, Action: Drop, Reason: "it is listed in `dropped`", old: id}
	switch {
	case len(d.ledger.Nodes[id].Shape) == 0:
		c.Reason = "it was removed, and has no state"
	case !slices.Contains(d.next.Dropped, name):
		c.Action, c.Reason = Refuse, name+" has state, and was removed"
		c.Fix = "dropped: [" + strings.Join(append(slices.Clone(d.next.Dropped), name), ", ") + "]"
	}
	return c
}

func (d *diff) refusal() error {
	refused := slices.DeleteFunc(slices.Clone(d.changes), func(c *Change) bool { return c.Action != Refuse })
	if len(refused) == 0 {
		return nil
	}
	return &Error{refused}
}
