package recovery

import (
	"errors"
	"maps"
	"slices"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// adopt readies a recovered partition for the file that the person has given.
//
// A partition runs its stored plan until the cluster switches. After a recovery
// that would process records by the very plan that is being fixed, or look for
// topics that this Kafka doesn't have. So a stored plan that differs is removed,
// unless a backfill is under way, which needs it.
func (r *run) adopt(f *file) error {
	c := &f.checkpoint
	if r.cut.Plan == "" {
		return nil // A pipeline with Go functions has no file. Any with its name and sources stands in.
	}
	stored, err := plan.FromText(r.cut.Plan)
	if err != nil || stored.Fingerprint() == r.Plan.Fingerprint() {
		return err
	}
	if err := engine.CheckFit(r.Plan, *c); err != nil {
		return err
	}
	if engine.Pending(*c) {
		if !slices.Equal(stored.Subscriptions(), r.Plan.Subscriptions()) {
			return errors.New("the cut was taken during a backfill, so the file must read the topics that it read then; or choose another cut with --at")
		}
		return nil
	}
	rows, err := f.Scan(partition.PlansTable, state.First, state.End, pageRows)
	if err != nil {
		return err
	}
	c.Switch, c.Sum, c.Rows = 0, c.Sum-sumOf(partition.PlansTable, rows), maps.Clone(c.Rows)
	delete(c.Rows, partition.PlansTable)
	for i, row := range rows {
		rows[i] = state.Row{ID: row.ID}
	}
	return f.Apply(&state.Batch{Changes: []state.Change{{Table: partition.PlansTable, Rows: rows}}, Checkpoint: *c})
}
