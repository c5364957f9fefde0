package sqlite

import (
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Transient is SQLITE_TRANSIENT: SQLite takes a copy.
const Transient = ^uintptr(0)

// At returns what a C pointer points to. That memory is outside Go's heap.
func At[T any](p uintptr) *T { return *(**T)(unsafe.Pointer(&p)) }

// Array returns the n values at a C pointer.
func Array[T any](p uintptr, n int32) []T { return unsafe.Slice(At[T](p), n) }

// Callback returns the C pointer to a declared function. A closure won't do,
// as nothing would keep it alive.
func Callback[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

// Function is the inverse of Callback.
func Function[F any](p uintptr) F { return *(*F)(unsafe.Pointer(&p)) }

// Allocate returns a zero T in SQLite's memory, or 0.
func Allocate[T any](tls *libc.TLS) uintptr {
	var zero T
	p := lib.Xsqlite3_malloc(tls, int32(unsafe.Sizeof(zero)))
	if p != 0 {
		*At[T](p) = zero
	}
	return p
}

// Out calls f with the place for a pointer, and returns what f put there.
func (c *Conn) Out(f func(out uintptr) int32) (p uintptr, code int32) {
	const size = int(unsafe.Sizeof(p))
	out := c.TLS.Alloc(size)
	defer c.TLS.Free(size)
	*At[uintptr](out) = 0
	code = f(out)
	return *At[uintptr](out), code
}
