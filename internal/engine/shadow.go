package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/op"
)

// shadow is the engine's side of a pending edit; see package edit.
//
// Its nodes are part of the one graph. What makes attaching them exact is that a
// feed never passes the live reading of its topic, and takes over that one's clock
// whenever it is level with it. At equal offsets, clocks and watermarks, the private
// copies have passed on just what the live nodes have.
type shadow struct {
	*edit.Layout
	e *Engine
	// votes carries whether each partition is ready. It is nil until the shadow has begun.
	votes *exchange
	feeds map[SourcePartition]FeedState
	// untouched is what the live nodes had done at open, while some can't run.
	untouched string
}

// FeedState is how far a feed has come in one source partition.
type FeedState struct {
	// Level says that it has read just what the live nodes have.
	Level       bool
	Read, Total int64 // offsets
	// Since is the time before which it lacks records, or 0.
	Since int64
	// Problem is why it can't go on.
	Problem string
}

// The values of a vote. Neither is zero, so that each is sent after a restart.
const (
	notReady = iota + 1
	ready
)

func (s *shadow) build() {
	e := s.e
	if pending := e.saved.Edit; pending != nil && pending.Number != 0 {
		s.votes = e.newExchange(fmt.Sprintf("edit#%d.ready", pending.Number), &wants{loaded: true}, nil)
	}
	if s.Frozen {
		s.untouched = s.liveWork()
	}
}

// Pending reports whether an edit has yet to take effect.
func (e *Engine) Pending() bool { return e.saved.Edit != nil }

// WantsSwitch reports whether the pending edit needs a cut: to begin, or to be attached.
func (e *Engine) WantsSwitch() bool {
	votes := e.shadow.votes
	return e.Pending() && (votes == nil || !slices.ContainsFunc(votes.heard, func(p op.Progress) bool { return p.Loaded != ready }))
}

// CanWait reports whether the pending edit has begun, and holds up no live node.
func (e *Engine) CanWait() bool { return e.shadow.votes != nil && !e.shadow.Frozen }

// Ready reports whether this partition could attach the shadow, once all that is
// between partitions has arrived.
func (e *Engine) Ready() bool {
	return e.shadow.votes != nil && !slices.ContainsFunc(e.nodes, func(n *node) bool {
		mirror, mirrors := n.first.(op.Mirror)
		return mirrors && !mirror.Level() || n.saved.Handover != nil || n.seeding() || n.source != nil && !e.shadow.level(n.source)
	})
}

// Feeds lists the further readings of topics that the shadow needs. Wherever the
// engine takes a topic's name, that name with a feed's suffix stands for the feed.
func (e *Engine) Feeds() []edit.Feed { return e.shadow.Feeds }

// Reads reports whether a topic, or a feed of one, has to be read or its place kept.
func (e *Engine) Reads(input string) bool {
	if len(e.sourcesOf(input)) > 0 {
		return true
	}
	for id, n := range e.saved.Nodes {
		if e.shadow.Frozen && e.shadow.Shadow[id] == nil && slices.Contains(n.Topics, input) {
			return true
		}
	}
	return false
}

// Frozen reports whether only feeds may be read, as some nodes can't run until the edit takes effect.
func (e *Engine) Frozen() bool { return e.shadow.Frozen }

// Attached reports whether the engine was opened to attach a shadow. The topics then go on where its feeds stood.
func (e *Engine) Attached() bool { return e.shadow.Attached != nil }

// Fed tells how far a feed has come. It must be called as soon as a feed is level,
// before any further record, and as soon as it no longer is.
func (e *Engine) Fed(feed string, partition int32, state FeedState) {
	e.shadow.feeds[SourcePartition{Topic: feed, Partition: partition}] = state
	for _, source := range e.sourcesOf(feed) {
		e.shadow.follow(source)
	}
}

func (s *shadow) stateOf(source *source, p *sourcePartition) FeedState {
	return s.feeds[SourcePartition{Topic: p.id.Topic + source.n.Source.Feed, Partition: p.id.Partition}]
}

func (s *shadow) level(source *source) bool {
	for _, p := range source.clocks.parts {
		if source.n.Source.Feed != "" && !s.stateOf(source, p).Level {
			return false
		}
	}
	return true
}

