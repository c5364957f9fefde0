package fetch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type compressor struct {
	codec    kgo.CompressionCodecType
	compress func([]byte) []byte
}

func through[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		if _, err := w.Write(data); err != nil || w.Close() != nil {
			panic(err)
		}
		return out.Bytes()
	}
}

func zstdWith(window int) func(io.Writer) *zstd.Encoder {
	return func(out io.Writer) *zstd.Encoder {
		w, _ := zstd.NewWriter(out, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
		return w
	}
}

// nearSnappy writes one block whose copies stay within 64 KiB, as the library in C does.
func nearSnappy(data []byte) []byte {
	block := binary.AppendUvarint(nil, uint64(len(data)))
	for part := range slices.Chunk(data, 64<<10) {
		encoded := s2.EncodeSnappy(nil, part)
		_, at := binary.Uvarint(encoded)
		block = append(block, encoded[at:]...)
	}
	return block
}

var compressors = map[string]compressor{
	"none":              {kgo.CodecNone, func(b []byte) []byte { return b }},
	"gzip":              {kgo.CodecGzip, through(gzip.NewWriter)},
	"lz4":               {kgo.CodecLz4, through(lz4.NewWriter)},
	"snappy":            {kgo.CodecSnappy, func(b []byte) []byte { return s2.EncodeSnappy(nil, b) }},
	"Java's snappy":     {kgo.CodecSnappy, func(b []byte) []byte { return xerial.Encode(nil, b) }},
	"zstd":              {kgo.CodecZstd, through(zstdWith(2 << 20))},
	"zstd, wide window": {kgo.CodecZstd, through(zstdWith(64 << 20))},
	"zstd, one segment": {kgo.CodecZstd, func(b []byte) []byte {
		w, _ := zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithEncoderConcurrency(1))
		return w.EncodeAll(b, nil)
	}},
}

// batchOf holds the values at offsets from 100, with times from 1000.
func (c compressor) batchOf(values [][]byte) []byte {
	var records []byte
	for i, v := range values {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: v}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		records = r.AppendTo(records)
	}
	b := kmsg.RecordBatch{
		Magic: currentMagic, Attributes: int16(c.codec), FirstOffset: 100, FirstTimestamp: 1000,
		LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values)), Records: c.compress(records),
	}
	return seal(b.AppendTo(nil))
}

func (c compressor) messagesOf(values [][]byte) []byte {
	var inner []byte
	for i, v := range values {
		inner = append(inner, encodeMessage(kmsg.MessageV1{Offset: int64(i), Timestamp: 1000 + int64(i), Value: v})...)
	}
	return encodeMessage(kmsg.MessageV1{Offset: 99 + int64(len(values)), Attributes: int8(c.codec), Value: c.compress(inner)})
}

// readBack checks that each value comes once and in order, and returns the bytes that reading allocated.
func readBack(t *testing.T, batch []byte, values [][]byte) uint64 {
	t.Helper()
	var before, after runtime.MemStats
	var d Decoder
	c, i := &Cursor{}, 0
	runtime.ReadMemStats(&before)
	err := d.Each(Chunk{FetchResponseTopicPartition: &kmsg.FetchResponseTopicPartition{RecordBatches: batch}, Cursor: c}, func(r *Record) error {
		want, unread := values[i], len(values[i]) > MaxRecord
		if unread {
			want = nil
		}
		if r.Offset != 100+int64(i) || r.Timestamp != 1000+int64(i) || !bytes.Equal(r.Value, want) || strings.Contains(r.Unread, "16 MiB") != unread {
			return fmt.Errorf("record %d of %d bytes came at offset %d and time %d, with %d bytes and %q", i, len(values[i]), r.Offset, r.Timestamp, len(r.Value), r.Unread)
		}
		if cap(d.inflated) > 2*wholeLimit {
			return fmt.Errorf("the buffer has %d bytes", cap(d.inflated))
		}
		i++
		return nil
	})
	runtime.ReadMemStats(&after)
	if err != nil || i != len(values) || c.Next != 100+int64(i) {
		t.Fatalf("read %d of %d records, up to offset %d: %v", i, len(values), c.Next, err)
	}
	if d.inflated != nil || d.content.data != nil || d.record.Value != nil {
		t.Errorf("the decoder keeps %d, %d and %d bytes", cap(d.inflated), cap(d.content.data), cap(d.record.Value))
	}
	return after.TotalAlloc - before.TotalAlloc
}

func noise(r *rand.Rand, size, symbols int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(r.IntN(symbols))
	}
	return b
}

func TestABatchThatInflatesFarIsReadInLittleMemory(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	values := [][]byte{[]byte("first"), make([]byte, 24<<20)}
	for range 300 {
		values = append(values, bytes.Repeat(noise(r, r.IntN(300), 4), 100))
	}
	for name, c := range compressors {
		t.Run(name, func(t *testing.T) {
			if name == "snappy" {
				c.compress = nearSnappy
			}
			batches := [][]byte{c.batchOf(values)}
			if c.codec != kgo.CodecNone && c.codec != kgo.CodecZstd {
				batches = append(batches, c.messagesOf(values))
			}
			for i, batch := range batches {
				// An old set is read twice.
				if allocated := readBack(t, batch, values); allocated > uint64(i+1)*18<<20 {
					t.Errorf("format %d: allocated %d MiB", i, allocated>>20)
				}
			}
		})
	}
}

func TestBatchesOfAnySizeAreReadOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	far := noise(r, 200<<10, 256)
	for name, c := range compressors {
		t.Run(name, func(t *testing.T) {
			for _, values := range [][][]byte{
				{nil, []byte("x")},
				{noise(r, 70_000, 3), make([]byte, 600_000)},
				{make([]byte, wholeLimit-12), []byte("x")},
				// This one outgrows the first buffer, and the first two windows.
				{far, []byte("x"), make([]byte, 9<<20), far},
			} {
				readBack(t, c.batchOf(values), values)
			}
		})
	}
}

func TestACutStreamIsAnError(t *testing.T) {
	for name, c := range compressors {
		cut := compressor{c.codec, func(b []byte) []byte { b = c.compress(b); return b[:len(b)/2] }}
		for _, size := range []int{100, 3 << 20} {
			if _, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: cut.batchOf([][]byte{make([]byte, size)})}, 0); err == nil || next != 0 {
				t.Errorf("%s, %d bytes: read up to %d (%v)", name, size, next, err)
			}
		}
	}
}

func TestSnappyRingAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for round := range 300 {
		data := bytes.Repeat(noise(r, r.IntN(1<<r.IntN(18)), []int{2, 9, 256}[round%3]), 1+r.IntN(3))
		block := s2.EncodeSnappy(nil, data)
		_, at := binary.Uvarint(block)
		read := func() ([]byte, error) {
			return io.ReadAll(&snappyRing{src: block[at:], size: len(data), ring: make([]byte, 1<<19)})
		}
		if got, err := read(); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("round %d: %d bytes came back as %d (%v)", round, len(data), len(got), err)
		}
		if len(block) > at {
			block[at+r.IntN(min(len(block)-at, 50))] = byte(r.IntN(256))
		}
		want, refusal := s2.Decode(nil, block)
		if got, err := read(); err == nil && (refusal != nil || !bytes.Equal(got, want)) {
			t.Fatalf("round %d: a damaged block was read otherwise than by the library (%v)", round, refusal)
		}
	}
}

func TestDecodersShareTheMemoryForLargeRecords(t *testing.T) {
	batch := compressors["zstd"].batchOf(slices.Repeat([][]byte{make([]byte, 2<<20)}, 8))
	var readers sync.WaitGroup
	var holders atomic.Int64
	for range 6 {
		readers.Go(func() {
			d := Decoder{Turn: Turn{Exempt: true}}
			err := d.Each(Chunk{FetchResponseTopicPartition: &kmsg.FetchResponseTopicPartition{RecordBatches: batch}, Cursor: &Cursor{}}, func(*Record) error {
				defer holders.Add(-1)
				if n := holders.Add(1); n*MaxRecord > streamBudget {
					return fmt.Errorf("%d decoders hold a large buffer at once", n)
				}
				runtime.Gosched()
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
}

func TestARecordWithTooManyHeadersIsLeftUnread(t *testing.T) {
	batch := encodeBatch(kmsg.RecordBatch{LastOffsetDelta: 1},
		kmsg.Record{Value: []byte("a"), Headers: make([]kmsg.Header, maxHeaders+1)}, kmsg.Record{OffsetDelta: 1, Value: []byte("b")})
	var got []string
	err := new(Decoder).Each(Chunk{FetchResponseTopicPartition: &kmsg.FetchResponseTopicPartition{RecordBatches: batch}, Cursor: &Cursor{}}, func(r *Record) error {
		got = append(got, string(r.Value)+r.Unread)
		return nil
	})
	if err != nil || len(got) != 2 || !strings.HasPrefix(got[0], "the record has 10001 headers") || got[1] != "b" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestDecoderReadsMessagesWithoutTimes(t *testing.T) {
	encode := func(m kmsg.MessageV0) []byte {
		set := m.AppendTo(nil)
		binary.BigEndian.PutUint32(set[lengthAt:], uint32(len(set)-lengthEnd))
		binary.BigEndian.PutUint32(set[lengthEnd:], crc32.ChecksumIEEE(set[magicAt:]))
		return set
	}
	inner := slices.Concat(encode(kmsg.MessageV0{Offset: 3, Value: []byte("a")}), encode(kmsg.MessageV0{Offset: 5}), encode(kmsg.MessageV0{Offset: 9, Key: []byte("k")}))
	for _, set := range [][]byte{inner, encode(kmsg.MessageV0{Offset: 9, Attributes: int8(kgo.CodecGzip), Value: compressors["gzip"].compress(inner)})} {
		want := []string{describeRecord(&Record{Offset: 5, Timestamp: noTime}), describeRecord(&Record{Offset: 9, Timestamp: noTime, Key: []byte("k")})}
		if got, next, err := decodeAll(&kmsg.FetchResponseTopicPartition{RecordBatches: set}, 4); err != nil || next != 10 || !slices.Equal(got, want) {
			t.Errorf("got %q up to %d (%v), want %q", got, next, err, want)
		}
	}
}
