package engine

import (
	"fmt"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// record is a stream's record or a table's change on its way through the nodes.
// Only the parts that later steps need are kept right; see need. Its values
// alias buffers that are reused once the push that carries it returns.
type record struct {
	expr.Record
	origin
	seen   horizon // by which its lateness is judged
	future bool

	// For a change: which row it replaces, whatever `key` makes of it.
	row     state.ID
	end     int64 // of the row's window
	deleted bool
	// byKafkaKey says that the record's own key and its row's are the same.
	byKafkaKey bool

	raw *Input // while the record is still in the partition that read it
}

// origin is the source record from which a record stems. Rows that aggregate
// or join many have none.
type origin struct {
	source    *node
	partition int32
	seq       int32 // among the records that `explode` made of it
	offset    int64
}

func (r *record) order() agg.Order {
	return agg.Order{Time: r.Time, Partition: r.partition, Offset: r.offset, Seq: r.seq}
}

// mayBeLarge spares ordinary records an encoding that only measures them.
func (r *record) mayBeLarge() bool {
	return r.raw != nil && len(r.raw.Key)+len(r.raw.Value) > MaxRowSize/8
}

// newRecord returns a record for an operator to fill again and again.
func (e *Engine) newRecord() *record {
	return &record{Record: expr.Record{Fields: make([]value.Value, len(e.slots))}}
}

// copyOf makes r a copy of from that may be modified, and returns it.
func (r *record) copyOf(from *record) *record {
	fields := r.Fields
	copy(fields, from.Fields)
	*r = *from
	r.Fields = fields
	return r
}

// reset makes r a record with no fields and no origin, and returns it.
func (r *record) reset(key value.Value, time int64, seen horizon) *record {
	clear(r.Fields)
	*r = record{Record: expr.Record{Key: key, Time: time, Value: value.Object(nil), Fields: r.Fields}, seen: seen}
	return r
}

// A setter gives records one top-level field.
type setter struct {
	name  string
	slot  int  // or -1, if no expression reads it
	whole bool // the record's Value must show it
}

func (e *Engine) setter(name string, after need) setter {
	slot, ok := e.slots[name]
	if !ok {
		slot = -1
	}
	return setter{name, slot, after.whole}
}

func (s setter) set(r *record, v value.Value) {
	if s.slot >= 0 {
		r.Fields[s.slot] = v
	}
	if s.whole {
		r.Value = r.Value.With(s.name, v)
	}
}

// A codec writes what is needed of a record, for a frame or a hidden row:
//
//	byte  flags
//	int   time, clock and bound
//	text  source node; int partition, seq and offset
//	text  key (if it has one), the node it came from, and headers as JSON
//	text  its row's key; int window start and end
//	rest  the value as JSON, or an object of just the fields in use
type codec struct {
	e          *Engine
	need       need
	labels     []string // "name":
	slots      []int
	projection *value.Projection
	decoded    *record
}

const (
	flagKeyed = 1 << iota
	flagDeleted
	flagFuture
	flagByKafkaKey
)

func (e *Engine) newCodec(needed need) *codec {
	c := &codec{e: e, need: needed, projection: e.projection(needed), decoded: e.newRecord()}
	for _, name := range needed.fields {
		c.labels = append(c.labels, string(value.AppendString(nil, name))+":")
		c.slots = append(c.slots, e.slots[name])
	}
	return c
}

func (c *codec) append(dst []byte, r *record) []byte {
	return c.appendValue(c.appendHead(dst, r), r)
}

// appendHead appends all but the value.
func (c *codec) appendHead(dst []byte, r *record) []byte {
	keyed := c.need.key && !r.Key.IsNull()
	dst = append(dst, flagIf(keyed, flagKeyed)|flagIf(r.deleted, flagDeleted)|
		flagIf(r.future, flagFuture)|flagIf(r.byKafkaKey, flagByKafkaKey))
	// Differences wrap, and are short: the usual bound is Forever.
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, r.Time), r.seen.Clock-r.Time), Forever-r.seen.Bound)
	var source, from, headers string
	if r.source != nil {
		source = r.source.Name
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(wire.AppendText(dst, source), int64(r.partition)), int64(r.seq)), r.offset)
	if keyed {
		dst = wire.AppendText(dst, r.Key.Text())
	}
	if c.need.from {
		from = r.From
	}
	if c.need.headers {
		headers = r.Headers.String()
	}
	dst = wire.AppendText(wire.AppendText(dst, from), headers)
	return wire.AppendInt(wire.AppendInt(wire.AppendText(dst, r.row.Key), r.row.Window), r.end)
}

func (c *codec) appendValue(dst []byte, r *record) []byte {
	if r.deleted {
		return dst
	}
	if c.need.whole {
		return r.Value.AppendJSON(dst)
	}
	dst = append(dst, '{')
	for i, slot := range c.slots {
		if v := r.Fields[slot]; !v.IsNull() {
			if dst[len(dst)-1] != '{' {
				dst = append(dst, ',')
			}
			dst = v.AppendJSON(append(dst, c.labels[i]...))
		}
	}
	return append(dst, '}')
}

// decode returns a record that is valid until the next call, and aliases data.
func (c *codec) decode(data string) (*record, error) {
	in := wire.NewReader(data)
	flags := in.Byte()
	r := c.decoded
	*r = record{
		Record:  expr.Record{Time: in.Int(), Fields: r.Fields},
		deleted: flags&flagDeleted != 0, future: flags&flagFuture != 0, byKafkaKey: flags&flagByKafkaKey != 0,
	}
	r.seen = horizon{Clock: r.Time + in.Int(), Bound: Forever - in.Int()}
	r.origin = origin{c.e.sourceNamed(in.Text()), int32(in.Int()), int32(in.Int()), in.Int()}
	if flags&flagKeyed != 0 {
		r.Key = value.Text(in.Text())
	}
	r.From = in.Text()
	if headers := in.Text(); headers != "" {
		r.Headers = value.Trusted(headers)
	}
	r.row.Key, r.row.Window, r.end = in.Text(), in.Int(), in.Int()
	json := in.Rest()
	if err := in.Err(); err != nil {
		return nil, err
	}
	if r.deleted {
		clear(r.Fields)
		return r, nil
	}
	var err error
	if r.Value, err = c.projection.Scan(json, r.Fields); err != nil {
		// Steps can nest a value deeper than a source record may be.
		r.Value = value.Trusted(json)
		if r.Value.IsNull() {
			return nil, fmt.Errorf("%w: %w", wire.ErrDamaged, err)
		}
		c.projection.Fill(r.Value, r.Fields)
	}
	return r, nil
}

func (e *Engine) sourceNamed(name string) *node {
	for _, n := range e.nodes {
		if n.source != nil && n.Name == name {
			return n
		}
	}
	return nil
}
