package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// manyPartitions gives the same input to 16 partitions and to 64.
func (b *bench) manyPartitions(ctx context.Context) error {
	text, err := os.ReadFile(b.sized(regroup).file)
	if err != nil {
		return err
	}
	var same agreement
	var rates []sample
	for _, n := range []int{16, 64} {
		w := regroup
		w.name, w.partitions = fmt.Sprint("partitions_", n), n
		if err := b.writePipeline(&w, text); err != nil {
			return err
		}
		o := b.attempt(ctx, edge, w, &same)
		if o.err != nil {
			return o.err
		}
		rates = append(rates, o.rate())
	}
	b.note("regroup on 64 partitions: CPU time as a multiple of that on 16", sample{rates[0][0] / rates[1][0]}, nil)
	return nil
}

// manyTables starts 200 aggregating tables on 64 empty partitions.
func (b *bench) manyTables(ctx context.Context) error {
	w := workload{name: "tables", partitions: 64, memory: 1024}
	text := []byte("name: ${JOB}\ntables:\n")
	for i := range 200 {
		text = fmt.Appendf(text, "  t%d: {topic: \"${JOB}-events\", group_by: site, aggregate: {n: count(), total: sum(amount)}}\n", i)
	}
	if err := b.writePipeline(&w, text); err != nil {
		return err
	}
	return b.withJob(ctx, edge, w, func(ctx context.Context, j *job) error {
		var m meter
		m.keep(j.warmUp(ctx, 0))
		if m.err == nil {
			b.note("200 empty tables on 64 partitions: MiB resident at the peak", sample{m.memory(j.pid(), "VmHWM")}, nil)
		}
		return m.err
	})
}

// writePipeline gives a workload a file that asks for all its partitions, where edge would choose fewer.
func (b *bench) writePipeline(w *workload, text []byte) error {
	w.file = filepath.Join(b.dir, w.name+".yaml")
	return os.WriteFile(w.file, fmt.Appendf(nil, "%spartitions: %d\n", text, w.partitions), 0o600)
}
