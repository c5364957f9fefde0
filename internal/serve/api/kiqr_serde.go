package api

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

const serdePrefix = "org.apache.kafka.common.serialization.Serdes$"

// serdeFormats gives the format of each of Java's serdes. Text needs none: its bytes are as they are.
var serdeFormats = map[string]string{
	"StringSerde": "", "ByteArraySerde": "", "LongSerde": "long", "IntegerSerde": "int", "DoubleSerde": "double",
}

// serde is a Java serde that a request has named, for one goroutine.
type serde struct {
	param, name string
	// These are nil for text.
	decoder *format.KeyDecoder
	encoder *format.Encoder
}

func (p params) serde(param string) (s serde, err error) {
	if p.Get(param) == "" {
		return s, badRequest("%s is missing: name a Java class, such as %sStringSerde", param, serdePrefix)
	}
	name, qualified := strings.CutPrefix(p.Get(param), serdePrefix)
	spec, known := serdeFormats[name]
	if !qualified || !known {
		return s, badRequest("%s is %.200q: use %s followed by one of %s (in a shell, the $ needs single quotes)",
			param, p.Get(param), serdePrefix, strings.Join(slices.Sorted(maps.Keys(serdeFormats)), ", "))
	}
	s = (serde{param: param, name: name})
	if spec == "" {
		return s, nil
	}
	if s.decoder, err = format.NewKeyDecoder(format.Spec{Name: spec}, nil); err == nil {
		s.encoder, err = format.NewEncoder(format.Spec{Name: spec}, nil, "")
	}
	return s, err
}

func (s serde) isText() bool { return s.encoder == nil }

// parseKey reads a key in Base64, and returns its bytes and its text in a store.
func (s serde) parseKey(what, encoded string) (raw []byte, key string, err error) {
	// An unescaped + in a query arrives as a space. Java takes Base64 without its padding too.
	raw, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.ReplaceAll(encoded, " ", "+"), "="))
	if err != nil {
		return nil, "", badRequest("%s is %.200q: use the standard Base64 of the key's bytes", what, encoded)
	}
	if s.isText() {
		return raw, string(raw), nil
	}
	v, err := s.decoder.Decode(raw)
	if err != nil || v.IsNull() {
		return nil, "", badRequest("the %d bytes of %s are no key that %s writes: check %s", len(raw), what, s.name, s.param)
	}
	return raw, v.Text(), nil
}

// keyBytes is the inverse of parseKey. So "007" is no Long: it would be the key 7 too.
func (s serde) keyBytes(key string) ([]byte, error) {
	if s.isText() {
		return []byte(key), nil
	}
	if raw, err := s.encoder.Append(nil, value.Text(key)); err == nil {
		if back, err := s.decoder.Decode(raw); err == nil && back.Text() == key {
			return raw, nil
		}
	}
	return nil, badRequest("%s can't write the key %.200q: use StringSerde as %s", s.name, key, s.param)
}

// valueBytes returns a row's value, or false if that is null: Kafka Streams has no such row.
func (s serde) valueBytes(st *store, row state.Row) ([]byte, bool, error) {
	v := value.Trusted(string(st.values.Append(nil, row)))
	if name, ok := soleAggregate(st.Node); ok {
		v = v.Field(name)
	}
	switch {
	case v.IsNull():
		return nil, false, nil
	case s.isText() && v.Kind() == value.KindText:
		return []byte(v.Text()), true, nil
	case s.isText():
		return v.AppendJSON(nil), true, nil
	}
	if v.Kind() != value.KindObject { // whose only field the encoder would take
		if raw, err := s.encoder.Append(nil, v); err == nil {
			return raw, true, nil
		}
	}
	mend := fmt.Sprintf("use StringSerde as %s", s.param)
	if v.Kind() == value.KindNumber {
		mend += ", which keeps every digit"
	}
	return nil, false, badRequest("%s can't write the value of the key %.200q, which is %s: %s", s.name, row.Key, v.Describe(), mend)
}

// soleAggregate returns the name of the aggregate of a table whose rows have just one.
func soleAggregate(n *plan.Node) (string, bool) {
	for n.Group == nil && n.Follows() && len(n.From) == 1 && n.Select == nil && n.Set == nil && n.With == nil {
		n = n.From[0] // It only filters.
	}
	if n.Group == nil || len(n.Group.Aggregates)+len(n.Group.Derive) != 1 {
		return "", false
	}
	return n.Group.Aggregates[0].Name, true
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}
