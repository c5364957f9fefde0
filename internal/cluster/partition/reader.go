package partition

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
)

const (
	// fetchWait is how long a broker may hold a fetch for which it has nothing.
	fetchWait = 500 * time.Millisecond
	// fetchSpacing lets a trickle of records gather, so that each does not cost a request.
	fetchSpacing = 5 * time.Millisecond
	// lookupInterval is how soon new partitions and recreated topics are noticed.
	lookupInterval = 5 * time.Second
)

// cursor is a place in one partition of a topic.
type cursor struct {
	topic     string
	id        topicID
	partition int32

	next       int64 // everything before it is consumed
	epoch      int32 // the leader epoch of the record before next, or noEpoch
	start, end int64 // the log's start and high watermark, when last seen
	held       bool  // not to be fetched

	leader     leader
	fetchAt    int64 // runs ahead of next by the response that is being consumed
	fetchEpoch int32 // is to fetchAt what epoch is to next
	fetching   bool
	served     int  // the reader's turn at which it last got records
	answered   bool // some fetch has told where the log ends
}

const noEpoch = -1

func newCursor(topic string, info topicInfo, partition int32) *cursor {
	return &cursor{topic: topic, id: info.id, partition: partition, leader: info.leaders[partition], epoch: noEpoch, fetchEpoch: noEpoch}
}

func (c *cursor) String() string {
	return fmt.Sprintf("partition %d of topic %q", c.partition, c.topic)
}

// seek also makes the reader drop what it has fetched from elsewhere.
func (c *cursor) seek(offset int64) { c.seekAfter(offset, noEpoch) }

// seekAfter is seek, to an offset that follows a record of the given leader epoch.
func (c *cursor) seekAfter(offset int64, epoch int32) {
	c.next, c.fetchAt, c.epoch, c.fetchEpoch = offset, offset, epoch, epoch
}

// reader fetches committed records for one goroutine, with one request in
// flight for each broker.
//
// It sends its own fetches, because kgo's consumer hides what the guarantees
// need: empty responses, which are the evidence that nothing is unread, and the
// position after aborted or compacted records. That consumer also inflates whole
// responses at once, so no setting bounds its memory.
type reader struct {
	cluster cluster
	log     *slog.Logger
	cursors []*cursor
	topics  []string // looked up: the cursors' and any others to watch
	bytes   int      // for each request
	// responses delivers what the goroutine must pass to accept.
	responses chan *response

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

// response answers a fetch or, if it has no cursors, a lookup.
type response struct {
	asked   time.Time
	err     error
	broker  int32
	cursors []*cursor
	from    []int64
	fetch   *kmsg.FetchResponse
	topics  map[string]topicInfo
}

// chunk is what one fetch brought for one cursor, which may be nothing.
type chunk struct {
	*kmsg.FetchResponseTopicPartition
	cursor *cursor
	end    int64 // the offset after its last whole batch
}

// outOfRangeError says that a cursor's offset is not in the log.
type outOfRangeError struct{ error }

// truncatedError says that Kafka has lost the records from an offset on, some of
// which were fetched, as it does in an unclean leader election. Others may have
// their offsets by now.
type truncatedError struct {
	cursor *cursor
	from   int64
}

func (e truncatedError) Error() string {
	return fmt.Sprintf("%s was read up to offset %d, but its leader has dropped what it held from %d on: Kafka has lost records", e.cursor, e.cursor.fetchAt, e.from)
}

func (p *Partition) newReader(ctx context.Context, c cluster, cursors []*cursor, topics ...string) *reader {
	return newReader(ctx, c, p.log, p.fetchBytes(), cursors, topics...)
}

func newReader(ctx context.Context, c cluster, log *slog.Logger, bytes int, cursors []*cursor, topics ...string) *reader {
	r := &reader{
		cluster: c, log: log, cursors: slices.Clone(cursors), topics: topics, bytes: bytes,
		responses: make(chan *response), busy: map[int32]bool{}, lookedUp: time.Now(),
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func (r *reader) close() {
	r.cancel()
	r.requests.Wait()
}

// request sends whatever is due. Afterwards a response is sure to come, as
// long as some cursor is not held.
func (r *reader) request(now time.Time) {
	var idle map[int32][]*cursor
	for _, c := range r.cursors {
		switch broker := c.leader.broker; {
		case c.held || c.fetching || r.busy[broker]:
		case broker == noBroker:
			r.suspect = true
		default:
			if idle == nil {
				idle = map[int32][]*cursor{}
			}
			idle[broker] = append(idle[broker], c)
		}
	}
	for broker, cursors := range idle {
		r.fetch(broker, cursors, r.notBefore.Sub(now))
	}
	if !r.lookingUp && (r.suspect || now.Sub(r.lookedUp) >= lookupInterval) {
		r.lookingUp, r.suspect = true, false
		r.send(&response{}, r.lookedUp.Add(backoff(min(r.failures+1, 5))).Sub(now), func(resp *response) {
			resp.topics, resp.err = r.cluster.describe(r.ctx, r.topics...)
		})
	}
}

func (r *reader) send(resp *response, delay time.Duration, ask func(*response)) {
	r.requests.Go(func() {
		sleep(r.ctx, delay)
		resp.asked = time.Now()
		ask(resp)
		select {
		case r.responses <- resp:
		case <-r.ctx.Done():
		}
	})
}

func (r *reader) fetch(broker int32, cursors []*cursor, delay time.Duration) {
	// A batch larger than a partition's share comes only if nothing precedes it
	// in the response, so whichever has waited longest goes first.
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.served, b.served) })
	resp := &response{broker: broker, cursors: cursors}

	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.MinBytes, req.MaxBytes = 1, 1, int32(r.bytes)
	req.MaxWaitMillis = int32(fetchWait.Milliseconds())
	behind := 0
	for _, c := range cursors {
		if c.fetchAt < c.end {
			behind++
		}
	}
	for _, c := range resp.cursors {
		if !c.answered {
			req.MaxWaitMillis = 0
		}
		i := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == c.topic })
		if i < 0 {
			i, req.Topics = len(req.Topics), append(req.Topics, kmsg.FetchRequestTopic{Topic: c.topic, TopicID: c.id})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.CurrentLeaderEpoch = c.partition, c.fetchAt, c.leader.epoch
		part.LastFetchedEpoch = c.fetchEpoch
		part.PartitionMaxBytes = int32(r.bytes / max(behind, 1))
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, part)
		c.fetching, resp.from = true, append(resp.from, c.fetchAt)
	}
	r.busy[broker] = true
	r.send(resp, delay, func(resp *response) {
		ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
		defer cancel()
		resp.fetch, resp.err = req.RequestWith(ctx, r.cluster.Broker(int(broker)))
		if resp.err == nil {
			resp.err = kerr.ErrorForCode(resp.fetch.ErrorCode)
		}
	})
}

