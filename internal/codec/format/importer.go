package format

import (
	"fmt"
	"strings"
	"sync"

	"github.com/edge/edge/internal/lang/value"
)

// Importer prepares records from a file for a topic of a binary format, for one
// goroutine. It registers nothing.
type Importer struct {
	// These are nil for other formats. They ask the registry only if a record needs it.
	keys   func() (*KeyEncoder, error)
	values func() (*Encoder, error)
	// numbers is set for Java's serdes. Any four or eight bytes are one of those, digits too.
	numbers bool
	spec    Spec // of values
}

// NewImporter returns an importer for a source with the given formats. A
// rehearsal reads JSON in place of Avro and Protobuf, and gets it as it is.
func NewImporter(keys, values Spec, env *Env, topic string) *Importer {
	i := &Importer{spec: values, numbers: values.Name == "int" || values.Name == "long" || values.Name == "double"}
	if keys.isBinary() && !env.rehearsal() {
		i.keys = sync.OnceValues(func() (*KeyEncoder, error) { return NewKeyEncoder(keys.asProduced(), env, topic) })
	}
	if i.numbers || values.isBinary() && !env.rehearsal() {
		i.values = sync.OnceValues(func() (*Encoder, error) { return NewEncoder(values.asProduced(), env, topic) })
	}
	return i
}

func (s Spec) isBinary() bool { return s.Name == "avro" || s.Name == "protobuf" }

// asProduced returns how a source's producers write: a file beside the registry is only the reader's view.
func (s Spec) asProduced() Spec {
	if s.Framed {
		s.File = nil
	}
	return s
}

// Convert encodes a key that is text and a value that is JSON, and lets others
// through. dumped says that the record was read from a topic, whose numbers and
// rows are encoded already.
func (i *Importer) Convert(key, data []byte, dumped bool) (_, _ []byte, err error) {
	if i.keys != nil && key != nil && isWritten(key, true) {
		if key, err = i.Key(string(key)); err != nil {
			return nil, nil, fmt.Errorf("key: %w", err)
		}
	}
	if data, err = i.encode(data, dumped); err == nil && i.spec.Compression != "" && !dumped {
		data = compress(i.spec.Compression, data)
	}
	return key, data, err
}

func (i *Importer) encode(data []byte, dumped bool) ([]byte, error) {
	isRow := i.spec.Name == "csv" && !dumped && strings.HasPrefix(borrow(data), "{")
	if !isRow && (i.values == nil || i.numbers && dumped || !i.numbers && !isWritten(data, false)) {
		return data, nil
	}
	v, err := value.Parse(value.NullNonFinite(borrow(data)))
	if err != nil {
		return nil, err
	} else if isRow {
		return csvRow(i.spec, v)
	}
	e, err := i.values()
	if err != nil {
		return nil, err
	}
	return e.Append(nil, v)
}

// EncodesKeys reports whether the topic's keys are Avro or Protobuf.
func (i *Importer) EncodesKeys() bool { return i.keys != nil }

// Key encodes a key's text, if EncodesKeys.
func (i *Importer) Key(text string) ([]byte, error) {
	e, err := i.keys()
	if err != nil {
		return nil, err
	}
	return e.Append(nil, text)
}
