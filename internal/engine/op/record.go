package op

import (
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Record is a stream's record or a table's change on its way through the nodes.
// Only the parts that later steps need are kept right; see need. Its values
// alias buffers that are reused once the push that carries it returns.
type Record struct {
	expr.Record
	Origin
	Seen   Horizon // by which its lateness is judged
	Future bool

	// For a change: which row it replaces, whatever `key` makes of it.
	Row     state.ID
	End     int64 // of the row's window
	Deleted bool
	// Expired says of a deletion that `retain` has made it. Untimed says, for a
	// table with Histories, that it has no time of its own, and so its partition's clock.
	Expired, Untimed bool
	// ByKafkaKey says of a write that its Kafka key is its row's key, and of a
	// deletion that it concerns only a row that its Kafka key wrote.
	ByKafkaKey bool
	// Incomplete says that the Value has Debezium's placeholder for some columns.
	Incomplete bool
	// Stamp is the Kafka timestamp plus 1, while records are in their topic's order
	// and a table needs it. Writer stands for the Kafka key, in a table with its own.
	// Either is 0 if unknown.
	Stamp, Writer int64

	Raw *Input // while the record is still in the partition that read it
}

// Input is a record of a source topic. The engine keeps none of its bytes.
type Input struct {
	Topic      string
	Partition  int32
	Offset     int64
	Timestamp  int64 // or NoTime
	Key, Value []byte
	Headers    []Header
	// Unread, if set, is why the record comes without its bytes, and is to be rejected.
	Unread string
}

// Header is a Kafka record header.
type Header struct {
	Name  string
	Value []byte
}

// Origin is the source record from which a record stems. Rows that aggregate
// or join many have none.
type Origin struct {
	Source    *plan.Node
	Partition int32
	Seq       int64 // among the records that `records` and `explode` made of it
	Offset    int64
}

// SourceTopic returns the topic of the record's Origin, or "".
func (r *Record) SourceTopic() string {
	if r.Topic == "" && r.Source != nil {
		return r.Source.Source.Topic
	}
	return r.Topic
}

func (r *Record) Order() agg.Order {
	return agg.Order{Time: r.Time, Partition: r.Partition, Offset: r.Offset, Seq: r.Seq}
}

// mayBeLarge spares ordinary records an encoding that only measures them.
func (r *Record) mayBeLarge() bool {
	return r.Raw != nil && len(r.Raw.Key)+len(r.Raw.Value) > MaxRowSize/8
}

// NewRecord returns a record for an operator to fill again and again.
func (n *Node) NewRecord() *Record {
	return &Record{Record: expr.Record{Fields: make([]value.Value, len(n.Slots))}}
}

// CopyOf makes r a copy of from that may be modified, and returns it.
func (r *Record) CopyOf(from *Record) *Record {
	fields := r.Fields
	copy(fields, from.Fields)
	*r = *from
	r.Fields = fields
	return r
}

// Reset makes r a record with no fields and no origin, and returns it.
func (r *Record) Reset(key value.Value, time int64, seen Horizon) *Record {
	clear(r.Fields)
	*r = Record{Record: expr.Record{Key: key, Time: time, Value: value.Object(nil), Fields: r.Fields}, Seen: seen}
	return r
}

// A Setter gives records one top-level field.
type Setter struct {
	Name  string
	Slot  int  // or -1, if no expression reads it
	Whole bool // the record's Value must show it
}

func (n *Node) Setter(name string, after Need) Setter {
	slot, ok := n.Slots[name]
	if !ok {
		slot = -1
	}
	return Setter{name, slot, after.Whole}
}

func (s Setter) Set(r *Record, v value.Value) {
	if s.Slot >= 0 {
		r.Fields[s.Slot] = v
	}
	if s.Whole {
		r.Value = r.Value.With(s.Name, v)
	}
}
