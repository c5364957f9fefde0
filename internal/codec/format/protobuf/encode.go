package protobuf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// Append appends v as protobuf-java would, or says which of its fields doesn't fit.
func (m *Message) Append(dst []byte, v value.Value) ([]byte, error) { return m.append(dst, v, 1) }

func (m *Message) append(dst []byte, v value.Value, depth int) (_ []byte, err error) {
	if depth > datum.MaxDepth {
		return nil, datum.ErrDeep
	}
	if m.known != nil {
		if v, err = m.known.write(v); err != nil {
			return nil, err
		}
	}
	members, err := datum.Members(v, m.places)
	if err != nil {
		return nil, err
	}
	set := make([]string, m.oneofs+1)
	for _, i := range m.order {
		f, name, member := &m.fields[i], m.template[i].Name, members[i]
		switch absent := !member.Given || member.Value.IsNull() && f.hasPresence && (!f.HasDefault() || f.oneof > 0); {
		case absent && f.required:
			err = errors.New("it is required, and the record has no value for it")
		case absent:
		case f.oneof > 0 && set[f.oneof] != "":
			err = fmt.Errorf("it shares a oneof with %q, so one of them must be null", set[f.oneof])
		default:
			set[f.oneof] = name
			dst, err = f.append(dst, member.Value, depth)
		}
		if err != nil {
			return nil, datum.In(name, err)
		}
	}
	return dst, nil
}

func (f *field) append(dst []byte, v value.Value, depth int) (_ []byte, err error) {
	switch {
	case f.isMap:
		return f.appendMap(dst, v, depth)
	case f.list:
		return f.appendList(dst, v, depth)
	}
	tagged := protowire.AppendTag(dst, f.Number(), f.wire)
	out, err := f.appendValue(tagged, v, depth)
	if err == nil && !f.hasPresence && !slices.ContainsFunc(out[len(tagged):], func(b byte) bool { return b != 0 }) {
		return dst, nil // a zero is left out
	}
	return out, err
}

func (f *field) appendList(dst []byte, v value.Value, depth int) (_ []byte, err error) {
	if v.Kind() != value.KindList {
		return nil, datum.Mismatch(v, "a list")
	}
	packed, start, i := f.IsPacked(), len(dst), 0
	for item := range v.Items() {
		if !packed {
			dst = protowire.AppendTag(dst, f.Number(), f.wire)
		} else if i == 0 {
			dst = protowire.AppendTag(dst, f.Number(), protowire.BytesType)
			start = len(dst)
		}
		if dst, err = f.appendValue(dst, item, depth); err != nil {
			return nil, datum.In(strconv.Itoa(i), err)
		}
		i++
	}
	if packed && i > 0 {
		return delimit(dst, start), nil
	}
	return dst, nil
}

func (f *field) appendMap(dst []byte, v value.Value, depth int) (_ []byte, err error) {
	if v.Kind() != value.KindObject {
		return nil, datum.Mismatch(v, "an object")
	}
	for name, member := range v.Fields() {
		dst = protowire.AppendTag(dst, f.Number(), protowire.BytesType)
		start := len(dst)
		for i, part := range [...]value.Value{value.Text(name), member} {
			entry := &f.message.fields[i]
			if dst, err = entry.appendValue(protowire.AppendTag(dst, entry.Number(), entry.wire), part, depth+1); err != nil {
				return nil, datum.In(name, err)
			}
		}
		dst = delimit(dst, start)
	}
	return dst, nil
}

// delimit puts the length of dst[start:] in front of it.
func delimit(dst []byte, start int) []byte {
	var buf [10]byte
	return slices.Insert(dst, start, protowire.AppendVarint(buf[:0], uint64(len(dst)-start))...)
}

// appendValue appends what follows the tag.
func (f *field) appendValue(dst []byte, v value.Value, depth int) ([]byte, error) {
	switch f.kind {
	case protoreflect.StringKind:
		s, err := datum.Text(v)
		return protowire.AppendString(dst, s), err
	case protoreflect.BytesKind:
		if f.raw {
			return protowire.AppendString(dst, v.Text()), nil
		}
		b, err := datum.Binary(v)
		return protowire.AppendBytes(dst, b), err
	case protoreflect.MessageKind, protoreflect.GroupKind:
		out, err := f.message.append(dst, v, depth+1)
		if err != nil {
			return nil, err
		} else if f.kind == protoreflect.GroupKind {
			return protowire.AppendTag(out, f.Number(), protowire.EndGroupType), nil
		}
		return delimit(out, len(dst)), nil
	}
	n, err := f.bits(v)
	switch f.wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(n)), err
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, n), err
	}
	return protowire.AppendVarint(dst, n), err
}

// bits returns the number on the wire.
func (f *field) bits(v value.Value) (uint64, error) {
	width := 64
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		width = 32
	}
	switch f.kind {
	case protoreflect.BoolKind:
		b, err := datum.Boolean(v)
		return protowire.EncodeBool(b), err
	case protoreflect.FloatKind:
		x, err := datum.Real(v, 32)
		return uint64(math.Float32bits(float32(x))), err
	case protoreflect.DoubleKind:
		x, err := datum.Real(v, 64)
		return math.Float64bits(x), err
	case protoreflect.EnumKind:
		if symbol := f.Enum().Values().ByName(protoreflect.Name(v.Text())); symbol != nil {
			return uint64(symbol.Number()), nil
		}
		n, err := datum.Integer(v, 32)
		if _, known := f.symbols[int32(n)]; err != nil || !known && f.Enum().IsClosed() {
			return 0, datum.Mismatch(v, "a value of the enum "+string(f.Enum().FullName()))
		}
		return uint64(n), nil
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		n, err := datum.Integer(v, width)
		return protowire.EncodeZigZag(n), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		number, _ := v.Number()
		n, err := strconv.ParseUint(number.String(), 10, width)
		if err != nil {
			return 0, datum.Mismatch(v, fmt.Sprintf("a whole number from 0, of %d bits", width))
		}
		return n, nil
	}
	n, err := datum.Integer(v, width)
	return uint64(n), err
}
