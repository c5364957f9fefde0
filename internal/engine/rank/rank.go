// Package rank keeps the best rows of each group and window of a table.
//
// A row is entered in its group's ranking, at the group's owner, which keeps all
// entries in order. Once a batch it compares the first of them with those that it
// last showed, and sends what differs back to each row's own partition.
package rank

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node, s *plan.Rank) op.Step {
	why := "by " + plan.KeyText(s.By) + ", to put rows in order"
	if s.By == nil {
		why = "the rows of a ranking to one partition, as `rank` has no `by`"
	}
	return op.Step{
		Reads: func(after op.Need) op.Need {
			return after.Without(plan.RankField).Reading(s.By...).Reading(s.Of).And(op.Need{Whole: true})
		},
		Shuffles: []op.Shuffle{{Role: "entries", Why: why}, {Role: "places", Why: "the best rows back to their keys"}},
		Tables: []op.Private{
			follow.Table("entered"), {Role: "ranking", Owner: op.ByPrefix}, {Role: "placed", Owner: op.ByPrefix}, {Role: "unsorted"},
		},
		Keyed: n.KeyedBy(nil),
		Keeps: "a copy of each row, in order",
		New:   func(n *op.Node) op.Operator { return newRank(n, s) },
	}
}

// A group is a window's bounds, both sortable, and the key `by`.
type rank struct {
	n       *op.Node
	limit   int
	lowest  bool
	by      *op.Keyer
	of      expr.Func
	field   op.Setter
	codec   *op.Codec
	entries *follow.Follower // its token is the row's standing, as a text; the record follows
	places  op.Exchange      // text group, text member, int place (0 for none), the record

	ranking  *op.Rows // by group, standing and member: text member, the record
	placed   *op.Rows // by group and member: int place (0 if the row has changed since), its deletion as a record
	unsorted *op.Rows // groups whose ranking has changed

	gone                          *op.Record
	group, content, id, buf, note []byte
}

func newRank(n *op.Node, s *plan.Rank) *rank {
	k := &rank{
		n: n, limit: s.Limit, lowest: s.Lowest, by: n.NewKeyer(s.By), of: s.Of.Compile(n.Slot),
		field: n.Setter(plan.RankField, n.Needs.Steps), codec: n.NewCodec(n.Needs.In.And(op.Need{From: true})), gone: n.NewRecord(),
		ranking: n.Private("ranking"), placed: n.Private("placed"), unsorted: n.Private("unsorted"),
	}
	k.by.ForRows = true
	k.entries, k.places = follow.New(n, "entered", "entries", k.enter), n.Exchange("places", k.place)
	return k
}

func (k *rank) Push(r *op.Record) error {
	token := k.entry(r)
	_, left, err := k.entries.Move(r, wire.View(k.group), k.content, token)
	if !left || err != nil {
		return err
	}
	// Its old group's word may come after its new one's, so it isn't waited for.
	gone := k.gone.CopyOf(r)
	gone.Deleted = true
	return k.n.Next(gone)
}

// entry sets r's group and content, which is empty if r has no place in any
// ranking. It returns the size of the token.
func (k *rank) entry(r *op.Record) int {
	k.content = k.content[:0]
	if r.Deleted {
		return 0
	}
	key, ok := k.n.KeyOf(k.by, "rank by", r)
	if !ok {
		return 0
	}
	v, err := k.of(&r.Record)
	switch kind := v.Kind(); {
	case err != nil:
	case kind == value.KindNull:
		k.n.Counts.NullValue++
		return 0
	case kind != value.KindNumber && kind != value.KindText:
		err = fmt.Errorf("%s is not a number or text", v.Describe())
	}
	if err != nil {
		k.n.RejectInvalid(r, fmt.Errorf("rank: %w", err))
		return 0
	}
	k.group = append(wire.AppendSortable(wire.AppendSortable(k.group[:0], r.Row.Window), r.End), key...)
	k.id = op.AppendRank(k.id[:0], v, !k.lowest)
	token := wire.AppendText(k.content, k.id)
	k.content = k.codec.Append(token, r)
	return len(token)
}

