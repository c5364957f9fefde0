package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// snappyRatio is more than any block inflates by. That bounds one whose copies reach back so far that it is inflated whole.
const snappyRatio = 22

var errSnappy = errors.New("a batch's Snappy data is damaged")

// snappyBlocks are a batch's blocks. Java's producer frames many small ones, and others write just one.
type snappyBlocks struct {
	rest   []byte
	framed bool
}

func snappyBlocksOf(src []byte) snappyBlocks {
	const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16
	if len(src) >= xerialHeader && bytes.HasPrefix(src, []byte(xerialMagic)) {
		return snappyBlocks{src[xerialHeader:], true}
	}
	return snappyBlocks{rest: src}
}

// next returns a block, and the size that it inflates to.
func (b *snappyBlocks) next() (block []byte, size int, err error) {
	block, b.rest = b.rest, nil
	if b.framed {
		if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
			return nil, 0, errSnappy
		}
		end := 4 + int(binary.BigEndian.Uint32(block))
		block, b.rest = block[4:end], block[end:]
	}
	size, err = s2.DecodedLen(block)
	return block, size, err
}

// inflateSnappy reports false unless dst has room for the content.
func inflateSnappy(dst, src []byte) ([]byte, bool) {
	for blocks := snappyBlocksOf(src); len(blocks.rest) > 0; {
		block, size, err := blocks.next()
		if err != nil || size > cap(dst)-len(dst) {
			return nil, false
		}
		if _, err := s2.Decode(dst[len(dst):len(dst)+size], block); err != nil {
			return nil, false
		}
		dst = dst[:len(dst)+size]
	}
	return dst, true
}

// snappyStream reads one block after another.
type snappyStream struct {
	blocks snappyBlocks
	window int
	buf    []byte
	block  io.Reader
}

func (s *snappyStream) Read(p []byte) (int, error) {
	if s.block != nil {
		if n, err := s.block.Read(p); !errors.Is(err, io.EOF) {
			return n, err
		}
	}
	if len(s.blocks.rest) == 0 {
		return 0, io.EOF
	}
	block, size, err := s.blocks.next()
	switch {
	case err != nil:
	case size <= s.window, s.window == widestWindow && size/snappyRatio <= len(block):
		s.buf, err = s2.Decode(slices.Grow(s.buf[:0], size), block)
		s.block = bytes.NewReader(s.buf)
	case s.window != wideWindow:
		err = errSnappy // the next window may hold it whole, which is faster
	default:
		_, at := binary.Uvarint(block)
		s.buf = slices.Grow(s.buf[:0], s.window)[:s.window]
		s.block = &snappyRing{src: block[at:], size: size, ring: s.buf}
	}
	return 0, err
}

// snappyRing reads a block that is larger than the window. Libraries inflate a block only as a whole.
type snappyRing struct {
	src        []byte
	ring       []byte // the latest output; its length is a power of two
	size, done int
	// The element under way has bytes left, to be copied from offset back or, if that is 0, from src.
	left, offset int
}

func (r *snappyRing) Read(p []byte) (n int, _ error) {
	mask := len(r.ring) - 1
	for n < len(p) && (r.left > 0 || len(r.src) > 0) {
		if r.left == 0 && !r.readTag() {
			return n, errSnappy
		}
		run := p[n:min(n+r.left, len(p))]
		if r.offset == 0 {
			r.src = r.src[copy(run, r.src):]
		}
		for i := range run {
			if r.offset != 0 {
				run[i] = r.ring[(r.done+i-r.offset)&mask]
			}
			r.ring[(r.done+i)&mask] = run[i]
		}
		n, r.done, r.left = n+len(run), r.done+len(run), r.left-len(run)
	}
	switch {
	case n > 0:
		return n, nil
	case r.done != r.size:
		return 0, errSnappy
	}
	return 0, io.EOF
}

// readTag starts the next element, and reports whether it is sound.
func (r *snappyRing) readTag() bool {
	kind, high := r.src[0]&3, int(r.src[0]>>2)
	width := [4]int{max(high-59, 0), 1, 2, 4}[kind] // of the number after the tag
	if len(r.src) <= width {
		return false
	}
	number := 0
	for i, b := range r.src[1 : 1+width] {
		number |= int(b) << (8 * i)
	}
	r.src, r.left, r.offset = r.src[1+width:], high+1, number
	switch kind {
	case 0:
		if width > 0 {
			r.left, r.offset = number+1, 0
		}
		return r.left > 0 && r.left <= min(len(r.src), r.size-r.done)
	case 1:
		r.left, r.offset = 4+high&7, high>>3<<8|number
	}
	return r.offset > 0 && r.offset <= min(r.done, len(r.ring)) && r.left <= r.size-r.done
}
