package partition

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// trimInbox deletes the inbox's records before the committed checkpoint, now and
// then until ctx ends. No restore goes back to an earlier checkpoint.
func (p *Partition) trimInbox(ctx context.Context, c cluster) {
	topic := p.cfg.Plan.Shuffle()
	var trimmed int64
	// A run that is shorter than the interval trims too: what the run before it read.
	for wait := min(p.cfg.trimInterval, time.Second); ; wait = p.cfg.trimInterval {
		sleep(ctx, wait)
		if ctx.Err() != nil {
			return
		}
		at := p.Status().Checkpoint.Topics[topic]
		next := at.Next[p.cfg.Partition]
		if next <= trimmed {
			continue
		}
		if err := c.trim(ctx, topic, at.TopicID, p.cfg.Partition, next); err == nil {
			trimmed = next
		} else if ctx.Err() == nil {
			p.log.Warn("cannot trim the inbox, which grows meanwhile", "error", topicError(err, "Delete", topic))
		}
	}
}

func (c cluster) trim(ctx context.Context, topic, id string, partition int32, before int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The request names the topic, and must not hit a new one of that name.
	if infos, err := c.describe(ctx, topic); err != nil || infos[topic].id.String() != id {
		return err
	}
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, before, -1)
	deleted, err := kadm.NewClient(c.Client).DeleteRecords(ctx, offsets)
	if err != nil {
		return err
	}
	return deleted.Error()
}
