package acceptance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/test/oracle"
)

const billing = `
name: billing
partitions: 3
streams:
  events:
    topic: events
    time: t
    grace: 4s
    idle: 30d
  unique:
    from: events
    dedupe: {by: event, within: 30s}
tables:
  totals:
    from: unique
    group_by: g
    aggregate: {n: count(), total: sum(v)}
    to: totals
  minutes:
    from: unique
    group_by: ref
    window: {tumbling: 1m}
    aggregate: {n: count()}
    emit: final
    to: minutes
`

var billingInput = oracle.Shape{Partitions: 4, Records: 300, Keys: 12}

// roll replaces each instance by one with the present file.
func (c *Cluster) roll(members []*Member) {
	for i, old := range members {
		members[i] = c.Start()
		old.Stop()
	}
}

func (c *Cluster) preview(m *Member) map[string]preview.Step {
	c.t.Helper()
	steps, err := c.tryPreview(m)
	c.check(err)
	return steps
}

func (c *Cluster) tryPreview(m *Member) (map[string]preview.Step, error) {
	response, err := http.Post(m.URL+"/pipeline/plan", "application/json", strings.NewReader(c.Plan().Text()))
	c.check(err)
	defer response.Body.Close()
	var answer struct {
		Nodes  []preview.Step
		Detail string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s: %s", response.Status, answer.Detail), err)
	}
	steps := map[string]preview.Step{}
	for _, step := range answer.Nodes {
		steps[step.Node] = step
	}
	return steps, nil
}

func (c *Cluster) expectActions(m *Member, want ...string) map[string]preview.Step {
	c.t.Helper()
	steps := c.preview(m)
	var got []string
	for _, step := range steps {
		if step.Action != "keep" {
			got = append(got, fmt.Sprint(step.Action, " ", step.Node))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		c.t.Fatalf("the plan is %q, want %q", got, want)
	}
	return steps
}

func TestEditsInRollingDeploys(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, billing)
	in := c.Generate(1, billingInput)
	members := []*Member{c.Start(), c.Start()}
	in.Produce(0.3)
	c.ExpectExactlyOnce(members[0])

	second := strings.NewReplacer("group_by: g\n", "group_by: [g, ok]\n    revision: 2\n", "  minutes:\n", "  per_minute:\n    was: minutes\n").Replace(billing) + `
  history:
    from: unique
    backfill: true
    group_by: id
    window: {session: 15s}
    aggregate: {n: count()}
    emit: final
    to: history
  busiest:
    from: per_minute
    aggregate: {most: max(n), windows: count()}
`
	c.Edit(second)
	steps := c.expectActions(members[1], "backfill busiest", "backfill history", "rebuild totals", "rename per_minute")
	if *steps["history"].Records == 0 || *steps["busiest"].Records != int64(len(members[0].Rows("minutes"))) {
		t.Errorf("the records to read are %+v", steps)
	}
	in.Produce(0.3)
	c.roll(members)
	in.Produce(0.3)
	c.expectOutputs(members[0])
	c.expectActions(members[0])

	// The name of a dropped table is free in the same edit.
	third := strings.Replace(second, "  history:\n    from: unique\n    backfill: true\n    group_by: id", "  history:\n    from: events\n    backfill: true\n    group_by: g", 1)
	c.Edit("dropped: [history]" + strings.Replace(third, "to: history", "to: history2", 1))
	c.roll(members)
	members[1].Kill()
	in.Produce(1)
	c.expectOutputs(members[0])
	members[0].Stop()
	c.expectOutputs(c.Start())
}

// expectOutputs compares the tables and their outputs. Which version of a node has rejected a record is open.
func (c *Cluster) expectOutputs(m *Member) {
	c.t.Helper()
	want := c.ExpectTables(m)
	for _, n := range c.Plan().Nodes {
		if n.To == nil {
			continue
		}
		var sent []oracle.Record
		for _, r := range c.ConsumeAll(n.To.Topic) {
			sent = append(sent, oracleRecord(r))
		}
		c.report(want.CheckOutput(n.Name, sent))
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, billing)
	c.Generate(2, billingInput).Produce(1)
	m := c.Start()
	m.Settle()
	refuses := func(node, fix, message string) {
		t.Helper()
		if step := c.preview(m)[node]; step.Action != "refuse" || step.Fix != fix {
			t.Errorf("the plan has %+v, want the fix %q", step, fix)
		}
		if _, err := c.TryStart(); err == nil || !strings.Contains(err.Error(), fix) || !strings.Contains(err.Error(), message) {
			t.Errorf("the start gives %v, want %q and %q", err, fix, message)
		}
	}
	c.Edit(strings.Replace(billing, "group_by: g", "group_by: id", 1))
	refuses("totals", "revision: 2", "the key of totals was `g`")
	c.Edit(strings.Replace(billing, "  minutes:", "  hours:", 1))
	refuses("minutes", "dropped: [minutes]", "was: minutes")

	var expired kadm.Offsets
	expired.AddOffset(c.Topic("events"), 2, 40, -1)
	c.check(must(c.Admin().DeleteRecords(t.Context(), expired)).Error())
	c.Edit(strings.Replace(billing, "group_by: g", "group_by: id\n    revision: 2", 1))
	refuses("totals", "--accept-data-loss", "offsets 0 to 39 of partition 2")

	c.Config.AcceptDataLoss = true
	next := c.Start()
	m.Stop()
	next.Settle()
	var status struct {
		Nodes []struct {
			Name          string
			CompleteSince *string `json:"complete_since"`
		}
	}
	c.check(GetJSON(next.URL+"/status", &status))
	for _, n := range status.Nodes {
		if (n.CompleteSince != nil) != (n.Name == "totals") {
			t.Errorf("%s is complete since %v", n.Name, n.CompleteSince)
		}
	}
}
