package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"unsafe"
)

// This file reads Kafka's record batches in place. kgo first makes a Record of
// 170 bytes out of each entry, which was a tenth of a pipeline's time. The tests
// compare the two.

// Places in the header of a Kafka record batch. The length and the magic byte
// are the same in the message sets that came before batches.
const (
	lengthAt     = 8
	lengthEnd    = 12
	epochAt      = 12
	magicAt      = 16
	checksumAt   = 17
	attributesAt = 21
	lastDeltaAt  = 23
	firstTimeAt  = 27
	lastTimeAt   = 35
	producerAt   = 43
	countAt      = 57
	batchHeader  = 61
	currentMagic = 2
)

// A batch's attributes.
const (
	codecBits     = 7
	appendTime    = 1 << 3 // the broker has stamped the whole batch
	transactional = 1 << 4
	control       = 1 << 5
)

var (
	errChecksum   = errors.New("a batch fails its checksum")
	errShortBatch = errors.New("a batch holds fewer records than it says")
	errLongBatch  = errors.New("a batch holds more records than it says")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// cutBatch splits off the first batch, or returns nil: a fetch may end in part of one.
func cutBatch(data []byte) (batch, rest []byte) {
	if len(data) <= magicAt {
		return nil, nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size <= magicAt || size > int64(len(data)) {
		return nil, nil
	}
	return data[:size], data[size:]
}

func hasHeader(batch []byte) bool { return batch[magicAt] == currentMagic && len(batch) >= batchHeader }

// endOfBatches returns the offset after the last whole batch, or 0, and its leader epoch.
func endOfBatches(data []byte) (end int64, epoch int32) {
	for batch, rest := cutBatch(data); batch != nil; batch, rest = cutBatch(rest) {
		end, epoch = int64(binary.BigEndian.Uint64(batch))+1, NoEpoch
		if hasHeader(batch) {
			end += int64(binary.BigEndian.Uint32(batch[lastDeltaAt:]))
			epoch = int32(binary.BigEndian.Uint32(batch[epochAt:]))
		}
	}
	return end, epoch
}

// header is what reading a batch's records takes.
type header struct {
	attributes          uint16
	count               int32
	offset, producer    int64
	firstTime, lastTime int64
}

// readHeader checks a batch that hasHeader.
func readHeader(batch []byte) (header, error) {
	int64At := func(at int) int64 { return int64(binary.BigEndian.Uint64(batch[at:])) }
	h := header{
		attributes: binary.BigEndian.Uint16(batch[attributesAt:]), count: int32(binary.BigEndian.Uint32(batch[countAt:])),
		offset: int64At(0), producer: int64At(producerAt), firstTime: int64At(firstTimeAt), lastTime: int64At(lastTimeAt),
	}
	switch {
	case crc32.Checksum(batch[attributesAt:], castagnoli) != binary.BigEndian.Uint32(batch[checksumAt:]):
		return h, errChecksum
	case h.count < 0:
		return h, errShortBatch
	}
	return h, nil
}

// Record is one record. Its bytes belong to the batch that holds it.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Timestamp  int64 // or noTime
	Key, Value []byte
	Headers    []Header
	// Unread says why a record past a limit comes without its key, value and headers. It is no tombstone.
	Unread string
}

func (r *Record) leaveUnread(why string) {
	r.Key, r.Value, r.Headers, r.Unread = nil, nil, r.Headers[:0], why
}

// Header is a record's header.
type Header = struct {
	Name  string
	Value []byte
}

const noTime = -1

// readRecord fills r, but for its topic and partition, from the record at data[at:].
// It returns where the next begins, or -1 if this one is broken, incomplete or too large.
func (h *header) readRecord(r *Record, data []byte, at int) int {
	size, at := varint(data, at)
	if at < 0 || size < 0 || size > int64(min(len(data)-at, MaxRecord)) {
		return -1
	}
	data = data[:at+int(size)]
	at = h.readPlace(r, data, at)
	r.Key, at = nullableBytes(data, at)
	r.Value, at = nullableBytes(data, at)
	headers, at := varint(data, at)
	if headers > maxHeaders {
		r.leaveUnread(fmt.Sprintf("the record has %d headers, and edge reads up to %d: have its producer write fewer", headers, maxHeaders))
		return len(data)
	}
	for r.Headers, r.Unread = r.Headers[:0], ""; headers > 0 && at >= 0; headers-- {
		var name, value []byte
		name, at = nullableBytes(data, at)
		value, at = nullableBytes(data, at)
		r.Headers = append(r.Headers, Header{Name: unsafe.String(unsafe.SliceData(name), len(name)), Value: value})
	}
	if at < 0 {
		return -1
	}
	return len(data)
}

// readPlace reads the offset and time from the start of a record, after its size.
func (h *header) readPlace(r *Record, data []byte, at int) int {
	timeDelta, at := varint(data, at+1) // after attributes that have no use
	offsetDelta, at := varint(data, at)
	r.Offset, r.Timestamp = h.offset+offsetDelta, h.firstTime+timeDelta
	if h.attributes&appendTime != 0 {
		r.Timestamp = h.lastTime
	}
	r.Timestamp = max(r.Timestamp, noTime)
	return at
}

// varint reads a zigzag varint. Here and in nullableBytes, a position of -1
// stands for a fault, and is passed on.
func varint(data []byte, at int) (n int64, next int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		u |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, -1
}

func nullableBytes(data []byte, at int) (b []byte, next int) {
	size, at := varint(data, at)
	switch {
	case at < 0 || size > int64(len(data)-at):
		return nil, -1
	case size < 0:
		return nil, at
	}
	next = at + int(size)
	return data[at:next:next], next
}
