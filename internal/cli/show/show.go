// Package show prints a running pipeline's answers for the command line.
package show

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/codec/parquet"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
)

// Printer writes results to Out, and remarks on them to Notes.
type Printer struct {
	Out, Notes io.Writer
	// Format is table, jsonl, csv or, except for a watch and the status, parquet.
	Format string
	// Scale is [parquet.Writer.Scale].
	Scale int
}

// sheet is rows of cells on their way out.
type sheet struct {
	tabular.Writer
	out *bufio.Writer
}

func (p Printer) sheet(columns ...string) sheet {
	s := sheet{out: bufio.NewWriter(p.Out)}
	if p.Format == "parquet" {
		file := parquet.NewWriter(s.out, columns)
		s.Writer, file.Scale = file, p.Scale
	} else {
		s.Writer, _ = tabular.New(s.out, p.Format, columns) // The buffer keeps a failure for Flush.
	}
	return s
}

// add is Write for a few rows, whose failure can wait for Flush.
func (s sheet) add(cells ...value.Value) { _ = s.Write(cells) }

func (s sheet) Flush() error {
	if err := s.Writer.Flush(); err != nil {
		return err
	}
	return s.out.Flush()
}

// Result prints the answer to a SQL statement.
func (p Printer) Result(r client.Result) error {
	for _, warning := range r.Warnings {
		fmt.Fprintln(p.Notes, "Warning:", tabular.Printable(warning))
	}
	if p.Format == "jsonl" {
		r.Columns = tabular.Distinct(r.Columns)
	}
	s := p.sheet(r.Columns...)
	for _, row := range r.Rows {
		if len(row) != len(r.Columns) {
			return errors.New("the answer has a row that doesn't match its columns")
		}
		cells := make([]value.Value, len(row))
		for i, cell := range row {
			text, err := json.Marshal(cell)
			if err != nil {
				return err
			}
			cells[i] = value.Trusted(string(text))
		}
		if err := s.Write(cells); err != nil {
			return err
		}
	}
	return s.Flush()
}
