package instance

import (
	"fmt"

	"github.com/edge/edge/internal/plan"
)

// What a partition takes before it holds a row, as measured: its file, each node's
// table and operators, and for a node with a watermark, its progress from every partition.
const (
	partitionOverhead = 1 << 20
	nodeOverhead      = 14 << 10
	edgeOverhead      = 1280
)

// lackOfMemory returns a warning if the held partitions take more than the
// process's whole budget while they are empty, or "". It is no refusal, since
// more instances may be about to join.
func lackOfMemory(budget int, nodes []*plan.Node, held, partitions int) string {
	each := partitionOverhead + len(nodes)*nodeOverhead
	for _, n := range nodes {
		if n.HasGrace {
			each += partitions * edgeOverhead
		}
	}
	if held*each <= budget {
		return ""
	}
	const mib = 1 << 20
	// Go collects garbage without pause from three quarters of the budget on.
	needed := (held*each*3/2 + 64*mib - 1) / (64 * mib) * 64
	return fmt.Sprintf("--memory %dMiB is too little: %d partitions of a pipeline with %d streams and tables need about %dMiB, and may never get to run with less. "+
		"Raise --memory, add instances, or use fewer partitions", budget/mib, held, len(nodes), needed)
}

// checkMemory warns at once of a share that the instance has no room for.
func (i *Instance) checkMemory() {
	// Config.Memory is the half that is for rows.
	if warning := lackOfMemory(2*i.config.Memory, i.config.Plan.Nodes, i.held(), int(i.Partitions())); warning != "" {
		i.config.Log.Warn(warning)
	}
}

// held counts the partitions that are open or about to be.
func (i *Instance) held() (n int) {
	i.mu.RLock()
	defer i.mu.RUnlock()
	for _, s := range i.slots {
		if s.open != nil || s.role != bystander {
			n++
		}
	}
	return n
}

// memoryShare divides the budget among them.
func (i *Instance) memoryShare() int { return i.config.Memory / max(i.held(), 1) }

func (i *Instance) shareMemory() {
	share := i.memoryShare()
	for _, s := range i.view() {
		if s.open != nil {
			s.open.SetMemory(share)
		}
	}
}
