package plan

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/edge/edge/internal/lang/eventtime"
)

// Describe writes an account of the plan for people: what each node does, regroups and keeps, and
// the topics and rights that it needs. It makes one write, whose error it leaves to w.
func (p *Plan) Describe(w io.Writer) {
	partitions := "as many as the largest source topic has, at most 16"
	if p.Partitions > 0 {
		partitions = fmt.Sprint(p.Partitions)
	}
	text := fmt.Appendf(nil, "pipeline %s\n  partitions: %s\n", p.Name, partitions)
	for _, n := range p.Nodes {
		text = fmt.Appendf(text, "\n%s %s\n", n.kind(), n.Name)
		for _, l := range slices.Concat(n.account(), p.warnings(n)) {
			text = fmt.Appendf(text, "  %-10s %s\n", l.label, l.text)
		}
	}
	text = append(text, "\ntopics\n"...)
	for _, t := range p.TopicNeeds() {
		text = fmt.Appendf(text, "  %s\t%s\t%s\n", t.Name, t.Role, t.demands())
	}
	if needs := p.RegistryNeeds(); needs != nil {
		text = fmt.Appendf(text, "\nschema registry (needed: run with --schema-registry URL)\n  %s\n", printable(strings.Join(needs, "; ")))
	}
	text = append(text, "\nACLs (Create only for a topic that doesn't exist yet; --ingest also needs Write on the sources)\n"...)
	for _, a := range p.ACLs() {
		if a.Prefixed {
			a.Name += " (prefixed)"
		}
		text = fmt.Appendf(text, "  %s\t%s\t%s\n", a.Resource, a.Name, strings.Join(a.Operations, ", "))
	}
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = columns.Write(text) // a Buffer takes everything
	_ = columns.Flush()
	_, _ = aligned.WriteTo(w)
}

// Steps yields what the node does, regroups and keeps, as the labels and texts of [Plan.Describe].
func (n *Node) Steps() iter.Seq2[string, string] {
	return func(yield func(label, text string) bool) {
		for _, l := range n.account() {
			if !yield(l.label, l.text) {
				return
			}
		}
	}
}

func (n *Node) account() []line { return slices.Concat(asWritten.node(n), regrouping(n), kept(n)) }

func (t TopicNeed) demands() string {
	if t.Role == "source" {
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

// regrouping says where a node's data moves to the partition of its key.
func regrouping(n *Node) (lines []line) {
	add := func(format string, args ...any) {
		lines = append(lines, line{"regroups", fmt.Sprintf(format, args...)})
	}
	switch {
	case n.joinsStreams():
		add("its input by %s, and %s by its key", asWritten.key(n.Join.By), n.Join.With.Name)
	case n.Join != nil && !n.Join.With.Global:
		add("by %s, to meet the rows of %s", asWritten.key(n.Join.By), n.Join.With.Name)
	case n.Dedupe != nil:
		add("by %s, to find repeats", asWritten.key(n.Dedupe.By))
	case n.Over != nil && len(n.Over.By) == 0:
		add("every record to one partition, as `over` has no `by`")
	case n.Over != nil:
		add("by %s, to put records in order", asWritten.key(n.Over.By))
	case n.Match != nil:
		add("by %s, to put records in order", asWritten.key(n.Match.By))
	}
	switch {
	case n.Group != nil && len(n.Group.By) == 0:
		add("into the one group `all`")
	case n.Group != nil:
		add("by %s", asWritten.fields(n.Group.By))
	case n.Key != nil && n.Table:
		add("by %s", asWritten.key(n.Key))
	case n.Table && !n.Follows():
		add("only records that aren't in their key's partition")
	}
	return lines
}

// kept says what a node stores, and for how long.
func kept(n *Node) (lines []line) {
	add := func(format string, args ...any) { lines = append(lines, line{"keeps", fmt.Sprintf(format, args...)}) }
	span := eventtime.FormatDuration
	switch {
	case n.joinsStreams():
		add("both sides' records, for up to %s and the grace", span(max(n.Join.Before, n.Join.After)))
	case n.Join != nil && n.TakesRows():
		add("which row of %s each row is joined to", n.Join.With.Name)
	case n.Dedupe != nil:
		add("each id that passed, until no repeat within %s can be on time", span(n.Dedupe.Within))
	case n.Over != nil:
		add("each record, for %s and the grace", span(n.Over.Last))
	case n.Match != nil:
		add("each record for the grace, and open attempts for %s", span(n.Match.Within))
	}
	rows := "a row per key"
	if n.windowed() {
		rows += " and window"
	} else if n.Group != nil && len(n.Group.By) == 0 {
		rows = "one row"
	}
	switch {
	case !n.Table && len(lines) == 0:
		add("nothing")
	case !n.Table:
	case n.HasRetain && n.windowed():
		add("%s, until %s after the window closes", rows, span(n.Retain))
	case n.HasRetain:
		add("%s, until %s after its last change", rows, span(n.Retain))
	case n.Follows():
		add("%s, as long as its rows are in %s", rows, strings.Join(sortedNames(n.From), " or "))
	case n.TakesRows():
		add("%s, until the topic deletes it", rows)
	default:
		add("%s, for ever", rows)
	}
	return lines
}

func (p *Plan) warnings(n *Node) (lines []line) {
	mend := "`retain`"
	if !n.HasGrace {
		mend = "`grace` and `retain`"
	}
	switch {
	case !n.Table:
		if n.To == nil && !slices.ContainsFunc(p.Nodes, func(reader *Node) bool { return slices.Contains(reader.inputs(), n) }) {
			lines = append(lines, line{"warning", "nothing reads this stream, and it has no `to`"})
		}
	case n.HasRetain || n.TakesRows():
	case n.windowed():
		lines = append(lines, line{"warning", "grows for ever, with every window; bound it with " + mend})
	case n.Group == nil || len(n.Group.By) > 0:
		lines = append(lines, line{"warning", "grows with every new key; if keys keep coming, bound it with " + mend})
	}
	return lines
}
