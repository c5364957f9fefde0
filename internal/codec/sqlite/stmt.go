package sqlite

import (
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Stmt is a prepared statement. Bind all its arguments in order, read with
// Next, and end with Done, which reports the first error of them all.
type Stmt struct {
	// Err is that error. A caller that sets it ends the rows.
	Err error

	c     *Conn
	p     uintptr
	bound int32
	once  bool
}

// maxStatements bounds the memory of those that a connection keeps, at some kilobytes each.
const maxStatements = 128

// Query returns the statement for sql, which is kept for the next call.
func (c *Conn) Query(sql string) *Stmt {
	q := c.stmts[sql]
	if q == nil {
		for other, old := range c.stmts { // any will do
			if len(c.stmts) < maxStatements {
				break
			}
			lib.Xsqlite3_finalize(c.TLS, old.p)
			delete(c.stmts, other)
		}
		q = &Stmt{c: c}
		q.p, _, q.Err = c.Prepare(sql, lib.SQLITE_PREPARE_PERSISTENT)
		if q.Err == nil {
			c.stmts[sql] = q
		}
	}
	return q
}

// QueryOnce is Query for a statement that isn't worth keeping: Done finalizes it.
func (c *Conn) QueryOnce(sql string) *Stmt {
	q := &Stmt{c: c, once: true}
	q.p, _, q.Err = c.Prepare(sql, 0)
	return q
}

// BindInt binds the next argument.
func (q *Stmt) BindInt(n int64) *Stmt {
	if q.Err == nil {
		q.bound++
		q.Err = q.c.failure(lib.Xsqlite3_bind_int64(q.c.TLS, q.p, q.bound, n))
	}
	return q
}

// BindText binds any bytes as TEXT, which SQLite stores and compares as they are.
func (q *Stmt) BindText(s string) *Stmt {
	if q.Err != nil {
		return q
	}
	c := q.c
	p, keep := c.arena+uintptr(c.used), uintptr(0)
	if len(s) < arenaSize-c.used {
		copy(libc.GoBytes(p, len(s)), s)
		c.used += len(s)
	} else {
		p, q.Err = libc.CString(s)
		if q.Err != nil {
			return q
		}
		defer libc.Xfree(c.TLS, p)
		keep = Transient
	}
	q.bound++
	q.Err = c.failure(lib.Xsqlite3_bind_text64(c.TLS, q.p, q.bound, p, uint64(len(s)), keep, lib.SQLITE_UTF8))
	return q
}

// Next reports whether there is another row.
func (q *Stmt) Next() bool {
	if q.Err != nil {
		return false
	}
	code := lib.Xsqlite3_step(q.c.TLS, q.p)
	if code != lib.SQLITE_ROW && code != lib.SQLITE_DONE {
		q.Err = q.c.failure(code)
	}
	return code == lib.SQLITE_ROW
}

// Int returns a column of the row.
func (q *Stmt) Int(column int32) int64 { return lib.Xsqlite3_column_int64(q.c.TLS, q.p, column) }

// Bytes returns SQLite's own memory, which is valid until Next or Done.
func (q *Stmt) Bytes(column int32) []byte {
	p := lib.Xsqlite3_column_blob(q.c.TLS, q.p, column)
	if p == 0 {
		return nil
	}
	return libc.GoBytes(p, int(lib.Xsqlite3_column_bytes(q.c.TLS, q.p, column)))
}

// Done makes the statement ready for its next use.
func (q *Stmt) Done() error {
	err := q.Err
	if q.once {
		lib.Xsqlite3_finalize(q.c.TLS, q.p)
		q.p = 0
	} else if q.p != 0 {
		lib.Xsqlite3_reset(q.c.TLS, q.p)
		lib.Xsqlite3_clear_bindings(q.c.TLS, q.p)
	}
	q.bound, q.Err, q.c.used = 0, nil, 0
	return err
}

// Run is Next and Done, for a statement with no result.
func (q *Stmt) Run() error {
	q.Next()
	return q.Done()
}
