package fetch

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

const (
	// inFlight is how many requests a queue has under way, each on a connection of its own.
	inFlight = 3
	// requestBytes bounds a request for many readers.
	requestBytes = 16 << 20
	// spacing lets a trickle of records gather, so that each does not cost a request.
	spacing = 5 * time.Millisecond
	// comeback is how long the readers that a poll has served get to join the next.
	comeback = 2 * time.Millisecond
	// lastPollWait is the longest that a reader waits for a poll that it can join.
	lastPollWait = 10 * time.Millisecond
)

// Fetcher merges the fetches of many readers, so that they need a few connections
// to each broker. No reader waits for another to consume, or for another's long poll.
type Fetcher struct {
	pool   *broker.Pool
	mu     sync.Mutex
	queues map[queueID]*queue
}

// NewFetcher returns one that borrows from pool. Readers of the same partition do better with one each.
func NewFetcher(pool *broker.Pool) *Fetcher {
	return &Fetcher{pool: pool, queues: map[queueID]*queue{}}
}

// A broker has two queues: of polls, which it holds until it has records, and of
// fetches for records that it is known to have.
type queueID struct {
	address string
	polls   bool
}

// want is one reader's part in a request.
type want struct {
	ctx    context.Context
	places []place
	bytes  int
	// wait is how long the reader can do without an answer. Zero makes it no poll.
	wait  time.Duration
	since time.Time
	// alone keeps other readers out of the request.
	alone  bool
	answer chan answer
}

type place struct {
	topic string
	id    broker.TopicID
	kmsg.FetchRequestTopicPartition
}

type answer struct {
	asked time.Time
	err   error
	parts []*kmsg.FetchResponseTopicPartition // by place; nil if the broker left it out
	alone bool
}

// fetch returns the broker's answer: at once, or when there is news, or after half of w.wait to all of it.
func (f *Fetcher) fetch(ctx context.Context, address string, w *want) answer {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	w.ctx, w.since, w.answer = ctx, time.Now(), make(chan answer, 1)
	f.queue(queueID{address, w.wait > 0}).add(w)
	select {
	case a := <-w.answer:
		return a
	case <-ctx.Done():
		return answer{asked: w.since, err: ctx.Err()}
	}
}

func (f *Fetcher) queue(id queueID) *queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queues[id] == nil {
		f.queues[id] = &queue{queueID: id, pool: f.pool}
	}
	return f.queues[id]
}

// queue sends all the wants that have gathered as one request.
type queue struct {
	queueID
	pool *broker.Pool

	mu        sync.Mutex
	waiting   []*want
	ends      []time.Time // when each request under way is to be answered at the latest
	scheduled bool
	notBefore time.Time
}

func (q *queue) add(w *want) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, w)
	q.schedule()
}

func (q *queue) schedule() {
	if !q.scheduled && len(q.waiting) > 0 && len(q.ends) < inFlight {
		q.scheduled = true
		time.AfterFunc(time.Until(q.notBefore), q.send)
	}
}

func (q *queue) send() {
	q.mu.Lock()
	asked := time.Now()
	r := q.take()
	end := q.endOf(r.wants, asked)
	q.ends, q.scheduled = append(q.ends, end), false
	q.schedule()
	q.mu.Unlock()

	var unserved []*want
	if len(r.wants) > 0 {
		r.MaxWaitMillis = int32(end.Sub(asked).Milliseconds())
		ctx := r.wants[0].ctx
		if len(r.wants) > 1 {
			ctx = context.WithoutCancel(ctx) // One reader's end must not cut it short for the others.
		}
		ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
		defer cancel()
		resp, err := q.pool.Ask(ctx, q.address, r.FetchRequest)
		if err == nil {
			err = r.read(resp.(*kmsg.FetchResponse))
		}
		unserved = r.serve(asked, err)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.ends, end)
	q.ends, q.waiting = slices.Delete(q.ends, i, i+1), append(unserved, q.waiting...)
	if q.polls {
		q.notBefore = time.Now().Add(max(comeback, spacing-time.Since(asked)))
	}
	q.schedule()
}