// follow raises a feed's clocks to its live twin's, which idleness may have moved.
func (s *shadow) follow(source *source) {
	if source.n.twin == nil {
		return
	}
	for id, p := range source.clocks.parts {
		if live := source.n.twin.clocks.parts[id]; live != nil && s.stateOf(source, p).Level {
			*p.clock = max(*p.clock, *live.clock)
		}
	}
}

// lead returns what one of n's watermarks keeps in step with, or nil.
func (n *node) lead(part string) *op.Lead {
	if n.part == nil || !n.part.InStep {
		return nil
	}
	clocked := n.part
	if part == "joined" {
		clocked = n.with.part
	}
	nodes := n.e.saved.Nodes
	if clocked == nil || nodes[clocked.Settled] == nil || nodes[n.part.Settled].Watermarks[part] == nil {
		return nil
	}
	return &op.Lead{Time: nodes[n.part.Settled].Watermarks[part], Clock: &nodes[clocked.Settled].Progress.Clock}
}

func (s *shadow) tick() {
	e := s.e
	if s.Frozen && s.liveWork() != s.untouched {
		e.saved.Miss(s.Plan)
	}
	if s.votes == nil {
		return
	}
	vote := op.Progress{Loaded: notReady}
	if e.Ready() && !e.batch.Busy {
		vote.Loaded = ready
	}
	s.votes.Sync(vote)
	for _, n := range e.nodes {
		if n.part != nil && n.part.Change != nil {
			s.measure(n)
		}
	}
}

// liveWork changes whenever a live node gives something to its readers.
func (s *shadow) liveWork() string {
	var work strings.Builder
	for _, n := range s.e.nodes {
		if n.part == nil {
			fmt.Fprint(&work, n.saved.Counts)
			if n.Final {
				fmt.Fprint(&work, n.saved.Final.Cursor)
			}
		}
	}
	return work.String()
}

// takes looks at a frame with messages, and reports whether it is for a node that
// the edit has stopped or removed.
func (s *shadow) takes(edge string) bool {
	id, _, _ := strings.Cut(edge, ".")
	saved := s.e.saved
	if saved.Gone(id) {
		return true
	}
	if !s.Frozen || s.Shadow[id] != nil {
		return false
	}
	saved.Miss(s.Plan)
	return saved.Nodes[id] != nil && !slices.ContainsFunc(s.e.nodes, func(n *node) bool { return n.ID == id })
}

// savedFill is how far a node of the shadow has come.
type savedFill struct {
	Rebuild bool   `json:"rebuild,omitempty"`
	Read    int64  `json:"read"`
	Total   int64  `json:"total"`
	Problem string `json:"problem,omitempty"`
}

// measure adds up all that n is computed from.
func (s *shadow) measure(n *node) {
	fill := &savedFill{Rebuild: n.part.Replaces != ""}
	seen, counted := map[*node]bool{}, map[SourcePartition]bool{}
	var visit func(from *node)
	visit = func(from *node) {
		if from == nil || from.part == nil || seen[from] {
			return
		}
		seen[from] = true
		for _, seed := range from.seeds {
			fill.Read, fill.Total = fill.Read+seed.Fed, fill.Total+seed.total()
		}
		for at, state := range s.feeds {
			if !counted[at] && slices.Contains(s.e.sourcesOf(at.Topic), from.source) {
				counted[at] = true
				fill.Read, fill.Total, fill.Problem = fill.Read+state.Read, fill.Total+state.Total, max(fill.Problem, state.Problem)
				n.saved.CompleteSince = max(n.saved.CompleteSince, state.Since)
			}
		}
		for _, in := range append(slices.Clip(from.parents), from.with) {
			visit(in)
		}
		n.saved.CompleteSince = max(n.saved.CompleteSince, from.saved.CompleteSince)
	}
	visit(n)
	n.saved.Fill = fill
}

// reports says whether the node writes a rejected record to its topic. A record that
// the live version may have written there is only counted.
func (n *node) reports(why op.Reason) bool {
	if n.part == nil {
		return true
	}
	old := n.e.saved.Nodes[n.part.Replaces]
	return n.part.Change != nil && (old == nil || *old.Counts.Of(why) == 0)
}
