package plan

import (
	"slices"
	"strconv"

	"github.com/edge/edge/internal/plan/process"
)

// This file holds what only a Go program can put in a Spec.

// Spec returns what the plan was compiled from, for adding nodes. The nodes
// that it has must not be modified.
func (p *Plan) Spec() Spec {
	s := p.spec
	s.Streams, s.Tables, s.file = slices.Clip(s.Streams), slices.Clip(s.Tables), nil
	return s
}

// A Seal lets a public type carry a Plan to edge's other packages, and to
// nobody else: embedding one adds no exported name.
type Seal struct{ sealed *Plan }

// Sealed is a type that embeds a Seal.
type Sealed interface{ unseal() *Plan }

// Seal returns p under seal.
func (p *Plan) Seal() Seal { return Seal{p} }

func (s Seal) unseal() *Plan { return s.sealed }

// Unseal returns the plan that s carries.
func Unseal(s Sealed) *Plan { return s.unseal() }

func (d *draft) goSteps() {
	s := d.spec
	d.Emitted = s.Emitted
	if s.Map != nil && len(s.Select) > 0 {
		d.badKey(d.at.key("map"), "a Map and `select` can't share a node, as each makes the whole value").mend("Move one to a second node that reads this one.")
	}
	if s.Process == nil {
		return
	}
	d.Process = &Processor{s.Process}
	p := d.at.key("process")
	switch keys := given(option{"group_by", len(s.GroupBy) > 0}, option{"window", s.Window != nil},
		option{"aggregate", len(s.Aggregate) > 0}, option{"global", s.Global}); {
	case !d.Table:
		d.badKey(p, "a Processor's state is a table, and `%s` is a stream", d.Name).mend("Make it a table. A stream gets its records with EmittedBy.")
		d.broken = true
	case len(keys) > 0:
		d.badKey(d.at.key(keys[0]), "a table with a Processor can't have `%s`", keys[0]).mend("Move it to a table that reads this one, or reads what it emits.")
		d.broken = true
	case s.Retain != "":
		d.badKey(d.at.key("retain"), "`retain` would take a Processor's state at a moment that differs from run to run").mend("Set a timer, and call Delete when it fires.")
	}
}

func (d *draft) checkEmitted() {
	switch p := d.at.key("from"); {
	case !d.Emitted:
	case d.Table:
		d.badKey(p, "a Processor emits records, and `%s` is a table", d.Name).mend("Read them in a stream, and make this table from that.")
	case d.From[0].Process == nil:
		d.badKey(p, "%s has no Processor, so it emits nothing", d.From[0].title()).mend("Read it with From.")
	}
}

// Processor is the step in which a Go program's handlers write a table's rows.
type Processor struct{ *process.Processor }

func (*Processor) check(d *draft) {
	switch p := d.at.key("process"); {
	case d.Follows():
		d.badKey(p, "a Processor takes records, and `%s` is derived from %s", d.Name, d.From[0].title()).mend("To process that table's changes, put a stream in between.")
	case d.Source != nil && d.Source.Debezium:
		d.badKey(p, "a Processor takes records, and `cdc` gives rows").mend("Read the topic in a table of its own, and process a stream from that.")
	case d.Process.EventTimers && !d.HasGrace:
		d.badKey(p, "a timer in event time needs a `grace`: without one there is no watermark to fire it").mend("Say how far out of order records can be, such as Grace(\"1m\").")
	}
}

// spell names the order too, which is part of the shape: without a grace, the
// records and timers that wait for the watermark would never come out.
func (p *Processor) spell(n *Node, _ spelling) []Line {
	order := "arrival"
	if n.HasGrace {
		order = "event time"
	}
	return []Line{{"processor", "go:" + strconv.Quote(p.Name) + " in order of " + order}}
}

func (p *Processor) shape(n *Node) []Line { return append(new(Latest).shape(n), p.spell(n, stored)...) }

func (*Processor) fields([]string) []string { return nil }
