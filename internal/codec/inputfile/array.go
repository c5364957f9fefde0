package inputfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

// arrayStart tells an array from a log line or a CSV header in brackets.
var arrayStart = regexp.MustCompile(`^\s*\[\s*($|[\[\]{"]|//|/\*|(-?[\d.]+([eE][-+]?\d+)?|true|false|null|NaN|-?Infinity)\s*($|[,\]]))`)

func startsArray(text []byte) bool { return arrayStart.Match(text) }

// array reads the elements of a JSON array, or of several arrays of objects. It
// finds their ends itself, as json.Decoder neither counts lines nor bounds an
// element's size.
type array struct {
	lines *lines
	validator
	current line // what is left of it
	open    bool
	others  bool // an element was not an object
}

func (a *array) next() (line, error) {
	for {
		if err := a.skipSpace(); err != nil {
			return line{}, err
		}
		c := a.current.text[0]
		switch {
		case !a.open && (c != '[' || a.others):
			return line{}, errorAt(a.current.number, "there is more after the end of the JSON array: put all records in one array, or write one object a line")
		case !a.open, c == ']':
			a.open = !a.open
		case c != ',':
			a.others = a.others || c != '{'
			return a.element()
		}
		a.current.text = a.current.text[1:]
	}
}

func (a *array) skipSpace() error {
	for {
		a.current.text = bytes.TrimLeft(a.current.text, " \t\r\n")
		if len(a.current.text) > 0 {
			return nil
		}
		if err := a.advance(); err != nil {
			return err
		}
	}
}

func (a *array) advance() error {
	next, err := a.lines.piece()
	if a.open && errors.Is(err, io.EOF) {
		return errorAt(a.current.number, "the file ends inside its JSON array: it is cut short, or lacks a closing bracket or quote")
	}
	a.current = next
	return err
}

// element reads up to the comma or bracket that ends an element.
func (a *array) element() (line, error) {
	e := line{number: a.current.number}
	var depth int
	var quoted, escaped bool
	for {
		text := a.current.text
		for i, c := range text {
			switch {
			case escaped:
				escaped = false
			case quoted:
				quoted, escaped = c != '"', c == '\\'
			case c == '"':
				quoted = true
			case depth <= 0 && (c == ',' || c == ']'):
				e.text, a.current.text = finite(trim(append(e.text, text[:i]...))), text[i:]
				return e, a.validate(e)
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				depth--
			}
		}
		e.text = append(e.text, text...)
		if len(e.text) > MaxRecordBytes {
			return line{}, tooLarge(e.number)
		}
		if !a.current.more {
			e.text = append(e.text, '\n')
			if quoted {
				return line{}, a.validate(e)
			}
		}
		if err := a.advance(); err != nil {
			return line{}, err
		}
	}
}

func (a *array) validate(e line) error {
	var syntax *json.SyntaxError
	if a.valid(e.text) || !errors.As(json.Unmarshal(e.text, new(any)), &syntax) {
		return nil
	}
	number := e.number + bytes.Count(e.text[:max(syntax.Offset-1, 0)], []byte("\n"))
	return errorAt(number, "the JSON array is broken (%w): fix it there", syntax)
}
