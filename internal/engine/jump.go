package engine

import (
	"fmt"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
)

// lateRun is how many late records one jump of a clock must cause to get a warning.
const lateRun = 10

// savedJumps holds what may set a source partition's clock too far ahead.
type savedJumps struct {
	// Held is the time of the last record, if `max_jump` has kept it off the clock.
	Held *int64 `json:"held,omitempty"`
	// The record at Offset moved the clock by By, to To. By is 0 for the first. It is
	// remembered until a larger move, or until the clock has gone as far again.
	Offset int64 `json:"offset"`
	By     int64 `json:"by"`
	To     int64 `json:"to"`
}

// advance moves a partition's clock for a record of time t.
func (p *sourcePartition) advance(t, offset, maxJump int64) {
	if maxJump > 0 {
		t = p.confirm(t, maxJump)
	}
	if t <= *p.clock {
		return
	}
	by := int64(0)
	if *p.clock != op.Never {
		by = t - *p.clock
	}
	if j := p.jumps; by == 0 || by >= j.By || t-j.To >= j.By {
		j.Offset, j.By, j.To, p.late = offset, by, t, 0
	}
	*p.clock = t
}

// confirm returns the time that a record may move the clock to. One far ahead waits
// for the next: if that is far ahead too, the earlier of the two is sure.
func (p *sourcePartition) confirm(t, maxJump int64) int64 {
	held := p.jumps.Held
	p.jumps.Held = nil
	switch {
	case *p.clock != op.Never && t-maxJump <= *p.clock:
		return t
	case held == nil:
		p.jumps.Held = new(t)
		return op.Never
	case t-maxJump > *held:
		p.jumps.Held = new(t)
		return *held
	case *held-maxJump > t:
		return t
	}
	return max(t, *held)
}

// release lets a held time count, as no next record has come.
func (p *sourcePartition) release() {
	if held := p.jumps.Held; held != nil {
		*p.clock, p.jumps.Held = max(*p.clock, *held), nil
	}
}

// blame names the record that made r late, if one stands out and was read here.
func (n *node) blame(r *op.Record) string {
	if r.Source == nil {
		return ""
	}
	p := n.e.nodes[r.Source.Index].source.clocks.parts[op.SourcePartition{Topic: r.SourceTopic(), Partition: r.Partition}]
	if p == nil || p.jumps.Offset > r.Offset || r.Time+n.Grace >= p.jumps.To || p.jumps.By != 0 && p.jumps.By <= n.Grace {
		return ""
	}
	how := "as the first"
	if p.jumps.By != 0 {
		how = "by " + eventtime.FormatDuration(p.jumps.By)
	}
	cause := fmt.Sprintf("the record at offset %d of %s partition %d moved the clock, %s, to %s",
		p.jumps.Offset, p.id.Topic, p.id.Partition, how, eventtime.Format(p.jumps.To))
	if r.Source.Source.MaxJump == 0 {
		cause += fmt.Sprintf("; if its time is wrong, give %s a max_jump, such as 1h", r.Source.Name)
	}
	p.late++
	if p.late == lateRun {
		n.Warn(fmt.Sprintf("%s has a run of late records, since %s", n.Name, cause))
	}
	return ". Before it, " + cause
}
