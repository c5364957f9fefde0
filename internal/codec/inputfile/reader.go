// Package inputfile reads files of records as a stream: JSON lines, JSON arrays,
// pretty-printed JSON, CSV, TSV and dumps by kcat -J, plain or gzipped. The form
// is told from the content. docs/reference/input-files.md gives the rules.
package inputfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

const (
	// MaxRecordBytes bounds a line, a CSV row and a JSON record.
	MaxRecordBytes = 16 << 20
	// MaxColumns bounds the width of a CSV file. It is Excel's limit too.
	MaxColumns = 16384

	headLines   = 50 // lines that decide a file's form
	maxWarnings = 20
)

// ErrTooLarge is wrapped by the error for a record beyond its limit.
var ErrTooLarge = errors.New("too large")

// ErrFileTooLarge is the error of a file beyond the limit that it was opened with.
var ErrFileTooLarge = errors.New("the input is too large: send it in parts")

// Header is a Kafka record header. A nil Value is null.
type Header struct {
	Name  string
	Value []byte
}

// Record is one record of a file, and owns its bytes unless [Options.Reuse] is set.
// Only a dump gives more than Value and Line, or a nil Value.
type Record struct {
	Key, Value []byte
	Partition  int32
	Time       int64 // the Kafka timestamp, if HasTime
	HasTime    bool
	Headers    []Header
	Line       int // where it starts, from 1
}

// Reader reads the records of one file.
type Reader struct {
	lines     *lines
	next      func() (line, error) // the JSON of the next record
	ahead     []line               // read to see whether this is a dump
	dump      bool
	converted bool // next gives UTF-8
	inPlace   bool // records are JSON objects, and may stay in the buffer
	err       error
}

// Options say how to read a file.
type Options struct {
	// Format is that of the topic's values. If it is text, a file that is not JSON
	// has a record a line, and no header.
	Format string
	// Columns are the topic's, if its format is csv. Then the same goes for a file
	// whose first line doesn't name them.
	Columns  []string
	Encoding Encoding
	// Limit, unless 0, makes reading fail with ErrFileTooLarge after so many bytes,
	// counted after decompression.
	Limit int64
	// Reuse lets each call of Next overwrite the last record's bytes, which is faster.
	Reuse bool
}

// NewReader reads enough of r to tell its form.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	l, err := openLines(r, o)
	if err != nil {
		return nil, err
	}
	reader := &Reader{lines: l}
	head, err := l.head(headLines)
	switch {
	case len(head) == 0:
		reader.err = err
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
		l.warn(1, "the file is empty")
		return reader, nil
	case startsArray(head[0].text):
		reader.next = (&array{lines: l, validator: newValidator()}).next
	case isJSON(head):
		reader.next, reader.inPlace = (&objects{lines: l, validator: newValidator()}).next, o.Reuse
	case o.Format == "text":
		reader.next, reader.converted = l.plain, true
		return reader, nil
	case o.Columns != nil && !namesColumns(head, o.Columns):
		reader.next, reader.converted = l.row, true
		return reader, nil
	default:
		t, err := openTable(l, head)
		if err != nil {
			return nil, err
		}
		reader.next, reader.converted = t.next, true
		return reader, nil
	}
	reader.lookForDump()
	reader.inPlace = reader.inPlace && !reader.dump
	return reader, nil
}

// lookForDump lets the first record that is not broken decide.
func (r *Reader) lookForDump() {
	for range headLines {
		var l line
		l, r.err = r.next()
		if r.err != nil {
			return
		}
		r.ahead = append(r.ahead, l)
		if json.Valid(l.text) {
			_, r.dump = envelopeOf(l.text)
			return
		}
	}
}

// IsDump reports whether records bring their own key, partition and time.
func (r *Reader) IsDump() bool { return r.dump }

// Warnings lists what the reader has so far skipped or inferred, such as a title
// or an encoding. Callers show them to the user after the last record.
func (r *Reader) Warnings() []string { return r.lines.warnings }

// Next returns the next record, or io.EOF. A broken line of JSON comes through as
// it is, for the pipeline to reject. Any error is final.
func (r *Reader) Next() (Record, error) {
	if r.inPlace && len(r.ahead) == 0 && r.err == nil {
		if text := r.lines.loneObject(); text != nil {
			return Record{Value: text, Line: r.lines.count}, nil
		}
	}
	var l line
	if len(r.ahead) > 0 {
		l, r.ahead = r.ahead[0], r.ahead[1:]
	} else {
		if r.err == nil {
			l, r.err = r.next()
		}
		if r.err != nil {
			return Record{}, r.err
		}
	}
	record, err := r.record(l)
	if err != nil {
		r.ahead, r.err = nil, err
	}
	return record, err
}

func (r *Reader) record(l line) (Record, error) {
	if len(l.text) > MaxRecordBytes {
		return Record{}, tooLarge(l.number)
	}
	if r.dump {
		return undump(l)
	}
	if r.converted {
		return Record{Value: l.text, Line: l.number}, nil
	}
	text, err := r.lines.toUTF8(l, json.Valid)
	return Record{Value: slices.Clip(text), Line: l.number}, err
}

// isJSON looks beyond the first line, which may be the broken one.
func isJSON(head []line) bool {
	first := trim(head[0].text)
	if first[0] == '{' || first[0] != '"' && json.Valid(first) {
		return true
	}
	return slices.ContainsFunc(head, func(l line) bool {
		return bytes.HasPrefix(l.text, []byte(`{"`)) && json.Valid(finite(l.text))
	})
}

// validator is json.Valid for one record after another, at a tenth of its cost.
type validator struct{ scanner *value.Projection }

func newValidator() validator { return validator{value.NewProjection(nil)} }

func (v validator) valid(text []byte) bool {
	// The scanner refuses more, such as text that is not yet UTF-8.
	_, err := v.scanner.Scan(wire.View(text), nil)
	return err == nil || json.Valid(text)
}

// finite returns text with null for each bare NaN and Infinity.
func finite(text []byte) []byte {
	if replaced := value.NullNonFinite(wire.View(text)); replaced != wire.View(text) {
		return []byte(replaced)
	}
	return text
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

func tooLarge(line int) error {
	return errorAt(line, "the record is %w, over %d MiB: look for an unclosed quote or bracket, or write one record a line", ErrTooLarge, MaxRecordBytes>>20)
}
