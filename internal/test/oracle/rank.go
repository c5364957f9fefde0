package oracle

import (
	"fmt"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// rank keeps the best of rows that are in order of their keys.
func (r *run) rank(n *plan.Node, s *plan.Rank, rows []record) (out []record) {
	type ranked struct {
		record
		group string
		of    value.Value
	}
	var all []ranked
	for _, x := range rows {
		key, ok := r.keyOrSkip(n, s.By, x)
		if v, err := r.eval(s.Of, x); ok && err == nil && (v.Kind() == value.KindNumber || v.Kind() == value.KindText) {
			all = append(all, ranked{x, fmt.Sprint(x.start, x.end, key), v})
		}
	}
	for i, x := range all {
		place := int64(1)
		for j, y := range all {
			better := value.Compare(y.of, x.of)
			if s.Lowest {
				better = -better
			}
			if y.group == x.group && (better > 0 || better == 0 && j < i) {
				place++
			}
		}
		if place <= int64(s.Limit) {
			x.value = x.value.With("rank", value.Int(place))
			out = append(out, x.record)
		}
	}
	return out
}

// everRows returns the rows that a windowed table would have if `retain` deleted none.
func (r *run) everRows(n *plan.Node) []record {
	if n.Group != nil {
		return r.outputs[n].unexpired
	}
	var out output
	r.follow(n, r.rowsFor(n), &out)
	return out.rows
}

// rowsFor returns what a table that adds a window reads.
func (r *run) rowsFor(n *plan.Node) (rows []record) {
	for _, parent := range n.From {
		for _, x := range r.everRows(parent) {
			x.from = parent.Name
			rows = append(rows, x)
		}
	}
	return rows
}
