package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// Shape returns what the node's stored rows depend on, and is empty if it stores none. Stateless
// steps, `retain`, `grace`, `emit` and `to` are no part of it.
//
// Checkpoints hold these texts, so a change to any of them makes existing pipelines refuse their own state.
func (n *Node) Shape() map[string]string {
	shape := map[string]string{}
	switch {
	case n.joinsStreams() || n.Join != nil && n.TakesRows():
		shape["join"] = canonical.join(n.Join)
	case n.Dedupe != nil:
		shape["dedupe"] = canonical.dedupe(n.Dedupe)
	case n.Over != nil:
		shape["over"] = canonical.over(n.Over)
	case n.Match != nil:
		shape["match"] = canonical.match(n.Match)
	}
	switch {
	case n.Group != nil:
		shape["kind"], shape["key"] = "aggregate", canonical.group(n.Group.By)
		if n.Key != nil {
			shape["$key"] = canonical.key(n.Key)
		}
		for _, a := range n.Group.Aggregates {
			shape["aggregate "+a.Name] = a.Canonical()
		}
	case n.Table:
		shape["kind"], shape["key"] = "table", canonical.key(n.Key)
	case len(shape) > 0:
		shape["kind"] = "stream"
	}
	if n.Process != nil {
		shape["processor"] = n.processing()
	}
	if n.Follows() {
		shape["follows"] = strings.Join(sortedNames(n.From), ", ")
	}
	if n.windowed() {
		shape["window"] = n.Window().String()
	}
	if n.Global {
		shape["global"] = "true"
	}
	return shape
}

