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
	"github.com/edge/edge/internal/lang/wire"
)

var errWire = errors.New("the bytes are cut short, or are not Protobuf")

// Decoder reads messages, for one goroutine.
//
// A field may be spread over the wire in any order, so a message is read in two
// steps: its pieces are chained by field, and then each chain becomes a value.
type Decoder struct {
	// RefuseForeign makes it an error if a record has fields, and none is known.
	// Without a frame, that is the only sign of another schema or format.
	RefuseForeign bool

	arena  datum.Arena
	pieces []piece // a stack, with a run for each open message
	chains []chain // likewise: one for each field, then for each oneof
}

// piece is one occurrence of a field.
type piece struct {
	bytes  []byte
	number uint64
	next   int32 // in pieces, counted from 1
	packed bool
}

// chain points into pieces, counted from 1. For a oneof, first is the field that is set.
type chain struct{ first, last int32 }

// Decode reads data as m. The value lives in data, and until the next call.
func (d *Decoder) Decode(m *Message, data []byte) (value.Value, error) {
	d.arena.Reset()
	d.pieces, d.chains = d.pieces[:0], d.chains[:0]
	if cap(d.pieces) > 1<<16 {
		d.pieces = nil
	}
	return d.message(m, data, 1)
}

func (d *Decoder) message(m *Message, data []byte, depth int) (v value.Value, err error) {
	if depth > datum.MaxDepth {
		return v, datum.ErrDeep
	}
	fields, err := d.arena.Fields(len(m.fields))
	if err != nil {
		return v, err
	}
	copy(fields, m.template)
	pieces, chains := len(d.pieces), len(d.chains)
	d.chains = append(d.chains, make([]chain, len(m.fields)+m.oneofs)...)
	if err := d.split(m, data, d.chains[chains:]); err != nil {
		return v, err
	}
	if d.RefuseForeign && depth == 1 && len(data) > 0 && len(d.pieces) == 0 {
		return v, errors.New("none of its fields is in the schema")
	}
	for i := range m.fields {
		f := &m.fields[i]
		if c := d.chains[chains+i]; c.first != 0 {
			fields[i].Value, err = d.field(f, c, depth)
		} else if f.required {
			err = errors.New("it is required, and missing")
		}
		if err != nil {
			return v, datum.In(fields[i].Name, err)
		}
	}
	d.pieces, d.chains = d.pieces[:pieces], d.chains[:chains]
	v = value.DistinctObject(fields)
	if m.known != nil {
		return m.known.read(v, &d.arena)
	}
	return v, nil
}

func (d *Decoder) split(m *Message, data []byte, chains []chain) error {
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 {
			return errWire
		}
		p, rest, err := cut(number, wire, data[size:])
		if err != nil {
			return err
		}
		data = rest
		i := m.place(number)
		if i < 0 {
			continue
		}
		f := &m.fields[i]
		// Protobuf's libraries would skip the field, and leave a zero in its place.
		p.packed = wire != f.wire
		if p.packed && (!f.list || wire != protowire.BytesType || f.message != nil) {
			return datum.In(m.template[i].Name, fmt.Errorf("it was not written as %s", f.kind))
		}
		if f.oneof > 0 {
			set := &chains[len(m.fields)+f.oneof-1].first
			if *set != 0 && *set != int32(i+1) {
				chains[*set-1] = chain{}
			}
			*set = int32(i + 1)
		}
		if len(d.pieces) >= datum.MaxValues {
			return datum.ErrLarge
		}
		d.pieces = append(d.pieces, p)
		c, at := &chains[i], int32(len(d.pieces))
		if c.first == 0 {
			c.first = at
		} else {
			d.pieces[c.last-1].next = at
		}
		c.last = at
	}
	return nil
}

// place returns the index of the field with a number, or -1.
func (m *Message) place(number protowire.Number) int {
	if int(number) < len(m.low) && m.low[number] != 0 {
		return int(m.low[number]) - 1
	} else if i, ok := m.numbers[number]; ok {
		return i
	}
	return -1
}

