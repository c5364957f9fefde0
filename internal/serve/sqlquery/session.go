package sqlquery

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/value"
)

// session is one run of a statement, with a connection of its own, on one goroutine.
type session struct {
	*Engine
	Request
	ctx context.Context
	// cause is the first reason to stop. Callbacks leave it here, as SQLite passes on only a code.
	cause  error
	memory int
	claim  int // its part of Engine.claimed: the most that memory has been, rounded up

	*sqlite.Conn
	scratch     uintptr
	scratchSize int

	declared []*table
	// casts says that the statement may compare a key as a number, so that 7 also finds "07".
	casts bool
	// SQLite misreports how an IN compares if its subquery has COLLATE, and passes
	// off each part of an IN of rows as a plain equality, without its affinity.
	noLists, noEqualities bool
	accesses              []*access
	cursors               handles[cursor]
	sums                  handles[sum]
	reals                 reals
}

// SQLite hands every callback the TLS of its caller, which tells the session.
var (
	sessions      atomic.Pointer[[]*session]
	sessionsMutex sync.Mutex // for writers
)

func sessionOf(tls *libc.TLS) *session {
	if all := sessions.Load(); all != nil {
		for _, s := range *all {
			if s.TLS == tls {
				return s
			}
		}
	}
	return nil
}

func editSessions(edit func([]*session) []*session) {
	sessionsMutex.Lock()
	defer sessionsMutex.Unlock()
	var all []*session
	if old := sessions.Load(); old != nil {
		all = slices.Clone(*old)
	}
	sessions.Store(new(edit(all)))
}

// handles numbers Go values from 1, since C memory can't hold Go's pointers.
type handles[T any] struct {
	values []*T
	free   []int32
}

func (h *handles[T]) add(v *T) int32 {
	if last := len(h.free) - 1; last >= 0 {
		id := h.free[last]
		h.free, h.values[id-1] = h.free[:last], v
		return id
	}
	h.values = append(h.values, v)
	return int32(len(h.values))
}

func (h *handles[T]) get(id int32) *T { return h.values[id-1] }

func (h *handles[T]) remove(id int32) { h.values[id-1], h.free = nil, append(h.free, id) }

// These may match too much, as within a text, which costs only speed.
var (
	// numericAffinity matches all that has one, in a database whose columns have none.
	numericAffinity = regexp.MustCompile(`(?i)\b(cast|rowid|_rowid_|oid)\b`)
	collation       = regexp.MustCompile(`(?i)\bcollate\b`)
	// rowIn matches IN after a parenthesis or a comment, unless its list starts with a single value.
	rowIn = regexp.MustCompile(`(?i)(\)|\*/|--.*\n)\s*in\b\s*(\(\s*[^'\d?\s]|[^(\s])`)
)

func newSession(ctx context.Context, e *Engine, r Request) *session {
	s := &session{Engine: e, Request: r, ctx: ctx}
	s.casts, s.noLists = numericAffinity.MatchString(r.SQL), collation.MatchString(r.SQL)
	s.noEqualities = (s.casts || s.noLists) && rowIn.MatchString(r.SQL)
	return s
}

func (s *session) close() {
	defer s.claimed.Add(int64(-s.claim))
	if s.Conn == nil {
		return
	}
	lib.Xsqlite3_free(s.TLS, s.scratch)
	_ = s.Close() // nothing was written
	editSessions(func(all []*session) []*session {
		return slices.DeleteFunc(all, func(other *session) bool { return other == s })
	})
}

// stopped returns the reason why the statement must not go on, if there is one.
func (s *session) stopped() error {
	if s.cause == nil && s.ctx.Err() != nil {
		s.cause = context.Cause(s.ctx)
	}
	return s.cause
}

// check keeps a callback's error, and returns the code for SQLite.
func (s *session) check(err error) int32 {
	if s.stopped() == nil {
		s.cause = err
	}
	if s.cause != nil {
		return lib.SQLITE_ERROR
	}
	return lib.SQLITE_OK
}

