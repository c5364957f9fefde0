package eval

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/codec/parquet"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// results prints one node after another. Streams' records come mixed, and may
// be many, so each stream's wait in a temporary file.
type results struct {
	nodes  []*plan.Node
	spools map[*plan.Node]*spool
	line   []byte
	err    error
}

type spool struct {
	file *os.File
	*bufio.Writer
}

func newResults(nodes []*plan.Node) *results {
	return &results{nodes: nodes, spools: map[*plan.Node]*spool{}}
}

func (r *results) tap(record engine.Emitted) {
	// The engine runs copies of the plan's nodes.
	at := slices.IndexFunc(r.nodes, func(n *plan.Node) bool { return n.Name == record.Node.Name })
	if at < 0 || record.Node.Table || r.err != nil {
		return
	}
	n := r.nodes[at]
	if r.spools[n] == nil {
		var file *os.File
		file, r.err = os.CreateTemp("", "edge-")
		if r.err != nil {
			return
		}
		r.spools[n] = &spool{file, bufio.NewWriter(file)}
	}
	r.line = appendLine(r.line[:0], n, record.Key, record.Value, record.Send.Headers)
	_, r.err = r.spools[n].Write(r.line)
}

func (r *results) close() (err error) {
	for _, s := range r.spools {
		err = errors.Join(err, s.file.Close(), os.Remove(s.file.Name()))
	}
	return err
}

func appendLine(dst []byte, n *plan.Node, key, v value.Value, headers []state.Header) []byte {
	dst = value.AppendString(append(dst, `{"name":`...), n.Name)
	dst = key.AppendJSON(append(dst, `,"key":`...))
	dst = v.AppendJSON(append(dst, `,"value":`...))
	if len(headers) > 0 {
		fields := make([]value.Field, len(headers))
		for i, h := range headers {
			fields[i] = value.Field{Name: h.Key, Value: value.Text(string(h.Value))}
		}
		dst = value.Object(fields).AppendJSON(append(dst, `,"headers":`...))
	}
	return append(dst, "}\n"...)
}

func (r *results) print(w io.Writer, format string, p *local.Pipeline) error {
	if r.err != nil {
		return r.err
	}
	out := bufio.NewWriter(w)
	for i, n := range r.nodes {
		var err error
		switch format {
		case "jsonl":
			err = r.printLines(out, n, p)
		case "csv":
			var csv *tabular.CSV
			if csv, err = tabular.NewCSV(out, columns(n)); err == nil {
				err = r.tabulate(csv, n, p)
			}
		case "parquet":
			file := parquet.NewWriter(out, columns(n))
			err = r.tabulate(file, n, p)
			file.Close()
		default:
			if i > 0 {
				fmt.Fprintln(out)
			}
			fmt.Fprintf(out, "%s:\n", n.Name)
			err = r.tabulate(tabular.NewTable(out, columns(n)), n, p)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func (r *results) printLines(out io.Writer, n *plan.Node, p *local.Pipeline) error {
	if s := r.spools[n]; s != nil {
		err := s.rewind()
		if err == nil {
			_, err = io.Copy(out, s.file)
		}
		return err
	}
	return r.each(n, p, func(key, v value.Value) error {
		r.line = appendLine(r.line[:0], n, key, v, nil)
		_, err := out.Write(r.line)
		return err
	})
}

// columns are the key and the node's fields or, if those vary, its whole value.
func columns(n *plan.Node) []string {
	fields := n.Fields()
	if fields == nil {
		return []string{"key", "value"}
	}
	if n.Window().Kind != window.None {
		fields = slices.Concat([]string{rowjson.WindowStart, rowjson.WindowEnd}, fields)
	}
	return slices.Concat([]string{"key"}, fields)
}

func (r *results) tabulate(w tabular.Writer, n *plan.Node, p *local.Pipeline) error {
	names, declared := columns(n), n.Fields() != nil
	cells := make([]value.Value, len(names))
	err := r.each(n, p, func(key, v value.Value) error {
		cells[0] = key
		for i, name := range names[1:] {
			cells[i+1] = v
			if declared {
				cells[i+1] = v.Field(name)
			}
		}
		return w.Write(cells)
	})
	if err != nil {
		return err
	}
	return w.Flush()
}

// each visits a table's rows or a stream's records.
func (r *results) each(n *plan.Node, p *local.Pipeline, visit func(key, v value.Value) error) error {
	if !n.Table {
		return r.spools[n].each(visit)
	}
	json := rowjson.New(n)
	var text []byte
	for row, err := range p.Rows(n.Name) {
		if err == nil {
			text = json.Append(text[:0], row)
			err = visit(value.Text(row.Key), value.Trusted(string(text)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) rewind() error {
	if err := s.Flush(); err != nil {
		return err
	}
	_, err := s.file.Seek(0, io.SeekStart)
	return err
}

func (s *spool) each(visit func(key, v value.Value) error) error {
	if s == nil {
		return nil
	}
	if err := s.rewind(); err != nil {
		return err
	}
	for lines := bufio.NewReader(s.file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			record := value.Trusted(line[:len(line)-1])
			err = visit(record.Field("key"), record.Field("value"))
		}
		if err != nil {
			return err
		}
	}
}
