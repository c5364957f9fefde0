package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/sqlitestore"
)

// Get writes into dir the files of the newest sound cut up to a time, if that
// isn't zero, and prints their names. Files that are there already are replaced,
// which log is told of, but only once all downloads have succeeded: a mix of old
// and new partitions would add up to a total that never was.
func (a *Archive) Get(ctx context.Context, dir string, until time.Time, out, log io.Writer) error {
	pathOf := func(p int32) string { return filepath.Join(dir, fmt.Sprintf("%d.sqlite", p)) }
	const staged = ".new"
	var leftovers []string
	defer func() {
		for _, path := range leftovers {
			_ = os.Remove(path) // Most have been renamed.
		}
	}()
	warn := func(err error) { fmt.Fprintln(log, "warning:", err) }
	got, err := a.firstSound(ctx, until, warn, func(m moment) error {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		for _, e := range m.entries {
			leftovers = append(leftovers, pathOf(e.Partition)+staged)
			if err := a.fetchAloud(ctx, e, pathOf(e.Partition)+staged, log); err != nil {
				return entryError{e, err}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if got.cut == nil {
		warn(errors.New("these snapshots belong to no cut, so each partition's is of its own moment"))
	}
	for _, e := range got.entries {
		path := pathOf(e.Partition)
		if old, err := os.Lstat(path); err == nil {
			fmt.Fprintf(log, "replacing %s, which was last changed at %s\n", path, format(old.ModTime()))
		}
		// The old file's log must not be applied to the new one.
		if err := sqlitestore.Remove(path); err != nil {
			return err
		}
		if err := os.Rename(path+staged, path); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\t%s\n", path, format(got.timeOf(e)))
	}
	beyond := pathOf(int32(len(got.entries)))
	if _, err := os.Lstat(beyond); err == nil {
		fmt.Fprintf(log, "warning: this pipeline has %s, so %s and any after it are another's: leave them out of totals\n",
			english.Plural(len(got.entries), "partition", ""), beyond)
	}
	return nil
}

func (a *Archive) fetchAloud(ctx context.Context, e Entry, path string, log io.Writer) error {
	bar := progress.Bytes(log, fmt.Sprint("partition ", e.Partition), e.Size)
	defer bar.Close()
	return a.fetch(ctx, e, path, func(done, _ int64) { _ = bar.Set64(done) })
}
