package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// CheckTable compares a table with its rows: each one's JSON value, by its key
// or by KEY@START_MS/END_MS.
func (r *Result) CheckTable(node string, rows map[string]string) error {
	var got []Row
	for key, text := range rows {
		v, err := value.Parse(text)
		if err != nil {
			return fmt.Errorf("%s: row %s: %w", node, key, err)
		}
		got = append(got, Row{Key: value.Text(key), Value: v})
	}
	return r.compare(node, "rows", r.Tables[node], got)
}

// CheckOutput compares a node with what its `to` topic holds, in which each
// key's records are in order. A stream's records and final windows must each
// be there once, and updates must add up to the table.
func (r *Result) CheckOutput(node string, records []Record) error {
	what := "output"
	if n := r.plan.Node(node); n.Table && !n.Final {
		latest := map[string]Record{}
		for _, x := range records {
			_, had := latest[string(x.Key)]
			latest[string(x.Key)] = x
			if x.Value == nil {
				delete(latest, string(x.Key))
				if !had {
					return fmt.Errorf("%s: an update deletes %s, which isn't there", node, x.Key)
				}
			}
		}
		what, records = "updates, replayed", slices.Collect(maps.Values(latest))
	}
	got := make([]Row, len(records))
	for i, x := range records {
		got[i].headers = x.Headers
		if x.Key != nil {
			got[i].Key = value.Text(string(x.Key))
		}
		var err error
		if got[i].Value, err = value.Parse(string(x.Value)); err != nil {
			return fmt.Errorf("%s: record %q: %w", node, x.Value, err)
		}
	}
	return r.compare(node, what, r.sent[node], got)
}

// CheckRejected compares the rejections with what the rejected topic holds. It
// leaves out the nodes that see a timing-dependent choice of rows' versions.
func (r *Result) CheckRejected(records []Record) error {
	surplus := map[Rejection]int{}
	for _, x := range records {
		var got Rejection
		if err := json.Unmarshal(x.Value, &got); err != nil {
			return fmt.Errorf("rejected record %q: %w", x.Value, err)
		}
		surplus[got]++
	}
	for _, want := range r.Rejected {
		surplus[want]--
	}
	var lines []string
	for rejection, count := range surplus {
		n := r.plan.Node(rejection.Node)
		varies := n != nil && (r.Open[n.Name] || n.Follows() || n.TakesRows() && n.With != nil && rejection.Reason == "invalid")
		if count != 0 && !varies {
			lines = append(lines, fmt.Sprintf("%+d %+v", count, rejection))
		}
	}
	return difference("the rejected topic", lines)
}

// A flat row is text that must be equal, and the numbers that need only be near.
type flat struct {
	exact      string
	near, room []float64
	row        Row
}

func (r *Result) compare(node, what string, want, got []Row) error {
	if r.Open[node] {
		return fmt.Errorf("%s depends on timing, so the oracle can't check it", node)
	}
	tolerances := r.tolerances()
	expected := map[string][]flat{}
	for _, row := range want {
		f := flatten(row, tolerances)
		expected[f.exact] = append(expected[f.exact], f)
	}
	var lines []string
	for _, row := range got {
		f := flatten(row, tolerances)
		if i := slices.IndexFunc(expected[f.exact], f.isNear); i >= 0 {
			expected[f.exact] = slices.Delete(expected[f.exact], i, i+1)
		} else {
			lines = append(lines, fmt.Sprintf("%s surplus %s %q", row.Key, row.Value, row.headers))
		}
	}
	for _, rest := range expected {
		for _, f := range rest {
			lines = append(lines, fmt.Sprintf("%s missing %s %q", f.row.Key, f.row.Value, f.row.headers))
		}
	}
	return difference(node+"'s "+what, lines)
}

func difference(what string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(lines)
	return fmt.Errorf("%s: %d differences from the oracle:\n%s", what, len(lines), strings.Join(lines[:min(len(lines), 8)], "\n"))
}

// tolerances gives the relative error allowed in fields that are named as an inexact aggregate is.
func (r *Result) tolerances() map[string]float64 {
	var specs []*agg.Spec
	for _, n := range r.plan.Nodes {
		if n.Group != nil {
			specs = append(specs, n.Group.Aggregates...)
		}
		if over := plan.StepOf[*plan.Over](n); over != nil {
			specs = append(specs, over.Aggregates...)
		}
	}
	byFunction := map[string]float64{"avg": 1e-9, "stddev": 1e-9, "percentile": 0.01 + 1e-9}
	tolerances := map[string]float64{}
	for _, spec := range specs {
		tolerances[spec.Name] = max(tolerances[spec.Name], byFunction[spec.Func])
	}
	return tolerances
}

// flatten spells a row so that neither the order of fields nor trailing zeros count.
func flatten(row Row, tolerances map[string]float64) flat {
	f, text := flat{row: row}, fmt.Appendf(row.Key.AppendJSON(nil), "%q", row.headers)
	var walk func(name string, v value.Value)
	walk = func(name string, v value.Value) {
		text = value.AppendString(text, name)
		var parts []value.Field
		switch v.Kind() {
		case value.KindNumber:
			if tolerances[name] == 0 {
				text = v.AppendKey(text)
			} else {
				f.near, f.room = append(f.near, v.Float64()), append(f.room, tolerances[name]*math.Abs(v.Float64())+1e-9)
			}
		case value.KindList:
			for item := range v.Items() {
				parts = append(parts, value.Field{Value: item})
			}
		case value.KindObject:
			for name, field := range v.Fields() {
				parts = append(parts, value.Field{Name: name, Value: field})
			}
		default:
			text = v.AppendJSON(text)
		}
		slices.SortStableFunc(parts, func(a, b value.Field) int { return cmp.Compare(a.Name, b.Name) })
		for _, part := range parts {
			walk(part.Name, part.Value)
		}
		text = append(text, byte(v.Kind()))
	}
	walk("", row.Value)
	f.exact = string(text)
	return f
}

func (f flat) isNear(want flat) bool {
	for i := range f.near {
		if math.Abs(f.near[i]-want.near[i]) > want.room[i] {
			return false
		}
	}
	return true
}
