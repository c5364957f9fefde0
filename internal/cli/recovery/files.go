package recovery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// atOnce is how many partitions are downloaded, checked or written at a time.
const atOnce = 4

// fileMemory is the most that a file gets. It is read and written in order, so larger caches only cost.
const fileMemory = 4 << 20

// file is one partition's state.
type file struct {
	*sqlitestore.Store
	path string
	// checkpoint is the store's, and then what it is to become.
	checkpoint state.Checkpoint
	// rows counts them, once they have been checked or dealt.
	rows int64
}

// check counts the rows, and fails unless they add up to the checkpoint.
func (f *file) check(ctx context.Context) error {
	var sum uint64
	f.rows = 0
	for _, table := range f.Tables() {
		for rows, err := range f.pages(ctx, table.Name) {
			if err != nil {
				return err
			}
			sum, f.rows = sum+sumOf(table.Name, rows), f.rows+int64(len(rows))
		}
	}
	if sum != f.checkpoint.Sum {
		return errWrongSum
	}
	return nil
}

func sumOf(table string, rows []state.Row) (sum uint64) {
	for _, row := range rows {
		sum += row.Hash(table)
	}
	return sum
}

func totalRows(files []*file) (n int64) {
	for _, f := range files {
		for _, count := range f.checkpoint.Rows {
			n += count
		}
	}
	return n
}

// discard closes and deletes files. The folder goes at the end in any case.
func discard(files []*file) {
	for _, f := range files {
		if f != nil {
			_, _ = f.Close(), sqlitestore.Remove(f.path)
		}
	}
}

func eachPartition(ctx context.Context, n int, do func(ctx context.Context, p int32) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
	for p := range int32(n) {
		g.Go(func() error {
			if err := do(ctx, p); err != nil {
				return fmt.Errorf("partition %d: %w", p, err)
			}
			return nil
		})
	}
	return g.Wait()
}

// download opens the files of the cut. Their bytes are checked, and their rows not yet.
func (r *run) download(ctx context.Context) ([]*file, error) {
	r.say("Downloading %s.", humanize.IBytes(uint64(r.cut.Size)))
	manifests, err := r.Snapshots.Manifests(ctx, r.cut)
	if err != nil {
		return nil, err
	}
	bar := progress.Bytes(r.Out, "downloading", r.cut.Size)
	defer bar.Close()
	files := make([]*file, len(manifests))
	err = eachPartition(ctx, len(files), func(ctx context.Context, p int32) error {
		m, path := manifests[p], filepath.Join(r.dir, fmt.Sprintf("old-%d.sqlite", p))
		var shown atomic.Int64
		err := r.Snapshots.Partition(r.Plan.Name, p).Restore(ctx, m, path, func(done, _ int64) { _ = bar.Add64(done - shown.Swap(done)) })
		if err != nil {
			return err
		}
		store, err := sqlitestore.Open(path, nil, sqlitestore.Options{Memory: min(r.Memory/8/len(files), fileMemory)})
		if err != nil {
			return err
		}
		c := store.Checkpoint()
		files[p] = &file{Store: store, path: path, checkpoint: c}
		if c.Changelog != (state.Mark{TopicID: r.cut.ChangelogID, Next: m.Offset}) || int(c.Partitions) != len(files) {
			return fmt.Errorf("%w: its file is not the one that the cut names", snapshot.ErrDamaged)
		}
		return nil
	})
	if err != nil {
		discard(files)
		return nil, err
	}
	return files, nil
}

var errWrongSum = fmt.Errorf("%w: its rows do not add up to its checkpoint", snapshot.ErrDamaged)

func damaged(err error) bool {
	return errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, sqlitestore.ErrCorrupt)
}

// A page of rows grows until it has this many bytes or rows, so that large rows come a few at a time.
const (
	pageBytes = 64 << 10
	pageRows  = 256
)

func sizeOf(row state.Row) int { return len(row.Key) + len(row.Value) + len(row.State) }

// pages yields a table's rows in order.
func (f *file) pages(ctx context.Context, table string) iter.Seq2[[]state.Row, error] {
	return func(yield func([]state.Row, error) bool) {
		for from, limit := state.First, 1; ; {
			rows, err := f.Scan(table, from, state.End, limit)
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			if len(rows) == 0 {
				return
			}
			size := 1
			for _, row := range rows {
				size += sizeOf(row)
			}
			from, limit = rows[len(rows)-1].Next(), max(1, min(2*limit, pageRows, pageBytes*len(rows)/size))
			if !yield(rows, nil) {
				return
			}
		}
	}
}
