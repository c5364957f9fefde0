package scaffold

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/edge/edge/internal/codec/debezium"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/lang/value"
)

// frameSize is that of the schema registry's frame: a zero byte and a schema's id.
const frameSize = 5

// formatOf guesses from bytes alone. It is "" for those of no format that edge can tell.
func formatOf(data []byte) string {
	isJSON := func(b []byte) bool {
		_, err := value.Parse(string(bytes.TrimPrefix(b, []byte("\uFEFF"))))
		return err == nil
	}
	framed := len(data) > frameSize && data[0] == 0 && binary.BigEndian.Uint32(data[1:]) > 0
	switch {
	case isJSON(data):
		return "json"
	case bytes.HasPrefix(data, []byte("{")) && !slices.ContainsFunc(bytes.Split(bytes.TrimSpace(data), []byte("\n")), func(line []byte) bool { return !isJSON(line) }):
		return "json_lines"
	case framed && strings.IndexByte("{[", data[frameSize]) >= 0 && isJSON(data[frameSize:]):
		return "json_schema"
	// No registry has a million schemas, and epoch milliseconds begin like such an id.
	case len(data) == 8 && (!framed || binary.BigEndian.Uint32(data[1:]) > 1<<20) && !isText(data):
		return "long"
	case framed && isProtobuf(data[frameSize:]):
		return "protobuf"
	case framed:
		return "avro"
	case isText(data):
		return "text"
	case len(data) == 4:
		return "int"
	}
	return ""
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) })
}

// isProtobuf looks for a list of message indexes, and then whole fields.
func isProtobuf(body []byte) bool {
	count, size := binary.Varint(body)
	if size != 1 || count < 0 || int(count) >= len(body) {
		return false
	}
	for body = body[1+count:]; len(body) > 0; body = body[size:] {
		if _, _, size = protowire.ConsumeField(body); size < 0 {
			return false
		}
	}
	return true
}

// commonFormat returns that of most of the data that isn't null, and how many have it.
func commonFormat(all [][]byte) (name string, votes int) {
	counts := map[string]int{}
	for _, data := range all {
		if data != nil {
			guess := formatOf(data)
			counts[guess]++
			if counts[guess] > votes {
				name, votes = guess, counts[guess]
			}
		}
	}
	// One line alone is JSON too.
	if name == "json" && counts["json_lines"] > 0 {
		name = "json_lines"
	}
	return name, votes
}

func valuesOf(records []inputfile.Record) (values [][]byte) {
	for _, r := range records {
		values = append(values, r.Value)
	}
	return values
}

// unpack replaces each record with those that its value holds, and reports whether most values allow that.
func unpack(records []inputfile.Record, spec format.Spec) (unpacked []inputfile.Record, ok bool) {
	decoder, err := format.NewDecoder(spec, nil, nil)
	if err != nil {
		return nil, false
	}
	balance, size := 0, 0
	for _, r := range records {
		if r.Value == nil || size > sampleBytes || len(unpacked) > sampleRecords {
			continue
		}
		parts, err := decoder.Split(r.Value)
		balance += points(2, err == nil) - 1
		for _, part := range parts {
			r.Value, size = bytes.Clone(part), size+len(part)
			unpacked = append(unpacked, r)
		}
	}
	return unpacked, balance > 0
}

func needsRegistry(name string) bool { return name == "avro" || name == "protobuf" }

// decodeAll reads what it can in the guessed format. Avro and Protobuf look alike,
// so it tries the other too if none is readable, and returns the name that worked.
func decodeAll(name string, env *format.Env, all [][]byte) (string, []value.Value, error) {
	names := []string{name}
	if needsRegistry(name) {
		names = append(names, map[string]string{"avro": "protobuf", "protobuf": "avro"}[name])
	}
	var first error
	for _, name := range names {
		decoder, err := format.NewDecoder(format.Spec{Name: name}, env, nil)
		if err != nil {
			return "", nil, err
		}
		values, readable := make([]value.Value, len(all)), false
		for i, data := range all {
			v, err := decoder.Decode(data, nil)
			switch {
			case errors.Is(err, format.ErrUnavailable):
				return "", nil, err
			case err == nil:
				values[i], readable = v.Clone(), readable || data != nil
			case first == nil:
				first = err
			}
		}
		if readable {
			return name, values, nil
		}
	}
	return "", nil, first
}

// changedRow returns the row of a Debezium event.
func changedRow(event value.Value) (value.Value, bool) {
	_, hasAfter := event.Lookup("after")
	_, hasBefore := event.Lookup("before")
	if op := event.Field("op").Text(); len(op) != 1 || !strings.Contains("crudt", op) || !hasAfter && !hasBefore {
		return value.Value{}, false
	}
	row := event.Field("after")
	if row.Kind() == value.KindText { // as MongoDB's is
		row, _ = debezium.ExtendedJSON(row.Text()) // What isn't JSON has no fields to show.
	}
	return row, true
}
