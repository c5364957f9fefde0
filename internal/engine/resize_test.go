package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/state"
)

// resize makes a cut, and goes on from it with another number of partitions.
func (c *cluster) resize(partitions int) {
	for range 1 + engine.Stages(c.plan) {
		c.round()
	}
	c.must(c.deal(partitions))
	c.restart()
}

func (c *cluster) deal(partitions int) error {
	old, number := c.members, int64(0)
	var cut []state.Checkpoint
	for _, m := range old {
		cut, number = append(cut, m.store.checkpoint), max(number, m.store.checkpoint.Number)
	}
	r, err := engine.NewResize(c.plan, cut, int32(partitions))
	if err != nil {
		return err
	}
	c.members = nil
	for id := range int32(partitions) {
		m := c.addMember()
		m.store.checkpoint = state.Checkpoint{Number: number, Rows: map[string]int64{}}
		m.store.checkpoint.Engine, err = r.Engine(id)
		c.must(err)
	}
	for _, m := range old {
		for source, next := range m.committed.next {
			c.members[int(source.Partition)%partitions].committed.next[source] = next
		}
		for table, rows := range m.store.tables {
			for _, row := range rows.Items() {
				err = errors.Join(err, r.Deal(m.id, table, row, func(to int32, row state.Row) error {
					s := c.members[to].store
					if _, twice := s.table(table).Set(row); twice {
						return fmt.Errorf("%s: two rows become %q", table, row.Key)
					}
					s.sum += row.Hash(table)
					s.checkpoint.Sum = s.sum
					s.checkpoint.Rows[table]++
					return nil
				}))
			}
		}
	}
	return err
}

func TestResizeRefusesStateThatIsNotAtRest(t *testing.T) {
	t.Run("a backlog", func(t *testing.T) {
		c := startWith(t, 1, 1, "streams: {out: {topic: in, explode: items, to: out}}")
		c.produce("in", 0, "k", `{"items":[1,2,3,4,5,6,7,8,9]}`)
		m := c.members[0]
		m.read(m.sources()[0], 1)
		m.freeze(true)
		m.commit()
		if err := c.deal(2); err == nil || !strings.Contains(err.Error(), "work left in out.exploding") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a window that only some have closed", func(t *testing.T) {
		c := start(t, "tables: {t: {topic: in, time: t, time_format: unix_s, grace: 0s, group_by: $key, window: {tumbling: 10s}, aggregate: {n: count()}, emit: final, to: out}}")
		for key := range 20 {
			c.at(0, fmt.Sprint(key), 1)
		}
		c.produce("in", 0, "k", `{"t":40}`)
		c.members[0].read(c.members[0].sources()[0], 1)
		for _, m := range append(slices.Clone(c.members), c.members[0]) {
			m.receive(len(m.inbox))
			m.freeze(true)
			m.commit()
		}
		if err := c.deal(2); err == nil || !strings.Contains(err.Error(), "yet to close a window of t") {
			t.Errorf("got %v", err)
		}
	})
}
