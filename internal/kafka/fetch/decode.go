package fetch

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Decoder turns chunks into records one batch at a time, in the same buffer,
// which stays small enough to stay in the processor's cache.
type Decoder struct {
	Turn     Turn
	record   Record
	inflated []byte
	inflater kgo.Decompressor
}

// Each calls consume with each committed data record of ch, which is valid only
// during the call. The cursor moves past a record once consume has returned
// nil, and at the end past the markers and gaps.
func (d *Decoder) Each(ch Chunk, consume func(*Record) error) error {
	defer d.Turn.End()
	c := ch.Cursor
	d.record = Record{Topic: c.Topic, Partition: c.Partition, Headers: d.record.Headers}
	aborted := abortedByProducer(ch.AbortedTransactions)
	for batch, rest := cutBatch(ch.RecordBatches); batch != nil; batch, rest = cutBatch(rest) {
		d.Turn.Keep()
		end, epoch := endOfBatches(batch)
		var err error
		if hasHeader(batch) {
			err = d.batch(c, batch, epoch, aborted, consume)
		} else {
			err = d.messageSet(c, batch, end, consume)
		}
		if err != nil {
			return err
		}
		if end > c.Next {
			c.Next, c.Epoch = end, epoch
		}
	}
	return nil
}

func (d *Decoder) batch(c *Cursor, batch []byte, epoch int32, aborted map[int64][]abortedTransaction, consume func(*Record) error) error {
	h, err := readHeader(batch)
	if err != nil {
		return c.unreadable(err)
	}
	open := aborted[h.producer]
	isAborted := h.attributes&transactional != 0 && len(open) > 0 && open[0].FirstOffset <= h.offset
	isMarker := h.attributes&control != 0
	if isAborted != isMarker || h.count == 0 {
		return nil // aborted data, a marker that ends nothing that was aborted, or what compaction has emptied
	}
	data, err := d.inflate(batch[batchHeader:], kgo.CompressionCodecType(h.attributes&codecBits))
	if err != nil {
		return c.unreadable(err)
	}
	r, at := &d.record, 0
	for range h.count {
		at = h.readRecord(r, data, at)
		if at < 0 {
			return c.unreadable(errShortBatch)
		}
		switch {
		case isMarker && isAbort(r):
			// Not just the first: a broker lists a transaction twice if its segment is
			// both local and in tiered storage, and one left over would hide committed records.
			for len(open) > 0 && open[0].FirstOffset <= r.Offset {
				open = open[1:]
			}
			aborted[h.producer] = open
		case !isMarker && r.Offset >= c.Next:
			if err := consume(r); err != nil {
				return err
			}
			c.Next, c.Epoch = r.Offset+1, epoch
		}
	}
	if at < len(data) {
		return c.unreadable(errLongBatch)
	}
	return nil
}

// messageSet reads the format from before Kafka 0.11, which an old topic may still hold.
func (d *Decoder) messageSet(c *Cursor, set []byte, end int64, consume func(*Record) error) error {
	part, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: c.Next},
		&kmsg.FetchResponseTopicPartition{RecordBatches: set}, kgo.DefaultDecompressor(), nil)
	if part.Err == nil && next < end {
		part.Err = errShortBatch
	}
	if part.Err != nil {
		return c.unreadable(part.Err)
	}
	for _, m := range part.Records {
		d.record = Record{
			Topic: c.Topic, Partition: c.Partition, Offset: m.Offset,
			Timestamp: max(m.Timestamp.UnixMilli(), noTime), Key: m.Key, Value: m.Value,
		}
		// The broker stamps only the wrapper of compressed messages, and kgo looks only inside.
		if set[magicAt] == 1 && set[oldAttributesAt]&appendTime != 0 {
			d.record.Timestamp = max(int64(binary.BigEndian.Uint64(set[oldTimeAt:])), noTime)
		}
		if err := consume(&d.record); err != nil {
			return err
		}
		c.Next, c.Epoch = m.Offset+1, NoEpoch
	}
	return nil
}

func (c *Cursor) unreadable(err error) error {
	return fmt.Errorf("read %s at offset %d: %w", c, c.Next, err)
}

func isAbort(marker *Record) bool {
	return len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// abortedByProducer lists each producer's aborted transactions, earliest first.
func abortedByProducer(all []abortedTransaction) map[int64][]abortedTransaction {
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	byProducer := map[int64][]abortedTransaction{}
	for _, t := range all {
		byProducer[t.ProducerID] = append(byProducer[t.ProducerID], t)
	}
	return byProducer
}

// inflate returns bytes that are valid until the next call.
func (d *Decoder) inflate(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	if codec == kgo.CodecLz4 {
		if out, ok := inflateLZ4(d.inflated[:0], src); ok {
			d.inflated = out
			return out, nil
		}
	}
	if d.inflater == nil {
		d.inflater = kgo.DefaultDecompressor(bytePool{d})
	}
	out, err := d.inflater.Decompress(src, codec)
	if err == nil {
		d.inflated = out
	}
	return out, err
}

// bytePool lends kgo the decoder's buffer. It need not come back, as a batch is
// done with before the next is inflated.
type bytePool struct{ *Decoder }

func (p bytePool) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return p.inflated[:0] }

func (bytePool) PutDecompressBytes([]byte) {}
