package main

import (
	"context"
	"errors"
)

// span is what one measured backlog cost. Times are seconds, and sizes MiB.
type span struct {
	records               int
	wall, cpu, broker, gc float64
	cpuBefore             float64 // all that the process had used
	peak                  float64 // resident
	log                   float64 // written to Kafka
}

func (s span) perCPUSecond() float64 { return float64(s.records) / max(s.cpu, 0.01) }
func (s span) perSecond() float64    { return float64(s.records) / s.wall }

// measure sends n events, as a backlog or at the workload's pace, and accounts for all the work that they cause.
func (j *job) measure(ctx context.Context, n int) (span, error) {
	deliver := func() error { return j.drain(ctx) }
	if j.pace > 0 {
		deliver = func() error { return errors.Join(j.b.kafka.pace(ctx, j.next(n), j.pace), j.keepUp(ctx)) }
	} else if err := j.stage(ctx, n); err != nil {
		return span{}, err
	}
	before, err := j.counters(ctx)
	if err = errors.Join(err, forgetPeak(j.pid()), j.profile(true)); err != nil {
		return span{}, err
	}
	wall, err := timed(deliver)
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
		records: n, wall: wall, peak: after.peak, cpuBefore: before.cpu,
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
	s := span{cpu: j.cpu(&m), broker: m.cpu(j.b.brokerPID), gc: gc, peak: m.memory(j.pid(), "VmHWM"), log: float64(written) / (1 << 20)}
	return s, m.err
}

func (j *job) measureRuns(ctx context.Context, runs, n int) ([]span, error) {
	return repeat(runs, func() (span, error) { return j.measure(ctx, n) })
}
