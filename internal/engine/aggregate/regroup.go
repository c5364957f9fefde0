package aggregate

import (
	"cmp"
	"math/bits"
	"strings"

	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// regroup is a table that aggregates other tables. Counts and sums take a row
// back by subtraction. For the others, each group's values are kept
// in order in a hidden table, and the result is read off its front.
//
// A row's State holds, as ints, its number of members and how many of them have
// each part of the key typed, and then the aggregates' state. In a table with
// windows the ints end with how many of the members have expired.
type regroup struct {
	*follow.Follower
	n     *op.Node
	group *grouper
	set   *agg.Set
	ranks *op.Rows // by window, key, aggregate, value and member

	window window.Spec
	// expired is the end of the last window that `retain` has deleted. It is gone for good.
	expired op.Watermark

	open    map[state.ID]*openGroup
	order   []*openGroup
	content []byte
	cause   op.Record
	id      []byte
}

// openGroup is a row that this batch is changing.
type openGroup struct {
	row     state.Row
	time    int64
	members int64
	retired int64   // members whose rows have expired
	typed   []int64 // by part
	state   agg.State
}

func newRegroup(n *op.Node) op.Operator {
	g := &regroup{
		n: n, window: n.Group.Window, group: newGrouper(n), set: agg.NewRetractableSet(n.Group.Aggregates, n.Slot),
		ranks: n.Private("ranks"), open: map[state.ID]*openGroup{},
	}
	if g.windowed() {
		g.expired = n.Watermark("expired")
	}
	noteVersion(n)
	g.Follower = follow.New(n, "given", "moves", g.apply)
	return g
}

func (g *regroup) Push(r *op.Record) error {
	if r.Expired && g.windowed() {
		return g.Retire(r)
	}
	if r.Deleted {
		return g.Give(r, "", nil, 0)
	}
	key, ok := g.n.KeyOf(g.group.Keyer, "group_by", r)
	if !ok {
		return g.Give(r, "", nil, 0)
	}
	inputs, err := g.set.Eval(&r.Record)
	g.content = g.content[:0]
	if err == nil && g.windowed() {
		g.content, err = wire.AppendInt(g.content, r.Row.Window), g.checkWhole(r)
	}
	if err != nil {
		g.n.RejectInvalid(r, err)
		return g.Give(r, "", nil, 0)
	}
	// When a window last changed depends on how its records were batched.
	time := r.Time
	if r.End != 0 || r.Row.Window != 0 {
		time = r.Row.Window
	}
	g.content = g.set.AppendArguments(wire.AppendInt(g.content, int64(g.group.typed())), inputs, time)
	return g.Give(r, key, g.content, len(g.content))
}

func (g *regroup) apply(m follow.Move) error {
	if g.windowed() {
		return cmp.Or(g.applyInWindows(m, m.Out, -1), g.applyInWindows(m, m.In, +1))
	}
	group, err := g.load(state.ID{Key: m.Key})
	if err != nil {
		return err
	}
	group.time = max(group.time, m.Time)
	if m.Out != "" {
		err = g.count(group, m.Member, m.Out, -1)
	}
	if m.In != "" && err == nil {
		err = g.count(group, m.Member, m.In, +1)
	}
	return err
}

// count adds a member's content to a group, or with sign −1 takes it out.
func (g *regroup) count(group *openGroup, member, content string, sign int64) error {
	in := wire.NewReader(content)
	typed := uint64(in.Int())
	inputs, err := g.set.LoadArguments(in.Rest())
	if err != nil {
		return op.DamagedIf(err)
	}
	group.members += sign
	for ; typed != 0; typed &= typed - 1 {
		if part := bits.TrailingZeros64(typed); part < len(group.typed) {
			group.typed[part] += sign
		}
	}
	if sign > 0 {
		g.set.Add(group.state, inputs, agg.Order{})
	} else {
		g.set.Remove(group.state, inputs)
	}
	for i, spec := range g.n.Group.Aggregates {
		if spec.Retractable() || inputs.Arg(i).IsNull() {
			continue
		}
		if err := g.keep(group, i, inputs, member, sign); err != nil {
			return err
		}
	}
	return nil
}

func (g *regroup) load(id state.ID) (*openGroup, error) {
	if group := g.open[id]; group != nil {
		return group, nil
	}
	row, err := g.n.Rows.Get(state.ID{Window: id.Window, Key: strings.Clone(id.Key)})
	if err != nil {
		return nil, err
	}
	group := &openGroup{row: row, time: op.Never, typed: make([]int64, len(g.group.names)), state: g.set.New()}
	g.open[row.ID], g.order = group, append(g.order, group)
	g.n.Held += op.RowCost + len(row.Value) + len(row.State)
	if row.Deleted() {
		return group, nil
	}
	in := wire.NewReader(row.State)
	group.time, group.members = row.Time, in.Int()
	for part := range group.typed {
		group.typed[part] = in.Int()
	}
	if g.windowed() {
		group.time, group.retired = op.Never, in.Int()
	}
	return group, op.DamagedIf(g.set.Load(group.state, row.Value, in.Rest()))
}

func (g *regroup) Tick(in op.Progress) (op.Progress, error) {
	for _, group := range g.order {
		if err := g.save(group); err != nil {
			return in, err
		}
	}
	g.open, g.order = map[state.ID]*openGroup{}, nil
	return g.n.TickTable(g.Moves.Sync(in))
}

func (g *regroup) save(group *openGroup) error {
	rowTime := group.time
	g.cause.Time = group.time
	if g.windowed() {
		rowTime, g.cause.Time = g.window.End(group.row.Window), max(group.time, group.row.Window)
	}
	if group.members == 0 {
		return g.n.Write(group.row, 0, nil, nil, &g.cause)
	}
	for i, spec := range g.n.Group.Aggregates {
		if spec.Retractable() {
			continue
		}
		if err := g.readResult(group, i); err != nil {
			return err
		}
	}
	var typed uint64
	note := wire.AppendInt(g.id[:0], group.members)
	for part, n := range group.typed {
		typed |= uint64(min(n, 1)) << part
		note = wire.AppendInt(note, n)
	}
	if g.windowed() {
		note = wire.AppendInt(note, group.retired)
	}
	g.id = g.set.AppendState(note, group.state)
	g.content = op.CloseObject(g.set.AppendFields(g.group.appendFields(g.content[:0], group.row.Key, typed), group.state))
	return g.n.Write(group.row, rowTime, g.content, g.id, &g.cause)
}
