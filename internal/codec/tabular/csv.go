package tabular

import (
	"io"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// CSV writes RFC 4180 lines. It spells cells itself, since encoding/csv writes
// the empty text and null alike.
type CSV struct {
	w    io.Writer
	line []byte
}

// NewCSV writes the header, and returns the writer of the rows.
func NewCSV(w io.Writer, columns []string) (*CSV, error) {
	c := &CSV{w: w}
	return c, c.Write(texts(columns))
}

// Write writes one row.
func (c *CSV) Write(cells []value.Value) error {
	c.line = c.line[:0]
	for i, cell := range cells {
		if i > 0 {
			c.line = append(c.line, ',')
		}
		c.line = AppendCell(c.line, cell)
	}
	c.line = append(c.line, '\n')
	_, err := c.w.Write(c.line)
	return err
}

// Flush does nothing: rows are written as they come.
func (*CSV) Flush() error { return nil }

// AppendCell appends one CSV cell. Null is empty, a list or object is its JSON,
// and text that a spreadsheet would run goes behind an apostrophe.
func AppendCell(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindNull:
		return dst
	case value.KindBool, value.KindNumber:
		return v.AppendJSON(dst)
	}
	text := spell(v)
	if isFormula(text) {
		text = "'" + text
	}
	if text != "" && !strings.ContainsAny(text, "\",;\t\r\n") {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

func isFormula(text string) bool {
	bare := strings.TrimLeft(text, " \n")
	if bare == "" {
		return false
	}
	if bare[0] == '-' {
		_, isNumber := value.ParseNumber(text)
		return !isNumber
	}
	return strings.IndexByte("=+@\t\r", bare[0]) >= 0
}
