package plan

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Lines says what the node does.
func (n *Node) Lines() []Line { return append(asWritten.all(n), n.editLines()...) }

// Describe writes an account of the plan for people: that of each node, and the
// topics and rights that it needs. It makes one write, whose error it leaves to w.
func (p *Plan) Describe(w io.Writer, account func(*Node) []Line) {
	partitions := "as many as the largest source topic has, at most 16"
	if p.Partitions > 0 {
		partitions = fmt.Sprint(p.Partitions)
	}
	text := fmt.Appendf(nil, "pipeline %s\n  partitions: %s\n", p.Name, partitions)
	for _, n := range p.Nodes {
		text = fmt.Appendf(text, "\n%s %s\n", n.kind(), n.Name)
		for _, l := range slices.Concat(account(n), p.warnings(n)) {
			text = fmt.Appendf(text, "  %-12s %s\n", l.Label, l.Text)
		}
	}
	text = append(text, "\ntopics\n"...)
	for _, t := range p.TopicNeeds() {
		text = fmt.Appendf(text, "  %s\t%s\t%s\n", t.Name, t.Role, t.demands())
	}
	if needs := p.RegistryNeeds(); needs != nil {
		text = fmt.Appendf(text, "\nschema registry (needed: run with --schema-registry URL)\n  %s\n", printable(strings.Join(needs, "; ")))
	}
	text = append(text, "\nACLs (Create only for a topic that doesn't exist yet; --ingest also needs Write on the sources; Read on outputs is optional)\n"...)
	for _, a := range p.ACLs() {
		if a.Prefixed {
			a.Name += " (prefixed)"
		}
		text = fmt.Appendf(text, "  %s\t%s\t%s\n", a.Resource, a.Name, strings.Join(slices.Concat(a.Operations, a.Advised), ", "))
	}
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = columns.Write(text) // a Buffer takes everything
	_ = columns.Flush()
	_, _ = aligned.WriteTo(w)
}

func (t TopicNeed) demands() string {
	if IsPattern(t.Name) {
		return "all whose whole name matches, also those made later, but none that the pipeline writes"
	} else if t.Role == "source" {
		return "must exist"
	}
	text := "created if missing"
	if t.Role == "changelog" || t.Role == "shuffle" {
		text += "; one partition per state partition"
	}
	if t.Settings != nil {
		text += "; " + joined(slices.Sorted(maps.Keys(t.Settings)), func(k string) string { return k + "=" + t.Settings[k] })
	}
	if t.Role == "shuffle" {
		text += "; trimmed with DeleteRecords"
	}
	return text
}

func (p *Plan) warnings(n *Node) (lines []Line) {
	bound := "`retain`"
	if !n.HasGrace {
		bound = "`grace` and `retain`"
	}
	for _, w := range n.doubts() {
		lines = append(lines, Line{"warning", w})
	}
	switch {
	case !n.Table:
		if n.To == nil && !slices.ContainsFunc(p.Nodes, func(reader *Node) bool { return slices.Contains(reader.Inputs(), n) }) {
			lines = append(lines, Line{"warning", "nothing reads this stream, and it has no `to`"})
		}
	case n.HasRetain || n.TakesRows():
	case n.windowed():
		lines = append(lines, Line{"warning", "grows for ever, with every window; bound it with " + bound})
	case n.Group == nil || len(n.Group.By) > 0:
		lines = append(lines, Line{"warning", "grows with every new key; if keys keep coming, bound it with " + bound})
	}
	return lines
}
