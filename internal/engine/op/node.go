package op

import (
	"fmt"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A Node is a stream or a table in one partition.
type Node struct {
	*plan.Node
	*Batch
	Host
	*Graph
	Input  InputKind
	Needs  Needs
	Depth  int // shuffles between the sources and its last step
	Counts *Counts
	// Promised is how far its output had come at the end of the last batch, or
	// of this one once it has been ticked.
	Promised *Progress
	// Rows are a table's, and Shown those that queries and joins see: the same, but for `having`.
	Rows, Shown *Rows
	Joined      *Node // With
	Live        *Node // for a node of the shadow, its version that runs meanwhile, if any
	Histories   []History
}

// Host is what the engine does for a node's operators.
type Host interface {
	// Next takes a record on from the node's first step.
	Next(r *Record) error
	// Emit hands a record to the streams that read what the node's Processor emits.
	Emit(r *Record) error
	// Listen has f called with each record, or change to a row, that the node gives.
	Listen(f func(*Record) error)
	// Reject sends a record to the rejected topic, and counts it.
	Reject(r *Record, why Reason, message string)
	// Warn tells a person something, once.
	Warn(message string)

	// Private returns one of the Step's Tables.
	Private(role string) *Rows
	// Exchange opens one of its Shuffles. A delivered message is valid only during the call.
	Exchange(role string, deliver func(message string) error) Exchange
	// Watermark returns the one that the node's first step ("step") or its table ("table") keeps, or that
	// a join keeps of the table that it waits for ("joined").
	Watermark(part string) Watermark
	// Stall returns in or, while stalled, the last that it was given when not.
	Stall(in Progress, stalled bool) Progress

	// Write replaces old, which Rows has just returned; with no value it deletes
	// it. Cause gives the change's time and origin. Readers and outputs hear of it.
	Write(old state.Row, rowTime int64, value, private []byte, cause *Record) error
	// Show returns a row as a join sees it, or null for a deletion.
	Show(row state.Row) value.Value
	// TickTable ends the table's batch, once all writes that in vouches for are done.
	TickTable(in Progress) (Progress, error)
}

// A History hears of every write to a table of latest values, also of one that a later write has overtaken.
type History interface {
	// Written gives the row as it was, the Kafka timestamp of its last write as in
	// [Record.Stamp], and its new JSON, which is empty for a deletion.
	Written(old state.Row, stamp int64, r *Record, json []byte) error
	Erased(key string) error
}

// A Graph is what all nodes of an engine share.
type Graph struct {
	Nodes []*plan.Node
	// Slots holds the place of a field in every record's Fields. All are given
	// out before any record is made.
	Slots map[string]int
}

// InputKind says what a node's records mean.
type InputKind uint8

const (
	Events  InputKind = iota // facts; a null value is skipped
	Upserts                  // a table's topic: writes and deletions by key
	Changes                  // another table's rows: each replaces the last with its identity
)

// InputOf says what a node's records mean.
func InputOf(n *plan.Node) InputKind {
	switch {
	case !n.TakesRows():
		return Events
	case n.Follows() || n.With != nil:
		return Changes
	}
	return Upserts
}

// SpeaksFor reports whether this partition tells others of a row. Of a global
// table's copies, only the key's owner does.
func (n *Node) SpeaksFor(key string) bool {
	if !n.Global {
		return true
	}
	_, here := n.Owner(key)
	return here
}

// A Watermark is an operator's: it never falls, not even when `grace` is raised
// or removed. What closed windows were made of may be gone.
type Watermark struct {
	Node *Node
	Time *int64
	Lead *Lead // only in the shadow
}

// A Lead is the watermark of a node's settled version, and the clock that has moved it.
type Lead struct{ Time, Clock *int64 }

func (w Watermark) Get() int64 { return *w.Time }

func (w Watermark) Advance(p Progress) int64 {
	if w.Node.HasGrace {
		return w.AdvanceBy(p, w.Node.Grace)
	}
	return w.Get()
}

// AdvanceBy is Advance with another node's grace. A watermark never passes its
// Lead, and joins it once all that the lead has seen has come here too.
func (w Watermark) AdvanceBy(p Progress, grace int64) int64 {
	reached := p.Watermark(grace)
	if lead := w.Lead; lead != nil && *lead.Time != Never {
		if !p.Replaying && p.Clock >= *lead.Clock {
			reached = p.Bound
		}
		reached = min(reached, *lead.Time)
	}
	*w.Time = max(*w.Time, reached)
	return w.Get()
}

// Of returns the watermark by which r is judged: its own partition's. The
// operator's is never later, unless the pipeline has been edited.
func (w Watermark) Of(r *Record) int64 {
	if !w.Node.HasGrace {
		return *w.Time
	}
	return max(*w.Time, r.Seen.Watermark(w.Node.Grace))
}

// Rejects rejects r as late if its time is before its watermark.
func (w Watermark) Rejects(r *Record) bool {
	watermark := w.Of(r)
	if r.Time < watermark {
		w.Node.RejectLate(r, watermark)
	}
	return r.Time < watermark
}

// WarnUnavailable tells that a change event has left out a column whose value is unknown.
func (n *Node) WarnUnavailable(column string) {
	n.Warn(fmt.Sprintf("an update in %s leaves out the large column %.100q, whose earlier value edge has not read, so it counts as null: "+
		"have Debezium snapshot the table again, or set its REPLICA IDENTITY to FULL", n.Name, column))
}
