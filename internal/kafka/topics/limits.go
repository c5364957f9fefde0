package topics

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/kafka/broker"
)

// Limits say which records a topic takes, and keeps. Zero is unknown, or no limit.
type Limits struct {
	// Bytes is its max.message.bytes.
	Bytes int32
	// Age is its retention.ms, if that counts from the timestamps that producers give.
	Age int64
}

// MessageLimits returns each topic's limits. A topic among optional
// is left out if the user lacks the right to ask.
func MessageLimits(ctx context.Context, c broker.Client, topics, optional []string) (map[string]Limits, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	all := map[string]Limits{}
	for _, topic := range topics {
		s, err := settingsOf(ctx, c.Admin(), topic)
		if err != nil && (!broker.Denied(err) || !slices.Contains(optional, topic)) {
			return nil, err
		}
		var limits Limits
		if bytes, err := strconv.ParseInt(s["max.message.bytes"], 10, 32); err == nil {
			limits.Bytes = int32(bytes)
		}
		deletes := strings.Contains(s["cleanup.policy"], "delete") && s["message.timestamp.type"] != "LogAppendTime"
		if age, err := strconv.ParseInt(s["retention.ms"], 10, 64); err == nil && age >= 0 && deletes {
			limits.Age = max(age, 1)
		}
		all[topic] = limits
	}
	return all, nil
}
