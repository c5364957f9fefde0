package format

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
)

// textReader is Java's String serde.
type textReader struct {
	setting string
	// These are set if structs are to be recognised: framed ones only with a registry.
	json, framed reader
}

func openTextReader(u use) (_ reader, err error) {
	t := &textReader{setting: u.keyed("format")}
	if !u.key || !u.SniffJSON {
		return t, nil
	}
	if u.env.hasRegistry() {
		if t.framed, err = openSchemaReader(use{Spec: Spec{Framed: true}.Of(u.Topic), env: u.env, key: true}); err != nil {
			return nil, err
		}
	}
	t.json, err = openJSONReader(u)
	return t, err
}

func (c *textReader) decode(data []byte) (value.Value, error) {
	if _, body, ok := unframe(data); ok && c.framed != nil {
		return c.framed.decode(data)
	} else if ok && c.json != nil && strings.HasPrefix(borrow(body), `{"`) {
		return c.json.decode(data)
	}
	s := borrow(data)
	// Small Java numbers and the schema registry's frame happen to be valid
	// UTF-8, but no text starts as they do.
	if len(s) >= 4 && s[:2] == "\x00\x00" || !utf8.ValidString(s) {
		return value.Value{}, fmt.Errorf("the bytes are not UTF-8 text: %s", binaryAdvice(data, c.setting))
	}
	if c.json != nil && strings.HasPrefix(trimSpace(s), "{") {
		if _, err := value.Parse(s); err == nil {
			return c.json.decode(data)
		}
	}
	return value.Text(s), nil
}

type textEncoder struct{}

func (textEncoder) encode(dst []byte, v value.Value) ([]byte, error) {
	v, err := single(v)
	if err != nil {
		return nil, err
	}
	if v.Kind() == value.KindText {
		return append(dst, v.Text()...), nil
	}
	return v.AppendJSON(dst), nil
}

// binaryAdvice guesses the format of bytes that are not text.
func binaryAdvice(data []byte, setting string) string {
	const framed = "they start as a schema registry's frame does; set "
	_, body, isFramed := unframe(data)
	_, notJSON := value.Parse(borrow(body))
	switch {
	case compressionOf(data) != "" && setting == "format":
		return "they are compressed; set compression: " + compressionOf(data)
	case isFramed && notJSON == nil && len(body) > 1:
		return framed + setting + ": json_schema"
	case isFramed && len(data) == 8:
		return framed + setting + ": avro or protobuf, or for a Java number " + setting + ": long or double"
	case isFramed && len(body) > 1 && body[0] == 0:
		return framed + setting + ": protobuf or avro"
	case isFramed:
		return framed + setting + ": avro or protobuf"
	case len(data) == 4:
		return "if these 4 bytes are a Java Integer, set " + setting + ": int"
	case len(data) == 8:
		return "if these 8 bytes are a Java Long or Double, set " + setting + ": long or double"
	}
	return "set " + setting + " to the format that wrote them: avro and protobuf take a schema file"
}
