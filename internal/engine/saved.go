package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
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
	edit.Ledger
}

type savedFrame struct {
	Hash     uint64 `json:"hash"`     // another frame comes first only after an accepted loss
	Messages int    `json:"messages"` // that are applied
}

type savedNode struct {
	edit.Entry
	Counts     op.Counts         `json:"counts"`
	Progress   op.Progress       `json:"progress"` // of its output
	Watermarks map[string]*int64 `json:"watermarks"`
	Clocks     *savedClocks      `json:"clocks,omitempty"`
	Final      *savedFinal       `json:"final,omitempty"`
	Retain     *savedRetain      `json:"retain,omitempty"`
	// Exploded is how far the input had come when the first step, such as `explode`, last had no backlog.
	Exploded *op.Progress `json:"exploded,omitempty"`

	// CompleteSince is the time before which the sources no longer had its history, or 0.
	CompleteSince int64          `json:"complete_since,omitempty"`
	Fill          *savedFill     `json:"fill,omitempty"`
	Seeds         []*savedSeed   `json:"seeds,omitempty"`
	Handover      *savedHandover `json:"handover,omitempty"`
}

type savedFinal struct {
	Cursor savedID `json:"cursor"`
	// After is the watermark at which `emit: final` was set. What had closed by
	// then has been emitted as updates.
	After int64 `json:"after"`
	// Sent is the watermark up to which the version that it replaced has sent windows.
	Sent *int64 `json:"sent,omitempty"`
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
		s.index()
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
	s.index()
	return s, nil
}

// whole reports whether s has every part that encode always writes.
func (s *saved) whole() bool {
	for _, n := range s.Nodes {
		if n == nil || n.Watermarks == nil || slices.Contains(n.Seeds, nil) || n.Clocks != nil && n.Clocks.Partitions == nil {
			return false
		}
	}
	return s.Nodes != nil && s.Heard != nil
}

func (s *saved) encode() ([]byte, error) { return json.Marshal(s) }