// cut reads the value that follows a tag.
func cut(number protowire.Number, wire protowire.Type, data []byte) (p piece, rest []byte, err error) {
	size := -1
	switch wire {
	case protowire.VarintType:
		p.number, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		p.number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(data)
		p.number = uint64(n)
	case protowire.BytesType:
		p.bytes, size = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		p.bytes, size = protowire.ConsumeGroup(number, data)
	}
	if size < 0 {
		return p, nil, errWire
	}
	return p, data[size:], nil
}

func (d *Decoder) field(f *field, c chain, depth int) (v value.Value, err error) {
	if !f.list && !f.isMap {
		p := d.pieces[c.last-1]
		if f.message != nil && c.first != c.last { // the pieces of a message merge
			p.bytes = nil
			for at := c.first; at != 0; at = d.pieces[at-1].next {
				p.bytes = append(p.bytes, d.pieces[at-1].bytes...)
			}
		}
		return d.single(f, p, depth)
	}
	begin := d.arena.Begin()
	for at := c.first; at != 0; at = d.pieces[at-1].next {
		index := d.arena.Begin() - begin
		if err := d.members(f, d.pieces[at-1], depth); err != nil {
			return v, datum.In(strconv.Itoa(index), err)
		}
	}
	if f.isMap {
		return d.arena.Map(begin), nil
	}
	return d.arena.List(begin), nil
}

// members adds what one piece holds to the open list or map.
func (d *Decoder) members(f *field, p piece, depth int) error {
	if p.packed {
		for rest := p.bytes; len(rest) > 0; {
			var err error
			if p, rest, err = cut(0, f.wire, rest); err == nil {
				err = d.members(f, p, depth)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	v, err := d.single(f, p, depth)
	if err != nil {
		return err
	} else if !f.isMap {
		return d.arena.Add("", v)
	}
	key, member := v.Field("key"), v.Field("value")
	if of := f.message.fields[1].message; of != nil && member.IsNull() { // an absent value is an empty message
		if member, err = d.message(of, nil, depth+1); err != nil {
			return err
		}
	}
	if key.Kind() == value.KindText {
		return d.arena.Add(key.Text(), member)
	}
	return d.arena.Add(key.String(), member)
}

var signed32 = []protoreflect.Kind{protoreflect.Int32Kind, protoreflect.EnumKind}

func (d *Decoder) single(f *field, p piece, depth int) (value.Value, error) {
	n := p.number
	// Protobuf's libraries cut a number that a newer schema has widened. Some
	// writers leave a negative int32 unextended.
	if f.wire == protowire.VarintType && n > math.MaxUint32 && (f.kind == protoreflect.Uint32Kind || f.kind == protoreflect.Sint32Kind ||
		int64(n) != int64(int32(n)) && slices.Contains(signed32, f.kind)) {
		return value.Value{}, fmt.Errorf("it was written with more than the 32 bits of %s", f.kind)
	}
	switch f.kind {
	case protoreflect.StringKind:
		return datum.String(p.bytes)
	case protoreflect.BytesKind:
		if f.raw {
			return value.Text(wire.View(p.bytes)), nil
		}
		return d.arena.Bytes(p.bytes), nil
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return d.message(f.message, p.bytes, depth+1)
	case protoreflect.BoolKind:
		return value.Bool(n != 0), nil
	case protoreflect.EnumKind:
		return f.symbol(int32(n)), nil
	case protoreflect.FloatKind:
		return datum.Float(math.Float32frombits(uint32(n))), nil
	case protoreflect.DoubleKind:
		return datum.Double(math.Float64frombits(n)), nil
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return value.Int(int64(int32(n))), nil
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return value.Int(protowire.DecodeZigZag(n)), nil
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if n > math.MaxInt64 {
			number, _ := value.ParseNumber(strconv.FormatUint(n, 10))
			return number, nil
		}
	}
	return value.Int(int64(n)), nil
}
