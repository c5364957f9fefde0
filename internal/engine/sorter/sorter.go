// Package sorter gives an operator each key's records in order of event time, and
// its timers in their place among them. It holds them until the watermark has passed.
package sorter

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// A Sorter serves one step of a node.
type Sorter struct {
	n         *op.Node
	Route     *op.Route
	codec     *op.Codec
	Watermark op.Watermark
	Queue     *op.Queue // records: text key, the record; and timers
	id, buf   []byte
}

// A Sequential operator is one that a sorter feeds.
type Sequential interface {
	// Prepare brings a key up to a time. It returns false if that needs another batch.
	Prepare(key string, time int64) (bool, error)
	Record(key string, r *op.Record) error
	// Timer fires after all records up to and including its time.
	Timer(key string, time int64) error
	// Save writes what the operator has kept in memory during the batch.
	Save() error
}

// The first byte of a queued row's key puts a time's records before its timers.
const (
	queuedRecord = 0
	queuedTimer  = 1
)

// Table declares the queue.
func Table(role string) op.Private { return op.Private{Role: role, Owner: owner, Move: move} }

func move(row state.Row, from, n int32) state.Row {
	if row.Key != "" && row.Key[0] == queuedRecord {
		return op.Apart(row, from, n)
	}
	return row
}

func owner(row state.Row) string {
	if row.Key != "" && row.Key[0] == queuedTimer {
		return row.Key[1:]
	}
	held := wire.NewReader(row.State)
	return held.Text()
}

// New opens a shuffle, a queue and a watermark, by their roles.
func New(n *op.Node, needed op.Need, shuffle, queue, watermark string) *Sorter {
	s := &Sorter{n: n, codec: n.NewCodec(needed), Watermark: n.Watermark(watermark), Queue: n.Queue(queue)}
	s.Route = n.Route(shuffle, needed, s.hold)
	return s
}

// Admit returns r's key, or false if r is skipped or rejected.
func (s *Sorter) Admit(by *op.Keyer, step string, r *op.Record) (string, bool) {
	key, ok := s.n.KeyOf(by, step, r)
	return key, ok && !s.Watermark.Rejects(r)
}

func (s *Sorter) hold(key string, r *op.Record) error {
	if s.Watermark.Rejects(r) {
		return nil
	}
	s.id = append(s.id[:0], queuedRecord)
	for _, n := range [...]int64{int64(r.Partition), r.Offset, r.Seq} {
		s.id = wire.AppendSortable(s.id, n)
	}
	// Records can share a position, as a join's pairs do. Their content orders
	// them then, since their arrival differs from run to run.
	head := s.codec.AppendHead(wire.AppendText(s.buf[:0], key), r)
	s.buf = s.codec.AppendValue(head, r)
	if !s.n.Fits(r, len(s.buf)) {
		return nil
	}
	s.id = binary.BigEndian.AppendUint64(op.AppendTerminated(s.id, r.Row.Key), xxhash.Sum64(s.buf[len(head):]))
	if s.codec.Need.Keyed() {
		s.id = op.AppendTerminated(s.id, r.Key.Text())
	}
	if s.codec.Need.From {
		s.id = op.AppendTerminated(s.id, r.From)
	}
	s.id = wire.AppendSortable(s.id, s.n.Serial())
	s.Queue.Add(state.ID{Window: r.Time, Key: wire.View(s.id)}, s.buf)
	return nil
}

// Arm sets a timer.
func (s *Sorter) Arm(key string, time int64) error {
	s.id = append(append(s.id[:0], queuedTimer), key...)
	return s.Queue.Arm(time, wire.View(s.id))
}

// Release feeds to all that the watermark has passed. Its records may be up to
// lag older than the one that it is given.
func (s *Sorter) Release(in op.Progress, to Sequential, lag int64) (op.Progress, error) {
	in = s.Route.Sync(in)
	reached := s.Watermark.Advance(in)
	done, err := s.Queue.DrainWhile(reached, func(row state.Row) (bool, error) {
		if row.Key[0] == queuedTimer {
			return to.Prepare(row.Key[1:], row.Window+1)
		}
		held := wire.NewReader(row.State)
		return to.Prepare(held.Text(), row.Window)
	}, func(row state.Row) error {
		if row.Key[0] == queuedTimer {
			return to.Timer(row.Key[1:], row.Window)
		}
		held := wire.NewReader(row.State)
		key := held.Text()
		r, err := s.codec.Decode(held.Rest())
		if err != nil {
			return err
		}
		r.Seen.Bound = op.Never
		return to.Record(key, r)
	})
	if err != nil {
		return in, err
	}
	if !done {
		reached = s.Queue.First()
	}
	return in.Holding(op.Earlier(reached, lag)), to.Save()
}
