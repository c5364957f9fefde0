// Package engine runs a plan's operators for one state partition. It touches no
// clock, goroutine, SQL or network: records, frames and the time go in, and a
// batch of changes comes out.
//
// A record is pushed through the graph of nodes by plain calls. Where an
// operator needs all of a key's records in one place, it sends those that
// belong elsewhere through an exchange. At each commit, Freeze ticks the nodes
// in plan order: each hands on what it has gathered, learns how far its inputs
// have come, and acts on its new watermark.
//
// Three rules keep the numbers right:
//
//   - All that outlives a batch is in a row or in the checkpoint. An engine
//     rebuilt from those continues as this one would.
//   - Progress arrives behind the data that it speaks of.
//   - A record is judged late by the clock of its own source partition, which it
//     carries. No watermark is ahead of that clock, so a record that is not late
//     finds its window open, wherever and whenever it arrives.
package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Config is what an engine starts from.
type Config struct {
	Plan                  *plan.Plan
	Partition, Partitions int32
	// Former, Switch and Attach say how to get to Plan; see [edit.Request].
	Former *plan.Plan
	Switch int64
	Attach bool
	// Store holds the rows as of Checkpoint.
	Store      state.Reader
	Checkpoint state.Checkpoint
	Formats    *format.Env
	// Now is the wall clock, in epoch milliseconds.
	Now int64
	// Memory is about how many bytes a batch may hold. The default is 16 MiB.
	Memory int
	// OutputLimits holds the most bytes of key and value that an output topic
	// takes in one record. A topic that it doesn't name takes [MaxRowSize].
	OutputLimits map[string]int
	// KeepExpired turns `retain` off.
	KeepExpired bool
	// Tap, if set, sees each record that a node sends to its `to`, before any commit.
	Tap func(Emitted)
}

// Emitted is a record for an output topic, before and after encoding. Key and
// Value are valid only during the call to Tap.
type Emitted struct {
	Node       *plan.Node
	Key, Value value.Value
	Time       int64
	Send       state.Send
}

// What the engine shares with its operators, under the names that its callers use.
type (
	Input           = op.Input
	Header          = op.Header
	Counts          = op.Counts
	SourcePartition = op.SourcePartition
	StopError       = op.StopError
)

// Likewise.
const (
	Forever    = op.Forever
	MaxRowSize = op.MaxRowSize
	MaxKeySize = op.MaxKeySize
)

// NoTime is the timestamp of a record that has none, as in Kafka.
const NoTime = -1

// Engine is one partition's operators. It belongs to one goroutine, and after
// any error but [format.ErrUnavailable] and [ErrFull] it must be dropped.
type Engine struct {
	cfg   Config
	batch op.Batch

	nodes     []*node
	sources   map[string][]*source // by topic or pattern
	matched   map[string][]*source // by topic; see sourcesOf
	topics    []string             // see SetTopics
	topic     string               // of the last record
	ofTopic   []*source
	exchanges []*exchange
	stages    map[string]int // by edge
	gates     gates
	typos     typos
	shadow    shadow
	chores    chores

	saved   *saved
	encoded []byte // saved, as of the last batch
	sends   []state.Send
	sent    int    // how many sends the last batch had
	arena   []byte // see keep

	peers     Peers
	newsAt    int64 // see NewsAt
	encodedAt int64

	eager, touched, still, lingers bool
}

// New returns an engine that continues from cfg.Checkpoint. After
// [format.ErrUnavailable], try again: at once if [format.Supply] says so, else later.
func New(cfg Config) (*Engine, error) {
	cfg.Formats = cfg.Formats.Offline()
	saved, err := decodeSaved(cfg.Checkpoint.Engine)
	if err != nil {
		return nil, err
	}
	layout, err := saved.adopt(edit.Request{
		Former: cfg.Former, Next: cfg.Plan, Switch: cfg.Switch, Attach: cfg.Attach, Topics: cfg.Checkpoint.Topics, Now: cfg.Now,
	})
	if err != nil {
		return nil, err
	}
	cfg.Plan = layout.Plan
	e := build(cfg, saved, layout)
	if err := op.CheckBacklogs(Tables(cfg.Plan), cfg.Checkpoint); err != nil {
		return nil, err
	}
	e.encoded = cfg.Checkpoint.Engine
	if cfg.Partition == 0 {
		e.typos.doubts = cfg.Plan.Warnings()
	}
	for _, n := range e.nodes {
		if err := n.openFormats(); errors.Is(err, format.ErrUnavailable) {
			return nil, fmt.Errorf("node %s: %w", n.Name, err)
		} else if err != nil {
			return nil, &op.StopError{Err: fmt.Errorf("node %s: %w", n.Name, err)}
		}
	}
	return e, nil
}

