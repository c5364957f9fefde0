package engine

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/state"
)

// A sorter gives an operator each key's records in order of event time, and its
// timers in their place among them. It holds them until the watermark has passed.
type sorter struct {
	n         *node
	step      string
	by        *keyer
	route     *route
	codec     *codec
	watermark watermark
	queue     *queue // records: text key, the record; and timers
	id, buf   []byte
}

// A sequential operator is one that a sorter feeds.
type sequential interface {
	// prepare brings a key up to a time. It returns false if that needs another batch.
	prepare(key string, time int64) (bool, error)
	record(key string, r *record) error
	// timer fires after all records up to and including its time.
	timer(key string, time int64) error
	// save writes what the operator has kept in memory during the batch.
	save() error
}

// The first byte of a queued row's key puts a time's records before its timers.
const (
	queuedRecord = 0
	queuedTimer  = 1
)

func newSorter(n *node, step string, by []*expr.Expr) *sorter {
	s := &sorter{
		n: n, step: step + " by", by: n.e.newKeyer(by), codec: n.e.newCodec(n.needs.in),
		watermark: n.watermark("step"), queue: n.queue("held"),
	}
	s.route = n.route("records", n.needs.in, s.hold)
	return s
}

// admit returns r's key, or false if r is skipped or rejected.
func (s *sorter) admit(r *record) (string, bool) {
	key, ok := s.n.keyOf(s.by, s.step, r)
	return key, ok && !s.watermark.rejects(r)
}

func (s *sorter) hold(key string, r *record) error {
	if s.watermark.rejects(r) {
		return nil
	}
	s.id = append(s.id[:0], queuedRecord)
	for _, n := range [...]int64{int64(r.partition), r.offset, int64(r.seq)} {
		s.id = wire.AppendSortable(s.id, n)
	}
	// Records can share a position, as a join's pairs do. Their content orders
	// them then, since their arrival differs from run to run.
	head := s.codec.appendHead(wire.AppendText(s.buf[:0], key), r)
	s.buf = s.codec.appendValue(head, r)
	if !s.n.fits(r, len(s.buf)) {
		return nil
	}
	s.id = binary.BigEndian.AppendUint64(appendTerminated(s.id, r.row.Key), xxhash.Sum64(s.buf[len(head):]))
	if s.codec.need.key {
		s.id = appendTerminated(s.id, r.Key.Text())
	}
	if s.codec.need.from {
		s.id = appendTerminated(s.id, r.From)
	}
	s.id = wire.AppendSortable(s.id, s.n.e.serial())
	s.queue.add(state.ID{Window: r.Time, Key: wire.View(s.id)}, s.buf)
	return nil
}

func (s *sorter) arm(key string, time int64) error {
	s.id = append(append(s.id[:0], queuedTimer), key...)
	return s.queue.arm(time, wire.View(s.id))
}

// release feeds op all that the watermark has passed. Its records may be up to
// lag older than the one that op is given.
func (s *sorter) release(in progress, op sequential, lag int64) (progress, error) {
	in = s.route.sync(in)
	reached := s.watermark.advance(in)
	done, err := s.queue.drainWhile(reached, func(row state.Row) (bool, error) {
		if row.Key[0] == queuedTimer {
			return op.prepare(row.Key[1:], row.Window+1)
		}
		held := wire.NewReader(row.State)
		return op.prepare(held.Text(), row.Window)
	}, func(row state.Row) error {
		if row.Key[0] == queuedTimer {
			return op.timer(row.Key[1:], row.Window)
		}
		held := wire.NewReader(row.State)
		key := held.Text()
		r, err := s.codec.decode(held.Rest())
		if err != nil {
			return err
		}
		r.seen.Bound = never
		return op.record(key, r)
	})
	if err != nil {
		return in, err
	}
	if !done {
		reached = s.queue.page[0].Window
	}
	return in.holding(earlier(reached, lag)), op.save()
}
