package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
	"github.com/edge/edge/routing"
)

var (
	seeds     = flag.Uint64("seeds", 6, "how many simulations to run of each pipeline")
	firstSeed = flag.Uint64("seed", 0, "the first simulation's seed")
)

func eachSeed(t *testing.T, test func(t *testing.T, rng *rand.Rand)) { someSeeds(t, *seeds, test) }

func someSeeds(t *testing.T, count uint64, test func(t *testing.T, rng *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+count && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// TestAgainstOracle runs each pipeline of testdata on generated input. Neither
// partitions, timing, memory, crashes nor resizes may change a result.
func TestAgainstOracle(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no pipelines in testdata: ", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p, reached := parse(t, string(text)), map[string]bool{}
			eachSeed(t, func(t *testing.T, rng *rand.Rand) {
				c := generated(t, p, rng)
				c.resizes = oneOf(rng, 0, 1, 3)
				want := c.checkAgainstOracle(rng)
				for _, n := range p.Nodes {
					reached[n.Name] = reached[n.Name] || len(want.Tables[n.Name])+len(want.Emitted[n.Name]) > 0
				}
			})
			for name, ok := range reached {
				if !ok && *seeds >= 6 && !t.Failed() {
					t.Errorf("no seed gives %s any result, so it isn't tested", name)
				}
			}
		})
	}
}

// checkAgainstOracle simulates a run, and returns the result that it had to have.
func (c *cluster) checkAgainstOracle(rng *rand.Rand) *oracle.Result {
	ended := rng.IntN(2) == 0
	c.simulate(rng, ended)
	want, err := oracle.Run(c.plan, c.topics, oracle.Options{Now: wallClock, Ended: ended})
	c.must(err)
	c.compare(want)
	c.checkQuiet(ended)
	return want
}

func oneOf[T any](rng *rand.Rand, among ...T) T { return among[rng.IntN(len(among))] }

// generated returns a cluster of a random size, on random input.
func generated(t *testing.T, p *plan.Plan, rng *rand.Rand) *cluster {
	topics, keys, records := oracle.Topics{}, 4+rng.IntN(9), 130
	if rng.IntN(25) == 0 {
		keys, records = oneOf(rng, keys, 400), 1500 // enough for scans of several pages
	}
	for _, topic := range p.Topics() {
		topics[topic] = oracle.Generate(rng.Uint64(), oracle.Shape{Partitions: 1 + rng.IntN(4), Records: 20 + rng.IntN(records), Keys: keys})
	}
	partitions, memory := 1+rng.IntN(7), oneOf(rng, 1, 2000, 20_000, 0)
	t.Logf("%d partitions, memory %d", partitions, memory)
	return newCluster(t, p, partitions, memory, topics)
}

// simulate reads all input in random steps, and then gives the pipeline just
// the rounds that Stages asks for.
func (c *cluster) simulate(rng *rand.Rand, ended bool) {
	for range c.resizes {
		steps := rng.IntN(150)
		c.wander(rng, false, func(step int) bool { return step < steps })
		c.resize(1 + rng.IntN(7))
	}
	c.wander(rng, false, func(int) bool { return !c.allRead() })
	if ended {
		c.end()
	}
	for range 1 + engine.Stages(c.plan) {
		c.round()
	}
}

// wander takes random steps while more holds. With idling, the broker vouches
// now and then for a source partition that has nothing unread.
func (c *cluster) wander(rng *rand.Rand, idling bool, more func(step int) bool) {
	burst, crashes := oneOf(rng, 1, 4, 20, 200), oneOf(rng, 0, 3, 12)
	// A slow member falls far behind, with its sources and its inbox.
	slow := oneOf(rng, append([]*member{nil}, c.members...)...)
	peers := somePeers(rng)
	for step := 0; more(step); step++ {
		if step == 10*patience {
			c.t.Fatal("a source is never read to its end")
		}
		m := oneOf(rng, c.members...)
		if m == slow && rng.IntN(6) > 0 {
			continue
		}
		switch n := rng.IntN(100); {
		case n < 35 && len(m.sources()) > 0:
			source := oneOf(rng, m.sources()...)
			m.read(source, 1+rng.IntN(burst))
			if idling && len(m.unread(source)) == 0 {
				m.CaughtUp(source.Topic, source.Partition, c.now)
			}
		case n < 60:
			c.checkGatesStayOpen(m, func() { m.receive(m.at.inbox + 1 + rng.IntN(20*burst)) })
		case n < 75:
			if rng.IntN(40) == 0 { // the group has changed
				peers = somePeers(rng)
			}
			m.freezeAmong(peers, rng.IntN(8) == 0)
		case n < 92:
			m.commit()
		case n < 98:
			c.now += rng.Int64N(1500)
		case crashes > 0:
			crashes--
			c.must(m.open())
		}
	}
}

// upToDate is a group with no older release in it.
var upToDate = engine.Peers{Relays: true, Packing: true}

