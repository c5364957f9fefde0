package partition

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestInboxIsDrainedBeforeAnOlderReleaseGetsIt(t *testing.T) {
	r := newRig(t, 2)
	var olderJoined atomic.Bool
	terms := func() Terms {
		if olderJoined.Load() {
			return Terms{}
		}
		return Terms{Features: []string{FeatureRelays, FeaturePacking}}
	}
	var stall sync.RWMutex
	sender := r.own(0, func(c *Config) { c.Terms = terms })
	leaver := r.own(1, func(c *Config) {
		c.Terms = func() Terms {
			stall.RLock()
			defer stall.RUnlock()
			return terms()
		}
	})
	r.sync(sender, leaver)

	stall.Lock()
	resume := sync.OnceFunc(stall.Unlock)
	defer resume()
	for range 4 { // more than the fetches under way can bring
		r.ProduceTo(r.in, 0, r.events(37)...)
		r.check(sender.Await(r.ctx, r.ends(r.in)))
	}
	end := r.ends(r.plan.Shuffle())[r.plan.Shuffle()][1]
	olderJoined.Store(true)
	term := leaver.resign(roleStandby)
	resume()
	r.check(term.wait(r.ctx))

	// The last offset may be a transaction's marker.
	if read := leaver.Status().Checkpoint.Topics[r.plan.Shuffle()].Next[1]; read < end-1 {
		t.Errorf("the inbox was left at offset %d of %d", read, end)
	}
	r.counted(sender, r.own(1))
}
