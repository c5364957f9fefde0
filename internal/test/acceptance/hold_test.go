package acceptance

import (
	"slices"
	"testing"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

func TestTheCutBeforeADropIsHeld(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, firstVersion+"  latest:\n    topic: payments\n")
	c.Config.S3.Keep = 1
	c.CreateTopic(c.Topic("payments"), 2)
	pay := func(m *Member) {
		c.Produce(c.Topic("payments"), testenv.Record("ann", `{"account":"ann","cents":5}`))
		m.Settle()
	}
	m := c.Start()
	pay(m)
	m.Stop()

	c.Edit(firstVersion + "dropped: [latest]\n")
	var cuts []snapshot.Cut
	look := func() {
		var err error
		cuts, _, err = c.Snapshots().Cuts(t.Context(), c.Plan().Name)
		c.check(err)
	}
	// The second run finds the key still in the file, which is no further drop.
	for range 2 {
		m = c.Start()
		pay(m)
		clustertest.Eventually(t, "a cut is held", func() bool {
			look()
			return slices.ContainsFunc(cuts, func(c snapshot.Cut) bool { return c.HeldBefore == "drop" })
		})
		m.Stop()
	}
	look()
	if len(cuts) != 2 || cuts[0].HeldBefore != "" || must(plan.FromText(cuts[1].Plan)).Node("latest") == nil {
		t.Errorf("the cuts are %+v; want the newest, and one that has the dropped table", cuts)
	}
}
