package format

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
)

// jsonReader reads JSON, bare, in Kafka Connect's wrapper or in the registry's frame.
type jsonReader struct {
	setting string
	// anyFramed takes a frame off a number or boolean too. Those are not
	// otherwise trusted: Avro's int 24 is the JSON 0.
	anyFramed bool
	connect   unwrapper
}

func openJSONReader(u use) (reader, error) { return newJSONReader(u), nil }

func newJSONReader(u use) *jsonReader {
	return &jsonReader{setting: u.keyed("format"), anyFramed: u.Name == "json_schema", connect: unwrapper{key: u.key, localClock: u.LocalClock}}
}

func (c *jsonReader) decode(data []byte) (value.Value, error) { return c.scan(data, nil, nil) }

func (c *jsonReader) scan(data []byte, p *value.Projection, slots []value.Value) (value.Value, error) {
	text := borrow(data)
	if _, body, ok := unframe(data); ok && (c.anyFramed || len(body) > 1 && strings.IndexByte(`{["`, body[0]) >= 0) {
		text = borrow(body)
	}
	if mayBeWrapped(text) {
		if v, wrapped, err := c.connect.unwrap(text, p, slots); wrapped {
			return v, err
		}
	}
	v, err := parse(text, p, slots)
	if err == nil {
		return v, nil
	}
	// A value that is all NaN stays malformed: as a null, it would delete a table's row.
	if finite := value.NullNonFinite(text); finite != text && strings.IndexAny(trimSpace(text), "{[") == 0 {
		return c.scan([]byte(finite), p, slots)
	}
	return value.Value{}, c.explain(data, err)
}

func (c *jsonReader) explain(data []byte, err error) error {
	switch {
	case len(data) == 0:
		return errors.New("not JSON: it is empty, which is not the same as null (kcat sends nulls with -Z)")
	case data[0] == 0 || !utf8.Valid(data):
		return fmt.Errorf("not JSON, nor UTF-8 text: %s", binaryAdvice(data, c.setting))
	case strings.IndexAny(trimSpace(borrow(data)), `{["`) != 0 && c.connect.key:
		return fmt.Errorf("%w; if it is plain text, set key_format: text", err)
	case strings.IndexAny(trimSpace(borrow(data)), `{["`) != 0:
		return fmt.Errorf("%w; if it is plain text, set format: text, or for delimited fields format: csv", err)
	case bytes.Contains(data, []byte("}\n{")) || bytes.Contains(data, []byte("}\r\n{")):
		return fmt.Errorf("%w; if it holds a record on each line, set format: json_lines", err)
	}
	return err
}

type jsonEncoder struct{}

func (jsonEncoder) encode(dst []byte, v value.Value) ([]byte, error) { return v.AppendJSON(dst), nil }

func parse(text string, p *value.Projection, slots []value.Value) (value.Value, error) {
	if p == nil {
		return value.Parse(text)
	}
	return p.Scan(text, slots)
}

// trimSpace drops leading JSON whitespace.
func trimSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\n' || s[0] == '\r' || s[0] == '\t') {
		s = s[1:]
	}
	return s
}
