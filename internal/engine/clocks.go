package engine

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/engine/op"
)

// evidenceLasts is for how long, in milliseconds, the broker's word that a
// partition is caught up counts as news.
const evidenceLasts = 5000

// clocks keeps the clocks of the source partitions that one node reads here.
//
// Idleness concerns the whole topic, so partitions tell each other their
// slowest and fastest clock, and whether they are idle.
type clocks struct {
	n       *node
	saved   *savedClocks
	parts   map[op.SourcePartition]*sourcePartition
	last    *sourcePartition // the one asked for last
	peers   *exchange
	loaded  int64 // see gates
	resumed bool  // the node has read this topic or pattern before

	history []sample // of the topic's fastest clock, oldest first
	runOn   *sample  // where it stood when the whole topic fell idle
}

type sourcePartition struct {
	id         op.SourcePartition
	clock      *int64
	jumps      *savedJumps
	late       int   // records that the jump in it has made so
	lastRecord int64 // by the wall clock, as is the next
	caughtUp   int64
}

type sample struct{ wall, clock int64 }

type savedClocks struct {
	Topic      string           `json:"topic"`
	Partitions map[int32]*int64 `json:"partitions"`
	// Matched is Partitions for the topics of a pattern. It and Jumps are by topic and partition.
	Matched map[string]map[int32]*int64      `json:"matched,omitempty"`
	Jumps   map[string]map[int32]*savedJumps `json:"jumps,omitempty"`
	// Promised is the latest clock given out as progress. A partition that is
	// added to the topic starts from it.
	Promised int64 `json:"promised"`
	// Idle says that the whole topic is, and so holds its watermarks back.
	Idle bool `json:"idle,omitempty"`
}

func newClocks(n *node) *clocks {
	resumed := n.saved.Clocks != nil && n.saved.Clocks.Topic == n.Source.Topic
	if !resumed {
		n.saved.Clocks = &savedClocks{Topic: n.Source.Topic, Partitions: map[int32]*int64{}, Promised: op.Never}
	}
	c := &clocks{n: n, resumed: resumed, saved: n.saved.Clocks, parts: map[op.SourcePartition]*sourcePartition{}}
	c.peers = n.e.newExchange(partName(n.outline.Node, "clocks"), &wants{clock: n.wants.clock, alarms: n.wants.alarms}, nil)
	return c
}

func (c *clocks) partition(topic string, number int32) *sourcePartition {
	if c.last != nil && c.last.id.Partition == number && c.last.id.Topic == topic {
		return c.last
	}
	id := op.SourcePartition{Topic: topic, Partition: number}
	if c.parts[id] == nil {
		saved, jumps := c.saved.Partitions, map[int32]*savedJumps{}
		if c.n.Source.IsPattern() {
			saved = ofTopic(&c.saved.Matched, topic)
		}
		if c.n.wants.clock {
			jumps = ofTopic(&c.saved.Jumps, topic)
		}
		saved[number], jumps[number] = cmp.Or(saved[number], new(c.saved.Promised)), cmp.Or(jumps[number], new(savedJumps))
		c.parts[id] = &sourcePartition{id: id, clock: saved[number], jumps: jumps[number], lastRecord: c.n.Now}
	}
	c.last = c.parts[id]
	return c.last
}

func ofTopic[T any](all *map[string]map[int32]T, topic string) map[int32]T {
	if *all == nil {
		*all = map[string]map[int32]T{}
	}
	if (*all)[topic] == nil {
		(*all)[topic] = map[int32]T{}
	}
	return (*all)[topic]
}

// liftAll moves the clocks of one topic, or of all if it is the source's own name for them.
func (c *clocks) liftAll(topic string, t int64) {
	for _, p := range c.parts {
		if p.id.Topic == topic || c.saved.Topic == topic {
			*p.clock = max(*p.clock, t)
		}
	}
}

// tick applies idleness, and returns the source's progress in this partition.
func (c *clocks) tick() op.Progress {
	out := op.Complete
	if c.n.wants.clock {
		out = c.compare()
		c.saved.Promised = max(c.saved.Promised, out.Clock)
	}
	out = op.Progress{Horizon: op.Horizon{Clock: c.saved.Promised, Bound: op.Forever}, HeldBy: out.HeldBy, Loaded: c.loaded}
	if c.n.wants.quiet {
		out.Quiet = c.quiet()
	}
	return out
}

