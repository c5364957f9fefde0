package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// MaxInflated is the most bytes that a compressed value may hold.
	MaxInflated = 16 << 20
	// MaxRecords is the most records that one value may hold.
	MaxRecords = 100_000
)

// Compressions lists the ways in which a producer may have compressed each value.
var Compressions = []string{"gzip", "zstd"}

var (
	errInflated = fmt.Errorf("it holds more than %d MiB once it is decompressed: have the producer send smaller values", MaxInflated>>20)
	// ErrTooMany is the error of a value beyond MaxRecords.
	ErrTooMany = fmt.Errorf("it holds more than %d records: have the producer send fewer in each value", MaxRecords)
)

// A splitter is a reader of a format that has several records in one value.
type splitter interface {
	// cut returns the first record of data, which starts with no line break, and the rest.
	cut(data []byte) (record, rest []byte)
}

// Packs reports whether values have to go through [Decoder.Split].
func (d *Decoder) Packs() bool { return d.splitter != nil || d.compression != "" }

// Split decompresses a value, and returns the bytes of each record in it, for
// Decode. They last until the next call. A null value is one record.
func (d *Decoder) Split(data []byte) (_ [][]byte, err error) {
	d.records = d.records[:0]
	if data != nil && d.compression != "" {
		if data, err = d.inflate(data); err != nil {
			return nil, err
		}
	}
	if data == nil || d.splitter == nil {
		d.records = append(d.records, data)
		return d.records, nil
	}
	for data = bytes.TrimPrefix(data, []byte("\uFEFF")); len(data) > 0; {
		var record []byte
		record, data = d.splitter.cut(bytes.TrimLeft(data, "\r\n"))
		if len(bytes.Trim(record, " \r\n")) == 0 {
			continue
		} else if len(d.records) == MaxRecords {
			return nil, ErrTooMany
		}
		d.records = append(d.records, bytes.TrimRight(record, "\r\n"))
	}
	return d.records, nil
}

var unzstd = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxInflated), zstd.WithDecoderMaxWindow(MaxInflated))
})

func (d *Decoder) inflate(data []byte) (out []byte, err error) {
	if d.inflated.Cap() > 1<<20 {
		d.inflated = bytes.Buffer{} // one giant must not keep its memory
	}
	d.inflated.Reset()
	d.inflated.Grow(len(data) + 1) // so that an empty result is not null
	if d.compression == "zstd" {
		var z *zstd.Decoder
		if z, err = unzstd(); err == nil {
			out, err = z.DecodeAll(data, d.inflated.AvailableBuffer())
		}
	} else {
		if d.gzip == nil {
			d.gzip = new(gzip.Reader)
		}
		if err = d.gzip.Reset(bytes.NewReader(data)); err == nil {
			_, err = d.inflated.ReadFrom(io.LimitReader(d.gzip, MaxInflated+1))
			out = d.inflated.Bytes()
		}
	}
	switch {
	case len(out) > MaxInflated, errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, errInflated
	case len(data) == 0, errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrMagicMismatch):
		return nil, fmt.Errorf("it is not compressed with %s: `compression` is for values that the producer's own code compresses, and Kafka's compression.type needs no key", d.compression)
	case err != nil:
		return nil, fmt.Errorf("its %s data is damaged or cut short (%w)", d.compression, err)
	}
	return out, nil
}

// compressionOf tells a compressed value by its first bytes, for advice and for files.
func compressionOf(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b\x08")):
		return "gzip"
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		return "zstd"
	}
	return ""
}

// compress is the inverse of inflate.
func compress(compression string, data []byte) []byte {
	if compression == "zstd" {
		return zstd.EncodeTo(nil, data)
	}
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.StatelessCompression) // the level is valid, and a buffer takes all
	_, _ = w.Write(data)
	_ = w.Close()
	return b.Bytes()
}

// linesReader reads JSON lines.
type linesReader struct{ *jsonReader }

func openLinesReader(u use) (reader, error) { return linesReader{newJSONReader(u)}, nil }

func (linesReader) cut(data []byte) (record, rest []byte) {
	record, rest, _ = bytes.Cut(data, []byte("\n"))
	return record, rest
}
