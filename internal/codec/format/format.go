// Package format turns the bytes of Kafka keys and values into values, and back.
//
// Each format has a reader, an encoder and a line in the table below. Decoder,
// KeyDecoder, Encoder and KeyEncoder add what all formats have in common: nulls,
// field slots and the text of keys.
package format

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// ErrUnavailable is wrapped by an error that says nothing about the record:
// the caller waits and tries the same record again. Every other error of a
// decoder means that the record is malformed. Making an encoder may fail with
// it too, but using one never does.
var ErrUnavailable = registry.ErrUnavailable

// Spec is a format as a pipeline names it.
type Spec struct {
	// Name is one of Names. Empty means json for a value and text for a key.
	Name string
	// SniffJSON makes a text key be read as a struct if it is a JSON object, or
	// has the registry's frame.
	SniffJSON bool
	// Fields, if set, are those that count of a key that is a struct, in order.
	Fields []string
	// Compression is empty, or one of Compressions.
	Compression string
	// Columns and Delimiter are for csv. The default is a comma.
	Columns   []string
	Delimiter rune
	// LocalClock says that the source has a time zone, for timestamps that lack one.
	LocalClock bool

	// The rest is for formats that have a schema.

	// Framed says that each record names its schema in the registry. Otherwise File is set.
	Framed bool
	// SurelyBare says that a record which looks framed is not.
	SurelyBare bool
	// File is the schema to read or write with. Without it, records are read as
	// they were written, and written with their subject's latest schema.
	File *File
	// Message picks one of a Protobuf schema's.
	Message string
	// Subject is where output's schema is. The default is TOPIC-value.
	Subject string

	// Topic is the one that is read or written; see Of.
	Topic string
}

// Of returns s for reading the given topic.
func (s Spec) Of(topic string) Spec {
	s.Topic = topic
	return s
}

// HasSchema reports whether the format's records are described by a schema.
func (s Spec) HasSchema() bool {
	_, ok := schemaTypes[s.Name]
	return ok
}

// A reader reads one format, for one goroutine. It never sees a nil record.
type reader interface {
	// decode's result may alias data, and may be overwritten by the next call.
	decode(data []byte) (value.Value, error)
}

// A scanner is a reader that fills slots faster while decoding than afterwards.
type scanner interface {
	scan(data []byte, p *value.Projection, slots []value.Value) (value.Value, error)
}

// An encoder writes one format, for one goroutine. It never sees a null value.
type encoder interface {
	encode(dst []byte, v value.Value) ([]byte, error)
}

// use is what a reader or encoder is made for.
type use struct {
	Spec
	env *Env
	key bool // for keys, whose structs must come in schema order
}

type format struct {
	name    string
	reader  func(use) (reader, error)
	encoder func(use) (encoder, error) // nil if the format is only for the values of sources
}

var formats = []format{
	{"json", openJSONReader, always(jsonEncoder{})},
	{"text", openTextReader, always(textEncoder{})},
	{"int", openInteger(4), always(integerCodec{serde{name: "int", size: 4}})},
	{"long", openInteger(8), always(integerCodec{serde{name: "long", size: 8}})},
	{"double", openDouble, always(doubleCodec{serde{name: "double", size: 8}})},
	{"avro", openSchemaReader, openSchemaWriter},
	{"protobuf", openSchemaReader, openSchemaWriter},
	{"json_schema", openJSONReader, openSchemaWriter},
	{"json_lines", openLinesReader, nil},
	{"csv", openCSVReader, nil},
}

func always(e encoder) func(use) (encoder, error) {
	return func(use) (encoder, error) { return e, nil }
}

// Names lists the formats of a source's values, and those of keys and of output.
func Names() (values, others []string) {
	for _, f := range formats {
		values = append(values, f.name)
		if f.encoder != nil {
			others = append(others, f.name)
		}
	}
	return values, others
}

func (u use) format() (format, error) {
	fallback := "json"
	if u.key {
		fallback = "text"
	}
	for _, f := range formats {
		if f.name == cmp.Or(u.Name, fallback) {
			return f, nil
		}
	}
	names, _ := Names()
	return format{}, fmt.Errorf("unknown format %q: use one of %s", u.Name, strings.Join(names, ", "))
}

func (u use) reader() (reader, error) {
	f, err := u.format()
	if err != nil {
		return nil, err
	}
	u.Name, u.Framed = f.name, u.Framed || u.File == nil
	return f.reader(u)
}

func (u use) encoder() (encoder, error) {
	f, err := u.format()
	if err != nil {
		return nil, err
	}
	if f.encoder == nil {
		return nil, fmt.Errorf("the format %s is only for reading", f.name)
	}
	u.Framed = u.Framed || u.File == nil
	return f.encoder(u)
}

// keyed returns the pipeline file's word for a setting of this format.
func (u use) keyed(setting string) string {
	if u.key {
		return "key_" + setting
	}
	return setting
}

// subject returns the registry's usual name for the schemas of the topic's keys or values.
func (u use) subject() string {
	switch {
	case u.Topic == "":
		return ""
	case u.key:
		return u.Topic + "-key"
	}
	return cmp.Or(u.Subject, u.Topic+"-value")
}

// borrow returns data as a string without copying, less any byte-order mark.
// A file that was piped into a topic leaves one on its first record.
func borrow(data []byte) string { return strings.TrimPrefix(wire.View(data), "\uFEFF") }

// brief returns the start of a value's JSON, for messages.
func brief(v value.Value) string {
	const most = 60
	s := v.String()
	if len(s) > most {
		return strings.ToValidUTF8(s[:most], "") + "…"
	}
	return s
}
