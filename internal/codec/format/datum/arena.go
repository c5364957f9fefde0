// Package datum holds what formats with a schema have in common: what their
// types become as values, when a value fits a type, and the memory that decoded
// records live in.
package datum

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// Limits on a record. A few bytes can stand for any number of nulls or
// defaults, so its size bounds neither.
const (
	MaxDepth  = 128
	MaxValues = 2_000_000
)

// The errors of a record that is beyond a limit.
var (
	ErrDeep  = fmt.Errorf("the record is nested more than %d deep", MaxDepth)
	ErrLarge = fmt.Errorf("the record has more than %d values", MaxValues)
)

// Arena is the memory of one decoded record. The next record reuses it, so
// decoding allocates nothing.
type Arena struct {
	// LocalClock is the argument of [Temporal.OnLocalClock].
	LocalClock bool

	text   []byte
	fields []value.Field
	items  []value.Value
	open   []value.Field // the members of unfinished lists and maps
	spent  int
}

// Reset ends the life of all values made so far.
func (a *Arena) Reset() {
	if a.spent > 1<<16 || len(a.text) > 1<<20 {
		*a = Arena{LocalClock: a.LocalClock} // one giant must not keep its memory
	}
	a.text, a.fields, a.items, a.open, a.spent = a.text[:0], a.fields[:0], a.items[:0], a.open[:0], 0
}

// take cuts n elements off a chunk. A full one stays with the values that point into it.
func take[T any](chunk *[]T, n int) []T {
	at := len(*chunk)
	if at+n > cap(*chunk) {
		*chunk, at = make([]T, 0, max(n, 2*cap(*chunk), 16)), 0
	}
	*chunk = (*chunk)[:at+n]
	return (*chunk)[at : at+n : at+n]
}

// Fields returns room for an object, with any content.
func (a *Arena) Fields(n int) ([]value.Field, error) {
	a.spent += n
	if a.spent > MaxValues {
		return nil, ErrLarge
	}
	return take(&a.fields, n), nil
}

// Begin starts a list or map, which ends with List or Map of the result.
func (a *Arena) Begin() int { return len(a.open) }

// Add adds a member to the list or map that was begun last. A list ignores the name.
func (a *Arena) Add(name string, v value.Value) error {
	a.spent++
	if a.spent > MaxValues {
		return ErrLarge
	}
	a.open = append(a.open, value.Field{Name: name, Value: v})
	return nil
}

// List ends a list.
func (a *Arena) List(begin int) value.Value {
	items := take(&a.items, len(a.open)-begin)
	for i := range items {
		items[i] = a.open[begin+i].Value
	}
	a.open = a.open[:begin]
	return value.List(items)
}

// Map ends a map. Of two members with one name, the last counts.
func (a *Arena) Map(begin int) value.Value {
	fields := take(&a.fields, len(a.open)-begin)
	copy(fields, a.open[begin:])
	a.open = a.open[:begin]
	return value.Object(fields)
}

// Bytes returns binary data as Base64 text, which is how Connect and Protobuf put it in JSON.
func (a *Arena) Bytes(b []byte) value.Value {
	return a.keep(base64.StdEncoding.AppendEncode(a.text, b))
}

// Time returns a date or time as text.
func (a *Arena) Time(t Temporal, n int64) value.Value {
	return a.keep(t.OnLocalClock(a.LocalClock).Append(a.text, n))
}

// Instant returns seconds and nanoseconds since 1970 as text.
func (a *Arena) Instant(seconds, nanos int64) value.Value {
	return a.keep(append(appendDateTime(a.text, seconds, nanos, 9), 'Z'))
}

// keep takes a.text with something appended, and returns that as a value.
func (a *Arena) keep(extended []byte) value.Value {
	added := extended[len(a.text):]
	a.text = extended
	return value.Text(wire.View(added))
}

// String returns text that aliases b.
func String(b []byte) (value.Value, error) {
	if !utf8.Valid(b) {
		return value.Value{}, errors.New("a string is not UTF-8")
	}
	return value.Text(wire.View(b)), nil
}

// Double returns f as a number. NaN and the infinities become text, which
// arithmetic refuses, where a null would be skipped in silence.
func Double(f float64) value.Value {
	switch {
	case math.IsNaN(f):
		return value.Text("NaN")
	case math.IsInf(f, 1):
		return value.Text("Infinity")
	case math.IsInf(f, -1):
		return value.Text("-Infinity")
	}
	return value.Float(f)
}

// Float returns the number that f prints as: 0.1, not 0.10000000149011612.
func Float(f float32) value.Value {
	var buf [32]byte
	wide, _ := strconv.ParseFloat(wire.View(strconv.AppendFloat(buf[:0], float64(f), 'e', -1, 32)), 64) // it reads all that AppendFloat writes
	return Double(wide)
}
