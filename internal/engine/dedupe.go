package engine

import (
	"slices"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/state"
)

// dedupe drops a record if one with the same id has passed close to it in time.
//
// One row has an id's latest times. Any earlier ones have a row each, so that a
// record costs the same however many there are.
type dedupe struct {
	n         *node
	within    int64
	by        *keyer
	route     *route
	watermark watermark
	passed    *rowSet // by id: the times, as ints
	timers    *queue  // one per id, at one of its times
	earlier   *queue  // by slot and id: the time, as an int
	times     []int64
	buf       []byte
}

// listed is how many of a key's times or sessions one row lists.
const listed = 32

func newDedupe(n *node) *dedupe {
	d := &dedupe{
		n: n, within: n.Dedupe.Within, by: n.e.newKeyer(n.Dedupe.By),
		watermark: n.watermark("step"), passed: n.hidden("passed"), timers: n.queue("due"), earlier: n.queue("earlier"),
	}
	d.route = n.route("records", n.needs.steps, d.arrive)
	return d
}

func (d *dedupe) push(r *record) error {
	id, ok := d.n.keyOf(d.by, "dedupe by", r)
	if !ok || d.rejects(r) {
		return nil
	}
	return d.route.push(id, r)
}

func (d *dedupe) rejects(r *record) bool {
	watermark := d.watermark.of(r)
	if r.Time+d.within < watermark {
		d.n.rejectLate(r, watermark)
	}
	return r.Time+d.within < watermark
}

func (d *dedupe) arrive(id string, r *record) error {
	if d.rejects(r) {
		return nil
	}
	row, err := d.passed.get(state.ID{Key: id})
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
		d.n.counts.Filtered++
		return nil
	}
	d.keep(row, append(d.times, r.Time))
	if row.Deleted() {
		if err := d.timers.arm(r.Time, id); err != nil {
			return err
		}
	}
	return d.n.next(r)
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
	if len(d.times) < listed || t > slices.Min(d.times) {
		return false, nil
	}
	for slot := d.slot(t - d.within); slot <= t+d.within; slot += d.within + 1 {
		row, err := d.earlier.rows.get(state.ID{Window: slot, Key: id})
		if in := wire.NewReader(row.State); err != nil || in.More() && near(in.Int()) {
			return err == nil, err
		}
	}
	return false, nil
}

// keep stores an id's times.
func (d *dedupe) keep(row state.Row, times []int64) {
	if extra := len(times) - listed; extra > 0 {
		slices.Sort(times)
		for _, t := range times[:extra] {
			d.earlier.add(state.ID{Window: d.slot(t), Key: row.Key}, wire.AppendInt(d.buf[:0], t))
		}
		d.n.e.overflows()
		times = times[extra:]
	}
	d.buf = d.buf[:0]
	for _, t := range times {
		d.buf = wire.AppendInt(d.buf, t)
	}
	d.passed.keep(row, d.buf)
}

func (d *dedupe) tick(in progress) (progress, error) {
	in = d.route.sync(in)
	// A record that isn't late is at most `within` before the watermark, and
	// looks as far back again.
	before := earlier(d.watermark.advance(in), 2*d.within)
	_, err := d.earlier.drain(earlier(before, d.within), func(state.Row) error { return nil })
	if err != nil {
		return in, err
	}
	_, err = d.timers.drain(before, func(timer state.Row) error {
		row, err := d.passed.get(state.ID{Key: timer.Key})
		if err != nil {
			return err
		}
		oldest := int64(Forever)
		d.buf = d.buf[:0]
		for times := wire.NewReader(row.State); times.More(); {
			if t := times.Int(); t >= before {
				d.buf, oldest = wire.AppendInt(d.buf, t), min(oldest, t)
			}
		}
		d.passed.keep(row, d.buf)
		if oldest == Forever {
			return nil
		}
		return d.timers.arm(oldest, timer.Key)
	})
	return in, err
}
