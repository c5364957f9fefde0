package fetch

import (
	"encoding/binary"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The parts of an LZ4 frame's header.
const (
	lz4Magic         = 0x184d2204
	lz4Version       = 1 << 6
	lz4Independent   = 1 << 5
	lz4BlockChecksum = 1 << 4
	lz4ContentSize   = 1 << 3
	lz4Checksum      = 1 << 2
	lz4Stored        = 1 << 31 // in a block's size

	lz4BlockSizeAt = 5
	lz4Block4MiB   = 7 << 4
)

// inflateLZ4 appends the content of an LZ4 frame of independent blocks, which is
// what Kafka's producers write. It reports false for anything else, and past wholeLimit.
//
// The library's frame reader takes a buffer of the largest block that a frame
// may have, 4 MiB from franz-go's producer, for each partition; that was half of
// a busy instance's heap. It also copies all once more, and computes checksums
// that the record batch's own has made redundant.
func inflateLZ4(dst, frame []byte) ([]byte, bool) {
	if len(frame) < 7 || binary.LittleEndian.Uint32(frame) != lz4Magic {
		return dst, false
	}
	flags := frame[4]
	if flags&^(lz4BlockChecksum|lz4ContentSize|lz4Checksum) != lz4Version|lz4Independent {
		return dst, false
	}
	optional := func(flag byte, size int) int {
		if flags&flag == 0 {
			return 0
		}
		return size
	}
	for at := 7 + optional(lz4ContentSize, 8); at+4 <= len(frame); {
		head := binary.LittleEndian.Uint32(frame[at:])
		at += 4
		if head == 0 {
			return dst, at+optional(lz4Checksum, 4) == len(frame)
		}
		size := int(head &^ lz4Stored)
		if size > min(len(frame)-at, wholeLimit-len(dst)) {
			break
		}
		var ok bool
		if block := frame[at : at+size]; head&lz4Stored != 0 {
			dst = append(dst, block...)
		} else if dst, ok = inflateBlock(dst, block); !ok {
			break
		}
		at += size + optional(lz4BlockChecksum, 4)
	}
	return dst, false
}

// inflateBlock tries with more and more room, as a block doesn't tell its size.
// The buffer is reused, so the first try nearly always fits.
func inflateBlock(dst, block []byte) ([]byte, bool) {
	for room := 4 * len(block); len(block) > 0; room = 4 * (cap(dst) - len(dst)) {
		dst = slices.Grow(dst, min(room, wholeLimit-len(dst)))
		if n, err := lz4.UncompressBlock(block, dst[len(dst):cap(dst)]); err == nil {
			return dst[:len(dst)+n], true
		} else if cap(dst) >= wholeLimit {
			break
		}
	}
	return dst, false
}
