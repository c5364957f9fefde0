package engine

import (
	"fmt"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// source turns a topic's bytes into records with an event time.
type source struct {
	n      *node
	clocks *clocks
	fields *value.Projection
	values *format.Decoder
	keys   *format.KeyDecoder
	time   expr.Func // nil: the Kafka timestamp
	cdc    *debezium

	record  *op.Record
	fault   error // why it couldn't be decoded
	headers []value.Field
	doubted bool
}

func newSource(n *node) *source {
	s := &source{n: n, clocks: newClocks(n), fields: n.Projection(n.Needs.In), record: n.NewRecord()}
	if n.Source.Time != nil {
		s.time = n.Source.Time.Compile(n.Slot)
	}
	if n.Source.Debezium {
		s.cdc = newDebezium(s)
	}
	n.e.typos.expect(n)
	return s
}

func (s *source) openFormats() (err error) {
	fields, keys, env := s.fields, s.n.Source.KeyFormat, s.n.e.cfg.Formats
	if s.cdc != nil {
		fields, keys.SniffJSON = s.cdc.envelope, true
	}
	if s.values, err = format.NewDecoder(s.n.Source.Format, env, fields); err != nil {
		return err
	}
	s.keys, err = format.NewKeyDecoder(keys, env)
	return err
}

// decode fills s.record, and changes nothing else.
func (s *source) decode(in *op.Input) (err error) {
	r := s.record
	fields := r.Fields
	*r = op.Record{} // in place; a literal with values would be built aside and copied
	r.Fields, r.Raw, r.Origin = fields, in, op.Origin{Source: s.n.outline.Node, Partition: in.Partition, Offset: in.Offset}
	if s.n.Needs.In.Key {
		if r.Key, err = s.keys.Decode(in.Key); err != nil {
			return fmt.Errorf("key: %w", err)
		}
		if s.n.Input == op.Changes {
			r.Row.Key = r.Key.Text()
		}
	}
	if s.n.Needs.In.Headers {
		r.Headers = s.decodeHeaders(in.Headers)
	}
	switch {
	case in.Value == nil:
	case s.cdc != nil:
		return s.cdc.decode(in.Value, r)
	default:
		r.Value, err = s.values.Decode(in.Value, r.Fields)
	}
	r.Deleted = r.Value.IsNull()
	if r.Deleted {
		clear(r.Fields)
	}
	return err
}

// decodeHeaders returns an object of texts. Of two with one name, the last counts.
func (s *source) decodeHeaders(headers []op.Header) value.Value {
	s.headers = s.headers[:0]
	for _, h := range headers {
		field := value.Field{Name: h.Name}
		if h.Value != nil {
			field.Value = value.Text(wire.View(h.Value))
		}
		at := 0
		for at < len(s.headers) && s.headers[at].Name != h.Name {
			at++
		}
		if at == len(s.headers) {
			s.headers = append(s.headers, field)
		}
		s.headers[at] = field
	}
	return value.Object(s.headers)
}

// push hands the decoded record to the node.
func (s *source) push(in *op.Input) error {
	n, r := s.n, s.record
	part := s.clocks.partition(in.Partition)
	part.lastRecord = n.Now
	if s.fault != nil {
		n.Counts.Read++
		n.Reject(r, op.Malformed, s.fault.Error())
		return nil //nolint:nilerr // a rejected record is no fault of the engine's
	}
	if !r.Deleted {
		n.e.typos.observe(r)
	}

	present := n.Now
	r.Time = present
	if in.Timestamp != NoTime {
		r.Time, present = in.Timestamp, min(present, in.Timestamp)
	}
	// A deletion has no time of its own, unless Kafka's is the one in use.
	if s.time == nil || !r.Deleted {
		if err := s.readTime(r); err != nil {
			n.Counts.Read++
			n.RejectInvalid(r, fmt.Errorf("time: %w", err))
			return nil
		}
		r.Future = n.Source.MaxAhead >= 0 && r.Time > present+n.Source.MaxAhead
		if !r.Future {
			*part.clock = max(*part.clock, min(r.Time, present))
		}
	} else if *part.clock != op.Never {
		r.Time = min(r.Time, *part.clock)
	}
	r.Seen = op.Horizon{Clock: *part.clock, Bound: op.Forever}
	if s.cdc != nil {
		return s.cdc.push(r)
	}
	return n.push(r)
}

func (s *source) readTime(r *op.Record) error {
	if s.time == nil {
		if r.Time < 0 || r.Time > op.LastTimestamp {
			return fmt.Errorf("the Kafka timestamp %d is not in milliseconds since 1970: mend the producer, or name a field with `time`", r.Time)
		}
		return nil
	}
	v, err := s.time(&r.Record)
	if err != nil {
		return err
	}
	if v.IsNull() {
		return fmt.Errorf("%s is null or missing", s.n.Source.Time)
	}
	r.Time, err = s.n.Source.TimeParser.Parse(v)
	if r.Time < eventtime.Doubtful && err == nil && !s.doubted {
		s.doubt(v, r.Time)
	}
	return err
}

// doubt judges only the first early time: data that counts from zero passes
// through the doubtful numbers later on.
func (s *source) doubt(v value.Value, read int64) {
	s.doubted = true
	if why := s.n.Source.TimeParser.Doubt(v); why != nil {
		t := &s.n.e.typos
		t.doubts = append(t.doubts, fmt.Sprintf("%s reads the time %s as %s, but %v", s.n.Name, v, eventtime.Format(read), why))
	}
}