// enter changes a row's entry, at its group's owner.
func (k *rank) enter(m follow.Move) error {
	for _, content := range [...]string{m.Out, m.In} {
		if content == "" {
			continue
		}
		in := wire.NewReader(content)
		k.id = append(append(wire.AppendText(k.id[:0], m.Key), in.Text()...), m.Member...)
		old, err := k.ranking.Get(state.ID{Key: wire.View(k.id)})
		if err != nil {
			return err
		}
		k.buf = k.buf[:0]
		if in.More() {
			k.buf = append(wire.AppendText(k.buf, m.Member), in.Rest()...)
		}
		k.ranking.Keep(old, k.buf)
	}
	placed, err := k.placed.Get(k.placedID(m.Key, m.Member))
	if err != nil {
		return err
	}
	if was := wire.NewReader(placed.State); was.Int() != 0 {
		k.placed.Keep(placed, append(wire.AppendInt(k.buf[:0], 0), was.Rest()...))
	}
	mark, err := k.unsorted.Get(state.ID{Key: m.Key})
	k.unsorted.Keep(mark, op.Timer)
	return err
}

func (k *rank) placedID(group, member string) state.ID {
	k.id = append(wire.AppendText(k.id[:0], group), member...)
	return state.ID{Key: wire.View(k.id)}
}

// sort tells the rows of a group whose place or value differs from what they were last told.
func (k *rank) sort(group string) error {
	prefix := string(wire.AppendText(nil, group))
	from, to := op.PrefixRange(prefix)
	placed, err := k.placed.Scan(from, to, k.limit)
	if err != nil {
		return err
	}
	best, err := k.ranking.Scan(from, to, k.limit)
	if err != nil {
		return err
	}
	k.n.Held += op.LookupCost * len(best)
	stays := make([]bool, len(placed))
	for i, entry := range best {
		in := wire.NewReader(entry.State)
		member, record := in.Text(), in.Rest()
		old := state.Row{ID: state.ID{Key: prefix + member}}
		if at, found := slices.BinarySearchFunc(placed, old.ID, state.Row.Compare); found {
			old, stays[at] = placed[at], true
		}
		if was := wire.NewReader(old.State); was.Int() == int64(i+1) {
			continue
		}
		r, err := k.codec.Decode(record)
		if err != nil {
			return err
		}
		r.Deleted = true
		k.note = k.codec.Append(wire.AppendInt(k.note[:0], int64(i+1)), r)
		k.placed.Keep(old, k.note)
		if err := k.tell(group, member, i+1, record); err != nil {
			return err
		}
	}
	for i, row := range placed {
		if stays[i] {
			continue
		}
		k.placed.Delete(row)
		was := wire.NewReader(row.State)
		was.Int()
		if err := k.tell(group, row.Key[len(prefix):], 0, was.Rest()); err != nil {
			return err
		}
	}
	return nil
}

func (k *rank) tell(group, member string, place int, record string) error {
	k.buf = append(wire.AppendInt(wire.AppendText(wire.AppendText(k.buf[:0], group), member), int64(place)), record...)
	return k.places.SendTo(op.Terminated(member), false, k.buf)
}

// place hands on a row with its place, in its own partition, unless it has left that group since.
func (k *rank) place(message string) error {
	in := wire.NewReader(message)
	group, member, place := in.Text(), in.Text(), in.Int()
	if gives, err := k.entries.Gives(member, group); !gives || err != nil {
		return cmp.Or(in.Err(), err)
	}
	r, err := k.codec.Decode(in.Rest())
	if err != nil {
		return err
	}
	if !r.Deleted {
		k.field.Set(r, value.Int(place))
	}
	k.n.Revive(r)
	return k.n.Next(r)
}

// Erase takes a key's rows out of their rankings.
func (k *rank) Erase(key string) error { return k.entries.Withdraw(key) }

func (k *rank) Tick(in op.Progress) (op.Progress, error) {
	in = k.entries.Moves.Sync(in)
	k.n.BeginSweep()
	err := k.unsorted.Each(state.First, state.End, func(group state.Row) (bool, error) {
		if k.n.Spent() {
			return false, nil
		}
		k.unsorted.Delete(group)
		return true, k.sort(group.Key)
	})
	if k.unsorted.Count > 0 {
		in, k.n.Behind = k.places.Own(), true // as before, until all have heard
	}
	return k.places.Sync(in), err
}
