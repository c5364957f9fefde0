package commit

import (
	"sort"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

// records are all that a batch writes: its sends, its rows, and last its checkpoint.
type records struct {
	*Committer
	batch      *state.Batch
	now        int64
	ends       []int // by change: the number after its last row
	size       int
	checkpoint txn.Record
}

func (c *Committer) records(b *state.Batch, now int64) (_ *records, err error) {
	all := &records{Committer: c, batch: b, now: now, size: len(b.Sends)}
	for _, change := range b.Changes {
		all.size += len(change.Rows)
		all.ends = append(all.ends, all.size)
	}
	all.size++
	all.checkpoint.Key, all.checkpoint.Value, err = changelog.EncodeCheckpoint(b.Checkpoint)
	return all, err
}

func (all *records) Len() int { return all.size }

func (all *records) Place(i int) (p txn.Partition, time int64) {
	if i >= len(all.batch.Sends) {
		return all.log(), all.now
	}
	s := &all.batch.Sends[i]
	p = txn.Partition{Topic: s.Topic, Number: s.Partition}
	if s.Topic != all.Shuffle && s.Partition == state.ByKey {
		n := int32(len(all.Topics[s.Topic].Leaders))
		if p.Number = all.Partition % n; s.PartitionKey != nil {
			p.Number = routing.PartitionOf(wire.View(s.PartitionKey), n)
		}
	}
	return p, all.timeOf(s)
}

// timeOf keeps to what brokers take: no time before 1970, and by default none over an hour ahead.
func (all *records) timeOf(s *state.Send) int64 {
	if s.Time > 0 {
		return min(s.Time, all.now)
	}
	return all.now
}

func (all *records) Read(i int, r *txn.Record) {
	r.Headers, r.Time = r.Headers[:0], all.now
	switch b := all.batch; {
	case i < len(b.Sends):
		s := &b.Sends[i]
		if r.Key, r.Value, r.Time = s.Key, s.Value, all.timeOf(s); s.Topic == all.Shuffle {
			r.Key = all.Lineage
		}
		for _, h := range s.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(h))
		}
	case i < all.size-1:
		at := sort.SearchInts(all.ends, i+1)
		change := &b.Changes[at]
		r.Key, r.Value, r.Buffer = changelog.AppendRow(r.Buffer[:0], change.Table, &change.Rows[len(change.Rows)-(all.ends[at]-i)])
	default:
		r.Key, r.Value = all.checkpoint.Key, all.checkpoint.Value
	}
}
