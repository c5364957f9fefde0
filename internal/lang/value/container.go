package value

import (
	"iter"
	"slices"
)

// Field returns an object's field, or null.
func (v Value) Field(name string) Value {
	found, _ := v.Lookup(name)
	return found
}

// Lookup is Field, and also tells a missing field from a null one.
func (v Value) Lookup(name string) (Value, bool) {
	switch v.form {
	case formObject:
		for _, f := range v.fields() {
			if f.Name == name {
				return f.Value, true
			}
		}
	case formRawObject:
		last := ""
		for n, json := range rawFields(v.str()) {
			if n == name {
				last = json
			}
		}
		return decode(last), last != ""
	}
	return Value{}, false
}

// Index returns a list's item, counted from 0, or null. It walks a list that is
// still JSON, so loops use Items.
func (v Value) Index(i int) Value {
	switch {
	case i < 0:
	case v.form == formList && i < int(v.n):
		return v.items()[i]
	case v.form == formRawList:
		for json := range rawItems(v.str()) {
			if i == 0 {
				return decode(json)
			}
			i--
		}
	}
	return Value{}
}

// Len returns the number of a list's items or an object's fields, else 0.
func (v Value) Len() int {
	n := 0
	switch v.form {
	case formList, formObject:
		n = int(v.n)
	case formRawObject:
		n = len(v.copyFields(0))
	case formRawList:
		for range rawItems(v.str()) {
			n++
		}
	}
	return n
}

// Items yields a list's items.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		switch v.form {
		case formList:
			for _, item := range v.items() {
				if !yield(item) {
					return
				}
			}
		case formRawList:
			for json := range rawItems(v.str()) {
				if !yield(decode(json)) {
					return
				}
			}
		}
	}
}

// Fields yields an object's fields in written order, each name once.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		var room [usualFields]Field
		for _, f := range v.distinctFields(room[:0]) {
			if !yield(f.Name, f.Value) {
				return
			}
		}
	}
}

// With returns v with the field replaced in its place, or added at the end. A v
// that is no object counts as an empty one.
func (v Value) With(name string, x Value) Value {
	fields := v.copyFields(1)
	if i := indexOf(fields, name); i >= 0 {
		fields[i].Value = x
		return DistinctObject(fields)
	}
	return DistinctObject(append(fields, Field{name, x}))
}

// copyFields returns v's distinct fields in a new slice with room to spare.
func (v Value) copyFields(spare int) []Field {
	var room [usualFields]Field
	fields := v.distinctFields(room[:0])
	return append(make([]Field, 0, len(fields)+spare), fields...)
}

// usualFields is how many fields are read on the stack.
const usualFields = 32

// distinctFields returns v's fields, to be read only. It may put them in room.
func (v Value) distinctFields(room []Field) []Field {
	switch v.form {
	case formObject:
		return v.fields()
	case formRawObject:
		for name, json := range rawFields(v.str()) {
			room = append(room, Field{name, decode(json)})
		}
		return distinct(room)
	}
	return nil
}

func indexOf(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
}

// distinct gives each name its first place and its last value. It does not write
// to fields.
func distinct(fields []Field) []Field {
	const few = 32 // up to here, comparing all pairs is cheaper than a map
	if len(fields) <= few && !repeats(fields) {
		return fields
	}
	kept := make([]Field, 0, len(fields))
	places := make(map[string]int, len(fields))
	for _, f := range fields {
		if i, ok := places[f.Name]; ok {
			kept[i].Value = f.Value
			continue
		}
		places[f.Name] = len(kept)
		kept = append(kept, f)
	}
	return kept
}

func repeats(fields []Field) bool {
	for i, f := range fields {
		if indexOf(fields[:i], f.Name) >= 0 {
			return true
		}
	}
	return false
}

// rawItems yields the JSON of a list's items. It stops at anything malformed.
func rawItems(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; ; {
			start := skipSpace(s, i+1)
			i = skipValue(s, start, rereadDepth)
			if i < 0 || !yield(s[start:i]) {
				return
			}
			i = skipSpace(s, i)
			if at(s, i) != ',' {
				return
			}
		}
	}
}

// rawFields yields an object's names, repeats included, with the JSON of their
// values. It stops at anything malformed.
func rawFields(s string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := 0; ; {
			name, start := scanName(s, skipSpace(s, i+1))
			if start < 0 {
				return
			}
			i = skipValue(s, start, rereadDepth)
			if i < 0 || !yield(name, s[start:i]) {
				return
			}
			i = skipSpace(s, i)
			if at(s, i) != ',' {
				return
			}
		}
	}
}
