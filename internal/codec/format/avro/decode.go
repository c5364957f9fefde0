package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

var errShort = errors.New("the record ends too soon")

// Decode reads all of data as one value, which lives in data and in arena.
func (s *Schema) Decode(data []byte, arena *datum.Arena) (value.Value, error) {
	d := decoder{data, arena}
	v, err := d.value(s, 0)
	if err == nil && len(d.rest) > 0 {
		err = fmt.Errorf("%d bytes are left over", len(d.rest))
	}
	return v, err
}

type decoder struct {
	rest  []byte
	arena *datum.Arena
}

func (d *decoder) long() (int64, error) {
	n, size := binary.Varint(d.rest)
	if size == 0 {
		return 0, errShort
	} else if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	d.rest = d.rest[size:]
	return n, nil
}

func (d *decoder) take(n int64) ([]byte, error) {
	if n < 0 || n > int64(len(d.rest)) {
		return nil, errShort
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b, nil
}

func (d *decoder) bytes() ([]byte, error) {
	n, err := d.long()
	if err != nil {
		return nil, err
	}
	return d.take(n)
}

// choice reads the index of a branch or symbol.
func (d *decoder) choice(among int) (int64, error) {
	i, err := d.long()
	if err == nil && (i < 0 || i >= int64(among)) {
		err = fmt.Errorf("the index %d is not among the schema's %d choices", i, among)
	}
	return i, err
}

func (d *decoder) value(s *Schema, depth int) (v value.Value, err error) {
	var n int64
	var b []byte
	switch s.base {
	case null:
	case boolean:
		if b, err = d.take(1); err == nil && b[0] > 1 {
			err = fmt.Errorf("a boolean is %d", b[0])
		} else if err == nil {
			v = value.Bool(b[0] == 1)
		}
	case integer, long:
		if n, err = d.long(); s.base == integer && n != int64(int32(n)) {
			err = errors.New("an int has more than 32 bits")
		} else if s.logical == temporal {
			v = d.arena.Time(s.temporal, n)
		} else {
			v = value.Int(n)
		}
	case float:
		if b, err = d.take(4); err == nil {
			v = datum.Float(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case double:
		if b, err = d.take(8); err == nil {
			v = datum.Double(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case text:
		if b, err = d.bytes(); err == nil {
			return datum.String(b)
		}
	case bytes:
		if b, err = d.bytes(); err == nil {
			return d.binary(s, b)
		}
	case fixed:
		if b, err = d.take(int64(s.size)); err == nil {
			return d.binary(s, b)
		}
	case enum:
		if n, err = d.choice(len(s.symbols)); err == nil && s.symbols[n] == "" {
			err = fmt.Errorf("the schema file's %s lacks the writer's symbol number %d, and has no default", s, n)
		} else if err == nil {
			v = value.Text(s.symbols[n])
		}
	case union:
		if n, err = d.choice(len(s.branches)); err == nil {
			return d.value(s.branches[n], depth)
		}
	case record:
		return d.record(s, depth+1)
	case array, dictionary:
		return d.collection(s, depth+1)
	case unreadable:
		err = s.fault
	}
	return v, err
}

func (d *decoder) record(s *Schema, depth int) (v value.Value, err error) {
	if s.logical == scaledDecimal {
		scale, err := d.long()
		if err != nil {
			return v, err
		}
		unscaled, err := d.bytes()
		if err != nil {
			return v, err
		}
		return value.FromUnscaled(unscaled, scale)
	}
	if depth > datum.MaxDepth {
		return v, datum.ErrDeep
	}
	// Fields that the reader lacks count against the limit too.
	fields, err := d.arena.Fields(max(len(s.template), len(s.fields)))
	if err != nil {
		return v, err
	}
	fields = fields[:copy(fields, s.template)]
	for i := range s.fields {
		f := &s.fields[i]
		if v, err = d.value(f.schema, depth); err != nil {
			return v, datum.In(f.name, err)
		}
		if f.place >= 0 {
			fields[f.place].Value = v
		}
	}
	return value.DistinctObject(fields), nil
}

func (d *decoder) collection(s *Schema, depth int) (v value.Value, err error) {
	if depth > datum.MaxDepth {
		return v, datum.ErrDeep
	}
	begin := d.arena.Begin()
	for {
		count, err := d.long()
		if count < 0 { // the block's size in bytes follows
			count = -max(count, -math.MaxInt64)
			_, err = d.long()
		}
		switch {
		case err != nil:
			return v, err
		case count == 0 && s.base == array:
			return d.arena.List(begin), nil
		case count == 0:
			return d.arena.Map(begin), nil
		case count > datum.MaxValues:
			return v, datum.ErrLarge
		}
		for range count {
			if err := d.member(s, begin, depth); err != nil {
				return v, err
			}
		}
	}
}

var mapKey = &Schema{base: text}

func (d *decoder) member(s *Schema, begin, depth int) (err error) {
	var key value.Value
	if s.base == dictionary {
		if key, err = d.value(mapKey, depth); err != nil {
			return err
		}
	}
	index := d.arena.Begin() - begin
	v, err := d.value(s.element, depth)
	switch {
	case err == nil:
		return d.arena.Add(key.Text(), v)
	case s.base == array:
		return datum.In(strconv.Itoa(index), err)
	}
	return datum.In(key.Text(), err)
}

var durationParts = map[string]int{"months": 0, "days": 1, "milliseconds": 2}

// binary interprets the content of bytes or a fixed.
func (d *decoder) binary(s *Schema, b []byte) (value.Value, error) {
	switch s.logical {
	case decimal:
		return value.FromUnscaled(b, int64(s.scale))
	case bigDecimal:
		inner := decoder{rest: b}
		unscaled, err := inner.bytes()
		if err != nil {
			return value.Value{}, err
		}
		scale, err := inner.long()
		if err != nil {
			return value.Value{}, err
		}
		return value.FromUnscaled(unscaled, scale)
	case uuid:
		return value.Text(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), nil
	case duration:
		fields, err := d.arena.Fields(len(durationParts))
		if err != nil {
			return value.Value{}, err
		}
		for name, i := range durationParts {
			fields[i] = value.Field{Name: name, Value: value.Int(int64(binary.LittleEndian.Uint32(b[4*i:])))}
		}
		return value.DistinctObject(fields), nil
	}
	return d.arena.Bytes(b), nil
}
