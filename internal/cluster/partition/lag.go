package partition

import (
	"slices"
	"strconv"
	"time"

	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// One frame may hold the sums of a million records, and a marker holds none. So
// the inbox's lag is counted by what the frames stand for, which this header says.
const weightHeader = "records"

// weights add up the source records that the inbox's frames stand for.
type weights struct {
	taken, committed int64
	sending          int64 // in the commit in flight
	// byStage is what the open batch has taken, by the repartitionings that it has been through.
	byStage map[int]int64
	// perOffset is the average of the last fetch, and the guess for what is yet to be fetched.
	perOffset int64
}

// weigh shares what a batch has taken in among its frames of later stages. No commit may be in flight.
func (o *owner) weigh(sends []state.Send) {
	taken := o.weights.byStage
	defer clear(taken)
	frames := map[int][]*state.Send{}
	for i := range sends {
		if s := &sends[i]; s.Topic == o.inbox.Topic {
			if frame, err := wire.DecodeFrame(s.Value); err == nil && frame.Messages != "" {
				stage := o.engine.Stage(frame.Edge)
				frames[stage] = append(frames[stage], s)
			}
		}
	}
	for i, c := range o.cursors {
		if c != o.inbox {
			taken[0] += c.Next - o.settled[i]
		}
	}
	each := map[int]int64{}
	for from, records := range taken {
		var later int64
		for stage := range frames {
			if stage > from {
				later += int64(len(frames[stage]))
			}
		}
		for stage := range frames {
			if stage > from {
				each[stage] += records / later
			}
		}
	}
	for stage := range frames {
		header := []state.Header{{Key: weightHeader, Value: strconv.AppendInt(nil, max(each[stage], 1), 10)}}
		for _, s := range frames[stage] {
			s.Headers = header
			o.weights.sending += max(each[stage], 1)
		}
	}
}

// take notes an inbox record that the engine has taken in.
func (w *weights) take(r *fetch.Record, stage int) {
	for _, h := range r.Headers {
		if h.Name == weightHeader {
			n, _ := strconv.ParseInt(string(h.Value), 10, 32) // it is only an estimate
			w.taken += max(n, 0)
			w.byStage[stage] += max(n, 0)
		}
	}
}

// lag returns how many records have yet to show in the committed rows.
func (o *owner) lag() int64 {
	w := &o.weights
	if o.flight == nil && w.sending > 0 {
		o.noteSent(w.sending)
		w.sending = 0
	}
	lag := w.taken - w.committed + max(o.inbox.End-o.inbox.Next, 0)*w.perOffset
	for i, c := range o.cursors {
		if c != o.inbox {
			lag += max(c.End-o.settled[i], 0)
		}
	}
	return lag
}

// Committed frames are in nobody's lag until their receivers have fetched them, and
// have reported that to the other instances. So the sender answers for them this long.
const transit = 500 * time.Millisecond

// A shipment is the frames of one commit.
type shipment struct {
	records int64
	at      time.Time
}

func (p *Partition) noteSent(records int64) {
	now := time.Now()
	p.delivered(now.Add(-transit))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shipped = append(p.shipped, shipment{records, now})
}

// delivered forgets the shipments from before a time.
func (p *Partition) delivered(before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shipped = slices.DeleteFunc(p.shipped, func(s shipment) bool { return s.at.Before(before) })
}

// inTransit returns the largest recent shipment. It needs p.mu.
func (p *Partition) inTransit() (records int64) {
	for _, s := range p.shipped {
		if time.Since(s.at) < transit {
			records = max(records, s.records)
		}
	}
	return records
}
