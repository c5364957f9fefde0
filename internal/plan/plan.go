// Package plan turns a pipeline's description into a checked graph of nodes.
//
// There are two stages. A file is read into a [Spec], which says what its author wrote and
// no more. [Compile] then makes a [Plan] of it, or says everything that is wrong. Whatever
// has no meaning, or more than one, is refused here, so the engine can run any Plan.
package plan

import (
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan/process"
)

// Plan is a valid pipeline. Nothing modifies it, so goroutines share it.
type Plan struct {
	Name       string
	Partitions int     // 0: as many as the largest source topic
	Nodes      []*Node // each after all that it reads or joins; the order in the file plays no part

	spec Spec
}

// Node is a stream or a table. Its steps apply in the order of its fields.
type Node struct {
	Name  string
	Index int // in Plan.Nodes
	Table bool

	Source *Source // either this,
	From   []*Node // or these: all streams or all tables
	// Emitted says that it reads what the Processor of From[0] emits, and not that table's rows.
	Emitted bool

	// Grace is the one in force: the node's own, else the greatest among its inputs'.
	Grace    int64
	HasGrace bool
	Global   bool

	Explode string // a top-level field
	Join    *Join
	Dedupe  *Dedupe
	Over    *Over
	Match   *Match

	Set    []Field // each sees those before it
	Where  *expr.Expr
	Select []Field
	Map    *expr.Expr // in place of Select: the whole new value
	Key    []*expr.Expr

	Process   *process.Processor // in place of Group: it writes the rows
	Group     *Group
	Retain    int64
	HasRetain bool
	Final     bool // emit: final

	To *Output

	fields []string // see produced
}

// Field names an expression.
type Field struct {
	Name string
	Expr *expr.Expr
}

// Source is a topic, and how to read it.
type Source struct {
	Topic             string
	Start             Start
	Format, KeyFormat format.Spec
	Debezium          bool
	Time              *expr.Expr // nil: the Kafka timestamp
	TimeParser        *eventtime.Parser
	Idle              int64
	AdvanceWhenIdle   bool
	MaxAhead          int64 // negative: off

	timeSpelling string // the format and zone of TimeParser
}

// Start is where a first run begins. Nodes that share a topic agree on it.
type Start struct {
	Latest bool
	Time   *int64
}

// Group is a table's aggregation.
type Group struct {
	By         []Field // none: one group, `all`. A part with no Name ($key) adds no field.
	Window     window.Spec
	Aggregates []*agg.Spec
}

// JoinType says what becomes of a side without a match.
type JoinType uint8

// The join types.
const (
	Inner JoinType = iota
	Left
	Outer
)

// Join adds to each record or row the match from another node.
type Join struct {
	With          *Node
	By            []*expr.Expr // nil: $key
	Type          JoinType
	As            string
	Before, After int64 // when both sides are streams
}

// Dedupe drops repeats.
type Dedupe struct {
	By     []*expr.Expr
	Within int64
}

// Over adds aggregates of a key's earlier records.
type Over struct {
	By         []*expr.Expr // nil: one group
	Last       int64
	Aggregates []*agg.Spec
}

// Match finds a pattern in a key's records.
type Match struct {
	By     []*expr.Expr
	Within int64
	Steps  []Step
}

// Step is one element of a pattern.
type Step struct {
	Name   string
	When   *expr.Expr
	Times  int // 0: once, and the step's field is the record, not a list
	Absent bool
}

// Output is a topic that gets a node's records or rows.
type Output struct {
	Topic             string
	Format, KeyFormat format.Spec
}
