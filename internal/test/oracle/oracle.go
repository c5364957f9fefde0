// Package oracle says what a pipeline must compute, for tests to compare with.
//
// It is docs/reference/pipeline.md and docs/reference/time.md written down as plainly as Go allows:
// one node at a time, over all of its input at once, by brute force. It shares
// no code with the engine's operators or aggregates, and has no batches, shuffle
// or stored state. [Generate] makes input for it.
//
// Where the manual leaves a result open, the oracle assumes that no partition
// is ever idle, that a joined table is complete before a stream meets it, that one source partition holds all repeats of an id.
package oracle

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// Record is a record of a Kafka topic.
type Record struct {
	Offset     int64
	Timestamp  int64  // or -1
	Key, Value []byte // either may be nil
	// Headers are those of an output's record.
	Headers map[string]string `json:",omitempty"`
	// Read is the wall clock at which a source's record was processed, which `time: now()` gives.
	Read int64 `json:",omitempty"`
}

// Topics holds each topic's records, by partition.
type Topics map[string][][]Record

// Options describe the run that a result is compared with.
type Options struct {
	// Now is the wall clock, in epoch milliseconds.
	Now int64
	// Ended says that the clocks have run on past every time. Otherwise they
	// stand where the last records left them.
	Ended bool
}

// Row is a table's row or a stream's record, as an output topic shows it.
type Row struct {
	Key   value.Value // text or null; KEY@START/END for a window
	Value value.Value
	// headers is empty unless `to` gives it some.
	headers map[string]string
}

// Rejection is an entry of the rejected topic. A record that stems from no
// single source record has no Topic.
type Rejection struct {
	Node, Reason, Topic string
	Partition           int32
	Offset              int64
}

// Result is what a pipeline computes. Its maps are by node.
type Result struct {
	Tables map[string][]Row
	// Emitted has, in no order, each stream's records and the closed windows of
	// each `emit: final` table.
	Emitted  map[string][]Row
	Rejected []Rejection
	// Open marks the nodes whose results depend on timing, as they see a
	// table's intermediate values or `retain` restarts their groups.
	Open map[string]bool

	plan *plan.Plan
	// sent is Emitted, or else Tables, with their headers and less what fails in one.
	sent map[string][]Row
}

const (
	never   = math.MinInt64
	forever = math.MaxInt64
)

// record is a stream's record, or a table's row.
type record struct {
	key, value value.Value
	time       int64
	from       string

	source    *plan.Node // nil if it stems from no single record
	topic     string
	partition int32
	offset    int64
	stamp     int64 // the greatest Kafka timestamp in its partition so far, plus 1; 0 once records go by event time
	seq       []int // its place in each list that was exploded
	clock     int64 // of its source partition; never, if it can't be late
	future    bool
	untimed   bool   // a tombstone, where time is a field
	group     string // the key of the window or pattern that gave it

	start, end int64 // of a row's window
	rank       int   // of a followed row, by its key
}

// output is all that a node gives.
type output struct {
	records []record // for streams that read it
	rows    []record
	// unexpired is rows before `retain`, and writes each version of a row.
	unexpired, writes []record
	// exact says that records doesn't depend on timing.
	exact bool
	// clock is the least among the source partitions that feed it, and held is
	// the earliest time that it may still give a record.
	clock, held int64
}

type run struct {
	Options
	*Result
	topics   Topics
	outputs  map[*plan.Node]*output
	compiled map[*expr.Expr]compiled
}

// Run computes a pipeline. It reads JSON values and text keys only.
func Run(p *plan.Plan, topics Topics, o Options) (*Result, error) {
	r := &run{
		Options: o, topics: topics, outputs: map[*plan.Node]*output{}, compiled: map[*expr.Expr]compiled{},
		Result: &Result{Tables: map[string][]Row{}, Emitted: map[string][]Row{}, Open: map[string]bool{}, plan: p, sent: map[string][]Row{}},
	}
	for _, n := range p.Nodes {
		if s := n.Source; s != nil && (s.Format.Name != "json" || s.KeyFormat.Name != "text" || s.Debezium || s.Format.Compression != "" || s.KeyFormat.Fields != nil) {
			return nil, fmt.Errorf("node %s: the oracle reads only plain JSON values with text keys", n.Name)
		}
		out := r.node(n)
		r.outputs[n] = out
		if n.Table {
			r.Tables[n.Name] = shown(out.rows, windowed(n))
		}
		if !n.Table || n.Final {
			r.Emitted[n.Name] = shown(out.records, n.Table)
			r.send(n, out.records, r.Emitted[n.Name])
		} else {
			r.send(n, out.rows, r.Tables[n.Name])
		}
	}
	return r.Result, nil
}

