package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/browse"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/topics"
)

// Topics returns a way to read any topic that the instance may.
func (i *Instance) Topics() browse.Reader {
	return browse.Topics{Kafka: i.pool, Log: i.config.Log}
}

// markerWait is how long a look at the rejected records waits for open transactions.
// Kafka acknowledges a commit a moment before its readers can see it.
const markerWait = time.Second

// Rejected visits at least the latest limit rejected records, each partition's in order.
func (i *Instance) Rejected(ctx context.Context, limit int, visit func(at time.Time, record []byte)) error {
	topic := i.Plan().Rejected()
	extent, err := i.Topics().Extent(ctx, topic)
	if err != nil {
		return err
	}
	written, err := topics.Offsets(ctx, topic, i.pool.Admin().ListEndOffsets)
	if err != nil {
		return err
	}
	from, deadline := map[int32]int64{}, time.Now().Add(markerWait)
	for p, end := range extent.End {
		// At worst, each record is followed by its transaction's marker.
		if start := max(extent.Start[p], end-2*int64(limit)); start < written[int32(p)] {
			from[int32(p)] = start
		}
	}
	err = i.Topics().Read(ctx, topic, extent.ID, from, browse.Visitor{
		Record: func(r *fetch.Record) error {
			if r.Offset < written[r.Partition] && r.Unread == "" {
				visit(time.UnixMilli(r.Timestamp), r.Value)
			}
			return nil
		},
		Reached: func(p int32, next int64) int64 {
			if next >= written[p] || next >= extent.End[p] && time.Now().After(deadline) {
				return browse.Done
			}
			return next
		},
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", topic, err)
	}
	return nil
}

// tailFetch is how many bytes one fetch asks for. They are compressed, and
// records that are all rejected for one reason may expand a thousand times.
const tailFetch = 32 << 10

// readUpTo visits the committed records of each partition in from, up to its end.
func (i *Instance) readUpTo(ctx context.Context, topic string, from map[int32]kgo.Offset, ends map[int32]int64, visit func(*kgo.Record)) error {
	if len(from) == 0 {
		return nil
	}
	client, err := kgo.NewClient(append(slices.Clip(i.kafka),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableFetchSessions(),
		kgo.FetchMaxBytes(tailFetch), kgo.FetchMaxPartitionBytes(tailFetch))...)
	if err != nil {
		return err
	}
	defer client.Close()

	for done := map[int32]bool{}; len(done) < len(from); {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() && r.Offset < ends[r.Partition] {
				visit(r)
			}
			if r.Offset+1 >= ends[r.Partition] {
				done[r.Partition] = true
			}
		}
	}
	return nil
}
