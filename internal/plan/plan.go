// Package plan turns a pipeline's description into a checked graph of nodes.
//
// There are two stages. A file is read into a [Spec], which says what its author wrote and
// no more. [Compile] then makes a [Plan] of it, or says everything that is wrong. Whatever
// has no meaning, or more than one, is refused here, so the engine can run any Plan.
package plan

import (
	"regexp"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// Plan is a valid pipeline. Nothing modifies it, so goroutines share it.
type Plan struct {
	Name       string
	Partitions int      // 0: as many as the largest source topic
	Nodes      []*Node  // each after all that it reads or joins; the order in the file plays no part
	Dropped    []string // the names of nodes whose state is to be deleted

	spec  Spec
	whole *Plan // see Showing
}

// Node is a stream or a table.
type Node struct {
	// Name is what people call it, and ID what its tables, edges and saved state
	// hang on. They are the same until the plan is bound to other identities.
	Name, ID string
	Index    int // in Plan.Nodes
	Table    bool

	Source *Source // either this,
	From   []*Node // or these: all streams or all tables
	// Emitted says that it reads what the Processor of From[0] emits, and not that table's rows.
	Emitted bool
	With    *Node // what it joins, or nil

	// Grace is the one in force: the node's own, else the greatest among its inputs'.
	Grace    int64
	HasGrace bool
	Global   bool
	// Indexed lists the fields by which a table's rows are found without a scan.
	Indexed []string

	// Steps apply in order: at most one of the operators, the Transform, and in
	// a table the step that writes its rows.
	Steps []Step
	// These are the same steps, for those who ask what a node's rows are like.
	Transform
	Process *Processor
	Group   *Group
	Having  *expr.Expr // which of the Group's rows show; nil for all

	Retain    int64
	HasRetain bool
	Final     bool // emit: final

	To *Output

	Edit
	// Filling says that its rows are still being computed. Only a plan for queries has it.
	Filling bool
	// Original is the identity of the node that a private copy stands in for; see package edit.
	Original string

	columns []string // the fields that its readers see, or nil if only the data tells them
}

// Field names an expression.
type Field struct {
	Name string
	Expr *expr.Expr
}

// Source is a topic, and how to read it.
type Source struct {
	// Topic is a name, or a pattern between slashes.
	Topic string
	// Feed is set while the topic is read again for this node; see package edit.
	Feed              string
	Start             Start
	Format, KeyFormat format.Spec
	Debezium          bool
	Records           *expr.Expr // nil: a value is a record
	Time              *expr.Expr // nil: the Kafka timestamp
	Now               bool       // in place of either, the time of processing
	TimeParser        *eventtime.Parser
	Idle              int64
	AdvanceWhenIdle   bool
	MaxAhead          int64 // negative: off
	MaxJump           int64 // zero: off

	timeSpelling string // the format and zone of TimeParser
	pattern      *regexp.Regexp
	spared       []string // topics that the pattern leaves out
}

// Start is where a first run begins. Nodes that share a topic agree on it.
type Start struct {
	Latest bool
	Time   *int64
}

// Output is a topic that gets a node's records or rows.
type Output struct {
	Topic string
	// Now stamps records with the time of writing, not their event time.
	Now               bool
	Format, KeyFormat format.Spec
	Headers           []Field
}
