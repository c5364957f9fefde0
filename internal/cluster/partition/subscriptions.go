package partition

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// subscriptions say which topics an owner reads, which changes with edits and as
// the topics of a pattern come and go.
type subscriptions struct {
	plans      []*plan.Plan // whose sources run
	subscribed []string     // their topics, as at open
	// former holds the positions in topics that are no longer read. Without them a
	// topic that came back would be counted twice.
	former map[string]state.Position
	loads  map[string]*load // by topic or pattern
}

// load is the engine's request to load a table's topics, with the end offsets fetched for it.
type load struct {
	round   int64
	cursors []*fetch.Cursor
	ends    []int64
}

func (s *subscriptions) hasPatterns() bool {
	return slices.ContainsFunc(s.plans, (*plan.Plan).HasPatterns)
}

func (s *subscriptions) among(existing []string) (topics []string) {
	for _, p := range s.plans {
		topics = union(topics, p.TopicsAmong(existing))
	}
	return topics
}

// names reports whether a source names a topic. One that only a pattern matches may come and go.
func (s *subscriptions) names(topic string) bool { return slices.Contains(s.among(nil), topic) }

// subscribe returns the topics that plans read.
func (o *owner) subscribe(ctx context.Context, plans ...*plan.Plan) (_ []string, err error) {
	o.plans, o.loads = plans, map[string]*load{}
	var existing []string
	if o.hasPatterns() {
		existing, err = o.cfg.Kafka.TopicsSince(ctx, time.Now())
	}
	o.subscribed = o.among(existing)
	return o.subscribed, err
}

// checkPatterns has the partition reopen if a topic that a pattern matches has come or gone.
func (o *owner) checkPatterns(existing []string) error {
	if existing == nil {
		return nil
	}
	now := o.among(existing)
	for _, topic := range union(now, o.subscribed) {
		if slices.Contains(now, topic) != slices.Contains(o.subscribed, topic) {
			return fmt.Errorf("%w: %q, which matches `topic_pattern`, was created or deleted", broker.ErrTopicsChanged, topic)
		}
	}
	return nil
}

// undiscovered reports whether a pattern matches a topic that was made since the open.
func (o *owner) undiscovered(topics Offsets) bool {
	return o.hasPatterns() && len(union(o.subscribed, o.among(slices.Collect(maps.Keys(topics))))) > len(o.subscribed)
}

// AllPositions returns the positions in all the topics that were ever read.
func AllPositions(c state.Checkpoint) map[string]state.Position {
	all := map[string]state.Position{}
	maps.Copy(all, c.FormerTopics)
	maps.Copy(all, c.Topics)
	return all
}

// keepFormer notes those of c's positions that no cursor has taken up.
func (o *owner) keepFormer(c state.Checkpoint) {
	current := o.positions()
	o.former = map[string]state.Position{}
	for topic, at := range c.Topics {
		if _, read := current[topic]; read || isFeed(topic) {
			continue
		}
		o.former[topic] = at
		if _, known := c.FormerTopics[topic]; !known && len(at.Next) > 0 && o.edition.Plan.SourceOf(topic) != nil && !slices.Contains(o.subscribed, topic) {
			o.log.Warn("a topic that matches `topic_pattern` was deleted, with whatever was unread in it", "topic", topic)
		}
	}
}

// takeUp goes on in a topic that was not read for a while, or that a pattern
// finds anew. What has gone from it is no reason to stop.
func (o *owner) takeUp(s *source, at state.Position) {
	for _, c := range s.cursors {
		next := at.Next[c.Partition]
		if at.TopicID != s.id.String() {
			c.MoveTo(c.Start)
			o.log.Warn("a topic was deleted and recreated, and is read from its start", "source", c.String())
			continue
		}
		c.MoveTo(min(max(next, c.Start), c.End))
		if c.Next != next {
			o.log.Warn("a topic is read again, but no longer has the offset at which it was left", "source", c.String(), "left_at", next, "from", c.Next)
		}
	}
}

// tendLoads tells the engine which of the tables that streams wait for have loaded.
func (o *owner) tendLoads(ctx context.Context) (err error) {
	round, names := o.engine.Loading()
	for _, name := range names {
		if isFeed(name) {
			continue
		}
		l := o.loads[name]
		if l == nil || l.round != round {
			l = &load{round: round}
			for _, s := range o.sources {
				if o.engine.Covers(name, s.topic) {
					l.cursors = append(l.cursors, s.cursors...)
				}
			}
			if l.ends, err = fetch.ListOffsets(ctx, o.cluster, fetch.HighWatermark, l.cursors...); err != nil {
				return err
			}
			o.loads[name] = l
		}
		loaded := o.setAside[name].TopicID == ""
		for i, c := range l.cursors {
			loaded = loaded && c.Next >= l.ends[i]
		}
		if loaded || o.engine.Frozen() {
			o.engine.Loaded(name, round)
			o.urgent = true
		}
	}
	return nil
}

func isFeed(input string) bool { return strings.Contains(input, edit.FeedMark) }
