package aggregate

import (
	"fmt"

	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// This file gives windows to a table that aggregates a windowed one. A member's
// content then begins with the start of its own window, as an int.

func (g *regroup) windowed() bool { return g.window.Kind != window.None }

// checkWhole refuses a row that these windows would split. The plan has ruled
// that out for the present, but clocks have been set in odd ways.
func (g *regroup) checkWhole(r *op.Record) error {
	if _, end := g.window.Slice(r.Row.Window); end < r.End {
		return fmt.Errorf("window: one begins or ends at %s, inside this row's: give both tables one time zone", eventtime.Format(end))
	}
	return nil
}

func (g *regroup) applyInWindows(m follow.Move, content string, sign int64) error {
	if content == "" {
		return nil
	}
	in := wire.NewReader(content)
	own, content := in.Int(), in.Rest()
	if in.Err() != nil || max(own, -own) > 2*op.LastTimestamp {
		return wire.ErrDamaged
	}
	for start, end := range g.window.Covering(own) {
		if end <= g.expired.Get() {
			continue
		}
		group, err := g.load(state.ID{Window: start, Key: m.Key})
		if err != nil {
			return err
		}
		if m.Time == op.Forever {
			group.retired++
			continue
		}
		group.time = max(group.time, m.Time)
		if err := g.count(group, m.Member, content, sign); err != nil {
			return err
		}
	}
	return nil
}

// Forget drops what is kept for a window that `retain` deletes.
func (g *regroup) Forget(row state.Row) error {
	*g.expired.Time = max(g.expired.Get(), row.Time)
	return g.dropValues(row.ID)
}

func (g *regroup) dropValues(id state.ID) error {
	from, to := spanOf(id.Window, groupPrefix(id.Key))
	return g.ranks.Each(from, to, func(row state.Row) (bool, error) {
		g.ranks.Delete(row)
		return true, nil
	})
}

// Erase takes back a key's members. What expired ones gave goes when no other is left.
func (g *regroup) Erase(key string) error {
	if err := g.Follower.Erase(key); err != nil || !g.windowed() {
		return err
	}
	rows, err := g.n.Rows.Windows(key)
	for _, row := range rows {
		group, err := g.load(row.ID)
		if err == nil && group.members == group.retired {
			*group = openGroup{row: group.row, time: op.Never, typed: make([]int64, len(group.typed)), state: g.set.New()}
			err = g.dropValues(row.ID)
		}
		if err != nil {
			return err
		}
	}
	return err
}
