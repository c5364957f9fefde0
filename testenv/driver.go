package testenv

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
)

// Pipeline is an *aggregator.Pipeline.
type Pipeline interface{ plan.Sealed }

// Driver runs a pipeline in a unit test, with the real operators and no broker.
// Each call returns when all that follows from it is done, and time moves only
// when the test moves it. Each topic has one partition.
//
// A fault that would stop the pipeline fails the test. So does a rejected record
// that the test has not asked for with [Driver.Rejected] by its end.
type Driver struct {
	t        testing.TB
	plan     *plan.Plan
	running  *local.Pipeline
	now      int64
	sources  map[string]*source
	output   map[string][]Message[[]byte]
	rejected []Rejection
}

type source struct {
	next       int64 // offset
	lastRecord int64 // by the wall clock
}

// NewDriver starts a pipeline with no state. Its wall clock stands at the start
// of the year 2100, so that no record of a test is from the future.
func NewDriver(t testing.TB, p Pipeline) *Driver {
	t.Helper()
	d := &Driver{
		t: t, plan: plan.Unseal(p), now: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(),
		sources: map[string]*source{}, output: map[string][]Message[[]byte]{},
	}
	var err error
	d.running, err = local.Open(engine.Config{Plan: d.plan, Formats: &format.Env{Rehearsal: true}, Now: d.now, Tap: d.tap}, d.reject)
	d.must(err)
	t.Cleanup(d.close)
	for _, topic := range d.plan.Topics() {
		d.addSource(topic)
	}
	return d
}

func (d *Driver) addSource(topic string) {
	d.sources[topic] = &source{lastRecord: d.now}
	d.running.AddPartition(topic, 0)
}

func (d *Driver) close() {
	d.t.Helper()
	if len(d.rejected) > 0 {
		r := d.rejected[0]
		d.t.Errorf("testenv: the test never asked for %d rejected records. The first is %s at %s: %s", len(d.rejected), r.Reason, r.Node, r.Message)
	}
	d.must(d.running.Close())
}

func (d *Driver) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("testenv: %v", err)
	}
}

func (d *Driver) mustHave(kind, name string, among []string) {
	d.t.Helper()
	if !slices.Contains(among, name) {
		d.t.Fatalf("testenv: the pipeline has no %s %q, only %q", kind, name, among)
	}
}

// Message is a record of a topic. A Value of type string or []byte is its very
// bytes, and one of any other type is JSON.
type Message[V any] struct {
	// Key is empty for none.
	Key   string
	Value V
	// Time is the Kafka timestamp. When sending, the default is the wall clock.
	Time    time.Time
	Headers map[string]string
	// Null says that there is no value, which deletes a table's row.
	Null bool
}

// Send appends a record to a source topic. See [Message] for its parts.
func (d *Driver) Send(topic, key string, value any) {
	d.t.Helper()
	d.SendMessage(topic, Message[any]{Key: key, Value: value})
}

// SendMessage is Send with a timestamp or headers.
func (d *Driver) SendMessage(topic string, m Message[any]) {
	d.t.Helper()
	if d.sources[topic] == nil && d.plan.SourceOf(topic) != nil {
		d.addSource(topic) // a pattern matches it
	} else if d.sources[topic] == nil {
		d.mustHave("source topic", topic, d.plan.Topics())
	}
	s := d.sources[topic]
	in := engine.Input{Topic: topic, Offset: s.next, Timestamp: d.now}
	s.next, s.lastRecord = s.next+1, d.now
	if m.Key != "" {
		in.Key = []byte(m.Key)
	}
	if !m.Time.IsZero() {
		in.Timestamp = m.Time.UnixMilli()
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		in.Headers = append(in.Headers, engine.Header{Name: name, Value: []byte(m.Headers[name])})
	}
	if !m.Null {
		var err error
		in.Value, err = bytesOf(m.Value)
		d.must(err)
	}
	d.must(d.running.Send(&in))
	d.must(d.running.Settle())
}

// AdvanceEventTime moves the clock of every source topic up to a time, as a
// record of that time would. Watermarks are a grace behind it.
func (d *Driver) AdvanceEventTime(to time.Time) {
	d.t.Helper()
	for topic := range d.sources {
		d.running.AdvanceTo(topic, to.UnixMilli())
	}
	d.must(d.running.Settle())
}

