// Package wire holds the format of shuffle frames, and the primitives from
// which operators and aggregates build their messages and their stored state.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// ErrDamaged reports bytes that end early or hold an impossible number.
var ErrDamaged = errors.New("damaged data")

// AppendInt appends n as a zigzag varint.
func AppendInt(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendText appends s behind its length. No result is a prefix of another.
func AppendText[T string | []byte](dst []byte, s T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// AppendSortable appends n as eight bytes that sort as numbers do.
func AppendSortable(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

// View returns b as a string without a copy. It is valid until b changes.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Reader takes apart what the Append functions built. After a fault it
// returns zeros, so a caller checks Err once, at the end. Texts alias the input.
type Reader struct {
	rest    string
	damaged bool
}

// NewReader reads data.
func NewReader(data string) Reader { return Reader{rest: data} }

// Err is ErrDamaged if any read has failed.
func (r *Reader) Err() error {
	if r.damaged {
		return ErrDamaged
	}
	return nil
}

// Require makes it a fault if what has been read is not sound.
func (r *Reader) Require(sound bool) {
	if !sound {
		r.rest, r.damaged = "", true
	}
}

// More reports whether bytes remain.
func (r *Reader) More() bool { return r.rest != "" }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != "" {
		return b[0]
	}
	return 0
}

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Text reads what AppendText wrote.
func (r *Reader) Text() string { return r.Take(r.Uint()) }

// Sortable reads what AppendSortable wrote.
func (r *Reader) Sortable() int64 {
	if b := r.Take(8); b != "" {
		return int64(binary.BigEndian.Uint64([]byte(b)) ^ 1<<63)
	}
	return 0
}

// Rest reads all that remains.
func (r *Reader) Rest() string { return r.Take(uint64(len(r.rest))) }

// Uint reads a varint that has no sign.
func (r *Reader) Uint() uint64 {
	var n uint64
	for shift := 0; shift < 64; shift += 7 {
		b := r.Byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	r.Require(false)
	return 0
}

// Take reads n bytes.
func (r *Reader) Take(n uint64) string {
	if n > uint64(len(r.rest)) {
		r.Require(false)
		return ""
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}
