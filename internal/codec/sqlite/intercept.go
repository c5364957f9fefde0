package sqlite

import (
	"io"
	"sync"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Interceptor stands between SQLite and a database's main file. Set Before or, for
// a file that was opened as immutable, Read and Size.
type Interceptor struct {
	// Before is called ahead of each read and write, which its error fails.
	Before func(offset, length int64) error
	// Read takes the place of the file, which then counts as Size bytes long.
	Read io.ReaderAt
	Size int64
}

// intercepted is a connection's own copy of its file's methods. It is cheaper
// than a VFS, and leaves locks, the WAL and shared memory to SQLite's.
type intercepted struct {
	Interceptor
	conn     *Conn
	methods  uintptr
	original lib.Tsqlite3_io_methods
}

// interceptors holds each *intercepted by its methods, since C memory can't hold Go's pointers.
var interceptors sync.Map

// Intercept must come before the first statement. Open has by then read the file's
// first 100 bytes. A call that fails through i reports i's error.
func (c *Conn) Intercept(i Interceptor) error {
	file, code := c.Out(func(out uintptr) int32 {
		return lib.Xsqlite3_file_control(c.TLS, c.DB, 0, lib.SQLITE_FCNTL_FILE_POINTER, out)
	})
	if code != lib.SQLITE_OK {
		return c.failure(code)
	}
	p := Allocate[lib.Tsqlite3_io_methods](c.TLS)
	if p == 0 {
		return c.failure(lib.SQLITE_NOMEM)
	}
	current, methods := &At[lib.Tsqlite3_file](file).FpMethods, At[lib.Tsqlite3_io_methods](p)
	c.intercepted = &intercepted{Interceptor: i, conn: c, methods: p, original: *At[lib.Tsqlite3_io_methods](*current)}
	*methods = c.intercepted.original
	methods.FiVersion = min(methods.FiVersion, 2) // version 3 may map the file into memory
	methods.FxRead, methods.FxWrite = Callback(onRead), Callback(onWrite)
	if i.Read != nil {
		methods.FxFileSize = Callback(onFileSize)
	}
	interceptors.Store(p, c.intercepted)
	*current = p
	if i.Read == nil {
		return nil
	}
	// An immutable file is measured only when the page size changes. SQLite finds the true one in the header.
	return c.Exec("PRAGMA page_size=512")
}

// release comes after the file is closed.
func (i *intercepted) release() {
	interceptors.Delete(i.methods)
	lib.Xsqlite3_free(i.conn.TLS, i.methods)
}

func interceptorOf(file uintptr) *intercepted {
	i, _ := interceptors.Load(At[lib.Tsqlite3_file](file).FpMethods)
	return i.(*intercepted)
}

func onRead(tls *libc.TLS, file, buf uintptr, n int32, offset int64) int32 {
	i := interceptorOf(file)
	if i.Read == nil {
		return i.pass(i.original.FxRead, tls, file, buf, n, offset)
	}
	b := Array[byte](buf, n)
	switch got, err := i.Read.ReadAt(b, offset); {
	case got == len(b):
		return lib.SQLITE_OK
	case offset+int64(got) >= i.Size:
		clear(b[got:])
		return lib.SQLITE_IOERR_SHORT_READ
	default:
		i.conn.fault = err
		return lib.SQLITE_IOERR_READ
	}
}

func onWrite(tls *libc.TLS, file, buf uintptr, n int32, offset int64) int32 {
	i := interceptorOf(file)
	return i.pass(i.original.FxWrite, tls, file, buf, n, offset)
}

// pass hands a read or a write on to the file.
func (i *intercepted) pass(method uintptr, tls *libc.TLS, file, buf uintptr, n int32, offset int64) int32 {
	if err := i.Before(offset, int64(n)); err != nil {
		i.conn.fault = err
		return lib.SQLITE_IOERR
	}
	return Function[func(*libc.TLS, uintptr, uintptr, int32, int64) int32](method)(tls, file, buf, n, offset)
}

func onFileSize(_ *libc.TLS, file, out uintptr) int32 {
	*At[int64](out) = interceptorOf(file).Size
	return lib.SQLITE_OK
}
