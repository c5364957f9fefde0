package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"
)

// outcome is what one side's runs of a workload cost.
type outcome struct {
	side  side
	spans []span
	live  bool    // the broker's CPU time counts
	flush float64 // CPU time for the writes that were put off
	took  time.Duration
	state float64 // MiB in edge's files
	err   error   // why it didn't finish
}

// rate is the records per CPU-second of all spans together. Rows may wait in memory for
// longer than all spans take, and a median would leave out the one span that writes them.
func (o outcome) rate() sample {
	if len(o.spans) == 0 || o.err != nil {
		return nil
	}
	all := span{cpu: o.flush}
	for _, s := range o.spans {
		all.records, all.cpu = all.records+s.records, all.cpu+s.cpu
		if o.live {
			all.cpu += s.broker
		}
	}
	return sample{all.perCPUSecond()}
}

func (o outcome) peaks() sample { return of(o.spans, func(s span) float64 { return s.peak }) }

// throughput compares edge with the best of Kafka Streams, and on keyed also with Flink.
func (b *bench) throughput(ctx context.Context, w workload) error {
	var same agreement
	ours := b.attempt(ctx, edge, w, &same)
	if ours.err != nil {
		return ours.err
	}
	unit, setups := "records per CPU-second", []side{streamsRocksDB, streamsMemory}
	switch {
	case w.pace > 0:
		unit += ", with the broker's"
	case w.name == largeState.name:
		unit += fmt.Sprintf(", with state %s times the memory", figure(ours.state/float64(w.memory)))
		setups = []side{streamsSmall}
	}
	var err error
	if b.wants(w.name) {
		err = b.addBest(w.name, unit, w.target, ours, b.contest(ctx, setups, w, &same))
	}
	if w.name == keyed.name && b.wants("flink_keyed") {
		theirs := b.contest(ctx, []side{flinkHeap, flinkDataStream, flinkRocksDB}, w, &same)
		err = errors.Join(err, b.addBest("flink_keyed", unit, 3, ours, theirs))
	}
	return err
}

// memory compares the peaks of both sides on keyed's work, each with little to spare.
func (b *bench) memory(ctx context.Context) error {
	var same agreement
	peaks := map[side]sample{}
	for _, s := range b.allowed(edge, streamsSmall) {
		o := b.attempt(ctx, s, frugal, &same)
		if o.err != nil {
			return o.err
		}
		peaks[s] = o.peaks()
	}
	b.add(compare(frugal.name, "MiB resident at the peak", frugal.target, less, peaks[edge], peaks[streamsSmall], streamsSmall.words))
	return nil
}

var errOutrun = errors.New("it took half as long again as a faster setup")

// contest tries a peer's setups in turn. It gives up on one that can no longer
// win: Kafka Streams' session store in memory, for one, would take hours.
func (b *bench) contest(ctx context.Context, setups []side, w workload, same *agreement) (all []outcome) {
	for _, s := range b.allowed(setups...) {
		limited, cancel := context.WithCancelCause(ctx)
		if best := fastest(all); best.rate() != nil {
			timer := time.AfterFunc(best.took*3/2+5*time.Second, func() { cancel(errOutrun) })
			defer timer.Stop()
		}
		o := b.attempt(limited, s, w, same)
		cancel(nil)
		if o.err != nil {
			log.Printf("%s: gave up on %v", w.name, o.err)
		}
		all = append(all, o)
	}
	return all
}

func fastest(all []outcome) (best outcome) {
	for _, o := range all {
		if o.rate() != nil && (best.rate() == nil || o.rate()[0] > best.rate()[0]) {
			best = o
		}
	}
	return best
}

