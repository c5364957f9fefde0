// Package rowjson gives a stored row the one shape that queries, output topics
// and later nodes all see.
package rowjson

import (
	"strconv"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// The fields that hold a window's bounds.
const (
	WindowStart = "window_start"
	WindowEnd   = "window_end"
)

// Writer renders the rows of one table. It is safe for concurrent use.
type Writer struct {
	windowed bool
	grouped  bool
	epoch    bool
	fields   []field // of an aggregating table: the group's, then the aggregates
	groups   int     // how many of them are the group's
	derive   []plan.Field
	idle     chan *deriver // each is for one goroutine at a time
}

type field struct {
	name  string
	label string // "name":
	empty string // its JSON in a row from before the field was added
}

// New returns the writer for a table.
func New(n *plan.Node) *Writer {
	w := &Writer{windowed: n.Window().Kind != window.None, grouped: n.Group != nil}
	if n.Group == nil {
		return w
	}
	add := func(name string, empty value.Value) {
		w.fields = append(w.fields, field{name, string(value.AppendString(nil, name)) + ":", empty.String()})
	}
	for _, part := range n.Group.By {
		if part.Name != "" {
			add(part.Name, value.Value{})
		}
	}
	w.groups = len(w.fields)
	set := agg.NewSet(n.Group.Aggregates, nil)
	for i, spec := range n.Group.Aggregates {
		add(spec.Name, set.Result(set.New(), i))
	}
	if n.Group.Derive != nil {
		w.derive, w.idle = n.Group.Derive, make(chan *deriver, maxIdle)
	}
	return w
}

// InEpochMillis returns a writer like w that gives a window's bounds as numbers.
func (w *Writer) InEpochMillis() *Writer {
	other := *w
	other.epoch = true
	return &other
}

// Append appends the row's value as JSON. An aggregate row gets exactly the
// fields that the pipeline has today, whenever it was written.
func (w *Writer) Append(dst []byte, row state.Row) []byte {
	switch {
	case w.derive != nil:
		dst, _ = w.appendDerived(dst, row)
		return dst
	case w.grouped:
		return w.appendAggregate(dst, row)
	case !w.windowed || len(row.Value) < 2 || row.Value[0] != '{':
		return append(dst, row.Value...)
	}
	dst = w.appendBounds(append(dst, '{'), row)
	if row.Value == "{}" {
		dst = dst[:len(dst)-1]
	}
	return append(dst, row.Value[1:]...)
}

func (w *Writer) appendAggregate(dst []byte, row state.Row) []byte {
	var few [16]value.Value
	values, found := few[:0], 0
	whole := value.Trusted(row.Value)
	for name, v := range whole.Fields() {
		if found == len(w.fields) || name != w.fields[found].name {
			break
		}
		values = append(values, v)
		found++
	}
	for _, f := range w.fields[found:] {
		v := whole.Field(f.name)
		if v.IsNull() {
			v = value.Trusted(f.empty)
		}
		values = append(values, v)
	}

	dst = append(dst, '{')
	for i := range len(w.fields) + 1 {
		if i == w.groups && w.windowed {
			dst = w.appendBounds(dst, row)
		}
		if i < len(w.fields) {
			dst = append(values[i].AppendJSON(append(dst, w.fields[i].label...)), ',')
		}
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, '}')
}

// appendBounds appends both bounds, and a comma.
func (w *Writer) appendBounds(dst []byte, row state.Row) []byte {
	if w.epoch {
		dst = strconv.AppendInt(append(dst, `"`+WindowStart+`":`...), row.Window, 10)
		return append(strconv.AppendInt(append(dst, `,"`+WindowEnd+`":`...), row.Time, 10), ',')
	}
	dst = eventtime.Append(append(dst, `"`+WindowStart+`":"`...), row.Window)
	dst = eventtime.Append(append(dst, `","`+WindowEnd+`":"`...), row.Time)
	return append(dst, `",`...)
}
