package value

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// Describe returns v for a message: its kind and the start of its JSON.
func (v Value) Describe() string {
	if v.IsNull() {
		return "null"
	}
	return "the " + v.Kind().String() + " " + abbreviate(v.String())
}

func abbreviate(s string) string {
	n := 60
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}

// AppendJSON appends v as compact JSON on one line. A list or object that was read
// from JSON is copied as written, less its white space.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.form {
	case formNull:
		return append(dst, "null"...)
	case formBool:
		return strconv.AppendBool(dst, v.n != 0)
	case formText:
		return AppendString(dst, v.str())
	case formRawList, formRawObject:
		return appendCompact(dst, v.str())
	case formList:
		return appendList(dst, v.items(), Value.AppendJSON)
	case formObject:
		return appendObject(dst, v.fields(), Value.AppendJSON)
	default:
		return v.appendNumber(dst)
	}
}

// AppendVerbatim is AppendJSON, but leaves white space where it is, which saves a pass.
func (v Value) AppendVerbatim(dst []byte) []byte {
	if v.form == formRawList || v.form == formRawObject {
		return append(dst, v.str()...)
	}
	return v.AppendJSON(dst)
}

func appendList(dst []byte, items []Value, appendItem func(Value, []byte) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(item, dst)
	}
	return append(dst, ']')
}

func appendObject(dst []byte, fields []Field, appendValue func(Value, []byte) []byte) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendValue(f.Value, append(AppendString(dst, f.Name), ':'))
	}
	return append(dst, '}')
}

func appendCompact(dst []byte, s string) []byte {
	start := 0
	for i := 0; i < len(s); {
		switch c := s[i]; {
		case c == '"':
			i, _ = skipString(s, i+1)
			if i < 0 {
				i = len(s)
			}
		case isSpace(c):
			dst = append(dst, s[start:i]...)
			i = skipSpace(s, i)
			start = i
		default:
			i++
		}
	}
	return append(dst, s[start:]...)
}

// AppendKey appends v as key text: a text as it is, and anything else as JSON that
// is the same for all equal values.
func (v Value) AppendKey(dst []byte) []byte {
	if v.form == formText {
		return append(dst, v.str()...)
	}
	return v.appendCanonical(dst)
}

// appendCanonical appends JSON with fields in the order of their names, and with
// one spelling for each number and text.
func (v Value) appendCanonical(dst []byte) []byte {
	switch v.Kind() {
	case KindList:
		return appendList(dst, slices.Collect(v.Items()), Value.appendCanonical)
	case KindObject:
		return appendObject(dst, v.sortedFields(), Value.appendCanonical)
	default:
		return v.AppendJSON(dst)
	}
}

func (v Value) sortedFields() []Field {
	fields := v.copyFields(0)
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// AppendKey appends the key that parts make: the key text of a single one, else
// the JSON array of their key texts.
func AppendKey(dst []byte, parts []Value) []byte {
	if len(parts) == 1 {
		return parts[0].AppendKey(dst)
	}
	return appendList(dst, parts, func(part Value, dst []byte) []byte {
		switch part.Kind() {
		case KindText:
			return AppendString(dst, part.str())
		case KindList, KindObject:
			return AppendString(dst, string(part.AppendKey(nil)))
		default:
			return append(part.AppendJSON(append(dst, '"')), '"')
		}
	})
}
