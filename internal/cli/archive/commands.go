package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// Print lists the snapshots on out, as table, jsonl or csv.
func (a *Archive) Print(ctx context.Context, out, log io.Writer, format string) error {
	entries, err := a.listAloud(ctx, log)
	if err != nil {
		return err
	}
	rows, err := tabular.New(out, format, []string{"partition", "time", "size", "uploaded", "offset", "changelog_id"})
	if err != nil {
		return err
	}
	size := value.Int
	if format == "table" {
		size = func(n int64) value.Value { return value.Text(humanize.IBytes(uint64(n))) }
	}
	for _, e := range entries {
		err := rows.Write([]value.Value{
			value.Int(int64(e.Partition)), value.Text(e.when()), size(e.Size), size(e.Uploaded), value.Int(e.Offset), value.Text(e.ChangelogID),
		})
		if err != nil {
			return err
		}
	}
	return rows.Flush()
}

func (e Entry) when() string { return eventtime.Format(e.Time.UnixMilli()) }

func (e Entry) String() string { return fmt.Sprintf("partition %d at %s", e.Partition, e.when()) }

func (a *Archive) listAloud(ctx context.Context, log io.Writer) ([]Entry, error) {
	entries, unusable, err := a.list(ctx)
	for _, fault := range unusable {
		fmt.Fprintln(log, "warning:", fault)
	}
	return entries, err
}

// Get writes into dir each partition's newest sound snapshot up to a time, if
// that isn't zero, and prints the files' names. Files that are there already are
// replaced, which log is told of, but only once all downloads have succeeded: a
// mix of old and new partitions would add up to a total that never was.
func (a *Archive) Get(ctx context.Context, dir string, until time.Time, out, log io.Writer) error {
	entries, err := a.listAloud(ctx, log)
	if err != nil {
		return err
	}
	chosen, err := choose(entries, until)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	pathOf := func(p int) string { return filepath.Join(dir, fmt.Sprintf("%d.sqlite", p)) }
	const staged = ".new"
	fetched := make([]Entry, len(chosen))
	for p, candidates := range chosen {
		defer os.Remove(pathOf(p) + staged)
		if fetched[p], err = a.fetchFirstSound(ctx, candidates, pathOf(p)+staged, log); err != nil {
			return err
		}
	}
	for p, e := range fetched {
		path := pathOf(p)
		if old, err := os.Lstat(path); err == nil {
			fmt.Fprintf(log, "replacing %s, which was last changed at %s\n", path, eventtime.Format(old.ModTime().UnixMilli()))
		}
		// The old file's log must not be applied to the new one.
		if err := sqlitestore.Remove(path); err != nil {
			return err
		}
		if err := os.Rename(path+staged, path); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\t%s\n", path, e.when())
	}
	if _, err := os.Lstat(pathOf(len(chosen))); err == nil {
		fmt.Fprintf(log, "warning: this pipeline has %s, so %s and any after it are another's: leave them out of totals\n",
			english.Plural(len(chosen), "partition", ""), pathOf(len(chosen)))
	}
	return nil
}

func (a *Archive) fetchFirstSound(ctx context.Context, candidates []Entry, path string, log io.Writer) (e Entry, err error) {
	for _, e = range candidates {
		if err = a.fetchAloud(ctx, e, path, log); !errors.Is(err, snapshot.ErrDamaged) {
			break
		}
		fmt.Fprintln(log, "warning:", err)
	}
	return e, err
}

func (a *Archive) fetchAloud(ctx context.Context, e Entry, path string, log io.Writer) error {
	bar := progress.Bytes(log, fmt.Sprint("partition ", e.Partition), e.Size)
	defer bar.Close()
	return a.fetch(ctx, e, path, func(done, _ int64) { _ = bar.Set64(done) })
}

// Verify checks all snapshots, or only the newest, and prints a line for each.
// It fails if one is damaged, or if some partition has none.
func (a *Archive) Verify(ctx context.Context, onlyNewest bool, out, log io.Writer) error {
	entries, faults, err := a.list(ctx)
	if err != nil {
		return err
	}
	for _, fault := range faults {
		fmt.Fprintln(out, "damaged:", fault)
	}
	_, incomplete := choose(entries, time.Time{})
	if onlyNewest {
		entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Partition == b.Partition })
	}
	for _, e := range entries {
		switch err := a.verify(ctx, e, log); {
		case err == nil:
			fmt.Fprintln(out, "ok:", e)
		case !errors.Is(err, snapshot.ErrDamaged) && !errors.Is(err, sqlitestore.ErrCorrupt):
			return err
		case a.pruned(ctx, e):
			fmt.Fprintln(out, "pruned meanwhile:", e)
		default:
			fmt.Fprintln(out, "damaged:", err)
			faults = append(faults, err)
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("%s damaged; a restore passes over those, and takes longer", english.Plural(len(faults), "snapshot is", "snapshots are"))
	}
	return incomplete
}

// verify checks a snapshot's chunks, and that its rows add up to its checkpoint.
func (a *Archive) verify(ctx context.Context, e Entry, log io.Writer) error {
	dir, err := os.MkdirTemp("", "edge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "snapshot.sqlite")
	if err := a.fetchAloud(ctx, e, path, log); err != nil {
		return err
	}
	store, err := sqlitestore.Open(path, nil, sqlitestore.Options{ReadOnly: true})
	if err != nil {
		return fmt.Errorf("%s: %w", e, err)
	}
	defer store.Close()
	sum, err := store.Sum()
	if err == nil && sum != store.Checkpoint().Sum {
		err = fmt.Errorf("%w: its rows do not add up to its checkpoint", snapshot.ErrDamaged)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e, err)
	}
	return nil
}

func (a *Archive) pruned(ctx context.Context, e Entry) bool {
	manifests, err := a.series(e.Partition).List(ctx)
	return err == nil && !slices.ContainsFunc(manifests, func(m snapshot.Manifest) bool { return m.Time.Equal(e.Time) && m.Offset == e.Offset })
}
