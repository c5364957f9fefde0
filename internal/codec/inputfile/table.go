package inputfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// sampleRows is how many rows are read ahead to learn how numbers are written.
const sampleRows = 1000

// table reads the rows of a CSV or TSV file as JSON objects.
type table struct {
	lines     *lines
	delimiter byte
	header    []string
	padded    bool // the header has spaces around names, so cells have too
	columns   []column
	named     int      // columns up to the last that has a name
	numbers   notation // what any column has shown
	ahead     []row
	err       error // comes after ahead
}

type column struct {
	name    string
	unnamed bool
	numbers notation
	words   bool // it has digits and marks that are no number in any notation
	grouped bool // it has a number such as 1.234.567
	warned  bool
	spaced  bool // text with spaces around it has been reported
}

type row struct {
	cells  []string
	number int
}

func openTable(l *lines, head []line) (*table, error) {
	delimiters := "\t;,|"
	if m := sepLine.FindSubmatch(head[0].text); m != nil && len(head) > 1 {
		delimiters, head = string(m[1]), head[1:]
	}
	layout := findLayout(head, delimiters)
	t := &table{lines: l, delimiter: layout.delimiter}
	// One column would fit any text, so there every line is suspect.
	suspects := head[:layout.header+1]
	if layout.width <= 1 {
		suspects = head
	}
	if slices.ContainsFunc(head[:min(2, len(head))], opensJSON) || slices.ContainsFunc(suspects, opensJSON) {
		return nil, errorAt(head[0].number, "this is neither JSON nor a CSV header: remove comments and other text before the data")
	}
	if layout.width <= 1 && slices.ContainsFunc(head, func(l line) bool { return bytes.ContainsAny(l.text, "\t;,|") }) {
		l.warn(head[0].number, "taken as the header of a single column; if it is a title, remove it")
	}
	start := head[layout.header].number
	if layout.header > 0 {
		l.warn(start, "taken as the header; what is above it is skipped as a title")
	}
	for {
		next, err := l.next()
		if err != nil {
			return nil, err
		}
		if next.number >= start {
			l.push(next)
			break
		}
	}
	if err := t.readHeader(); err != nil {
		return nil, err
	}
	t.sample(start)
	return t, nil
}

// sample reads ahead the first rows below the header's line. An error among them waits for its turn.
func (t *table) sample(header int) {
	for size := 0; len(t.ahead) < sampleRows && size < MaxRecordBytes; {
		var r row
		r, t.err = t.readRow()
		if t.err != nil {
			break
		}
		for i, cell := range r.cells {
			t.learn(&t.columns[i], strings.TrimSpace(cell))
			size += len(cell) + 16
		}
		t.ahead = append(t.ahead, r)
	}
	if len(t.ahead) == 0 && errors.Is(t.err, io.EOF) {
		t.lines.warn(header, "taken as a CSV header, and no row follows. With curl, send a file as --data-binary @FILE, since -d drops line breaks")
	}
	if len(t.ahead) > 2 && isUnits(t.ahead[0], t.ahead[1]) {
		t.lines.warn(t.ahead[0].number, "this row has text where the next has numbers, and is read as a record: remove it if it holds units or more names")
	}
}

func (t *table) readHeader() error {
	first, err := t.line()
	if err != nil {
		return err
	}
	if t.header, err = split(first, t.delimiter, t.line); err != nil {
		return err
	}
	seen := map[string]int{}
	for i, cell := range t.header {
		c := column{name: strings.TrimSpace(cell)}
		t.padded = t.padded || c.name != cell
		if isData(c.name) {
			return errorAt(first.number, "%.40q is a value, not a column's name: start the file with a row of names", c.name)
		}
		if strings.Contains(c.name, `{"`) {
			return errorAt(first.number, "this is neither JSON nor a CSV header: remove what stands before the JSON on each line, or keep keys with a dump by kcat -J")
		}
		if c.name == "" {
			c.name, c.unnamed = "column_"+strconv.Itoa(i+1), true
		}
		if other := seen[c.name]; other > 0 {
			return errorAt(first.number, "columns %d and %d are both named %.40q: rename one", other, i+1, c.name)
		}
		seen[c.name] = i + 1
		if !c.unnamed {
			t.named = i + 1
		}
		t.columns = append(t.columns, c)
	}
	return nil
}

func (t *table) line() (line, error) {
	next, err := t.lines.next()
	if err != nil {
		return next, err
	}
	if bytes.IndexByte(next.text, 0) >= 0 {
		return next, errorAt(next.number, "there is a zero byte, so this is not a text file: give JSON or CSV in UTF-8")
	}
	next.text, err = t.lines.toUTF8(next, nil)
	return next, err
}

// readRow returns the next row of data, with at most one cell a column.
func (t *table) readRow() (row, error) {
	for {
		first, err := t.line()
		if err != nil {
			return row{}, err
		}
		cells, err := split(first, t.delimiter, t.line)
		switch {
		case err != nil:
			return row{}, err
		case filled(cells) == 0:
			continue
		case len(cells) > 1 && t.holdsNames(cells):
			if !slices.EqualFunc(cells, t.header, sameName) {
				return row{}, errorAt(first.number, "this is the header again, with the columns in another order: give each export as a file of its own")
			}
			t.lines.warn(first.number, "skipped, as it repeats the header")
			continue
		}
		n := min(len(cells), len(t.header))
		if filled(cells[n:]) > 0 {
			return row{}, errorAt(first.number, "the row has %d cells, but the header has %d: quote cells that contain %q, or name every column", len(cells), len(t.header), t.delimiter)
		}
		if filled(t.header[n:]) > 0 {
			return row{}, errorAt(first.number, "the row has %d of the header's %d cells: add a %q for each empty one, or remove the line if it is a note", len(cells), len(t.header), t.delimiter)
		}
		if i := t.named; 0 < i && i < n && filled(cells[i:n]) > 0 {
			t.warnOnce(&t.columns[i], first.number, "there is a cell beyond the last named column: if a %q in a value has shifted the row, quote that value", t.delimiter)
		}
		if isTotal(cells[0]) {
			t.lines.warn(first.number, "this looks like a row of totals, and is read as a record: remove it if it is none")
		}
		return row{cells[:n], first.number}, nil
	}
}

func sameName(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }

// holdsNames reports whether a row has just the header's names, in any order.
func (t *table) holdsNames(cells []string) bool {
	if len(cells) != len(t.header) || !slices.ContainsFunc(t.header, func(name string) bool { return sameName(name, cells[0]) }) {
		return false
	}
	return slices.Equal(sortedNames(cells), sortedNames(t.header))
}

func (t *table) next() (line, error) {
	var r row
	if len(t.ahead) > 0 {
		r, t.ahead = t.ahead[0], t.ahead[1:]
	} else {
		if t.err == nil {
			r, t.err = t.readRow()
		}
		if t.err != nil {
			return line{}, t.err
		}
	}
	out := append(make([]byte, 0, 32*len(r.cells)), '{')
	for i, cell := range r.cells {
		c := &t.columns[i]
		if c.unnamed && strings.TrimSpace(cell) == "" {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		var err error
		if out, err = t.appendCell(append(value.AppendString(out, c.name), ':'), c, cell, r.number); err != nil {
			return line{}, err
		}
	}
	return line{text: append(out, '}'), number: r.number}, nil
}