func (s *session) run() (*Answer, error) {
	switch {
	case len(s.SQL) > MaxStatement:
		return nil, errorf(OverLimit, "the statement is over the length limit of %s: pass long lists as a parameter, and read them with json_each(?)", size(MaxStatement))
	case strings.Contains(s.SQL, "\x00"):
		return nil, errorf(Invalid, "the statement holds a NUL character: pass such text as a parameter")
	}
	if err := s.open(); err != nil {
		return nil, err
	}
	statement, rest, err := s.prepare(s.SQL)
	defer lib.Xsqlite3_finalize(s.TLS, statement)
	if err == nil {
		err = s.admit(statement, rest)
	}
	if err != nil {
		return nil, err
	}
	s.warnOfAssumed()
	// Errors and the names of columns quote the statement as it was written.
	answer := &Answer{}
	for i := range lib.Xsqlite3_column_count(s.TLS, statement) {
		answer.Columns = append(answer.Columns, libc.GoString(lib.Xsqlite3_column_name(s.TLS, statement, i)))
	}
	if sql := keepFractions(s.SQL); sql != s.SQL {
		s.warnOfRoundingDown()
		if statement, _, err = s.prepare(sql); err != nil {
			return nil, err
		}
		defer lib.Xsqlite3_finalize(s.TLS, statement)
	}
	if err := s.bind(statement); err != nil {
		return nil, err
	}
	return s.collect(statement, answer)
}

// prepare compiles the first statement of sql. That is 0 if there are only comments.
func (s *session) prepare(sql string) (statement uintptr, rest string, err error) {
	if statement, rest, err = s.Prepare(sql, 0); err != nil {
		err = s.failure()
	}
	return statement, rest, err
}

func (s *session) bind(statement uintptr) error {
	if want := int(lib.Xsqlite3_bind_parameter_count(s.TLS, statement)); want != len(s.Params) {
		return errorf(Invalid, "the statement has %d placeholders, and params has %d values: give one for each", want, len(s.Params))
	}
	for i, param := range s.Params {
		c, err := s.toCell(param, "params")
		if err != nil {
			return err
		}
		code, number := int32(lib.SQLITE_OK), int32(i+1)
		switch c.kind {
		case lib.SQLITE_INTEGER:
			code = lib.Xsqlite3_bind_int64(s.TLS, statement, number, c.integer)
		case lib.SQLITE_FLOAT:
			code = lib.Xsqlite3_bind_double(s.TLS, statement, number, c.real)
		case lib.SQLITE_TEXT:
			code = lib.Xsqlite3_bind_text(s.TLS, statement, number, s.lend(c.text), int32(len(c.text)), sqlite.Transient)
		}
		if code != lib.SQLITE_OK {
			return s.failure()
		}
	}
	return nil
}

// cellOverhead is what a value of the answer takes beside its text.
const cellOverhead = 24

// collect runs a statement to its end, and adds its rows to answer.
func (s *session) collect(statement uintptr, answer *Answer) (*Answer, error) {
	for bytes := 0; ; {
		switch code := lib.Xsqlite3_step(s.TLS, statement); {
		case code == lib.SQLITE_DONE:
			answer.Warnings, answer.Bytes = s.reals.warnings, bytes
			return answer, nil
		case code != lib.SQLITE_ROW:
			return nil, s.failure()
		case len(answer.Rows) == s.limits.Rows:
			return nil, errorf(OverLimit, "the answer is over the limit of %d rows: add a LIMIT or aggregate, and use /stores/STORE/rows to stream a whole store", s.limits.Rows)
		}
		row := make([]value.Value, len(answer.Columns))
		for i := range row {
			var err error
			if row[i], err = s.fromCell(s.read(lib.Xsqlite3_column_value(s.TLS, statement, int32(i)))); err != nil {
				return nil, err
			}
			bytes += cellOverhead + row[i].Size()
			if bytes > s.limits.Answer {
				return nil, errorf(OverLimit, "the answer is over the size limit of %s: add a LIMIT or select fewer columns, and use /stores/STORE/rows to stream a whole store", size(s.limits.Answer))
			}
		}
		answer.Rows = append(answer.Rows, row)
	}
}
