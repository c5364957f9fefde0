package cut

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/edge/edge/internal/lang/wire"
)

// Purpose is what a cut is for.
type Purpose string

// The purposes.
const (
	// Snapshot has each partition store its state at the cut, and read on.
	Snapshot Purpose = "snapshot"
	// Last is a Snapshot after which nothing is read or committed.
	Last Purpose = "last"
	// Switch has all partitions go on under another plan, or none.
	Switch Purpose = "switch"
)

// Kind is what a signal says.
type Kind string

// The kinds, in the order of a cut.
const (
	Call    Kind = "call"    // from partition 0: is everybody there?
	Present Kind = "present" // to partition 0
	Marker  Kind = "marker"  // the sender has applied the round before, and sent all that came of it
	Verdict Kind = "verdict" // from partition 0: switch
	GiveUp  Kind = "give_up"
)

// Signal is what partitions tell each other about a cut. Its JSON is part of the stored format.
type Signal struct {
	Kind   Kind  `json:"kind"`
	From   int32 `json:"-"`
	Number int64 `json:"number"`

	Purpose  Purpose       `json:"purpose,omitempty"`
	Patience time.Duration `json:"patience,omitempty"`
	// Plan and Text are the fingerprint and the text of the plan that a Call or Verdict switches to.
	Plan string `json:"plan,omitempty"`
	Text string `json:"text,omitempty"`

	// Quiet says that no frame has been sent since the sender's previous Marker.
	Quiet bool `json:"quiet,omitempty"`
	// Ready is a Marker's vote. A Verdict has it if all of the last round's had.
	Ready bool `json:"ready,omitempty"`

	Answer
}

// Answer is what a partition says at the roll call, or what all have said.
type Answer struct {
	// Changed says that the last cut in the bucket is out of date.
	Changed bool `json:"changed,omitempty"`
	// Uploading says that an earlier cut is still on its way there.
	Uploading bool `json:"uploading,omitempty"`
	// Unstored says that the plan is not stored with the state. A Verdict has it if any answer had.
	Unstored bool `json:"unstored,omitempty"`
	// Refusal says why the state can't go on under the new plan.
	Refusal string `json:"refusal,omitempty"`
}

// edge is no node's. A release that knows no cuts passes over a frame that has
// no messages and an unknown edge, so a signal can't stop it.
const edge = ".cut"

// Encode returns the signal as a record of an inbox.
func (s Signal) Encode() []byte {
	text, _ := json.Marshal(s) // plain data always marshals
	return wire.Frame{Sender: s.From, Edge: edge, Progress: string(text)}.Encode()
}

// Decode returns the signal in a record of an inbox, or nil if that holds something else.
func Decode(record []byte) (*Signal, error) {
	frame, _ := wire.DecodeFrame(record) // the engine reports a damaged one
	if frame.Edge != edge {
		return nil, nil
	}
	s := &Signal{From: frame.Sender}
	if err := json.Unmarshal([]byte(frame.Progress), s); err != nil {
		return nil, fmt.Errorf("a cut's signal from partition %d: %w", s.From, err)
	}
	return s, nil
}
