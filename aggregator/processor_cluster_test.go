package aggregator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
)

func rowsOf[V any](c *cluster, m *acceptance.Member, store string) map[string]V {
	c.t.Helper()
	var page struct {
		Rows []struct {
			Key   string
			Value V
		}
	}
	if err := acceptance.GetJSON(m.URL+"/stores/"+store+"/rows", &page); err != nil {
		c.t.Fatal(err)
	}
	rows := map[string]V{}
	for _, row := range page.Rows {
		rows[row.Key] = row.Value
	}
	return rows
}

func TestGoStepsSurviveAKill(t *testing.T) {
	type payment struct{ Cents int }
	type ledger struct{ Payments, Cents, Statements int }
	type entry struct{ Number, Cents int }

	c := newCluster(t)
	var quiet atomic.Bool // lets the timers that have been set all along have their effect
	b := c.Pipeline.Extend()
	b.Table("ledgers").Topic(c.Pipeline.Name()).Key("account").Apply(aggregator.Processor[payment, ledger]{
		Name: "ledger",
		OnRecord: func(c *aggregator.Context[ledger], r aggregator.Record[payment]) error {
			c.State.Payments++
			c.State.Cents += r.Value.Cents
			c.Emit(c.Key, entry{c.State.Payments, r.Value.Cents})
			if c.State.Payments == 1 {
				c.SetWallTimer("statement", c.Now)
			}
			return nil
		},
		OnWallTimer: func(c *aggregator.Context[ledger], _ aggregator.Timer) error {
			if quiet.Load() {
				c.State.Statements++
				c.Emit(c.Key, entry{})
			} else {
				c.SetWallTimer("statement", c.Now.Add(300*time.Millisecond))
			}
			return nil
		},
	})
	out := c.Name("entries")
	b.Stream("entries").EmittedBy("ledgers").To(out)
	b.Table("spread").From("entries").Where("Cents > 0").Tumbling("1s").Aggregate("entries", "count()").
		Apply(aggregator.Aggregate[entry, map[int]int, []int]{
			Name: "by_last_digit",
			Add:  func(r aggregator.Record[entry]) (map[int]int, error) { return map[int]int{r.Value.Cents % 10: 1}, nil },
			Merge: func(a, b map[int]int) map[int]int {
				for digit, n := range b {
					a[digit] += n
				}
				return a
			},
			Result: func(counts map[int]int) []int { return slices.Collect(maps.Values(counts)) },
		})
	c.Pipeline = build(t, b)

	members := []*acceptance.Member{c.Start(), c.Start(), c.Start()}
	c.pay(1000)
	members[0].Settle()
	c.pay(1000)
	members[1].Kill()
	c.pay(1000)
	m := members[0]
	c.expectExact(m, members[2])

	quiet.Store(true)
	want := map[string]ledger{}
	for account, total := range c.want {
		want[account] = ledger{total.Payments, total.Cents, 1}
	}
	clustertest.Eventually(t, "each account has a statement", func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(rowsOf[ledger](c, m, "ledgers"))), func(l ledger) bool { return l.Statements == 0 })
	})
	c.Stop(members[2]) // whose timers, having fired, must not fire again at their next owner
	m.Settle()
	expect(t, "ledgers", rowsOf[ledger](c, m, "ledgers"), want)

	var rollup struct {
		Rows []struct {
			Value struct {
				Entries int
				Digits  []int `json:"by_last_digit"`
			}
		}
	}
	if err := acceptance.GetJSON(m.URL+"/stores/spread/key/all?rollup=all", &rollup); err != nil || len(rollup.Rows) != 1 {
		t.Fatal(rollup, err)
	}
	expect(t, "entries", rollup.Rows[0].Value.Entries, 3000)
	expect(t, "by last digit", rollup.Rows[0].Value.Digits, slices.Repeat([]int{300}, 10))

	c.Stop(m)
	entries, distinct := c.ConsumeAll(out), map[string]bool{}
	for _, r := range entries {
		distinct[fmt.Sprintf("%s %s", r.Key, r.Value)] = true
	}
	expect(t, "output records", len(entries), 3000+accounts)
	expect(t, "distinct ones", len(distinct), len(entries))
}

func TestAMendedProgramGoesOnAfterATimerPanics(t *testing.T) {
	c := newCluster(t)
	file := c.Pipeline
	deploy := func(onTimer func(*aggregator.Context[int], aggregator.Timer) error) *acceptance.Member {
		b := file.Extend()
		b.Table("fired").Topic(file.Name()).Key(`"all"`).Apply(aggregator.Processor[any, int]{
			Name: "reminders", OnWallTimer: onTimer,
			OnRecord: func(c *aggregator.Context[int], r aggregator.Record[any]) error {
				c.SetWallTimer(fmt.Sprint(r.Value), c.Now)
				return nil
			},
		})
		c.Pipeline = build(t, b)
		return c.Start()
	}

	broken := deploy(func(c *aggregator.Context[int], _ aggregator.Timer) error { c.State += 100; panic("oops") })
	c.pay(50)
	clustertest.Eventually(t, "the status tells of the panic", func() bool {
		var status struct {
			Partitions []struct{ State, Error string }
		}
		return acceptance.GetJSON(broken.URL+"/status", &status) == nil && slices.ContainsFunc(status.Partitions, func(p struct{ State, Error string }) bool {
			return p.State == "stopped" && strings.Contains(p.Error, "panic: oops") && strings.Contains(p.Error, "processor_cluster_test.go:")
		})
	})
	_ = broken.Close(t.Context()) // It may report the stopped partition.

	mended := deploy(func(c *aggregator.Context[int], _ aggregator.Timer) error { c.State++; return nil })
	c.expectExact(mended)
	clustertest.Eventually(t, "all timers have fired", func() bool { return rowsOf[int](c, mended, "fired")["all"] >= 50 })
	expect(t, "timers", rowsOf[int](c, mended, "fired"), map[string]int{"all": 50})
	c.Stop(mended)
}
