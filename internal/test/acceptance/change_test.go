package acceptance

import (
	"strings"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

const firstVersion = `
name: bank
tables:
  totals:
    topic: payments
    group_by: account
    aggregate:
      cents: sum(cents)
`

func TestAPipelineChangesAndIsReset(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, firstVersion)
	c.CreateTopic(c.Topic("payments"), 3)
	pay := func(record string) { c.Produce(c.Topic("payments"), testenv.Record("", record)) }
	expect := func(m *Member, want string) {
		t.Helper()
		if got := m.Get("/stores/totals/key/ann?fresh=true", "*/*"); !strings.Contains(got, want) {
			t.Fatalf("got %s; want %s", got, want)
		}
	}
	old := c.Start()
	pay(`{"account":"ann","cents":5}`)
	expect(old, `"cents":5}`)

	// A new filter and aggregate wait for the old plan to go, and keep its sums.
	c.Text += "      n: count()\n    where: cents > 0\n"
	edited := c.Start()
	pay(`{"account":"ann","cents":-1}`)
	expect(old, `"cents":4}`)
	old.Stop()
	edited.Settle()
	expect(edited, `"cents":4,"n":0}`)
	pay(`{"account":"ann","cents":-2}`)
	pay(`{"account":"ann","cents":3}`)
	expect(edited, `"cents":7,"n":1}`)
	if stores := edited.Get("/stores", "*/*"); !strings.Contains(stores, `"aggregates_since":{"n":`) {
		t.Errorf("/stores doesn't say since when n counts: %s", stores)
	}

	job := reset.Job{Plan: must(plan.Parse("bank.yaml", []byte(c.Text), nil)), Kafka: c.Client(), Out: t.Output()}
	if err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "is running") {
		t.Fatalf("resetting a running pipeline gave %v", err)
	}

	// Another function doesn't fit the stored rows, and is refused while the old one runs on.
	c.Text = strings.Replace(c.Text, "sum(cents)", "max(cents)", 1)
	config := c.Config
	config.Advertise = "http://localhost:1"
	_, err := aggregator.Start(t.Context(), must(aggregator.Parse("bank.yaml", []byte(c.Text))), config)
	if err == nil || !strings.Contains(err.Error(), "aggregate cents of totals") || !strings.Contains(err.Error(), "edge reset") {
		t.Fatalf("an unfit pipeline gave %v", err)
	}
	expect(edited, `"cents":7,"n":1}`)
	edited.Stop()

	clustertest.Eventually(t, "the group is empty, and the question is asked", func() bool {
		job.Answers = strings.NewReader("no\n")
		return strings.Contains(job.Run(t.Context()).Error(), "nothing was deleted")
	})
	job.Answers = strings.NewReader("yes\n")
	if err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(c.Start(), `"cents":5,"n":2}`)
}
