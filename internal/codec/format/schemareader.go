package format

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/codec/format/avro"
	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/codec/format/protobuf"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
)

// schemaReader reads Avro and Protobuf: framed, each record with the schema that
// it names, or bare, with the pipeline's file.
type schemaReader struct {
	use
	avro    *avro.Schema      // the file's, if any
	message *protobuf.Message // likewise

	schemas map[int32]*schema // by id, and resolved against the file
	arena   datum.Arena
	proto   protobuf.Decoder
	indexes []int
	plain   reader // in a rehearsal, for records that are not in the format
}

func openSchemaReader(u use) (_ reader, err error) {
	r := &schemaReader{use: u, schemas: map[int32]*schema{}}
	r.proto.RefuseForeign, r.arena.LocalClock = !u.Framed, u.LocalClock
	if u.File != nil {
		r.avro = u.File.schema.avro
		if r.avro == nil {
			r.message, err = u.File.schema.proto.Named(u.Message)
		}
	}
	switch {
	case err != nil:
	case u.env.rehearsal() && u.key:
		r.plain, err = openTextReader(use{Spec: Spec{SniffJSON: true}, key: true})
	case u.env.rehearsal():
		r.plain, err = openJSONReader(use{Spec: Spec{LocalClock: u.LocalClock}})
	case u.Framed && !u.env.hasRegistry():
		err = ErrNoRegistry
	}
	return r, err
}

func (r *schemaReader) decode(data []byte) (value.Value, error) {
	if r.plain != nil && isWritten(data, r.key) {
		return r.plain.decode(data)
	}
	if !r.Framed {
		return r.bare(data)
	}
	id, body, ok := unframe(data)
	if !ok {
		return value.Value{}, fmt.Errorf("it lacks the schema registry's frame: %s", r.advice(data, "if it is "+r.Name+" without a frame, name its file with "+r.keyed("schema")))
	}
	s, err := r.lookUp(id)
	if err != nil {
		return value.Value{}, err
	}
	v, err := r.framed(s, body)
	if err != nil {
		return value.Value{}, fmt.Errorf("it doesn't match the registry's %s schema %d: %w", formatOf(s.source.Type), id, err)
	}
	return v, nil
}

// isWritten reports whether data is as a person would put it in a file: a key
// as text, and a value as JSON.
func isWritten(data []byte, key bool) bool {
	if key {
		return utf8.Valid(data) && !strings.ContainsFunc(borrow(data), func(r rune) bool { return r < ' ' })
	}
	_, err := value.Parse(borrow(data))
	return err == nil || strings.HasPrefix(borrow(data), `{"`)
}

func (r *schemaReader) lookUp(id int32) (*schema, error) {
	if s := r.schemas[id]; s != nil {
		return s, nil
	}
	if !r.env.hasRegistry() {
		// Only a rehearsal gets here, and it must not go on as if the record were bad.
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ErrNoRegistry)
	}
	source, err := r.env.Registry.ByID(id, r.subject())
	if err != nil {
		return nil, err
	}
	if written := formatOf(source.Type); written != r.Name && r.Name != "" {
		return nil, fmt.Errorf("its schema %d is %s, not %s: set %s: %[2]s", id, written, r.Name, r.keyed("format"))
	}
	s := &schema{source: source}
	if source.Type != registry.JSON {
		if s, err = r.env.compile(source); err != nil {
			return nil, unusable{err}
		}
	}
	if r.avro != nil {
		s = &schema{source: source, avro: avro.Resolve(s.avro, r.avro)}
	}
	r.schemas[id] = s
	return s, nil
}

// unusable is a registered schema that edge can't compile, which is no fault of the record.
type unusable struct{ cause error }

func (unusable) Unwrap() error { return ErrUnavailable }

func (e unusable) Error() string {
	return e.cause.Error() + "; its records wait, and none is lost: fix the schema or its references in the registry and restart edge, or upgrade edge"
}

func (r *schemaReader) framed(s *schema, body []byte) (v value.Value, err error) {
	switch s.source.Type {
	case registry.Avro:
		r.arena.Reset()
		return s.avro.Decode(body, &r.arena)
	case registry.JSON:
		return value.Parse(borrow(body))
	}
	if r.indexes, body, err = cutIndexes(r.indexes[:0], body); err != nil {
		return v, err
	}
	m, err := s.proto.At(r.indexes)
	switch {
	case err != nil:
		return v, err
	case r.message == nil:
		return r.proto.Decode(m, body)
	case r.message.Name != m.Name:
		return v, fmt.Errorf("it is the message %s, and the pipeline reads %s", m.Name, r.message.Name)
	}
	return r.proto.Decode(r.message, body)
}

var errMaybeFramed = errors.New("it can be read both with and without the schema registry's frame: set registry: true or false")

func (r *schemaReader) bare(data []byte) (v value.Value, err error) {
	if r.message != nil {
		v, err = r.proto.Decode(r.message, data)
	} else {
		// Unlike Protobuf, Avro may start as a frame does.
		if _, body, ok := unframe(data); ok && !r.SurelyBare {
			r.arena.Reset()
			if _, err := r.avro.Decode(body, &r.arena); err == nil {
				return v, errMaybeFramed
			}
		}
		r.arena.Reset()
		v, err = r.avro.Decode(data, &r.arena)
	}
	if err == nil {
		return v, nil
	}
	advice := r.advice(data, "check that this schema wrote it")
	if _, _, ok := unframe(data); ok {
		advice = "it starts as the schema registry's frame does: set registry: true, and give --schema-registry"
	}
	return value.Value{}, fmt.Errorf("it doesn't match %s (%w): %s", r.File.Path, err, advice)
}

// advice guesses the format of bytes that are not in this one.
func (r *schemaReader) advice(data []byte, otherwise string) string {
	_, notJSON := value.Parse(borrow(data))
	switch {
	case len(data) == 0:
		return "it is empty, which is not the same as null"
	case notJSON == nil && !r.key:
		return "it is JSON, so set format: json"
	case isWritten(data, true):
		return "it is text, so set " + r.keyed("format") + ": text or json"
	case strings.HasPrefix(string(data), "Obj\x01"):
		return "it is an Avro container file, where a topic needs one record for each value"
	case strings.HasPrefix(string(data), "\xc3\x01"):
		return "it has Avro's single-object header, which edge doesn't read"
	case len(data) > 18 && data[0] == 3 && (data[1] == 0 || data[1] == 5):
		return "it starts as AWS Glue's frame does, which edge doesn't read"
	case len(data) > 9 && strings.HasPrefix(string(data), "\x00\x00\x00\x00\x00"):
		return "it starts as Apicurio's frame with ids of 8 bytes does; have the producer write ids of 4"
	case len(data) == 4 || len(data) == 8 || compressionOf(data) != "":
		return binaryAdvice(data, r.keyed("format")) + "; " + otherwise
	}
	return otherwise
}