// accept takes in a response, sends the next request, and returns the chunks to
// consume. It retries by itself whatever a retry can mend.
func (r *reader) accept(resp *response, now time.Time) (chunks []chunk, err error) {
	if resp.cursors == nil {
		return nil, r.acceptLookup(resp, now)
	}
	delete(r.busy, resp.broker)
	r.notBefore = resp.asked.Add(fetchSpacing)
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
			return nil, outOfRangeError{fmt.Errorf("offset %d is no longer in %s", c.fetchAt, c)}
		case errors.Is(err, errUnanswered):
			continue
		case denied(err):
			return nil, topicError(err, "Read", c.topic)
		case err != nil:
			c.leader.broker, failed = noBroker, true
			r.warn(fmt.Errorf("fetch %s: %w", c, err), now)
			continue
		}
		if at := part.DivergingEpoch.EndOffset; at >= 0 {
			if at < c.fetchAt {
				return nil, truncatedError{c, at}
			}
			c.fetchEpoch = noEpoch
			continue
		}
		c.answered, c.end = true, part.HighWatermark
		if end, epoch := endOfBatches(part.RecordBatches); end > c.fetchAt {
			c.fetchAt, c.fetchEpoch = end, epoch
			r.turn++
			c.served = r.turn
			if c.fetchAt < part.LastStableOffset {
				r.notBefore = time.Time{}
			}
		}
		chunks = append(chunks, chunk{part, c, c.fetchAt})
	}
	r.failures++
	if !failed {
		r.failures = 0
	}
	r.request(now)
	return chunks, nil
}

func (r *reader) acceptLookup(resp *response, now time.Time) error {
	r.lookingUp, r.lookedUp, r.suspect = false, now, false
	if denied(resp.err) {
		return resp.err
	}
	if resp.err != nil {
		r.failures++
		r.warn(resp.err, now)
	}
	for _, c := range r.cursors {
		info, ok := resp.topics[c.topic]
		if ok && info.id != c.id {
			return fmt.Errorf("%w: %q was recreated", errTopicsChanged, c.topic)
		}
		if int(c.partition) < len(info.leaders) {
			c.leader = info.leaders[c.partition]
		}
	}
	return nil
}

// warn passes over the odd failure, such as a change of leader, and logs a lasting one now and then.
func (r *reader) warn(err error, now time.Time) {
	if r.failures >= 3 && now.Sub(r.warned) > 30*time.Second {
		r.warned = now
		r.log.Warn("cannot read from Kafka; retrying", "error", err)
	}
}

func (resp *response) partition(c *cursor) (*kmsg.FetchResponseTopicPartition, error) {
	if resp.err != nil {
		return nil, resp.err
	}
	for _, t := range resp.fetch.Topics {
		// A response names its topics or, from version 13, gives their ids.
		if t.Topic != c.topic && (t.Topic != "" || t.TopicID != c.id) {
			continue
		}
		for i := range t.Partitions {
			if part := &t.Partitions[i]; part.Partition == c.partition {
				return part, kerr.ErrorForCode(part.ErrorCode)
			}
		}
	}
	return nil, errUnanswered
}

// errUnanswered is how a broker that throttles, or has filled its response, leaves a partition out.
var errUnanswered = errors.New("the broker left it out of its response")
