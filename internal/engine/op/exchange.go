package op

import "github.com/edge/edge/internal/lang/wire"

// An Exchange is an edge of the plan that crosses partitions. Messages from one
// partition to another arrive once and in order, and progress behind them.
type Exchange interface {
	// Send delivers a message to a partition: at once, if it is this one.
	Send(to int32, message []byte) error
	// Packs reports whether all partitions can read messages in binary forms, and SendPacked sends one.
	Packs() bool
	SendPacked(to int32, message []byte) error
	// SendTo delivers a message to a key's owner or, for a global table, to all.
	SendTo(key string, global bool, message []byte) error
	// Sync says how far this partition's messages have come, and returns how far those of all have.
	Sync(own Progress) Progress
	// Own returns what Sync was last told.
	Own() Progress
}

// A Route is an exchange of whole records.
type Route struct {
	Exchange
	n      *Node
	codec  *Codec
	arrive func(key string, r *Record) error
	buf    []byte
}

// Route returns an exchange that calls arrive, in the partition that owns the
// key, with a record that has at least what is needed.
func (n *Node) Route(role string, needed Need, arrive func(key string, r *Record) error) *Route {
	x := &Route{n: n, codec: n.NewCodec(needed), arrive: arrive}
	x.Exchange = n.Exchange(role, func(message string) error {
		in := wire.NewReader(message)
		key := in.Text()
		r, err := x.codec.Decode(in.Rest())
		if err != nil {
			return err
		}
		return arrive(key, r)
	})
	return x
}

func (x *Route) Push(key string, r *Record) error {
	if _, here := x.n.Owner(key); here && (!r.mayBeLarge() || x.encode(key, r)) {
		return x.arrive(key, r)
	} else if here {
		return nil
	}
	return x.Ship(key, false, r)
}

// Ship is push by way of a message, to the key's owner or to all.
func (x *Route) Ship(key string, global bool, r *Record) error {
	if !x.encode(key, r) {
		return nil
	}
	return x.SendTo(key, global, x.buf)
}

// encode puts the message into buf, or rejects a record that is too large.
func (x *Route) encode(key string, r *Record) bool {
	x.buf = x.codec.Append(wire.AppendText(x.buf[:0], key), r)
	return x.n.Fits(r, len(x.buf))
}
