package aggregate

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// sliding windows begin and end at a key's record times, so a record can make a
// window out of earlier ones. It keeps a summary per key and instant, and
// computes from those the windows around each new one.
//
// A record changes as many windows as its key has records near it. What a batch
// has no room for becomes a task, and later records near it only widen that
// task. A round works off all tasks, over as many commits as it needs, while no
// input is read. The next round then waits until the input has paid for this
// one, so a backfill writes a hot key's windows a few times, and not once a batch.
type sliding struct {
	a        *aggregate
	size     int64
	instants *op.Rows // by key and time
	timers   *op.Queue
	tasks    *op.Rows // of windows yet to write: text key, and the ints of their first and last start
	inline   slider
	round    *round
	rest     rest
	key, buf []byte
}

// A round is how far the tasks have been worked off. Without it, as after a
// crash, the task at hand is taken up from its row.
type round struct {
	began   int64 // by the wall clock
	windows int   // that it has computed
	at      state.ID
	slider  *slider // of the task at hand, if that is under way
	widened bool    // since the slider was opened, so the task must be done again
}

// A rest keeps the next round off while each batch brings records. It ends when
// they have paid for the last round, or have had as much time.
type rest struct {
	arrived bool // in this batch
	owed    int  // windows
	until   int64
}

// windowsPaid is how many windows of a round one partial pays for. It is more
// than the two that the partial adds, or each round would be longer than the last.
const windowsPaid = 4

func newSliding(a *aggregate) *sliding {
	w := &sliding{a: a, size: a.window.Size, instants: a.n.Private("instants"), timers: a.n.Queue("stale"), tasks: a.n.Private("unwritten")}
	w.inline = newSlider(w)
	return w
}

func (w *sliding) sliceOf(t int64) slice { return slice{start: t, end: t + 1} }

func (w *sliding) rows(string, slice) int { return 4 }

func (w *sliding) instant(key string, t int64) state.ID {
	w.key = wire.AppendSortable(wire.AppendText(w.key[:0], key), t)
	return state.ID{Key: string(w.key)}
}

func (w *sliding) merge(key string, partials []*partial) error {
	w.rest.arrived, w.rest.owed = true, max(0, w.rest.owed-windowsPaid*len(partials))
	from := partials[0].slice
	for i, p := range partials {
		if err := w.store(p); err != nil {
			return err
		}
		if i+1 < len(partials) && partials[i+1].slice-p.slice <= w.size {
			continue
		}
		// These are the windows that records from then to now make or change.
		if err := w.changed(key, from-w.size, p.slice+1); err != nil {
			return err
		}
		if i+1 < len(partials) {
			from = partials[i+1].slice
		}
	}
	return nil
}

func (w *sliding) store(p *partial) error {
	a := w.a
	old, err := w.instants.Get(w.instant(p.key, p.slice))
	switch {
	case err != nil:
	case !old.Deleted():
		err = a.loadSummary(&a.loaded, old.State)
		a.add(&p.summary, &a.loaded)
	case a.n.HasGrace:
		err = w.timers.Arm(p.slice, old.Key)
	}
	if err != nil {
		return err
	}
	a.buf = a.appendSummary(a.buf[:0], &p.summary)
	if len(a.buf) > op.MaxRowSize {
		a.n.Fits(a.standIn(p.key, &p.summary), len(a.buf))
		return nil
	}
	w.instants.Keep(old, a.buf)
	return nil
}

// changed writes the windows that start from first to last, or leaves them to a task.
func (w *sliding) changed(key string, first, last int64) error {
	// Changes share a task if they begin within a window's length, so they overlap.
	w.buf = wire.AppendText(w.buf[:0], key)
	task, err := w.tasks.Get(state.ID{Window: eventtime.Floor(first, w.size+1), Key: wire.View(w.buf)})
	if err != nil {
		return err
	}
	// A slider that is under way would write its older sums over newer ones.
	running := w.round != nil && w.round.slider != nil && w.round.slider.key == key
	switch {
	case !task.Deleted():
		in := wire.NewReader(task.State)
		in.Text()
		first, last = min(first, in.Int()), max(last, in.Int())
	case !running && !w.a.n.Overdrawn():
		if err := w.inline.open(key, first, last); err != nil {
			return err
		}
		if _, done, err := w.inline.write(w.a.n.Overdrawn); done || err != nil {
			return err
		}
		first = w.inline.first
	}
	if running && task.ID == w.round.at {
		w.round.widened = true
	}
	w.keepTask(task, key, first, last)
	return nil
}

func (w *sliding) keepTask(old state.Row, key string, first, last int64) {
	w.tasks.Keep(old, wire.AppendInt(wire.AppendInt(wire.AppendText(nil, key), first), last))
}

// catchUp works on the tasks, and reports whether none is left.
func (w *sliding) catchUp() (bool, error) {
	n := w.a.n
	resting := w.rest.arrived && w.rest.owed > 0 && n.Now <= w.rest.until
	switch w.rest.arrived = false; {
	case w.tasks.Count == 0:
		return true, nil
	case w.round == nil && resting:
		n.Busy = true
		return false, nil
	case w.round == nil:
		w.round = &round{began: n.Now, at: state.First}
	}
	r := w.round
	for n.BeginSweep(); w.tasks.Count > 0; r.at = state.First {
		if err := w.tasks.Each(r.at, state.End, w.resume); err != nil {
			return false, err
		}
		if r.slider != nil || w.tasks.Count > 0 && n.Spent() {
			n.Behind = true
			return false, nil
		}
	}
	w.round, w.rest = nil, rest{owed: r.windows, until: 2*n.Now - r.began}
	return true, nil
}

// resume works on a task, and reports whether the sweep has room for another.
func (w *sliding) resume(task state.Row) (bool, error) {
	r, n := w.round, w.a.n
	r.at = task.ID
	if r.slider == nil {
		if n.Spent() {
			return false, nil
		}
		in := wire.NewReader(task.State)
		r.slider, r.widened = new(newSlider(w)), false
		if err := r.slider.open(in.Text(), in.Int(), in.Int()); err != nil {
			return false, err
		}
	}
	s := r.slider
	windows, done, err := s.write(n.Spent)
	r.windows += windows
	if done {
		r.slider = nil
	}
	switch {
	case r.widened:
	case done:
		w.tasks.Delete(task)
	default:
		w.keepTask(task, s.key, s.first, s.last)
	}
	return done, err
}

// tidy forgets the instants that no open window holds, or begins after.
func (w *sliding) tidy(watermark int64) error {
	_, err := w.timers.Drain(op.Earlier(watermark, w.size+1), func(timer state.Row) error {
		row, err := w.instants.Get(state.ID{Key: timer.Key})
		w.instants.Delete(row)
		return err
	})
	return err
}
