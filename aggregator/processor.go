package aggregator

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan/process"
)

// Processor is a [Step] that handles records of type V one at a time, with a state
// S and timers for each key. The states, as JSON, are the rows of its table. The
// records that it emits make a stream: see [Node.EmittedBy].
//
// If its table has a grace, a key's records come in order of event time, with
// timers in their places, and each waits until the watermark has passed it. With
// none they come at once, in order of arrival. A record with no key is skipped.
//
// A handler takes effect wholly or not at all, and exactly once. If OnRecord
// fails or panics, its record is rejected. If a timer's handler does, the
// partition stops with the timer still set, and the fixed program goes on from
// there.
type Processor[V, S any] struct {
	// Name and OnRecord are required.
	Name     string
	OnRecord func(*Context[S], Record[V]) error
	// OnTimer handles the timers of [Context.SetTimer]. It needs a grace.
	OnTimer func(*Context[S], Timer) error
	// OnWallTimer handles those of [Context.SetWallTimer].
	OnWallTimer func(*Context[S], Timer) error
}

// Timer is one that has come due.
type Timer struct {
	Name string
	// Time is when it was due.
	Time time.Time
}

// Context is one key's state and timers, during one call of a handler. Misusing
// it fails the call as returning an error would.
type Context[S any] struct {
	// Key is the key that the call is for.
	Key string
	// State starts as S's zero, and is stored when the handler returns. One that
	// is nil has no row.
	State S
	// Time is the event time of the call, and of what it emits: the record's or
	// the timer's. For a wall-clock timer it is the watermark or, with no grace, Now.
	Time time.Time
	// Now is the wall clock.
	Now time.Time

	call                    *process.Call
	eventTimers, wallTimers bool // have handlers
	deleted                 bool
	err                     error
}

// Emit puts out a record whose value is v as JSON, as it is now. An empty key is none.
func (c *Context[S]) Emit(key string, v any) {
	var r process.Emitted
	if key != "" {
		r.Key = value.Text(key)
	}
	var err error
	if r.Value, err = valueOf(v); err != nil {
		c.fail("Emit: %w", err)
	}
	c.call.Emitted = append(c.call.Emitted, r)
}

// SetTimer has OnTimer called once the watermark has passed a time, after the
// key's records up to and including that time. It replaces the key's timer of the
// same name. A time that has passed means as soon as possible.
func (c *Context[S]) SetTimer(name string, at time.Time) {
	if !c.eventTimers {
		c.fail("SetTimer needs a Processor with OnTimer")
	}
	c.set(name, at, false)
}

// SetWallTimer is SetTimer by the wall clock, for OnWallTimer. It fires within
// about a second whether or not records come, or as soon as the pipeline runs again.
func (c *Context[S]) SetWallTimer(name string, at time.Time) {
	if !c.wallTimers {
		c.fail("SetWallTimer needs a Processor with OnWallTimer")
	}
	c.set(name, at, true)
}

func (c *Context[S]) set(name string, at time.Time, wall bool) {
	if year := at.UTC().Year(); year < 0 || year > 9999 {
		c.fail("the timer %q is set for the year %d", name, year)
	}
	c.CancelTimer(name)
	c.call.Timers = append(c.call.Timers, process.Timer{Name: name, Time: at.UnixMilli(), Wall: wall})
}

// CancelTimer removes the key's timer of that name, of either clock, if there is one.
func (c *Context[S]) CancelTimer(name string) {
	c.call.Timers = slices.DeleteFunc(c.call.Timers, func(t process.Timer) bool { return t.Name == name })
}

// Delete forgets the key: it zeroes State and cancels the timers. The row goes,
// unless the handler then sets State again.
func (c *Context[S]) Delete() {
	c.State, c.call.Timers, c.deleted = *new(S), nil, true
}

func (c *Context[S]) fail(format string, args ...any) {
	c.err = cmp.Or(c.err, fmt.Errorf(format, args...))
}

func (p Processor[V, S]) addTo(c call) {
	c.describes("Processor", p.Name, p.OnRecord != nil).keepsState(reflect.TypeFor[S]()).at(tableStep).gives("process")
	c.spec.Process = &process.Processor{Name: p.Name, OnRecord: p.record, OnTimer: p.timer, EventTimers: p.OnTimer != nil}
}

func (p Processor[V, S]) record(call *process.Call, r *expr.Record) error {
	return p.run(call, func(c *Context[S]) error {
		typed, err := recordOf[V](r)
		if err != nil {
			return err
		}
		return p.OnRecord(c, typed)
	})
}

func (p Processor[V, S]) timer(call *process.Call, t process.Timer) error {
	handler, field := p.OnTimer, "OnTimer"
	if t.Wall {
		handler, field = p.OnWallTimer, "OnWallTimer"
	}
	if handler == nil {
		return fmt.Errorf("an earlier program set it, and this one has no %s", field)
	}
	return p.run(call, func(c *Context[S]) error { return handler(c, Timer{strings.Clone(t.Name), timeOf(t.Time)}) })
}

// run gives handle a state of its own, decoded afresh, and encodes what it leaves.
func (p Processor[V, S]) run(call *process.Call, handle func(*Context[S]) error) (err error) {
	defer catch(&err)
	c := &Context[S]{
		Key: call.Key, Time: timeOf(call.Time), Now: timeOf(call.Now),
		call: call, eventTimers: p.OnTimer != nil, wallTimers: p.OnWallTimer != nil,
	}
	if call.State != "" {
		if err := decodeState(call.State, &c.State); err != nil {
			return err
		}
	}
	if err := cmp.Or(plain(handle(c)), c.err); err != nil {
		return err
	}
	if c.deleted && reflect.ValueOf(&c.State).Elem().IsZero() {
		call.State = ""
		return nil
	}
	state, err := valueOf(c.State)
	if err != nil {
		return fmt.Errorf("the state can't be stored: %w", err)
	}
	call.State = ""
	if !state.IsNull() {
		call.State = state.String()
	}
	return nil
}
