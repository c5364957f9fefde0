package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/state"
)

const (
	// frameSize is where a frame is cut: large enough to compress well.
	frameSize = 256 << 10
	// progressEvery is how often progress goes out, in milliseconds. Each time
	// costs every partition a write to every inbox.
	progressEvery = 1000
)

// exchange is the [op.Exchange].
type exchange struct {
	e       *Engine
	name    string // in frames and checkpoints
	wants   *wants
	deliver func(message string) error

	out    [][]byte      // messages not yet in a frame, by partition; nil before the first
	heard  []op.Progress // by partition, this one included
	silent bool          // heard is shared, and not saved
	sent   op.Progress
	sentAt int64
}

// unheard returns what the exchanges share that have heard no progress. Most never
// do, and a copy for each would grow as tables times partitions squared.
func (e *Engine) unheard() []op.Progress {
	if i := slices.IndexFunc(e.exchanges, func(x *exchange) bool { return x.silent }); i >= 0 {
		return e.exchanges[i].heard
	}
	return slices.Repeat([]op.Progress{op.Unknown}, int(e.cfg.Partitions))
}

// hear notes a partition's progress.
func (x *exchange) hear(from int32, p op.Progress) {
	if x.heard[from] == p {
		return
	}
	if x.silent {
		x.heard, x.silent = slices.Clone(x.heard), false
		x.e.saved.Heard[x.name] = x.heard
	}
	x.heard[from] = p
}

func (e *Engine) newExchange(name string, wants *wants, deliver func(string) error) *exchange {
	heard := e.saved.Heard[name]
	silent := len(heard) != int(e.cfg.Partitions) || !slices.ContainsFunc(heard, func(p op.Progress) bool { return p != op.Unknown })
	if silent {
		heard = e.unheard()
		delete(e.saved.Heard, name)
	}
	x := &exchange{
		e: e, name: name, wants: wants, deliver: deliver,
		heard: heard, silent: silent, sent: op.Unknown,
	}
	e.exchanges = append(e.exchanges, x)
	return x
}

func (x *exchange) Send(to int32, message []byte) error {
	if to == x.e.cfg.Partition {
		return x.deliver(wire.View(message))
	}
	if x.out == nil {
		x.out = make([][]byte, x.e.cfg.Partitions)
	}
	if len(x.out[to])+len(message) > frameSize {
		x.frame(to, "")
	}
	x.out[to] = wire.AppendText(x.out[to], message)
	x.e.batch.Held += len(message)
	return nil
}

func (x *exchange) SendTo(key string, global bool, message []byte) error {
	if !global {
		to, _ := x.e.batch.Owner(key)
		return x.Send(to, message)
	}
	for to := range x.e.cfg.Partitions {
		if err := x.Send(to, message); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) Own() op.Progress { return x.heard[x.e.cfg.Partition] }

func (x *exchange) Sync(own op.Progress) op.Progress {
	if !x.wants.clock {
		own = op.Progress{Horizon: op.Unknown.Horizon, Loaded: own.Loaded}
	}
	if !x.wants.loaded {
		own.Loaded = 0
	}
	if !x.wants.quiet {
		own.Quiet = 0
	}
	x.hear(x.e.cfg.Partition, own)
	all := op.Complete
	for _, p := range x.heard {
		all = all.Least(p)
	}
	return all
}

// flush puts the messages into the batch, with this partition's progress if it is due.
func (x *exchange) flush() {
	own, encoded := x.heard[x.e.cfg.Partition], ""
	due := x.e.eager || own.Loaded != x.sent.Loaded || x.e.batch.Now-x.sentAt >= progressEvery || x.e.batch.Now < x.sentAt
	if due && own != x.sent {
		x.sent, x.sentAt, encoded = own, x.e.batch.Now, encodeProgress(own)
	}
	if x.out == nil && encoded == "" {
		return
	} else if x.out == nil {
		x.out = make([][]byte, x.e.cfg.Partitions)
	}
	for to := range x.e.cfg.Partitions {
		if to != x.e.cfg.Partition {
			x.frame(to, encoded)
		}
	}
}

func (x *exchange) frame(to int32, progress string) {
	if len(x.out[to]) == 0 && progress == "" {
		return
	}
	frame := wire.Frame{Sender: x.e.cfg.Partition, Edge: x.name, Messages: wire.View(x.out[to]), Progress: progress}
	x.e.sends = append(x.e.sends, state.Send{Topic: x.e.cfg.Plan.Shuffle(), Partition: to, Value: frame.Encode()})
	x.out[to] = x.out[to][:0]
	if cap(x.out[to])*len(x.out) > x.e.batch.Memory/4 {
		x.out[to] = nil
	}
}

func (x *exchange) receive(frame wire.Frame, data []byte) (err error) {
	e, applied := x.e, 0
	if at := e.saved.Frame; at.Messages > 0 && at.Hash == xxhash.Sum64(data) {
		applied = at.Messages
	}
	for r, i := wire.NewReader(frame.Messages), 0; r.More() && err == nil; i++ {
		message := r.Text()
		if err = r.Err(); err == nil && x.deliver == nil {
			err = wire.ErrDamaged
		}
		if err == nil && i > applied && e.Full() {
			e.saved.Frame = savedFrame{xxhash.Sum64(data), i}
			return ErrFull
		}
		if err == nil && i >= applied {
			err = x.deliver(message)
		}
	}
	e.saved.Frame = savedFrame{}
	if err == nil && frame.Progress != "" {
		var p op.Progress
		p, err = decodeProgress(frame.Progress)
		x.hear(frame.Sender, p)
	}
	if err != nil {
		return fmt.Errorf("%s from partition %d: %w", x.name, frame.Sender, err)
	}
	return nil
}

func encodeProgress(p op.Progress) string {
	b := wire.AppendText(nil, p.HeldBy.Topic)
	for _, n := range []int64{int64(p.HeldBy.Partition), p.Clock, p.Bound, p.Loaded, p.Fastest} {
		b = wire.AppendInt(b, n)
	}
	b = append(b, op.FlagIf(p.Idle, 1))
	if p.Quiet != 0 {
		b = wire.AppendInt(b, p.Quiet)
	}
	return string(b)
}

func decodeProgress(data string) (p op.Progress, err error) {
	r := wire.NewReader(data)
	p.HeldBy = op.SourcePartition{Topic: strings.Clone(r.Text()), Partition: int32(r.Int())}
	p.Clock, p.Bound, p.Loaded, p.Fastest, p.Idle = r.Int(), r.Int(), r.Int(), r.Int(), r.Byte() != 0
	if r.More() {
		p.Quiet = r.Int()
	}
	return p, r.Err()
}
