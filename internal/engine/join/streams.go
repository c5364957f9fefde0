package join

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// streamJoin pairs the records of two streams that are close in time. Each side
// keeps its records until no match can come; a pair is emitted when its second
// record arrives.
type streamJoin struct {
	joint
	watermark   op.Watermark
	left, right side
	backlog     op.Backlog // of records with pairs yet to make
	lone        *op.Record
	id, buf     []byte
	stored      []byte // the arriving record's row
}

type side struct {
	route  *op.Route
	codec  *op.Codec
	rows   *op.Rows // by key, time and serial: a byte that says whether it has matched, and the record
	timers *op.Queue
	// A record at t matches the other side's from t − before to t + after.
	before, after int64
	keepsLone     bool
}

func streamsStep(n *plan.Node, j *plan.Join) op.Step {
	return op.Step{
		Shuffles: []op.Shuffle{{Role: "left", Why: "its input by " + plan.KeyText(j.By) + ", and " + n.With.Name + " by its key"}, {Role: "right"}},
		Tables: []op.Private{
			{Role: "pairing"}, {Role: "left", Owner: op.ByPrefix}, {Role: "left_due", Owner: op.ByPrefix},
			{Role: "right", Owner: op.ByPrefix}, {Role: "right_due", Owner: op.ByPrefix},
		},
		Keyed: n.KeyedBy(nil) || n.KeyedBy(j.By),
		Keeps: "both sides' records, for up to " + eventtime.FormatDuration(max(j.Before, j.After)) + " and the grace",
		Waits: true,
		New:   func(n *op.Node) op.Operator { return newStreamJoin(n, j) },
	}
}

func newStreamJoin(n *op.Node, s *plan.Join) *streamJoin {
	j := &streamJoin{joint: newJoint(n, s), watermark: n.Watermark("step"), backlog: n.Backlog("pairing"), lone: n.NewRecord()}
	j.left = side{before: s.Before, after: s.After, keepsLone: s.Type != plan.Inner}
	j.right = side{before: s.After, after: s.Before, keepsLone: s.Type == plan.Outer}
	j.openSide(&j.left, &j.right, "left", n.Needs.Steps.Without(s.As).And(op.Need{Whole: true, Headers: true, From: true}))
	j.openSide(&j.right, &j.left, "right", op.Need{Whole: true})
	n.Joined.Listen(j.pushRight)
	return j
}

func (j *streamJoin) openSide(s, other *side, name string, needed op.Need) {
	n := j.n
	s.codec, s.rows, s.timers = n.NewCodec(needed), n.Private(name), n.Queue(name+"_due")
	s.route = n.Route(name, needed, func(key string, r *op.Record) error { return j.arrive(s, other, key, r) })
}

func (j *streamJoin) Push(r *op.Record) error {
	key, ok, valid := j.joinKey(r)
	if !valid {
		return nil
	}
	return j.take(&j.left, key, ok, r)
}

func (j *streamJoin) pushRight(r *op.Record) error {
	j.n.Counts.Read++
	if r.Future {
		j.n.RejectFuture(r)
		return nil
	}
	return j.take(&j.right, r.Key.Text(), !r.Key.IsNull(), r)
}

func (j *streamJoin) take(s *side, key string, keyed bool, r *op.Record) error {
	switch {
	case j.watermark.Rejects(r):
		return nil
	case !keyed:
		return j.unmatched(s, value.Value{}, r)
	}
	return s.route.Push(key, r)
}

func (j *streamJoin) rowID(key string, t int64) state.ID {
	j.id = wire.AppendSortable(wire.AppendText(j.id[:0], key), t)
	return state.ID{Key: string(j.id)}
}

func (j *streamJoin) arrive(s, other *side, key string, r *op.Record) error {
	if j.watermark.Rejects(r) {
		return nil
	}
	j.stored = s.codec.Append(append(j.stored[:0], 0), r)
	if !j.n.Fits(r, len(key)+len(j.stored)) {
		return nil
	}
	id := string(wire.AppendSortable([]byte(j.rowID(key, r.Time).Key), j.n.Serial()))
	rest := j.rowID(key, r.Time-s.before).Key
	if j.backlog.Empty() { // or its pairs would overtake those of earlier records
		var matched bool
		var err error
		if matched, rest, err = j.pair(s, other, id, r, rest, j.n.Overdrawn); err != nil {
			return err
		}
		j.stored[0] = op.FlagIf(matched, 1)
	}
	s.rows.Keep(state.Row{ID: state.ID{Key: id}}, j.stored)
	s.timers.Add(state.ID{Window: r.Time, Key: id}, op.Timer)
	if rest != "" {
		j.backlog.Put(j.task(s, id, rest))
	}
	return nil
}

