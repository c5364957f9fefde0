// Package process is what the engine and a Go program's Processor say to each
// other, with the program's types taken out.
package process

import (
	"errors"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// MaxTimers bounds one key's timers, which share a row.
const MaxTimers = 1000

// ErrUnreadableState is wrapped by a handler's error if the stored state is at
// fault, and not the record.
var ErrUnreadableState = errors.New("the stored state can't be decoded into the state's type")

// Processor is a set of handlers, which several goroutines may call at once.
// None panics. The engine discards a Call whose handler fails.
type Processor struct {
	Name     string
	OnRecord func(*Call, *expr.Record) error
	// OnTimer takes timers of both clocks.
	OnTimer func(*Call, Timer) error
	// EventTimers says that it may set timers in event time, which need a watermark.
	EventTimers bool
}

// A Call is one key's turn. Its handler edits State, Timers and Emitted.
type Call struct {
	Key       string
	Time, Now int64  // event time, and the wall clock
	State     string // JSON, or empty for no row
	Timers    []Timer
	Emitted   []Emitted
}

// A Timer is one of a key's, among which its name is unique.
type Timer struct {
	Name string
	Time int64
	Wall bool
}

// Emitted is a record for the streams that read a Processor.
type Emitted struct{ Key, Value value.Value }