// AdvanceWallClock lets time pass with no records. Wall-clock timers fire, and
// topics fall idle.
func (d *Driver) AdvanceWallClock(by time.Duration) {
	d.t.Helper()
	if by < 0 {
		d.t.Fatalf("testenv: the wall clock can't go back by %v", -by)
	}
	end := d.now + by.Milliseconds()
	// An idle topic's clock runs on from the moment at which that is noticed.
	stops := []int64{end}
	for _, n := range d.plan.Nodes {
		for topic, s := range d.sources {
			if n.Source != nil && n.Source.Reads(topic) {
				stops = append(stops, min(max(s.lastRecord+n.Source.Idle, d.now), end))
			}
		}
	}
	slices.Sort(stops)
	for _, d.now = range slices.Compact(stops) {
		d.running.SetNow(d.now)
		for topic := range d.sources {
			d.running.CaughtUp(topic, 0, d.now)
		}
		d.must(d.running.Settle())
	}
}

// Now returns the wall clock.
func (d *Driver) Now() time.Time { return timeOf(d.now) }

// Row is a row of a table. Its Value is decoded as that of a [Message] is.
type Row[V any] struct {
	Key   string
	Value V
	// Start and End are the bounds of its window, if it has one.
	Start, End time.Time
}

// Rows returns a table, ordered by the start of the window and then by key.
func Rows[V any](d *Driver, table string) []Row[V] {
	d.t.Helper()
	var tables []string
	for _, n := range d.plan.Nodes {
		if n.Table {
			tables = append(tables, n.Name)
		}
	}
	d.mustHave("table", table, tables)
	n := d.plan.Node(table)
	writer := rowjson.New(n)
	var rows []Row[V]
	for stored, err := range d.running.Rows(table) {
		d.must(err)
		row := Row[V]{Key: stored.Key}
		d.must(decode(writer.Append(nil, stored), &row.Value))
		if n.Window().Kind != window.None {
			row.Start, row.End = timeOf(stored.Window), timeOf(stored.Time)
		}
		rows = append(rows, row)
	}
	return rows
}

// Output returns what the pipeline has written to a topic since the last call.
func Output[V any](d *Driver, topic string) []Message[V] {
	d.t.Helper()
	d.mustHave("output topic", topic, d.plan.OutputTopics())
	var messages []Message[V]
	for _, written := range d.output[topic] {
		m := Message[V]{Key: written.Key, Time: written.Time, Headers: written.Headers, Null: written.Null}
		if !m.Null {
			d.must(decode(written.Value, &m.Value))
		}
		messages = append(messages, m)
	}
	delete(d.output, topic)
	return messages
}

func (d *Driver) tap(e engine.Emitted) {
	s := e.Send
	m := Message[[]byte]{Key: string(s.Key), Value: s.Value, Time: timeOf(s.Time), Null: s.Value == nil}
	for _, h := range s.Headers {
		if m.Headers == nil {
			m.Headers = map[string]string{}
		}
		m.Headers[h.Key] = string(h.Value)
	}
	d.output[s.Topic] = append(d.output[s.Topic], m)
}

// Rejection is a record that a node could not use.
type Rejection struct {
	// Topic is empty for one that stems from no single record of a topic.
	Topic  string
	Offset int64
	Node   string
	// Reason is malformed, invalid, late or future.
	Reason     string
	Message    string
	Key, Value string
}

// Rejected returns the records that have been rejected since the last call.
func (d *Driver) Rejected() []Rejection {
	rejected := d.rejected
	d.rejected = nil
	return rejected
}

func (d *Driver) reject(record []byte) {
	var r Rejection
	d.must(json.Unmarshal(record, &r))
	d.rejected = append(d.rejected, r)
}

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func bytesOf(v any) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(v), nil
	case []byte:
		return v, nil
	}
	return json.Marshal(v)
}

func decode(data []byte, into any) error {
	switch into := into.(type) {
	case *string:
		*into = string(data)
	case *[]byte:
		*into = data
	default:
		decoder := json.NewDecoder(strings.NewReader(string(data)))
		decoder.UseNumber()
		return decoder.Decode(into)
	}
	return nil
}
