// Package preview says what an edited pipeline would do with the stored state, and
// whether the sources still hold what that takes. It changes nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step is what would become of one node. Its JSON is that of `edge plan`.
type Step struct {
	Node   string      `json:"node"`
	Action edit.Action `json:"action"`
	Reason string      `json:"reason"`
	// Records is about how many records and rows it would read. That is not known while a change needs a line in the file.
	Records  *int64   `json:"records"`
	Warnings []string `json:"warnings"`
	// Fix is the line, or the flag, that would make a refused change acceptable.
	Fix string `json:"fix,omitempty"`
}

// Request is an edit to look at.
type Request struct {
	// Former is the plan that the state was computed by, or nil if that isn't known.
	// Runnable says that it can go on running beside the next one's shadow.
	Former, Next *plan.Plan
	Runnable     bool
	// Checkpoints holds the latest of each partition, as far as they were found.
	Checkpoints []state.Checkpoint
	AcceptLoss  bool
}

// AcceptLoss is the Fix of a rebuild whose history is gone.
const AcceptLoss = "--accept-data-loss"

// Of returns a step for each node of the next plan, and for each that it lacks. The
// refusal is what an instance with that plan would stop with.
func Of(ctx context.Context, admin *kadm.Client, r Request) (steps []Step, refusal, err error) {
	if len(r.Checkpoints) == 0 {
		r.Checkpoints = []state.Checkpoint{{}}
	}
	ledgers := make([]*edit.Ledger, len(r.Checkpoints))
	for i, c := range r.Checkpoints {
		if ledgers[i], err = engine.LedgerOf(c); err != nil {
			return nil, nil, err
		}
	}
	preview, refusal := ledgers[0].Compare(r.Former, r.Next)
	holds := preview.Frozen || !r.Runnable
	for _, c := range preview.Changes {
		step := Step{Node: c.Node, Action: c.Action, Reason: c.Reason, Warnings: append([]string{}, c.Warnings...), Fix: c.Fix}
		reading := preview.Reads[c]
		if preview.Reads != nil {
			step.Records = new(int64)
		}
		for _, table := range reading.Tables {
			for _, checkpoint := range r.Checkpoints {
				*step.Records += checkpoint.Rows[table]
			}
		}
		for _, subscription := range slices.Sorted(maps.Keys(reading.Topics)) {
			histories, err := r.histories(ctx, admin, subscription, reading.Topics[subscription])
			if err != nil {
				return nil, nil, err
			}
			for _, h := range histories {
				h.judge(&step, c, r, ledgers)
			}
		}
		if step.Action == edit.Rebuild && holds {
			step.Warnings = append(step.Warnings, "the running pipeline can't be kept running beside it, as it has Go functions or an older edge stored its state: "+
				"its stores answer 503, and no topic is read, until the rebuild is done")
		}
		if step.Fix == AcceptLoss {
			refusal = errors.Join(refusal, fmt.Errorf("cannot rebuild %s: %s. Undo the change, or start with %s to rebuild it from what is left", c.Node, step.Reason, AcceptLoss))
		}
		steps = append(steps, step)
	}
	return append(steps, cancelled(ledgers[0], steps)...), refusal, nil
}

// cancelled has a step for each node that is being backfilled, and that the steps leave out.
func cancelled(l *edit.Ledger, steps []Step) (more []Step) {
	if l.Edit == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(l.Edit.Stores)) {
		if l.Edit.Stores[name].Filling && !slices.ContainsFunc(steps, func(s Step) bool { return s.Node == name }) {
			more = append(more, Step{Node: name, Action: edit.Drop, Reason: "the edit that adds it is cancelled", Records: new(int64), Warnings: []string{}})
		}
	}
	return more
}

// history is what a topic still holds.
type history struct {
	topic            string
	start            edit.Start
	first, from, end kadm.ListedOffsets
	compacted        bool
}

