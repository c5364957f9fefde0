package show

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
)

// Status prints s, and then fails unless every partition is running.
func (p Printer) Status(s client.Status, now time.Time) (err error) {
	switch p.Format {
	case "jsonl":
		_, err = fmt.Fprintf(p.Out, "%s\n", s.JSON)
	case "csv":
		sheet := p.sheet("partition", "owner", "state", "lag", "bytes", "snapshot", "error")
		for _, part := range s.Partitions {
			sheet.add(value.Int(int64(part.Partition)), value.Text(part.Owner), value.Text(part.State), optional(part.Lag),
				value.Int(part.Bytes), timeCell(part.Snapshot.Time), value.Text(part.Error))
		}
		err = sheet.Flush()
	default:
		err = p.report(s, now)
	}
	if err == nil && !s.Complete {
		return errors.New("not every partition is running, so the lag and the counts may be too low")
	}
	return err
}

func (p Printer) report(s client.Status, now time.Time) error {
	var troubles []string
	for _, instance := range s.Instances {
		if !instance.Reachable {
			troubles = append(troubles, instance.Error)
		}
	}
	up, running := len(s.Instances)-len(troubles), 0

	failing, unsaved := byError{}, byError{}
	partitions := p.sheet("partition", "owner", "state", "lag", "size", "snapshot", "standbys")
	for _, part := range s.Partitions {
		state, snapshot := part.State, "none"
		if state == "running" {
			running++
		} else if part.Restore.Total > 0 {
			state += fmt.Sprintf(" %d%%", 100*part.Restore.Done/part.Restore.Total)
		}
		if !part.Snapshot.Time.IsZero() {
			snapshot = max(0, now.Sub(part.Snapshot.Time)).Round(time.Second).String() + " ago"
		}
		if part.Error != "" && !strings.Contains(strings.Join(troubles, "\n"), part.Error) {
			failing[part.Error] = append(failing[part.Error], part.Partition)
		}
		if part.Snapshot.Error != "" {
			unsaved[part.Snapshot.Error] = append(unsaved[part.Snapshot.Error], part.Partition)
		}
		lag, size := value.Text("?"), "?"
		if part.Lag != nil {
			lag, size = value.Int(*part.Lag), humanize.IBytes(uint64(part.Bytes))
		}
		partitions.add(value.Int(int64(part.Partition)), value.Text(cmp.Or(part.Owner, "none")), value.Text(state), lag,
			value.Text(size), value.Text(snapshot), value.Int(int64(len(part.Standbys))))
	}

	troubles = slices.Concat(troubles, failing.lines("Partition %s: %s", "Partitions %s: %s"),
		unsaved.lines("Partition %s's snapshot: %s", "The snapshots of partitions %s: %s"))

	nodes := p.sheet("node", "read", "passed", "skipped", "rejected", "watermark", "held by")
	for _, n := range s.Nodes {
		watermark, heldBy := "none", ""
		if !n.Watermark.IsZero() {
			watermark = n.Watermark.Format(time.RFC3339)
		}
		if n.HeldBy.Topic != "" {
			heldBy = fmt.Sprintf("%s/%d", n.HeldBy.Topic, n.HeldBy.Partition)
		}
		nodes.add(value.Text(n.Name), value.Int(n.Read), value.Int(n.Passed), value.Int(n.Skipped), value.Int(n.Rejected),
			value.Text(watermark), value.Text(heldBy))
		if !n.CompleteSince.IsZero() {
			troubles = append(troubles, fmt.Sprintf("%s is complete only since %s", n.Name, n.CompleteSince.Format(time.RFC3339Nano)))
		}
	}
	if len(s.IdleTopics) > 0 {
		troubles = append(troubles, "Idle topics, which hold their watermarks back: "+strings.Join(s.IdleTopics, ", "))
	}

	fmt.Fprintf(p.Out, "%s: %d of %d partitions running, %d of %d instances up, lag %d\n\n",
		tabular.Printable(s.Name), running, len(s.Partitions), up, len(s.Instances), s.Lag)
	err := partitions.Flush()
	fmt.Fprintln(p.Out)
	err = cmp.Or(err, nodes.Flush())
	for _, b := range s.Backfills {
		troubles = append(troubles, describeBackfill(b))
	}
	if len(troubles) > 0 {
		fmt.Fprintln(p.Out)
	}
	for _, trouble := range troubles {
		fmt.Fprintln(p.Out, tabular.Printable(trouble))
	}
	return err
}

// byError gathers the partitions that have the same trouble, so that it is said once.
type byError map[string][]int

func (b byError) lines(one, several string) (lines []string) {
	for _, text := range slices.SortedFunc(maps.Keys(b), func(x, y string) int { return b[x][0] - b[y][0] }) {
		format, numbers := one, make([]string, len(b[text]))
		if len(numbers) > 1 {
			format = several
		}
		for i, n := range b[text] {
			numbers[i] = strconv.Itoa(n)
		}
		lines = append(lines, fmt.Sprintf(format, strings.Join(numbers, ", "), text))
	}
	return lines
}

func describeBackfill(b client.Backfill) string {
	text := b.Node + " is being backfilled"
	if b.Rebuild {
		text = b.Node + " is being rebuilt, and serves its old rows meanwhile"
	}
	if b.Total > 0 {
		text += fmt.Sprintf(": %d%%, %s of %s records", min(100*b.Read/b.Total, 99), humanize.Comma(b.Read), humanize.Comma(b.Total))
	}
	if b.SecondsLeft != nil {
		text += fmt.Sprintf(", about %v left", time.Duration(*b.SecondsLeft)*time.Second)
	}
	if b.Problem != "" {
		text += ". It can't continue: " + b.Problem
	}
	return text
}

func optional(n *int64) value.Value {
	if n == nil {
		return value.Value{}
	}
	return value.Int(*n)
}
