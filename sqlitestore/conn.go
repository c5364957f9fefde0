package sqlitestore

// This file alone calls SQLite's C interface. The database/sql driver above it
// boxes every value, and allocates for each argument, column and result set,
// which is garbage for each row of a flush or a scan. Even a lookup that has to
// read its page from the file takes half as long again there: see BenchmarkGet.

import (
	"errors"
	"fmt"
	"unsafe"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init adapts the library to the platform
	lib "modernc.org/sqlite/lib"
)

const (
	arenaSize   = 32 << 10
	pointerSize = int(unsafe.Sizeof(uintptr(0)))
	transient   = ^uintptr(0) // SQLITE_TRANSIENT: SQLite takes a copy
)

// conn is a connection, for one goroutine and one statement at a time.
type conn struct {
	tls   *libc.TLS
	db    uintptr
	stmts map[string]*stmt
	// arena holds the running statement's texts, outside Go's heap.
	arena uintptr
	used  int
}

// openConn opens a file: URI with a page cache of so many bytes.
func openConn(uri string, create bool, cache int) (*conn, error) {
	flags := int32(lib.SQLITE_OPEN_URI | lib.SQLITE_OPEN_NOMUTEX | lib.SQLITE_OPEN_READONLY)
	if create {
		flags ^= lib.SQLITE_OPEN_READONLY | lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_CREATE
	}
	c := &conn{tls: libc.NewTLS(), stmts: map[string]*stmt{}}
	var err error
	c.arena = libc.Xmalloc(c.tls, arenaSize)
	if c.arena == 0 {
		err = c.failure(lib.SQLITE_NOMEM)
	} else if err = c.call(uri, &c.db, func(name, out uintptr) int32 {
		return lib.Xsqlite3_open_v2(c.tls, name, out, flags, 0)
	}); err == nil {
		err = c.script("PRAGMA busy_timeout=5000; PRAGMA cell_size_check=ON; " + cacheSize(cache))
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// call runs a function that takes a C string and may hand back a pointer.
func (c *conn) call(text string, result *uintptr, f func(text, out uintptr) int32) error {
	p, err := libc.CString(text)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.tls, p)
	out := c.tls.Alloc(pointerSize)
	defer c.tls.Free(pointerSize)
	slot := (*uintptr)(unsafe.Pointer(&libc.GoBytes(out, pointerSize)[0]))
	*slot = 0
	code := f(p, out)
	if result != nil {
		*result = *slot
	}
	return c.failure(code)
}

// failure turns a result code into an error, or nil.
func (c *conn) failure(code int32) error {
	if code == lib.SQLITE_OK {
		return nil
	}
	message := libc.GoString(lib.Xsqlite3_errstr(c.tls, code))
	if c.db != 0 && lib.Xsqlite3_errcode(c.tls, c.db) == code {
		message = libc.GoString(lib.Xsqlite3_errmsg(c.tls, c.db))
	}
	switch code & 0xff {
	// Our statements are right for a sound file, so one that SQLite
	// can't make sense of (SQLITE_ERROR) has met a damaged schema.
	case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB, lib.SQLITE_ERROR:
		return fmt.Errorf("%w: %s", ErrCorrupt, message)
	}
	return errors.New(message)
}

// script runs statements that take no arguments, and drops their results.
func (c *conn) script(sql string) error {
	return c.call(sql, nil, func(text, _ uintptr) int32 { return lib.Xsqlite3_exec(c.tls, c.db, text, 0, 0, 0) })
}

func (c *conn) inTransaction() bool { return lib.Xsqlite3_get_autocommit(c.tls, c.db) == 0 }

// rollback ends the open transaction, if there is one.
func (c *conn) rollback() error {
	if !c.inTransaction() {
		return nil
	}
	return c.query("ROLLBACK").run()
}

// transact runs f in a write transaction.
func (c *conn) transact(f func() error) error {
	err := c.query("BEGIN IMMEDIATE").run()
	if err == nil {
		err = f()
	}
	if err == nil {
		err = c.query("COMMIT").run()
	}
	return errors.Join(err, c.rollback())
}

func (c *conn) integer(sql string) (n int64, err error) {
	q := c.query(sql)
	if q.next() {
		n = q.int(0)
	}
	return n, q.done()
}

func (c *conn) close() error {
	for _, q := range c.stmts {
		lib.Xsqlite3_finalize(c.tls, q.p)
	}
	code := lib.Xsqlite3_close_v2(c.tls, c.db)
	c.db = 0
	err := c.failure(code)
	libc.Xfree(c.tls, c.arena)
	c.tls.Close()
	return err
}

// stmt is a prepared statement. Bind all its arguments in order, read with
// next, and end with done, which reports the first error of them all.
type stmt struct {
	c     *conn
	p     uintptr
	bound int32
	err   error
}

// query returns the statement for sql, which is prepared once.
func (c *conn) query(sql string) *stmt {
	q := c.stmts[sql]
	if q == nil {
		q = &stmt{c: c}
		q.err = c.call(sql, &q.p, func(text, out uintptr) int32 {
			return lib.Xsqlite3_prepare_v3(c.tls, c.db, text, -1, lib.SQLITE_PREPARE_PERSISTENT, out, 0)
		})
		if q.err == nil {
			c.stmts[sql] = q
		}
	}
	return q
}

func (q *stmt) bindInt(n int64) *stmt {
	if q.err == nil {
		q.bound++
		q.err = q.c.failure(lib.Xsqlite3_bind_int64(q.c.tls, q.p, q.bound, n))
	}
	return q
}

// bindText binds any bytes as TEXT, which SQLite stores and compares as they are.
func (q *stmt) bindText(s string) *stmt {
	if q.err != nil {
		return q
	}
	c := q.c
	p, keep := c.arena+uintptr(c.used), uintptr(0)
	if len(s) < arenaSize-c.used {
		copy(libc.GoBytes(p, len(s)), s)
		c.used += len(s)
	} else {
		p, q.err = libc.CString(s)
		if q.err != nil {
			return q
		}
		defer libc.Xfree(c.tls, p)
		keep = transient
	}
	q.bound++
	q.err = c.failure(lib.Xsqlite3_bind_text64(c.tls, q.p, q.bound, p, uint64(len(s)), keep, lib.SQLITE_UTF8))
	return q
}

func (q *stmt) next() bool {
	if q.err != nil {
		return false
	}
	code := lib.Xsqlite3_step(q.c.tls, q.p)
	if code != lib.SQLITE_ROW && code != lib.SQLITE_DONE {
		q.err = q.c.failure(code)
	}
	return code == lib.SQLITE_ROW
}

func (q *stmt) int(column int32) int64 { return lib.Xsqlite3_column_int64(q.c.tls, q.p, column) }

// bytes returns SQLite's own memory, which is valid until next or done.
func (q *stmt) bytes(column int32) []byte {
	p := lib.Xsqlite3_column_blob(q.c.tls, q.p, column)
	if p == 0 {
		return nil
	}
	return libc.GoBytes(p, int(lib.Xsqlite3_column_bytes(q.c.tls, q.p, column)))
}

func (q *stmt) done() error {
	err := q.err
	if q.p != 0 {
		lib.Xsqlite3_reset(q.c.tls, q.p)
		lib.Xsqlite3_clear_bindings(q.c.tls, q.p)
	}
	q.bound, q.err, q.c.used = 0, nil, 0
	return err
}

func (q *stmt) run() error {
	q.next()
	return q.done()
}

func cacheSize(bytes int) string { return fmt.Sprintf("PRAGMA cache_size=-%d", max(bytes>>10, 16)) }