// StandStill keeps the engine from making work for itself, while a cut is taken.
func (e *Engine) StandStill(still bool) { e.still = still }

// Peers says what the owners of all partitions can do that an earlier release can't.
type Peers struct {
	Relays  bool // pass progress on by way of partition 0
	Packing bool // read frames that are [wire.Frame.Packed]
}

// SetPeers may be called between any two calls. Until then the engine assumes nothing.
func (e *Engine) SetPeers(p Peers) { e.peers = p }

// SetNow tells the engine the wall clock.
func (e *Engine) SetNow(ms int64) { e.batch.Now = ms }

// sourcesOf returns the sources that read a topic or a feed of it, in the plan's order. A pattern stands for itself.
func (e *Engine) sourcesOf(topic string) []*source {
	sources, known := e.matched[topic]
	if known {
		return sources
	}
	name := topicOf(topic)
	for _, n := range e.nodes {
		if n.source != nil && name+n.Source.Feed == topic && (n.Source.Topic == name || n.Source.Reads(name)) {
			sources = append(sources, n.source)
		}
	}
	if e.matched == nil {
		e.matched = map[string][]*source{}
	}
	e.matched[topic] = sources
	return sources
}

// topicOf returns an input's topic, less the suffix of a feed.
func topicOf(input string) string {
	topic, _, _ := strings.Cut(input, edit.FeedMark)
	return topic
}

// Expects reports whether a topic matches a pattern that the pipeline has run
// with before. If it has no offsets, it was made since, and `start` doesn't apply.
func (e *Engine) Expects(topic string) bool {
	return slices.ContainsFunc(e.sourcesOf(topic), func(s *source) bool { return s.n.Source.IsPattern() && s.clocks.resumed })
}

// SetTopics names, in sorted order, the topics whose partitions here have all been added.
// A pattern's watermark then waits if another partition has found a topic sooner.
func (e *Engine) SetTopics(topics []string) { e.topics = append([]string{}, topics...) }

// AddPartition declares a source partition that this engine reads. Until it
// has a record or is idle, it holds the watermark where it is.
func (e *Engine) AddPartition(topic string, partition int32) {
	for _, s := range e.sourcesOf(topic) {
		s.clocks.partition(topicOf(topic), partition)
	}
}

// CaughtUp says that the broker, asked at asOf, had nothing unread in a source
// partition. Nothing else makes a partition idle, so a stalled fetch doesn't.
func (e *Engine) CaughtUp(topic string, partition int32, asOf int64) {
	for _, s := range e.sourcesOf(topic) {
		// A feed is idle just when its twin is, or the two could differ on what is late.
		if s.n.twin == nil || !s.n.twin.n.wants.clock {
			s.clocks.partition(topicOf(topic), partition).caughtUp = asOf
		}
	}
}

// AdvanceTo moves the clock of each of the topic's partitions to at least t, as
// if a record of that time had been read.
func (e *Engine) AdvanceTo(topic string, t int64) {
	for _, s := range e.sourcesOf(topic) {
		s.clocks.liftAll(topicOf(topic), t)
	}
}

// Process takes in one source record. A bad record is rejected, and is no
// error. After [format.ErrUnavailable] nothing has changed: try it again, as with [New].
func (e *Engine) Process(in *op.Input) error {
	if in.Topic != e.topic {
		e.topic, e.ofTopic = in.Topic, e.sourcesOf(in.Topic)
		for _, s := range e.ofTopic {
			if err := s.turnTo(topicOf(in.Topic)); err != nil {
				return &op.StopError{Err: err}
			}
		}
	}
	sources := e.ofTopic
	for _, s := range sources {
		s.fault = s.decode(in)
		if s.fault != nil && errors.Is(s.fault, format.ErrUnavailable) {
			return s.fault
		}
	}
	for _, s := range sources {
		if err := s.push(in); err != nil {
			return err
		}
	}
	return nil
}

// ErrFull says that the batch has filled in the middle of a frame, each of whose
// records may fan out. Freeze until the engine is not Full, and give it the same frame
// again. Those checkpoints say how far it has come, so their inbox offset is the frame's own.
var ErrFull = errors.New("the batch is full")

