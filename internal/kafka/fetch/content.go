package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// Kafka limits only a batch's compressed size, and it may inflate ten thousand
// times. So a batch is inflated whole only if it is small, and otherwise as a
// stream, with memory that all decoders share.
const (
	// MaxRecord is the largest record that is read, with its key and headers.
	MaxRecord  = 16 << 20
	maxHeaders = 10_000

	// wholeLimit is the most that a decoder's own buffer holds.
	wholeLimit = 1 << 20

	// A window is how much of its output a stream keeps, to copy from.
	narrowWindow = 2 << 20   // zstd's at Kafka's default level
	wideWindow   = 8 << 20   // zstd's up to level 19, and edge's own largest batch
	widestWindow = 128 << 20 // the most that a broker inflates with
)

var (
	streamBudget = int64(max(32<<20, runtime.GOMAXPROCS(0)*(narrowWindow+2*wholeLimit)))
	streams      = semaphore.NewWeighted(streamBudget)
	// recordBuffers are shared, so that decoders whose last records point into one don't each pin their own.
	recordBuffers = sync.Pool{New: func() any { return new([MaxRecord + entryHead]byte) }}

	errCramped = errors.New("a record is larger than the buffer")
)

// entryHead covers what precedes the key of a record or a message.
const entryHead = 32

// content is a batch's records: data[at:], and then whatever is left in the stream.
type content struct {
	data   []byte
	at     int
	stream io.Reader // nil once data holds the end

	// cramped and failed say that a larger buffer is needed, or that a wider window may be.
	cramped, failed bool
}

// peek returns the unread bytes, at least n unless the content ends first.
func (in *content) peek(n int) ([]byte, error) {
	if len(in.data)-in.at >= n || in.stream == nil {
		return in.data[in.at:], nil
	}
	if n > cap(in.data) {
		in.cramped = true
		return nil, errCramped
	}
	in.data, in.at = in.data[:copy(in.data, in.data[in.at:])], 0
	for len(in.data) < n && in.stream != nil {
		read, err := in.stream.Read(in.data[len(in.data):cap(in.data)])
		in.data = in.data[:len(in.data)+read]
		if errors.Is(err, io.EOF) {
			in.stream = nil
		} else if err != nil {
			in.failed = true
			return nil, err
		}
	}
	return in.data, nil
}

// skip passes n bytes.
func (in *content) skip(n int64) error {
	for n > 0 {
		unread, err := in.peek(1)
		if err != nil {
			return err
		} else if len(unread) == 0 {
			return errShortBatch
		}
		step := min(n, int64(len(unread)))
		in.at, n = in.at+int(step), n-step
	}
	return nil
}

// end checks that nothing is unread.
func (in *content) end() error {
	unread, err := in.peek(1)
	if len(unread) > 0 {
		return errLongBatch
	}
	return err
}

// record reads the next record of a batch with header h.
func (in *content) record(h *header, r *Record) error {
	if next := h.readRecord(r, in.data, in.at); next >= 0 {
		in.at = next
		return nil
	}
	head, err := in.peek(entryHead)
	if err != nil {
		return err
	}
	size, at := varint(head, 0)
	if at < 0 || size < 0 {
		return errShortBatch
	}
	if size > MaxRecord {
		if h.readPlace(r, head, at) < 0 {
			return errShortBatch
		}
		r.leaveUnread(tooLarge(size))
		in.at += at
		return in.skip(size)
	}
	if _, err := in.peek(at + int(size)); err != nil {
		return err
	}
	if in.at = h.readRecord(r, in.data, in.at); in.at < 0 {
		return errShortBatch
	}
	return nil
}

func tooLarge(size int64) string {
	return fmt.Sprintf("the record has %d bytes, and edge reads up to %d MiB: have its producer write smaller ones", size, MaxRecord>>20)
}

// inflate calls read with the content of src. A stream starts with little memory,
// and if that proves too little, read is called again from the start, with more.
func (d *Decoder) inflate(src []byte, codec kgo.CompressionCodecType, read func(*content) error) error {
	if whole, ok := d.inflateWhole(src, codec); ok {
		d.content = content{data: whole}
		return read(&d.content)
	}
	window, large := leastWindow(src, codec), false
	for {
		err := d.inflateStream(src, codec, window, large, read)
		switch {
		case d.content.cramped && !large:
			large = true
		case d.content.failed && window == narrowWindow:
			window = wideWindow
		case d.content.failed && window == wideWindow:
			window = widestWindow
		default:
			return err
		}
	}
}

func (d *Decoder) inflateStream(src []byte, codec kgo.CompressionCodecType, window int, large bool, read func(*content) error) error {
	cost := int64(window + 2*wholeLimit)
	if large {
		cost += MaxRecord
	}
	cost = min(cost, streamBudget)
	if !streams.TryAcquire(cost) {
		d.Turn.End()
		// The holders wait for nothing that this goroutine has, and end with their contexts.
		_ = streams.Acquire(context.Background(), cost)
		d.Turn.Keep()
	}
	defer streams.Release(cost)

	d.content = content{data: d.buffer(wholeLimit), stream: d.openStream(src, codec, window)}
	if large {
		buffer := recordBuffers.Get().(*[MaxRecord + entryHead]byte)
		defer recordBuffers.Put(buffer)
		d.content.data = buffer[:0]
	}
	return read(&d.content)
}

// buffer returns the decoder's own, empty and with at least the given room.
func (d *Decoder) buffer(room int) []byte {
	if cap(d.inflated) < room {
		d.inflated = make([]byte, 0, room)
	}
	return d.inflated[:0]
}
