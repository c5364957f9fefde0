package partition

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/engine"
)

// seal gives a batch its length and checksum.
func seal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[attributesAt:], castagnoli))
	return batch
}

func encodeBatch(b kmsg.RecordBatch, records ...kmsg.Record) []byte {
	b.Magic, b.NumRecords = currentMagic, int32(len(records))
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	return seal(b.AppendTo(nil))
}

// randomFetch interleaves three producers' transactions with plain batches, thinned as by compaction.
func randomFetch(r *rand.Rand) (part kmsg.FetchResponseTopicPartition, end int64) {
	bytes := func() []byte { return [][]byte{nil, {}, []byte("x"), make([]byte, r.IntN(300))}[r.IntN(4)] }
	began := map[int64]int64{}
	for range 30 {
		b := kmsg.RecordBatch{FirstOffset: end, ProducerID: r.Int64N(4) - 1, FirstTimestamp: r.Int64N(2000) - 1, MaxTimestamp: 5000}
		var records []kmsg.Record
		first, isOpen := began[b.ProducerID]
		if isOpen && r.IntN(2) == 0 {
			commits := byte(r.IntN(2))
			b.Attributes, records = transactional|control, []kmsg.Record{{Key: []byte{0, 0, 0, commits}}}
			if delete(began, b.ProducerID); commits == 0 {
				part.AbortedTransactions = append(part.AbortedTransactions, abortedTransaction{ProducerID: b.ProducerID, FirstOffset: first})
			}
		} else {
			if b.Attributes = int16(r.IntN(2) * appendTime); b.ProducerID >= 0 {
				if b.Attributes |= transactional; !isOpen {
					began[b.ProducerID] = end
				}
			}
			b.LastOffsetDelta = r.Int32N(100)
			for delta := r.Int32N(20); delta <= b.LastOffsetDelta; delta += 1 + r.Int32N(20) {
				record := kmsg.Record{OffsetDelta: delta, TimestampDelta64: r.Int64N(1<<r.IntN(40)) - 500, Key: bytes(), Value: bytes()}
				for range r.IntN(3) {
					record.Headers = append(record.Headers, kmsg.Header{Key: string(bytes()), Value: bytes()})
				}
				records = append(records, record)
			}
		}
		part.RecordBatches = append(part.RecordBatches, encodeBatch(b, records...)...)
		end += int64(b.LastOffsetDelta) + 1
	}
	return part, end
}

func decodeAll(part *kmsg.FetchResponseTopicPartition, from int64) (records []string, next int64, err error) {
	c := &cursor{next: from}
	err = new(decoder).each(chunk{FetchResponseTopicPartition: part, cursor: c}, func(r *fetched) error {
		records = append(records, describeRecord(r))
		return nil
	})
	return records, c.next, err
}

func describeRecord(r *fetched) string {
	s := fmt.Sprintf("%d at %d: %#v %#v", r.Offset, r.Timestamp, r.Key, r.Value)
	for _, h := range r.Headers {
		s += fmt.Sprintf(" %#v", h)
	}
	return s
}

func decodeByKgo(part *kmsg.FetchResponseTopicPartition, from int64) (records []string) {
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted(), Offset: from}, part, kgo.DefaultDecompressor(), nil)
	for _, r := range decoded.Records {
		in := fetched{Offset: r.Offset, Timestamp: max(r.Timestamp.UnixMilli(), engine.NoTime), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			in.Headers = append(in.Headers, engine.Header{Name: h.Key, Value: h.Value})
		}
		records = append(records, describeRecord(&in))
	}
	return records
}

func TestDecoderAgreesWithKgo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		part, end := randomFetch(r)
		first, _ := cutBatch(part.RecordBatches)
		firstEnd, _ := endOfBatches(first)
		from := r.Int64N(firstEnd)
		got, next, err := decodeAll(&part, from)
		if want := decodeByKgo(&part, from); err != nil || next != end || !slices.Equal(got, want) {
			t.Fatalf("read up to %d of %d (%v):\n%q\nwant\n%q", next, end, err, got, want)
		}
	}
}

func TestDecoderReadsOldMessageSets(t *testing.T) {
	m := kmsg.MessageV1{Offset: 7, Magic: 1, Timestamp: 1000, Key: []byte("k"), Value: []byte("v")}
	set := m.AppendTo(nil)
	binary.BigEndian.PutUint32(set[lengthAt:], uint32(len(set)-lengthEnd))
	binary.BigEndian.PutUint32(set[lengthEnd:], crc32.ChecksumIEEE(set[magicAt:]))
	got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: set}, 0)
	want := describeRecord(&fetched{Offset: 7, Timestamp: 1000, Key: m.Key, Value: m.Value})
	if err != nil || next != 8 || !slices.Equal(got, []string{want}) {
		t.Errorf("got %q up to %d (%v), want %q", got, next, err, want)
	}
}

func TestDecoderStopsAtADamagedBatch(t *testing.T) {
	batch := func() []byte {
		return encodeBatch(kmsg.RecordBatch{LastOffsetDelta: 1}, kmsg.Record{Value: []byte("a")}, kmsg.Record{OffsetDelta: 1, Value: []byte("b")})
	}
	flipped, cut := batch(), batch()
	flipped[len(flipped)-2] ^= 1
	for want, damaged := range map[error][]byte{errChecksum: flipped, errShortBatch: seal(cut[:len(cut)-1])} {
		got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: damaged}, 0)
		if !errors.Is(err, want) || next != int64(len(got)) || next > 1 {
			t.Errorf("got %q up to %d and %v, want %v", got, next, err, want)
		}
	}
}

// Whatever batch both readers accept, they read alike.
func FuzzBatch(f *testing.F) {
	part, _ := randomFetch(rand.New(rand.NewPCG(3, 4)))
	for batch, rest := cutBatch(part.RecordBatches); batch != nil; batch, rest = cutBatch(rest) {
		f.Add(batch)
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		if len(batch) < batchHeader {
			return
		}
		batch = slices.Clone(batch)
		clear(batch[:lengthAt])
		batch[magicAt] = currentMagic
		batch[attributesAt+1] &^= codecBits | 0x80 // Kafka has no use for that bit, and kgo has its own
		part := &kmsg.FetchResponseTopicPartition{RecordBatches: seal(batch)}
		got, _, err := decodeAll(part, 0)
		if want := decodeByKgo(part, 0); err == nil && len(got) == len(want) && !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
