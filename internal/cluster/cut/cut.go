// Package cut brings all partitions to a moment at which nothing is between
// them: every frame sent before it has been applied, and none sent after it.
//
// Partition 0 calls the roll through the inboxes, so that nobody pauses for a
// partition that is away. Then each partition stops its sources and its wall
// clock, finishes its work, and sends a marker to every inbox. With all markers
// of a round it does the same again. The cut is reached at the end of the first
// round in which nobody has sent a frame.
//
// It rests on these facts:
//
//   - A signal goes to all inboxes in one transaction. Whoever has read it can
//     only write behind it, so rounds never mix, and what follows a cut comes
//     after that cut's last marker in every inbox.
//   - Signals are committed with the state that they speak of, and with [Machine.Saved].
//   - Only partition 0 decides a switch, and never after a restart. A partition
//     whose last marker could have led to that decision is bound: it stays as it
//     is, through any number of restarts, until partition 0 has spoken.
//
// In all other cases a restart or a long wait loses the cut, and nothing else.
package cut

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// recall is how often a roll call is repeated, for an owner that has passed over it.
const recall = 10 * time.Second

type phase string

const (
	idle     phase = ""
	calling  phase = "calling"
	draining phase = "draining"
	bound    phase = "bound"
	resting  phase = "resting" // at the Last cut
)

// saved is a machine's part of a checkpoint.
type saved struct {
	Number int64 `json:"number"`
	Phase  phase `json:"phase,omitempty"`
}

// Event is what a signal asks of the machine's owner.
type Event uint8

// The events.
const (
	None       Event = iota
	Called           // call Answer
	AllPresent       // call Begin or Drop
	Reached          // the state is the cut's: commit it before any more input
	Decided          // switch before any more input
)

// Send is a signal to commit.
type Send struct {
	To     int32
	Record []byte
}

// Machine is one partition's side of the protocol. It touches no clock or network.
type Machine struct {
	me, partitions int32
	saved

	request  Signal // Purpose and Patience; in partition 0, the whole Call
	deadline time.Time
	outbox   []Send

	present map[int32]bool
	answers Answer

	due          bool // a marker is
	sent         bool // a frame, since the last marker
	stirred      bool // by a frame, since the last marker
	deaf         bool // the round's markers are forgotten, or of no more use
	heard        int32
	quiet, ready bool // so say all markers of this round
}

// New continues from what [Machine.Saved] returned, which may be nothing.
func New(partition, partitions int32, from json.RawMessage, now time.Time) (*Machine, error) {
	m := &Machine{me: partition, partitions: partitions}
	if len(from) > 0 {
		if err := json.Unmarshal(from, &m.saved); err != nil {
			return nil, fmt.Errorf("cannot read the checkpoint's cut: %w", err)
		}
	}
	if m.Phase == draining || m.Phase == bound {
		m.deaf, m.deadline = true, now
		m.giveUp()
	} else {
		m.Phase = idle
	}
	return m, nil
}

// Saved returns what must be committed with the signals, or nil before the first cut.
func (m *Machine) Saved() json.RawMessage {
	if m.Number == 0 {
		return nil
	}
	text, _ := json.Marshal(m.saved) // plain data always marshals
	return text
}

// Bound reports whether what [Machine.Saved] returned is of a partition that a verdict may be waiting for.
func Bound(from json.RawMessage) bool {
	var s saved
	return json.Unmarshal(from, &s) == nil && s.Phase == bound
}

// Idle reports whether no cut or roll call is under way.
func (m *Machine) Idle() bool { return m.Phase == idle }

// Paused reports whether sources and the wall clock must stand still.
func (m *Machine) Paused() bool { return m.Phase != idle && m.Phase != calling }

// Resting reports whether the Last cut has been reached.
func (m *Machine) Resting() bool { return m.Phase == resting }

// Still reports whether the engine must be left exactly as it is.
func (m *Machine) Still() bool { return m.Paused() && !m.due && !m.stirred }

// Purpose is that of the latest cut.
func (m *Machine) Purpose() Purpose { return m.request.Purpose }

// Call starts a cut in an idle partition 0. Numbers follow the clock, so that
// none comes twice even if checkpoints are rewritten.
func (m *Machine) Call(request Signal, now time.Time) {
	m.Number, m.Phase, m.deadline = max(m.Number+1, now.UnixMilli()), calling, now.Add(recall)
	m.request, m.present, m.answers = request, map[int32]bool{}, Answer{}
	m.request.Kind = Call
	m.tellAll(m.request)
}

// Answer replies to a Call.
func (m *Machine) Answer(call *Signal, a Answer) {
	m.outbox = append(m.outbox, Send{0, Signal{Kind: Present, From: m.me, Number: call.Number, Answer: a}.Encode()})
}

// Roll returns the Call and, once all are present, what any of them has answered.
func (m *Machine) Roll() (Signal, Answer) { return m.request, m.answers }

// Begin ends the roll call with the cut.
func (m *Machine) Begin(now time.Time) { m.enter(m.Number, now) }

