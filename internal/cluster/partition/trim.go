package partition

import (
	"context"
	"time"

	"github.com/edge/edge/internal/kafka/broker"
)

// trimInbox deletes the inbox's records before the committed checkpoint, now and
// then until ctx ends. No restore goes back to an earlier checkpoint.
func (p *Partition) trimInbox(ctx context.Context, c broker.Client) {
	topic := p.cfg.Plan.Shuffle()
	var trimmed int64
	// A run that is shorter than the interval trims too: what the run before it read.
	for wait := min(p.cfg.trimInterval, time.Second); ; wait = p.cfg.trimInterval {
		broker.Sleep(ctx, wait)
		if ctx.Err() != nil {
			return
		}
		at := p.Status().Checkpoint.Topics[topic]
		next := at.Next[p.cfg.Partition]
		if next <= trimmed {
			continue
		}
		if err := c.Trim(ctx, topic, at.TopicID, p.cfg.Partition, next); err == nil {
			trimmed = next
		} else if ctx.Err() == nil {
			p.log.Warn("cannot trim the shuffle topic, which grows meanwhile", "error", broker.TopicError(err, "Delete", topic))
		}
	}
}
