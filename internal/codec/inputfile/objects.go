package inputfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// objects reads JSON values that follow each other: one a line, several on a
// line, or each over many lines.
type objects struct {
	lines *lines
	validator
	// tried is the line at which the last value over many lines failed. None
	// starts before it, or a file of unclosed brackets would take square time.
	tried int
}

func (o *objects) next() (line, error) {
	first, err := o.lines.nonBlank()
	if err != nil {
		return line{}, err
	}
	whole := line{text: trim(first.text), number: first.number}
	if o.lines.nextStarts('{') && standsAlone(whole.text) || o.valid(whole.text) || whole.text[0] != '{' || first.number < o.tried {
		return whole, nil
	}

	first.text = finite(first.text)
	s := &span{lines: o.lines, read: []line{first}, rest: first.text}
	var raw json.RawMessage
	decoder := json.NewDecoder(s)
	syntaxErr := decoder.Decode(&raw)
	if s.err != nil {
		return line{}, s.err
	}
	last := s.read[len(s.read)-1]
	if syntaxErr == nil {
		used := int(decoder.InputOffset()) - s.before
		last.text = trim(bytes.TrimPrefix(trim(last.text[used:]), []byte(",")))
		if len(last.text) == 0 || last.text[0] == '{' || len(s.read) > 1 {
			o.lines.push(last)
			return line{text: raw, number: first.number}, nil
		}
	}
	// The inner lines of a pretty-printed record must not pass for records.
	if len(s.read) > 1 {
		second := s.read[1].text
		if indent(second) > indent(first.text) && (!json.Valid(second) || bytes.HasSuffix(whole.text, []byte("["))) || second[0] == '"' && bytes.Contains(second, []byte(`":`)) {
			return line{}, errorAt(last.number, "the JSON record that starts on line %d is broken (%w): fix it there", first.number, syntaxErr)
		}
	}
	o.tried = last.number
	o.lines.push(s.read[1:]...)
	return whole, nil
}

// standsAlone spares most lines of a file a second scan. Valid or not, one in braces
// is a record if no second object can start in it, provided that the next line starts one.
func standsAlone(text []byte) bool {
	if text[0] != '{' || text[len(text)-1] != '}' || value.HasNonFinite(wire.View(text)) {
		return false
	}
	for rest := text[1:]; ; {
		at := bytes.IndexByte(rest, '{')
		if at < 0 {
			return true
		}
		if bytes.HasSuffix(bytes.TrimRight(rest[:at], " \t\r\n,"), []byte("}")) {
			return false
		}
		rest = rest[at+1:]
	}
}

// span feeds a JSON decoder one line at a time, and keeps the lines.
type span struct {
	lines  *lines
	read   []line
	rest   []byte // of the last line
	ended  bool   // its newline has been fed
	before int    // bytes fed before it
	err    error
}

func (s *span) Read(p []byte) (int, error) {
	if len(s.rest) == 0 {
		s.ended = !s.ended
		if s.ended {
			return copy(p, "\n"), nil
		}
		s.before += len(s.read[len(s.read)-1].text) + 1
		if s.before > MaxRecordBytes {
			s.err = tooLarge(s.read[0].number)
			return 0, s.err
		}
		next, err := s.lines.nonBlank()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = err
			}
			return 0, err
		}
		next.text = finite(next.text)
		s.read, s.rest = append(s.read, next), next.text
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
