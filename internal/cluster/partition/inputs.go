package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// source is this partition's share of one source topic.
type source struct {
	topic   string
	id      broker.TopicID
	cursors []*fetch.Cursor // of partitions p, p+N, p+2N, …

	first   map[int32]int64 // see state.Position
	retryAt time.Time       // while its format's registry is unavailable
}

// position puts a cursor on each input, where checkpoint c left off. Deleted topics
// and offsets are judged here: only an owner that has just fenced and restored
// can tell a loss from its own view being out of date.
func (o *owner) position(ctx context.Context, c state.Checkpoint) error {
	o.sources, o.cursors = nil, nil
	for _, topic := range o.read {
		if !o.engine.Reads(topic) {
			continue
		}
		info := o.topics[topic]
		s := &source{topic: topic, id: info.ID}
		for i := o.cfg.Partition; int(i) < len(info.Leaders); i += o.cfg.Partitions {
			s.cursors = append(s.cursors, fetch.NewCursor(topic, info, i))
		}
		o.sources, o.cursors = append(o.sources, s), append(o.cursors, s.cursors...)
	}
	shuffle := o.cfg.Plan.Shuffle()
	if n := len(o.topics[shuffle].Leaders); n != int(o.cfg.Partitions) {
		return broker.Stopf("%w", wrongShuffle(shuffle, n, o.cfg.Partitions))
	}
	o.inbox = fetch.NewCursor(shuffle, o.topics[shuffle], o.cfg.Partition)
	o.cursors = append(o.cursors, o.inbox)
	if err := fetch.Measure(ctx, o.cluster, o.cursors...); err != nil {
		return err
	}

	for _, s := range o.sources {
		var err error
		if at, ok := c.Topics[s.topic]; ok {
			if at.TopicID == s.id.String() {
				s.first = at.First
			}
			_, left := c.FormerTopics[s.topic]
			if left || at.TopicID != s.id.String() && !o.names(s.topic) {
				o.takeUp(s, at)
				continue
			}
			err = o.resume(s.topic, s.id, s.cursors, at)
		} else {
			err = o.begin(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	at, ok := c.Topics[shuffle]
	o.newInbox = at.TopicID != o.inbox.ID.String()
	if !ok {
		return o.beginInbox(ctx)
	}
	return o.resume(shuffle, o.inbox.ID, []*fetch.Cursor{o.inbox}, at)
}

// begin places the cursors of a topic that no checkpoint knows yet.
func (o *owner) begin(ctx context.Context, s *source) error {
	var start plan.Start
	for _, n := range o.edition.Plan.Nodes {
		if n.Source != nil && n.Source.Reads(s.topic) && !o.engine.Expects(s.topic) {
			start = n.Source.Start
		}
	}
	s.first = map[int32]int64{}
	var byTime []int64
	if start.Time != nil {
		var err error
		if byTime, err = fetch.ListOffsets(ctx, o.cluster, max(*start.Time, 0), s.cursors...); err != nil {
			return err
		}
	}
	for i, c := range s.cursors {
		switch {
		case byTime != nil && byTime[i] >= 0:
			c.MoveTo(byTime[i])
		case byTime != nil || start.Latest:
			c.MoveTo(c.End)
		default:
			c.MoveTo(c.Start)
		}
		if c.Next > 0 {
			s.first[c.Partition] = c.Next
		}
	}
	return nil
}

func (o *owner) resume(topic string, id broker.TopicID, cursors []*fetch.Cursor, at state.Position) error {
	if at.TopicID != id.String() {
		for _, c := range cursors {
			c.MoveTo(c.Start)
		}
		return o.lose(topic, fmt.Sprintf("topic %q was deleted and recreated (its id was %s and is %s), so whatever was unread in it is lost", topic, at.TopicID, id),
			"keep the state and read the new topic from its start")
	}
	for _, c := range cursors {
		var err error
		epoch, ok := at.Epochs[c.Partition]
		if !ok {
			epoch = fetch.NoEpoch
		}
		c.SeekAfter(at.Next[c.Partition], epoch) // 0 for a partition that was added since
		switch {
		case c.Next < c.Start:
			err = o.lose(c.Topic, fmt.Sprintf("offsets %d to %d of %s were deleted before they were read", c.Next, c.Start-1, c),
				"go on without them")
			c.MoveTo(c.Start)
		case c.Next > c.End:
			err = o.lose(c.Topic, fmt.Sprintf("%s ends at offset %d, but was read up to %d: Kafka has lost records", c, c.End, c.Next),
				"go on from its end")
			c.MoveTo(c.End)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewind judges the one loss that only a fetch can show.
func (o *owner) rewind(lost fetch.TruncatedError) error {
	if err := o.lose(lost.Cursor.Topic, lost.Error(), "keep what they added, and read the records that took their place"); err != nil {
		return err
	}
	lost.Cursor.MoveTo(lost.From)
	for _, c := range o.cursors {
		c.SeekAfter(c.Next, c.Epoch) // whatever else the response held is dropped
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
	defer func() { c.MoveTo(c.Start) }()
	if c.Start > 0 {
		return o.lostChangelog()
	}
	// The instance has checked at its start, and deals with a silent bucket. Kafka may have been replaced since.
	if o.cfg.SilentBucket == nil || !o.cfg.SilentBucket() {
		if err := safeguard.CheckNotLost(ctx, o.cluster, o.cfg.Plan, o.cfg.Snapshots); err != nil && !errors.Is(err, safeguard.ErrUnsure) {
			return err
		}
	}
	probe := *c
	r := o.newReader(ctx, []*fetch.Cursor{&probe}, c.Topic)
	defer r.Close()
	for probe.Next < c.End {
		r.Request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case resp := <-r.Responses:
			chunks, err := r.Accept(resp, time.Now())
			if err != nil {
				return err
			}
			for _, ch := range chunks {
				err := o.decoder.Each(ch, func(record *fetch.Record) error {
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
func (o *owner) admit(r *fetch.Record) (bool, error) {
	if string(r.Key) == string(o.committer.Lineage) {
		return true, nil
	}
	return false, o.lostChangelog()
}

func (o *owner) lostChangelog() error {
	if o.lossAccepted {
		return nil
	}
	err := o.lose(o.cfg.Plan.Changelog(), fmt.Sprintf("topic %q was in use before the present %q: the changelog was deleted or recreated, and the state with it", o.inbox.Topic, o.cfg.Plan.Changelog()),
		"rebuild from what the sources still hold, which repeats outputs")
	o.lossAccepted = err == nil
	return err
}

// positions returns the cursors' part of a checkpoint.
func (o *owner) positions() map[string]state.Position {
	topics := make(map[string]state.Position, len(o.sources)+1)
	maps.Copy(topics, o.setAside)
	add := func(topic string, id broker.TopicID, first map[int32]int64, cursors ...*fetch.Cursor) {
		at := state.Position{TopicID: id.String(), First: first, Next: make(map[int32]int64, len(cursors)), Epochs: map[int32]int32{}}
		for _, c := range cursors {
			at.Next[c.Partition] = c.Next
			if c.Epoch >= 0 {
				at.Epochs[c.Partition] = c.Epoch
			}
		}
		topics[topic] = at
	}
	for _, s := range o.sources {
		add(s.topic, s.id, s.first, s.cursors...)
	}
	add(o.inbox.Topic, o.inbox.ID, nil, o.inbox)
	o.feeds.addPositions(topics)
	return topics
}

// steer tells the engine which tables have loaded, and the reader which topics to hold back.
func (o *owner) steer(ctx context.Context, now time.Time) error {
	if err := o.tendLoads(ctx); err != nil {
		return err
	}
	for _, s := range o.sources {
		held := o.paused() || o.engine.Frozen() || now.Before(s.retryAt) || o.engine.Waiting(s.topic)
		for _, c := range s.cursors {
			c.Held = held
		}
	}
	return nil
}

// changed names a topic that was recreated, or has new partitions that concern this owner.
func (o *owner) changed(topics map[string]broker.Topic) (string, bool) {
	for topic, now := range topics {
		was := o.topics[topic]
		if now.ID != was.ID {
			return topic, true
		}
		isSource := slices.Contains(o.read, topic) && !slices.Contains(o.outputs, topic)
		for i := len(was.Leaders); i < len(now.Leaders); i++ {
			if !isSource || o.cfg.reads(int32(i)) {
				return topic, true
			}
		}
	}
	return "", false
}
