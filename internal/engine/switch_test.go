package engine_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// This file gives the simulated cluster what partitions do for an edit: feeds and switches.

// A verdict is a switch that a member has yet to commit.
type verdict struct {
	number int64
	attach bool
}

// sources lists the partitions of topics, and of feeds, that m reads.
func (m *member) sources() (all []engine.SourcePartition) {
	suffixes := []string{""}
	for _, feed := range m.Feeds() {
		suffixes = append(suffixes, feed.Suffix)
	}
	for _, suffix := range suffixes {
		for _, topic := range slices.Sorted(maps.Keys(m.c.topics)) {
			for p := int(m.id); m.Reads(topic+suffix) && p < len(m.c.topics[topic]); p += len(m.c.members) {
				all = append(all, engine.SourcePartition{Topic: topic + suffix, Partition: int32(p)})
			}
		}
	}
	return all
}

// end is how far a source may be read now.
func (m *member) end(source engine.SourcePartition) (topic string, end int) {
	topic, _, isFeed := strings.Cut(source.Topic, edit.FeedMark)
	switch {
	case isFeed && m.Reads(topic):
		return topic, m.at.next[engine.SourcePartition{Topic: topic, Partition: source.Partition}]
	case !isFeed && m.Frozen():
		return topic, m.at.next[source]
	}
	return topic, len(m.c.topics[topic][source.Partition])
}

func (m *member) reportFeeds() {
	if !m.Pending() {
		return
	}
	for _, source := range m.sources() {
		if _, end := m.end(source); strings.Contains(source.Topic, edit.FeedMark) {
			read := m.at.next[source]
			m.Fed(source.Topic, source.Partition, engine.FeedState{Level: read == end, Read: int64(read), Total: int64(end)})
		}
	}
}

// attachFeeds makes the topics go on where their feeds stood.
func (m *member) attachFeeds() {
	for source, next := range maps.Clone(m.at.next) {
		if topic, _, isFeed := strings.Cut(source.Topic, edit.FeedMark); isFeed && m.Attached() && m.verdict.number != 0 && m.feedOf(source.Topic) {
			m.at.next[engine.SourcePartition{Topic: topic, Partition: source.Partition}] = next
		}
	}
}

func (m *member) feedOf(input string) bool {
	return slices.ContainsFunc(m.feeds, func(f edit.Feed) bool { return strings.HasSuffix(input, f.Suffix) })
}

// deploy is a rolling deploy of a file: the running plan is known to the next.
func (c *cluster) deploy(next *plan.Plan) {
	if !c.members[0].Pending() {
		c.former = c.plan
	}
	c.cut(next)
}

// cut drains all that is between partitions, and opens each engine under next.
func (c *cluster) cut(next *plan.Plan) {
	for _, m := range c.members {
		m.StandStill(true)
	}
	for rounds := 0; c.round(); rounds++ {
		if rounds == patience {
			c.t.Fatal("the cut never ends")
		}
	}
	c.cuts++
	attach := !slices.ContainsFunc(c.members, func(m *member) bool { return !m.Ready() })
	c.plan = next
	for _, m := range c.members {
		m.verdict, m.feeds = verdict{c.cuts, attach}, m.Feeds()
		c.must(m.open())
	}
}

// switchIfWanted does what partition 0 would, and reports whether there was anything to do.
func (c *cluster) switchIfWanted() bool {
	wanted := c.members[0].WantsSwitch()
	if wanted {
		c.cut(c.plan)
	}
	return wanted
}

// declares reports whether a batch may change a table so.
func (m *member) declares(change state.Change) bool {
	if m.tables == nil {
		m.tables = engine.Tables(m.Served())
	}
	return slices.ContainsFunc(m.tables, func(t state.Table) bool { return t.Name == change.Table }) ||
		!slices.ContainsFunc(change.Rows, func(r state.Row) bool { return !r.Deleted() })
}
