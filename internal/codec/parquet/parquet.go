// Package parquet writes rows as a Parquet file, with typed columns.
//
// A file declares its types before its rows, and edge's values carry their own.
// So the rows are spooled while each column finds the narrowest type that holds
// all its values exactly, and the file is written at the end.
package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
)

// MediaType is Parquet's, for HTTP.
const MediaType = "application/vnd.apache.parquet"

// These bound the memory, in bytes of JSON.
const (
	spoolMemory  = 1 << 20
	rowGroupSize = 16 << 20
)

// Writer is a [tabular.Writer] whose Flush comes once, after the last row.
// Nothing is written before that.
type Writer struct {
	// Scale, unless 0, makes every column of numbers a decimal with at least so many
	// places. Files that are read together need that: a reader takes the types of
	// the first, and rounds the others to them.
	Scale int

	out     io.Writer
	columns []column
	// The spool is a JSON list for each row: first those in file, then those in recent.
	file   *os.File
	recent []byte
}

// NewWriter returns a writer, which must be flushed or closed.
func NewWriter(w io.Writer, columns []string) *Writer {
	p := &Writer{out: w}
	for _, name := range tabular.Distinct(columns) {
		p.columns = append(p.columns, column{name: name})
	}
	return p
}

// Write adds a row.
func (w *Writer) Write(cells []value.Value) (err error) {
	for i, cell := range cells {
		w.columns[i].see(cell)
	}
	w.recent = append(value.List(cells).AppendJSON(w.recent), '\n')
	if len(w.recent) < spoolMemory {
		return nil
	}
	if w.file == nil {
		if w.file, err = os.CreateTemp("", "edge-parquet-"); err == nil {
			err = os.Remove(w.file.Name()) // It lasts while it is open, so a kill leaves nothing behind.
		}
	}
	if err == nil {
		_, err = w.file.Write(w.recent)
	}
	if err != nil {
		return fmt.Errorf("keep rows for Parquet in the directory for temporary files (TMPDIR): %w", err)
	}
	w.recent = w.recent[:0]
	return nil
}

// Flush writes the whole file.
func (w *Writer) Flush() error {
	defer w.Close()
	spool := io.Reader(bytes.NewReader(w.recent))
	if w.file != nil {
		if _, err := w.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		spool = io.MultiReader(w.file, spool)
	}
	root, encoders := orderedGroup{Group: pq.Group{}}, make([]encoder, len(w.columns))
	for i, c := range w.columns {
		var node pq.Node
		node, encoders[i] = c.choose(w.Scale)
		root.Group[c.name], root.names = pq.Optional(node), append(root.names, c.name)
	}
	file := pq.NewWriter(w.out, pq.NewSchema("edge", root), pq.Compression(&pq.Snappy))
	rows := []pq.Row{nil}
	for lines, size := bufio.NewReaderSize(spool, 64<<10), 0; ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return file.Close()
		} else if err != nil {
			return err
		}
		row := rows[0][:0]
		for cell := range value.Trusted(line[:len(line)-1]).Items() {
			if i := len(row); cell.IsNull() {
				row = append(row, pq.NullValue().Level(0, 0, i))
			} else {
				row = append(row, encoders[i](cell).Level(0, 1, i))
			}
		}
		rows[0] = row
		_, err = file.WriteRows(rows)
		size += len(line)
		if err == nil && size >= rowGroupSize {
			size, err = 0, file.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// Close drops the spool, as Flush does.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.Close()
	}
}

// orderedGroup keeps the columns in order, which the library's Group sorts by name.
type orderedGroup struct {
	pq.Group
	names []string
}

func (g orderedGroup) Fields() []pq.Field {
	sorted, fields := slices.Sorted(slices.Values(g.names)), g.Group.Fields()
	ordered := make([]pq.Field, len(fields))
	for i, name := range g.names {
		at, _ := slices.BinarySearch(sorted, name)
		ordered[i] = fields[at]
	}
	return ordered
}
