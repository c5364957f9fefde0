// Package archive works with a pipeline's snapshots when there is no Kafka: it
// lists, checks and fetches them, and answers queries from them.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// Archive is one pipeline's snapshots.
type Archive struct {
	repository *snapshot.Repository
	name       string
}

// errIncomplete means that no usable set of snapshots covers every partition.
var errIncomplete = errors.New("the snapshots are incomplete")

// OpenExisting opens a bucket, or a directory that is there.
func OpenExisting(ctx context.Context, location string, o snapshot.Options) (*snapshot.Repository, error) {
	// A mistyped directory must not be created.
	if _, err := os.Stat(location); err != nil && !strings.Contains(location, "://") {
		return nil, fmt.Errorf("--snapshots is neither s3://BUCKET/PREFIX nor a directory: %w", err)
	}
	return snapshot.Open(ctx, location, o)
}

// Open finds a pipeline's snapshots. Its name may be empty if the location holds just one's.
func Open(ctx context.Context, location string, o snapshot.Options, name string) (*Archive, error) {
	r, err := OpenExisting(ctx, location, o)
	if err != nil {
		return nil, err
	}
	names, err := r.Pipelines(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, errors.New("there are no snapshots there; give --snapshots the value that `edge run` has, and take one with POST /snapshots")
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("there are snapshots of %s; pick one with --name", strings.Join(names, ", "))
	case name != "" && !slices.Contains(names, name):
		return nil, fmt.Errorf("there are no snapshots of %q, only of %s", name, strings.Join(names, ", "))
	}
	return &Archive{r, cmp.Or(name, names[0])}, nil
}

// Name returns the pipeline's.
func (a *Archive) Name() string { return a.name }

// Entry is one snapshot of one partition.
type Entry struct {
	Partition int32
	snapshot.Manifest
}

// list returns all snapshots by partition, newest first, and what is wrong with
// each manifest that can't be read.
func (a *Archive) list(ctx context.Context) (entries []Entry, unusable []error, err error) {
	partitions, err := a.repository.Partitions(ctx, a.name)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range partitions {
		manifests, faults, err := a.series(p).Inspect(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range manifests {
			entries = append(entries, Entry{p, m})
		}
		for _, fault := range faults {
			unusable = append(unusable, fmt.Errorf("partition %d: %w", p, fault))
		}
	}
	return entries, unusable, nil
}

func (a *Archive) series(p int32) *snapshot.Series { return a.repository.Partition(a.name, p) }

// choose is for snapshots that belong to no cut. It returns each partition's up
// to a time, newest first; the zero time sets no limit. All come from one run of the pipeline, the latest that has
// some of every partition: rows from before and after a reset must not be mixed.
func choose(entries []Entry, until time.Time) ([][]Entry, error) {
	runs, latest := map[string][][]Entry{}, map[string]time.Time{}
	for _, e := range entries {
		if !until.IsZero() && e.Time.After(until) || e.Partition >= e.Partitions {
			continue
		}
		run := runs[e.ChangelogID]
		run = append(run, make([][]Entry, max(0, int(e.Partitions)-len(run)))...)
		run[e.Partition] = append(run[e.Partition], e)
		runs[e.ChangelogID] = run
		if e.Time.After(latest[e.ChangelogID]) {
			latest[e.ChangelogID] = e.Time
		}
	}
	ids := slices.SortedFunc(maps.Keys(runs), func(a, b string) int { return latest[b].Compare(latest[a]) })
	missing := func(id string) int { return slices.IndexFunc(runs[id], func(e []Entry) bool { return e == nil }) }
	for _, id := range ids {
		if missing(id) < 0 {
			return runs[id], nil
		}
	}
	what := "there is none"
	if len(ids) > 0 {
		what = fmt.Sprintf("partition %d has none", missing(ids[0]))
	}
	if !until.IsZero() {
		return nil, fmt.Errorf("%w: %s from before %s; `edge snapshot list` shows their times", errIncomplete, what, until.UTC().Format(time.RFC3339))
	}
	return nil, fmt.Errorf("%w: %s; take them with POST /snapshots", errIncomplete, what)
}

// fetch writes a snapshot to path, as a SQLite file that needs no other beside it.
func (a *Archive) fetch(ctx context.Context, e Entry, path string, progress func(done, total int64)) error {
	err := sqlitestore.Remove(path)
	if err == nil {
		err = a.series(e.Partition).Restore(ctx, e.Manifest, path, progress)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e, err)
	}
	return nil
}
