package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each of N partitions asks about topics of N partitions, or for the list of a
// large cluster's topics. So they share every answer that is recent enough.
type lookups struct {
	mu      sync.Mutex
	answers map[string]*answer // by question
}

type answer struct {
	wanted time.Time     // guarded by lookups.mu
	turn   chan struct{} // guards the rest
	asked  time.Time
	value  any
}

// share returns the answer to a question that was put after t, and when that was.
func share[T any](ctx context.Context, l *lookups, question string, t time.Time, ask func(context.Context) (T, error)) (none T, asked time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	a := l.to(question)
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return none, time.Now(), fmt.Errorf("ask Kafka about topics: %w", ctx.Err())
	}
	if !a.asked.After(t) {
		asked = time.Now()
		value, err := ask(ctx)
		if err != nil {
			return none, time.Now(), err
		}
		a.asked, a.value = asked, value
	}
	return a.value.(T), a.asked, nil
}

func (l *lookups) to(question string) *answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.answers == nil {
		l.answers = map[string]*answer{}
	}
	maps.DeleteFunc(l.answers, func(_ string, a *answer) bool { return time.Since(a.wanted) > time.Minute })
	if l.answers[question] == nil {
		l.answers[question] = &answer{turn: make(chan struct{}, 1)}
	}
	l.answers[question].wanted = time.Now()
	return l.answers[question]
}

// Describe is [Client.Describe], with a result that must not be changed.
func (p *Pool) Describe(ctx context.Context, topics ...string) (map[string]Topic, error) {
	infos, _, err := p.DescribeSince(ctx, time.Now(), topics...)
	return infos, err
}

// DescribeSince is content with how the topics were at any time after t, and returns that time.
func (p *Pool) DescribeSince(ctx context.Context, t time.Time, topics ...string) (map[string]Topic, time.Time, error) {
	question := "describe " + strings.Join(slices.Sorted(slices.Values(topics)), " ")
	return share(ctx, &p.lookups, question, t, func(ctx context.Context) (map[string]Topic, error) {
		return p.Client.Describe(ctx, topics...)
	})
}

// TopicsSince returns the topics that the user may describe, as they were at some time after t.
func (p *Pool) TopicsSince(ctx context.Context, t time.Time) ([]string, error) {
	names, _, err := share(ctx, &p.lookups, "list", t, func(ctx context.Context) ([]string, error) {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, p.Client)
		if err != nil {
			return nil, fmt.Errorf("ask Kafka which topics there are: %w", err)
		}
		names := make([]string, 0, len(resp.Topics))
		for _, topic := range resp.Topics {
			if topic.Topic != nil && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
				names = append(names, *topic.Topic)
			}
		}
		return names, nil
	})
	return names, err
}
