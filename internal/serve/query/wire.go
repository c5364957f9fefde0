package query

import (
	"errors"
	"time"

	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// Reads and pages cross the network as their fields in order: numbers as
// varints, texts behind their length. JSON would mangle keys that aren't UTF-8,
// and would cost a scan more than SQLite does. The version is that in PeerPath.

var errGarbled = errors.New("a garbled message between instances")

type encoder []byte

func (e *encoder) int(n int64) { *e = wire.AppendInt(*e, n) }

func (e *encoder) text(s string) {
	e.int(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) bool(b bool) {
	if b {
		e.int(1)
	} else {
		e.int(0)
	}
}

func (e *encoder) optional(s *string) {
	e.bool(s != nil)
	if s != nil {
		e.text(*s)
	}
}

func (e *encoder) id(id state.ID) {
	e.int(id.Window)
	e.text(id.Key)
}

// decoder's texts share one copy of the message.
type decoder struct{ wire.Reader }

func newDecoder(message []byte) *decoder { return &decoder{wire.NewReader(string(message))} }

// upTo reads a number from 0 to most, or else fails and returns 0.
func (d *decoder) upTo(most int) int {
	n := d.Int()
	if n < 0 || n > int64(most) {
		d.Require(false)
		return 0
	}
	return int(n)
}

func (d *decoder) text() string { return d.Take(uint64(d.Int())) }

func (d *decoder) bool() bool { return d.upTo(1) == 1 }

func (d *decoder) optional() *string {
	if !d.bool() {
		return nil
	}
	return new(d.text())
}

func (d *decoder) id() state.ID { return state.ID{Window: d.Int(), Key: d.text()} }

func (d *decoder) end() error {
	if d.Err() != nil || d.More() {
		return errGarbled
	}
	return nil
}

func (r read) encode() []byte {
	var e encoder
	e.int(int64(r.partition))
	e.text(r.store)
	e.int(int64(len(r.keys)))
	for _, key := range r.keys {
		e.text(key)
	}
	e.id(r.span.From)
	e.id(r.span.To)
	e.optional(r.span.FromKey)
	e.optional(r.span.ToKey)
	e.text(r.span.Prefix)
	e.int(int64(r.limit))
	e.bool(r.stale)
	e.bool(r.states)
	// A release that knows no conditions refuses a read that has some, and takes any other.
	for _, c := range r.where {
		e.text(c.Field)
		e.text(c.Value)
		e.bool(c.Loose)
	}
	return e
}

func decodeRead(message []byte, partitions int32) (read, error) {
	d := newDecoder(message)
	r := read{partition: int32(d.upTo(int(partitions) - 1)), store: d.text()}
	for range d.upTo(len(message)) {
		r.keys = append(r.keys, d.text())
	}
	r.span.From, r.span.To = d.id(), d.id()
	r.span.FromKey, r.span.ToKey, r.span.Prefix = d.optional(), d.optional(), d.text()
	r.limit, r.stale, r.states = d.upTo(maxPageRows), d.bool(), d.bool()
	for d.Err() == nil && d.More() && len(r.where) < MaxConditions {
		r.where = append(r.where, Condition{d.text(), d.text(), d.bool()})
	}
	return r, d.end()
}

func (p page) encode() []byte {
	size := 96
	for _, row := range p.rows {
		size += 24 + len(row.Key) + len(row.Value) + len(row.State)
	}
	e := make(encoder, 0, size)
	e.int(p.age.Milliseconds())
	e.int(p.count)
	e.int(p.Least)
	e.int(p.Most)
	e.text(p.Mark.TopicID)
	e.int(p.Mark.Next)
	e.int(int64(len(p.rows)))
	for _, row := range p.rows {
		e.id(row.ID)
		e.int(row.Time)
		e.text(row.Value)
		e.text(row.State)
	}
	return e
}

func decodePage(message []byte) (page, error) {
	d := newDecoder(message)
	p := page{age: time.Duration(d.Int()) * time.Millisecond, count: d.Int()}
	p.Cut = Cut{Least: d.Int(), Most: d.Int(), Mark: state.Mark{TopicID: d.text(), Next: d.Int()}}
	p.rows = make([]state.Row, d.upTo(maxPageRows))
	for i := range p.rows {
		p.rows[i] = state.Row{ID: d.id(), Time: d.Int(), Value: d.text(), State: d.text()}
	}
	return p, d.end()
}
