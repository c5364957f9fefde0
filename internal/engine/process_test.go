package engine_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

func built(t *testing.T, b *aggregator.Builder) *plan.Plan {
	t.Helper()
	p, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return plan.Unseal(p)
}

type tap struct {
	Card string `json:"card"`
	N    int    `json:"n"`

	time, offset int64
	partition    int
}

// taps returns records that are less than a second out of order, with many ties,
// and the same records in the order that a sorter must give.
func taps(rng *rand.Rand) (oracle.Topics, []tap) {
	partitions := make([][]oracle.Record, 1+rng.IntN(4))
	var all []tap
	for p := range partitions {
		clock := int64(oracle.Start)
		for offset := range int64(20 + rng.IntN(100)) {
			clock += 100 * rng.Int64N(8)
			r := tap{fmt.Sprint("c", rng.IntN(6)), 1 + rng.IntN(50), clock - 100*rng.Int64N(10), offset, p}
			value, _ := json.Marshal(r)
			partitions[p], all = append(partitions[p], oracle.Record{Offset: offset, Timestamp: r.time, Value: value}), append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b tap) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	})
	return oracle.Topics{"taps": partitions}, all
}

func (c *cluster) sentByKey(topic string) map[string][]string {
	byKey := map[string][]string{}
	for _, r := range c.sent[topic] {
		byKey[string(r.Key)] = append(byKey[string(r.Key)], string(r.Value))
	}
	return byKey
}

func expectSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// A Processor gathers each card's bursts of taps, and panics halfway through some
// records. Neither partitions, timing, memory nor crashes may change a result.
func TestProcessorInEventTime(t *testing.T) {
	const pause = 700 * time.Millisecond
	type burst struct{ Taps []int }
	b := aggregator.New("test")
	b.Table("open").Topic("taps").Grace("1s").Key("card").Apply(aggregator.Processor[tap, burst]{
		Name: "bursts",
		OnRecord: func(c *aggregator.Context[burst], r aggregator.Record[tap]) error {
			c.State.Taps = append(c.State.Taps, r.Value.N)
			c.SetTimer("pause", r.Time.Add(pause))
			if r.Value.N%13 == 0 {
				c.Emit(c.Key, c.State)
				panic("unlucky")
			}
			return nil
		},
		OnTimer: func(c *aggregator.Context[burst], _ aggregator.Timer) error {
			c.Emit(c.Key, c.State)
			c.Delete()
			return nil
		},
	})
	b.Stream("bursts").EmittedBy("open").To("bursts")
	// With no grace at all, this would show any record that came behind the progress.
	b.Table("instants").From("bursts").Grace("0s").Tumbling("1ms").Aggregate("n", "count()").Emit("final").To("instants")
	b.Table("last").From("bursts")
	p := built(t, b)

	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		topics, ordered := taps(rng)
		c := newCluster(t, p, 1+rng.IntN(7), oneOf(rng, 1, 2000, 0), topics)
		c.resizes = rng.IntN(3)
		c.simulate(rng, true)

		bursts, last, ends, unlucky := map[string][]string{}, map[string]string{}, map[int64]int{}, 0
		open, due := map[string][]int{}, map[string]int64{}
		end := func(card string) {
			text, _ := json.Marshal(burst{open[card]})
			bursts[card], last[card], open[card] = append(bursts[card], string(text)), string(text), nil
			ends[due[card]]++
		}
		for _, r := range ordered {
			if r.N%13 == 0 {
				unlucky++
				continue
			}
			if open[r.Card] != nil && due[r.Card] < r.time {
				end(r.Card)
			}
			open[r.Card], due[r.Card] = append(open[r.Card], r.N), r.time+pause.Milliseconds()
		}
		for card := range due {
			end(card)
		}
		instants := map[string][]string{}
		for at, n := range ends {
			instants[fmt.Sprintf("all@%d/%d", at, at+1)] = []string{fmt.Sprint(`"n":`, n, "}")}
		}
		got := c.sentByKey("instants")
		for _, rows := range got {
			rows[0] = rows[0][strings.Index(rows[0], `"n":`):]
		}
		expectSame(t, "bursts", c.sentByKey("bursts"), bursts)
		expectSame(t, "their ends", got, instants)
		expectSame(t, "last bursts", c.rows("last"), last)
		expectSame(t, "rejected", len(c.sent[p.Rejected()]), unlucky)
		for _, m := range c.members {
			for _, table := range []string{"open", "open.alarms", "open.waiting"} {
				expectSame(t, "rows left in "+table, m.store.table(table).Len(), 0)
			}
		}
	})
}

