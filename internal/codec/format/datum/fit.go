package datum

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
)

// The functions of this file convert a value for a field of some type, or
// refuse. None loses anything. Since the parts of a key are text, numbers and
// booleans may come as text.

// Mismatch is the error for a value of the wrong kind.
func Mismatch(v value.Value, want string) error {
	if v.IsNull() {
		return fmt.Errorf("it is null, and the schema wants %s: give it a default with ??, or make the field optional", want)
	}
	return fmt.Errorf("it is %s, and the schema wants %s", v.Describe(), want)
}

// Integer converts v for a signed integer of 32 or 64 bits.
func Integer(v value.Value, bits int) (int64, error) {
	number, _ := v.Number()
	n, ok := number.Int64()
	if !ok || bits == 32 && n != int64(int32(n)) {
		return 0, Mismatch(v, fmt.Sprintf("a whole number of %d bits", bits))
	}
	return n, nil
}

// Real converts v for a float of 32 or 64 bits, which must read back as v. Only a
// fraction may become the nearest double: an exact sum of doubles has more digits
// than any, and its reader asked for a double.
func Real(v value.Value, bits int) (float64, error) {
	switch v.Text() {
	case "NaN":
		return math.Float64frombits(0x7ff8 << 48), nil // Java's
	case "Infinity":
		return math.Inf(1), nil
	case "-Infinity":
		return math.Inf(-1), nil
	}
	number, ok := v.Number()
	if !ok {
		return 0, Mismatch(v, "a number")
	}
	f := number.Float64()
	if _, whole := number.Int64(); bits == 64 && !whole && f != 0 && math.Abs(f) < 1<<53 {
		return f, nil
	}
	back := Double(f)
	if bits == 32 && float64(float32(f)) != f {
		back = Float(float32(f))
	}
	if back.Kind() != value.KindNumber || value.Compare(back, number) != 0 {
		return 0, fmt.Errorf("%s would become %s in a float of %d bits: use round(), or a wider type", v.Describe(), back.AppendKey(nil), bits)
	}
	return f, nil
}

// Boolean converts v for a boolean.
func Boolean(v value.Value) (bool, error) {
	if v.Kind() != value.KindBool && v.Text() != "true" && v.Text() != "false" {
		return false, Mismatch(v, "true or false")
	}
	return v.Bool() || v.Text() == "true", nil
}

// Text converts v for a string.
func Text(v value.Value) (string, error) {
	switch kind := v.Kind(); {
	case kind == value.KindNumber || kind == value.KindBool:
		return v.String(), nil
	case kind != value.KindText:
		return "", Mismatch(v, "text")
	case !utf8.ValidString(v.Text()):
		return "", Mismatch(v, "valid Unicode")
	}
	return v.Text(), nil
}

// Binary is the inverse of [Arena.Bytes].
func Binary(v value.Value) ([]byte, error) {
	b, err := base64.StdEncoding.Strict().DecodeString(v.Text())
	if err != nil || v.Kind() != value.KindText {
		return nil, Mismatch(v, "bytes, as Base64 text")
	}
	return b, nil
}

// Member is a field of an object that is being written.
type Member struct {
	Value value.Value
	Given bool
}

// Members sorts an object's fields into the places that a schema has for them.
func Members(v value.Value, places map[string]int) ([]Member, error) {
	if v.Kind() != value.KindObject {
		return nil, Mismatch(v, "an object")
	}
	members := make([]Member, len(places))
	for name, field := range v.Fields() {
		i, ok := places[name]
		if !ok {
			return nil, In(name, errors.New("the schema has no such field: leave it out with select, or add it to the schema"))
		}
		members[i] = Member{field, true}
	}
	return members, nil
}

// fieldError says where in a record a fault lies.
type fieldError struct {
	path []string // innermost first
	err  error
}

// In adds to an error's path the name of a field, or the index of an item.
func In(name string, err error) error {
	e, ok := errors.AsType[*fieldError](err)
	if !ok {
		e = &fieldError{err: err}
	}
	e.path = append(e.path, name)
	return e
}

func (e *fieldError) Unwrap() error { return e.err }

func (e *fieldError) Error() string {
	path := slices.Clone(e.path)
	slices.Reverse(path)
	return fmt.Sprintf("field %.200q: %v", strings.Join(path, "."), e.err)
}
