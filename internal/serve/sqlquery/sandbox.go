package sqlquery

import (
	"fmt"
	"slices"
	"strings"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
)

const (
	// progressSteps is how many of SQLite's instructions run between looks at the clock.
	progressSteps = 1000
	// maxPattern bounds LIKE and GLOB, which take the product of two lengths and can't be stopped.
	maxPattern = 256
)

// open makes the statement's database, and then locks it.
func (s *session) open() (err error) {
	if s.Conn, err = sqlite.Open(":memory:", true); err != nil {
		return fmt.Errorf("opening SQLite: %w", err)
	}
	// Only now, so that SQLite's first start is not this statement's to pay for or to stop.
	editSessions(func(all []*session) []*session { return append(all, s) })

	lib.Xsqlite3_drop_modules(s.TLS, s.DB, 0)
	if !s.addFunctions() || !s.addModule() {
		return s.failure()
	}
	schema := "PRAGMA temp_store=MEMORY;"
	for i, t := range s.declared {
		schema += t.create(i)
	}
	if err := s.Exec(schema); err != nil {
		return s.failure()
	}

	// By default SQLite takes a misspelt "name" for the text 'name'.
	const argumentsSize = 16
	arguments := s.TLS.Alloc(argumentsSize)
	defer s.TLS.Free(argumentsSize)
	lib.Xsqlite3_db_config(s.TLS, s.DB, lib.SQLITE_DBCONFIG_DQS_DML, libc.VaList(arguments, int32(0), uintptr(0)))

	lib.Xsqlite3_limit(s.TLS, s.DB, lib.SQLITE_LIMIT_LENGTH, int32(s.limits.Value))
	lib.Xsqlite3_limit(s.TLS, s.DB, lib.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, maxPattern)
	lib.Xsqlite3_limit(s.TLS, s.DB, lib.SQLITE_LIMIT_ATTACHED, 0)
	lib.Xsqlite3_limit(s.TLS, s.DB, lib.SQLITE_LIMIT_WORKER_THREADS, 0)
	lib.Xsqlite3_progress_handler(s.TLS, s.DB, progressSteps, sqlite.Callback(onProgress), 0)
	lib.Xsqlite3_set_authorizer(s.TLS, s.DB, sqlite.Callback(authorize), 0)
	return nil
}

func onProgress(tls *libc.TLS, _ uintptr) int32 { return sessionOf(tls).check(nil) }

// deniedFunctions reach outside the statement.
var deniedFunctions = []string{"load_extension", "sqlite_log", "fts5", "rtreecheck"}

// authorize is asked about each thing that a statement would do, while it is compiled.
func authorize(tls *libc.TLS, _ uintptr, action int32, first, second, _, _ uintptr) int32 {
	s, err := sessionOf(tls), errNotSelect
	switch action {
	case lib.SQLITE_SELECT, lib.SQLITE_RECURSIVE:
		return lib.SQLITE_OK
	case lib.SQLITE_FUNCTION:
		name := strings.ToLower(libc.GoString(second))
		if !slices.Contains(deniedFunctions, name) {
			return lib.SQLITE_OK
		}
		err = errorf(Invalid, "%s is not allowed: SQL here reads stores and nothing else", name)
	case lib.SQLITE_READ:
		// All other tables are the stores that were declared, json_each and its kin, or the statement's own.
		name := strings.ToLower(libc.GoString(first))
		isStore := slices.ContainsFunc(s.declared, func(t *table) bool { return strings.EqualFold(t.name, name) })
		if isStore || !strings.HasPrefix(name, "sqlite_") && !strings.HasPrefix(name, "pragma_") {
			return lib.SQLITE_OK
		}
		err = errorf(Invalid, "%s is not allowed: SQL here reads stores and nothing else, and GET /stores lists them with their fields", name)
	}
	s.check(err)
	return lib.SQLITE_DENY
}

// admit refuses what the authorizer is not asked about, such as VACUUM INTO.
// rest is the text after the statement.
func (s *session) admit(statement uintptr, rest string) error {
	const bytecode = 1 // EXPLAIN without QUERY PLAN, which shows addresses
	switch {
	case statement == 0:
		return errorf(Invalid, "there is no statement: send one, such as SELECT * FROM STORE LIMIT 10")
	case lib.Xsqlite3_stmt_readonly(s.TLS, statement) == 0 || lib.Xsqlite3_column_count(s.TLS, statement) == 0:
		return errNotSelect
	case lib.Xsqlite3_stmt_isexplain(s.TLS, statement) == bytecode:
		return errorf(Invalid, "EXPLAIN is not allowed: use EXPLAIN QUERY PLAN")
	case s.stopped() != nil:
		return s.cause
	}
	second, _, err := s.prepare(rest)
	lib.Xsqlite3_finalize(s.TLS, second)
	if second != 0 || err != nil {
		s.cause = errorf(Invalid, "there is more than one statement: send each in a request of its own, or combine them with WITH or UNION ALL")
	}
	return s.cause
}