// Receive takes in one record of the inbox, or a part of it: see [ErrFull].
func (e *Engine) Receive(data []byte) error {
	frame, err := wire.DecodeFrame(data)
	if err == nil && (frame.Sender < 0 || frame.Sender >= e.cfg.Partitions) {
		err = wire.ErrDamaged
	}
	if err != nil {
		return &op.StopError{Err: fmt.Errorf("cannot read a record of %s: %w", e.cfg.Plan.Shuffle(), err)}
	}
	if frame.Messages != "" && e.shadow.takes(frame.Edge) {
		return nil
	}
	edge := strings.TrimPrefix(frame.Edge, relayPrefix)
	for _, x := range e.exchanges {
		if x.name == edge {
			return stopIfDamaged(x.receive(frame, data))
		}
	}
	if frame.Messages == "" {
		return nil // only progress, for a node that has been removed
	}
	return &op.StopError{Err: fmt.Errorf("%s holds records for %q, which this pipeline lacks: run the previous pipeline "+
		"with --until-caught-up so that they are applied, then this one", e.cfg.Plan.Shuffle(), frame.Edge)}
}

// Shadows reports whether a frame's edge belongs to a pending edit, and so to no answer yet.
func (e *Engine) Shadows(edge string) bool {
	id, _, _ := strings.Cut(edge, ".")
	return e.shadow.Shadow[id] != nil
}

// SetMemory changes [Config.Memory].
func (e *Engine) SetMemory(bytes int) { e.batch.Memory = bytes }

// Full reports whether to Freeze before any more input: the batch has used its
// memory, or earlier records have work left.
func (e *Engine) Full() bool { return e.batch.Behind || e.batch.Size() >= e.batch.Memory }

// Busy reports whether the last Freeze left work for the next one.
func (e *Engine) Busy() bool { return e.batch.Busy }

// Touch makes the next Freeze return a batch even if nothing has changed.
func (e *Engine) Touch() { e.touched = true }

// Linger lets the next Freeze return nil if only time has passed, and has closed no
// window. A batch within a few seconds has the clocks; a crash before that merely
// sets them back to where the inbox is read again.
func (e *Engine) Linger() { e.lingers = !e.Pending() && !e.Busy() && !e.HasChores() }

// Freeze ends the batch, and returns it, or nil if nothing has changed. The
// previous batch must have been Committed. Progress is normally sent when it
// is due; eager sends it now.
func (e *Engine) Freeze(eager bool) (*state.Batch, error) {
	e.eager, e.batch.Busy, e.batch.Behind, e.batch.Passing = eager, false, false, 0
	e.gates.tick()
	e.chores.begin()
	for _, n := range e.nodes {
		if err := n.tick(); err != nil {
			return nil, stopIfDamaged(fmt.Errorf("node %s: %w", n.Name, err))
		}
	}
	if err := e.chores.sweep(); err != nil {
		return nil, err
	}
	e.shadow.tick()
	e.flush()
	batch := &state.Batch{Changes: e.batch.View.Freeze(), Sends: e.sends}
	changed := e.touched || len(batch.Changes) > 0 || len(batch.Sends) > 0
	if age := e.batch.Now - e.encodedAt; changed || !e.lingers || age >= lull || age < 0 {
		e.saved.Version, e.saved.Serial = max(e.batch.Version, e.batch.Passing), e.batch.LastSerial
		encoded, err := e.saved.encode()
		if err != nil {
			return nil, err
		}
		if changed = changed || !bytes.Equal(encoded, e.encoded); changed {
			e.encoded, e.encodedAt = encoded, e.batch.Now
		}
	}
	e.sends, e.sent, e.batch.Held, e.eager, e.touched, e.lingers = nil, len(e.sends), 0, false, false, false
	if !changed {
		e.Committed()
		return nil, nil
	}
	batch.Checkpoint = state.Checkpoint{Sum: e.batch.View.Sum, Rows: e.batch.View.Counts(), Engine: e.encoded}
	return batch, nil
}

// Committed says that the frozen batch is now in the store.
func (e *Engine) Committed() { e.batch.View.Thaw() }

func (e *Engine) send(s state.Send) {
	e.batch.Held += len(s.Key) + len(s.Value) + op.SendOverhead
	if len(e.sends) == cap(e.sends) {
		e.sends = slices.Grow(e.sends, max(len(e.sends), e.sent))
	}
	e.sends = append(e.sends, s)
}

// keep returns a copy of b, which is not nil. Many small ones share an allocation.
func (e *Engine) keep(b []byte) []byte {
	const block = 32 << 10
	if len(b) > block/8 {
		return bytes.Clone(b)
	}
	if len(b) >= cap(e.arena)-len(e.arena) {
		e.arena = make([]byte, 0, block)
	}
	from := len(e.arena)
	e.arena = append(e.arena, b...)
	return slices.Clip(e.arena[from:])
}

func stopIfDamaged(err error) error {
	if errors.Is(err, wire.ErrDamaged) {
		return &op.StopError{Err: err}
	}
	return err
}