// Drop ends the roll call without a cut. Everybody hears of a refusal.
func (m *Machine) Drop() {
	m.Phase = idle
	if m.answers.Refusal != "" {
		m.tellAll(Signal{Kind: GiveUp, Plan: m.request.Plan, Answer: Answer{Refusal: m.answers.Refusal}})
	}
}

func (m *Machine) enter(number int64, now time.Time) {
	m.Number, m.Phase, m.deadline = number, draining, now.Add(m.request.Patience)
	m.deaf, m.sent = false, true // frames from before the cut may be anywhere
	m.nextRound()
}

func (m *Machine) nextRound() { m.due, m.heard, m.quiet, m.ready = true, 0, true, true }

// Sent notes that a batch holds frames.
func (m *Machine) Sent() { m.sent = true }

// Received notes that the engine has taken in a frame.
func (m *Machine) Received() { m.stirred = true }

// Due reports whether to freeze until the engine has no work left, and then call Mark.
func (m *Machine) Due() bool { return m.Paused() && m.due }

// Mark sends the round's marker, behind the frames of the same batch.
func (m *Machine) Mark(ready bool) {
	m.tellAll(Signal{Kind: Marker, Purpose: m.request.Purpose, Patience: m.request.Patience, Quiet: !m.sent, Ready: ready})
	if !m.sent && m.request.Purpose == Switch && m.me != 0 {
		m.Phase = bound
	}
	m.due, m.sent, m.stirred = false, false, false
}

// Pending reports whether signals wait for a commit.
func (m *Machine) Pending() bool { return len(m.outbox) > 0 }

// Take returns the signals for the next commit.
func (m *Machine) Take() []Send {
	sends := m.outbox
	m.outbox = nil
	return sends
}

// Hear takes in a signal from the inbox.
func (m *Machine) Hear(s *Signal, now time.Time) Event {
	if s.Kind == Call {
		return Called
	}
	if s.Kind == Marker && s.Number > m.Number {
		m.request = Signal{Purpose: s.Purpose, Patience: s.Patience}
		m.enter(s.Number, now)
	}
	if s.Number != m.Number || m.Phase == idle || m.Phase == resting {
		return None
	}
	switch s.Kind {
	case Present:
		return m.count(s)
	case Marker:
		return m.marker(s)
	case Verdict:
		m.Phase = idle
		return Decided
	case GiveUp:
		if m.me == 0 && m.Phase == draining {
			m.giveUp() // those that are bound listen only to partition 0
		} else if m.Phase == draining || s.From == 0 && m.me != 0 {
			m.Phase = idle
		}
	}
	return None
}

func (m *Machine) count(s *Signal) Event {
	if m.Phase != calling {
		return None
	}
	a := &m.answers
	a.Changed, a.Uploading, a.Unstored = a.Changed || s.Changed, a.Uploading || s.Uploading, a.Unstored || s.Unstored
	a.Refusal, m.present[s.From] = cmp.Or(a.Refusal, s.Refusal), true
	if len(m.present) < int(m.partitions) {
		return None
	}
	return AllPresent
}

func (m *Machine) marker(s *Signal) Event {
	m.heard, m.quiet, m.ready = m.heard+1, m.quiet && s.Quiet, m.ready && s.Ready
	switch purpose := m.request.Purpose; {
	case m.deaf || m.heard < m.partitions:
	case !m.quiet:
		m.Phase = draining
		m.nextRound()
	case m.stirred: // by a partition that has given up
		m.deaf = true
		m.giveUp()
	case purpose == Switch && m.me == 0:
		m.Phase = bound
		m.tellAll(Signal{Kind: Verdict, Plan: m.request.Plan, Text: m.request.Text, Ready: m.ready, Answer: Answer{Unstored: m.answers.Unstored}})
	case purpose == Last:
		m.Phase = resting
		return Reached
	case purpose == Snapshot:
		m.Phase = idle
		return Reached
	}
	return None
}

// Tick repeats a roll call, or gives up a cut that has outlasted its patience.
func (m *Machine) Tick(now time.Time) {
	switch {
	case now.Before(m.deadline):
	case m.Phase == calling:
		m.deadline = now.Add(recall)
		m.tellAll(m.request)
	case m.Phase == draining:
		m.giveUp()
	}
}

// Overdue returns for how long a bound partition has waited beyond its patience.
func (m *Machine) Overdue(now time.Time) time.Duration {
	if m.Phase != bound {
		return 0
	}
	return now.Sub(m.deadline)
}

// Abandon forgets the cut without a word. It is for when partition 0 can't speak.
func (m *Machine) Abandon() { m.Phase = idle }

// giveUp ends the cut or, in a bound partition, asks partition 0 to.
func (m *Machine) giveUp() {
	if m.Phase == bound && m.me == 0 {
		return // its verdict is in the inboxes
	}
	m.tellAll(Signal{Kind: GiveUp})
	if m.Phase != bound {
		m.Phase = idle
	}
}

func (m *Machine) tellAll(s Signal) {
	s.From, s.Number = m.me, m.Number
	record := s.Encode()
	for to := range m.partitions {
		m.outbox = append(m.outbox, Send{to, record})
	}
}
