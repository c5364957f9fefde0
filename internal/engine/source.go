package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// source turns a topic's bytes into records with an event time.
type source struct {
	n       *node
	clocks  *clocks
	fields  *value.Projection
	time    expr.Func // nil: the Kafka timestamp
	records expr.Func // nil: a value is a record
	cdc     *debezium
	need    op.Need // of the Kafka record
	rekeyed *rekeyed

	*decoders                      // of the last record's topic
	byTopic   map[string]*decoders // a pattern has several

	record  *op.Record
	fault   error       // why it couldn't be decoded
	keyText value.Value // as rekeyed reads it
	// A value may hold several records. piece is the input, with the bytes of just one.
	pieces  [][]byte
	piece   op.Input
	element []byte
	seq     int64

	headers         []value.Field
	doubted, shaped bool
	zoned           bool // it has a time_zone, and has yet to read a time
}

type decoders struct {
	topic  string
	values *format.Decoder
	keys   *format.KeyDecoder
}

func newSource(n *node) *source {
	s := &source{n: n, clocks: newClocks(n), fields: n.Projection(n.Needs.In), record: n.NewRecord(), byTopic: map[string]*decoders{}}
	s.need = n.Needs.In.Reading(n.Source.Records).And(op.Need{Stamp: n.TakesRows()})
	if n.Source.Time != nil {
		s.time, s.zoned = n.Source.Time.Compile(n.Slot), n.Source.Format.LocalClock
	}
	if n.Source.Records != nil {
		s.records = n.Source.Records.Compile(n.Slot)
	}
	if n.Source.Debezium {
		s.cdc = newDebezium(s)
	}
	n.e.typos.expect(n)
	return s
}

func (s *source) openFormats() (err error) {
	if s.n.Input == op.Upserts && s.n.Key != nil {
		if s.rekeyed, err = newRekeyed(s.n); err != nil {
			return err
		}
	}
	return s.turnTo(s.n.Source.Topic)
}

// turnTo prepares for the records of a topic.
func (s *source) turnTo(topic string) (err error) {
	s.decoders = s.byTopic[topic]
	if s.decoders != nil {
		return nil
	}
	src, env := s.n.Source, s.n.e.cfg.Formats
	fields, keys := s.fields, src.KeyFormat
	if s.cdc != nil {
		fields, keys.SniffJSON = s.cdc.envelope, true
	} else if s.records != nil {
		fields = s.n.Projection(op.Need{}.Reading(src.Records))
	}
	s.decoders = &decoders{topic: topic}
	if s.values, err = format.NewDecoder(src.Format.Of(topic), env, fields); err != nil {
		return err
	}
	if s.keys, err = format.NewKeyDecoder(keys.Of(topic), env); err == nil {
		s.byTopic[topic] = s.decoders
	}
	return err
}

// decode fills s.record with the input's first record, and changes nothing else.
func (s *source) decode(in *op.Input) (err error) {
	n, r := s.n, s.record
	fields := r.Fields
	*r = op.Record{} // in place; a literal with values would be built aside and copied
	r.Fields, r.Raw, r.Origin = fields, in, op.Origin{Source: n.outline.Node, Partition: in.Partition, Offset: in.Offset}
	r.Topic, s.pieces, s.seq = s.topic, nil, 0
	if in.Unread != "" {
		return errors.New(in.Unread)
	}
	if s.need.Stamp {
		r.Stamp = max(in.Timestamp+1, 0)
	}
	if s.need.Keyed() || s.rekeyed != nil {
		if err := s.decodeKey(in.Key); err != nil {
			return fmt.Errorf("key: %w", err)
		}
	}
	if s.need.Headers {
		r.Headers = s.decodeHeaders(in.Headers)
	}
	if !s.values.Packs() {
		return s.decodeValue(in.Value)
	}
	if s.pieces, err = s.values.Split(in.Value); err != nil {
		return err
	} else if len(s.pieces) == 0 {
		return errNoRecords
	}
	return s.decodePiece(in, s.pieces[0])
}

// errNoRecords stands for a value that is sound, and holds none.
var errNoRecords = errors.New("no records")

