package query

import (
	"slices"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/plan"
)

// NodeStatus is a node's progress over all partitions.
type NodeStatus struct {
	Name string `json:"name"`
	// Watermark is the least among the partitions, and nil while any has none.
	Watermark *string                 `json:"watermark"`
	HeldBy    *engine.SourcePartition `json:"held_by,omitempty"`
	// ExpiredUntil is the greatest watermark less `retain`. No window that closes later has lost a row.
	ExpiredUntil string `json:"expired_until,omitempty"`
	engine.Counts
	Skipped  int64 `json:"skipped"`
	Rejected int64 `json:"rejected"`
	History
}

// History says since when a node has been counting in all partitions, and
// since when those of its aggregates have that were added later.
type History struct {
	Since           string            `json:"since,omitempty"`
	AggregatesSince map[string]string `json:"aggregates_since,omitempty"`
	// CompleteSince is the time before which its backfill found no history in the topics.
	CompleteSince string `json:"complete_since,omitempty"`
}

// sumReports combines one report for each partition, nil where it is missing.
func sumReports(p *plan.Plan, reports []*engine.Report) (nodes []NodeStatus, idleTopics []string) {
	for i, n := range p.Nodes {
		parts := make([]engine.NodeReport, len(reports))
		for j, report := range reports {
			if report == nil {
				continue
			}
			// Around a switch, a peer's plan may have other nodes.
			if i < len(report.Nodes) && report.Nodes[i].Name == n.Name {
				parts[j] = report.Nodes[i]
			} else if at := slices.IndexFunc(report.Nodes, func(r engine.NodeReport) bool { return r.Name == n.Name }); at >= 0 {
				parts[j] = report.Nodes[at]
			}
		}
		node := sumNode(n.Name, parts)
		for _, part := range parts {
			if n.HasRetain && part.Watermark != nil {
				node.ExpiredUntil = max(node.ExpiredUntil, eventtime.Format(max(*part.Watermark-n.Retain, eventtime.Min)))
			}
		}
		nodes = append(nodes, node)
	}
	for _, report := range reports {
		if report != nil {
			idleTopics = append(idleTopics, report.IdleTopics...)
		}
	}
	slices.Sort(idleTopics)
	return nodes, slices.Compact(idleTopics)
}

func sumNode(name string, parts []engine.NodeReport) NodeStatus {
	node := NodeStatus{Name: name, History: History{AggregatesSince: map[string]string{}}}
	var slowest engine.NodeReport
	for i, part := range parts {
		node.Add(part.Counts)
		// These texts sort as their times do.
		node.Since = max(node.Since, formatKnown(part.Since))
		node.CompleteSince = max(node.CompleteSince, formatKnown(part.CompleteSince))
		for aggregate, since := range part.AggregatesSince {
			node.AggregatesSince[aggregate] = max(node.AggregatesSince[aggregate], formatKnown(since))
		}
		if i == 0 || behind(part, slowest) {
			slowest = part
		}
	}
	node.HeldBy = slowest.HeldBy
	if slowest.Watermark != nil {
		node.Watermark = new(eventtime.Format(*slowest.Watermark))
	}
	node.Skipped, node.Rejected = node.Counts.Skipped(), node.Counts.Rejected()
	return node
}

// behind reports whether a's watermark is less than b's, where none is least.
// Of two without one, it prefers that which knows why.
func behind(a, b engine.NodeReport) bool {
	if a.Watermark == nil {
		return b.Watermark != nil || b.HeldBy == nil
	}
	return b.Watermark != nil && *a.Watermark < *b.Watermark
}
