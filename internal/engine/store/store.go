// Package store says what queries need of a partition's committed state.
package store

import "github.com/edge/edge/state"

// View reads committed state. A table that was never written is empty. Rows
// come in order, and fewer than limit means that there are no more.
type View interface {
	state.Reader
	// Checkpoint returns that of the last batch, or the zero one.
	Checkpoint() state.Checkpoint
	// Windows returns one key's first rows with from <= Window <= to.
	Windows(table, key string, from, to int64, limit int) ([]state.Row, error)
	// Select returns the first rows that f picks. Later ones may be of a later batch.
	Select(table string, f state.Filter, limit int) ([]state.Row, error)
	// Lookup is Select among the rows in which a field has the [Term] of value.
	Lookup(table, field, value string, f state.Filter, limit int) ([]state.Row, error)
	// Count returns how many rows Select would give with no limit.
	Count(table string, f state.Filter) (int64, error)
}
