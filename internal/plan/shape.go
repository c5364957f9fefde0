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
	for _, step := range n.Steps {
		for _, l := range step.shape(n) {
			shape[l.Label] = l.Text
		}
	}
	if !n.Table && len(shape) > 0 {
		shape["kind"] = "stream"
	}
	if n.Follows() {
		shape["follows"] = strings.Join(stored.nodes(n.From), ", ")
	}
	if n.windowed() {
		shape["window"] = n.Window().String()
	}
	if n.Having != nil {
		shape["having"] = n.Having.Canonical()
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
		text = fmt.Appendf(text, "%s %q %q\n", n.kind(), n.Name, canonical.all(n))
	}
	sum := sha256.Sum256(append(text, p.editText()...))
	return hex.EncodeToString(sum[:16])
}

// spelling writes the parts of a plan as text.
type spelling struct {
	expr      func(*expr.Expr) string
	aggregate func(*agg.Spec) string
	file      func(*format.File) string
	node      func(*Node) string
}

var (
	canonical = spelling{(*expr.Expr).Canonical, (*agg.Spec).Canonical, func(f *format.File) string { return f.Digest }, func(n *Node) string { return n.Name }}
	stored    = spelling{canonical.expr, canonical.aggregate, canonical.file, func(n *Node) string { return n.ID }}
	asWritten = spelling{
		oneLine,
		func(a *agg.Spec) string { return a.Func + "(" + joined(a.Args, oneLine) + ")" },
		func(f *format.File) string { return f.Path },
		canonical.node,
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

func (s spelling) aggregates(list []*agg.Spec) string {
	return joined(list, func(a *agg.Spec) string { return a.Name + ": " + s.aggregate(a) })
}

// KeyText spells a key as its author did.
func KeyText(parts []*expr.Expr) string { return asWritten.key(parts) }

// FieldsText spells fields as their author did.
func FieldsText(fields []Field) string { return asWritten.fields(fields) }

// Line is one fact about a node.
type Line struct{ Label, Text string }

// all lists what n does, in order. The fingerprint is made of it, so it leaves nothing out but defaults.
func (s spelling) all(n *Node) (lines []Line) {
	add := func(label, text string) { lines = append(lines, Line{label, text}) }
	if n.Source != nil {
		lines = s.source(n.Source)
	} else if n.Emitted {
		add("emitted by", s.node(n.From[0]))
	} else {
		add("from", joined(n.From, s.node))
	}
	if n.HasGrace {
		add("grace", eventtime.FormatDuration(n.Grace))
	}
	for _, step := range n.Steps {
		lines = append(lines, step.spell(n, s)...)
	}
	if n.Having != nil {
		add("having", s.expr(n.Having))
	}
	if n.HasRetain {
		add("retain", eventtime.FormatDuration(n.Retain))
	}
	if n.Global {
		add("global", "every partition has a copy")
	}
	if len(n.Indexed) > 0 {
		add("index", joined(n.Indexed, printable))
	}
	if n.Final {
		add("emit", "final")
	}
	if n.To != nil {
		how := s.format(n.To.Format)
		if n.To.KeyFormat.Name != "text" {
			how += " values, " + s.format(n.To.KeyFormat) + " keys"
		}
		add("to", n.To.Topic+" ("+how+")")
		if n.To.Headers != nil {
			add("headers", s.fields(n.To.Headers))
		}
	}
	return lines
}

func (s spelling) source(src *Source) []Line {
	how := s.format(src.Format) + " values, " + s.format(src.KeyFormat) + " keys"
	if src.KeyFormat.SniffJSON {
		how += " or JSON ones"
	}
	if src.Debezium {
		how += ", Debezium events"
	}
	if src.Records != nil {
		how += ", a record for each of " + s.expr(src.Records)
	}
	if src.Start != (Start{}) {
		how += ", first run from " + src.Start.String()
	}
	clock := s.clock(src)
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
	if src.MaxJump > 0 {
		clock += ", a jump of over " + eventtime.FormatDuration(src.MaxJump) + " needs a second record"
	}
	return []Line{{"topic", src.Topic + " (" + how + ")"}, {"time", clock}}
}

func (s spelling) clock(src *Source) string {
	switch {
	case src.Now:
		return "now(), the time of processing, which is not repeatable"
	case src.Time != nil:
		return s.expr(src.Time) + " (" + src.timeSpelling + ")"
	}
	return "the Kafka timestamp"
}

// Clock is the same for two sources that give a record the same time.
func (s *Source) Clock() string { return canonical.clock(s) }

func (s Start) String() string {
	switch {
	case s.Latest:
		return "latest"
	case s.Time != nil:
		return eventtime.Format(*s.Time)
	}
	return "earliest"
}

func (s spelling) nodes(nodes []*Node) (names []string) {
	for _, n := range nodes {
		names = append(names, s.node(n))
	}
	slices.Sort(names)
	return names
}
