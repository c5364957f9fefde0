package format

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

// Decoder reads record values, for one goroutine.
type Decoder struct {
	reader     reader
	scanner    scanner // the reader, if it is one and there are slots
	projection *value.Projection
}

// NewDecoder returns a decoder that fills the slots of p, which may be nil.
func NewDecoder(spec Spec, env *Env, p *value.Projection) (*Decoder, error) {
	c, err := use{Spec: spec, env: env}.reader()
	if err != nil {
		return nil, err
	}
	d := &Decoder{reader: c, projection: p}
	if p != nil {
		d.scanner, _ = c.(scanner)
	}
	return d, nil
}

// Decode returns the value in data, which is null if data is nil, and sets each
// slot of the projection. Both alias data, and last until the next call. After an
// error the slots are unspecified.
func (d *Decoder) Decode(data []byte, slots []value.Value) (v value.Value, err error) {
	if data != nil {
		if d.scanner != nil {
			return d.scanner.scan(data, d.projection, slots)
		}
		if v, err = d.reader.decode(data); err != nil {
			return value.Value{}, err
		}
	}
	if d.projection != nil {
		d.projection.Fill(v, slots)
	}
	return v, nil
}

// KeyDecoder reads record keys, for one goroutine.
type KeyDecoder struct {
	reader reader
	parts  []value.Value
	text   []byte
}

// NewKeyDecoder returns a decoder for keys in the given format.
func NewKeyDecoder(spec Spec, env *Env) (*KeyDecoder, error) {
	c, err := use{Spec: spec, env: env, key: true}.reader()
	if err != nil {
		return nil, err
	}
	return &KeyDecoder{reader: c}, nil
}

// Decode returns a key's text, which may alias data and lasts until the next call.
// A struct or list gives the key that its values would give as the parts of `key:`. So the result is null
// if data is nil, or if any part is.
func (d *KeyDecoder) Decode(data []byte) (value.Value, error) {
	if data == nil {
		return value.Value{}, nil
	}
	v, err := d.reader.decode(data)
	if err != nil || v.Kind() == value.KindText {
		return v, err
	}
	return d.keyOf(v), nil
}

// keyOf is apart from Decode so that text keys don't pay for its iterators.
func (d *KeyDecoder) keyOf(v value.Value) value.Value {
	d.parts = d.parts[:0]
	switch v.Kind() {
	case value.KindObject:
		for _, part := range v.Fields() {
			d.parts = append(d.parts, part)
		}
	case value.KindList:
		for part := range v.Items() {
			d.parts = append(d.parts, part)
		}
	default:
		d.parts = append(d.parts, v)
	}
	if len(d.parts) == 0 || slices.ContainsFunc(d.parts, value.Value.IsNull) {
		return value.Value{}
	}
	d.text = value.AppendKey(d.text[:0], d.parts)
	return value.Text(string(d.text))
}
