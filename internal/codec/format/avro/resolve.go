package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// Resolve returns a schema that decodes writer's data into reader's shape, by
// Avro's rules of schema resolution. As in Java, a mismatch is an error only for
// data that reaches it. Unlike there, promoting a number never rounds it, and a
// decimal or time keeps the writer's unit. The result can't encode.
func Resolve(writer, reader *Schema) *Schema { return resolver{}.resolve(writer, reader) }

// resolver remembers pairs of records, since they may contain themselves.
type resolver map[[2]*Schema]*Schema

func mismatch(format string, args ...any) *Schema {
	return &Schema{base: unreadable, fault: fmt.Errorf(format, args...)}
}

func (r resolver) resolve(writer, reader *Schema) *Schema {
	if known := r[[2]*Schema{writer, reader}]; known != nil {
		return known
	}
	s := new(*writer)
	switch {
	case writer.base == union:
		s.branches = nil
		for _, branch := range writer.branches {
			s.branches = append(s.branches, r.resolve(branch, reader))
		}
		return s
	case reader.base == union:
		for _, fits := range []func(w, r *Schema) bool{identical, matches, promotes} {
			if i := slices.IndexFunc(reader.branches, func(b *Schema) bool { return fits(writer, b) }); i >= 0 {
				return r.resolve(writer, reader.branches[i])
			}
		}
		return mismatch("it was written as %s, which the schema file's union lacks", writer)
	case !matches(writer, reader) && !promotes(writer, reader):
		return mismatch("it was written as %s, and the schema file has %s", writer, reader)
	}

	switch writer.base {
	case record:
		r[[2]*Schema{writer, reader}] = s
		r.record(s, writer, reader)
	case array, dictionary:
		s.element = r.resolve(writer.element, reader.element)
	case enum:
		s.symbols = slices.Clone(writer.symbols)
		for i, symbol := range s.symbols {
			if _, known := reader.places[symbol]; !known {
				s.symbols[i] = reader.fallback
			}
		}
	case text, bytes, fixed, integer, long:
		if writer.logical == plain && reader.base != float && reader.base != double {
			return reader // the same on the wire
		}
	}
	return s
}

func (r resolver) record(s, writer, reader *Schema) {
	s.template, s.fields = slices.Clone(reader.template), slices.Clone(writer.fields)
	for i := range s.fields {
		s.fields[i].place = -1
	}
	for place, f := range reader.fields {
		i, written := writer.places[f.name]
		for _, alias := range f.aliases {
			if !written {
				i, written = writer.places[alias]
			}
		}
		if written && s.fields[i].place < 0 {
			s.fields[i].place, s.fields[i].schema = place, r.resolve(writer.fields[i].schema, f.schema)
			continue
		}
		var err error
		if s.template[place].Value, err = f.defaultValue(); err != nil {
			*s = *mismatch("the writer's %s lacks the field %q: %v", writer, f.name, err)
			return
		}
	}
}

func (f field) defaultValue() (value.Value, error) {
	if f.initial == nil {
		return value.Value{}, fmt.Errorf("give %q a default in the schema file", f.name)
	}
	data, err := f.initial()
	if err != nil {
		return value.Value{}, err
	}
	return f.schema.Decode(data, new(datum.Arena))
}

func identical(writer, reader *Schema) bool {
	return writer.name == reader.name && matches(writer, reader)
}

func matches(writer, reader *Schema) bool {
	short := func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
	named := func(name string) bool { return short(name) == short(writer.name) }
	return writer.base == reader.base && (writer.base != fixed || writer.size == reader.size) &&
		(named(reader.name) || slices.ContainsFunc(reader.aliases, named))
}

func promotes(writer, reader *Schema) bool {
	w, r := writer.base, reader.base
	return integer <= w && w < r && r <= double || w == text && r == bytes || w == bytes && r == text
}