// Each record sets a wall-clock timer of its own, which must fire once whatever
// crashes, and never behind the watermark.
func TestWallTimersFireOnce(t *testing.T) {
	for _, grace := range []bool{false, true} {
		type tally struct{ Set, Fired int }
		b := aggregator.New("test")
		n := b.Table("tallies").Topic("taps").Key("card").Apply(aggregator.Processor[tap, tally]{
			Name: "reminders",
			OnRecord: func(c *aggregator.Context[tally], r aggregator.Record[tap]) error {
				c.State.Set++
				c.SetWallTimer(fmt.Sprint(c.State.Set), c.Now.Add(time.Duration(r.Value.N)*100*time.Millisecond))
				return nil
			},
			OnWallTimer: func(c *aggregator.Context[tally], timer aggregator.Timer) error {
				c.State.Fired++
				if c.Now.Before(timer.Time) {
					return errors.New("early")
				}
				c.Emit(c.Key, timer.Name)
				return nil
			},
		})
		if grace {
			n.Grace("1s")
		}
		b.Stream("reminders").EmittedBy("tallies").To("reminders")
		b.Table("runs").From("reminders").Grace("0s").Session("1s").Aggregate("n", "count()")
		p := built(t, b)

		eachSeed(t, func(t *testing.T, rng *rand.Rand) {
			topics, ordered := taps(rng)
			c := newCluster(t, p, 1+rng.IntN(7), oneOf(rng, 1, 2000, 0), topics)
			c.resizes = rng.IntN(3)
			c.simulate(rng, false)
			for _, m := range c.members {
				m.AdvanceTo("taps", oracle.Start+3_600_000)
			}
			c.settle()
			c.restart()
			c.now += 5000
			c.settle()

			counts, want, tallies := map[string]int{}, map[string][]string{}, map[string]string{}
			for _, r := range ordered {
				counts[r.Card]++
				want[r.Card] = append(want[r.Card], fmt.Sprintf(`"%d"`, counts[r.Card]))
				tallies[r.Card] = fmt.Sprintf(`{"Set":%d,"Fired":%[1]d}`, counts[r.Card])
			}
			got := c.sentByKey("reminders")
			for _, names := range slices.Concat(slices.Collect(maps.Values(got)), slices.Collect(maps.Values(want))) {
				slices.Sort(names)
			}
			expectSame(t, "reminders", got, want)
			expectSame(t, "tallies", c.rows("tallies"), tallies)
			expectSame(t, "rejected", c.sentByKey(p.Rejected()), map[string][]string{})
		})
	}
}

// gathered is a sum, done so that it shows a state that is shared or merged twice.
func gathered(merge func(a, b []int) []int) aggregator.Step {
	return aggregator.Aggregate[tap, []int, int]{
		Name:  "custom",
		Add:   func(r aggregator.Record[tap]) ([]int, error) { return []int{r.Value.N}, nil },
		Merge: merge,
		Result: func(all []int) (sum int) {
			for i := range all {
				sum, all[i] = sum+all[i], -1
			}
			return sum
		},
	}
}

func appendAndSpoil(a, b []int) []int {
	a = append(a, b...)
	clear(b)
	return a
}

func TestCustomAggregateAgreesWithBuiltIn(t *testing.T) {
	b := aggregator.New("test")
	b.Stream("taps").Topic("taps").Grace("1s")
	table := func(name string) *aggregator.Node { return b.Table(name).From("taps").GroupBy("card") }
	for _, n := range []*aggregator.Node{
		table("plain"), table("everywhere").Global(), table("tumbling").Tumbling("2s"), table("hopping").Hopping("3s", "1s"),
		table("sliding").Sliding("1s"), table("session").Session("800ms"), b.Stream("recent").From("taps").Over("3s").By("card"),
	} {
		n.Apply(gathered(appendAndSpoil)).Aggregate("builtin", "sum(n)")
	}
	b.Table("over").From("recent").Key("card", "$time", "n")
	p := built(t, b)

	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		topics, _ := taps(rng)
		c := newCluster(t, p, 1+rng.IntN(7), oneOf(rng, 1, 2000, 0), topics)
		c.resizes = rng.IntN(3)
		c.simulate(rng, true)
		for _, name := range []string{"plain", "everywhere", "tumbling", "hopping", "sliding", "session", "over"} {
			total := 0
			for key, text := range c.rows(name) {
				var row struct{ Custom, Builtin *int }
				c.must(json.Unmarshal([]byte(text), &row))
				expectSame(t, name+" "+key, row.Custom, row.Builtin)
				if row.Custom != nil {
					total += *row.Custom
				}
			}
			if total == 0 {
				t.Errorf("%s has no sums", name)
			}
		}
	})
}

