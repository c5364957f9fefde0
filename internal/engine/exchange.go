package engine

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

const (
	// frameSize is where a frame is cut: large enough to compress well.
	frameSize = 256 << 10
	// progressEvery is how often progress goes out, in milliseconds. Each time
	// costs every partition a write to every inbox.
	progressEvery = 1000
)

// An exchange is an edge of the plan that crosses partitions. Messages from one
// partition to another arrive once and in order, and progress behind them.
type exchange struct {
	e       *Engine
	name    string // in frames and checkpoints
	needs   *needs
	deliver func(message string) error

	out    [][]byte   // messages not yet in a frame, by partition
	heard  []progress // by partition, this one included
	sent   progress
	sentAt int64
}

// exchange adds a shuffle stage to the node. A delivered message is valid only
// during the call.
func (n *node) exchange(role string, deliver func(message string) error) *exchange {
	n.depth++
	return n.e.newExchange(n.Name+"."+role, &n.needs, deliver)
}

func (e *Engine) newExchange(name string, needs *needs, deliver func(string) error) *exchange {
	if len(e.saved.Heard[name]) != int(e.cfg.Partitions) {
		e.saved.Heard[name] = slices.Repeat([]progress{unknown}, int(e.cfg.Partitions))
	}
	x := &exchange{
		e: e, name: name, needs: needs, deliver: deliver,
		out: make([][]byte, e.cfg.Partitions), heard: e.saved.Heard[name], sent: unknown,
	}
	e.exchanges = append(e.exchanges, x)
	return x
}

// owner returns the partition where a key lives, and whether that is this one.
func (e *Engine) owner(key string) (partition int32, here bool) {
	partition = routing.PartitionOf(key, e.cfg.Partitions)
	return partition, partition == e.cfg.Partition
}

// send delivers a message to a partition: at once, if it is this one.
func (x *exchange) send(to int32, message []byte) error {
	if to == x.e.cfg.Partition {
		return x.deliver(wire.View(message))
	}
	if len(x.out[to])+len(message) > frameSize {
		x.frame(to, "")
	}
	x.out[to] = wire.AppendText(x.out[to], message)
	x.e.held += len(message)
	return nil
}

// sendTo delivers a message to a key's owner or, for a global table, to all.
func (x *exchange) sendTo(key string, global bool, message []byte) error {
	if !global {
		to, _ := x.e.owner(key)
		return x.send(to, message)
	}
	for to := range x.e.cfg.Partitions {
		if err := x.send(to, message); err != nil {
			return err
		}
	}
	return nil
}

// sync says how far this partition's messages have come, and returns how far
// those of all partitions have.
func (x *exchange) sync(own progress) progress {
	if !x.needs.clock {
		own = progress{horizon: unknown.horizon, Loaded: own.Loaded}
	}
	if !x.needs.loaded {
		own.Loaded = 0
	}
	x.heard[x.e.cfg.Partition] = own
	all := complete
	for _, p := range x.heard {
		all = all.least(p)
	}
	return all
}

// flush puts the messages into the batch, with this partition's progress if it is due.
func (x *exchange) flush() {
	own, encoded := x.heard[x.e.cfg.Partition], ""
	due := x.e.eager || own.Loaded != x.sent.Loaded || x.e.now-x.sentAt >= progressEvery || x.e.now < x.sentAt
	if due && own != x.sent {
		x.sent, x.sentAt, encoded = own, x.e.now, own.encode()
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
	if cap(x.out[to])*len(x.out) > x.e.cfg.Memory/4 {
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
		if err == nil && i > applied && e.cfg.MakeRoom != nil && e.Full() {
			e.saved.Frame = savedFrame{xxhash.Sum64(data), i}
			err = e.cfg.MakeRoom()
		}
		if err == nil && i >= applied {
			err = x.deliver(message)
		}
	}
	e.saved.Frame = savedFrame{}
	if err == nil && frame.Progress != "" {
		x.heard[frame.Sender], err = decodeProgress(frame.Progress)
	}
	if err != nil {
		return fmt.Errorf("%s from partition %d: %w", x.name, frame.Sender, err)
	}
	return nil
}

// A route is an exchange of whole records.
type route struct {
	*exchange
	n      *node
	codec  *codec
	arrive func(key string, r *record) error
	buf    []byte
}

// route returns an exchange that calls arrive, in the partition that owns the
// key, with a record that has at least what is needed.
func (n *node) route(role string, needed need, arrive func(key string, r *record) error) *route {
	x := &route{n: n, codec: n.e.newCodec(needed), arrive: arrive}
	x.exchange = n.exchange(role, func(message string) error {
		in := wire.NewReader(message)
		key := in.Text()
		r, err := x.codec.decode(in.Rest())
		if err != nil {
			return err
		}
		return arrive(key, r)
	})
	return x
}

func (x *route) push(key string, r *record) error {
	if _, here := x.e.owner(key); here && (!r.mayBeLarge() || x.encode(key, r)) {
		return x.arrive(key, r)
	} else if here {
		return nil
	}
	return x.ship(key, false, r)
}

// ship is push by way of a message, to the key's owner or to all.
func (x *route) ship(key string, global bool, r *record) error {
	if !x.encode(key, r) {
		return nil
	}
	return x.sendTo(key, global, x.buf)
}

// encode puts the message into buf, or rejects a record that is too large.
func (x *route) encode(key string, r *record) bool {
	x.buf = x.codec.append(wire.AppendText(x.buf[:0], key), r)
	return x.n.fits(r, len(x.buf))
}
