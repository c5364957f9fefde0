package main

import (
	"context"
	"errors"
)

// span is what one measured backlog cost. Times are seconds, and sizes MiB.
type span struct {
	records               int
	wall, cpu, broker, gc float64
	peak                  float64 // resident
	log                   float64 // written to Kafka
}

func (s span) perCPUSecond() float64 { return float64(s.records) / max(s.cpu, 0.01) }
func (s span) perSecond() float64    { return float64(s.records) / s.wall }

// overall is the records per CPU-second of all spans together, and of more CPU
// time besides. edge's rows may wait in memory for longer than all its spans take,
// and a median leaves out the one span that writes them to SQLite.
func overall(spans []span, cpu float64) sample {
	if len(spans) == 0 {
		return nil
	}
	all := span{cpu: cpu}
	for _, s := range spans {
		all.records, all.cpu = all.records+s.records, all.cpu+s.cpu
	}
	return sample{all.perCPUSecond()}
}

// measure releases a backlog of n events, and accounts for all the work that it causes.
func (j *job) measure(ctx context.Context, n int) (span, error) {
	if err := j.stage(ctx, n); err != nil {
		return span{}, err
	}
	before, err := j.counters(ctx)
	if err = errors.Join(err, forgetPeak(j.pid()), j.profile(true)); err != nil {
		return span{}, err
	}
	wall, err := timed(func() error { return j.drain(ctx) })
	if err != nil {
		return span{}, err
	}
	if err := j.rest(ctx); err != nil {
		return span{}, err
	}
	after, err := j.counters(ctx)
	if err != nil {
		return span{}, err
	}
	s := span{
		records: n, wall: wall, peak: after.peak,
		cpu: after.cpu - before.cpu, broker: after.broker - before.broker, gc: after.gc - before.gc, log: after.log - before.log,
	}
	j.logf("%d records in %.2f s, CPU %.2f s (%.0f a CPU-second), broker %.2f s, peak %.0f MiB", n, s.wall, s.cpu, s.perCPUSecond(), s.broker, s.peak)
	return s, j.profile(false)
}

// counters reads a span's figures as totals so far.
func (j *job) counters(ctx context.Context) (span, error) {
	var m meter
	written, err := j.b.kafka.written(ctx, j)
	m.keep(err)
	gc, err := j.collecting(ctx)
	m.keep(err)
	s := span{cpu: m.cpu(j.pid()), broker: m.cpu(j.b.brokerPID), gc: gc, peak: m.memory(j.pid(), "VmHWM"), log: float64(written) / (1 << 20)}
	return s, m.err
}

func (j *job) measureRuns(ctx context.Context, runs, n int) ([]span, error) {
	return repeat(runs, func() (span, error) { return j.measure(ctx, n) })
}

// warmEvents is the length of the warm-up. A quick run shortens it less than the rest, for the JIT's sake.
func (j *job) warmEvents() int {
	if j.b.Quick {
		return 2 * j.span
	}
	return j.span
}

func (b *bench) throughput(ctx context.Context, w workload) error {
	var same agreement
	spans := map[side][]span{}
	var stored, deferred float64
	for _, s := range b.sides() {
		err := b.withJob(ctx, s, w, func(j *job) (err error) {
			if spans[s], err = j.compare(ctx, &same); err != nil || s != edge {
				return err
			}
			var m meter
			before := m.cpu(j.pid())
			stored, err = j.snapshot(ctx)
			deferred = m.cpu(j.pid()) - before
			return errors.Join(err, m.err)
		})
		if err != nil {
			return err
		}
	}
	b.add(row{w.name, "records per CPU-second", w.target, more, overall(spans[edge], deferred), overall(spans[peer], 0)})
	if w.name == keyed.name {
		peak := func(s span) float64 { return s.peak }
		b.add(row{"memory", "MiB resident at the peak", 5, less, of(spans[edge], peak), of(spans[peer], peak)})
	}
	for _, s := range b.sides() {
		b.costs = append(b.costs, cost{w.name, s, spans[s]})
	}
	b.note(w.name+": records per CPU-second in one run, without the writes that are put off", of(spans[edge], span.perCPUSecond), of(spans[peer], span.perCPUSecond))
	b.note(w.name+": MiB in S3 after a last snapshot", sample{stored}, nil)
	return nil
}

// compare measures a job's runs, and checks its results. Both sides get the same input.
func (j *job) compare(ctx context.Context, same *agreement) ([]span, error) {
	if err := j.warmUp(ctx, j.warmEvents()); err != nil {
		return nil, err
	}
	spans, err := j.measureRuns(ctx, j.b.Runs, j.span)
	if err != nil {
		return nil, err
	}
	return spans, same.check(ctx, j)
}