// quiet returns when the broker last vouched for all that is read here, if all is idle.
func (c *clocks) quiet() int64 {
	quiet := int64(op.Forever)
	for _, p := range c.parts {
		if !c.idle(p) {
			return 0
		}
		quiet = min(quiet, p.caughtUp)
	}
	return quiet
}

func (c *clocks) compare() op.Progress {
	for _, p := range c.parts {
		if c.idle(p) {
			p.release()
		}
	}
	c.peers.Sync(c.own())
	fastest, allIdle := int64(op.Never), true
	for _, p := range c.peers.heard {
		if p != op.Unknown {
			fastest = max(fastest, p.Fastest)
		}
		allIdle = allIdle && p.Idle
	}
	c.remember(fastest)
	c.liftIdle()
	c.runOnIf(allIdle && c.n.Source.AdvanceWhenIdle, fastest)
	c.saved.Idle = allIdle && !c.n.Source.AdvanceWhenIdle

	own := c.own()
	topic := c.peers.Sync(own)
	if len(c.parts) > 0 {
		return own
	}
	// With nothing to read, Forever would be true only until the topic gains a
	// partition. The topic's own clock holds nobody back for long.
	if topic.Clock == op.Forever && topic.HeldBy.Topic == "" {
		return op.Unknown
	}
	// A topic that is yet to be found here may have partitions to read.
	if known := c.n.e.topics; known != nil && c.n.Source.IsPattern() && !slices.Contains(known, topic.HeldBy.Topic) {
		return op.Unknown
	}
	return topic
}

// own sums up the source partitions that are read here.
func (c *clocks) own() op.Progress {
	own := op.Progress{Horizon: op.Complete.Horizon, Fastest: op.Never, Idle: true}
	for _, p := range c.parts {
		first := cmp.Or(cmp.Compare(*p.clock, own.Clock), cmp.Compare(p.id.Topic, own.HeldBy.Topic), cmp.Compare(p.id.Partition, own.HeldBy.Partition))
		if first < 0 || own.HeldBy.Topic == "" {
			own.Clock, own.HeldBy = *p.clock, p.id
		}
		own.Fastest = max(own.Fastest, *p.clock)
		own.Idle = own.Idle && c.idle(p) && c.n.Now-p.caughtUp <= evidenceLasts
	}
	return own
}

func (c *clocks) idle(p *sourcePartition) bool {
	return p.caughtUp > p.lastRecord && p.caughtUp-p.lastRecord >= c.n.Source.Idle
}

// remember notes the topic's fastest clock, as finely and as long as `idle` needs.
func (c *clocks) remember(fastest int64) {
	now, idle := c.n.Now, c.n.Source.Idle
	if n := len(c.history); n == 0 || fastest > c.history[n-1].clock && now-c.history[n-1].wall >= idle/100 {
		c.history = append(c.history, sample{now, fastest})
	}
	for len(c.history) > 1 && c.history[1].wall < now-idle-evidenceLasts {
		c.history = c.history[1:]
	}
}

// liftIdle moves each idle partition to where the fastest one stood `idle`
// before the broker vouched for it.
func (c *clocks) liftIdle() {
	for _, p := range c.parts {
		for _, s := range c.history {
			if c.idle(p) && s.wall <= p.caughtUp-c.n.Source.Idle {
				*p.clock = max(*p.clock, s.clock)
			}
		}
	}
}

// runOnIf lets the clocks run at the speed of real time while on holds.
func (c *clocks) runOnIf(on bool, fastest int64) {
	if !on || fastest == op.Never || fastest == op.Forever {
		c.runOn = nil
		return
	}
	if c.runOn == nil {
		c.runOn = &sample{c.n.Now, fastest}
	}
	for _, p := range c.parts {
		if passed := p.caughtUp - c.runOn.wall; passed >= 0 {
			*p.clock = max(*p.clock, min(c.runOn.clock+passed, c.n.Now))
		}
	}
}
