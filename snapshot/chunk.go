package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// chunkSize is part of the stored format.
	chunkSize = 1 << 20
	// maxPacked leaves room for zstd's framing of a chunk that doesn't compress.
	maxPacked = chunkSize + 4<<10
	// encoders take some megabytes each, and two outrun most networks.
	encoders = 2
)

// buffers is the memory for one chunk in transit.
type buffers struct {
	plain  [chunkSize + 64]byte // the decoder is fastest with room to overshoot
	packed [maxPacked + bytes.MinRead]byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// The hash of the content makes zstd's own checksum needless.
var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true),
			zstd.WithWindowSize(chunkSize), zstd.WithEncoderConcurrency(encoders))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(2*chunkSize),
			zstd.WithDecoderConcurrency(min(runtime.GOMAXPROCS(0), downloads)))
	})
)

// store uploads a chunk's content, and returns how many bytes that took.
func (r *Repository) store(ctx context.Context, key string, content []byte, b *buffers) (int, error) {
	e, err := encoder()
	if err != nil {
		return 0, err
	}
	packed := e.EncodeAll(content, b.packed[:0])
	if err := r.bucket.put(ctx, key, packed); err != nil {
		return 0, err
	}
	r.damaged.Delete(key)
	return len(packed), nil
}

// fetch downloads a chunk, and returns its content if that has the given hash.
func (r *Repository) fetch(ctx context.Context, prefix, hash string, b *buffers) ([]byte, error) {
	d, err := decoder()
	if err != nil {
		return nil, err
	}
	key := prefix + hash
	for range 2 { // the first time, the damage may have been done on the way
		packed, err := r.bucket.get(ctx, key, b.packed[:0], maxPacked)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, key)
		} else if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		if content, err := d.DecodeAll(packed, b.plain[:0]); err == nil && digest(content) == hash {
			return content, nil
		}
	}
	r.damaged.Store(key, true)
	return nil, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, key)
}

func (r *Repository) knownDamaged(key string) bool {
	_, damaged := r.damaged.Load(key)
	return damaged
}
