package partition

import (
	"slices"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/plan"
)

// holdBefore stores the cut at which the partitions stand, and has it kept for a
// day, if the switch to next costs a table its rows. No commit may be in flight.
func (o *owner) holdBefore(next *plan.Plan, number int64) {
	ledger, err := engine.LedgerOf(o.checkpoint)
	if err != nil || !o.cfg.Terms().StoresCuts() {
		return // A checkpoint that can't be read stops the switch itself.
	}
	former := o.edition.Plan
	if ledger.Edit != nil {
		former = o.edition.Former
	}
	preview, _ := ledger.Compare(former, next) // So does a refusal.
	for _, action := range []edit.Action{edit.Drop, edit.Rebuild} {
		if slices.ContainsFunc(preview.Changes, func(c *edit.Change) bool { return c.Action == action }) {
			o.addToCut(number, string(action))(true)
			return
		}
	}
}
