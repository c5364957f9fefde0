package partition

import (
	"context"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/state"
)

// A plan whose text is stored runs until a switch, which no crash leaves half done.
// Any other is replaced as each partition opens, or by a verdict that only its own
// binary can follow. A kill may then leave some partitions with an edit and some
// without, and a third plan must not make different things of the two.

// checkStart is called before the engine first opens under o.edition.
func (o *owner) checkStart(ctx context.Context) error {
	e, plans := o.edition, o.cfg.Plans
	if e.Switch != 0 && plans.Text(e.Plan) != "" {
		return nil
	}
	if cut.Bound(o.checkpoint.Cut) && !engine.Edits(e.Former, e.Plan, o.checkpoint) {
		return nil // the verdict will tell
	}
	plans.checking.Lock()
	defer plans.checking.Unlock()
	if plans.checked == e {
		return nil
	}
	err := o.checkAlike(ctx, e)
	if err == nil {
		plans.checked = e
	}
	return err
}

// checkAlike stops the partition unless all would have the same tables under e.
func (o *owner) checkAlike(ctx context.Context, e Edition) error {
	if o.cfg.Checkpoints == nil {
		return nil
	}
	all, err := o.cfg.Checkpoints(ctx)
	if err != nil {
		return fmt.Errorf("read the other partitions' checkpoints: %w", err)
	}
	if len(all) < int(o.cfg.Partitions) && !slices.ContainsFunc(all, func(c state.Checkpoint) bool { return c.Switch != 0 }) {
		all = append(all, state.Checkpoint{}) // a first run has not reached every partition
	}
	if e.Switch != 0 {
		// Those that have yet to make the switch can make it, as its plan is here.
		all = slices.DeleteFunc(all, func(c state.Checkpoint) bool { return cut.Bound(c.Cut) })
	}
	alike, err := engine.Alike(e.Former, e.Plan, all)
	if err == nil && !alike {
		err = broker.Stopf("the pipeline was stopped in the middle of an edit, which only some partitions have made, and this version would leave them with different tables. " +
			"Start the version that ran last until all partitions run, and then this one; or go back to a backup with `edge recover`, or start over with `edge reset`")
	}
	return err
}
