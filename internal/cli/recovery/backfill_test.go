package recovery

import (
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
)

func TestARebuildGoesOnFromACutInItsMiddle(t *testing.T) {
	r := newBank(t)
	r.Edit(strings.Replace(bank, "sum(cents)", "sum(cents * 2)", 1) + "    revision: 2\n")
	awaitCents := func(m *acceptance.Member, want int) {
		clustertest.Eventually(t, "the table is rebuilt", func() bool {
			var row struct{ Value struct{ Cents int } }
			return acceptance.GetJSON(m.URL+"/stores/totals/key/ann", &row) == nil && row.Value.Cents == want
		})
	}
	m := r.Start()
	awaitCents(m, 12)
	// The cut that is held just before the old rows go has the rebuild's own offsets.
	var middle snapshot.Cut
	clustertest.Eventually(t, "that cut is stored", func() bool {
		cuts, _, err := r.Snapshots().Cuts(t.Context(), r.Plan().Name)
		r.check(err)
		i := slices.IndexFunc(cuts, func(c snapshot.Cut) bool { return c.HeldBefore == "rebuild" && len(c.Topics) > 2 })
		if i >= 0 {
			middle = cuts[i]
		}
		return i >= 0
	})
	m.Stop()

	r.LoseKafka()
	r.CreateTopic(r.Topic("payments"), 2)
	r.pay(1, 2, 10)
	r.refuses(r.job().Recover(t.Context(), middle.Time, Choice{word: earliest}), "during a backfill")
	r.check(r.job().Recover(t.Context(), middle.Time, Choice{word: sameOffsets}))
	r.refuses(r.job().Resize(t.Context(), 3), "under way")
	m = r.Start()
	awaitCents(m, 52)
	m.Stop()

	r.check(r.job().Resize(t.Context(), 3))
	r.pay(100)
	r.expectCents(226)
}
