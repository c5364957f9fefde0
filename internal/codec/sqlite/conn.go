// Package sqlite is edge's binding to SQLite's C interface.
//
// The database/sql driver won't do. It boxes every value, which is garbage for
// each row of a flush or a scan, and makes a read from the file half as slow
// again (see BenchmarkGet in sqlitestore). It has no progress handler and no
// bound on memory, and its functions are process-wide, so ours would change sum
// for every database of a program that embeds edge.
package sqlite

import (
	"errors"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init adapts the library to the platform
	lib "modernc.org/sqlite/lib"
)

const arenaSize = 32 << 10

// Conn is a connection, for one goroutine and one [Stmt] at a time.
type Conn struct {
	// TLS and DB are the first two arguments of a call that this package lacks.
	TLS *libc.TLS
	DB  uintptr

	stmts map[string]*Stmt
	// arena holds the running statement's texts, outside Go's heap.
	arena uintptr
	used  int

	intercepted *intercepted
	fault       error // the interceptor's, until a call reports it
}

// Error is a failure that SQLite reports.
type Error struct {
	// Code is the primary result code, such as SQLITE_FULL.
	Code    int32
	Message string
}

func (e *Error) Error() string { return e.Message }

// Open opens a file: URI, or :memory:. If writable, it creates what is missing.
func Open(uri string, writable bool) (*Conn, error) {
	flags := int32(lib.SQLITE_OPEN_READONLY)
	if writable {
		flags = lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_CREATE
	}
	c := &Conn{TLS: libc.NewTLS(), stmts: map[string]*Stmt{}}
	c.arena = libc.Xmalloc(c.TLS, arenaSize)
	err := c.withText(uri, func(name uintptr) (code int32) {
		if c.arena == 0 {
			return lib.SQLITE_NOMEM
		}
		c.DB, code = c.Out(func(out uintptr) int32 {
			return lib.Xsqlite3_open_v2(c.TLS, name, out, flags|lib.SQLITE_OPEN_URI|lib.SQLITE_OPEN_NOMUTEX|lib.SQLITE_OPEN_PRIVATECACHE, 0)
		})
		return code
	})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// withText runs a function that takes a C string.
func (c *Conn) withText(text string, f func(text uintptr) int32) error {
	p, err := libc.CString(text)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.TLS, p)
	return c.failure(f(p))
}

// failure turns a result code into an error, or nil.
func (c *Conn) failure(code int32) error {
	if code == lib.SQLITE_OK {
		return nil
	}
	if fault := c.fault; fault != nil {
		c.fault = nil
		return fault
	}
	message := lib.Xsqlite3_errstr(c.TLS, code)
	if c.DB != 0 && lib.Xsqlite3_errcode(c.TLS, c.DB) == code {
		message = lib.Xsqlite3_errmsg(c.TLS, c.DB)
	}
	return &Error{Code: code & 0xff, Message: libc.GoString(message)}
}

// Exec runs statements that take no arguments, and drops their results.
func (c *Conn) Exec(sql string) error {
	return c.withText(sql, func(text uintptr) int32 { return lib.Xsqlite3_exec(c.TLS, c.DB, text, 0, 0, 0) })
}

// Prepare compiles the first statement of sql, which is 0 if there are only
// comments. The caller finalizes it.
func (c *Conn) Prepare(sql string, flags uint32) (statement uintptr, rest string, err error) {
	err = c.withText(sql, func(text uintptr) int32 {
		tail, code := c.Out(func(tail uintptr) (code int32) {
			statement, code = c.Out(func(out uintptr) int32 { return lib.Xsqlite3_prepare_v3(c.TLS, c.DB, text, -1, flags, out, tail) })
			return code
		})
		if code == lib.SQLITE_OK {
			rest = sql[tail-text:]
		}
		return code
	})
	return statement, rest, err
}

// InTransaction reports whether a BEGIN has yet to end.
func (c *Conn) InTransaction() bool { return lib.Xsqlite3_get_autocommit(c.TLS, c.DB) == 0 }

// Rollback ends the open transaction, if there is one.
func (c *Conn) Rollback() error {
	if !c.InTransaction() {
		return nil
	}
	return c.Query("ROLLBACK").Run()
}

// Transact runs f in a write transaction.
func (c *Conn) Transact(f func() error) error {
	err := c.Query("BEGIN IMMEDIATE").Run()
	if err == nil {
		err = f()
	}
	if err == nil {
		err = c.Query("COMMIT").Run()
	}
	return errors.Join(err, c.Rollback())
}

// Integer returns the first value of a statement's first row.
func (c *Conn) Integer(sql string) (n int64, err error) {
	q := c.Query(sql)
	if q.Next() {
		n = q.Int(0)
	}
	return n, q.Done()
}

// Close finalizes the statements of Query too.
func (c *Conn) Close() error {
	for _, q := range c.stmts {
		lib.Xsqlite3_finalize(c.TLS, q.p)
	}
	code := lib.Xsqlite3_close_v2(c.TLS, c.DB)
	c.DB = 0
	err := c.failure(code)
	if c.intercepted != nil {
		c.intercepted.release()
	}
	libc.Xfree(c.TLS, c.arena)
	c.TLS.Close()
	return err
}
