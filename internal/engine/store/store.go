// Package store says what queries need of a partition's committed state.
package store

import "github.com/edge/edge/state"

// View reads committed state. A table that was never written is empty. Rows
// come in order, and fewer than limit means that there are no more.
type View = Reader[Filter]

// Reader is a View with its own type of filter, as a public package must have.
type Reader[F any] interface {
	state.Reader
	// Checkpoint returns that of the last batch, or the zero one.
	Checkpoint() state.Checkpoint
	// Windows returns one key's first rows with from <= Window <= to.
	Windows(table, key string, from, to int64, limit int) ([]state.Row, error)
	// Select returns the first rows that f picks. Later ones may be of a later batch.
	Select(table string, f F, limit int) ([]state.Row, error)
	// Lookup is Select among the rows in which a field has the [Term] of value.
	Lookup(table, field, value string, f F, limit int) ([]state.Row, error)
	// Count returns how many rows Select would give with no limit.
	Count(table string, f F) (int64, error)
}

// Filter picks the rows that meet all its conditions, as sqlitestore's does.
type Filter = struct {
	From, To       state.ID
	FromKey, ToKey *string
	Prefix         string
}

// ViewOf returns r as a View.
func ViewOf[F ~Filter](r Reader[F]) View { return view[F]{r} }

type view[F ~Filter] struct{ Reader[F] }

func (v view[F]) Select(table string, f Filter, limit int) ([]state.Row, error) {
	return v.Reader.Select(table, F(f), limit)
}

func (v view[F]) Lookup(table, field, value string, f Filter, limit int) ([]state.Row, error) {
	return v.Reader.Lookup(table, field, value, F(f), limit)
}

func (v view[F]) Count(table string, f Filter) (int64, error) { return v.Reader.Count(table, F(f)) }
