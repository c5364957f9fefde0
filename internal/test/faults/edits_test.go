//go:build linux

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/plan"
)

var edits = flag.Int("edits", 5, "how many edits TestEdits deploys")

// A draft is a pipeline file that is edited at random.
type draft struct {
	base      string
	revisions map[string]int
	added     map[string]string // tables, by name
	dropped   []string
	renames   int // of the table `groups`
	serial    int
}

// edit makes one change of the given kind, and says which.
func (d *draft) edit(kind int, rng *rand.Rand) string {
	d.serial++
	name := fmt.Sprint("added", d.serial)
	switch kind {
	case 0:
		nodes := []string{"events", "minutes", "quarters", "accounts", "referrals", "counts"}
		name = nodes[rng.IntN(len(nodes))]
		d.revisions[name] = max(d.revisions[name], 1) + 1
		return "rebuild " + name
	case 1:
		d.added[name] = "from: closed, backfill: true, group_by: ref, aggregate: {n: sum(n), windows: count()}"
		return "backfill " + name
	case 2:
		d.added[name] = "from: referrals, group_by: g, aggregate: {n: count(), least: min(id)}"
		return "derive " + name
	case 3:
		d.renames++
		return "rename groups"
	}
	for _, name := range slices.Sorted(maps.Keys(d.added)) {
		delete(d.added, name)
		d.dropped = append(d.dropped, name)
		return "drop " + name
	}
	return "nothing to drop"
}

const editKinds = 5

func (d *draft) text() string {
	text := d.base
	for name, revision := range d.revisions {
		text = strings.Replace(text, "\n  "+name+":\n", fmt.Sprintf("\n  %s:\n    revision: %d\n", name, revision), 1)
	}
	if d.renames > 0 {
		text = strings.Replace(text, "\n  groups:\n", fmt.Sprintf("\n  groups%s:\n    was: groups%s\n", strings.Repeat("_", d.renames), strings.Repeat("_", d.renames-1)), 1)
	}
	for name, table := range d.added {
		text += fmt.Sprintf("  %s: {%s}\n", name, table)
	}
	if len(d.dropped) > 0 {
		text += "dropped: [" + strings.Join(d.dropped, ", ") + "]\n"
	}
	return text
}

// TestEdits deploys random edits under load, and kills a member at a step of each. The
// first has every kind but a drop, and meets the state of the last release.
func TestEdits(t *testing.T) {
	env := realServices(t)
	t.Parallel()
	c, release := newClusterOf(t, env, "testdata/released.yaml"), buildRelease(t)
	base, err := os.ReadFile(c.file)
	c.check(err)
	rng, members := rand.New(rand.NewPCG(*seed, 14)), c.members[:2]
	d := &draft{base: string(base), revisions: map[string]int{}, added: map[string]string{}}
	stopInput := c.feed(*seed, 5*time.Minute)
	for _, m := range members {
		m.binary = release
	}
	c.check(each(members, (*member).start))
	c.check(c.settle())
	stopQueries := c.query()

	steps := []partition.Step{partition.StepDecided, partition.StepMarked, partition.StepProduced, partition.StepCommitted, partition.StepFrozen}
	for i := range *edits {
		made := []string{d.edit((editKinds-i%editKinds)%editKinds, rng), d.edit([]int{0, 1, 2}[rng.IntN(3)], rng)}
		if i == 0 {
			made = append(made, d.edit(1, rng), d.edit(2, rng), d.edit(3, rng))
		}
		step := steps[(i+int(*seed))%len(steps)]
		t.Logf("%s; a kill at the step %s", strings.Join(made, ", "), step)
		c.deploy(members, d.text(), step, rng.IntN(3))
	}
	stopQueries()
	stopInput()
	c.verify()
}

// deploy gives the members a file one by one, kills the first to come to a step after
// some have passed it, and waits until the edit has taken effect.
func (c *cluster) deploy(members []*member, text string, step partition.Step, passes int) {
	file := filepath.Join(c.t.TempDir(), "edited.yaml")
	c.check(os.WriteFile(file, []byte(text), 0o600))
	name := c.plan.Name
	next, err := plan.Parse(file, []byte(text), func(string) (string, bool) { return name, true })
	c.check(err)
	victim := members[0]
	var sprung atomic.Bool
	var arm func(left int)
	arm = func(left int) {
		victim.at(step, func() {
			if left > 0 && step != partition.StepDecided {
				arm(left - 1)
				return
			}
			victim.kill()
			sprung.Store(true)
		})
	}
	for i, m := range members {
		if i == len(members)-1 {
			arm(passes) // The switch begins when the last member with the old file leaves.
		}
		m.stop()
		m.binary, m.pipeline = c.binary, file
		c.check(m.start())
	}
	c.check(c.await("the step "+string(step), sprung.Load))
	c.check(victim.start())
	c.check(c.await("the edit has taken effect", func() bool {
		response, err := c.client.Post(victim.url+"/pipeline/plan", "application/json", strings.NewReader(next.Text()))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var left struct{ Nodes []preview.Step }
		return json.NewDecoder(response.Body).Decode(&left) == nil && len(left.Nodes) > 0 &&
			!slices.ContainsFunc(left.Nodes, func(s preview.Step) bool { return s.Action != edit.Keep })
	}))
	c.check(c.settle())
	c.plan.Nodes = next.Nodes
}
