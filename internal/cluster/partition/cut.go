package partition

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/state"
)

const (
	// patience is how long a cut may pause the sources, for every 64 partitions. It doubles
	// after each that is given up, so that a cut comes about under any load.
	patience = 4 * time.Second
	// mutePatience is how much longer a bound partition waits while some member
	// can't cut. That member may own partition 0, and will then never speak.
	mutePatience = time.Minute
	// pausedFetchWait keeps a fetch of the inbox alone from holding up the sources after a cut.
	pausedFetchWait = 20 * time.Millisecond
)

// errDecided ends the reading of a fetch at a verdict.
var errDecided = errors.New("a switch is decided")

// cutting is an owner's part in cuts.
type cutting struct {
	cut      *cut.Machine
	reached  *cut.Signal // ended a cut, and is yet to be acted on
	parts    []*part
	pausedAt time.Time // zero outside a cut

	// The rest is for partition 0, which starts them.
	called    bool // and has not seen that through
	failures  int
	notBefore time.Time
	lastCut   time.Time      // or when one was last found needless
	requests  []chan<- int64 // for a cut yet to be called; 0 says that there can be none
	granted   []chan<- int64 // for the cut under way
	wantsLast bool
}

// paused reports whether the sources must stand still.
func (o *owner) paused() bool { return o.cut.Paused() || o.awaiting }

// setNow tells the engine the time, which stands still in a cut.
func (o *owner) setNow(now time.Time) {
	if !o.cut.Paused() {
		o.engine.SetNow(now.UnixMilli())
	}
}

// tendCut watches over the cut that is under way, or starts the next.
func (o *owner) tendCut(now time.Time) error {
	terms, paused := o.cfg.Terms(), o.cut.Paused()
	o.cut.Tick(now)
	if o.cut.Overdue(now) > mutePatience && !terms.Has(FeatureCuts) {
		o.cut.Abandon()
	}
	if paused && !o.cut.Paused() {
		o.log.Warn("giving up a cut that has waited too long for the other partitions; it will be tried again")
	}
	if o.cfg.Partition == 0 {
		o.conduct(terms, now)
	}
	o.notePause(now)
	return o.endAwaiting()
}

// notePause acts on the start and the end of a pause.
func (o *owner) notePause(now time.Time) {
	switch paused := o.cut.Paused(); {
	case paused && o.pausedAt.IsZero():
		o.pausedAt, o.reader.Wait = now, pausedFetchWait
	case !paused && !o.pausedAt.IsZero():
		o.update(func(s *Status) { s.LastPause = now.Sub(o.pausedAt) })
		o.pausedAt, o.reader.Wait = time.Time{}, fetch.Wait
	}
}

// conduct is partition 0's choice of the next cut.
func (o *owner) conduct(terms Terms, now time.Time) {
	if !terms.StoresCuts() {
		answer(&o.requests, 0)
		answer(&o.granted, 0)
	}
	if !o.cut.Idle() {
		return
	}
	if o.called {
		o.called, o.notBefore = false, now.Add(100*time.Millisecond<<min(o.failures, 9))
		o.failures++
		o.requests, o.granted = append(o.requests, o.granted...), nil
	}
	if !terms.Has(FeatureCuts) || now.Before(o.notBefore) {
		return
	}
	call := cut.Signal{Patience: patience * time.Duration((o.cfg.Partitions+63)/64) << min(o.failures, 4)}
	switch next := o.nextPlan(terms); {
	case len(o.requests) > 0 && !o.awaiting && (next == nil || o.failures > 0):
		call.Purpose, o.granted, o.requests = cut.Snapshot, o.requests, nil
	case next != nil:
		call.Purpose, call.Plan, call.Text = cut.Switch, next.Fingerprint(), o.cfg.Plans.Text(next)
	case !terms.StoresCuts():
		return
	case o.wantsLast:
		call.Purpose = cut.Last
	case now.Sub(o.lastCut) >= o.cfg.SnapshotInterval:
		call.Purpose = cut.Snapshot
	default:
		return
	}
	o.called = true
	o.cut.Call(call, now)
}

func answer(requests *[]chan<- int64, number int64) {
	for _, request := range *requests {
		request <- number
	}
	*requests = nil
}

// hear takes in a signal from the inbox.
func (o *owner) hear(s *cut.Signal) error {
	now := time.Now()
	if s.Kind == cut.Marker && s.From == o.cfg.Partition {
		if err := o.cfg.AtStep(StepMarked); err != nil {
			return err
		}
	}
	if s.Kind == cut.GiveUp && s.Refusal != "" {
		o.refused(s)
	}
	switch o.cut.Hear(s, now) {
	case cut.Called:
		a := cut.Answer{Changed: o.term.unsaved.Load(), Uploading: o.term.uploads.Load() > 0, Unstored: o.edition.Switch == 0}
		if s.Purpose == cut.Switch {
			if err := o.vet(s); err != nil {
				a.Refusal = err.Error()
			}
		}
		o.cut.Answer(s, a)
	case cut.AllPresent:
		o.afterRollCall(now)
	case cut.Reached, cut.Decided:
		o.reached = s
	}
	return nil
}

func (o *owner) afterRollCall(now time.Time) {
	call, all := o.cut.Roll()
	o.unstored = all.Unstored
	scheduled := call.Purpose == cut.Snapshot && len(o.granted) == 0
	switch {
	case all.Refusal != "", scheduled && all.Changed && all.Uploading:
		o.cut.Drop()
	case scheduled && !all.Changed, call.Purpose == cut.Switch && o.nextPlan(o.cfg.Terms()) == nil:
		o.called, o.lastCut = false, now
		o.cut.Drop()
	default:
		o.cut.Begin(now)
	}
}

// passCut acts on the signal that has ended a cut. The inbox's cursor must be
// just behind it, and the engine as it was then.
func (o *owner) passCut(ctx context.Context) error {
	s := o.reached
	if s == nil {
		return nil
	}
	if s.Kind == cut.Verdict {
		return errDecided
	}
	if err := o.land(); err != nil {
		return err
	}
	if err := o.cfg.AtStep(StepReached); err != nil {
		return err
	}
	o.reached, o.called, o.failures, o.lastCut = nil, false, 0, time.Now()
	o.term.unsaved.Store(false)
	o.launch(ctx, o.unchanged(), nil, o.addToCut(s.Number, ""))
	answer(&o.granted, s.Number)
	if o.cut.Resting() {
		close(o.term.resting)
	}
	return nil
}

// obey follows the verdict at which a fetch was left.
func (o *owner) obey(ctx context.Context) error {
	verdict := o.reached
	o.reached, o.called, o.failures = nil, false, 0
	return o.switchPlan(ctx, verdict)
}

// signal adds the cut's part to what a freeze has made, which may be nothing.
func (o *owner) signal(b *state.Batch) *state.Batch {
	if b != nil && slices.ContainsFunc(b.Sends, func(s state.Send) bool { return s.Topic == o.inbox.Topic }) {
		o.cut.Sent()
	}
	if o.cut.Due() && !o.engine.Busy() && !o.engine.Full() {
		o.cut.Mark(o.engine.Ready())
	}
	if b == nil && o.cut.Pending() {
		return o.unchanged()
	}
	return b
}

// unchanged returns a batch that leaves the engine's state as it was last committed.
func (o *owner) unchanged() *state.Batch {
	c := o.checkpoint
	return &state.Batch{Checkpoint: state.Checkpoint{Sum: c.Sum, Rows: c.Rows, Engine: c.Engine}}
}
