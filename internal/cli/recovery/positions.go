package recovery

import (
	"maps"
	"strings"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/state"
)

// beforeTheTopic stands for where reading began, if that was in another topic. A
// rebuild then finds that the source no longer holds all that its table was built from.
const beforeTheTopic = -1

// move makes partition p's checkpoint go on where it has been decided.
func (all sources) move(c *state.Checkpoint, p int32) (err error) {
	old := c.Topics
	c.Topics = maps.Clone(old)
	for _, s := range all {
		if s.id == "" {
			maps.DeleteFunc(c.Topics, func(key string, _ state.Position) bool { return topicOf(key) == s.topic })
			continue
		}
		other := s.was != s.topic || old[s.was].TopicID != s.id
		for key, at := range old {
			if topicOf(key) == s.was && other {
				at.TopicID, at.Epochs = s.id, nil // Epochs are a topic's own, even in a copy.
				delete(c.Topics, key)
				c.Topics[s.topic+strings.TrimPrefix(key, s.was)] = at
			}
		}
		if s.next != nil {
			at := state.Position{TopicID: s.id, Next: share(s.next, p, c.Partitions), First: old[s.was].First}
			if other {
				at.First = map[int32]int64{}
				for source := range at.Next {
					at.First[source] = beforeTheTopic
				}
			}
			c.Topics[s.topic] = at
		}
		if other && s.was != "" {
			if c.Engine, err = engine.MoveTopic(c.Engine, s.was, s.topic, s.next == nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// share returns the entries of the source partitions that partition p of n reads.
func share[V any](bySource map[int32]V, p, n int32) map[int32]V {
	own := map[int32]V{}
	for source, v := range bySource {
		if source%n == p {
			own[source] = v
		}
	}
	return own
}

// dealPositions gives partition p of n the offsets of the source partitions that it will read.
func dealPositions(c *state.Checkpoint, old []state.Checkpoint, p, n int32) {
	c.Topics, c.FormerTopics = map[string]state.Position{}, map[string]state.Position{}
	take := func(into, from map[string]state.Position) {
		for topic, at := range from {
			if _, seen := into[topic]; !seen {
				into[topic] = state.Position{TopicID: at.TopicID, Next: map[int32]int64{}, First: map[int32]int64{}, Epochs: map[int32]int32{}}
			}
			maps.Copy(into[topic].Next, share(at.Next, p, n))
			maps.Copy(into[topic].First, share(at.First, p, n))
			maps.Copy(into[topic].Epochs, share(at.Epochs, p, n))
		}
	}
	for _, from := range old {
		take(c.Topics, from.Topics)
		take(c.FormerTopics, from.FormerTopics)
	}
}
