package instance

import (
	"fmt"
	"time"

	"github.com/edge/edge/internal/cluster/restore"
)

// fullFor is how long an instance turns down a partition that didn't fit on its
// disk. Trying again is safe: a partition moves only once its new copy is warm.
const fullFor = 10 * time.Minute

// nodeCost is about what a stream or table takes in each partition before it has a row.
const nodeCost = 24 << 10

// checkMemory warns of a pipeline that outgrows the process's budget while it is
// empty. Config.Memory is the half of that which partitions divide.
func (i *Instance) checkMemory(partitions int32) {
	nodes, budget := len(i.config.Plan.Nodes), 2*i.config.Memory
	if need := nodes * int(partitions) * nodeCost; need > budget {
		i.config.Log.Warn(fmt.Sprintf("%d streams and tables on %d partitions need about %d MiB before they hold a row, and --memory is %d MiB: raise it, or run at least %d instances",
			nodes, partitions, need>>20, budget>>20, (need+budget-1)/max(budget, 1)))
	}
}

// noteFailure asks the group to move a partition whose disk is full.
func (i *Instance) noteFailure(s *slot, err error) {
	if !restore.DiskFailed(err) {
		return
	}
	var known bool
	i.update(func() {
		known, s.full = s.full, true
	})
	if known {
		return
	}
	i.config.Log.Warn("the disk has no room for a partition, which moves if another instance has; free some space under --state-dir", "partition", s.number, "error", err)
	i.member.Rejoin()
	go func() {
		select {
		case <-time.After(fullFor):
			i.update(func() { s.full = false })
			i.member.Rejoin()
		case <-i.life.Done():
		}
	}()
}
