package engine

import (
	"maps"
	"slices"

	"github.com/edge/edge/internal/engine/op"
)

// gates hold a stream's topic back, after each open, until the tables that it
// joins hold all that their topics held then.
//
// An opening partition asks for a new round. Each partition that hears of it
// reads the tables' topics to their current ends, and then sends the round
// through the plan as part of its progress. When a joined table has seen the
// round from every partition, it says so to all.
type gates struct {
	e      *Engine
	asks   *exchange
	opened int64 // the round that this partition asked for
	waits  map[string][]*gate
}

// A gate is one joined table.
type gate struct {
	topics []string // that feed it
	heard  *exchange
}

func (g *gates) build(e *Engine) {
	g.e, g.waits = e, map[string][]*gate{}
	for _, n := range e.nodes {
		if n.loaded == nil {
			continue
		}
		gate := &gate{topics: n.With.Topics(), heard: n.loaded}
		for _, topic := range n.OwnTopics() {
			if !slices.ContainsFunc(gate.topics, func(t string) bool { return g.awaits(t, topic) }) {
				g.waits[topic] = append(g.waits[topic], gate)
			}
		}
	}
	if len(g.waits) == 0 {
		return
	}
	g.asks = e.newExchange("rounds", &wants{loaded: true}, nil)
	// The wall clock makes the round later than any that is still on its way here.
	g.opened = max(e.batch.Now, g.round()+1)
}

// awaits reports whether reading one topic depends on reading another.
func (g *gates) awaits(topic, other string) bool {
	return g.overlap(topic, other) || slices.ContainsFunc(g.waits[topic], func(gate *gate) bool {
		return slices.ContainsFunc(gate.topics, func(t string) bool { return g.awaits(t, other) })
	})
}

func (g *gates) overlap(one, other string) bool {
	a, b := topicOf(one), topicOf(other)
	return one[len(a):] == other[len(b):] && g.e.cfg.Plan.Overlap(a, b)
}

// round is the latest that any partition is known to have asked for.
func (g *gates) round() int64 {
	round := g.opened
	for _, p := range g.asks.heard {
		round = max(round, p.Loaded)
	}
	return round
}

func (g *gates) tick() {
	if g.asks != nil {
		g.asks.Sync(op.Progress{Loaded: g.opened})
	}
}

// Waiting reports whether a source topic must not be read yet, because a table
// that it joins is loading. Once false, it stays false.
func (e *Engine) Waiting(topic string) bool {
	return len(e.gates.waits) > 0 && slices.ContainsFunc(e.sourcesOf(topic), func(s *source) bool { return e.gates.holds(s.n.Source.Topic + s.n.Source.Feed) })
}

func (g *gates) holds(subscription string) bool {
	waiting := slices.ContainsFunc(g.waits[subscription], func(gate *gate) bool {
		return slices.ContainsFunc(gate.heard.heard, func(p op.Progress) bool { return p.Loaded < g.opened })
	})
	if !waiting {
		delete(g.waits, subscription) // a partition that reopens starts again from round 0
	}
	return waiting
}

// Loading returns the topics and patterns for which a stream is waiting. The caller fetches
// their end offsets now, and calls Loaded for each once it has processed that far.
func (e *Engine) Loading() (round int64, topics []string) {
	if e.gates.asks == nil {
		return 0, nil
	}
	round = e.gates.round()
	for _, topic := range slices.Sorted(maps.Keys(e.sources)) {
		if slices.ContainsFunc(e.sources[topic], func(s *source) bool { return s.n.wants.loaded && s.clocks.loaded < round }) {
			topics = append(topics, topic)
		}
	}
	return round, topics
}

// Covers reports whether a topic, or a feed of one, is meant by a name that Loading gave.
func (e *Engine) Covers(name, input string) bool {
	return slices.ContainsFunc(e.sourcesOf(input), func(s *source) bool { return slices.Contains(e.sources[name], s) })
}

// Loaded answers Loading.
func (e *Engine) Loaded(topic string, round int64) {
	for _, s := range e.sources[topic] {
		s.clocks.loaded = max(s.clocks.loaded, round)
	}
}
