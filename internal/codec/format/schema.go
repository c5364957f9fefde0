package format

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/edge/edge/internal/codec/format/avro"
	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/codec/format/protobuf"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// schemaTypes holds the formats that have a schema.
var schemaTypes = map[string]registry.Type{"avro": registry.Avro, "protobuf": registry.Protobuf, "json_schema": registry.JSON}

func formatOf(t registry.Type) string {
	for name, known := range schemaTypes {
		if known == t {
			return name
		}
	}
	return t.String()
}

// schema is a compiled schema of any type, which goroutines share.
type schema struct {
	source *registry.Schema
	// One of these is set, according to source.Type.
	avro  *avro.Schema
	proto *protobuf.File
	json  *jsonschema.Schema
}

// A writer is the part of a schema that records are written with.
type writer interface {
	Append(dst []byte, v value.Value) ([]byte, error)
	// Parts names the fields of a record in order, and is nil for any other type.
	Parts() []string
	// PartsOf is Parts for the type of one of those fields, which may be optional.
	PartsOf(field string) []string
}

// compileSchema compiles a schema from the registry.
func compileSchema(source *registry.Schema) (s *schema, err error) {
	s = &schema{source: source}
	switch source.Type {
	case registry.Avro:
		var imports []string
		for _, i := range source.Imports {
			imports = append(imports, i.Text)
		}
		s.avro, err = avro.ParseWritten(source.Text, imports...)
	case registry.Protobuf:
		s.proto, err = protobuf.Parse(fmt.Sprint("schema-", source.ID), source.Text, func(path string) (string, error) {
			if i := slices.IndexFunc(source.Imports, func(i registry.Import) bool { return i.Name == path }); i >= 0 {
				return source.Imports[i].Text, nil
			}
			return "", fmt.Errorf("it imports %s, which is not among its references", path)
		})
	default:
		s.json, err = compileJSONSchema(source)
	}
	if err != nil {
		return nil, fmt.Errorf("the registry's schema %d can't be used: %w", source.ID, err)
	}
	return s, nil
}

// writer picks the message of a Protobuf schema, and returns its indexes too.
func (s *schema) writer(message string) (writer, []int, error) {
	switch {
	case s.avro != nil:
		return s.avro, nil, nil
	case s.json != nil:
		return jsonWriter{s.json, value.Trusted(s.source.Text)}, nil, nil
	}
	m, err := s.proto.Named(message)
	if err != nil {
		return nil, nil, err
	}
	return m, m.Indexes, nil
}

func compileJSONSchema(source *registry.Schema) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft7) // the registry's
	c.UseLoader(noLoader{})
	base := &url.URL{Scheme: "registry", Host: "schemas", Path: "/root"}
	root := base.String()
	bases := []*url.URL{base}
	if own, err := base.Parse(value.Trusted(source.Text).Field("$id").Text()); err == nil {
		bases = append(bases, own)
	}
	add := func(address, text string) error {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err == nil {
			err = c.AddResource(address, document)
		}
		if _, twice := errors.AsType[*jsonschema.ResourceExistsError](err); twice {
			return nil
		}
		return err
	}
	if err := add(root, source.Text); err != nil {
		return nil, err
	}
	for _, i := range source.Imports {
		for _, base := range bases {
			address, err := base.Parse(i.Name)
			if err == nil {
				err = add(address.String(), i.Text)
			}
			if err != nil {
				return nil, fmt.Errorf("its reference %s: %w", i.Name, err)
			}
		}
	}
	return c.Compile(root)
}

// noLoader keeps a schema from naming files or hosts for edge to read.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref must point into the same schema, or to one of its references in the registry")
}

// jsonWriter writes JSON that a schema accepts.
type jsonWriter struct {
	schema   *jsonschema.Schema
	document value.Value
}

func (w jsonWriter) Parts() (names []string) {
	for name := range w.document.Field("properties").Fields() {
		names = append(names, name)
	}
	return names
}

func (w jsonWriter) PartsOf(field string) (names []string) {
	described := w.document.Field("properties").Field(field)
	for _, choice := range slices.AppendSeq([]value.Value{described}, described.Field("oneOf").Items()) {
		names = append(names, jsonWriter{document: choice}.Parts()...)
	}
	return names
}

var english = message.NewPrinter(language.English)

func (w jsonWriter) Append(dst []byte, v value.Value) ([]byte, error) {
	out := v.AppendJSON(dst)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(wire.View(out[len(dst):])))
	if err == nil {
		err = w.schema.Validate(document)
	}
	fault, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return out, err
	}
	for len(fault.Causes) > 0 {
		fault = fault.Causes[len(fault.Causes)-1] // an optional field's first choice is null
	}
	err = errors.New(fault.ErrorKind.LocalizedString(english))
	for _, name := range slices.Backward(fault.InstanceLocation) {
		err = datum.In(name, err)
	}
	return nil, err
}
