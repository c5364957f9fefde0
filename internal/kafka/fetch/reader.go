// Package fetch reads committed records from Kafka, in place and in bounded memory.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
)

const (
	// Wait is how long a broker may hold a fetch for which it has nothing.
	Wait = 500 * time.Millisecond
	// fetchSpacing lets a trickle of records gather, so that each does not cost a request.
	fetchSpacing = 5 * time.Millisecond
	// lookupInterval is how soon new partitions and recreated topics are noticed.
	lookupInterval = 5 * time.Second
)

// Reader fetches committed records for one goroutine, with one request in
// flight for each broker.
//
// It sends its own fetches, because kgo's consumer hides what the guarantees
// need: empty responses, which are the evidence that nothing is unread, and the
// position after aborted or compacted records. That consumer also inflates whole
// responses at once, so no setting bounds its memory.
type Reader struct {
	cluster broker.Client
	log     *slog.Logger
	cursors []*Cursor
	topics  []string // looked up: the cursors' and any others to watch
	Bytes   int      // for each request
	// Wait is how long a broker may hold a fetch. It starts as [Wait].
	Wait time.Duration
	// Catalog, if set, has each lookup list all topics too.
	Catalog *broker.Catalog
	// Responses delivers what the goroutine must pass to Accept.
	Responses chan *Response

	ctx      context.Context
	cancel   context.CancelFunc
	requests sync.WaitGroup

	busy      map[int32]bool // by broker
	notBefore time.Time
	turn      int
	lookingUp bool
	lookedUp  time.Time
	suspect   bool // a lookup is due now
	failures  int
	warned    time.Time
}

// Response answers a fetch or, if it has no cursors, a lookup.
type Response struct {
	Asked   time.Time
	err     error
	node    int32
	cursors []*Cursor
	from    []int64
	fetch   *kmsg.FetchResponse
	Topics  map[string]broker.Topic
	// Existing names all topics, if the lookup has listed them.
	Existing []string
}

// Chunk is what one fetch brought for one cursor, which may be nothing.
type Chunk struct {
	*kmsg.FetchResponseTopicPartition
	Cursor *Cursor
	end    int64 // the offset after its last whole batch
}

// OutOfRangeError says that a cursor's offset is not in the log.
type OutOfRangeError struct{ error }

// TruncatedError says that Kafka has lost the records from an offset on, some of
// which were fetched, as it does in an unclean leader election. Others may have
// their offsets by now.
type TruncatedError struct {
	Cursor *Cursor
	From   int64
}

func (e TruncatedError) Error() string {
	return fmt.Sprintf("%s was read up to offset %d, but its leader has dropped what it held from %d on: Kafka has lost records", e.Cursor, e.Cursor.fetchAt, e.From)
}

// NewReader returns a reader of cursors, which also watches topics for changes.
func NewReader(ctx context.Context, c broker.Client, log *slog.Logger, bytes int, cursors []*Cursor, topics ...string) *Reader {
	r := &Reader{
		cluster: c, log: log, cursors: slices.Clone(cursors), topics: topics, Bytes: bytes, Wait: Wait,
		Responses: make(chan *Response), busy: map[int32]bool{}, lookedUp: time.Now(),
	}
	for _, c := range cursors {
		c.fetching, c.answered = false, false // by an earlier reader
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

// Close ends the requests that are under way.
func (r *Reader) Close() {
	r.cancel()
	r.requests.Wait()
}

// LookUp has the topics' partitions and leaders looked up again at the next Request.
func (r *Reader) LookUp() { r.suspect = true }

// Request sends whatever is due. Afterwards a response is sure to come, as
// long as some cursor is not held.
func (r *Reader) Request(now time.Time) {
	var idle map[int32][]*Cursor
	for _, c := range r.cursors {
		switch node := c.leader.Broker; {
		case c.Held || c.fetching || r.busy[node]:
		case node == broker.None:
			r.suspect = true
		default:
			if idle == nil {
				idle = map[int32][]*Cursor{}
			}
			idle[node] = append(idle[node], c)
		}
	}
	for node, cursors := range idle {
		r.fetch(node, cursors, r.notBefore.Sub(now))
	}
	if !r.lookingUp && (r.suspect || now.Sub(r.lookedUp) >= lookupInterval) {
		r.lookingUp, r.suspect = true, false
		r.send(&Response{}, r.lookedUp.Add(broker.Backoff(min(r.failures+1, 5))).Sub(now), func(resp *Response) {
			resp.Topics, resp.err = r.cluster.Describe(r.ctx, r.topics...)
			if r.Catalog != nil {
				var err error
				resp.Existing, err = r.Catalog.Since(r.ctx, r.cluster, resp.Asked.Add(-time.Second))
				resp.err = cmp.Or(resp.err, err)
			}
		})
	}
}

func (r *Reader) send(resp *Response, delay time.Duration, ask func(*Response)) {
	r.requests.Go(func() {
		broker.Sleep(r.ctx, delay)
		resp.Asked = time.Now()
		ask(resp)
		select {
		case r.Responses <- resp:
		case <-r.ctx.Done():
		}
	})
}

func (r *Reader) fetch(node int32, cursors []*Cursor, delay time.Duration) {
	// A batch larger than a partition's share comes only if nothing precedes it
	// in the response, so whichever has waited longest goes first.
	slices.SortStableFunc(cursors, func(a, b *Cursor) int { return cmp.Compare(a.served, b.served) })
	resp := &Response{node: node, cursors: cursors}

	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxBytes = 1, 1, int32(r.Bytes)
	req.MaxWaitMillis = int32(r.Wait.Milliseconds())
	behind := 0
	for _, c := range cursors {
		if c.fetchAt < c.End {
			behind++
		}
	}
	for _, c := range resp.cursors {
		if !c.answered {
			req.MaxWaitMillis = 0
		}
		i := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == c.Topic })
		if i < 0 {
			i, req.Topics = len(req.Topics), append(req.Topics, kmsg.FetchRequestTopic{Topic: c.Topic, TopicID: c.ID})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.CurrentLeaderEpoch = c.Partition, c.fetchAt, c.leader.Epoch
		part.LastFetchedEpoch = c.fetchEpoch
		part.PartitionMaxBytes = int32(r.Bytes / max(behind, 1))
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, part)
		c.fetching, resp.from = true, append(resp.from, c.fetchAt)
	}
	r.busy[node] = true
	r.send(resp, delay, func(resp *Response) {
		ctx, cancel := context.WithTimeout(r.ctx, broker.RequestTimeout)
		defer cancel()
		resp.fetch, resp.err = req.RequestWith(ctx, r.cluster.Broker(int(node)))
		if resp.err == nil {
			resp.err = kerr.ErrorForCode(resp.fetch.ErrorCode)
		}
	})
}

