// Package op is the engine as an operator sees it. An operator's package says
// what it needs in a [Step], and then works on one [Node].
package op

import (
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A Step says all that is known of a step of a plan before it runs. The tables,
// the stages, the fields to decode and `edge check` are derived from it.
type Step struct {
	// Reads returns what must reach the step, given what is read after it. One
	// that keeps records asks for a [HeldRecord].
	Reads func(after Need) Need
	// Gives names the fields that it gives a record and may then read itself.
	Gives    []string
	Shuffles []Shuffle
	Tables   []Private
	// Keyed says of a first step that its rows' owners are keys of the node's table, and are erased with them.
	Keyed bool
	// Keeps tells people what its tables hold, and for how long.
	Keeps string
	// Waits says that it gives some results only when the watermark moves.
	Waits bool
	New   func(*Node) Operator
}

// A Shuffle is an exchange that a step opens. Each is one stage.
type Shuffle struct {
	Role string
	// Why tells people what moves, by which key. It is empty if another says that.
	Why string
}

// Private is a table that a step keeps for itself.
type Private struct {
	Role string
	// Owner returns the key in whose partition a row lives. It is nil for work
	// that is spread over commits, of which a cut finds none.
	Owner func(state.Row) string
	// Reader, if set, returns the source partition with whose reader a row lives instead.
	Reader func(state.Row) int32
	// Copied says that every partition has the row, as in a global table.
	Copied bool
	// Move, if set, rewrites a row that leaves one partition for one of n new ones.
	Move func(row state.Row, from, n int32) state.Row
}

// ByKey is the Owner of rows that have their owner's key.
func ByKey(row state.Row) string { return row.Key }

// ByPrefix is the Owner of rows whose key begins with it, as [wire.AppendText] writes it.
func ByPrefix(row state.Row) string {
	in := wire.NewReader(row.Key)
	return in.Text()
}

// An Operator is a step at work.
type Operator interface {
	// Push takes one record. It may not keep or modify it.
	Push(r *Record) error
	// Tick runs once per batch. It is told how far its input in this partition
	// has come, hands on what is due, and says how far its output has come.
	Tick(in Progress) (Progress, error)
}

// A Forgetter is a table's last operator that wants to hear of the rows that `retain` deletes.
type Forgetter interface {
	Forget(state.Row) error
}

// A Mirror is a first operator whose results depend on more than offsets and clocks.
// In the shadow it follows [Node.Live], and Level reports whether it has caught up.
type Mirror interface {
	Level() bool
}

// An Eraser is an operator that erases a key by itself, since other partitions
// must hear of it. A table's last operator then also deletes the key's rows.
type Eraser interface {
	Erase(key string) error
}

// ToOwner is the Why of a shuffle that takes records to their key's partition.
func ToOwner(key []*expr.Expr) string {
	if key == nil {
		return "only records that aren't in their key's partition"
	}
	return "by " + plan.KeyText(key)
}
