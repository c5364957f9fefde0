// Package tabular prints rows as CSV, or as a table for a terminal.
package tabular

import (
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/edge/edge/internal/lang/value"
)

// Writer takes rows that have one cell per column.
type Writer interface {
	// Write keeps none of the cells.
	Write(cells []value.Value) error
	Flush() error
}

const (
	// pageRows is how many rows a table holds back to find its columns' widths.
	pageRows = 2000
	// maxPadding keeps one long cell from widening its whole column. No cell is cut.
	maxPadding = 48
)

// Table aligns columns: text to the left, and numbers to the right. Unlike
// text/tabwriter, it knows that some letters take two places.
type Table struct {
	w       io.Writer
	page    [][]string
	widths  []int
	textual []bool
}

// NewTable returns a table with the given header.
func NewTable(w io.Writer, columns []string) *Table {
	t := &Table{w: w, widths: make([]int, len(columns)), textual: make([]bool, len(columns))}
	t.add(texts(columns))
	clear(t.textual)
	return t
}

// Write adds a row, which may lack its last cells.
func (t *Table) Write(cells []value.Value) error {
	t.add(cells)
	if len(t.page) < pageRows {
		return nil
	}
	return t.Flush()
}

func (t *Table) add(cells []value.Value) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Printable(strings.Clone(spell(cell)))
		t.widths[i] = max(t.widths[i], min(places(row[i]), maxPadding))
		t.textual[i] = t.textual[i] || cell.Kind() != value.KindNumber && !cell.IsNull()
	}
	t.page = append(t.page, row)
}

// Flush prints the rows so far.
func (t *Table) Flush() error {
	var out strings.Builder
	for _, row := range t.page {
		var line string
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, t.widths[i]-places(cell)))
			if t.textual[i] {
				line += cell + padding + "  "
			} else {
				line += padding + cell + "  "
			}
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	t.page = t.page[:0]
	_, err := io.WriteString(t.w, out.String())
	return err
}

// Printable returns text as it is, or quoted if it holds what a terminal would
// act on or hide.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

func places(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

func spell(v value.Value) string {
	if v.Kind() == value.KindText {
		return v.Text()
	}
	return v.String()
}

func texts(names []string) []value.Value {
	values := make([]value.Value, len(names))
	for i, name := range names {
		values[i] = value.Text(name)
	}
	return values
}
