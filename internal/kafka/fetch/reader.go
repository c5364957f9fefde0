// Package fetch reads committed records from Kafka, in place and in bounded memory.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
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
	// lookupInterval is how soon new partitions and recreated topics are noticed.
	lookupInterval = 5 * time.Second
)

// Reader fetches committed records for one goroutine, with one fetch under
// way for each broker.
//
// It sends its own fetches, because kgo's consumer hides what the guarantees
// need: empty responses, which are the evidence that nothing is unread, and the
// position after aborted or compacted records. That consumer also inflates whole
// responses at once, so no setting bounds its memory.
type Reader struct {
	fetcher *Fetcher
	log     *slog.Logger
	cursors []*Cursor
	topics  []string // looked up: the cursors' and any others to watch
	Bytes   int      // for each request
	// Wait is how long a broker may hold a fetch. It starts as [Wait].
	Wait time.Duration
	// ListsTopics has each lookup list all topics too.
	ListsTopics bool
	// Responses delivers what the goroutine must pass to Accept.
	Responses chan *Response

	ctx      context.Context
	cancel   context.CancelFunc
	requests sync.WaitGroup

	busy      map[string]bool // by broker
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
	address string
	cursors []*Cursor
	from    []int64
	parts   []*kmsg.FetchResponseTopicPartition // by cursor
	alone   bool                                // no other reader had a part in the request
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
func (f *Fetcher) NewReader(ctx context.Context, log *slog.Logger, bytes int, cursors []*Cursor, topics ...string) *Reader {
	r := &Reader{
		fetcher: f, log: log, cursors: slices.Clone(cursors), topics: topics, Bytes: bytes, Wait: Wait,
		Responses: make(chan *Response), busy: map[string]bool{}, lookedUp: time.Now(),
	}
	for _, c := range cursors {
		c.fetching, c.stable, c.luck = false, math.MaxInt64, fine // whatever an earlier reader knew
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
	var idle map[string][]*Cursor
	for _, c := range r.cursors {
		switch address := c.leader.Address; {
		case c.Held || c.fetching || r.busy[address]:
		case address == "":
			r.suspect = true
		default:
			if idle == nil {
				idle = map[string][]*Cursor{}
			}
			idle[address] = append(idle[address], c)
		}
	}
	for address, cursors := range idle {
		r.fetch(address, cursors)
	}
	if !r.lookingUp && (r.suspect || now.Sub(r.lookedUp) >= lookupInterval) {
		r.lookUp(now)
	}
}

func (r *Reader) lookUp(now time.Time) {
	since, delay := r.lookedUp, r.lookedUp.Add(broker.Backoff(min(r.failures+1, 5))).Sub(now)
	if r.suspect {
		since = now
	}
	r.lookingUp, r.suspect = true, false
	r.send(&Response{}, func(resp *Response) {
		broker.Sleep(r.ctx, delay)
		resp.Topics, resp.Asked, resp.err = r.fetcher.pool.DescribeSince(r.ctx, since, r.topics...)
		if r.ListsTopics {
			var err error
			resp.Existing, err = r.fetcher.pool.TopicsSince(r.ctx, resp.Asked)
			resp.err = cmp.Or(resp.err, err)
		}
	})
}

func (r *Reader) send(resp *Response, ask func(*Response)) {
	r.requests.Go(func() {
		ask(resp)
		select {
		case r.Responses <- resp:
		case <-r.ctx.Done():
		}
	})
}

func (r *Reader) fetch(address string, cursors []*Cursor) {
	// A batch larger than a partition's share comes only if nothing precedes it
	// in the response, so whichever has waited longest goes first.
	slices.SortStableFunc(cursors, func(a, b *Cursor) int { return cmp.Compare(a.served, b.served) })
	resp := &Response{address: address, cursors: cursors}
	w := &want{bytes: r.Bytes, wait: r.Wait}
	behind := 0
	for _, c := range cursors {
		if c.behind() && c.luck != barren {
			behind, w.wait, w.alone = behind+1, 0, w.alone || c.luck == crowded
		}
	}
	for _, c := range cursors {
		p := place{c.Topic, c.ID, kmsg.NewFetchRequestTopicPartition()}
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch, p.LastFetchedEpoch = c.Partition, c.fetchAt, c.leader.Epoch, c.fetchEpoch
		p.PartitionMaxBytes = int32(r.Bytes / len(cursors))
		if c.behind() && behind > 0 {
			p.PartitionMaxBytes = int32(r.Bytes / behind)
		}
		c.fetching, resp.from, w.places = true, append(resp.from, c.fetchAt), append(w.places, p)
	}
	r.busy[address] = true
	r.send(resp, func(resp *Response) {
		a := r.fetcher.fetch(r.ctx, address, w)
		resp.Asked, resp.err, resp.parts, resp.alone = a.asked, a.err, a.parts, a.alone
	})
}

// Accept takes in a response, sends the next request, and returns the chunks to
// consume. It retries by itself whatever a retry can fix.
func (r *Reader) Accept(resp *Response, now time.Time) (chunks []Chunk, err error) {
	if resp.cursors == nil {
		return nil, r.acceptLookup(resp, now)
	}
	delete(r.busy, resp.address)
	for _, c := range resp.cursors {
		c.fetching = false
	}
	failed, turn := false, r.turn
	for i, c := range resp.cursors {
		if resp.from[i] != c.fetchAt {
			continue
		}
		part, err := resp.partition(i)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange):
			return nil, OutOfRangeError{fmt.Errorf("offset %d is no longer in %s", c.fetchAt, c)}
		case errors.Is(err, errUnanswered):
			continue
		case broker.Denied(err):
			return nil, broker.TopicError(err, "Read", c.Topic)
		case err != nil:
			c.leader.Address, failed = "", true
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
		c.stable, c.End = part.LastStableOffset, part.HighWatermark
		if end, epoch := endOfBatches(part.RecordBatches); end > c.fetchAt {
			c.fetchAt, c.fetchEpoch = end, epoch
			r.turn++
			c.served = r.turn
		}
		chunks = append(chunks, Chunk{part, c, c.fetchAt})
	}
	for _, c := range resp.cursors {
		switch {
		case c.served > turn || !c.behind() || failed:
			c.luck = fine
		case resp.alone && r.turn == turn:
			c.luck = barren
		default:
			c.luck = crowded
		}
	}
	r.failures++
	if !failed {
		r.failures = 0
	}
	r.Request(now)
	return chunks, nil
}

func (r *Reader) acceptLookup(resp *Response, now time.Time) error {
	r.lookingUp, r.lookedUp, r.suspect = false, resp.Asked, false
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

func (resp *Response) partition(i int) (*kmsg.FetchResponseTopicPartition, error) {
	switch {
	case resp.err != nil:
		return nil, resp.err
	case resp.parts[i] == nil:
		return nil, errUnanswered
	}
	return resp.parts[i], kerr.ErrorForCode(resp.parts[i].ErrorCode)
}

// errUnanswered is how a broker that throttles, or has filled its response, leaves a partition out.
var errUnanswered = errors.New("the broker left it out of its response")