func somePeers(rng *rand.Rand) engine.Peers {
	return oneOf(rng, engine.Peers{}, upToDate, upToDate, upToDate)
}

// freezeAmong freezes as an owner does.
func (m *member) freezeAmong(peers engine.Peers, eager bool) {
	if m.flight != nil {
		return
	}
	m.SetPeers(peers)
	if !eager {
		m.Linger()
	}
	m.freeze(eager)
}

func (c *cluster) checkGatesStayOpen(m *member, step func()) {
	open := slices.DeleteFunc(c.plan.Topics(), m.Waiting)
	step()
	if slices.ContainsFunc(open, m.Waiting) {
		c.t.Fatalf("partition %d waits again for a table that had loaded", m.id)
	}
}

// rows returns a whole table, and checks that each row is where it belongs.
func (c *cluster) rows(table string) map[string]string {
	n, all := c.plan.Node(table), map[string]string{}
	for _, m := range c.members {
		rows := m.rowsOf(n)
		if n.Global && m.id > 0 && !maps.Equal(rows, all) {
			c.t.Errorf("the copies of %s differ:\n%v\n%v", table, all, rows)
		}
		for _, row := range m.store.table(m.Served().Node(n.Name).ID).Items() {
			if owner := routing.PartitionOf(row.Key, int32(len(c.members))); owner != m.id && !n.Global {
				c.t.Errorf("%s: partition %d holds %q, which belongs to %d", table, m.id, row.Key, owner)
			}
		}
		maps.Copy(all, rows)
	}
	return all
}

func (c *cluster) compare(want *oracle.Result) {
	check := func(err error) {
		if err != nil {
			c.t.Error(err)
		}
	}
	rejected := int64(0)
	for _, n := range c.plan.Nodes {
		if n.Table {
			check(want.CheckTable(n.Name, c.rows(n.Name)))
		}
		if n.To != nil {
			check(want.CheckOutput(n.Name, c.sent[n.To.Topic]))
		}
		if n.To != nil && n.Table {
			c.checkOncePerCommit(n)
		}
	}
	for _, report := range c.reports() {
		for _, n := range report.Nodes {
			rejected += n.Counts.Rejected()
		}
	}
	check(want.CheckRejected(c.sent[c.plan.Rejected()]))
	if sent := len(c.sent[c.plan.Rejected()]); int64(sent) != rejected {
		c.t.Errorf("%d rejections are counted, and %d sent", rejected, sent)
	}
}

func (c *cluster) checkOncePerCommit(n *plan.Node) {
	last := map[string]int64{}
	for _, r := range c.sent[n.To.Topic] {
		if r.Value != nil && last[string(r.Key)] == r.Offset {
			c.t.Errorf("%s: one commit has two values of %s", n.Name, r.Key)
		}
		last[string(r.Key)] = r.Offset
	}
}

func (c *cluster) reports() (all []engine.Report) {
	for _, m := range c.members {
		report, err := engine.ReportOf(m.Served(), m.store.checkpoint)
		c.must(err)
		all = append(all, report)
	}
	return all
}

func (c *cluster) counts(node string) (sum engine.Counts) {
	for _, report := range c.reports() {
		sum.Add(report.Nodes[c.plan.Node(node).Index].Counts)
	}
	return sum
}

// checkQuiet checks that batches stop, though the wall clock runs on, and that
// once time has ended operators keep nothing but what follows live rows.
func (c *cluster) checkQuiet(ended bool) {
	for round := 0; c.round(); round++ {
		c.now += 1500
		if round > 20 {
			c.t.Fatal("a pipeline with no input keeps committing")
		}
	}
	for _, table := range engineTables(c.plan) {
		name, role, _ := strings.Cut(table.Name, ".")
		n := c.plan.Node(name)
		follows := n.TakesRows() && role != "changed" && role != "expiring" || (role == "starts" || role == "earlier" && n.Group != nil) && !n.HasRetain
		follows = follows || role == "groups" || role == "deleted" // the first is as large as the table, and the second goes by the wall clock
		follows = follows || role == "values" && n.Window().Kind == window.None
		if !ended || !table.Hidden || !n.HasGrace || follows {
			continue
		}
		for _, m := range c.members {
			if left := m.store.table(table.Name).Len(); left > m.keptForEver(n, role) {
				c.t.Errorf("partition %d still has %d rows in %s", m.id, left, table.Name)
			}
		}
	}
}

// keptForEver returns how many rows of a private table may outlast time.
func (m *member) keptForEver(n *plan.Node, role string) int {
	if over := plan.StepOf[*plan.Over](n); over != nil && over.Last < 0 {
		keys := m.store.table(n.ID + ".spans").Len()
		return map[string]int{"spans": keys, "entries": keys * (over.Records + 1)}[role]
	}
	keys := map[string]bool{}
	for _, row := range m.store.table(n.ID + ".versions").Items() {
		keys[op.ByPrefix(row)] = true
	}
	return map[string]int{"versions": len(keys)}[role]
}
