package safeguard

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

// A bucket that is down must not keep a first run from starting. Such a run is
// noted in the group, on an offset of the changelog, so that the note outlasts
// restarts and goes with that topic. It is judged once the bucket answers.
const uncheckedNote = "edge unchecked"

// MarkUnchecked notes that the changelog was begun after [ErrUnsure].
func MarkUnchecked(ctx context.Context, c broker.Client, p *plan.Plan) error {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: p.Changelog(), At: -1, LeaderEpoch: -1, Metadata: uncheckedNote})
	return note(ctx, c, p, offsets)
}

// Unchecked reports whether [MarkUnchecked] was called for the present changelog.
func Unchecked(ctx context.Context, c broker.Client, p *plan.Plan) (bool, error) {
	found, _, err := noted(ctx, c, p, uncheckedNote)
	return found, err
}

// CheckFirstRun fails with a [broker.StopError] if the bucket has snapshots of
// another changelog than the present one, and with [ErrUnsure] if it doesn't answer.
func CheckFirstRun(ctx context.Context, c broker.Client, p *plan.Plan, snapshots *snapshot.Repository) error {
	changelog, found, err := topics.Find(ctx, c, p.Changelog())
	if !found {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bucketTimeout)
	defer cancel()
	manifests, _, err := snapshots.Partition(p.Name, 0).Inspect(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsure, err)
	}
	if !slices.ContainsFunc(manifests, func(m snapshot.Manifest) bool { return m.ChangelogID != changelog.ID.String() }) {
		return nil
	}
	return broker.Stopf("%q started from nothing while the bucket didn't answer, and the bucket has snapshots of an earlier run, so its tables may be short. "+
		"Go back to that run with `edge recover` (`edge snapshot list` shows the time for --at), or confirm the new start with `edge reset`", p.Name)
}