// Where no record is to blame, the partition stops, and a mended program finds all that was there.
func TestAFailureWithNoRecordLosesNothing(t *testing.T) {
	type count struct{ N int }
	timed := func(fire func()) aggregator.Step {
		return aggregator.Processor[tap, count]{
			Name: "timed",
			OnRecord: func(c *aggregator.Context[count], r aggregator.Record[tap]) error {
				c.State.N += r.Value.N
				c.SetTimer("double", r.Time.Add(time.Second))
				return nil
			},
			OnTimer: func(c *aggregator.Context[count], _ aggregator.Timer) error {
				c.State.N *= 2
				fire()
				return nil
			},
		}
	}
	retyped := aggregator.Processor[tap, string]{Name: "timed", OnRecord: func(*aggregator.Context[string], aggregator.Record[tap]) error { return nil }}
	noResult := gathered(appendAndSpoil).(aggregator.Aggregate[tap, []int, int])
	noResult.Result = func(all []int) int { return all[99] }

	for name, test := range map[string]struct {
		broken, mended aggregator.Step
		message, row   string
	}{
		"merge":  {gathered(func(_, _ []int) []int { panic("oops") }), gathered(appendAndSpoil), "aggregate custom: panic: oops, in ", `{"custom":7}`},
		"result": {noResult, gathered(appendAndSpoil), "aggregate custom: panic: runtime error: index out of range", `{"custom":7}`},
		"timer":  {timed(func() { panic("oops") }), timed(func() {}), `the timer "double" of the key "all"`, `{"N":14}`},
		"state":  {retyped, timed(func() {}), "the stored state can't be decoded", `{"N":14}`},
	} {
		t.Run(name, func(t *testing.T) {
			planOf := func(step aggregator.Step) *plan.Plan {
				b := aggregator.New("test")
				b.Stream("taps").Topic("taps").Grace("0s").Key(`"all"`)
				b.Table("t").From("taps").Apply(step)
				return built(t, b)
			}
			c := newCluster(t, planOf(test.mended), 1, 0, oracle.Topics{"taps": {{{Timestamp: oracle.Start, Value: []byte(`{"n":3}`)}}}})
			m := c.members[0]
			m.AdvanceTo("taps", oracle.Start-1)
			c.settle()
			m.AdvanceTo("taps", oracle.Start+1)
			c.settle()

			c.topics["taps"][0] = append(c.topics["taps"][0], oracle.Record{Offset: 1, Timestamp: oracle.Start + 5, Value: []byte(`{"n":4}`)})
			c.plan = planOf(test.broken)
			c.restart()
			m.read(m.sources()[0], 1)
			c.end()
			batch, err := m.Freeze(true)
			if _, stops := errors.AsType[*engine.StopError](err); !stops || batch != nil || !strings.Contains(err.Error(), test.message) {
				t.Fatalf("got %v, want a stop with %q", err, test.message)
			}

			c.plan = planOf(test.mended)
			c.restart()
			c.settle()
			c.end()
			c.settle()
			expectSame(t, "rows", c.rows("t"), map[string]string{"all": test.row})
		})
	}
}

func TestAProcessorsStateIsKeptOnlyForTheSameNameAndOrder(t *testing.T) {
	planOf := func(name string, grace ...string) *plan.Plan {
		b := aggregator.New("test")
		n := b.Table("t").Topic("taps").Apply(aggregator.Processor[tap, int]{
			Name: name, OnRecord: func(*aggregator.Context[int], aggregator.Record[tap]) error { return nil },
		})
		for _, g := range grace {
			n.Grace(g)
		}
		return built(t, b)
	}
	c := newCluster(t, planOf("v1", "1s"), 1, 0, oracle.Topics{})
	c.settle()
	for p, fits := range map[*plan.Plan]bool{planOf("v1", "1h"): true, planOf("v2", "1s"): false, planOf("v1"): false} {
		if err := engine.CheckFit(p, c.members[0].store.checkpoint); (err == nil) != fits {
			t.Errorf("%v: got %v", p.Node("t").Shape(), err)
		}
	}
}
