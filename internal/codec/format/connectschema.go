package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// maxSchemaDepth bounds the nesting of a Connect schema. Each level reads the
// text of those below it again.
const maxSchemaDepth = 64

// A converter decodes the logical types within a value that is not null. The
// nil converter stands for a schema that has none.
type converter func(value.Value) (value.Value, error)

func (c converter) apply(v value.Value) (value.Value, error) {
	if c == nil || v.IsNull() {
		return v, nil
	}
	return c(v)
}

func (u *unwrapper) compile(schema value.Value, depth int) converter {
	if depth > maxSchemaDepth {
		return func(v value.Value) (value.Value, error) {
			return v, fmt.Errorf("the schema is nested more than %d deep", maxSchemaDepth)
		}
	}
	name := schema.Field("name").Text()
	switch name {
	case "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal":
		scale := schema.Field("parameters").Field("scale")
		return func(v value.Value) (value.Value, error) { return value.ConnectDecimal(v, scale) }
	}
	// Avro's names have no dot, and mean nothing here.
	if t, ok := datum.TemporalNamed(name); ok && strings.Contains(name, ".") {
		return counted(t.OnLocalClock(u.localClock))
	}
	switch schema.Field("type").Text() {
	case "struct":
		return u.compileStruct(schema, depth)
	case "array":
		if item := u.compile(schema.Field("items"), depth+1); item != nil {
			return eachItem(func(int) converter { return item })
		}
	case "map":
		return u.compileMap(schema, depth)
	}
	return nil
}

func (u *unwrapper) compileStruct(schema value.Value, depth int) converter {
	fields := map[string]converter{}
	for field := range schema.Field("fields").Items() {
		if c := u.compile(field, depth+1); c != nil {
			fields[field.Field("field").Text()] = c
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return eachField(func(name string) converter { return fields[name] })
}

// compileMap handles both forms of a map: an object if its keys are strings,
// and otherwise a list of pairs.
func (u *unwrapper) compileMap(schema value.Value, depth int) converter {
	pair := [2]converter{u.compile(schema.Field("keys"), depth+1), u.compile(schema.Field("values"), depth+1)}
	if pair[0] == nil && pair[1] == nil {
		return nil
	}
	if schema.Field("keys").Field("type").Text() == "string" {
		return eachField(func(string) converter { return pair[1] })
	}
	entry := eachItem(func(i int) converter { return pair[min(i, 1)] })
	return eachItem(func(int) converter { return entry })
}

func eachField(of func(name string) converter) converter {
	return func(v value.Value) (value.Value, error) {
		if v.Kind() != value.KindObject {
			return v, fmt.Errorf("%s is not an object", brief(v))
		}
		fields := make([]value.Field, 0, 8)
		for name, field := range v.Fields() {
			field, err := of(name).apply(field)
			if err != nil {
				return v, fmt.Errorf("field %q: %w", name, err)
			}
			fields = append(fields, value.Field{Name: name, Value: field})
		}
		return value.Object(fields), nil
	}
}

func eachItem(of func(i int) converter) converter {
	return func(v value.Value) (value.Value, error) {
		if v.Kind() != value.KindList {
			return v, fmt.Errorf("%s is not a list", brief(v))
		}
		var items []value.Value
		for item := range v.Items() {
			item, err := of(len(items)).apply(item)
			if err != nil {
				return v, fmt.Errorf("item %d: %w", len(items), err)
			}
			items = append(items, item)
		}
		return value.List(items), nil
	}
}

// inSchemaOrder extends a key's converter to put a struct's fields in the
// order of its schema, however they were written.
func inSchemaOrder(schema value.Value, convert converter) converter {
	if schema.Field("type").Text() != "struct" {
		return convert
	}
	positions := map[string]int{}
	var template []value.Field
	for field := range schema.Field("fields").Items() {
		name := field.Field("field").Text()
		if _, seen := positions[name]; !seen {
			positions[name], template = len(positions), append(template, value.Field{Name: name})
		}
	}
	return func(v value.Value) (value.Value, error) {
		v, err := convert.apply(v)
		if err != nil || v.Kind() != value.KindObject {
			return v, err
		}
		parts := slices.Clone(template)
		for name, field := range v.Fields() {
			i, ok := positions[name]
			if !ok {
				return v, fmt.Errorf("the schema has no field %q", name)
			}
			parts[i].Value = field
		}
		return value.DistinctObject(parts), nil
	}
}

func counted(t datum.Temporal) converter {
	return func(v value.Value) (value.Value, error) {
		n, ok := v.Int64()
		if !ok {
			return v, fmt.Errorf("the date or time %s is not a whole number", brief(v))
		}
		return value.Text(string(t.Append(make([]byte, 0, 32), n))), nil
	}
}
