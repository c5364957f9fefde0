package engine

import (
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
)

// This file decides when progress is sent, and to whom.
//
// If each of N partitions tells all the others, a round costs N² frames, and as
// many transaction markers. So a clock that merely advances is reported to the hub
// alone, which relays the least of all clocks. That is still behind the data: an
// inbox is one log, and the hub reads a report only once its transaction has
// committed, when all that the sender had for other inboxes is in them.
//
// Any other change goes straight to all, and so does everything in an eager batch.
// Fresh queries and cuts therefore never wait for the hub.
const hub = 0

// relayPrefix begins the edge of a relay. No node's name can, so a release without relays passes over it.
const relayPrefix = ".least."

// In milliseconds.
const (
	// directEvery and hopEvery are the least time between two frames of progress on
	// one edge. Two hops by way of the hub take no longer than the direct one.
	directEvery = 1000
	hopEvery    = directEvery / 2
	// lull is how long progress waits that rings no alarm, and then goes with the next
	// batch that has input. After twice as long it makes a batch of its own.
	lull = 5000
)

// A notice is progress that has been sent, and when.
type notice struct {
	op.Progress
	at int64
}

// A route is a way for progress to go.
type route uint8

const (
	direct route = iota // a partition's own, to all
	report              // the same, to the hub
	relay               // the least of all, from the hub
	routes
)

// news is progress that a route has yet to carry.
type news struct {
	op.Progress
	from, by int64 // when it may go, and when it must
	urgent   bool
}

var noNews = news{from: op.Forever, by: op.Forever}

// news returns what is to be said along a route.
func (x *exchange) news(r route) news {
	e, last := x.e, x.told[r]
	p, known, from := x.Own(), x.told[report].Progress, last.at+hopEvery
	switch {
	case r == relay && (e.cfg.Partition != hub || !e.peers.Relays || !x.wants.clock || e.still):
		return noNews
	case r == relay:
		p, known = x.least(), last.Progress
	case (r == report) != x.onlyAdvanced():
		return noNews
	case r == direct:
		from = last.at + directEvery
	}
	switch now := e.batch.Now; {
	case p == last.Progress && p == known:
		return noNews
	case now < last.at, r == direct && (e.eager || p.Loaded != last.Loaded):
		return news{p, now, now, true}
	case !e.peers.Relays || x.awaited(known, p):
		return news{p, from, from, true}
	case e.touched:
		return news{p, from, last.at + lull, false}
	}
	return news{p, from, last.at + 2*lull, false}
}

// onlyAdvanced reports whether a relay can tell all that is new of this partition's progress.
func (x *exchange) onlyAdvanced() bool {
	p, all := x.Own(), x.told[direct]
	return x.e.peers.Relays && !x.e.eager && all.Clock != op.Never && p.Clock >= x.told[report].Clock && p.Clock != op.Forever &&
		p.Bound == op.Forever && all.Bound == op.Forever && p.Loaded == all.Loaded && p.Quiet == all.Quiet && p.Idle == all.Idle && p.Replaying == all.Replaying
}

// awaited reports whether a change of progress may bring about a result.
func (x *exchange) awaited(was, is op.Progress) bool {
	fastest := func(p op.Progress) op.Horizon { return op.Horizon{Clock: p.Fastest, Bound: op.Forever} }
	return is.Idle != was.Idle || is.Quiet != was.Quiet || is.Clock < was.Clock || is.Bound < was.Bound || was.Clock == op.Never ||
		x.wants.alarms.ring(was.Horizon, is.Horizon) || x.wants.alarms.ring(fastest(was), fastest(is))
}

// least is what the hub relays: the slowest clock, and the fastest.
func (x *exchange) least() op.Progress {
	all, fastest := op.Complete, int64(op.Never)
	for _, p := range x.heard {
		if all = all.Least(p); p != op.Unknown {
			fastest = max(fastest, p.Fastest)
		}
	}
	// Forever may be taken back, which a relay can't do. Every partition has said it to all.
	if all.Clock == op.Forever {
		all.Clock = op.Never
	}
	return op.Progress{Horizon: op.Horizon{Clock: all.Clock, Bound: op.Forever}, HeldBy: all.HeldBy, Fastest: fastest}
}

// hearRelay raises the clocks of the partitions that may have reported to the hub.
// What they have said directly can be newer than the relay, and then stays.
func (x *exchange) hearRelay(least op.Progress) {
	for from, p := range x.heard {
		if int32(from) == x.e.cfg.Partition || p.Bound != op.Forever {
			continue
		}
		if p.Clock < least.Clock {
			p.Clock, p.HeldBy = least.Clock, least.HeldBy
		}
		p.Fastest = max(p.Fastest, least.Fastest)
		x.hear(int32(from), p)
	}
}

// flush puts the exchanges' messages into the batch, and behind them the progress that is due.
func (e *Engine) flush() {
	// The other edges' reports and relays cost nothing in a transaction that has one.
	var taken [routes]bool
	for _, x := range e.exchanges {
		taken[report] = taken[report] || x.news(report).by <= e.batch.Now
		taken[relay] = taken[relay] || x.news(relay).by <= e.batch.Now
	}
	e.newsAt = op.Forever
	for _, x := range e.exchanges {
		var progress [routes]string
		for r := range routes {
			if n := x.news(r); n.by <= e.batch.Now || taken[r] && n.from <= e.batch.Now {
				x.told[r], progress[r] = notice{n.Progress, e.batch.Now}, encodeProgress(n.Progress)
				if r == direct {
					x.told[report] = x.told[direct]
				}
			} else {
				e.expect(n)
			}
		}
		x.flush(progress)
	}
}

func (e *Engine) expect(n news) {
	if n.urgent {
		e.newsAt = min(e.newsAt, n.by)
	}
}

// NewsAt returns when to Freeze for the sake of progress that other partitions
// may be waiting for, by the wall clock, or [Forever].
func (e *Engine) NewsAt() int64 { return e.newsAt }

const (
	flagIdle = 1 << iota
	flagReplaying
)

func encodeProgress(p op.Progress) string {
	b := wire.AppendText(nil, p.HeldBy.Topic)
	for _, n := range []int64{int64(p.HeldBy.Partition), p.Clock, p.Bound, p.Loaded, p.Fastest} {
		b = wire.AppendInt(b, n)
	}
	b = append(b, op.FlagIf(p.Idle, flagIdle)|op.FlagIf(p.Replaying, flagReplaying))
	if p.Quiet != 0 {
		b = wire.AppendInt(b, p.Quiet)
	}
	return string(b)
}

func decodeProgress(data string) (p op.Progress, err error) {
	r := wire.NewReader(data)
	p.HeldBy = op.SourcePartition{Topic: strings.Clone(r.Text()), Partition: int32(r.Int())}
	p.Clock, p.Bound, p.Loaded, p.Fastest = r.Int(), r.Int(), r.Int(), r.Int()
	flags := r.Byte()
	p.Idle, p.Replaying = flags&flagIdle != 0, flags&flagReplaying != 0
	if r.More() {
		p.Quiet = r.Int()
	}
	return p, r.Err()
}
