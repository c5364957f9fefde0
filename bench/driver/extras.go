package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// idle measures a first start on empty topics, and the quiet after it, with default commit intervals.
func (b *bench) idle(ctx context.Context) error {
	quiet := time.Duration(max(5*min(b.Scale, 1), 1) * float64(time.Second))
	start, cpu, resident := map[side]sample{}, map[side]sample{}, map[side]sample{}
	for _, s := range b.allowed(edge, streamsSmall) {
		for range b.Runs {
			err := b.withJob(ctx, s, frugal, func(ctx context.Context, j *job) error {
				j.commitInterval = 0
				if err := j.start(ctx); err != nil {
					return err
				}
				start[s] = append(start[s], time.Since(j.began).Seconds())
				var m meter
				m.keep(sleep(ctx, quiet))
				before := m.cpu(j.pid())
				m.keep(sleep(ctx, quiet))
				cpu[s] = append(cpu[s], 100*(m.cpu(j.pid())-before)/quiet.Seconds())
				resident[s] = append(resident[s], m.memory(j.pid(), "VmRSS"))
				return m.err
			})
			if err != nil {
				return err
			}
		}
	}
	b.note("first start, until all partitions run: seconds", start[edge], start[streamsSmall])
	b.note("idle: percent of a core", cpu[edge], cpu[streamsSmall])
	b.note("idle: MiB resident", resident[edge], resident[streamsSmall])
	return nil
}

// latency measures edge as it is by default, in a backlog and then in quiet.
func (b *bench) latency(ctx context.Context) error {
	w := frugal
	w.name = "latency"
	return b.withJob(ctx, edge, w, func(ctx context.Context, j *job) error {
		j.commitInterval = 0
		if err := j.warmUp(ctx, j.span/3); err != nil {
			return err
		}
		runs, err := repeat(b.Runs, func() (sample, error) { return j.queryDuringIngest(ctx) })
		if err != nil {
			return err
		}
		b.note("key query during full-speed ingest: p50, ms", of(runs, sample.median), nil)
		b.note("key query during full-speed ingest: p99, ms", of(runs, func(s sample) float64 { return s.quantile(0.99) }), nil)

		key := j.keys
		delays, err := repeat(30, func() (float64, error) {
			key++
			return j.timeUntilQueryable(ctx, key)
		})
		if err == nil {
			b.note("from a record's commit to its being queryable: ms", delays, nil)
		}
		return err
	})
}

// queryDuringIngest asks 200 times a second, whether or not earlier queries have been answered.
func (j *job) queryDuringIngest(ctx context.Context) (millis sample, err error) {
	if err := j.stage(ctx, j.span); err != nil {
		return nil, err
	}
	var group errgroup.Group
	var lock sync.Mutex
	drained := make(chan error, 1)
	go func() { drained <- j.drain(ctx) }()
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-drained:
			err = errors.Join(err, group.Wait())
			return millis, err
		case due := <-ticks:
			group.Go(func() error {
				_, err := j.get(ctx, keyPath(record{key: rand.IntN(j.keys)}))
				took := time.Since(due)
				lock.Lock()
				defer lock.Unlock()
				millis = append(millis, took.Seconds()*1000)
				return err
			})
		}
	}
}

// timeUntilQueryable sends one event with a new key, and polls for it. It returns milliseconds.
func (j *job) timeUntilQueryable(ctx context.Context, key int) (float64, error) {
	r := j.event(j.sent)
	r.key = key
	// The pause keeps the records from falling into step with the commits.
	err := errors.Join(j.b.kafka.stage(ctx, j.records(0, 1, func(int) message { return r.to("events") })), sleep(ctx, rand.N(200*time.Millisecond)))
	if err != nil {
		return 0, err
	}
	took, err := timed(func() error {
		if err := j.b.kafka.release(ctx); err != nil {
			return err
		}
		return j.until(ctx, 2*time.Millisecond, func() error {
			answer, err := j.get(ctx, keyPath(r))
			if err == nil && !bytes.Contains(answer, []byte(`"n":1`)) {
				return errors.New("the record is not visible")
			}
			return err
		})
	})
	return took * 1000, err
}

// cores compares edge on one core with edge on all. The broker may use any.
func (b *bench) cores(ctx context.Context) error {
	w := frugal
	w.name = "cores"
	for _, cores := range []int{1, runtime.NumCPU()} {
		err := b.withJob(ctx, edge, w, func(ctx context.Context, j *job) error {
			j.oneCore = cores == 1
			if err := j.warmUp(ctx, j.span/3); err != nil {
				return err
			}
			spans, err := j.measureRuns(ctx, b.Runs, j.span)
			if err == nil {
				b.note(fmt.Sprintf("keyed on %d of %d cores: records a second", cores, runtime.NumCPU()), of(spans, span.perSecond), nil)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// largeWindows feeds edge until its files are ten times its memory budget.
func (b *bench) largeWindows(ctx context.Context) error {
	w := workload{name: "large_windows", pipeline: "large_windows", keys: 10_000, rate: 100, span: 1_000_000, memory: 128}
	return b.grow(ctx, w, func(j *job, _ int) (bool, error) {
		size, err := j.stateSize(ctx)
		enough := size >= 10*float64(w.memory)*b.Scale
		if enough {
			b.note(w.name+": MiB of state", sample{size}, nil)
		}
		return enough, err
	})
}

func (b *bench) longInput(ctx context.Context) error {
	w := frugal
	w.name = "long_input"
	return b.grow(ctx, w, func(_ *job, spans int) (bool, error) { return spans == 10, nil })
}

// grow measures span after span until there are enough, and reports the first, the middle one and the last.
func (b *bench) grow(ctx context.Context, w workload, enough func(j *job, spans int) (bool, error)) error {
	const most = 100
	return b.withJob(ctx, edge, w, func(ctx context.Context, j *job) error {
		if err := j.warmUp(ctx, j.span/10); err != nil {
			return err
		}
		var spans []span
		for done := false; !done; {
			if len(spans) == most {
				return fmt.Errorf("the state is still too small after %d spans", most)
			}
			s, err := j.measure(ctx, j.span)
			if err != nil {
				return err
			}
			spans = append(spans, s)
			if done, err = enough(j, len(spans)); err != nil {
				return err
			}
		}
		if _, err := j.digest(ctx); err != nil {
			return err
		}
		for _, i := range slices.Compact([]int{0, (len(spans) - 1) / 2, len(spans) - 1}) {
			when := fmt.Sprintf("%s, --memory %dMiB, span %d of %d: ", w.name, w.memory, i+1, len(spans))
			b.note(when+"µs of CPU a record", sample{1e6 / spans[i].perCPUSecond()}, nil)
			b.note(when+"MiB resident at the peak", sample{spans[i].peak}, nil)
		}
		return nil
	})
}
