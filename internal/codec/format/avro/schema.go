// Package avro converts between Avro's binary encoding and values.
//
// A library parses and checks schemas. The encoding is done here, because the
// library's way leads through map[string]any, at several times the cost.
package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	library "github.com/twmb/avro"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// Schema is a type. It is safe for concurrent use.
type Schema struct {
	base    base
	logical logical
	name    string   // in full, of a record, enum or fixed
	aliases []string // of that name

	fields   []field
	places   map[string]int // of a record's fields, or an enum's symbols
	symbols  []string
	fallback string  // the symbol that stands for unknown ones
	element  *Schema // of an array or map
	branches []*Schema
	size     int // of a fixed

	temporal         datum.Temporal
	precision, scale int

	// template is what a record's value starts from: its names, and the defaults
	// of the fields that are not on the wire.
	template []value.Field
	// fault is why data of this type can't be read, if base is unreadable.
	fault error
}

type field struct {
	name    string
	aliases []string
	schema  *Schema
	place   int                    // in the template; negative if the reader lacks it
	initial func() ([]byte, error) // the encoded default; nil if there is none
}

type base uint8

const (
	null base = iota
	boolean
	integer
	long
	float
	double
	bytes
	text
	record
	enum
	array
	dictionary
	union
	fixed
	unreadable
)

var baseNames = [...]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "record", "enum", "array", "map", "union", "fixed", "unreadable"}

type logical uint8

const (
	plain logical = iota
	temporal
	decimal
	bigDecimal    // bytes that hold their own scale
	scaledDecimal // Debezium's record of scale and value
	uuid
	duration
)

// String returns the name of the type.
func (s *Schema) String() string { return cmp.Or(s.name, baseNames[s.base]) }

// Parts returns the names of a record's fields, and nil for any other type.
func (s *Schema) Parts() (names []string) {
	for _, f := range s.template {
		names = append(names, f.Name)
	}
	return names
}

// PartsOf is Parts for the type of a record's field, which may be optional.
func (s *Schema) PartsOf(name string) (names []string) {
	for _, f := range s.fields {
		if f.name == name {
			for _, choice := range append([]*Schema{f.schema}, f.schema.branches...) {
				names = append(names, choice.Parts()...)
			}
		}
	}
	return names
}

// Registries hold schemas with names that the specification forbids.
var laxNames = library.WithLaxNames(func(string) error { return nil })

// Parse reads a schema that may use the named types of imports, each of which
// may use those before it.
func Parse(text string, imports ...string) (*Schema, error) {
	var cache library.SchemaCache
	named := compiler{}
	var s *Schema
	seen := map[string]*Schema{}
	for _, source := range append(imports[:len(imports):len(imports)], text) {
		s = seen[source]
		if s != nil {
			continue
		}
		parsed, err := cache.Parse(source, laxNames)
		if err != nil {
			return nil, err
		}
		if s, err = named.compile(parsed.Root(), ""); err != nil {
			return nil, err
		}
		seen[source] = s
	}
	return s, nil
}

// ParseWritten is Parse for a schema that data was written with. It forgives
// defaults of the wrong type, which old producers registered and readers never use.
func ParseWritten(text string, imports ...string) (*Schema, error) {
	s, err := Parse(text, imports...)
	if err == nil {
		return s, nil
	}
	stripped := make([]string, len(imports))
	for i, source := range imports {
		stripped[i] = withoutDefaults(source)
	}
	return Parse(withoutDefaults(text), stripped...)
}

func withoutDefaults(text string) string {
	var tree any
	if json.Unmarshal([]byte(text), &tree) != nil {
		return text
	}
	var strip func(any)
	strip = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			delete(node, "default")
			for _, child := range node {
				strip(child)
			}
		case []any:
			for _, child := range node {
				strip(child)
			}
		}
	}
	strip(tree)
	stripped, _ := json.Marshal(tree) // it came from JSON
	return string(stripped)
}

// compiler holds the named types so far.
type compiler map[string]*Schema

func qualified(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c compiler) compile(n *library.SchemaNode, namespace string) (s *Schema, err error) {
	s = &Schema{base: unreadable, size: n.Size, aliases: n.Aliases}
	for b, name := range baseNames[:unreadable] {
		if name == n.Type || name == "record" && n.Type == "error" {
			s.base = base(b)
		}
	}
	switch s.base {
	case unreadable:
		s = cmp.Or(c[qualified(n.Type, namespace)], c[n.Type])
		if s == nil {
			return nil, fmt.Errorf("unknown type %q", n.Type)
		}
		return s, nil
	case record, enum, fixed:
		s.name, s.places = qualified(n.Name, n.Namespace), map[string]int{}
		c[s.name] = s
	}
	switch s.base {
	case record:
		err = c.fields(s, n)
	case enum:
		s.symbols, s.fallback = n.Symbols, n.EnumDefault
		for i, symbol := range n.Symbols {
			s.places[symbol] = i
		}
	case array:
		s.element, err = c.compile(n.Items, namespace)
	case dictionary:
		s.element, err = c.compile(n.Values, namespace)
	case union:
		s.branches = make([]*Schema, len(n.Branches))
		for i := 0; i < len(n.Branches) && err == nil; i++ {
			s.branches[i], err = c.compile(&n.Branches[i], namespace)
		}
	}
	if err != nil {
		return nil, err
	}
	s.annotate(n)
	return s, nil
}

func (c compiler) fields(s *Schema, n *library.SchemaNode) error {
	namespace := s.name[:max(strings.LastIndexByte(s.name, '.'), 0)]
	for i := range n.Fields {
		from := &n.Fields[i]
		schema, err := c.compile(&from.Type, namespace)
		if err != nil {
			return err
		}
		f := field{name: from.Name, aliases: from.Aliases, schema: schema, place: i}
		if from.HasDefault {
			f.initial = sync.OnceValues(func() ([]byte, error) {
				own, err := from.Type.Schema(laxNames)
				if err != nil {
					return nil, err
				}
				return own.Encode(from.Default)
			})
		}
		s.fields, s.template, s.places[f.name] = append(s.fields, f), append(s.template, value.Field{Name: f.name}), i
	}
	return nil
}

// annotate finds the logical type. One that is unknown or misplaced is ignored, as the specification says.
func (s *Schema) annotate(n *library.SchemaNode) {
	connectName, _ := n.Props["connect.name"].(string)
	t, isTemporal := datum.TemporalNamed(cmp.Or(n.LogicalType, connectName))
	switch {
	case isTemporal && (s.base == long || s.base == integer && !strings.Contains(n.LogicalType, "timestamp")):
		s.logical, s.temporal = temporal, t
	case n.LogicalType == "decimal" && (s.base == bytes || s.base == fixed) && n.Precision > 0:
		s.logical, s.precision, s.scale = decimal, n.Precision, n.Scale
	case n.LogicalType == "big-decimal" && s.base == bytes:
		s.logical = bigDecimal
	case n.LogicalType == "uuid" && s.base == fixed && s.size == 16:
		s.logical = uuid
	case n.LogicalType == "duration" && s.base == fixed && s.size == 12:
		s.logical = duration
	case s.name == "io.debezium.data.VariableScaleDecimal" && len(s.fields) == 2 && s.fields[0].schema.base == integer && s.fields[1].schema.base == bytes:
		s.logical = scaledDecimal
	}
}
