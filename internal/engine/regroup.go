package engine

import (
	"math/bits"
	"strings"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// regroup is a table that aggregates other tables. Counts and sums take a row
// back by subtraction. For min, max and collect, each group's values are kept
// in order in a hidden table, and the result is read off its front.
//
// A row's State holds, as ints, its number of members and how many of them have
// each part of the key typed, and then the aggregates' state.
type regroup struct {
	*follower
	group *grouper
	set   *agg.Set
	ranks *rowSet // by key, aggregate, value and member

	open    map[string]*openGroup
	order   []*openGroup
	content []byte
	id      []byte
}

// openGroup is a row that this batch is changing.
type openGroup struct {
	row     state.Row
	time    int64
	members int64
	typed   []int64 // by part
	state   agg.State
}

func newRegroup(n *node) *regroup {
	g := &regroup{
		group: newGrouper(n), set: agg.NewRetractableSet(n.Group.Aggregates, n.e.slot),
		ranks: n.hidden("ranks"), open: map[string]*openGroup{},
	}
	g.follower = newFollower(n, g.apply)
	return g
}

func (g *regroup) push(r *record) error {
	if r.deleted {
		return g.give(r, "", nil, 0)
	}
	key, ok := g.n.keyOf(g.group.keyer, "group_by", r)
	if !ok {
		return g.give(r, "", nil, 0)
	}
	inputs, err := g.set.Eval(&r.Record)
	if err != nil {
		g.n.rejectInvalid(r, err)
		return g.give(r, "", nil, 0)
	}
	g.content = g.set.AppendArguments(wire.AppendInt(g.content[:0], int64(g.group.typed())), inputs)
	return g.give(r, key, g.content, len(g.content))
}

func (g *regroup) apply(m move) error {
	group, err := g.load(m.key)
	if err != nil {
		return err
	}
	group.time = max(group.time, m.time)
	if m.out != "" {
		err = g.count(group, m.member, m.out, -1)
	}
	if m.in != "" && err == nil {
		err = g.count(group, m.member, m.in, +1)
	}
	return err
}

// count adds a member's content to a group, or with sign −1 takes it out.
func (g *regroup) count(group *openGroup, member, content string, sign int64) error {
	in := wire.NewReader(content)
	typed := uint64(in.Int())
	inputs, err := g.set.LoadArguments(in.Rest())
	if err != nil {
		return damagedIf(err)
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
		v := inputs.Arg(i)
		if spec.Retractable() || v.IsNull() {
			continue
		}
		g.id = g.appendPrefix(g.id[:0], group.row.Key, spec)
		if spec.Func != "collect" {
			g.id = appendRank(g.id, v, spec.Func == "max")
		}
		g.id = append(g.id, member...)
		old, err := g.ranks.get(state.ID{Key: wire.View(g.id)})
		if err != nil {
			return err
		}
		if sign > 0 {
			g.ranks.keep(old, v.AppendJSON(nil))
		} else {
			g.ranks.delete(old)
		}
	}
	return nil
}

func (g *regroup) appendPrefix(dst []byte, key string, spec *agg.Spec) []byte {
	return wire.AppendText(wire.AppendText(dst, key), spec.Name)
}

func (g *regroup) load(key string) (*openGroup, error) {
	if group := g.open[key]; group != nil {
		return group, nil
	}
	row, err := g.n.table.rows.get(state.ID{Key: strings.Clone(key)})
	if err != nil {
		return nil, err
	}
	group := &openGroup{row: row, time: never, typed: make([]int64, len(g.group.names)), state: g.set.New()}
	g.open[row.Key], g.order = group, append(g.order, group)
	g.n.e.held += rowCost + len(row.Value) + len(row.State)
	if row.Deleted() {
		return group, nil
	}
	in := wire.NewReader(row.State)
	group.time, group.members = row.Time, in.Int()
	for part := range group.typed {
		group.typed[part] = in.Int()
	}
	return group, damagedIf(g.set.Load(group.state, row.Value, in.Rest()))
}

func (g *regroup) tick(in progress) (progress, error) {
	for _, group := range g.order {
		if err := g.save(group); err != nil {
			return in, err
		}
	}
	g.open, g.order = map[string]*openGroup{}, nil
	return g.n.table.tick(g.shuffle.sync(in))
}

func (g *regroup) save(group *openGroup) error {
	t := g.n.table
	var cause record
	cause.Time = group.time
	if group.members == 0 {
		return t.write(group.row, 0, nil, nil, &cause)
	}
	for i, spec := range g.n.Group.Aggregates {
		if spec.Retractable() {
			continue
		}
		result, err := g.front(group.row.Key, spec)
		if err != nil {
			return err
		}
		g.set.SetResult(group.state, i, result)
	}
	var typed uint64
	note := wire.AppendInt(g.id[:0], group.members)
	for part, n := range group.typed {
		typed |= uint64(min(n, 1)) << part
		note = wire.AppendInt(note, n)
	}
	g.id = g.set.AppendState(note, group.state)
	g.content = closeObject(g.set.AppendFields(g.group.appendFields(g.content[:0], group.row.Key, typed), group.state))
	return t.write(group.row, group.time, g.content, g.id, &cause)
}

// front returns the result of min, max or collect.
func (g *regroup) front(key string, spec *agg.Spec) (value.Value, error) {
	from, to := prefixRange(string(g.appendPrefix(g.id[:0], key, spec)))
	rows, err := g.ranks.scan(from, to, spec.Limit)
	if err != nil || len(rows) == 0 {
		return value.Value{}, err
	}
	if spec.Func != "collect" {
		return value.Trusted(rows[0].State), nil
	}
	// The row must be written, or its sums would be wrong, so the list gives way.
	room := MaxRowSize / (2 * len(g.n.Group.Aggregates))
	var items []value.Value
	for _, row := range rows {
		room -= len(row.State)
		if room < 0 {
			g.n.counts.OverLimit++
			break
		}
		items = append(items, value.Trusted(row.State))
	}
	return value.List(items), nil
}
