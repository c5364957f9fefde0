package engine

import (
	"cmp"
	"maps"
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
	Backfills  []Backfill // by name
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
	// CompleteSince is the Kafka timestamp before which its backfill found no history, or 0.
	CompleteSince int64
}

// Backfill is how far a node has been computed, in this partition.
type Backfill struct {
	Node          string
	Rebuild       bool
	Read, Total   int64 // records and rows
	Began         int64 // by the wall clock
	CompleteSince int64
	// Problem is why it can't go on, or "".
	Problem string
}

// backfills lists the nodes that are being computed, and those that wait for them.
func (s *saved) backfills() (all []Backfill) {
	if s.Edit == nil {
		return nil
	}
	computed, longest := map[string]*savedNode{}, &savedNode{Fill: &savedFill{}}
	for _, id := range slices.Sorted(maps.Keys(s.Nodes)) {
		if n := s.Nodes[id]; n.Fill != nil {
			computed[n.Name] = n
			if n.Fill.Total > longest.Fill.Total {
				longest = n
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Edit.Stores)) {
		if n := computed[name]; n != nil {
			all = append(all, Backfill{name, n.Fill.Rebuild, n.Fill.Read, n.Fill.Total, s.Edit.Began, n.CompleteSince, n.Fill.Problem})
		} else if s.Edit.Stores[name].Filling {
			all = append(all, Backfill{Node: name, Read: longest.Fill.Read, Total: longest.Fill.Total, Began: s.Edit.Began})
		}
	}
	return all
}

// ReportOf reads a checkpoint.
func ReportOf(p *plan.Plan, c state.Checkpoint) (Report, error) {
	s, err := decodeSaved(c.Engine)
	if err != nil {
		return Report{}, err
	}
	report := Report{Backfills: s.backfills()}
	for _, n := range p.Nodes {
		saved := cmp.Or(s.Nodes[n.ID], &savedNode{Progress: op.Unknown})
		r := NodeReport{Name: n.Name, Counts: saved.Counts, Since: saved.Since, AggregatesSince: saved.AggregatesSince, CompleteSince: saved.CompleteSince}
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