func (s *source) decodeKey(data []byte) (err error) {
	r := s.record
	r.Key, err = s.keys.Decode(data)
	if s.n.Input == op.Changes {
		r.Row.Key = r.Key.Text()
	}
	if s.rekeyed != nil {
		s.keyText = s.rekeyed.identify(r, data)
	}
	if !s.need.Key && !errors.Is(err, format.ErrUnavailable) {
		return nil // a key that nothing reads costs no record
	}
	if warning := s.keys.Warning(); warning != "" {
		s.n.Warn(warning)
	}
	return err
}

func (s *source) decodePiece(in *op.Input, data []byte) error {
	s.piece = *in
	s.piece.Value, s.record.Raw = data, &s.piece
	return s.decodeValue(data)
}

func (s *source) decodeValue(data []byte) (err error) {
	r := s.record
	switch {
	case data == nil:
		r.Value = value.Value{}
	case s.cdc != nil:
		return s.cdc.decode(data, r)
	default:
		r.Value, err = s.values.Decode(data, r.Fields)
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

// push hands the decoded input's records to the node.
func (s *source) push(in *op.Input) error {
	part := s.clocks.partition(s.topic, in.Partition)
	part.lastRecord = s.n.Now
	err := s.pushValue(part)
	for i := 1; i < len(s.pieces) && err == nil; i++ {
		s.fault = s.decodePiece(in, s.pieces[i])
		err = s.pushValue(part)
	}
	return err
}

func (s *source) pushValue(part *sourcePartition) error {
	n, r := s.n, s.record
	switch {
	case s.fault == nil && (s.records == nil || r.Deleted) && (!r.Deleted || len(s.pieces) < 2):
		return s.pushRecord(part)
	case s.fault == nil && !r.Deleted:
		return s.pushElements(part)
	case s.fault == nil, errors.Is(s.fault, errNoRecords):
		s.skip()
	default:
		n.Counts.Read++
		n.Reject(r, op.Malformed, s.fault.Error())
	}
	return nil
}

// skip accounts for a null among a value's records, which deletes nothing, or for their absence.
func (s *source) skip() {
	s.n.Counts.Read++
	s.n.Counts.NullValue++
}

// pushElements hands on what `records` finds in a value: a list's elements, or one object.
func (s *source) pushElements(part *sourcePartition) error {
	n, r := s.n, s.record
	r.Time, _ = s.kafkaTime(r.Raw)
	list, err := s.records(&r.Record)
	switch kind := list.Kind(); {
	case err != nil:
	case kind == value.KindObject:
		list = value.List([]value.Value{list})
	case kind == value.KindText:
		err = fmt.Errorf("%s is not a list or an object; if it holds JSON, write fromJSON(%s)", list.Describe(), n.Source.Records)
	case kind != value.KindList && kind != value.KindNull:
		err = fmt.Errorf("%s is not a list or an object", list.Describe())
	}
	count := list.Len()
	if err == nil && int(s.seq)+count > format.MaxRecords {
		err = format.ErrTooMany
	}
	if err != nil {
		n.Counts.Read++
		n.RejectInvalid(r, fmt.Errorf("records: %w", err))
		return nil
	}
	if list.IsNull() {
		n.Warn(fmt.Sprintf("%s finds no records in some values, as %s is null or missing there", n.Name, n.Source.Records))
	}
	if count == 0 {
		s.skip()
	}
	s.piece, r.Raw = *r.Raw, &s.piece
	for element := range list.Items() {
		if element.IsNull() {
			s.skip()
			continue
		}
		s.element = element.AppendJSON(s.element[:0])
		s.piece.Value, r.Value = s.element, element
		s.fields.Fill(element, r.Fields)
		if err := s.pushRecord(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) pushRecord(part *sourcePartition) error {
	n, r := s.n, s.record
	r.Seq = s.seq
	s.seq++
	if s.cdc != nil {
		return s.cdc.push(r, part)
	}
	if !s.place(r, part) {
		return nil
	}
	if r.Deleted && s.rekeyed != nil {
		s.rekeyed.aim(r, s.keyText, s.fields)
	}
	return n.push(r)
}

// kafkaTime returns a record's timestamp, and the latest time that it can vouch for.
func (s *source) kafkaTime(in *op.Input) (timestamp, present int64) {
	if in.Timestamp == NoTime {
		return s.n.Now, s.n.Now
	}
	return in.Timestamp, min(s.n.Now, in.Timestamp)
}

// place gives a record its time and moves its partition's clock, or rejects it.
func (s *source) place(r *op.Record, part *sourcePartition) bool {
	n := s.n
	if !r.Deleted {
		n.e.typos.observe(r)
		if r.Value.Kind() != value.KindObject && !s.shaped {
			s.adviseOnShape(r.Value)
		}
	}
	var present int64
	r.Time, present = s.kafkaTime(r.Raw)
	if n.Source.Now {
		// The partition's last owner may have had a clock that ran ahead.
		present = max(n.Now, min(*part.clock, op.LastTimestamp))
		r.Time = present
	}
	// A deletion has no time of its own, unless Kafka's is the one in use.
	if s.time == nil || !r.Deleted {
		if err := s.readTime(r); err != nil {
			n.Counts.Read++
			n.RejectInvalid(r, fmt.Errorf("time: %w", err))
			return false
		}
		r.Future = n.Source.MaxAhead >= 0 && r.Time > present+n.Source.MaxAhead
		if !r.Future {
			part.advance(min(r.Time, present), r.Offset, n.Source.MaxJump)
		}
	} else if *part.clock != op.Never {
		r.Time = min(r.Time, *part.clock)
	}
	r.Untimed = r.Deleted && s.time != nil && len(n.Histories) > 0
	r.Seen = op.Horizon{Clock: *part.clock, Bound: op.Forever}
	return true
}

// adviseOnShape names the key that would give a value the fields that the pipeline reads.
func (s *source) adviseOnShape(v value.Value) {
	n, inner, key := s.n, "$value", ""
	if s.records != nil {
		inner = n.Source.Records.String()
	}
	isJSON := func(text string) bool { return strings.IndexAny(strings.TrimSpace(text), "{[") == 0 }
	switch {
	case v.Kind() == value.KindList && s.records == nil:
		key = "add `records: $value` to make each element a record"
	case v.Kind() == value.KindList:
		key = fmt.Sprintf("write `records: flatten(%s)`", inner)
	case isJSON(v.Text()) && s.records == nil:
		key = "add `records: fromJSON($value)` to read the JSON inside"
	case isJSON(v.Text()):
		key = fmt.Sprintf("write `records: map(%s, fromJSON(#))`", inner)
	case v.Kind() == value.KindText:
		key = "read it as $value, or if it is a row of fields, set `format: csv` and `columns`"
	default:
		key = "read it as $value"
	}
	s.shaped = true
	if fields := n.Needs.In.Fields; len(fields) > 0 {
		n.Warn(fmt.Sprintf("%s reads the field %q, and a value of %s is a %s, which has no fields: %s", n.Name, fields[0], s.topic, v.Kind(), key))
	}
}

func (s *source) readTime(r *op.Record) error {
	if s.time == nil {
		if r.Time < 0 || r.Time > op.LastTimestamp {
			return fmt.Errorf("the Kafka timestamp %d is not in milliseconds since 1970: fix the producer, or name a field with `time`", r.Time)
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
	if s.zoned && err == nil {
		s.checkZone(v)
	}
	return err
}

// checkZone judges the first time of a source that has a zone. Without a schema,
// nothing tells an instant from the number that Debezium makes of a local time.
func (s *source) checkZone(v value.Value) {
	s.zoned = false
	if src := s.n.Source; src.TimeParser.IsEpoch(v) && !src.Time.IsInstant() && !src.Time.Uses().CDC {
		s.n.Warn(fmt.Sprintf("%s reads the time %s as an epoch number, to which time_zone doesn't apply: if it counts on the local clock, "+
			"as Debezium's timestamps without a zone do, write `time: formatTime(%s, \"%%F %%T.%%f\")` with no time_format", s.n.Name, v, src.Time))
	}
}

// doubt judges only the first early time: data that counts from zero passes
// through the doubtful numbers later on.
func (s *source) doubt(v value.Value, read int64) {
	s.doubted = true
	if why := s.n.Source.TimeParser.Doubt(v); why != nil {
		s.n.Warn(fmt.Sprintf("%s reads the time %s as %s, but %v", s.n.Name, v, eventtime.Format(read), why))
	}
}
