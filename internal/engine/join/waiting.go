package join

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// waiting keeps a join to large rows within the batch's memory. Input that comes
// one record at a time stops when the batch is full, but an aggregate's changed rows,
// or the records of one value, come all at once. Those that the batch has no room to
// join wait in a backlog, without their matches.
type waiting struct {
	n       *op.Node
	join    func(*op.Record) error
	rejoin  func(key string, time int64) error // only for a join of tables by key
	backlog op.Backlog                         // a byte that says whether it has expired, and the record; or rightChange
	codec   *op.Codec
	inline  bool // records never wait, as others of their topic would overtake them
	excess  int  // what joining has added to a full batch, beyond what waiting would have
	task    []byte
}

// rightChange begins a task that has the time and key of a change to the joined table.
const rightChange = 2

var waitingTable = op.Private{Role: op.Joining}

func newWaiting(n *op.Node, join func(*op.Record) error) *waiting {
	// A table that is no aggregate changes with each record, so one that waits would meet a later row.
	overtaken := n.LooksUp() && n.With.Group == nil && !aggregated(n.Node) &&
		slices.ContainsFunc(n.With.Topics(), func(topic string) bool { return slices.Contains(n.OwnTopics(), topic) })
	return &waiting{
		n: n, join: join, backlog: n.Backlog(op.Joining), codec: n.NewCodec(n.Needs.In.And(op.Need{From: true})),
		inline: overtaken || n.Bypassed(),
	}
}

// aggregated reports whether all of n's input comes by way of an aggregate, and so between the records of a topic.
func aggregated(n *plan.Node) bool {
	return n.Source == nil && !slices.ContainsFunc(n.From, func(parent *plan.Node) bool { return parent.Group == nil && !aggregated(parent) })
}

// putOff reports whether a left row is too large for the batch to join again. It is then rejoined later.
func (w *waiting) putOff(left state.Row, time int64) bool {
	if w.inline || len(left.State) < 2*op.RowCost || !w.n.Overdrawn() {
		return false
	}
	w.task = append(wire.AppendInt(append(w.task[:0], rightChange), time), left.Key...)
	w.backlog.Put(w.task)
	return true
}

func (w *waiting) push(r *op.Record) error {
	if w.backlog.Empty() && (w.inline || w.n.Size() < w.n.Memory) {
		return w.join(r)
	}
	if !w.inline && (!w.backlog.Empty() || w.excess > w.n.Memory/2) && len(w.encode(r)) <= op.MaxRowSize {
		w.backlog.Put(w.task)
		return nil
	}
	for !w.backlog.Empty() {
		if err := w.backlog.Work(w.resume); err != nil {
			return err
		}
	}
	before := w.n.Size()
	err := w.join(r)
	if added := w.n.Size() - before - 2*op.RowCost; added > 0 {
		w.excess += max(added-2*len(w.encode(r)), 0)
	}
	return err
}

func (w *waiting) encode(r *op.Record) []byte {
	w.task = w.codec.Append(append(w.task[:0], op.FlagIf(r.Expired, 1)), r)
	return w.task
}

func (w *waiting) resume(task string) ([]byte, error) {
	if task[0] == rightChange && w.rejoin != nil {
		in := wire.NewReader(task[1:])
		time := in.Int()
		return nil, cmp.Or(w.rejoin(in.Rest(), time), in.Err())
	} else if task[0] == rightChange {
		return nil, wire.ErrDamaged
	}
	r, err := w.codec.Decode(task[1:])
	if err != nil {
		return nil, err
	}
	r.Expired = task[0] != 0
	return nil, w.join(r)
}

// tick joins as many records as the batch has room for, and returns how far those that it has joined have come.
func (w *waiting) tick(in op.Progress) (op.Progress, error) {
	err := w.backlog.Work(w.resume)
	w.excess = 0
	if !w.backlog.Empty() {
		w.n.Passing = op.EditVersion
	}
	return w.n.Stall(in, !w.backlog.Empty()), err
}
