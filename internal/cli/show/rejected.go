package show

import (
	"bufio"
	"context"
	"fmt"
	"slices"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/lang/value"
)

// Rejected prints the latest rejected records, or with which.Originals their source records.
func (p Printer) Rejected(ctx context.Context, c *client.Client, which client.Rejections) error {
	records, truncated, err := c.Rejected(ctx, which)
	switch {
	case err != nil:
		return err
	case len(records) == 0:
		fmt.Fprintln(p.Notes, "No rejected records.")
	case truncated:
		fmt.Fprintf(p.Notes, "Only %d are shown, as the answer reached its size limit. Choose others with --node and --reason.\n", len(records))
	case len(records) == which.Limit:
		fmt.Fprintf(p.Notes, "These are the latest %d; there may be more. Raise --limit.\n", len(records))
	}
	if which.Originals {
		return p.originals(records)
	}
	s := p.sheet("node", "reason", "topic", "partition", "offset", "message", "key", "value")
	if p.Format == "table" {
		s = p.sheet("node", "reason", "record", "message")
	}
	for _, r := range records {
		switch fields := value.Trusted(string(r.JSON)); p.Format {
		case "jsonl":
			fmt.Fprintf(s.out, "%s\n", r.JSON)
		case "table":
			s.add(value.Text(r.Node), value.Text(r.Reason), value.Text(placeOf(r)), value.Text(r.Message))
		default:
			s.add(value.Text(r.Node), value.Text(r.Reason), fields.Field("topic"), fields.Field("partition"), fields.Field("offset"),
				fields.Field("message"), fields.Field("key"), fields.Field("value"))
		}
	}
	if len(records) == 0 && p.Format == "table" {
		return nil
	}
	return s.Flush()
}

func placeOf(r client.Rejection) string {
	if r.Topic == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d:%d", r.Topic, r.Partition, r.Offset)
}

// originals prints each source record once and oldest first, which is how they should be sent back.
func (p Printer) originals(records []client.Rejection) error {
	out, seen, missing := bufio.NewWriter(p.Out), map[string]bool{}, 0
	var topics []string
	for _, r := range slices.Backward(records) {
		if r.Original == nil {
			missing++
		} else if !seen[placeOf(r)] {
			seen[placeOf(r)], topics = true, append(topics, r.Topic)
			fmt.Fprintf(out, "%s\n", r.Original)
		}
	}
	if missing > 0 {
		fmt.Fprintf(p.Notes, "%d have no original: the topic no longer holds it, they came from a table's row, or the token may not see it.\n", missing)
	}
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	if len(topics) > 1 {
		fmt.Fprintf(p.Notes, "These come from the topics %q, and each must go back to its own. Choose one with --node.\n", topics)
	}
	return out.Flush()
}