// histories has one for a topic, or for each that a pattern matches. Those that
// were read and then deleted hold nothing, from where they were left.
func (r Request) histories(ctx context.Context, admin *kadm.Client, subscription string, start edit.Start) (all []history, err error) {
	if !plan.IsPattern(subscription) {
		h, err := historyOf(ctx, admin, subscription, start)
		return []history{h}, err
	}
	existing, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka about topics: %w", err)
	}
	for _, topic := range existing.Names() {
		if !r.Next.Covers(subscription, topic) {
			continue
		}
		switch h, err := historyOf(ctx, admin, topic, start); {
		case errors.Is(err, kerr.UnknownTopicOrPartition): // deleted just now
			delete(existing, topic)
		case err != nil:
			return nil, err
		default:
			all = append(all, h)
		}
	}
	deleted := kadm.ListedOffsets{}
	for _, checkpoint := range r.Checkpoints {
		for topic, at := range partition.AllPositions(checkpoint) {
			if existing.Has(topic) || !r.Next.Covers(subscription, topic) {
				continue
			}
			if deleted[topic] == nil {
				deleted[topic] = map[int32]kadm.ListedOffset{}
				all = append(all, history{topic: topic, start: start, first: deleted, end: deleted})
			}
			for p, next := range at.Next {
				deleted[topic][p] = kadm.ListedOffset{Offset: next}
			}
		}
	}
	return all, nil
}

func historyOf(ctx context.Context, admin *kadm.Client, topic string, start edit.Start) (h history, err error) {
	h = history{topic: topic, start: start}
	if h.first, err = admin.ListStartOffsets(ctx, topic); err == nil {
		h.end, err = admin.ListEndOffsets(ctx, topic)
	}
	if err == nil && start.From == edit.AtTime {
		h.from, err = admin.ListOffsetsAfterMilli(ctx, max(start.Time, 0), topic)
	}
	if err = errors.Join(err, h.first.Error(), h.end.Error()); err != nil {
		return h, fmt.Errorf("ask Kafka for the offsets of topic %q: %w", topic, err)
	}
	// Sources need no right to DescribeConfigs, so without it nothing is known.
	configs, _ := admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range configs {
		h.compacted = slices.ContainsFunc(resource.Configs, func(c kadm.Config) bool {
			return c.Key == "cleanup.policy" && strings.Contains(c.MaybeValue(), "compact")
		})
	}
	return h, nil
}

// judge adds what the topic means for a node that is computed from it.
func (h history) judge(step *Step, c *edit.Change, r Request, ledgers []*edit.Ledger) {
	var missing []string
	var trimmed, counted bool
	for _, p := range slices.Sorted(maps.Keys(h.first[h.topic])) {
		first := h.first[h.topic][p].Offset
		from := max(first, h.from[h.topic][p].Offset)
		trimmed = trimmed || first > 0 && from == first
		for i, checkpoint := range r.Checkpoints {
			at := partition.AllPositions(checkpoint)[h.topic]
			if h.start.From == edit.First {
				from = max(from, at.First[p])
			}
			needed, ok := ledgers[i].BuiltFrom(c, h.topic, p, at)
			counted = counted || ok
			if ok && needed < first {
				missing = append(missing, fmt.Sprintf("offsets %d to %d of partition %d", needed, first-1, p))
			}
		}
		*step.Records += h.end[h.topic][p].Offset - from
	}
	var loss string
	switch lossy := h.compacted && countsEach(r.Next, h.topic); {
	case missing != nil:
		loss = fmt.Sprintf("it was built from %s of topic %q, which have been deleted", strings.Join(missing, ", "), h.topic)
	case lossy && counted:
		loss = fmt.Sprintf("topic %q is compacted, so it may no longer hold each record that was counted", h.topic)
	case lossy:
		step.Warnings = append(step.Warnings, fmt.Sprintf("topic %q is compacted, so its history may lack a key's earlier records", h.topic))
	case trimmed && c.Action == edit.Backfill && h.start.From == edit.AtTime:
		step.Warnings = append(step.Warnings, fmt.Sprintf("topic %q may not reach back to %s", h.topic, eventtime.Format(h.start.Time)))
	case trimmed && c.Action == edit.Backfill:
		step.Warnings = append(step.Warnings, fmt.Sprintf("the oldest records of topic %q have been deleted: `edge status` will say since when it is complete", h.topic))
	}
	switch {
	case loss == "":
	case r.AcceptLoss:
		step.Warnings = append(step.Warnings, loss)
	case step.Action == edit.Refuse:
		step.Reason += "; " + loss
	default:
		step.Action, step.Reason, step.Fix = edit.Refuse, loss, AcceptLoss
	}
}

// countsEach reports whether the plan reads a topic as records, and not just for each key's latest.
func countsEach(p *plan.Plan, topic string) bool {
	return slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool { return n.Source != nil && n.Source.Reads(topic) && !n.TakesRows() })
}
