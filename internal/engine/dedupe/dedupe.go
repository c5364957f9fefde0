// Package dedupe drops a record if one with the same id has passed close to it in time.
package dedupe

import (
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node, s *plan.Dedupe) op.Step {
	return op.Step{
		Reads:    func(after op.Need) op.Need { return after.Reading(s.By...) },
		Shuffles: []op.Shuffle{{Role: "records", Why: "by " + plan.KeyText(s.By) + ", to find duplicates"}},
		Tables:   []op.Private{{Role: "passed", Owner: op.ByKey}, {Role: "due", Owner: op.ByKey}, {Role: "earlier", Owner: op.ByKey}},
		Keyed:    n.KeyedBy(s.By),
		Keeps:    "each id that passed, until no duplicate within " + eventtime.FormatDuration(s.Within) + " can be on time",
		New:      func(n *op.Node) op.Operator { return newDedupe(n, s) },
	}
}

// One row has an id's latest times. Any earlier ones have a row each, so that a
// record costs the same however many there are.
type dedupe struct {
	n         *op.Node
	within    int64
	by        *op.Keyer
	route     *op.Route
	watermark op.Watermark
	passed    *op.Rows  // by id: the times, as ints
	timers    *op.Queue // one per id, at one of its times
	earlier   *op.Queue // by slot and id: the time, as an int
	times     []int64
	buf       []byte
}

func newDedupe(n *op.Node, s *plan.Dedupe) *dedupe {
	d := &dedupe{
		n: n, within: s.Within, by: n.NewKeyer(s.By),
		watermark: n.Watermark("step"), passed: n.Private("passed"), timers: n.Queue("due"), earlier: n.Queue("earlier"),
	}
	d.route = n.Route("records", n.Needs.Steps, d.arrive)
	return d
}

func (d *dedupe) Push(r *op.Record) error {
	id, ok := d.n.KeyOf(d.by, "dedupe by", r)
	if !ok || d.rejects(r) {
		return nil
	}
	return d.route.Push(id, r)
}

func (d *dedupe) rejects(r *op.Record) bool {
	watermark := d.watermark.Of(r)
	if r.Time+d.within < watermark {
		d.n.RejectLate(r, watermark)
	}
	return r.Time+d.within < watermark
}

func (d *dedupe) arrive(id string, r *op.Record) error {
	if d.rejects(r) {
		return nil
	}
	row, err := d.passed.Get(state.ID{Key: id})
	if err != nil {
		return err
	}
	d.times = d.times[:0]
	for in := wire.NewReader(row.State); in.More(); {
		d.times = append(d.times, in.Int())
	}
	if seen, err := d.seen(id, r.Time); err != nil {
		return err
	} else if seen {
		d.n.Counts.Filtered++
		return nil
	}
	d.keep(row, append(d.times, r.Time))
	if row.Deleted() {
		if err := d.timers.Arm(r.Time, id); err != nil {
			return err
		}
	}
	return d.n.Next(r)
}

// slot cuts time into pieces so short that only one of an id's records passes in each.
func (d *dedupe) slot(t int64) int64 { return eventtime.Floor(t, d.within+1) }

// seen reports whether a record close to t has passed, given the id's listed times.
func (d *dedupe) seen(id string, t int64) (bool, error) {
	near := func(other int64) bool { return max(t-other, other-t) <= d.within }
	if slices.ContainsFunc(d.times, near) {
		return true, nil
	}
	// A list with room has lost a time to the watermark, and so all earlier ones.
	if len(d.times) < op.Listed || t > slices.Min(d.times) {
		return false, nil
	}
	for slot := d.slot(t - d.within); slot <= t+d.within; slot += d.within + 1 {
		row, err := d.earlier.Rows.Get(state.ID{Window: slot, Key: id})
		if in := wire.NewReader(row.State); err != nil || in.More() && near(in.Int()) {
			return err == nil, err
		}
	}
	return false, nil
}

// keep stores an id's times.
func (d *dedupe) keep(row state.Row, times []int64) {
	if extra := len(times) - op.Listed; extra > 0 {
		slices.Sort(times)
		for _, t := range times[:extra] {
			d.earlier.Add(state.ID{Window: d.slot(t), Key: row.Key}, wire.AppendInt(d.buf[:0], t))
		}
		d.n.Uses(op.OverflowVersion)
		times = times[extra:]
	}
	d.buf = d.buf[:0]
	for _, t := range times {
		d.buf = wire.AppendInt(d.buf, t)
	}
	d.passed.Keep(row, d.buf)
}

func (d *dedupe) Tick(in op.Progress) (op.Progress, error) {
	in = d.route.Sync(in)
	// A record that isn't late is at most `within` before the watermark, and
	// looks as far back again.
	before := op.Earlier(d.watermark.Advance(in), 2*d.within)
	_, err := d.earlier.Drain(op.Earlier(before, d.within), func(state.Row) error { return nil })
	if err != nil {
		return in, err
	}
	_, err = d.timers.Drain(before, func(timer state.Row) error {
		row, err := d.passed.Get(state.ID{Key: timer.Key})
		if err != nil {
			return err
		}
		oldest := int64(op.Forever)
		d.buf = d.buf[:0]
		for times := wire.NewReader(row.State); times.More(); {
			if t := times.Int(); t >= before {
				d.buf, oldest = wire.AppendInt(d.buf, t), min(oldest, t)
			}
		}
		d.passed.Keep(row, d.buf)
		if oldest == op.Forever {
			return nil
		}
		return d.timers.Arm(oldest, timer.Key)
	})
	return in, err
}
