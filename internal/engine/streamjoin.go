package engine

import (
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// streamJoin pairs the records of two streams that are close in time. Each side
// keeps its records until no match can come; a pair is emitted when its second
// record arrives.
type streamJoin struct {
	joint
	watermark   watermark
	left, right side
	backlog     backlog // of records with pairs yet to make
	lone        *record
	id, buf     []byte
	stored      []byte // the arriving record's row
}

type side struct {
	route  *route
	codec  *codec
	rows   *rowSet // by key, time and serial: a byte that says whether it has matched, and the record
	timers *queue
	// A record at t matches the other side's from t − before to t + after.
	before, after int64
	keepsLone     bool
}

func newStreamJoin(n *node) *streamJoin {
	j := &streamJoin{joint: newJoint(n), watermark: n.watermark("step"), backlog: n.backlog("pairing"), lone: n.e.newRecord()}
	j.left = side{before: n.Join.Before, after: n.Join.After, keepsLone: n.Join.Type != plan.Inner}
	j.right = side{before: n.Join.After, after: n.Join.Before, keepsLone: n.Join.Type == plan.Outer}
	j.openSide(&j.left, &j.right, "left", n.needs.steps.without(n.Join.As).and(need{whole: true}))
	j.openSide(&j.right, &j.left, "right", need{whole: true})
	n.with.joiners = append(n.with.joiners, j.pushRight)
	return j
}

func (j *streamJoin) openSide(s, other *side, name string, needed need) {
	n := j.n
	s.codec, s.rows, s.timers = n.e.newCodec(needed), n.hidden(name), n.queue(name+"_due")
	s.route = n.route(name, needed, func(key string, r *record) error { return j.arrive(s, other, key, r) })
}

func (j *streamJoin) push(r *record) error {
	key, ok, valid := j.joinKey(r)
	if !valid {
		return nil
	}
	return j.take(&j.left, key, ok, r)
}

func (j *streamJoin) pushRight(r *record) error {
	j.n.counts.Read++
	if r.future {
		j.n.rejectFuture(r)
		return nil
	}
	return j.take(&j.right, r.Key.Text(), !r.Key.IsNull(), r)
}

func (j *streamJoin) take(s *side, key string, keyed bool, r *record) error {
	switch {
	case j.watermark.rejects(r):
		return nil
	case !keyed:
		return j.unmatched(s, value.Value{}, r)
	}
	return s.route.push(key, r)
}

func (j *streamJoin) rowID(key string, t int64) state.ID {
	j.id = wire.AppendSortable(wire.AppendText(j.id[:0], key), t)
	return state.ID{Key: string(j.id)}
}

func (j *streamJoin) arrive(s, other *side, key string, r *record) error {
	if j.watermark.rejects(r) {
		return nil
	}
	j.stored = s.codec.append(append(j.stored[:0], 0), r)
	if !j.n.fits(r, len(key)+len(j.stored)) {
		return nil
	}
	id := string(wire.AppendSortable([]byte(j.rowID(key, r.Time).Key), j.n.e.serial()))
	rest := j.rowID(key, r.Time-s.before).Key
	if j.backlog.empty() { // or its pairs would overtake those of earlier records
		var matched bool
		var err error
		if matched, rest, err = j.pair(s, other, id, r, rest, j.n.e.overdrawn); err != nil {
			return err
		}
		j.stored[0] = flagIf(matched, 1)
	}
	s.rows.keep(state.Row{ID: state.ID{Key: id}}, j.stored)
	s.timers.add(state.ID{Window: r.Time, Key: id}, timer)
	if rest != "" {
		j.backlog.put(j.task(s, id, rest))
	}
	return nil
}

// pair joins r, whose row has the given id, to the other side's records that
// came before it, from the row from on. If told to stop, it returns the next row.
func (j *streamJoin) pair(s, other *side, id string, r *record, from string, stop func() bool) (matched bool, rest string, err error) {
	in := wire.NewReader(id)
	key, serial := in.Text(), id[len(id)-sortableSize:]
	err = other.rows.each(state.ID{Key: from}, j.rowID(key, r.Time+s.after+1), func(row state.Row) (bool, error) {
		if stop() {
			rest = row.Key
			return false, nil
		}
		j.n.e.held += stepCost
		if row.Key[len(row.Key)-sortableSize:] > serial {
			return true, nil
		}
		matched = true
		j.markMatched(other, row)
		found, err := other.codec.decode(row.State[1:])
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
		s.rows.keep(row, j.buf)
	}
}

// task spells the pairs that a record has yet to make: a byte for its side, its
// row's id as a text, and the other side's next row.
func (j *streamJoin) task(s *side, id, from string) []byte {
	return append(wire.AppendText([]byte{flagIf(s == &j.right, 1)}, id), from...)
}

func (j *streamJoin) resume(task string) ([]byte, error) {
	in, s, other := wire.NewReader(task), &j.left, &j.right
	if in.Byte() != 0 {
		s, other = other, s
	}
	row, err := s.rows.get(state.ID{Key: in.Text()})
	if err != nil {
		return nil, err
	} else if row.Deleted() {
		return nil, wire.ErrDamaged
	}
	r, err := s.codec.decode(row.State[1:])
	if err != nil {
		return nil, err
	}
	matched, rest, err := j.pair(s, other, row.Key, r, in.Rest(), j.n.e.spent)
	if matched {
		j.markMatched(s, row)
	}
	if rest == "" {
		return nil, err
	}
	return j.task(s, row.Key, rest), err
}

func (j *streamJoin) unmatched(s *side, key value.Value, r *record) error {
	j.n.counts.Unmatched++
	switch {
	case !s.keepsLone:
		return nil
	case s == &j.left:
		return j.release(j.with(r, value.Value{}), key)
	}
	lone := j.lone.reset(key, r.Time, r.seen)
	lone.origin = r.origin
	return j.release(j.with(lone, r.Value), key)
}

func (j *streamJoin) release(r *record, key value.Value) error {
	r.Key, r.seen.Bound = key, never
	return j.n.next(r)
}

func (j *streamJoin) tick(in progress) (progress, error) {
	out := j.left.route.sync(in).least(j.right.route.sync(j.n.with.saved.Progress))
	if err := j.backlog.work(j.resume); err != nil {
		return out, err
	}
	if !j.backlog.empty() {
		out = out.holding(j.watermark.get())
		out.Loaded = min(out.Loaded, j.n.saved.Progress.Loaded)
	}
	watermark := j.watermark.advance(out)
	out = out.holding(watermark)
	for _, s := range []*side{&j.left, &j.right} {
		due := earlier(watermark, s.after)
		done, err := s.timers.drain(due, func(timer state.Row) error { return j.expire(s, timer.Key) })
		if err != nil {
			return out, err
		}
		if !done {
			due = s.timers.page[0].Window
		}
		if s.keepsLone {
			out = out.holding(due)
		}
	}
	return out, nil
}

func (j *streamJoin) expire(s *side, id string) error {
	row, err := s.rows.get(state.ID{Key: id})
	if err != nil || row.Deleted() {
		return err
	}
	s.rows.delete(row)
	if row.State[0] != 0 {
		return nil
	}
	r, err := s.codec.decode(row.State[1:])
	if err != nil {
		return err
	}
	key := wire.NewReader(id)
	return j.unmatched(s, value.Text(key.Text()), r)
}
