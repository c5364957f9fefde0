package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Target is a place that holds a copy of one store, and a cursor: a text that
// says how far the copy is. A [Mirror] calls it from one goroutine, and repeats
// whatever fails, unless the error is a [Refusal].
//
// The package mirrortest checks a target against this contract.
type Target interface {
	// Cursor connects if need be, and returns the stored cursor. That is empty if
	// there is none, or if the copy is lost. It is called before the first Write,
	// and again after every failure.
	Cursor(context.Context, Source) (string, error)
	// Write applies a batch and replaces the cursor, if that is still
	// [Batch.OldCursor]. If not, it returns [ErrMoved] and leaves the copy as it is.
	// A target without transactions stores the cursor last.
	Write(context.Context, Batch) error
}

// Source describes what is copied.
type Source struct {
	Name string
	// Stream says that the changes are a stream's records, and not a store's rows.
	Stream bool
	// Windowed says that a row is named by its key and its window's start.
	Windowed bool
	// Fields are those of each value, or nil if they vary.
	Fields []string
	// Former are fields that earlier batches had. They include "value" if the fields varied then.
	Former []string
}

// Phase says which part of the work a batch is.
type Phase int

// A full copy is a Begin, any number of Copy batches, and an End. It may be cut
// short by the next Begin. The rows of an earlier copy stay readable until End.
const (
	// Follow brings changes to a whole copy.
	Follow Phase = iota
	// Begin has no changes, and says that all rows will be sent again.
	// For a stream it says that records were lost, and no End follows.
	Begin
	// Copy brings rows, and changes to those that it has brought.
	Copy
	// End has no changes. It removes the rows last written by a batch whose
	// Number is less than Since.
	End
)

// Batch is one write. One without changes keeps the cursor moving, so that other
// mirrors see that this one is alive.
type Batch struct {
	Source Source
	Phase  Phase
	// Changes name each of a store's rows at most once. The slice is used again after Write.
	Changes              []Change
	OldCursor, NewCursor string
	// Number is greater than that of every stored batch. It is close to the time in
	// microseconds, so it can order writes where there are no transactions.
	Number int64
	// Since is the Number of the latest Begin.
	Since int64
}

// Change puts or deletes a row, or is a record of a stream.
type Change struct {
	// Key need not be UTF-8.
	Key string
	// Start and End bound a row's window. A deletion has no End.
	Start, End time.Time
	// Value is nil for a deletion, which may be of a row that the copy lacks.
	Value json.RawMessage
	// ID names a stream's record, the same way whenever it is sent. Time is its timestamp.
	ID   string
	Time time.Time
}

// ErrMoved means that the target's cursor isn't the one that a batch follows.
var ErrMoved = errors.New("the target's cursor has changed")

// Refusal is an error that trying again can't fix, such as a row that the target
// can't hold. It stops the mirror. A target need not say which of a batch's rows
// is at fault: the mirror finds it, by writing smaller batches.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }

func (r Refusal) Unwrap() error { return r.Err }

func refused(err error) bool {
	_, is := errors.AsType[Refusal](err)
	return is
}
