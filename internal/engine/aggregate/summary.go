package aggregate

import (
	"strings"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// This file takes summaries to their owners, and into rows.

// spilled is how many values of count_distinct_exact one message carries.
const spilled = 16 << 10

// send ships a pending partial. Its distinct values, which have no limit, go ahead in pieces.
func (a *aggregate) send(owner, number int32) error {
	if c := a.pending; a.shuffle.Packs() && !a.n.Global && c.states.Tallied(number) {
		e := &c.entries[number]
		a.buf = appendBounds(a.appendPlace(a.buf[:0], c.key(number), e.slice, c.end(number)), e.typed, e.first, e.last)
		a.buf = c.states.AppendTallies(append(a.buf, talliesFollow...), number)
		return a.shuffle.SendPacked(owner, a.buf)
	}
	p := a.unpack(a.pending, number)[0]
	for a.exact != nil && a.set.Spill(a.clear(&a.merged).state, p.state, spilled) {
		piece := *p
		piece.state = a.merged.state
		if err := a.ship(owner, &piece); err != nil {
			return err
		}
	}
	return a.ship(owner, p)
}

// talliesFollow stands in a message for the JSON of a summary's aggregates, which is never empty.
const talliesFollow = "\x00"

// appendPlace begins a message: a key as a text and, with zones, the ints of the window's bounds. A summary follows.
func (a *aggregate) appendPlace(dst []byte, key string, start, end int64) []byte {
	dst = wire.AppendText(dst, key)
	if a.zones != nil {
		dst = wire.AppendInt(wire.AppendInt(dst, start), end)
	}
	return dst
}

func (a *aggregate) ship(owner int32, p *partial) error {
	a.buf = a.appendSummary(a.appendPlace(a.buf[:0], p.key, p.slice, p.end), &p.summary)
	if len(a.buf) > op.MaxRowSize {
		a.n.Fits(a.standIn(p.key, &p.summary), len(a.buf))
		return nil
	}
	if a.n.Global {
		return a.shuffle.SendTo(p.key, true, a.buf)
	}
	return a.shuffle.Send(owner, a.buf)
}

func (a *aggregate) receive(message string) error {
	in := wire.NewReader(message)
	key, within := in.Text(), slice{}
	if a.zones != nil {
		within.start, within.end = in.Int(), in.Int()
	}
	c, s, size := a.received, &a.loaded, a.received.states.Size()
	s.loadBounds(&in)
	rest := in
	tallies, packed := strings.CutPrefix(rest.Rest(), talliesFollow)
	if !packed {
		if err := op.LoadState(&in, a.set, s.state); err != nil {
			return err
		}
	}
	if a.zones == nil {
		within = a.sliceAt(s.first)
	}
	number := a.partial(c, key, within, hashindex.Hash(within.start, key))
	c.entries[number].cover(s.typed, s.first, s.last)
	var err error
	if packed {
		err = c.states.MergeTallies(number, tallies)
	} else {
		c.states.Merge(number, s.state)
	}
	a.n.Held += len(message) + c.states.Size() - size
	if a.exact != nil && !packed {
		a.n.Held += a.set.Size(s.state) * a.exact.weight()
	}
	return op.DamagedIf(err)
}

// update merges s into a row, and leaves s as it is.
func (a *aggregate) update(id state.ID, rowTime int64, s *summary) error {
	old, err := a.n.Rows.Get(id)
	if err != nil {
		return err
	}
	total := s
	switch watermark := a.watermark.Get(); {
	case !old.Deleted() && a.zones != nil && a.window.Closed(old.Time, watermark):
		// Another zone of this key has a window with the same start, and a shorter one.
		a.n.RejectLate(a.standIn(id.Key, s), watermark)
		return nil
	case !old.Deleted():
		total = &a.loaded
		if err := a.load(total.state, old); err != nil {
			return err
		}
		a.set.Merge(total.state, s.state)
		total.typed, total.first, total.last = s.typed, s.first, s.last
		rowTime = max(rowTime, old.Time)
	}
	return a.write(old, rowTime, total)
}

// write makes s the row's content, or rejects it as too large.
func (a *aggregate) write(old state.Row, rowTime int64, s *summary) error {
	size, err := a.tryWrite(old, rowTime, s)
	if size > op.MaxRowSize {
		a.refuse(old.Key, s, size)
	}
	return err
}

func (a *aggregate) refuse(key string, s *summary, size int) {
	if a.n.SpeaksFor(key) {
		a.n.Fits(a.standIn(key, s), size)
	}
}

// tryWrite makes s the row's content, unless the size that it returns is too large.
func (a *aggregate) tryWrite(old state.Row, rowTime int64, s *summary) (size int, err error) {
	st, fresh := s.state, []state.ID(nil)
	if a.exact != nil {
		st = a.exact.settled
		a.set.Reset(st)
		a.set.Merge(st, s.state)
		if fresh, err = a.exact.count(old.ID, st); err != nil {
			return 0, err
		}
	}
	a.json = op.CloseObject(a.set.AppendFields(a.group.reopen(a.json[:0], old.Key, s.typed, old.Value), st))
	a.note = a.set.AppendState(a.note[:0], st)
	size = len(old.Key) + len(a.json) + len(a.note)
	if size > op.MaxRowSize {
		return size, nil
	}
	if a.exact != nil {
		if err := a.exact.keep(old.ID, rowTime, fresh); err != nil {
			return 0, err
		}
	}
	a.cause.Time = s.last
	return size, a.n.Write(old, rowTime, a.json, a.note, &a.cause)
}

func (a *aggregate) load(into agg.State, row state.Row) error {
	return op.DamagedIf(a.set.Load(into, row.Value, row.State))
}

// standIn returns a record to reject in place of those that s sums up.
func (a *aggregate) standIn(key string, s *summary) *op.Record {
	r := &op.Record{}
	r.Key, r.Time = value.Text(key), s.first
	r.Value = value.Trusted(string(op.CloseObject(a.set.AppendFields([]byte{'{'}, s.state))))
	return r
}

func (a *aggregate) newSummary() summary {
	return summary{first: op.Forever, last: op.Never, state: a.set.New()}
}

func (a *aggregate) clear(s *summary) *summary {
	s.typed, s.first, s.last = 0, op.Forever, op.Never
	a.set.Reset(s.state)
	return s
}

func (a *aggregate) add(into, s *summary) {
	into.typed, into.first, into.last = into.typed|s.typed, min(into.first, s.first), max(into.last, s.last)
	a.set.Merge(into.state, s.state)
}

// appendSummary writes a summary's bounds, and then its aggregates.
func (a *aggregate) appendSummary(dst []byte, s *summary) []byte {
	return op.AppendState(appendBounds(dst, s.typed, s.first, s.last), a.set, s.state, &a.json)
}

func (a *aggregate) loadSummary(s *summary, data string) error {
	in := wire.NewReader(data)
	s.loadBounds(&in)
	return op.LoadState(&in, a.set, s.state)
}

// appendBounds writes the ints typed, first and last − first.
func appendBounds(dst []byte, typed uint64, first, last int64) []byte {
	return wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, int64(typed)), first), last-first)
}

func (s *summary) loadBounds(in *wire.Reader) {
	s.typed, s.first = uint64(in.Int()), in.Int()
	s.last = s.first + in.Int()
}
