package format

import (
	"fmt"

	"github.com/edge/edge/internal/lang/value"
)

// Encoder writes values for one topic, for one goroutine.
type Encoder struct{ encoder encoder }

// NewEncoder returns an encoder for records that go to topic. It may ask
// the registry, and fail with [ErrUnavailable].
func NewEncoder(spec Spec, env *Env, topic string) (*Encoder, error) {
	c, err := use{Spec: spec.Of(topic), env: env}.encoder()
	if err != nil {
		return nil, err
	}
	return &Encoder{encoder: c}, nil
}

// Append appends the bytes of v to dst. Null has none, so with a nil dst the
// result is nil, Kafka's null, for null and for nothing else. A format of
// single values writes a record that has one field as that field.
func (e *Encoder) Append(dst []byte, v value.Value) ([]byte, error) {
	if v.IsNull() {
		return dst, nil
	}
	out, err := e.encoder.encode(dst, v)
	switch {
	case err != nil:
		return dst, err
	case out == nil:
		return []byte{}, nil
	}
	return out, nil
}

// KeyEncoder writes keys for one topic, for one goroutine.
type KeyEncoder struct {
	Encoder
	// check reads back what was written, less any frame. It is nil for text.
	check *KeyDecoder
}

// NewKeyEncoder is NewEncoder for keys.
func NewKeyEncoder(spec Spec, env *Env, topic string) (*KeyEncoder, error) {
	c, err := use{Spec: spec.Of(topic), env: env, key: true}.encoder()
	if err != nil {
		return nil, err
	}
	e := &KeyEncoder{Encoder: Encoder{c}}
	switch c := c.(type) {
	case textEncoder, jsonEncoder:
		return e, nil
	case *schemaWriter:
		spec = (Spec{Name: spec.Name, Message: spec.Message, SurelyBare: true, File: &File{Path: c.title, schema: c.schema}})
		if !spec.isBinary() {
			spec = Spec{Name: "json"}
		}
	}
	e.check, err = NewKeyDecoder(spec, nil)
	return e, err
}

// Append appends the bytes that a KeyDecoder reads as key. So no two keys, such
// as 7 and 007, become one.
func (e *KeyEncoder) Append(dst []byte, key string) (out []byte, err error) {
	v, start := value.Text(key), len(dst)
	if w, ok := e.encoder.(*schemaWriter); ok {
		if v, err = w.keyValue(key); err != nil {
			return dst, err
		}
		start += len(w.frame)
	}
	if out, err = e.Encoder.Append(dst, v); err != nil || e.check == nil {
		return out, err
	}
	back, err := e.check.Decode(out[start:])
	if err == nil && (back.IsNull() || back.Text() != key) {
		err = fmt.Errorf("%s would be read back as %s: give the key that spelling, or a format that holds text", brief(value.Text(key)), brief(back))
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// single returns the field of a record that has just one, and otherwise v.
func single(v value.Value) (value.Value, error) {
	if v.Kind() != value.KindObject || v.Len() != 1 {
		return v, nil
	}
	for name, field := range v.Fields() {
		if field.IsNull() {
			return v, fmt.Errorf("the record's only field, %q, is null, which this format cannot write: give it a default with ??, or filter it out with where", name)
		}
		v = field
	}
	return v, nil
}