// Fingerprint is the same for two plans that differ only in layout, comments, spelt-out defaults, or the order of nodes and keys.
func (p *Plan) Fingerprint() string {
	text := fmt.Appendf(nil, "%q %d\n", p.Name, p.Partitions)
	for _, n := range p.Nodes {
		text = fmt.Appendf(text, "%s %q %q\n", n.kind(), n.Name, canonical.node(n))
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// spelling writes the parts of a plan as text.
type spelling struct {
	expr      func(*expr.Expr) string
	aggregate func(*agg.Spec) string
	file      func(*format.File) string
}

var (
	canonical = spelling{(*expr.Expr).Canonical, (*agg.Spec).Canonical, func(f *format.File) string { return f.Digest }}
	asWritten = spelling{
		oneLine,
		func(a *agg.Spec) string { return a.Func + "(" + joined(a.Args, oneLine) + ")" },
		func(f *format.File) string { return f.Path },
	}
)

func oneLine(e *expr.Expr) string { return printable(strings.TrimSpace(e.String())) }

func joined[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func (s spelling) key(parts []*expr.Expr) string {
	if len(parts) == 0 {
		return "$key"
	}
	return joined(parts, s.expr)
}

func (s spelling) fields(fields []Field) string {
	return joined(fields, func(f Field) string {
		e := s.expr(f.Expr)
		if f.Name == "" || f.Name == e {
			return e
		}
		return f.Name + ": " + e
	})
}

func (s spelling) group(by []Field) string {
	if len(by) == 0 {
		return "(one group)"
	}
	return s.fields(by)
}

func (s spelling) aggregates(list []*agg.Spec) string {
	return joined(list, func(a *agg.Spec) string { return a.Name + ": " + s.aggregate(a) })
}

func (s spelling) join(j *Join) string {
	text := fmt.Sprintf("%s with %s %s by %s as %s", j.Type, j.With.kind(), j.With.Name, s.key(j.By), j.As)
	if !j.With.Table {
		text += fmt.Sprintf(", from %s before to %s after", eventtime.FormatDuration(j.Before), eventtime.FormatDuration(j.After))
	}
	return text
}

func (s spelling) dedupe(d *Dedupe) string {
	return fmt.Sprintf("by %s within %s", s.key(d.By), eventtime.FormatDuration(d.Within))
}

func (s spelling) over(o *Over) string {
	text := "the last " + eventtime.FormatDuration(o.Last)
	if len(o.By) > 0 {
		text += " by " + s.key(o.By)
	}
	return text + " (" + s.aggregates(o.Aggregates) + ")"
}

func (s spelling) match(m *Match) string {
	return fmt.Sprintf("by %s within %s (%s)", s.key(m.By), eventtime.FormatDuration(m.Within), joined(m.Steps, func(step Step) string {
		name := step.Name
		if step.Absent {
			name += " absent"
		} else if step.Times > 0 {
			name += fmt.Sprintf(" %d times", step.Times)
		}
		return name + ": " + s.expr(step.When)
	}))
}

// line is one fact about a node.
type line struct{ label, text string }

// node lists all that n does, in order. The fingerprint is made of it, so it leaves nothing out but defaults.
func (s spelling) node(n *Node) []line {
	var lines []line
	add := func(label, text string) { lines = append(lines, line{label, text}) }
	if n.Source != nil {
		lines = s.source(n.Source)
	} else if n.Emitted {
		add("emitted by", n.From[0].Name)
	} else {
		add("from", joined(n.From, func(in *Node) string { return in.Name }))
	}
	if n.HasGrace {
		add("grace", eventtime.FormatDuration(n.Grace))
	}
	switch {
	case n.Explode != "":
		add("explode", n.Explode)
	case n.Join != nil:
		add("join", s.join(n.Join))
	case n.Dedupe != nil:
		add("dedupe", s.dedupe(n.Dedupe))
	case n.Over != nil:
		add("over", s.over(n.Over))
	case n.Match != nil:
		add("match", s.match(n.Match))
	}
	if n.Set != nil {
		add("set", s.fields(n.Set))
	}
	if n.Where != nil {
		add("where", s.expr(n.Where))
	}
	if n.Select != nil {
		add("select", s.fields(n.Select))
	}
	if n.Map != nil {
		add("map", s.expr(n.Map))
	}
	if n.Key != nil {
		add("key", s.key(n.Key))
	}
	if n.Process != nil {
		add("processor", n.processing())
	}
	return append(lines, s.results(n)...)
}

func (s spelling) results(n *Node) (lines []line) {
	if n.Group != nil {
		lines = append(lines, line{"group by", s.group(n.Group.By)})
		if n.windowed() {
			lines = append(lines, line{"window", n.Group.Window.String()})
		}
		lines = append(lines, line{"aggregate", s.aggregates(n.Group.Aggregates)})
	}
	if n.HasRetain {
		lines = append(lines, line{"retain", eventtime.FormatDuration(n.Retain)})
	}
	if n.Global {
		lines = append(lines, line{"global", "every partition has a copy"})
	}
	if n.Final {
		lines = append(lines, line{"emit", "final"})
	}
	if n.To != nil {
		how := s.format(n.To.Format)
		if n.To.KeyFormat.Name != "text" {
			how += " values, " + s.format(n.To.KeyFormat) + " keys"
		}
		lines = append(lines, line{"to", n.To.Topic + " (" + how + ")"})
	}
	return lines
}

func (s spelling) source(src *Source) []line {
	how := s.format(src.Format) + " values, " + s.format(src.KeyFormat) + " keys"
	if src.KeyFormat.SniffJSON {
		how += " or JSON ones"
	}
	if src.Debezium {
		how += ", Debezium events"
	}
	if src.Start != (Start{}) {
		how += ", first run from " + src.Start.String()
	}
	clock := "the Kafka timestamp"
	if src.Time != nil {
		clock = s.expr(src.Time) + " (" + src.timeSpelling + ")"
	}
	if src.Idle != defaultIdle {
		clock += ", idle after " + eventtime.FormatDuration(src.Idle)
	}
	if src.AdvanceWhenIdle {
		clock += ", advances when idle"
	}
	if src.MaxAhead < 0 {
		clock += ", may be any way ahead"
	} else if src.MaxAhead != defaultMaxAhead {
		clock += ", at most " + eventtime.FormatDuration(src.MaxAhead) + " ahead"
	}
	return []line{{"topic", src.Topic + " (" + how + ")"}, {"time", clock}}
}

func (s Start) String() string {
	switch {
	case s.Latest:
		return "latest"
	case s.Time != nil:
		return eventtime.Format(*s.Time)
	}
	return "earliest"
}

func sortedNames(nodes []*Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	slices.Sort(names)
	return names
}
