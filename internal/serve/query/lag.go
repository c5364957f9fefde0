package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
)

const (
	// LagInterval is how often an instance should call [Cluster.AskLag].
	LagInterval = 250 * time.Millisecond
	lagTimeout  = time.Second
	// lagLife is how long an owner's figure counts as current.
	lagLife = 3 * time.Second
	// lagReuse spares the key queries of a busy instance a look at each local partition.
	lagReuse = 20 * time.Millisecond
)

// Lag is how far the whole pipeline is behind its topics.
type Lag struct {
	// Records counts the source records, repartitioned or not, that are yet to be committed.
	Records int64
	// Missing counts the partitions that have no running owner, or none that has
	// reported lately. Their last known figure is in Records, which may be too low.
	Missing int

	summed time.Time
}

// lags is what an instance has heard from the owners.
type lags struct {
	sum atomic.Pointer[Lag]

	mu    sync.Mutex
	heard map[int32]heardLag
}

type heardLag struct {
	records int64
	at      time.Time
}

// Lag asks no other instance: it adds what they last said to the local partitions' own.
func (c *Cluster) Lag() Lag {
	if sum := c.lags.sum.Load(); sum != nil && time.Since(sum.summed) < lagReuse {
		return *sum
	}
	return c.hear(time.Now(), c.localLags())
}

// AskLag has the other owners report, and waits for none for long.
func (c *Cluster) AskLag(ctx context.Context) Lag {
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(c.local.Table().Owners))) {
		if owner != "" && owner != c.local.URL() {
			asking.Go(func() { c.hear(time.Now(), c.lagsAt(ctx, owner)) })
		}
	}
	asking.Wait()
	return c.hear(time.Now(), c.localLags())
}

func (c *Cluster) localLags() map[int32]int64 {
	running := map[int32]int64{}
	for _, s := range c.local.Status() {
		if s.State == partition.Running {
			running[s.Partition] = s.ShownLag()
		}
	}
	return running
}

// lagsAt returns nothing for a peer that doesn't answer, whose partitions then go missing.
func (c *Cluster) lagsAt(ctx context.Context, peer string) map[int32]int64 {
	running := map[int32]int64{}
	answer, err := c.call(ctx, peer, callLag, nil)
	if err == nil && json.Unmarshal(answer, &running) == nil {
		return running
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	copies, _ := c.copiesAt(ctx, peer) // An older release tells it only with all else.
	for _, held := range copies {
		if held.State == partition.Running && held.Lag != nil {
			running[held.Partition] = *held.Lag
		}
	}
	return running
}

// hear notes figures that were asked for at the given time, and returns the new sum.
func (c *Cluster) hear(asked time.Time, running map[int32]int64) Lag {
	l := c.lags
	l.mu.Lock()
	defer l.mu.Unlock()
	sum := Lag{summed: time.Now()}
	for p := range c.local.Partitions() {
		if records, ok := running[p]; ok && !asked.Before(l.heard[p].at) {
			l.heard[p] = heardLag{records, asked}
		}
		sum.Records += l.heard[p].records
		if sum.summed.Sub(l.heard[p].at) > lagLife {
			sum.Missing++
		}
	}
	l.sum.Store(&sum)
	return sum
}