// send gives each of some records, which rows show, the headers of `to`.
func (r *run) send(n *plan.Node, records []record, rows []Row) {
	for i, x := range records {
		headers, err := r.headers(n, x)
		if err != nil {
			r.reject(n, x, "invalid")
		} else {
			r.sent[n.Name] = append(r.sent[n.Name], Row{rows[i].Key, rows[i].Value, headers})
		}
	}
}

func (r *run) headers(n *plan.Node, x record) (map[string]string, error) {
	headers := map[string]string{}
	if n.To == nil {
		return headers, nil
	}
	for _, h := range n.To.Headers {
		v, err := r.eval(h.Expr, x)
		if err != nil {
			return nil, err
		} else if !v.IsNull() {
			headers[h.Name] = string(v.AppendKey(nil))
		}
	}
	return headers, nil
}

func (r *run) node(n *plan.Node) *output {
	out := &output{clock: forever, held: forever, exact: true}
	in := r.input(n, out)
	switch {
	case n.Follows() && n.Group != nil && windowed(n):
		r.follow(n, r.rowsFor(n), out)
	case n.Follows() || n.TakesRows() && n.With != nil:
		r.follow(n, in, out)
	case n.TakesRows():
		r.upsert(n, in, out)
	default:
		in = slices.DeleteFunc(in, func(x record) bool { return x.value.IsNull() })
		in = r.firstStep(n, in, out)
		if n.NeedsHistory() || plan.StepOf[*plan.Over](n) != nil || plan.StepOf[*plan.Match](n) != nil {
			for i := range in {
				in[i].stamp = 0
			}
		}
		switch {
		case n.Group != nil:
			r.aggregate(n, r.steps(n, in), out)
		case n.Table:
			r.upsert(n, in, out)
			out.records, out.exact = nil, false
		default:
			out.records = r.steps(n, in)
		}
	}
	if n.Having != nil {
		out.rows = slices.DeleteFunc(out.rows, func(row record) bool {
			shows, _ := r.holds(n.Having, row)
			return !shows
		})
	}
	watermark := out.watermark(n)
	if n.Final {
		out.records = slices.DeleteFunc(slices.Clone(out.rows), func(row record) bool { return !closed(n.Window(), row.end, watermark) })
		out.held, out.exact = earliestOpen(n.Window(), watermark), true
	}
	out.unexpired = slices.Clone(out.rows)
	if n.HasRetain {
		r.retain(n, out, minus(watermark, n.Retain))
	}
	return out
}

// input gathers what a node reads, and how far that has come.
func (r *run) input(n *plan.Node, out *output) (in []record) {
	if n.Source != nil {
		in, out.clock = r.read(n)
	}
	for _, parent := range n.From {
		from := r.outputs[parent]
		out.clock, out.held = min(out.clock, from.clock), min(out.held, from.held)
		records := from.records
		if n.Follows() {
			records = from.rows
		}
		r.Open[n.Name] = r.Open[n.Name] || r.Open[parent.Name] || !n.Follows() && !from.exact
		for _, x := range records {
			x.from = parent.Name
			if parent.Table {
				x.stamp = 0
			}
			in = append(in, x)
		}
	}
	if n.With != nil && r.Open[n.With.Name] {
		r.Open[n.Name] = true
	}
	return r.withoutFuture(n, in)
}

func (r *run) withoutFuture(n *plan.Node, in []record) (out []record) {
	for _, x := range in {
		if x.future && n.HasGrace && (n.TakesRows() || !x.value.IsNull()) {
			r.reject(n, x, "future")
		} else {
			out = append(out, x)
		}
	}
	return out
}

func (r *run) reject(n *plan.Node, x record, reason string) {
	rejection := Rejection{Node: n.Name, Reason: reason}
	if x.source != nil {
		rejection.Topic, rejection.Partition, rejection.Offset = cmp.Or(x.topic, x.source.Source.Topic), x.partition, x.offset
	}
	r.Rejected = append(r.Rejected, rejection)
}

// watermark is the node's, once all input has been read.
func (o *output) watermark(n *plan.Node) int64 {
	if !n.HasGrace {
		return never
	}
	return min(minus(o.clock, n.Grace), o.held)
}

// watermark is that of the record's own partition, when it was read.
func (x record) watermark(n *plan.Node) int64 {
	if !n.HasGrace {
		return never
	}
	return minus(x.clock, n.Grace)
}

func minus(t, d int64) int64 {
	if t == never || t == forever {
		return t
	}
	return t - d
}

func shown(records []record, withWindow bool) (rows []Row) {
	for _, x := range records {
		if withWindow {
			x.key = value.Text(fmt.Sprintf("%s@%d/%d", x.key.Text(), x.start, x.end))
		}
		rows = append(rows, Row{Key: x.key, Value: x.value})
	}
	return rows
}
