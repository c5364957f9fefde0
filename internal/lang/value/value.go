// Package value is the data model of records: JSON's six kinds, with exact
// numbers.
//
// Values are immutable. Texts, long numbers, lists and objects may alias the
// input that they were read from, so whoever keeps one calls [Value.Clone].
// Lists and objects read from JSON stay JSON until they are looked into. Where
// an object repeats a name, the last value counts.
//
// Accessors never panic: on another kind they give null, or a zero.
// Compare values with [Equal], not with ==.
package value

import (
	"math"
	"strings"
	"unsafe"
)

// Kind is one of JSON's six types.
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = iota
	KindBool
	KindNumber
	KindText
	KindList
	KindObject
)

func (k Kind) String() string {
	return [...]string{"null", "boolean", "number", "text", "list", "object"}[k]
}

// form is how a value is held. Its high four bits are the Kind.
type form uint8

const (
	formNull      form = 0x00
	formBool      form = 0x10 // n is 0 or 1
	formDecimal   form = 0x20 // n × 10^exp with -maxScale ≤ exp ≤ 0; n ends in 0 only if exp is 0
	formLong      form = 0x21 // the text of an exact number that formDecimal can't hold
	formHuge      form = 0x22 // the text of a number beyond MaxDigits
	formFloat     form = 0x23 // n holds the bits
	formText      form = 0x30
	formList      form = 0x40 // n Values
	formRawList   form = 0x41 // JSON
	formObject    form = 0x50 // n Fields with distinct names
	formRawObject form = 0x51 // JSON
)

// A Value is null, a boolean, a number, a text, a list or an object. The zero
// Value is null.
//
// It packs a string or a slice into ptr and n so that it is three words, and
// travels in registers.
type Value struct {
	ptr  unsafe.Pointer
	n    int64
	exp  int32
	form form
}

// A Field is one member of an object.
type Field struct {
	Name  string
	Value Value
}

// Bool returns b as a value.
func Bool(b bool) Value {
	if b {
		return Value{form: formBool, n: 1}
	}
	return Value{form: formBool}
}

// Int returns n as a value.
func Int(n int64) Value { return Value{form: formDecimal, n: n} }

// Float returns f as a value, or null for NaN and the infinities, which JSON
// lacks. In comparisons, keys and sums a float stands for the shortest decimal
// that reads back as f, so writing it to JSON and reading it again changes none
// of those.
func Float(f float64) Value {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return Value{}
	case f == 0:
		return Value{form: formFloat} // no negative zero
	}
	return Value{form: formFloat, n: int64(math.Float64bits(f))}
}

// Text returns s as a value. Any bytes are allowed: see [AppendString].
func Text(s string) Value { return fromString(formText, s) }

// List returns a list that takes over items.
func List(items []Value) Value {
	return Value{form: formList, ptr: unsafe.Pointer(unsafe.SliceData(items)), n: int64(len(items))}
}

// Object returns an object that takes over fields.
func Object(fields []Field) Value { return DistinctObject(distinct(fields)) }

// DistinctObject is Object for fields whose names are known to differ.
func DistinctObject(fields []Field) Value {
	return Value{form: formObject, ptr: unsafe.Pointer(unsafe.SliceData(fields)), n: int64(len(fields))}
}

func fromString(f form, s string) Value {
	if s == "" {
		return Value{form: f} // an empty substring would still pin its input
	}
	return Value{form: f, ptr: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s))}
}

func (v Value) str() string     { return unsafe.String((*byte)(v.ptr), v.n) }
func (v Value) items() []Value  { return unsafe.Slice((*Value)(v.ptr), v.n) }
func (v Value) fields() []Field { return unsafe.Slice((*Field)(v.ptr), v.n) }
func (v Value) float() float64  { return math.Float64frombits(uint64(v.n)) }

// Kind returns v's type.
func (v Value) Kind() Kind { return Kind(v.form >> 4) }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.form == formNull }

// Bool reports whether v is true.
func (v Value) Bool() bool { return v.form == formBool && v.n != 0 }

// Text returns a text's content, and "" for any other kind.
func (v Value) Text() string {
	if v.form != formText {
		return ""
	}
	return v.str()
}

// Clone returns v sharing no memory with the input that it was read from.
func (v Value) Clone() Value {
	switch v.form {
	case formText, formLong, formHuge, formRawList, formRawObject:
		return fromString(v.form, strings.Clone(v.str()))
	case formList:
		items := make([]Value, v.n)
		for i, item := range v.items() {
			items[i] = item.Clone()
		}
		return List(items)
	case formObject:
		fields := make([]Field, v.n)
		for i, f := range v.fields() {
			fields[i] = Field{strings.Clone(f.Name), f.Value.Clone()}
		}
		return DistinctObject(fields)
	default:
		return v
	}
}

// MostDepth bounds how deeply lists and objects nest in v, without reading its JSON.
func (v Value) MostDepth() int {
	inner := 0
	switch v.form {
	case formRawList, formRawObject:
		return strings.Count(v.str(), "{") + strings.Count(v.str(), "[")
	case formList:
		for _, item := range v.items() {
			inner = max(inner, item.MostDepth())
		}
	case formObject:
		for _, f := range v.fields() {
			inner = max(inner, f.Value.MostDepth())
		}
	default:
		return 0
	}
	return 1 + inner
}

// Size estimates the bytes that v refers to, beyond the Value itself.
func (v Value) Size() int {
	size := 0
	switch v.form {
	case formText, formLong, formHuge, formRawList, formRawObject:
		size = int(v.n)
	case formList:
		for _, item := range v.items() {
			size += int(unsafe.Sizeof(item)) + item.Size()
		}
	case formObject:
		for _, f := range v.fields() {
			size += int(unsafe.Sizeof(f)) + len(f.Name) + f.Value.Size()
		}
	}
	return size
}
