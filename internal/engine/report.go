package engine

import (
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Report is what one partition's checkpoint tells about the pipeline.
type Report struct {
	Nodes []NodeReport // in the plan's order
	// IdleTopics have been idle in all their partitions, and so hold back every
	// watermark that they feed.
	IdleTopics []string
}

// NodeReport is one node's part of a Report.
type NodeReport struct {
	Name   string
	Counts op.Counts
	// Watermark is nil without a grace, or until all that feed the node have a clock.
	Watermark *int64
	HeldBy    *op.SourcePartition
	// Since is when the node began to count, and AggregatesSince when those
	// aggregates did that were added later; both by the wall clock.
	Since           int64
	AggregatesSince map[string]int64
}

// ReportOf reads a checkpoint.
func ReportOf(p *plan.Plan, c state.Checkpoint) (Report, error) {
	s, err := decodeSaved(c.Engine)
	if err != nil {
		return Report{}, err
	}
	s.addNodes(p, 0)
	var report Report
	for _, n := range p.Nodes {
		saved := s.Nodes[n.ID]
		r := NodeReport{Name: n.Name, Counts: saved.Counts, Since: saved.Since, AggregatesSince: saved.AggregatesSince}
		if n.HasGrace {
			watermark := saved.Progress.Watermark(n.Grace)
			for _, part := range []string{"step", "table"} {
				if own := saved.Watermarks[part]; own != nil {
					watermark = *own
				}
			}
			if watermark != op.Never {
				r.Watermark = new(min(watermark, op.LastTimestamp))
			}
			if saved.Progress.HeldBy.Topic != "" {
				r.HeldBy = &saved.Progress.HeldBy
			}
		}
		if saved.Clocks != nil && saved.Clocks.Idle && !slices.Contains(report.IdleTopics, saved.Clocks.Topic) {
			report.IdleTopics = append(report.IdleTopics, saved.Clocks.Topic)
		}
		report.Nodes = append(report.Nodes, r)
	}
	return report, nil
}
