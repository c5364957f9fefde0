package engine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// frameSize is where a frame is cut: large enough to compress well.
const frameSize = 256 << 10

// exchange is the [op.Exchange].
type exchange struct {
	e       *Engine
	name    string // in frames and checkpoints
	wants   *wants
	deliver func(message string) error

	out    [][]byte       // messages not yet in a frame, by partition; nil before the first
	packed bool           // some of this batch's are
	heard  []op.Progress  // by partition, this one included
	silent bool           // heard is shared, and not saved
	told   [routes]notice // the last along each; what goes to all counts as a report too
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
		heard: heard, silent: silent,
	}
	for r := range routes {
		x.told[r].Progress = op.Unknown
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
	x.out[to] = wire.AppendText(grow.For(x.out[to], len(message)+binary.MaxVarintLen32), message)
	x.e.batch.Held += len(message)
	return nil
}

func (x *exchange) Packs() bool { return x.e.peers.Packing }

func (x *exchange) SendPacked(to int32, message []byte) error {
	x.packed = true
	return x.Send(to, message)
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

// flush puts the messages into the batch, with the progress for each route, which may be nothing.
func (x *exchange) flush(progress [routes]string) {
	if x.out == nil && progress == [routes]string{} {
		return
	} else if x.out == nil {
		x.out = make([][]byte, x.e.cfg.Partitions)
	}
	for to := range x.e.cfg.Partitions {
		switch to {
		case x.e.cfg.Partition:
			continue
		case hub:
			x.frame(to, cmp.Or(progress[direct], progress[report]))
		default:
			x.frame(to, progress[direct])
		}
		if progress[relay] != "" {
			x.e.post(to, wire.Frame{Edge: relayPrefix + x.name, Progress: progress[relay]})
		}
	}
	x.packed = false
}

func (e *Engine) post(to int32, frame wire.Frame) {
	frame.Sender = e.cfg.Partition
	e.sends = append(e.sends, state.Send{Topic: e.cfg.Plan.Shuffle(), Partition: to, Value: frame.Encode()})
}

func (x *exchange) frame(to int32, progress string) {
	if len(x.out[to]) == 0 && progress == "" {
		return
	}
	x.e.post(to, wire.Frame{Edge: x.name, Messages: wire.View(x.out[to]), Progress: progress, Packed: x.packed && len(x.out[to]) > 0})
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
		err = x.receiveProgress(frame)
	}
	if err != nil {
		return fmt.Errorf("%s from partition %d: %w", x.name, frame.Sender, err)
	}
	return nil
}

func (x *exchange) receiveProgress(frame wire.Frame) error {
	p, err := decodeProgress(frame.Progress)
	switch {
	case err != nil:
		return err
	case frame.Edge != x.name:
		x.hearRelay(p)
	default:
		x.hear(frame.Sender, p)
		x.e.expect(x.news(relay))
	}
	return nil
}
