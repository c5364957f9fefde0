package show

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/lang/value"
)

// Plan prints what an edit would do with each node.
func (p Printer) Plan(steps []preview.Step) error {
	if p.Format == "jsonl" {
		out := json.NewEncoder(p.Out)
		out.SetEscapeHTML(false)
		for _, step := range steps {
			if err := out.Encode(step); err != nil {
				return err
			}
		}
		return nil
	}
	sheet := p.sheet("node", "action", "records")
	if p.Format != "table" {
		sheet = p.sheet("node", "action", "records", "reason", "warnings", "fix")
	}
	for _, s := range steps {
		cells := []value.Value{value.Text(s.Node), value.Text(string(s.Action)), {}}
		if s.Records != nil {
			cells[2] = value.Int(*s.Records)
		} else if p.Format == "table" {
			cells[2] = value.Text("?")
		}
		if p.Format != "table" {
			cells = append(cells, value.Text(s.Reason), value.Text(strings.Join(s.Warnings, "; ")), value.Text(s.Fix))
		}
		sheet.add(cells...)
	}
	if err := sheet.Flush(); err != nil || p.Format != "table" {
		return err
	}
	// A table cuts long cells short, so the words follow it.
	var text strings.Builder
	for _, s := range steps {
		if s.Action != edit.Keep || s.Reason != edit.Unchanged || len(s.Warnings) > 0 {
			fmt.Fprintf(&text, "\n%s: %s\n", s.Node, tabular.Printable(s.Reason))
		}
		for _, warning := range s.Warnings {
			fmt.Fprintf(&text, "  warning: %s\n", tabular.Printable(warning))
		}
		switch {
		case s.Fix == "":
		case s.Fix == preview.AcceptLoss:
			fmt.Fprintf(&text, "  To rebuild it from what is left, start the instances with %s\n", s.Fix)
		case strings.HasPrefix(s.Fix, "dropped"):
			fmt.Fprintf(&text, "  If it was renamed, add `was: %s` to the new node. To delete it, add at the top level:\n    %s\n", s.Node, s.Fix)
		default:
			fmt.Fprintf(&text, "  To recompute it from the sources, add to the node:\n    %s\n", s.Fix)
		}
	}
	_, err := fmt.Fprint(p.Out, text.String())
	return err
}
