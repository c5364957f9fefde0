package fetch

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// buffers are for inflating. Only those who hold a turn need one, so they are few, and stay in the processor's cache.
// A sync.Pool would lose them to the frequent collections of a small heap.
var buffers = make(chan []byte, cap(cores)+1)

// Decoder turns chunks into records one batch at a time, in the same buffer.
type Decoder struct {
	Turn     Turn
	record   Record
	inflated []byte
	content  content
	gzip     *gzip.Reader
}

// Each calls consume with each committed data record of ch, which is valid only
// during the call. The cursor moves past a record once consume has returned
// nil, and at the end past the markers and gaps.
func (d *Decoder) Each(ch Chunk, consume func(*Record) error) error {
	defer d.Turn.End()
	defer d.forget()
	c := ch.Cursor
	d.record = Record{Topic: c.Topic, Partition: c.Partition, Headers: d.record.Headers}
	aborted := abortedByProducer(ch.AbortedTransactions)
	for batch, rest := cutBatch(ch.RecordBatches); batch != nil; batch, rest = cutBatch(rest) {
		d.Turn.Keep()
		if d.inflated == nil {
			select {
			case d.inflated = <-buffers:
			default:
			}
		}
		end, epoch := endOfBatches(batch)
		var err error
		if hasHeader(batch) {
			err = d.batch(c, batch, epoch, aborted, consume)
		} else {
			err = d.messageSet(c, batch, consume)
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

// forget lets go of the last batch's bytes, and of its stream.
func (d *Decoder) forget() {
	clear(d.record.Headers[:cap(d.record.Headers)])
	d.record, d.content = Record{Headers: d.record.Headers}, content{}
	if d.inflated != nil {
		select {
		case buffers <- d.inflated:
		default:
		}
		d.inflated = nil
	}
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
	return d.inflate(batch[batchHeader:], kgo.CompressionCodecType(h.attributes&codecBits), func(in *content) error {
		r := &d.record
		for range h.count {
			if err := in.record(&h, r); err != nil {
				return c.unreadable(err)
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
		if err := in.end(); err != nil {
			return c.unreadable(err)
		}
		return nil
	})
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
