package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

const (
	// chunkSize is part of the stored format.
	chunkSize = 1 << 20
	// maxPacked leaves room for the sums and zstd's framing of a chunk that doesn't compress.
	maxPacked = chunkSize + 4<<10
	// encoders take some megabytes each, and two outrun most networks.
	encoders = 2
)

// buffers is the memory for one chunk in transit.
type buffers struct {
	plain  [chunkSize + 64]byte // the decoder is fastest with room to overshoot
	packed [maxPacked]byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// arrivals are for chunks on their way. Many come at once, to hide the bucket's
// delay, so each takes only the room of its compressed bytes until it is there.
var arrivals = sync.Pool{New: func() any { return new([]byte) }}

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

// pack appends a chunk's content, compressed, to head.
func pack(head, content []byte) ([]byte, error) {
	e, err := encoder()
	if err != nil {
		return nil, err
	}
	return e.EncodeAll(content, head), nil
}

func (r *Repository) putChunk(ctx context.Context, key string, packed []byte) error {
	if err := r.bucket.put(ctx, key, packed); err != nil {
		return err
	}
	if r.knownDamaged(key) {
		if err := r.bucket.remove(ctx, key+damageMark); err != nil {
			return err
		}
		r.damaged.Delete(key)
	}
	return nil
}

// A chunk of format 2 begins with a frame that zstd skips, which has the XXH64 of
// each page. A new owner reads only that much to learn what the bucket has.
const (
	skippableFrame = 0x184d2a50
	frameHeader    = 8
	sumSize        = 8
)

func sumPages(content []byte) (sums []uint64) {
	for page := range slices.Chunk(content, pageSize) {
		sums = append(sums, xxhash.Sum64(page))
	}
	return sums
}

func appendSums(b []byte, sums []uint64) []byte {
	b = binary.LittleEndian.AppendUint32(b, skippableFrame)
	b = binary.LittleEndian.AppendUint32(b, uint32(sumSize*len(sums)))
	for _, sum := range sums {
		b = binary.LittleEndian.AppendUint64(b, sum)
	}
	return b
}

// pageSums downloads those of chunk i. They are unchecked: a damaged one matches no page.
func (s *Series) pageSums(ctx context.Context, l *layout, i int) ([]uint64, error) {
	key, sums := s.prefix+l.key(l.chunks[i]), make([]uint64, len(l.chunks[i].pages))
	head := make([]byte, frameHeader+sumSize*len(sums))
	if err := s.repo.bucket.head(ctx, key, head); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, key)
	} else if err != nil {
		return nil, err
	}
	_, err := binary.Decode(head[frameHeader:], binary.LittleEndian, sums)
	return sums, err
}

// fetch downloads and checks chunk i, and lends use its content, which has every page that the layout takes from it.
func (s *Series) fetch(ctx context.Context, l *layout, i int, use func(content []byte) error) error {
	return s.repo.fetch(ctx, l.version, s.prefix+l.key(l.chunks[i]), func(content []byte) error {
		err := l.runs(i, func(inChunk int, _ int64, length int) error {
			if inChunk+length > len(content) {
				return errNotWhole
			}
			return nil
		})
		if err != nil {
			return err
		}
		return use(content)
	})
}

// fetch downloads a chunk, and lends use its content if the chunk has the hash that its key ends in.
func (r *Repository) fetch(ctx context.Context, version int, key string, use func(content []byte) error) error {
	arriving := arrivals.Get().(*[]byte)
	defer arrivals.Put(arriving)
	for range 2 { // the first time, the damage may have been done on the way
		packed, err := r.bucket.get(ctx, key, (*arriving)[:0], maxPacked)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: %s is missing", ErrDamaged, key)
		} else if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		*arriving = packed
		if sound, err := unpack(packed, version, path.Base(key), use); sound || err != nil {
			return err
		}
	}
	r.damaged.Store(key, true)
	return fmt.Errorf("%w: %s fails its checksum", ErrDamaged, key)
}

// unpack calls use only if the chunk has the given hash.
func unpack(packed []byte, version int, hash string, use func(content []byte) error) (sound bool, _ error) {
	d, err := decoder()
	if err != nil {
		return false, err
	}
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	content, err := d.DecodeAll(packed, b.plain[:0])
	hashed := packed
	if version == 1 {
		hashed = content
	}
	if err != nil || digest(hashed) != hash {
		return false, nil
	}
	return true, use(content)
}
