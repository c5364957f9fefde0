package engine

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A ChangeError says that the stored state is incompatible with the pipeline.
type ChangeError = edit.Error

// adopt carries the saved state over to a plan that may have been edited.
func (s *saved) adopt(r edit.Request) (*edit.Layout, error) {
	layout, err := s.Apply(r)
	if err != nil {
		return nil, err
	}
	s.beginHandovers(layout)
	for id := range s.Nodes {
		if s.Ledger.Nodes[id] == nil {
			delete(s.Nodes, id)
		}
	}
	for id, entry := range s.Ledger.Nodes {
		if s.Nodes[id] == nil {
			s.Nodes[id] = &savedNode{Entry: *entry, Progress: op.Unknown, Watermarks: map[string]*int64{}}
		}
	}
	s.index()
	if !s.Plain() {
		s.Version = max(s.Version, op.EditVersion)
	}
	return layout, nil
}

// index points the ledger at the nodes' entries.
func (s *saved) index() {
	s.Ledger.Nodes = map[string]*edit.Entry{}
	for id, n := range s.Nodes {
		s.Ledger.Nodes[id], n.Topics = &n.Entry, nil
		if n.Clocks != nil {
			n.Topics = []string{n.Clocks.Topic}
		}
	}
}

// Serve returns what queries see of the state behind a checkpoint, under a plan and
// the former one, which may be nil. Its nodes have their stored identities. The error
// is a [*ChangeError] if the state can't continue under the plan.
func Serve(former, p *plan.Plan, c state.Checkpoint) (*plan.Plan, error) {
	summary, err := SummaryOf(former, p, c)
	if err != nil {
		return nil, err
	}
	return summary.Serve(former, p)
}

// SummaryOf returns all that Serve needs to know of a checkpoint.
func SummaryOf(former, p *plan.Plan, c state.Checkpoint) (edit.Summary, error) {
	ledger, err := ledgerUnder(former, p, c)
	if err != nil {
		return "", err
	}
	return ledger.Summary(), nil
}

func ledgerUnder(former, p *plan.Plan, c state.Checkpoint) (*edit.Ledger, error) {
	ledger, err := LedgerOf(c)
	if err == nil {
		_, err = ledger.Apply(edit.Request{Former: former, Next: p})
	}
	return ledger, err
}

// Edits reports whether opening a checkpoint under p changes its nodes, or fails.
func Edits(former, p *plan.Plan, c state.Checkpoint) bool {
	after, err := ledgerUnder(former, p, c)
	if err != nil {
		return true
	}
	before, _ := LedgerOf(c) // It has just been read.
	return before.Spelt() != after.Spelt()
}

// Alike reports whether several checkpoints have the same nodes once they are opened under p.
func Alike(former, p *plan.Plan, checkpoints []state.Checkpoint) (bool, error) {
	found := map[edit.Summary]bool{}
	for _, c := range checkpoints {
		ledger, err := ledgerUnder(former, p, c)
		if err != nil {
			return false, err
		}
		found[ledger.Spelt()] = true
	}
	return len(found) <= 1, nil
}

// CheckFit returns a [*ChangeError] if the state behind a checkpoint can't
// continue under the plan.
func CheckFit(p *plan.Plan, c state.Checkpoint) error {
	_, err := Serve(nil, p, c)
	return err
}

// LedgerOf returns what a checkpoint says of its nodes.
func LedgerOf(c state.Checkpoint) (*edit.Ledger, error) {
	s, err := decodeSaved(c.Engine)
	if err != nil {
		return nil, err
	}
	return &s.Ledger, nil
}

// Pending reports whether a checkpoint is from the middle of an edit.
func Pending(c state.Checkpoint) bool {
	var ledger edit.Ledger
	return json.Unmarshal(c.Engine, &ledger) == nil && ledger.Edit != nil
}

// Served returns what queries see of the engine's plan.
func (e *Engine) Served() *plan.Plan { return e.shadow.Served }

// BuiltFrom returns the table that needs the earliest offset of a feed's partition to be
// rebuilt, and that offset. Live is how far the pipeline has read the topic.
func (e *Engine) BuiltFrom(feed string, partition int32, live state.Position) (table string, first int64, ok bool) {
	topic, _, _ := strings.Cut(feed, edit.FeedMark)
	for _, n := range e.nodes {
		if n.part == nil || n.part.Change == nil || n.part.Derived || !slices.ContainsFunc(e.sourcesOf(feed), func(s *source) bool { return n.counts(s.n) }) {
			continue
		}
		if from, needs := e.saved.BuiltFrom(n.part.Change, topic, partition, live); needs && (!ok || from < first) {
			table, first, ok = n.Name, from, true
		}
	}
	return table, first, ok
}

// counts reports whether the records of another node reach n.
func (n *node) counts(other *node) bool {
	return n == other || n.NeedsHistory() && n.with.counts(other) ||
		slices.ContainsFunc(n.parents, func(parent *node) bool { return parent.counts(other) })
}
