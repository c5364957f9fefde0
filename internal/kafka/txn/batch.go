package txn

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in the header of a Kafka record batch, and one of its attributes.
const (
	lengthEnd     = 12
	checksumAt    = 17
	checksumEnd   = 21
	batchHeader   = 61
	transactional = 1 << 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type scratch struct {
	plain      []byte
	compressed bytes.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// encode gives q a batch, unless it has one: of as many records as its topic takes uncompressed.
func (w *Producer) encode(q *queue) error {
	if q.batch != nil {
		return nil
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: transactional,
		ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: q.sequence,
	}
	room, now := int(w.limit(q.topic))-batchHeader, time.Now().UnixMilli()
	s.plain = s.plain[:0]
	for _, r := range q.records {
		at := now
		if !r.Timestamp.IsZero() {
			at = r.Timestamp.UnixMilli()
		}
		if b.NumRecords == 0 {
			b.FirstTimestamp, b.MaxTimestamp = at, at
		}
		size := recordSize(r, at-b.FirstTimestamp, b.NumRecords)
		if len(s.plain)+kbin.VarintLen(int32(size))+size > room {
			break
		}
		s.plain = appendRecord(s.plain, r, size, at-b.FirstTimestamp, b.NumRecords)
		b.NumRecords, b.MaxTimestamp = b.NumRecords+1, max(b.MaxTimestamp, at)
	}
	if b.NumRecords == 0 {
		return w.refusal(q.records[0], kerr.MessageTooLarge)
	}
	b.Records = s.plain
	if w.compressor != nil {
		s.compressed.Reset()
		if packed, codec := w.compressor.Compress(&s.compressed, s.plain); codec > kgo.CodecNone && len(packed) < len(s.plain) {
			b.Records, b.Attributes = packed, b.Attributes|int16(codec)
		}
	}
	b.LastOffsetDelta, b.Length = b.NumRecords-1, int32(batchHeader-lengthEnd+len(b.Records))
	q.batch, q.count = b.AppendTo(make([]byte, 0, batchHeader+len(b.Records))), int(b.NumRecords)
	binary.BigEndian.PutUint32(q.batch[checksumAt:], crc32.Checksum(q.batch[checksumEnd:], castagnoli))
	return nil
}

// recordSize is what appendRecord writes after the size itself.
func recordSize(r *kgo.Record, timeDelta int64, offsetDelta int32) int {
	sized := func(n int) int { return kbin.VarintLen(int32(n)) + n }
	size := 1 + kbin.VarlongLen(timeDelta) + kbin.VarintLen(offsetDelta) + sized(len(r.Key)) + sized(len(r.Value)) + kbin.VarintLen(int32(len(r.Headers)))
	for _, h := range r.Headers {
		size += sized(len(h.Key)) + sized(len(h.Value))
	}
	return size
}

func appendRecord(dst []byte, r *kgo.Record, size int, timeDelta int64, offsetDelta int32) []byte {
	dst = append(kbin.AppendVarint(dst, int32(size)), 0) // attributes that have no use
	dst = kbin.AppendVarint(kbin.AppendVarlong(dst, timeDelta), offsetDelta)
	dst = kbin.AppendVarintBytes(kbin.AppendVarintBytes(dst, r.Key), r.Value)
	dst = kbin.AppendVarint(dst, int32(len(r.Headers)))
	for _, h := range r.Headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, h.Key), h.Value)
	}
	return dst
}
