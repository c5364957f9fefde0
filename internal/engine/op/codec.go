package op

import (
	"fmt"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
)

// A Codec writes what is needed of a record, for a frame or a hidden row:
//
//	byte  flags
//	int   time, clock and bound
//	text  source node's ID; int partition, seq and offset
//	text  key (if it has one), the ID of the node it came from, and headers as JSON
//	text  its row's key; int window start and end, or if stamped, writer and stamp
//	text  if extended: the topic, and the change event as JSON
//	rest  the value as JSON, or an object of just the fields in use
type Codec struct {
	n          *Node
	Need       Need
	labels     []string // "name":
	slots      []int
	projection *value.Projection
	decoded    *Record
	headers    []byte
}

const (
	flagKeyed = 1 << iota
	flagDeleted
	flagFuture
	FlagByKafkaKey
	flagStamped
	flagExtended
	flagIncomplete
	flagUntimed
)

func (n *Node) NewCodec(needed Need) *Codec {
	c := &Codec{n: n, Need: needed, projection: n.Projection(needed), decoded: n.NewRecord()}
	for _, name := range needed.Fields {
		c.labels = append(c.labels, string(value.AppendString(nil, name))+":")
		c.slots = append(c.slots, n.Slots[name])
	}
	return c
}

func (c *Codec) Append(dst []byte, r *Record) []byte {
	return c.AppendValue(c.AppendHead(dst, r), r)
}

// AppendHead appends all but the value.
func (c *Codec) AppendHead(dst []byte, r *Record) []byte {
	keyed := c.Need.Keyed() && !r.Key.IsNull()
	stamped, extended := r.Stamp != 0 || r.Writer != 0, c.Need.CDC || r.Source != nil && r.Source.Source.IsPattern()
	dst = append(dst, FlagIf(keyed, flagKeyed)|FlagIf(r.Deleted, flagDeleted)|
		FlagIf(r.Future, flagFuture)|FlagIf(r.ByKafkaKey, FlagByKafkaKey)|
		FlagIf(stamped, flagStamped)|FlagIf(extended, flagExtended)|FlagIf(r.Incomplete, flagIncomplete)|FlagIf(r.Untimed, flagUntimed))
	// Differences wrap, and are short: the usual bound is Forever.
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, r.Time), r.Seen.Clock-r.Time), Forever-r.Seen.Bound)
	var source, from string
	if r.Source != nil {
		source = r.Source.Lineage()
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(wire.AppendText(dst, source), int64(r.Partition)), r.Seq), r.Offset)
	if keyed {
		dst = wire.AppendText(dst, r.Key.Text())
	}
	if c.Need.From {
		from = c.n.InputID(r.From)
	}
	if c.Need.Headers {
		c.headers = r.Headers.AppendJSON(c.headers[:0])
	}
	dst = wire.AppendText(wire.AppendText(dst, from), c.headers)
	// A stamped record has no window, and a reader that doesn't know the flag ignores both numbers.
	start, end := r.Row.Window, r.End
	if stamped {
		start, end = r.Writer, r.Stamp
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendText(dst, r.Row.Key), start), end)
	if !extended {
		return dst
	}
	c.n.Uses(EditVersion)
	var event string
	if c.Need.CDC {
		event = r.CDC.String()
	}
	return wire.AppendText(wire.AppendText(dst, r.Topic), event)
}

func (c *Codec) AppendValue(dst []byte, r *Record) []byte {
	if r.Deleted {
		return dst
	}
	if c.Need.Whole {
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

// Decode returns a record that is valid until the next call, and aliases data.
func (c *Codec) Decode(data string) (*Record, error) {
	in := wire.NewReader(data)
	flags := in.Byte()
	r := c.decoded
	*r = Record{
		Record:  expr.Record{Time: in.Int(), Fields: r.Fields},
		Untimed: flags&flagUntimed != 0, Deleted: flags&flagDeleted != 0, Future: flags&flagFuture != 0, ByKafkaKey: flags&FlagByKafkaKey != 0,
	}
	r.Seen = Horizon{Clock: r.Time + in.Int(), Bound: Forever - in.Int()}
	r.Origin = Origin{c.source(in.Text()), int32(in.Int()), in.Int(), in.Int()}
	if flags&flagKeyed != 0 {
		r.Key = value.Text(in.Text())
	}
	r.From = c.inputName(in.Text())
	if headers := in.Text(); headers != "" {
		r.Headers = value.Trusted(headers)
	}
	r.Row.Key, r.Row.Window, r.End = in.Text(), in.Int(), in.Int()
	if flags&flagStamped != 0 {
		r.Writer, r.Stamp, r.Row.Window, r.End = r.Row.Window, r.End, 0, 0
	}
	r.Topic, r.Incomplete = r.SourceTopic(), flags&flagIncomplete != 0
	if flags&flagExtended != 0 {
		r.Topic, r.CDC = in.Text(), value.Trusted(in.Text())
	}
	json := in.Rest()
	if err := in.Err(); err != nil {
		return nil, err
	}
	if r.Deleted {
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

func (c *Codec) source(id string) *plan.Node {
	for _, n := range c.n.Nodes {
		if n.Source != nil && n.Lineage() == id {
			return n
		}
	}
	return nil
}

func (c *Codec) inputName(id string) string {
	for _, in := range c.n.From {
		if in.Lineage() == id {
			return in.Name
		}
	}
	return id
}

// InputID returns the identity of the input that a record's From names.
func (n *Node) InputID(name string) string {
	for _, in := range n.From {
		if in.Name == name {
			return in.Lineage()
		}
	}
	return name
}
