package main

import (
	"bytes"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/edge/edge/routing"
)

func (b *bench) restore(ctx context.Context) error {
	w := table("restore", 10_000_000)
	slowRuns := b.Runs
	if b.Quick {
		slowRuns = 1
	}
	var same agreement
	var fromSnapshot, replayed, peers sample
	var stored float64
	err := b.withJob(ctx, edge, w, func(ctx context.Context, j *job) (err error) {
		if err = j.warmUp(ctx, 0); err != nil {
			return err
		}
		if _, err = j.flush(ctx); err != nil {
			return err
		}
		if stored, err = j.stored(ctx); err != nil {
			return err
		}
		if fromSnapshot, err = j.restores(ctx, b.Runs, &same); err != nil || !b.wants("restore_vs_replay") {
			return err
		}
		j.name, j.noSnapshots = "replay", true
		replayed, err = j.restores(ctx, slowRuns, &same)
		return err
	})
	if err == nil && len(b.allowed(streamsRocksDB)) > 0 && b.wants("restore") {
		err = b.withJob(ctx, streamsRocksDB, w, func(ctx context.Context, j *job) (err error) {
			if err = j.warmUp(ctx, 0); err == nil {
				peers, err = j.restores(ctx, slowRuns, &same)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	unit := fmt.Sprintf("seconds, for %s rows", figure(float64(b.scaled(w.rows))))
	b.add(compare("restore", unit, 10, less, fromSnapshot, peers, streamsRocksDB.words))
	b.add(compare("restore_vs_replay", unit, 10, less, fromSnapshot, replayed, "edge without snapshots"))
	b.note("restore: MiB in S3", sample{stored}, nil)
	return nil
}

// restores times starts on an empty disk, and checks all the rows after the last.
func (j *job) restores(ctx context.Context, runs int, same *agreement) (sample, error) {
	j.profileFromStart = true
	times, err := repeat(runs, func() (float64, error) {
		j.end(syscall.SIGTERM)
		if err := j.launch(); err != nil {
			return 0, err
		}
		for _, r := range j.lastRows() {
			if err := j.until(ctx, 20*time.Millisecond, func() error { return j.checkRow(ctx, r) }); err != nil {
				return 0, err
			}
		}
		took := time.Since(j.began).Seconds()
		j.logf("%d rows in %.2f s", j.rows, took)
		return took, j.profile(false)
	})
	if err != nil {
		return nil, err
	}
	return times, same.check(ctx, j)
}

// lastRows returns the row that was written last to each partition.
func (w workload) lastRows() map[int32]record { return lastOfEach(w.rows, w.row) }

func lastOfEach(n int, generate func(int) record) map[int32]record {
	last := map[int32]record{}
	for i := n - 1; len(last) < partitions; i-- {
		r := generate(i)
		if p := routing.PartitionOf(r.keyText(), partitions); last[p] == (record{}) {
			last[p] = r
		}
	}
	return last
}

func keyPath(r record) string { return "/stores/results/key/" + r.keyText() }

// value is a table's row as both sides answer it.
func (r record) value() []byte {
	return fmt.Appendf(nil, `{"site":"site-%d","amount":%d}`, r.site, r.amount)
}

func (j *job) checkRow(ctx context.Context, r record) error {
	answer, err := j.get(ctx, keyPath(r))
	if err == nil && !bytes.Contains(answer, r.value()) {
		return fmt.Errorf("%w: %s is %s, not %s", errWrong, r.keyText(), answer, r.value())
	}
	return err
}
