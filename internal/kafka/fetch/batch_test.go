package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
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
			delete(began, b.ProducerID)
			if commits == 0 {
				part.AbortedTransactions = append(part.AbortedTransactions, abortedTransaction{ProducerID: b.ProducerID, FirstOffset: first})
			}
		} else {
			b.Attributes = int16(r.IntN(2) * appendTime)
			if b.ProducerID >= 0 {
				b.Attributes |= transactional
				if !isOpen {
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
	c := &Cursor{Next: from}
	err = new(Decoder).Each(Chunk{FetchResponseTopicPartition: part, Cursor: c}, func(r *Record) error {
		records = append(records, describeRecord(r))
		return nil
	})
	return records, c.Next, err
}

func describeRecord(r *Record) string {
	s := fmt.Sprintf("%d at %d: %#v %#v", r.Offset, r.Timestamp, r.Key, r.Value)
	for _, h := range r.Headers {
		s += fmt.Sprintf(" %#v", h)
	}
	return s
}

func decodeByKgo(part *kmsg.FetchResponseTopicPartition, from int64) (records []string) {
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted(), Offset: from}, part, kgo.DefaultDecompressor(), nil)
	for _, r := range decoded.Records {
		in := Record{Offset: r.Offset, Timestamp: max(r.Timestamp.UnixMilli(), noTime), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			in.Headers = append(in.Headers, Header{Name: h.Key, Value: h.Value})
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

// kgo is no oracle here: it lets a marker end only one entry of the list.
func TestAbortMarkerEndsAllThatItsProducerBeganBefore(t *testing.T) {
	var part kmsg.FetchResponseTopicPartition
	for offset, step := range []string{"undone", "undone", "abort", "kept", "commit", "undone", "abort", "kept", "commit"} {
		b := kmsg.RecordBatch{FirstOffset: int64(offset), ProducerID: 9, Attributes: transactional}
		r := kmsg.Record{Value: []byte(step)}
		if kind := slices.Index([]string{"abort", "commit"}, step); kind >= 0 {
			b.Attributes, r = transactional|control, kmsg.Record{Key: []byte{0, 0, 0, byte(kind)}}
		}
		part.RecordBatches = append(part.RecordBatches, encodeBatch(b, r)...)
	}
	kept := func(offset int64) string { return describeRecord(&Record{Offset: offset, Value: []byte("kept")}) }
	for name, firsts := range map[string][]int64{
		"in order":                    {0, 5},
		"latest first":                {5, 0},
		"twice, as by tiered storage": {0, 5, 0, 5},
		"one whose marker is gone":    {0, 1, 5},
	} {
		part.AbortedTransactions = nil
		for _, first := range firsts {
			part.AbortedTransactions = append(part.AbortedTransactions, abortedTransaction{ProducerID: 9, FirstOffset: first})
		}
		if got, next, err := decodeAll(&part, 0); err != nil || next != 9 || !slices.Equal(got, []string{kept(3), kept(7)}) {
			t.Errorf("%s: got %q up to %d (%v), want offsets 3 and 7", name, got, next, err)
		}
	}
}

func encodeMessage(m kmsg.MessageV1) []byte {
	m.Magic = 1
	set := m.AppendTo(nil)
	binary.BigEndian.PutUint32(set[lengthAt:], uint32(len(set)-lengthEnd))
	binary.BigEndian.PutUint32(set[lengthEnd:], crc32.ChecksumIEEE(set[magicAt:]))
	return set
}

func TestDecoderReadsOldMessageSets(t *testing.T) {
	m := kmsg.MessageV1{Offset: 7, Timestamp: 1000, Key: []byte("k"), Value: []byte("v")}
	wrapped := func(attributes int8) []byte {
		inner := m
		inner.Offset = 0
		return encodeMessage(kmsg.MessageV1{
			Offset: 7, Attributes: int8(kgo.CodecSnappy) | attributes, Timestamp: 2000, Value: snappy.Encode(nil, encodeMessage(inner)),
		})
	}
	for name, c := range map[string]struct {
		set  []byte
		time int64
	}{
		"plain":                 {encodeMessage(m), 1000},
		"compressed":            {wrapped(0), 1000},
		"stamped by the broker": {wrapped(appendTime), 2000},
	} {
		got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: c.set}, 0)
		want := describeRecord(&Record{Offset: 7, Timestamp: c.time, Key: m.Key, Value: m.Value})
		if err != nil || next != 8 || !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q up to %d (%v), want %q", name, got, next, err, want)
		}
	}
}

func TestDecoderPassesEmptiedBatches(t *testing.T) {
	for codec := range int16(kgo.CodecZstd + 1) {
		batch := encodeBatch(kmsg.RecordBatch{Attributes: codec, LastOffsetDelta: 4})
		if got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: batch}, 0); got != nil || next != 5 || err != nil {
			t.Errorf("codec %d: got %q up to %d (%v)", codec, got, next, err)
		}
	}
}

func TestDecoderStopsAtADamagedBatch(t *testing.T) {
	batch := func() []byte {
		return encodeBatch(kmsg.RecordBatch{LastOffsetDelta: 1}, kmsg.Record{Value: []byte("a")}, kmsg.Record{OffsetDelta: 1, Value: []byte("b")})
	}
	flipped, cut, miscounted := batch(), batch(), batch()
	flipped[len(flipped)-2] ^= 1
	binary.BigEndian.PutUint32(miscounted[countAt:], 1)
	for want, damaged := range map[error][]byte{errChecksum: flipped, errShortBatch: seal(cut[:len(cut)-1]), errLongBatch: seal(miscounted)} {
		got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: damaged}, 0)
		if !errors.Is(err, want) || next != int64(len(got)) || next > 1 {
			t.Errorf("got %q up to %d and %v, want %v", got, next, err, want)
		}
	}
}

var timestamp = regexp.MustCompile(` at -?\d+`)

// Whatever batch both readers accept, they read alike, but for times: kgo's
// nanoseconds overflow in the year 2262.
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
		alike := func(a, b string) bool { return timestamp.ReplaceAllString(a, "") == timestamp.ReplaceAllString(b, "") }
		if want := decodeByKgo(part, 0); err == nil && len(got) == len(want) && !slices.EqualFunc(got, want, alike) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
