package format

import (
	"fmt"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// maxSchemaBytes bounds the text of the schemas that one decoder remembers.
const maxSchemaBytes = 1 << 20

// mayBeWrapped looks only at the first field's name, so that ordinary records
// pay a few comparisons for the wrapper and no more.
func mayBeWrapped(text string) bool {
	text = trimSpace(text)
	if text == "" || text[0] != '{' {
		return false
	}
	text = trimSpace(text[1:])
	return strings.HasPrefix(text, `"schema"`) || strings.HasPrefix(text, `"payload"`)
}

// unwrapper takes off the {"schema": …, "payload": …} of Connect's JsonConverter.
type unwrapper struct {
	key, localClock bool
	schemas         map[string]*connectSchema
	size            int
	last            *connectSchema
}

type connectSchema struct {
	prefix  string    // of each record that Connect writes with this schema
	convert converter // nil if payloads are right as they are
}

// unwrap returns the payload of text. If text is anything but a wrapper, broken
// JSON included, wrapped is false.
func (u *unwrapper) unwrap(text string, p *value.Projection, slots []value.Value) (v value.Value, wrapped bool, err error) {
	payload, filled := u.repeated(text, p, slots)
	if !filled {
		schema, inner, ok := split(text)
		if !ok {
			return v, false, nil
		}
		u.last, payload = u.lookUp(schema), inner
	}
	if u.last.convert != nil {
		if payload, err = u.last.convert.apply(payload); err != nil {
			return v, true, fmt.Errorf("the payload does not match its Kafka Connect schema: %w", err)
		}
		filled = false
	}
	if !filled && p != nil {
		p.Fill(payload, slots)
	}
	return payload, true, nil
}

// repeated reads a record that has the same schema as the one before it. The
// schema is most of a record, and comparing it is far faster than parsing it.
func (u *unwrapper) repeated(text string, p *value.Projection, slots []value.Value) (value.Value, bool) {
	if u.last == nil || !strings.HasPrefix(text, u.last.prefix) || !strings.HasSuffix(text, "}") {
		return value.Value{}, false
	}
	v, err := parse(text[len(u.last.prefix):len(text)-1], p, slots)
	return v, err == nil
}

// split recognises a wrapper: those two fields and no other, with a schema that
// is null or has one of Connect's types.
func split(text string) (schema, payload value.Value, ok bool) {
	v, err := value.Parse(text)
	if err != nil {
		return schema, payload, false
	}
	var hasSchema, hasPayload bool
	for name, field := range v.Fields() {
		switch name {
		case "schema":
			schema, hasSchema = field, true
		case "payload":
			payload, hasPayload = field, true
		default:
			return schema, payload, false
		}
	}
	return schema, payload, hasSchema && hasPayload && (schema.IsNull() || isConnectSchema(schema))
}

func isConnectSchema(schema value.Value) bool {
	switch schema.Field("type").Text() {
	case "struct", "array", "map", "string", "bytes", "boolean", "int8", "int16", "int32", "int64", "float", "double", "float32", "float64":
		return true
	}
	return false
}

func (u *unwrapper) lookUp(schema value.Value) *connectSchema {
	text := schema.String()
	if s := u.schemas[text]; s != nil {
		return s
	}
	u.size += len(text)
	if u.schemas == nil || u.size > maxSchemaBytes {
		u.schemas, u.size = map[string]*connectSchema{}, len(text)
	}
	text = strings.Clone(text) // outlives the record
	s := &connectSchema{prefix: `{"schema":` + text + `,"payload":`, convert: u.compile(value.Trusted(text), 0)}
	if u.key {
		s.convert = inSchemaOrder(value.Trusted(text), s.convert)
	}
	u.schemas[text] = s
	return s
}
