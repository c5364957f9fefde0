package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// source is this partition's share of one source topic.
type source struct {
	topic   string
	id      topicID
	cursors []*cursor // of partitions p, p+N, p+2N, …

	retryAt time.Time // while its format's registry is unavailable
	// The engine's request to load the topic, and the end offsets fetched for it.
	round   int64
	loading bool
	loadTo  []int64
}

// position puts a cursor on each input, where checkpoint c left off. Deleted topics
// and offsets are judged here: only an owner that has just fenced and restored
// can tell a loss from its own view being out of date.
func (o *owner) position(ctx context.Context, c state.Checkpoint) error {
	for _, topic := range o.cfg.Plan.Topics() {
		info := o.topics[topic]
		s := &source{topic: topic, id: info.id}
		for i := o.cfg.Partition; int(i) < len(info.leaders); i += o.cfg.Partitions {
			s.cursors = append(s.cursors, newCursor(topic, info, i))
		}
		o.sources, o.cursors = append(o.sources, s), append(o.cursors, s.cursors...)
	}
	shuffle := o.cfg.Plan.Shuffle()
	if n := len(o.topics[shuffle].leaders); n != int(o.cfg.Partitions) {
		return stopError{wrongShuffle(shuffle, n, o.cfg.Partitions)}
	}
	o.inbox = newCursor(shuffle, o.topics[shuffle], o.cfg.Partition)
	o.cursors = append(o.cursors, o.inbox)
	if err := o.cluster.measure(ctx, o.cursors...); err != nil {
		return err
	}

	for _, s := range o.sources {
		var err error
		if at, ok := c.Topics[s.topic]; ok {
			err = o.resume(s.topic, s.id, s.cursors, at)
		} else {
			err = o.begin(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	at, ok := c.Topics[shuffle]
	o.newInbox = at.TopicID != o.inbox.id.String()
	if !ok {
		return o.beginInbox(ctx)
	}
	return o.resume(shuffle, o.inbox.id, []*cursor{o.inbox}, at)
}

// begin places the cursors of a topic that no checkpoint knows yet.
func (o *owner) begin(ctx context.Context, s *source) error {
	var start plan.Start
	for _, n := range o.cfg.Plan.Nodes {
		if n.Source != nil && n.Source.Topic == s.topic {
			start = n.Source.Start
		}
	}
	var byTime []int64
	if start.Time != nil {
		var err error
		if byTime, err = o.cluster.offsets(ctx, max(*start.Time, 0), s.cursors...); err != nil {
			return err
		}
	}
	for i, c := range s.cursors {
		switch {
		case byTime != nil && byTime[i] >= 0:
			c.seek(byTime[i])
		case byTime != nil || start.Latest:
			c.seek(c.end)
		default:
			c.seek(c.start)
		}
	}
	return nil
}

func (o *owner) resume(topic string, id topicID, cursors []*cursor, at state.Position) error {
	if at.TopicID != id.String() {
		for _, c := range cursors {
			c.seek(c.start)
		}
		return o.lose(fmt.Sprintf("topic %q was deleted and recreated (its id was %s and is %s), so whatever was unread in it is lost", topic, at.TopicID, id),
			"keep the state and read the new topic from its start")
	}
	for _, c := range cursors {
		var err error
		epoch, ok := at.Epochs[c.partition]
		if !ok {
			epoch = noEpoch
		}
		c.seekAfter(at.Next[c.partition], epoch) // 0 for a partition that was added since
		switch {
		case c.next < c.start:
			err = o.lose(fmt.Sprintf("offsets %d to %d of %s were deleted before they were read", c.next, c.start-1, c),
				"go on without them")
			c.seek(c.start)
		case c.next > c.end:
			err = o.lose(fmt.Sprintf("%s ends at offset %d, but was read up to %d: Kafka has lost records", c, c.end, c.next),
				"go on from its end")
			c.seek(c.end)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewind judges the one loss that only a fetch can show.
func (o *owner) rewind(lost truncatedError) error {
	if err := o.lose(lost.Error(), "keep what they added, and read the records that took their place"); err != nil {
		return err
	}
	lost.cursor.seek(lost.from)
	for _, c := range o.cursors {
		c.seekAfter(c.next, c.epoch) // whatever else the response held is dropped
	}
	o.dirty = true
	return nil
}

var errFound = errors.New("found")

// beginInbox makes sure that a first run really is one. Every partition greets
// its own inbox in its first commit, so an inbox that has been trimmed, or that
// starts with another changelog's record, has outlived its changelog.
func (o *owner) beginInbox(ctx context.Context) error {
	c := o.inbox
	defer func() { c.seek(c.start) }()
	if c.start > 0 {
		return o.lostChangelog()
	}
	probe := *c
	r := o.newReader(ctx, o.cluster, []*cursor{&probe}, c.topic)
	defer r.close()
	for probe.next < c.end {
		r.request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case resp := <-r.responses:
			chunks, err := r.accept(resp, time.Now())
			if err != nil {
				return err
			}
			for _, ch := range chunks {
				err := o.decoder.each(ch, func(record *fetched) error {
					_, err := o.admit(record)
					return cmp.Or(err, errFound)
				})
				if errors.Is(err, errFound) {
					return nil
				} else if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// admit reports whether an inbox record was sent under the present changelog.
// Any other would count a second time what the sources are about to repeat.
func (o *owner) admit(r *fetched) (bool, error) {
	if string(r.Key) == string(o.committer.lineage) {
		return true, nil
	}
	return false, o.lostChangelog()
}

func (o *owner) lostChangelog() error {
	if o.lossAccepted {
		return nil
	}
	err := o.lose(fmt.Sprintf("topic %q was in use before the present %q: the changelog was deleted or recreated, and the state with it", o.inbox.topic, o.cfg.Plan.Changelog()),
		"rebuild from what the sources still hold, which repeats outputs")
	o.lossAccepted = err == nil
	return err
}

// positions returns the cursors' part of a checkpoint.
func (o *owner) positions() map[string]state.Position {
	topics := make(map[string]state.Position, len(o.sources)+1)
	add := func(topic string, id topicID, cursors ...*cursor) {
		at := state.Position{TopicID: id.String(), Next: make(map[int32]int64, len(cursors)), Epochs: map[int32]int32{}}
		for _, c := range cursors {
			at.Next[c.partition] = c.next
			if c.epoch >= 0 {
				at.Epochs[c.partition] = c.epoch
			}
		}
		topics[topic] = at
	}
	for _, s := range o.sources {
		add(s.topic, s.id, s.cursors...)
	}
	add(o.inbox.topic, o.inbox.id, o.inbox)
	return topics
}

// steer tells the engine which tables have loaded, and the reader which topics to hold back.
func (o *owner) steer(ctx context.Context, now time.Time) error {
	round, topics := o.engine.Loading()
	for _, s := range o.sources {
		if !slices.Contains(topics, s.topic) {
			continue
		}
		if !s.loading || s.round != round {
			ends, err := o.cluster.offsets(ctx, highWatermark, s.cursors...)
			if err != nil {
				return err
			}
			s.round, s.loading, s.loadTo = round, true, ends
		}
		loaded := true
		for i, c := range s.cursors {
			loaded = loaded && c.next >= s.loadTo[i]
		}
		if loaded {
			o.engine.Loaded(s.topic, round)
			s.loading, o.urgent = false, true
		}
	}
	for _, s := range o.sources {
		held := now.Before(s.retryAt) || o.engine.Waiting(s.topic)
		for _, c := range s.cursors {
			c.held = held
		}
	}
	return nil
}

// changed names a topic that was recreated, or has new partitions that concern this owner.
func (o *owner) changed(topics map[string]topicInfo) (string, bool) {
	for topic, now := range topics {
		was := o.topics[topic]
		if now.id != was.id {
			return topic, true
		}
		isSource := slices.Contains(o.cfg.Plan.Topics(), topic) && !slices.Contains(o.cfg.Plan.OutputTopics(), topic)
		for i := len(was.leaders); i < len(now.leaders); i++ {
			if !isSource || o.cfg.reads(int32(i)) {
				return topic, true
			}
		}
	}
	return "", false
}
