package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// wholeZstd inflates into the room that it is given, and no further.
var wholeZstd = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return d
})

// inflateWhole returns bytes that are valid until the next call, or false if
// there are too many. It leaves it to the stream to find what is wrong with src.
func (d *Decoder) inflateWhole(src []byte, codec kgo.CompressionCodecType) ([]byte, bool) {
	switch codec {
	case kgo.CodecNone:
		return src, true
	case kgo.CodecLz4:
		out, ok := inflateLZ4(d.inflated[:0], src)
		d.inflated = out
		return out, ok
	}
	// The buffer is reused, so the first try nearly always fits.
	for room := max(4*len(src), 4<<10); len(src) < wholeLimit; room = 4 * cap(d.inflated) {
		if out, ok := d.inflateInto(d.buffer(min(room, wholeLimit)), src, codec); ok {
			return out, true
		}
		if cap(d.inflated) >= wholeLimit {
			break
		}
	}
	return nil, false
}

func (d *Decoder) inflateInto(dst, src []byte, codec kgo.CompressionCodecType) ([]byte, bool) {
	switch codec {
	case kgo.CodecSnappy:
		return inflateSnappy(dst, src)
	case kgo.CodecZstd:
		out, err := wholeZstd().DecodeAll(src, dst)
		return out, err == nil
	}
	in := content{data: dst, stream: d.openStream(src, codec, 0)}
	out, err := in.peek(cap(dst))
	return out, err == nil && in.stream == nil
}

// leastWindow is what a stream of src is first tried with.
func leastWindow(src []byte, codec kgo.CompressionCodecType) int {
	if codec == kgo.CodecLz4 && len(src) > lz4BlockSizeAt && src[lz4BlockSizeAt]&lz4Block4MiB == lz4Block4MiB {
		return wideWindow // the library holds a block twice
	}
	return narrowWindow
}

// openStream returns a reader that fails if src copies from further back than window.
func (d *Decoder) openStream(src []byte, codec kgo.CompressionCodecType, window int) io.Reader {
	switch codec {
	case kgo.CodecGzip:
		if d.gzip == nil {
			d.gzip = new(gzip.Reader)
		}
		if err := d.gzip.Reset(bytes.NewReader(src)); err != nil {
			return failedStream{fmt.Errorf("gzip: %s", err.Error())} // not wrapped, as it may be io.EOF
		}
		return d.gzip
	case kgo.CodecSnappy:
		return &snappyStream{blocks: snappyBlocksOf(src), window: window}
	case kgo.CodecLz4:
		return lz4.NewReader(bytes.NewReader(src))
	case kgo.CodecZstd:
		// With a concurrency of 1 it has no goroutine, and needs no closing.
		r, err := zstd.NewReader(narrowed(src, window), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(window)))
		if err != nil {
			return failedStream{err}
		}
		return r
	}
	return failedStream{errors.New("a batch has an unknown compression codec")}
}

type failedStream struct{ err error }

func (s failedStream) Read([]byte) (int, error) { return 0, s.err }

// narrowed gives a zstd frame a header that asks for no more than window, a
// power of two. The library allocates what is asked for, and few frames use it all.
func narrowed(frame []byte, window int) io.Reader {
	var h zstd.Header
	if h.Decode(frame) != nil || h.Skippable || h.DictionaryID != 0 ||
		h.WindowSize <= uint64(window) && (!h.SingleSegment || h.FrameContentSize <= uint64(window)) {
		return bytes.NewReader(frame)
	}
	const hasChecksum = 1 << 2
	header := append(frame[:4:4], frame[4]&hasChecksum, byte(bits.TrailingZeros(uint(window))-10)<<3)
	return io.MultiReader(bytes.NewReader(header), bytes.NewReader(frame[h.HeaderSize:]))
}
