package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/snapshot"
)

// Print lists the cuts on out, and the snapshots of any run that has none. A
// table has a line for each cut, and jsonl and csv one for each of its partitions.
func (a *Archive) Print(ctx context.Context, out, log io.Writer, format string) error {
	warn := func(err error) { fmt.Fprintln(log, "warning:", err) }
	cuts, err := a.cuts(ctx, warn)
	if err != nil {
		return err
	}
	lone, err := a.lone(ctx, cuts, warn)
	if err != nil {
		return err
	}
	if format == "table" {
		return printTable(out, cuts, lone)
	}
	var all []member
	for _, c := range cuts {
		m, err := a.momentOf(ctx, c)
		if isDamage(err) {
			warn(fmt.Errorf("%s: %w", m, err))
		} else if err != nil {
			return err
		}
		for _, e := range m.entries {
			all = append(all, member{e, m})
		}
	}
	for _, e := range lone {
		all = append(all, member{Entry: e})
	}
	slices.SortStableFunc(all, func(a, b member) int { return cmp.Compare(a.Partition, b.Partition) })
	return printMembers(out, format, all)
}

// member is a snapshot, and the cut that it is part of, if any.
type member struct {
	Entry
	of moment
}

func printMembers(out io.Writer, style string, all []member) error {
	var rows [][]value.Value
	for _, m := range all {
		var number, heldUntil value.Value
		if c := m.of.cut; c != nil {
			number = value.Int(c.Number)
			if !c.HeldUntil.IsZero() {
				heldUntil = value.Text(format(c.HeldUntil))
			}
		}
		rows = append(rows, []value.Value{
			value.Int(int64(m.Partition)), value.Text(format(m.of.timeOf(m.Entry))), value.Int(m.Size), value.Int(m.Uploaded),
			value.Int(m.Offset), value.Text(m.ChangelogID), number, heldUntil,
		})
	}
	return write(out, style, []string{"partition", "time", "size", "uploaded", "offset", "changelog_id", "cut", "held_until"}, rows)
}

func printTable(out io.Writer, cuts []snapshot.Cut, lone []Entry) error {
	size := func(n int64) value.Value { return value.Text(humanize.IBytes(uint64(n))) }
	var rows [][]value.Value
	for _, c := range cuts {
		note := ""
		if !c.HeldUntil.IsZero() {
			note = fmt.Sprintf("before a %s; kept until %s", c.HeldBefore, format(c.HeldUntil))
		}
		rows = append(rows, []value.Value{
			value.Text(format(c.Time)), value.Int(int64(len(c.Snapshots))), size(c.Size), size(c.Uploaded), value.Text(c.ChangelogID), value.Text(note),
		})
	}
	for _, e := range lone {
		rows = append(rows, []value.Value{
			value.Text(format(e.Time)), value.Int(1), size(e.Size), size(e.Uploaded), value.Text(e.ChangelogID),
			value.Text(fmt.Sprintf("no cut: partition %d alone", e.Partition)),
		})
	}
	return write(out, "table", []string{"time", "partitions", "size", "uploaded", "changelog_id", "note"}, rows)
}

func write(out io.Writer, style string, columns []string, rows [][]value.Value) error {
	w, err := tabular.New(out, style, columns)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Flush()
}
