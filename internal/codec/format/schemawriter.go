package format

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/codec/format/protobuf"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
)

// schemaWriter writes every record with the one schema that it was opened with,
// so it never waits for the registry.
type schemaWriter struct {
	writer
	schema *schema
	frame  []byte
	parts  []string
	title  string // of the schema, for messages
}

func openSchemaWriter(u use) (_ encoder, err error) {
	subject := u.subject()
	w := new(schemaWriter)
	var id int32
	switch {
	case u.File != nil:
		w.schema, w.title = u.File.schema, u.File.Path
	case u.env.hasRegistry():
		source, err := u.env.Registry.Latest(subject)
		if err != nil {
			return nil, fmt.Errorf("writing %s to %s needs its subject's schema, or a file as %s: %w", u.Name, u.Topic, u.keyed("schema"), err)
		}
		if written := formatOf(source.Type); written != u.Name {
			return nil, fmt.Errorf("the subject %s is %s, not %s: set %s: %[2]s", subject, written, u.Name, u.keyed("format"))
		}
		if w.schema, err = u.env.compile(source); err != nil {
			return nil, err
		}
		id, w.title = source.ID, fmt.Sprintf("schema %d of subject %s", source.ID, subject)
	case u.env.rehearsal():
		return jsonEncoder{}, nil
	default:
		return nil, ErrNoRegistry
	}

	var indexes []int
	if w.writer, indexes, err = w.schema.writer(u.Message); err != nil {
		return nil, fmt.Errorf("%s: %w, with %s", w.title, err, u.keyed("message"))
	}
	w.parts = w.Parts()
	if !u.Framed || u.env.rehearsal() {
		return w, nil
	}
	if u.File != nil {
		if id, err = register(u.env, subject, w.schema.source); err != nil {
			return nil, fmt.Errorf("%s: %w", w.title, err)
		}
	}
	w.frame = newFrame(id, indexes)
	return w, nil
}

func register(env *Env, subject string, source *registry.Schema) (int32, error) {
	if !env.hasRegistry() {
		return 0, ErrNoRegistry
	}
	imports := func(string) []string { return nil }
	if source.Type == registry.Protobuf {
		imports = protobuf.Imports
	}
	return env.Registry.Register(subject, source, imports)
}

func (w *schemaWriter) encode(dst []byte, v value.Value) ([]byte, error) {
	dst = append(dst, w.frame...)
	out, err := w.Append(dst, v)
	if err == nil {
		return out, nil
	}
	// As in the other formats of single values, a record of one field is that field.
	if field, _ := single(v); w.parts == nil && w.schema.json == nil && field.Kind() != value.KindObject && v.Kind() == value.KindObject {
		if out, err = w.Append(dst, field); err == nil {
			return out, nil
		}
	}
	return nil, fmt.Errorf("it doesn't match %s: %w", w.title, err)
}

// keyValue returns the value whose key text is key.
func (w *schemaWriter) keyValue(key string) (value.Value, error) {
	parts := []value.Value{value.Text(key)}
	if len(w.parts) > 1 {
		list, _ := value.Parse(key)
		parts = slices.Collect(list.Items())
		if len(parts) != len(w.parts) {
			return list, fmt.Errorf("%s has %d fields, and the key %s doesn't have as many parts", w.title, len(w.parts), brief(value.Text(key)))
		}
	}
	// Only JSON has to be told which texts are numbers.
	typed := func(part, schema value.Value) value.Value {
		if v, err := value.Parse(part.Text()); err == nil && slices.Contains([]string{"integer", "number", "boolean"}, schema.Field("type").Text()) {
			return v
		}
		return part
	}
	json, _ := w.writer.(jsonWriter)
	if w.parts == nil {
		return typed(parts[0], json.document), nil
	}
	fields := make([]value.Field, len(parts))
	for i, name := range w.parts {
		fields[i] = value.Field{Name: name, Value: typed(parts[i], json.document.Field("properties").Field(name))}
	}
	return value.Object(fields), nil
}
