package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// Append appends v, or says which of its fields doesn't fit.
func (s *Schema) Append(dst []byte, v value.Value) ([]byte, error) {
	e := encoder{out: dst}
	err := e.value(s, v, 0)
	return e.out, err
}

// encoder may leave anything in out after an error.
type encoder struct {
	out   []byte
	steps int // bounds the search through unions within unions
}

func (e *encoder) long(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) bytes(b []byte) { e.text(wire.View(b)) }

func (e *encoder) text(s string) {
	e.long(int64(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) value(s *Schema, v value.Value, depth int) error {
	e.steps++
	if e.steps > 2*datum.MaxValues {
		return datum.ErrLarge
	} else if depth > datum.MaxDepth {
		return datum.ErrDeep
	}
	switch s.base {
	case null:
		if !v.IsNull() {
			return datum.Mismatch(v, "null")
		}
	case boolean:
		b, err := datum.Boolean(v)
		e.out = append(e.out, 0)
		if b {
			e.out[len(e.out)-1] = 1
		}
		return err
	case integer, long:
		return e.integer(s, v)
	case float:
		f, err := datum.Real(v, 32)
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(f)))
		return err
	case double:
		f, err := datum.Real(v, 64)
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
		return err
	case text:
		t, err := datum.Text(v)
		e.text(t)
		return err
	case bytes:
		b, err := content(s, v)
		e.bytes(b)
		return err
	case fixed:
		b, err := content(s, v)
		if err == nil && len(b) != s.size {
			err = datum.Mismatch(v, fmt.Sprintf("%d bytes", s.size))
		}
		e.out = append(e.out, b...)
		return err
	case enum:
		i, ok := s.places[v.Text()]
		if !ok {
			return datum.Mismatch(v, fmt.Sprintf("one of %.200s", strings.Join(s.symbols, ", ")))
		}
		e.long(int64(i))
	case union:
		return e.union(s, v, depth)
	case record:
		return e.record(s, v, depth+1)
	case array, dictionary:
		return e.collection(s, v, depth+1)
	}
	return nil
}

func (e *encoder) integer(s *Schema, v value.Value) error {
	if s.logical == temporal {
		count, err := s.temporal.Count(v)
		if err != nil {
			return err
		}
		v = value.Int(count)
	}
	bits := 64
	if s.base == integer {
		bits = 32
	}
	n, err := datum.Integer(v, bits)
	e.long(n)
	return err
}

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// content returns what v puts in bytes or a fixed.
func content(s *Schema, v value.Value) ([]byte, error) {
	switch s.logical {
	case decimal:
		n, _, err := datum.Unscaled(v, s.scale)
		if err != nil {
			return nil, err
		} else if datum.Precision(n) > s.precision {
			return nil, datum.Mismatch(v, fmt.Sprintf("a decimal with at most %d digits before the point", s.precision-s.scale))
		}
		if s.base == fixed {
			return datum.TwosComplement(n, s.size), nil
		}
		return datum.TwosComplement(n, 0), nil
	case bigDecimal:
		n, scale, err := datum.Unscaled(v, datum.AnyScale)
		if err != nil {
			return nil, err
		}
		var inner encoder
		inner.bytes(datum.TwosComplement(n, 0))
		inner.long(int64(scale))
		return inner.out, nil
	case uuid:
		if !uuidText.MatchString(v.Text()) {
			return nil, datum.Mismatch(v, "a UUID")
		}
		return hex.DecodeString(strings.ReplaceAll(v.Text(), "-", ""))
	case duration:
		members, err := datum.Members(v, durationParts)
		var b []byte
		for _, m := range members {
			n, ok := m.Value.Int64()
			if !ok || n != int64(uint32(n)) {
				return nil, datum.Mismatch(v, "months, days and milliseconds, each a whole number from 0")
			}
			b = binary.LittleEndian.AppendUint32(b, uint32(n))
		}
		return b, err
	}
	return datum.Binary(v)
}

func (e *encoder) record(s *Schema, v value.Value, depth int) error {
	if s.logical == scaledDecimal {
		n, scale, err := datum.Unscaled(v, datum.AnyScale)
		if err == nil {
			e.long(int64(scale))
			e.bytes(datum.TwosComplement(n, 0))
		}
		return err
	}
	members, err := datum.Members(v, s.places)
	if err != nil {
		return err
	}
	for i, f := range s.fields {
		if m := members[i]; m.Given || f.initial == nil {
			if err = e.value(f.schema, m.Value, depth); err != nil && !m.Given {
				err = errors.New("the record lacks it, and the schema has no default for it")
			}
		} else {
			var initial []byte
			initial, err = f.initial()
			e.out = append(e.out, initial...)
		}
		if err != nil {
			return datum.In(f.name, err)
		}
	}
	return nil
}

func (e *encoder) collection(s *Schema, v value.Value, depth int) error {
	if v.Kind() != s.kind() {
		return datum.Mismatch(v, "an Avro "+s.String())
	}
	if n := v.Len(); n > 0 {
		e.long(int64(n))
	}
	i := 0
	for item := range v.Items() {
		if err := e.value(s.element, item, depth); err != nil {
			return datum.In(strconv.Itoa(i), err)
		}
		i++
	}
	for name, member := range v.Fields() {
		err := e.value(mapKey, value.Text(name), depth)
		if err == nil {
			err = e.value(s.element, member, depth)
		}
		if err != nil {
			return datum.In(name, err)
		}
	}
	e.long(0)
	return nil
}

// union takes the first branch that fits among the best suited.
func (e *encoder) union(s *Schema, v value.Value, depth int) error {
	var first error
	start := len(e.out)
	for rank := range 3 {
		for i, branch := range s.branches {
			if branch.rank(v) != rank {
				continue
			}
			e.long(int64(i))
			err := e.value(branch, v, depth)
			if err == nil {
				return nil
			}
			e.out = e.out[:start]
			if first == nil {
				first = err
			}
		}
	}
	if first == nil {
		return datum.Mismatch(v, "one of the union's types")
	}
	return first
}

// rank says how well a branch suits v: 0 is best, and 3 is not at all.
func (s *Schema) rank(v value.Value) int {
	switch {
	case s.base == null && !v.IsNull():
		return 3
	case s.kind() != v.Kind():
		return 2
	case v.Kind() == value.KindText && s.base != text:
		return 1 // a word may look like Base64
	}
	return 0
}

// kind returns what a type other than a union decodes to.
func (s *Schema) kind() value.Kind {
	switch {
	case s.logical == decimal || s.logical == bigDecimal || s.logical == scaledDecimal:
		return value.KindNumber
	case s.logical == duration || s.base == record || s.base == dictionary:
		return value.KindObject
	case s.base == array:
		return value.KindList
	case s.base == null:
		return value.KindNull
	case s.base == boolean:
		return value.KindBool
	case s.base <= double && s.logical == plain:
		return value.KindNumber
	}
	return value.KindText
}
