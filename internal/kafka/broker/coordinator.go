package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// coordinatorPatience is how long a group may be without its coordinator.
const coordinatorPatience = time.Minute

// AskCoordinator repeats a request about a group while that has no coordinator,
// as on a new cluster, which creates its offsets topic at the first such request.
func AskCoordinator(ctx context.Context, ask func() error) error {
	for tries, deadline := 0, time.Now().Add(coordinatorPatience); ; tries++ {
		err := ask()
		cause := err
		if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
			cause = shards.Errs[0].Err
		}
		away := IsAny(cause, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator)
		if !away || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		Sleep(ctx, Backoff(min(tries, 4)))
	}
}
