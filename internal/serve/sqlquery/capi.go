package sqlquery

import (
	"unsafe"

	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
)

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
	c := cell{kind: lib.Xsqlite3_value_type(s.TLS, v)}
	switch c.kind {
	case lib.SQLITE_INTEGER:
		c.integer = lib.Xsqlite3_value_int64(s.TLS, v)
	case lib.SQLITE_FLOAT:
		c.real = lib.Xsqlite3_value_double(s.TLS, v)
	case lib.SQLITE_TEXT, lib.SQLITE_BLOB:
		c.text = s.readText(v)
	}
	return c
}

// readText copies an sqlite3_value as SQLite spells it.
func (s *session) readText(v uintptr) string {
	p := lib.Xsqlite3_value_text(s.TLS, v)
	if p == 0 {
		return ""
	}
	return string(sqlite.Array[byte](p, lib.Xsqlite3_value_bytes(s.TLS, v)))
}

// result makes c the result of a function or a column.
func (s *session) result(context uintptr, c cell) {
	switch c.kind {
	case lib.SQLITE_INTEGER:
		lib.Xsqlite3_result_int64(s.TLS, context, c.integer)
	case lib.SQLITE_FLOAT:
		lib.Xsqlite3_result_double(s.TLS, context, c.real)
	case lib.SQLITE_TEXT:
		lib.Xsqlite3_result_text(s.TLS, context, s.lend(c.text), int32(len(c.text)), sqlite.Transient)
	default:
		lib.Xsqlite3_result_null(s.TLS, context)
	}
}

// lend returns text as a C string that is valid until the next call, or 0 if
// the session is out of memory.
func (s *session) lend(text string) uintptr {
	if len(text) >= s.scratchSize {
		lib.Xsqlite3_free(s.TLS, s.scratch)
		s.scratchSize = len(text) + 1024
		s.scratch = lib.Xsqlite3_malloc64(s.TLS, uint64(s.scratchSize))
		if s.scratch == 0 {
			s.scratchSize = 0
			return 0
		}
	}
	b := unsafe.Slice(sqlite.At[byte](s.scratch), len(text)+1)
	b[copy(b, text)] = 0
	return s.scratch
}
