package tabular

import (
	"fmt"
	"io"

	"github.com/edge/edge/internal/lang/value"
)

// New returns the writer for a format: csv, jsonl with an object per row, or else a table.
func New(w io.Writer, format string, columns []string) (Writer, error) {
	switch format {
	case "csv":
		return NewCSV(w, columns)
	case "jsonl":
		lines := &jsonLines{w: w}
		for _, name := range columns {
			lines.fields = append(lines.fields, value.Field{Name: name})
		}
		return lines, nil
	}
	return NewTable(w, columns), nil
}

// Distinct numbers the repeats of a name, for the formats that keep only one of them.
func Distinct(names []string) (out []string) {
	taken := map[string]bool{}
	for _, name := range names {
		unique := name
		for n := 2; taken[unique]; n++ {
			unique = fmt.Sprintf("%s:%d", name, n)
		}
		out, taken[unique] = append(out, unique), true
	}
	return out
}

type jsonLines struct {
	w      io.Writer
	fields []value.Field
	line   []byte
}

func (j *jsonLines) Write(cells []value.Value) error {
	for i, cell := range cells {
		j.fields[i].Value = cell
	}
	j.line = append(value.Object(j.fields).AppendJSON(j.line[:0]), '\n')
	_, err := j.w.Write(j.line)
	return err
}

func (*jsonLines) Flush() error { return nil }
