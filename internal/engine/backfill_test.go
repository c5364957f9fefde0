package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
	"github.com/edge/edge/state"
)

// edited returns p with a change to each node's description. A node for which change returns false is left out.
func edited(t *testing.T, p *plan.Plan, dropped []string, change func(*plan.NodeSpec) bool) *plan.Plan {
	t.Helper()
	spec := p.Spec()
	spec.Dropped = dropped
	for _, nodes := range []*[]plan.NodeSpec{&spec.Streams, &spec.Tables} {
		var kept []plan.NodeSpec
		for _, n := range *nodes {
			if change(&n) {
				kept = append(kept, n)
			}
		}
		*nodes = kept
	}
	out, err := plan.Compile(&spec)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// withReaders returns some nodes of p, and all that read them.
func withReaders(p *plan.Plan, rng *rand.Rand) map[string]bool {
	chosen := map[string]bool{oneOf(rng, p.Nodes...).Name: true, oneOf(rng, p.Nodes...).Name: true}
	for _, n := range p.Nodes {
		chosen[n.Name] = chosen[n.Name] || slices.ContainsFunc(n.Inputs(), func(in *plan.Node) bool { return chosen[in.Name] })
	}
	return chosen
}

// roam takes some random steps, with crashes, and the switches that partition 0 asks for.
func (c *cluster) roam(rng *rand.Rand, steps int) {
	c.wander(rng, false, func(step int) bool {
		if step%25 == 0 {
			c.switchIfWanted()
		}
		return step < steps
	})
}

// TestEditsAgainstOracle brings each pipeline of testdata about by edits. Its tables,
// and all that it sends, must be those of one that had been there from the start.
func TestEditsAgainstOracle(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no pipelines in testdata: ", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		whole := parse(t, string(text))
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			// Each of these computes a pipeline several times over.
			someSeeds(t, (*seeds+2)/3, func(t *testing.T, rng *rand.Rand) { editAtRandom(t, whole, rng) })
		})
	}
}

func editAtRandom(t *testing.T, whole *plan.Plan, rng *rand.Rand) {
	c := generated(t, whole, rng)
	added := withReaders(whole, rng)
	if !slices.ContainsFunc(whole.Nodes, func(n *plan.Node) bool { return !added[n.Name] }) {
		clear(added)
	}
	c = newCluster(t, edited(t, whole, nil, func(n *plan.NodeSpec) bool { return !added[n.Name] }), len(c.members), c.memory, c.topics)
	c.round()
	revisions := map[string]int{}
	next := func() *plan.Plan {
		return edited(t, whole, nil, func(n *plan.NodeSpec) bool {
			n.Revision = revisions[n.Name]
			if added[n.Name] {
				n.Backfill = "true"
			}
			return true
		})
	}
	for edits := 0; edits < 3; edits++ {
		c.roam(rng, rng.IntN(150))
		for c.members[0].Pending() {
			c.roam(rng, 100)
		}
		c.round() // a switch is committed under the plan that it was made for
		c.round() // Each member commits the last switch.
		c.wander(rng, false, func(step int) bool { return step < 30 })
		before := c.plan
		if edits > 0 {
			revisions[oneOf(rng, whole.Nodes...).Name] = edits + 1
		}
		how := rng.IntN(4)
		t.Logf("edit %d, way %d: added %v, revisions %v", edits, how, slices.DeleteFunc(slices.Sorted(maps.Keys(added)), func(n string) bool { return !added[n] }), revisions)
		switch {
		case how == 0: // the former plan can't be run, and records are in flight
			c.former, c.plan = nil, next()
			c.restart()
			m := c.members[0]
			behind := m.store.checkpoint
			m.freeze(false)
			m.commit()
			alike, err := engine.Alike(nil, c.plan, []state.Checkpoint{behind, m.store.checkpoint})
			c.must(err)
			equal(t, "a partition that has opened the edit is like one that will", alike, true)
		case how == 1 && edits > 0: // cancelled, and made again
			c.deploy(next())
			c.wander(rng, false, func(step int) bool { return step < 40 })
			if !slices.ContainsFunc(c.members, func(m *member) bool { return !m.Ready() }) {
				break
			}
			c.deploy(before)
			c.roam(rng, 20)
			fallthrough
		default:
			c.deploy(next())
		}
	}
	c.roam(rng, 100)
	c.settle()
	c.end()
	c.settle()
	want, err := oracle.Run(whole, c.topics, oracle.Options{Now: wallClock, Ended: true})
	c.must(err)
	for _, n := range whole.Nodes {
		if n.Table {
			c.must(want.CheckTable(n.Name, c.rows(n.Name)))
		}
		if n.To != nil {
			c.must(want.CheckOutput(n.Name, c.sent[n.To.Topic]))
		}
	}
	c.checkNothingLeft()
}

// checkNothingLeft checks that only the running nodes have rows.
func (c *cluster) checkNothingLeft() {
	c.t.Helper()
	for _, m := range c.members {
		tables := engine.Tables(m.Served())
		for name := range m.store.checkpoint.Rows {
			if !strings.Contains(fmt.Sprint(tables), "{"+name+" ") {
				c.t.Errorf("partition %d still counts the table %s", m.id, name)
			}
		}
	}
}
