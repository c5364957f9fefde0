package format

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// serde is what Java's number serdes share: a fixed size, big-endian.
type serde struct {
	name    string
	size    int
	setting string
}

func (s serde) checkSize(data []byte) error {
	if _, _, framed := unframe(data); framed && len(data) != s.size {
		return fmt.Errorf("not a Java %s: %s", s.name, binaryAdvice(data, s.setting))
	} else if len(data) != s.size {
		return fmt.Errorf("a Java %s has %d bytes, but this has %d: set %s to the format that wrote it (text or json, for digits)", s.name, s.size, len(data), s.setting)
	}
	return nil
}

func (s serde) number(v value.Value) (value.Value, error) {
	v, err := single(v)
	if err != nil {
		return v, err
	}
	n, ok := v.Number()
	if !ok {
		return v, fmt.Errorf("cannot write %s as a Java %s: select one field that is a number, or use the format json", brief(v), s.name)
	}
	return n, nil
}

type integerCodec struct{ serde }

func openInteger(size int) func(use) (reader, error) {
	return func(u use) (reader, error) { return integerCodec{serde{u.Name, size, u.keyed("format")}}, nil }
}

func (c integerCodec) decode(data []byte) (value.Value, error) {
	if err := c.checkSize(data); err != nil {
		return value.Value{}, err
	}
	if c.size == 4 {
		return value.Int(int64(int32(binary.BigEndian.Uint32(data)))), nil
	}
	return value.Int(int64(binary.BigEndian.Uint64(data))), nil
}

func (c integerCodec) encode(dst []byte, v value.Value) ([]byte, error) {
	v, err := c.number(v)
	if err != nil {
		return nil, err
	}
	n, ok := v.Int64()
	switch {
	case ok && c.size == 8:
		return binary.BigEndian.AppendUint64(dst, uint64(n)), nil
	case ok && n == int64(int32(n)):
		return binary.BigEndian.AppendUint32(dst, uint32(n)), nil
	}
	return nil, fmt.Errorf("cannot write %s as a Java %s, which is a whole number of %d bits: round it, or use a wider format", brief(v), c.name, 8*c.size)
}

type doubleCodec struct{ serde }

func openDouble(u use) (reader, error) {
	return doubleCodec{serde{"double", 8, u.keyed("format")}}, nil
}

func (c doubleCodec) decode(data []byte) (value.Value, error) {
	if err := c.checkSize(data); err != nil {
		return value.Value{}, err
	}
	f := math.Float64frombits(binary.BigEndian.Uint64(data))
	// As a null, it would delete a table's row.
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return value.Value{}, fmt.Errorf("the double is %v, which is not a finite number", f)
	}
	return value.Float(f), nil
}

func (c doubleCodec) encode(dst []byte, v value.Value) ([]byte, error) {
	v, err := c.number(v)
	if err != nil {
		return nil, err
	}
	f, err := datum.Real(v, 64)
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), err
}