// take moves all wants that can go together into a request.
func (q *queue) take() *request {
	r := newRequest()
	q.waiting = slices.DeleteFunc(q.waiting, func(w *want) bool {
		if len(r.wants) > 0 && (w.alone || r.wants[0].alone || !q.polls && r.MaxBytes >= requestBytes) {
			return false
		}
		return w.ctx.Err() != nil || r.add(w)
	})
	return r
}

// endOf says until when the broker may hold a request. A poll can't be amended,
// so a latecomer starts another. That ends with the first, after which they are one.
func (q *queue) endOf(wants []*want, now time.Time) time.Time {
	wait := Wait
	if len(q.ends) == inFlight-1 {
		wait = lastPollWait
	}
	for _, end := range q.ends {
		if end.After(now) {
			wait = min(wait, end.Sub(now))
		}
	}
	for _, w := range wants {
		wait = min(wait, w.wait-now.Sub(w.since))
	}
	return now.Add(max(wait, 0))
}

// request is a fetch for several wants.
type request struct {
	*kmsg.FetchRequest
	wants []*want
	parts map[topicPartition]*kmsg.FetchResponseTopicPartition // nil until answered
}

type topicPartition struct {
	topic     string
	partition int32
}

func (p *place) key() topicPartition { return topicPartition{p.topic, p.Partition} }

func newRequest() *request {
	r := &request{FetchRequest: kmsg.NewPtrFetchRequest(), parts: map[topicPartition]*kmsg.FetchResponseTopicPartition{}}
	r.IsolationLevel, r.MinBytes, r.MaxBytes = 1, 1, 0
	return r
}

// add refuses a want that shares a partition with another, as a request can name each only once.
func (r *request) add(w *want) bool {
	for i := range w.places {
		if _, named := r.parts[w.places[i].key()]; named {
			return false
		}
	}
	for _, p := range w.places {
		i := slices.IndexFunc(r.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == p.topic && t.TopicID == p.id })
		if i < 0 {
			i, r.Topics = len(r.Topics), append(r.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.id})
		}
		r.Topics[i].Partitions, r.parts[p.key()] = append(r.Topics[i].Partitions, p.FetchRequestTopicPartition), nil
	}
	r.wants, r.MaxBytes = append(r.wants, w), min(r.MaxBytes+int32(w.bytes), requestBytes)
	return true
}

func (r *request) read(resp *kmsg.FetchResponse) error {
	for _, t := range resp.Topics {
		// A response names its topics or, from version 13, gives their ids.
		if i := slices.IndexFunc(r.Topics, func(asked kmsg.FetchRequestTopic) bool { return asked.TopicID == t.TopicID }); t.Topic == "" && i >= 0 {
			t.Topic = r.Topics[i].Topic
		}
		for i := range t.Partitions {
			r.parts[topicPartition{t.Topic, t.Partitions[i].Partition}] = &t.Partitions[i]
		}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// serve answers the wants, but for those that have no news and can wait for the next poll.
func (r *request) serve(asked time.Time, err error) (unserved []*want) {
	for _, w := range r.wants {
		if err == nil && time.Since(w.since) < w.wait/2 && !slices.ContainsFunc(w.places, r.hasNews) {
			unserved = append(unserved, w)
			continue
		}
		a := answer{asked: asked, err: err, alone: len(r.wants) == 1}
		for i := range w.places {
			part := r.parts[w.places[i].key()]
			if part != nil && !a.alone {
				// A slow reader must not keep the others' records in memory.
				part = new(*part)
				part.RecordBatches, part.UnknownTags = bytes.Clone(part.RecordBatches), kmsg.Tags{}
			}
			a.parts = append(a.parts, part)
		}
		w.answer <- a
	}
	return unserved
}

func (r *request) hasNews(p place) bool {
	part := r.parts[p.key()]
	return part != nil && (part.ErrorCode != 0 || len(part.RecordBatches) > 0 || part.LastStableOffset > p.FetchOffset || part.DivergingEpoch.EndOffset >= 0)
}
