package txn

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/lang/grow"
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

// usualBatch is the most bytes in a batch of several records, uncompressed. A reader inflates that much in one go.
const usualBatch = 1 << 20

type scratch struct {
	record     Record
	plain      []byte
	compressed bytes.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// encode gives q a batch, unless it has one: of as many records as its topic takes uncompressed.
func (w *Producer) encode(q *queue) error {
	if q.count > 0 {
		return nil
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	r := &s.record
	defer func() { *r = Record{Buffer: r.Buffer} }()
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: transactional,
		ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: q.sequence,
	}
	room, largest := int(w.limit(q.Topic))-batchHeader, 0
	s.plain = s.plain[:0]
	for _, i := range q.waiting {
		q.records.Read(int(i), r)
		if b.NumRecords == 0 {
			b.FirstTimestamp, b.MaxTimestamp = r.Time, r.Time
		}
		size := recordSize(r, r.Time-b.FirstTimestamp, b.NumRecords)
		framed := kbin.VarintLen(int32(size)) + size
		if len(s.plain)+framed > room {
			break
		}
		if size > largest {
			largest, q.largest = size, i
		}
		s.plain, room = appendRecord(grow.For(s.plain, framed), r, size, r.Time-b.FirstTimestamp, b.NumRecords), min(room, usualBatch)
		b.NumRecords, b.MaxTimestamp = b.NumRecords+1, max(b.MaxTimestamp, r.Time)
	}
	if b.NumRecords == 0 {
		return w.refusal(q, q.waiting[0], kerr.MessageTooLarge)
	}
	b.Records = s.plain
	if w.compressor != nil {
		s.compressed.Reset()
		if packed, codec := w.compressor.Compress(&s.compressed, s.plain); codec > kgo.CodecNone && len(packed) < len(s.plain) {
			b.Records, b.Attributes = packed, b.Attributes|int16(codec)
		}
	}
	b.LastOffsetDelta, b.Length = b.NumRecords-1, int32(batchHeader-lengthEnd+len(b.Records))
	q.batch, q.count = b.AppendTo(grow.For(q.batch[:0], batchHeader+len(b.Records))), int(b.NumRecords)
	binary.BigEndian.PutUint32(q.batch[checksumAt:], crc32.Checksum(q.batch[checksumEnd:], castagnoli))
	return nil
}

// recordSize is what appendRecord writes after the size itself.
func recordSize(r *Record, timeDelta int64, offsetDelta int32) int {
	sized := func(n int) int { return kbin.VarintLen(int32(n)) + n }
	size := 1 + kbin.VarlongLen(timeDelta) + kbin.VarintLen(offsetDelta) + sized(len(r.Key)) + sized(len(r.Value)) + kbin.VarintLen(int32(len(r.Headers)))
	for _, h := range r.Headers {
		size += sized(len(h.Key)) + sized(len(h.Value))
	}
	return size
}

func appendRecord(dst []byte, r *Record, size int, timeDelta int64, offsetDelta int32) []byte {
	dst = append(kbin.AppendVarint(dst, int32(size)), 0) // attributes that have no use
	dst = kbin.AppendVarint(kbin.AppendVarlong(dst, timeDelta), offsetDelta)
	dst = kbin.AppendVarintBytes(kbin.AppendVarintBytes(dst, r.Key), r.Value)
	dst = kbin.AppendVarint(dst, int32(len(r.Headers)))
	for _, h := range r.Headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, h.Key), h.Value)
	}
	return dst
}