// pair joins r, whose row has the given id, to the other side's records that
// came before it, from the row from on. If told to stop, it returns the next row.
func (j *streamJoin) pair(s, other *side, id string, r *op.Record, from string, stop func() bool) (matched bool, rest string, err error) {
	in := wire.NewReader(id)
	key, serial := in.Text(), id[len(id)-op.SortableSize:]
	err = other.rows.Each(state.ID{Key: from}, j.rowID(key, r.Time+s.after+1), func(row state.Row) (bool, error) {
		if stop() {
			rest = row.Key
			return false, nil
		}
		j.n.Held += op.StepCost
		if row.Key[len(row.Key)-op.SortableSize:] > serial {
			return true, nil
		}
		matched = true
		j.markMatched(other, row)
		found, err := other.codec.Decode(row.State[1:])
		if err != nil {
			return false, err
		}
		left, right := r, found
		if s == &j.right {
			left, right = found, r
		}
		pair := j.with(left, right.Value)
		pair.Time = max(left.Time, right.Time)
		return true, j.release(pair, value.Text(key))
	})
	return matched, rest, err
}

func (j *streamJoin) markMatched(s *side, row state.Row) {
	if row.State[0] == 0 {
		j.buf = append(append(j.buf[:0], 1), row.State[1:]...)
		s.rows.Keep(row, j.buf)
	}
}

// task spells the pairs that a record has yet to make: a byte for its side, its
// row's id as a text, and the other side's next row.
func (j *streamJoin) task(s *side, id, from string) []byte {
	return append(wire.AppendText([]byte{op.FlagIf(s == &j.right, 1)}, id), from...)
}

func (j *streamJoin) resume(task string) ([]byte, error) {
	in, s, other := wire.NewReader(task), &j.left, &j.right
	if in.Byte() != 0 {
		s, other = other, s
	}
	row, err := s.rows.Get(state.ID{Key: in.Text()})
	if err != nil {
		return nil, err
	} else if row.Deleted() {
		return nil, wire.ErrDamaged
	}
	r, err := s.codec.Decode(row.State[1:])
	if err != nil {
		return nil, err
	}
	matched, rest, err := j.pair(s, other, row.Key, r, in.Rest(), j.n.Spent)
	if matched {
		j.markMatched(s, row)
	}
	if rest == "" {
		return nil, err
	}
	return j.task(s, row.Key, rest), err
}

func (j *streamJoin) unmatched(s *side, key value.Value, r *op.Record) error {
	j.n.Counts.Unmatched++
	switch {
	case !s.keepsLone:
		return nil
	case s == &j.left:
		return j.release(j.with(r, value.Value{}), key)
	}
	lone := j.lone.Reset(key, r.Time, r.Seen)
	lone.Origin = r.Origin
	return j.release(j.with(lone, r.Value), key)
}

func (j *streamJoin) release(r *op.Record, key value.Value) error {
	r.Key, r.Seen.Bound = key, op.Never
	return j.n.Next(r)
}

func (j *streamJoin) Tick(in op.Progress) (op.Progress, error) {
	out := j.left.route.Sync(in).Least(j.right.route.Sync(*j.n.Joined.Promised))
	if err := j.backlog.Work(j.resume); err != nil {
		return out, err
	}
	if !j.backlog.Empty() {
		out = out.Holding(j.watermark.Get())
		out.Loaded = min(out.Loaded, j.n.Promised.Loaded)
	}
	watermark := j.watermark.Advance(out)
	out = out.Holding(watermark)
	for _, s := range []*side{&j.left, &j.right} {
		due := op.Earlier(watermark, s.after)
		done, err := s.timers.Drain(due, func(timer state.Row) error { return j.expire(s, timer.Key) })
		if err != nil {
			return out, err
		}
		if !done {
			due = s.timers.First()
		}
		if s.keepsLone {
			out = out.Holding(due)
		}
	}
	return out, nil
}

func (j *streamJoin) expire(s *side, id string) error {
	row, err := s.rows.Get(state.ID{Key: id})
	if err != nil || row.Deleted() {
		return err
	}
	s.rows.Delete(row)
	if row.State[0] != 0 {
		return nil
	}
	r, err := s.codec.Decode(row.State[1:])
	if err != nil {
		return err
	}
	key := wire.NewReader(id)
	return j.unmatched(s, value.Text(key.Text()), r)
}