// addBest adds the row against the fastest setup, and names any that failed. A wrong result in any setup spoils the row.
func (b *bench) addBest(name, unit string, target float64, ours outcome, theirs []outcome) error {
	best := fastest(theirs)
	var failed []string
	for _, o := range theirs {
		if o.err != nil && (best.rate() == nil || errors.Is(o.err, errWrong) || errors.Is(o.err, context.Canceled)) {
			return o.err
		}
		if o.err != nil && !errors.Is(o.err, errOutrun) {
			failed = append(failed, o.side.String())
		}
	}
	against := best.side.words
	if len(failed) > 0 {
		against += " (" + strings.Join(failed, ", ") + " failed)"
	}
	b.add(compare(name, unit, target, more, ours.rate(), best.rate(), against))
	return nil
}

// attempt measures one side's runs, and checks its results. All sides get the same input.
func (b *bench) attempt(ctx context.Context, s side, w workload, same *agreement) outcome {
	o := outcome{side: s, live: w.pace > 0}
	o.err = b.withJob(ctx, s, w, func(ctx context.Context, j *job) error {
		began := time.Now()
		if err := j.warmUp(ctx, j.warm); err != nil {
			return err
		}
		if s == edge && !o.live && w.name != frugal.name { // The warm-up's rows are not those of the runs.
			if err := j.post(ctx, "/snapshots"); err != nil {
				return err
			}
		}
		spans, err := j.measureRuns(ctx, j.lead+j.runs, j.span)
		if err != nil {
			return err
		}
		o.spans = spans[j.lead:]
		if err := j.conclude(ctx, &o, same); err != nil {
			return err
		}
		o.took = time.Since(began)
		j.logf("%s records per CPU-second in all, of which flushing took %.2f s", o.rate(), o.flush)
		b.costs = append(b.costs, cost{w.name, o})
		if j.lead > 1 {
			growth := spans[0].perCPUSecond() / spans[len(spans)-1].perCPUSecond()
			b.note(fmt.Sprintf("%s, %s: a record's cost in the last run, as a multiple of that in the first", w.name, s), sample{growth}, nil)
		}
		return nil
	})
	return o
}

// conclude checks the results, and charges for the writes that were put off. A
// live run isn't charged, since those are due once in minutes and it lasts seconds.
func (j *job) conclude(ctx context.Context, o *outcome, same *agreement) (err error) {
	switch {
	case j.side.engine == flink:
		return j.concludeFlink(ctx, same)
	case o.live:
		return same.check(ctx, j)
	case j.side.engine == streams:
		if err = same.check(ctx, j); err == nil {
			o.flush, err = j.flush(ctx)
		}
		return err
	}
	// edge flushes first, or the check would do part of that for free.
	if _, err = j.flush(ctx); err != nil {
		return err
	}
	// It also writes by the clock, so all that it did between the runs counts.
	var m meter
	o.flush = j.cpu(&m) - o.spans[0].cpuBefore
	for _, s := range o.spans {
		o.flush -= s.cpu
	}
	if m.err != nil {
		return m.err
	}
	if o.state, err = j.stateSize(ctx); err != nil {
		return err
	}
	return same.check(ctx, j)
}

// concludeFlink waits for results that follow the last input by a checkpoint or two.
// After a query of Nexmark, it leaves the JVM to the next.
func (j *job) concludeFlink(ctx context.Context, same *agreement) (err error) {
	if !isQuery(j.name) {
		// Only closed windows come out.
		closing := slices.Collect(maps.Values(lastOfEach(j.sent, j.event)))
		later := func(i int) message {
			closing[i].at += time.Hour.Milliseconds()
			return closing[i].to("events")
		}
		if err := errors.Join(j.b.kafka.stage(ctx, j.records(0, len(closing), later)), j.b.kafka.release(ctx)); err != nil {
			return err
		}
		if _, err := j.get(ctx, fmt.Sprint("/updates/", j.sent+len(closing))); err != nil {
			return err
		}
	}
	for range 8 {
		if err = errors.Join(sleep(ctx, j.commitInterval/2), same.check(ctx, j)); !errors.Is(err, errWrong) {
			break
		}
	}
	if err != nil || !isQuery(j.name) {
		return err
	}
	if err = j.post(ctx, "/stop"); err == nil {
		j.process, j.b.spare = nil, j.process
	}
	return err
}
