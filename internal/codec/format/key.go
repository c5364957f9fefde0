package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// KeyDecoder reads record keys, for one goroutine.
type KeyDecoder struct {
	spec   Spec
	env    *Env
	reader reader
	parts  []value.Value
	text   []byte

	names, order []string // of this key's fields, and of the last one's
	warning      string
}

// NewKeyDecoder returns a decoder for keys in the given format.
func NewKeyDecoder(spec Spec, env *Env) (*KeyDecoder, error) {
	c, err := use{Spec: spec, env: env, key: true}.reader()
	if err != nil {
		return nil, err
	}
	if env == nil {
		env = new(Env)
	}
	return &KeyDecoder{spec: spec, env: env, reader: c}, nil
}

// Value returns a key as it was written. It may alias data, and lasts until the next call.
func (d *KeyDecoder) Value(data []byte) (value.Value, error) {
	if data == nil {
		return value.Value{}, nil
	}
	return d.reader.decode(data)
}

// Decode returns a key's text, which may alias data and lasts until the next call.
// A struct or list gives the key that its values would give as the parts of `key:`. So the result is null
// if data is nil, or if any part is.
func (d *KeyDecoder) Decode(data []byte) (value.Value, error) {
	v, err := d.Value(data)
	if err != nil || v.IsNull() || v.Kind() == value.KindText && d.spec.Fields == nil {
		return v, err
	}
	return d.keyOf(v)
}

// keyOf is apart from Decode so that text keys don't pay for its iterators.
func (d *KeyDecoder) keyOf(v value.Value) (value.Value, error) {
	d.parts, d.names = d.parts[:0], d.names[:0]
	switch {
	case d.spec.Fields != nil:
		for _, name := range d.spec.Fields {
			part, found := v.Lookup(name)
			if !found {
				return value.Value{}, fmt.Errorf("%s has no field %q, which key_fields names", brief(v), name)
			}
			d.parts = append(d.parts, part)
		}
	case v.Kind() == value.KindObject:
		for name, part := range v.Fields() {
			d.parts, d.names = append(d.parts, part), append(d.names, name)
		}
		if len(d.names) > 1 && d.warning == "" && !slices.Equal(d.names, d.order) {
			d.compareOrder()
		}
	case v.Kind() == value.KindList:
		d.parts = slices.AppendSeq(d.parts, v.Items())
	default:
		d.parts = append(d.parts, v)
	}
	if len(d.parts) == 0 || slices.ContainsFunc(d.parts, value.Value.IsNull) {
		return value.Value{}, nil
	}
	d.text = value.AppendKey(d.text[:0], d.parts)
	return value.Text(string(d.text)), nil
}

// compareOrder looks across the whole process, since keys in two orders are other
// bytes, and so are mostly in other partitions.
func (d *KeyDecoder) compareOrder() {
	d.order = d.order[:0]
	for _, name := range d.names {
		d.order = append(d.order, strings.Clone(name))
	}
	first := d.env.firstKeyOrder(d.spec.Topic, d.order)
	if !slices.Equal(first, d.order) && slices.Equal(slices.Sorted(slices.Values(first)), slices.Sorted(slices.Values(d.order))) {
		d.warning = fmt.Sprintf("the keys of %s have their fields in two orders, which count as different keys: add key_fields: [%.200s]",
			d.spec.Topic, strings.Join(first, ", "))
	}
}

// Warning is empty, unless the keys so far show that the pipeline misreads them.
func (d *KeyDecoder) Warning() string { return d.warning }
