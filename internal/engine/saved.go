package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// saved is the engine's part of a checkpoint. Operators work on it in place.
type saved struct {
	Version int                      `json:"version"`
	Nodes   map[string]*savedNode    `json:"nodes"`           // by ID
	Heard   map[string][]op.Progress `json:"heard,omitempty"` // by exchange
	// Serial is the last number given out to tell held records and row versions apart.
	Serial int64 `json:"serial,omitempty"`
	// Former is how many partitions there have been before the present ones, through all resizes.
	Former int32 `json:"former,omitempty"`
	// Frame is set if the batch ended within the frame that is next in the inbox.
	Frame savedFrame `json:"frame,omitzero"`
}

type savedFrame struct {
	Hash     uint64 `json:"hash"`     // another frame comes first only after an accepted loss
	Messages int    `json:"messages"` // that are applied
}

type savedNode struct {
	Shape map[string]string `json:"shape,omitempty"`
	// Since says when the node was added and, for those added later, its aggregates.
	Since           int64            `json:"since"`
	AggregatesSince map[string]int64 `json:"aggregates_since,omitempty"`
	// Retired are aggregates that were removed, and that old rows may still hold.
	Retired []string `json:"retired,omitempty"`

	Counts     op.Counts         `json:"counts"`
	Progress   op.Progress       `json:"progress"` // of its output
	Watermarks map[string]*int64 `json:"watermarks"`
	Clocks     *savedClocks      `json:"clocks,omitempty"`
	Final      *savedFinal       `json:"final,omitempty"`
	Retain     *savedRetain      `json:"retain,omitempty"`
	// Exploded is how far the input had come when the first step, such as `explode`, last had no backlog.
	Exploded *op.Progress `json:"exploded,omitempty"`
}

type savedFinal struct {
	Cursor savedID `json:"cursor"`
	// After is the watermark at which `emit: final` was set. What had closed by
	// then has been emitted as updates.
	After int64 `json:"after"`
}

type savedRetain struct {
	Cursor savedID `json:"cursor"`
}

// savedID is a row's ID in a form that JSON keeps, whatever the key's bytes.
type savedID struct {
	Window int64  `json:"window"`
	Key    []byte `json:"key,omitempty"`
}

func (s *savedID) id() state.ID { return state.ID{Window: s.Window, Key: string(s.Key)} }

func (s *savedID) set(id state.ID) { s.Window, s.Key = id.Window, append(s.Key[:0], id.Key...) }

func newSaved() *saved {
	return &saved{Version: op.FirstVersion, Nodes: map[string]*savedNode{}, Heard: map[string][]op.Progress{}}
}

func decodeSaved(data []byte) (*saved, error) {
	s := newSaved()
	if len(data) == 0 {
		return s, nil
	}
	err := json.Unmarshal(data, s)
	if err == nil && !s.whole() {
		err = wire.ErrDamaged
	}
	switch {
	case s.Version > op.LatestVersion:
		return nil, &op.StopError{Err: fmt.Errorf("the state has format version %d, and this edge reads up to %d: upgrade edge", s.Version, op.LatestVersion)}
	case err != nil:
		return nil, &op.StopError{Err: fmt.Errorf("cannot read the checkpoint: %w", err)}
	}
	return s, nil
}

// whole reports whether s has every part that encode always writes.
func (s *saved) whole() bool {
	for _, n := range s.Nodes {
		if n == nil || n.Watermarks == nil || n.Clocks != nil && n.Clocks.Partitions == nil {
			return false
		}
	}
	return s.Nodes != nil && s.Heard != nil
}

func (s *saved) encode() ([]byte, error) { return json.Marshal(s) }

// A ChangeError says that the stored rows don't fit the pipeline.
type ChangeError struct{ Changes []string }

func (e *ChangeError) Error() string {
	return "the stored state doesn't fit this pipeline: " + strings.Join(e.Changes, "; ") +
		". Undo the change; or keep the old node and add the new one under another name; " +
		"or recompute everything, by giving the pipeline a new name or with `edge reset`"
}

// CheckFit returns a [*ChangeError] if the state behind a checkpoint can't
// continue under the plan.
func CheckFit(p *plan.Plan, c state.Checkpoint) error {
	s, err := decodeSaved(c.Engine)
	if err != nil {
		return err
	}
	return s.adopt(p, 0)
}

const aggregatePart = "aggregate "

// adopt carries the saved state over to a plan that may have been edited.
func (s *saved) adopt(p *plan.Plan, now int64) error {
	var refused []string
	nodes := map[string]*plan.Node{}
	for _, n := range p.Nodes {
		nodes[n.ID] = n
	}
	for _, id := range slices.Sorted(maps.Keys(s.Nodes)) {
		old, n := s.Nodes[id], nodes[id]
		switch {
		case n == nil && len(old.Shape) == 0:
			delete(s.Nodes, id)
		case n == nil:
			refused = append(refused, fmt.Sprintf("%s has state, and was removed", id))
		case len(old.Shape) == 0:
			old.Shape = n.Shape()
			if len(old.Shape) > 0 {
				old.Since = now
			}
		default:
			refused = append(refused, old.reshape(n.Name, n.Shape(), now)...)
		}
	}
	if refused != nil {
		return &ChangeError{refused}
	}
	s.addNodes(p, now)
	return nil
}

func (s *saved) addNodes(p *plan.Plan, now int64) {
	for _, n := range p.Nodes {
		if s.Nodes[n.ID] == nil {
			s.Nodes[n.ID] = &savedNode{Shape: n.Shape(), Since: now, Progress: op.Unknown, Watermarks: map[string]*int64{}}
		}
	}
}

// reshape takes on a node's new shape, and lists the changes that its rows don't fit.
func (s *savedNode) reshape(node string, shape map[string]string, now int64) (refused []string) {
	parts := slices.Concat(slices.Collect(maps.Keys(s.Shape)), slices.Collect(maps.Keys(shape)))
	slices.Sort(parts)
	for _, part := range slices.Compact(parts) {
		was, had := s.Shape[part]
		is, has := shape[part]
		name, isAggregate := strings.CutPrefix(part, aggregatePart)
		switch {
		case had == has && was == is:
		case isAggregate && !has:
			s.Retired = append(s.Retired, name)
			delete(s.AggregatesSince, name)
		case isAggregate && !had && slices.Contains(s.Retired, name):
			refused = append(refused, fmt.Sprintf("rows of %s still hold an earlier aggregate %s, so the new one needs another name", node, name))
		case isAggregate && !had:
			if s.AggregatesSince == nil {
				s.AggregatesSince = map[string]int64{}
			}
			s.AggregatesSince[name] = now
		default:
			refused = append(refused, fmt.Sprintf("the %s of %s was %s, and is now %s", part, node, orNone(was), orNone(is)))
		}
	}
	s.Shape = shape
	return refused
}

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return "`" + text + "`"
}
