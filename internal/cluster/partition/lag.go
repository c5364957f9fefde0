package partition

import (
	"strconv"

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
	// perOffset is the average of the last fetch, and the guess for what is yet to be fetched.
	perOffset int64
}

// weigh shares the source records of a batch among its frames. No commit may be in flight.
func (o *owner) weigh(sends []state.Send) {
	var frames []*state.Send
	for i := range sends {
		if s := &sends[i]; s.Topic == o.inbox.Topic {
			if frame, err := wire.DecodeFrame(s.Value); err == nil && frame.Messages != "" {
				frames = append(frames, s)
			}
		}
	}
	if len(frames) == 0 {
		return
	}
	var records int64
	for i, c := range o.cursors {
		if c != o.inbox {
			records += c.Next - o.settled[i]
		}
	}
	header := []state.Header{{Key: weightHeader, Value: strconv.AppendInt(nil, max(records/int64(len(frames)), 1), 10)}}
	for _, s := range frames {
		s.Headers = header
	}
}

// take notes an inbox record that the engine has taken in.
func (w *weights) take(r *fetch.Record) {
	for _, h := range r.Headers {
		if h.Name == weightHeader {
			n, _ := strconv.ParseInt(string(h.Value), 10, 32) // it is only an estimate
			w.taken += max(n, 0)
		}
	}
}

// lag returns how many records have yet to show in the committed rows.
func (o *owner) lag() int64 {
	w := &o.weights
	lag := w.taken - w.committed + max(o.inbox.End-o.inbox.Next, 0)*w.perOffset
	for i, c := range o.cursors {
		if c != o.inbox {
			lag += max(c.End-o.settled[i], 0)
		}
	}
	return lag
}
