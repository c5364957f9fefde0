package fetch

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This file reads the format from before Kafka 0.11, which an old topic may
// still hold. A compressed message wraps others, as its value.

// Places in a message. Only one of magic 1 has a time.
const (
	oldChecksumAt   = 12
	oldAttributesAt = 17
	oldTimeAt       = 18
)

// message fills r, but for its topic and partition, from the next message, and returns its attributes.
func (in *content) message(r *Record) (attributes byte, _ error) {
	m, err := in.peek(entryHead)
	if err != nil {
		return 0, err
	}
	if len(m) < oldTimeAt+8 || m[magicAt] >= currentMagic {
		return 0, errShortBatch
	}
	size, at := int64(binary.BigEndian.Uint32(m[lengthAt:])), oldTimeAt
	*r = Record{Topic: r.Topic, Partition: r.Partition, Offset: int64(binary.BigEndian.Uint64(m)), Timestamp: noTime}
	if m[magicAt] == 1 {
		r.Timestamp, at = max(int64(binary.BigEndian.Uint64(m[at:])), noTime), at+8
	}
	attributes = m[oldAttributesAt]
	if size > MaxRecord && attributes&codecBits == 0 {
		r.leaveUnread(tooLarge(size))
		return attributes, in.skip(lengthEnd + size)
	}
	end := lengthEnd + int(size)
	if m, err = in.peek(end); err != nil {
		return 0, err
	} else if end < at || end > len(m) {
		return 0, errShortBatch
	} else if crc32.ChecksumIEEE(m[magicAt:end]) != binary.BigEndian.Uint32(m[oldChecksumAt:]) {
		return 0, errChecksum
	}
	r.Key, at = oldBytes(m[:end], at)
	r.Value, at = oldBytes(m[:end], at)
	if at < 0 {
		return 0, errShortBatch
	}
	in.at += end
	return attributes, nil
}

// oldBytes is nullableBytes for a message.
func oldBytes(data []byte, at int) (b []byte, next int) {
	if at < 0 || at+4 > len(data) {
		return nil, -1
	}
	size, at := int(int32(binary.BigEndian.Uint32(data[at:]))), at+4
	switch {
	case size > len(data)-at:
		return nil, -1
	case size < 0:
		return nil, at
	}
	return data[at : at+size : at+size], at + size
}

func (d *Decoder) messageSet(c *Cursor, set []byte, consume func(*Record) error) error {
	r := &d.record
	deliver := func() error {
		if r.Offset < c.Next {
			return nil
		}
		err := consume(r)
		if err == nil {
			c.Next, c.Epoch = r.Offset+1, NoEpoch
		}
		return err
	}
	attributes, err := (&content{data: set}).message(r)
	if err != nil {
		return c.unreadable(err)
	}
	codec, wrapper := kgo.CompressionCodecType(attributes&codecBits), *r
	if codec == kgo.CodecNone {
		return deliver()
	}
	eachInner := func(visit func() error) error {
		return d.inflate(wrapper.Value, codec, func(in *content) error {
			for {
				if unread, err := in.peek(1); err != nil {
					return c.unreadable(err)
				} else if len(unread) == 0 {
					return nil
				}
				if _, err := in.message(r); err != nil {
					return c.unreadable(err)
				}
				if err := visit(); err != nil {
					return err
				}
			}
		})
	}
	// Under magic 1 the inner offsets are relative, and the wrapper has the last one's.
	var base int64
	if set[magicAt] == 1 && wrapper.Offset != 0 {
		if err := eachInner(func() error { base = wrapper.Offset - r.Offset; return nil }); err != nil {
			return err
		} else if base < 0 {
			return c.unreadable(errLongBatch)
		}
	}
	return eachInner(func() error {
		r.Offset += base
		if attributes&appendTime != 0 {
			r.Timestamp = wrapper.Timestamp // the broker stamps only the wrapper
		}
		return deliver()
	})
}
