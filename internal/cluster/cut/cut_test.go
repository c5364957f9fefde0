package cut

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// tally is a partition's state. Each token that is read from a source hops
// between partitions a few times, and is then counted.
type tally struct {
	Read, Counted int
	Next          int   // in the inbox
	Plan          int64 // the last switch
	cut           json.RawMessage
}

type record struct {
	signal []byte
	hops   int
	plan   int64
}

type simulated struct {
	tally
	committed tally
	machine   *Machine
	frames    []record
}

type simulation struct {
	*testing.T
	rng      *rand.Rand
	now      time.Time
	inboxes  [][]record
	parts    []*simulated
	at       map[int64][]tally // by cut
	switches map[int64]bool
}

func (s *simulation) restart(p int) {
	part := s.parts[p]
	part.tally, part.frames = part.committed, nil
	var err error
	if part.machine, err = New(int32(p), int32(len(s.parts)), part.cut, s.now); err != nil {
		s.Fatal(err)
	}
}

func (s *simulation) commit(part *simulated) {
	m := part.machine
	for _, frame := range part.frames {
		to := s.rng.IntN(len(s.parts))
		s.inboxes[to] = append(s.inboxes[to], frame)
		m.Sent()
	}
	if m.Due() {
		m.Mark(true)
	}
	for _, send := range m.Take() {
		s.inboxes[send.To] = append(s.inboxes[send.To], record{signal: send.Record})
	}
	part.frames, part.cut = nil, m.Saved()
	part.committed = part.tally
}

func (s *simulation) receive(p int) {
	part := s.parts[p]
	if part.Next == len(s.inboxes[p]) {
		return
	}
	r, m := s.inboxes[p][part.Next], part.machine
	part.Next++
	if r.signal == nil {
		if r.plan != part.Plan {
			s.Fatalf("partition %d reads a frame of plan %d under plan %d", p, r.plan, part.Plan)
		}
		m.Received()
		if r.hops == 0 {
			part.Counted++
		} else {
			part.frames = append(part.frames, record{hops: r.hops - 1, plan: part.Plan})
		}
		return
	}
	signal, err := Decode(r.signal)
	if err != nil {
		s.Fatal(err)
	}
	switch event := m.Hear(signal, s.now); event {
	case Called:
		m.Answer(signal, Answer{})
	case AllPresent:
		m.Begin(s.now)
	case Reached, Decided:
		if event == Decided {
			part.Plan, s.switches[signal.Number] = signal.Number, true
		}
		s.commit(part)
		s.at[signal.Number] = append(s.at[signal.Number], part.tally)
	}
}

func (s *simulation) step(faults bool) {
	s.now = s.now.Add(time.Millisecond)
	p := s.rng.IntN(len(s.parts))
	part := s.parts[p]
	part.machine.Tick(s.now)
	switch n := s.rng.IntN(300); {
	case n < 180:
		s.receive(p)
	case n < 270:
		s.commit(part)
	case !faults:
	case n == 270:
		s.restart(p)
	case n < 280 && p == 0 && part.machine.Idle():
		purpose := []Purpose{Snapshot, Switch}[n%2]
		part.machine.Call(Signal{Purpose: purpose, Patience: time.Duration(s.rng.IntN(600)) * time.Millisecond}, s.now)
	case !part.machine.Paused():
		part.Read++
		part.frames = append(part.frames, record{hops: s.rng.IntN(3), plan: part.Plan})
	}
}

// Whatever the order of events, and through restarts and impatience: nothing is in
// flight at a cut, a switch happens everywhere or nowhere, and nobody stays paused.
func TestCutsUnderRandomFaults(t *testing.T) {
	var whole, switched int
	for seed := range uint64(120) {
		n := 1 + int(seed%4)
		s := &simulation{
			T: t, rng: rand.New(rand.NewPCG(seed, 1)), now: time.UnixMilli(1), inboxes: make([][]record, n),
			at: map[int64][]tally{}, switches: map[int64]bool{},
		}
		for range n {
			s.parts = append(s.parts, &simulated{})
		}
		for p := range n {
			s.restart(p)
		}
		for i := range 7000 {
			s.step(i < 5000)
		}
		for number, tallies := range s.at {
			var inFlight int
			for _, at := range tallies {
				inFlight += at.Read - at.Counted
			}
			switch {
			case len(tallies) == n && inFlight != 0:
				t.Fatalf("seed %d: %d tokens are in flight at cut %d", seed, inFlight, number)
			case len(tallies) != n && s.switches[number]:
				t.Fatalf("seed %d: %d of %d partitions made switch %d", seed, len(tallies), n, number)
			case len(tallies) == n && n > 1:
				whole++
			}
		}
		switched += len(s.switches)
		if p := slices.IndexFunc(s.parts, func(part *simulated) bool { return part.machine.Paused() }); p >= 0 {
			t.Fatalf("seed %d: partition %d stays paused", seed, p)
		}
	}
	if whole < 100 || switched < 100 {
		t.Errorf("only %d cuts and %d switches came about", whole, switched)
	}
}