// Accept takes in a response, sends the next request, and returns the chunks to
// consume. It retries by itself whatever a retry can fix.
func (r *Reader) Accept(resp *Response, now time.Time) (chunks []Chunk, err error) {
	if resp.cursors == nil {
		return nil, r.acceptLookup(resp, now)
	}
	delete(r.busy, resp.node)
	r.notBefore = resp.Asked.Add(fetchSpacing)
	for _, c := range resp.cursors {
		c.fetching = false
	}
	failed := false
	for i, c := range resp.cursors {
		if resp.from[i] != c.fetchAt {
			continue
		}
		part, err := resp.partition(c)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange):
			return nil, OutOfRangeError{fmt.Errorf("offset %d is no longer in %s", c.fetchAt, c)}
		case errors.Is(err, errUnanswered):
			continue
		case broker.Denied(err):
			return nil, broker.TopicError(err, "Read", c.Topic)
		case err != nil:
			c.leader.Broker, failed = broker.None, true
			r.warn(fmt.Errorf("fetch %s: %w", c, err), now)
			continue
		}
		if at := part.DivergingEpoch.EndOffset; at >= 0 {
			if at < c.fetchAt {
				return nil, TruncatedError{c, at}
			}
			c.fetchEpoch = NoEpoch
			continue
		}
		c.answered, c.End = true, part.HighWatermark
		if end, epoch := endOfBatches(part.RecordBatches); end > c.fetchAt {
			c.fetchAt, c.fetchEpoch = end, epoch
			r.turn++
			c.served = r.turn
			if c.fetchAt < part.LastStableOffset {
				r.notBefore = time.Time{}
			}
		}
		chunks = append(chunks, Chunk{part, c, c.fetchAt})
	}
	r.failures++
	if !failed {
		r.failures = 0
	}
	r.Request(now)
	return chunks, nil
}

func (r *Reader) acceptLookup(resp *Response, now time.Time) error {
	r.lookingUp, r.lookedUp, r.suspect = false, now, false
	if broker.Denied(resp.err) {
		return resp.err
	}
	if resp.err != nil {
		r.failures++
		r.warn(resp.err, now)
	}
	for _, c := range r.cursors {
		info, ok := resp.Topics[c.Topic]
		if ok && info.ID != c.ID {
			return fmt.Errorf("%w: %q was recreated", broker.ErrTopicsChanged, c.Topic)
		}
		if int(c.Partition) < len(info.Leaders) {
			c.leader = info.Leaders[c.Partition]
		}
	}
	return nil
}

// warn passes over the odd failure, such as a change of leader, and logs a lasting one now and then.
func (r *Reader) warn(err error, now time.Time) {
	if r.failures >= 3 && now.Sub(r.warned) > 30*time.Second {
		r.warned = now
		r.log.Warn("cannot read from Kafka; retrying", "error", err)
	}
}

func (resp *Response) partition(c *Cursor) (*kmsg.FetchResponseTopicPartition, error) {
	if resp.err != nil {
		return nil, resp.err
	}
	for _, t := range resp.fetch.Topics {
		// A response names its topics or, from version 13, gives their ids.
		if t.Topic != c.Topic && (t.Topic != "" || t.TopicID != c.ID) {
			continue
		}
		for i := range t.Partitions {
			if part := &t.Partitions[i]; part.Partition == c.Partition {
				return part, kerr.ErrorForCode(part.ErrorCode)
			}
		}
	}
	return nil, errUnanswered
}

// errUnanswered is how a broker that throttles, or has filled its response, leaves a partition out.
var errUnanswered = errors.New("the broker left it out of its response")
