package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Rejected visits at least the latest limit rejected records, each partition's in order.
func (i *Instance) Rejected(ctx context.Context, limit int, visit func(at time.Time, record []byte)) error {
	topic := i.config.Plan.Rejected()
	starts, err := listOffsets(ctx, i.admin.ListStartOffsets, topic)
	if err != nil {
		return err
	}
	ends, err := listOffsets(ctx, i.admin.ListCommittedOffsets, topic)
	if err != nil {
		return err
	}
	from := map[int32]kgo.Offset{}
	for p, end := range ends[topic] {
		// At worst, each record is followed by its transaction's marker.
		if start := max(starts[topic][p], end-2*int64(limit)); start < end {
			from[p] = kgo.NewOffset().At(start)
		}
	}
	if err := i.readUpTo(ctx, topic, from, ends[topic], func(r *kgo.Record) { visit(r.Timestamp, r.Value) }); err != nil {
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
