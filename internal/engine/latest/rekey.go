package latest

import (
	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// rekey is a table that follows another under a new `key`. Of several rows
// with one key it shows the latest, and another when that one goes.
type rekey struct {
	*follow.Follower
	table
	members *op.Rows // by window, key, falling time and member
	content []byte
	cause   op.Record
	id      []byte
}

// rekeyToken is the size of the start of a row's content: its window and time.
// The Time for its row and its value follow.
const rekeyToken = 16

func newRekey(n *op.Node) op.Operator {
	k := &rekey{table: tableOf(n), members: n.Private("members")}
	k.Follower = follow.New(n, "given", "moves", k.apply)
	return k
}

func (k *rekey) Push(r *op.Record) error {
	if r.Deleted {
		return k.Give(r, "", nil, 0)
	}
	k.content = wire.AppendSortable(wire.AppendSortable(k.content[:0], r.Row.Window), ^r.Time)
	k.content = k.appendStored(wire.AppendInt(k.content, k.timeOf(r)), r.Value)
	return k.Give(r, r.Key.Text(), k.content, rekeyToken)
}

func (k *rekey) apply(m follow.Move) error {
	var window int64
	for i, content := range [...]string{m.Out, m.In} {
		if content == "" {
			continue
		}
		in := wire.NewReader(content)
		window = in.Sortable()
		k.id = append(wire.AppendSortable(wire.AppendText(k.id[:0], m.Key), in.Sortable()), m.Member...)
		old, err := k.members.Get(state.ID{Window: window, Key: wire.View(k.id)})
		if err != nil {
			return err
		}
		if i == 0 {
			k.members.Delete(old)
		} else {
			k.members.Keep(old, []byte(in.Rest()))
		}
	}

	from, to := op.PrefixRange(string(wire.AppendText(k.id[:0], m.Key)))
	from.Window, to.Window = window, window
	latest, err := k.members.Scan(from, to, 1)
	if err != nil {
		return err
	}
	old, err := k.n.Rows.Get(state.ID{Window: window, Key: m.Key})
	if err != nil {
		return err
	}
	k.cause.Seen, k.cause.Time = k.n.Promised.Horizon, m.Time
	if m.Time == op.Never {
		k.cause.Time = old.Time
	}
	if len(latest) == 0 {
		return k.n.Write(old, 0, nil, nil, &k.cause)
	}
	in := wire.NewReader(latest[0].State)
	rowTime, json := in.Int(), in.Rest()
	if json == old.Value && rowTime == old.Time {
		return nil
	}
	return k.n.Write(old, rowTime, []byte(json), nil, &k.cause)
}

func (k *rekey) Tick(in op.Progress) (op.Progress, error) { return k.n.TickTable(k.Moves.Sync(in)) }
