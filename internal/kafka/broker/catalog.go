package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Catalog lists all topics. That is costly in a large cluster, so callers share answers.
type Catalog struct {
	mu    sync.Mutex
	asked time.Time
	names []string
}

// Since returns the topics that the user may describe, as they were at t or later.
func (c *Catalog) Since(ctx context.Context, client kmsg.Requestor, t time.Time) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked.After(t) {
		return c.names, nil
	}
	asked := time.Now()
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka which topics there are: %w", err)
	}
	c.asked, c.names = asked, make([]string, 0, len(resp.Topics))
	for _, topic := range resp.Topics {
		if topic.Topic != nil && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			c.names = append(c.names, *topic.Topic)
		}
	}
	return c.names, nil
}
