package sqlquery

// This package calls SQLite's C interface, because the driver above it has no
// progress handler, no bound on memory, and only process-wide functions, which
// would change sum for every database of a program that embeds edge.

import (
	"unsafe"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init adapts the library to the platform
	lib "modernc.org/sqlite/lib"
)

const (
	pointerSize = int(unsafe.Sizeof(uintptr(0)))
	transient   = ^uintptr(0) // SQLITE_TRANSIENT: SQLite takes a copy
)

// at returns what a C pointer points to. That memory is outside Go's heap.
func at[T any](p uintptr) *T { return *(**T)(unsafe.Pointer(&p)) }

func array[T any](p uintptr, n int32) []T { return unsafe.Slice(at[T](p), n) }

// callback returns the C pointer to a declared function. A closure won't do,
// as nothing would keep it alive.
func callback[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

// function is the inverse of callback.
func function[F any](p uintptr) F { return *(*F)(unsafe.Pointer(&p)) }

// allocate returns a zero T in SQLite's memory, or 0.
func allocate[T any](tls *libc.TLS) uintptr {
	var zero T
	p := lib.Xsqlite3_malloc(tls, int32(unsafe.Sizeof(zero)))
	if p != 0 {
		*at[T](p) = zero
	}
	return p
}

// cell is one of SQLite's values.
type cell struct {
	kind    int32 // SQLITE_INTEGER and the like
	integer int64
	real    float64
	text    string // or a blob's bytes
}

var null = cell{kind: lib.SQLITE_NULL}

func integerCell(n int64) cell { return cell{kind: lib.SQLITE_INTEGER, integer: n} }
func realCell(f float64) cell  { return cell{kind: lib.SQLITE_FLOAT, real: f} }
func textCell(s string) cell   { return cell{kind: lib.SQLITE_TEXT, text: s} }

func (c cell) isNumber() bool { return c.kind == lib.SQLITE_INTEGER || c.kind == lib.SQLITE_FLOAT }

// read copies an sqlite3_value.
func (s *session) read(v uintptr) cell {
	c := cell{kind: lib.Xsqlite3_value_type(s.tls, v)}
	switch c.kind {
	case lib.SQLITE_INTEGER:
		c.integer = lib.Xsqlite3_value_int64(s.tls, v)
	case lib.SQLITE_FLOAT:
		c.real = lib.Xsqlite3_value_double(s.tls, v)
	case lib.SQLITE_TEXT, lib.SQLITE_BLOB:
		c.text = s.readText(v)
	}
	return c
}

// readText copies an sqlite3_value as SQLite spells it.
func (s *session) readText(v uintptr) string {
	p := lib.Xsqlite3_value_text(s.tls, v)
	if p == 0 {
		return ""
	}
	return string(array[byte](p, lib.Xsqlite3_value_bytes(s.tls, v)))
}

// result makes c the result of a function or a column.
func (s *session) result(context uintptr, c cell) {
	switch c.kind {
	case lib.SQLITE_INTEGER:
		lib.Xsqlite3_result_int64(s.tls, context, c.integer)
	case lib.SQLITE_FLOAT:
		lib.Xsqlite3_result_double(s.tls, context, c.real)
	case lib.SQLITE_TEXT:
		lib.Xsqlite3_result_text(s.tls, context, s.lend(c.text), int32(len(c.text)), transient)
	default:
		lib.Xsqlite3_result_null(s.tls, context)
	}
}

// lend returns text as a C string that is valid until the next call, or 0 if
// the session is out of memory.
func (s *session) lend(text string) uintptr {
	if len(text) >= s.scratchSize {
		lib.Xsqlite3_free(s.tls, s.scratch)
		s.scratchSize = len(text) + 1024
		s.scratch = lib.Xsqlite3_malloc64(s.tls, uint64(s.scratchSize))
		if s.scratch == 0 {
			s.scratchSize = 0
			return 0
		}
	}
	b := unsafe.Slice(at[byte](s.scratch), len(text)+1)
	b[copy(b, text)] = 0
	return s.scratch
}

// withPointer calls f with the place for a pointer, and returns what f put there.
func (s *session) withPointer(f func(out uintptr) int32) (p uintptr, code int32) {
	out := s.tls.Alloc(pointerSize)
	defer s.tls.Free(pointerSize)
	*at[uintptr](out) = 0
	code = f(out)
	return *at[uintptr](out), code
}
