package sqlquery

// The callbacks of SQLite's virtual table interface.

import (
	"strconv"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
)

const moduleName = "store"

// cTable and cCursor extend SQLite's structs by their place in the session.
type (
	cTable struct {
		lib.Tsqlite3_vtab
		number int32
	}
	cCursor struct {
		lib.Tsqlite3_vtab_cursor
		handle int32
	}
)

func (s *session) addModule() bool {
	module := sqlite.Allocate[lib.Tsqlite3_module](s.TLS)
	if module == 0 {
		return false
	}
	*sqlite.At[lib.Tsqlite3_module](module) = lib.Tsqlite3_module{
		FiVersion: 1,
		// Were these two the same, the module would be a table by its own name too.
		FxCreate:     sqlite.Callback(onCreate),
		FxConnect:    sqlite.Callback(onConnect),
		FxBestIndex:  sqlite.Callback(onBestIndex),
		FxDisconnect: sqlite.Callback(onDisconnect),
		FxDestroy:    sqlite.Callback(onDisconnect),
		FxOpen:       sqlite.Callback(onOpen),
		FxClose:      sqlite.Callback(onClose),
		FxFilter:     sqlite.Callback(onFilter),
		FxNext:       sqlite.Callback(onNext),
		FxEof:        sqlite.Callback(onEOF),
		FxColumn:     sqlite.Callback(onColumn),
	}
	return lib.Xsqlite3_create_module_v2(s.TLS, s.DB, s.lend(moduleName), module, module, sqlite.Callback(lib.Xsqlite3_free)) == lib.SQLITE_OK
}

func onCreate(tls *libc.TLS, db, aux uintptr, argc int32, argv, out, message uintptr) int32 {
	return onConnect(tls, db, aux, argc, argv, out, message)
}

func onConnect(tls *libc.TLS, db, _ uintptr, argc int32, argv, out, _ uintptr) int32 {
	s := sessionOf(tls)
	number, err := strconv.Atoi(libc.GoString(sqlite.Array[uintptr](argv, argc)[argc-1]))
	if err != nil {
		return s.check(err)
	}
	declaration := s.lend(s.declared[number].declaration())
	if declaration == 0 {
		return lib.SQLITE_NOMEM
	}
	if code := lib.Xsqlite3_declare_vtab(tls, db, declaration); code != lib.SQLITE_OK {
		return code
	}
	dropAffinity(db, s.declared[number])
	p := sqlite.Allocate[cTable](tls)
	if p == 0 {
		return lib.SQLITE_NOMEM
	}
	sqlite.At[cTable](p).number, *sqlite.At[uintptr](out) = int32(number), p
	return lib.SQLITE_OK
}

// dropAffinity makes the fields of the table being declared compare as
// expressions do. As columns of no type, the number 7 in one would never equal
// the key "7", and such a join would be empty. SQL has no way to declare this,
// and a view of +field would hide the field's conditions from the planner.
func dropAffinity(db uintptr, t *table) {
	declared := sqlite.At[lib.TTable](sqlite.At[lib.TVtabCtx](sqlite.At[lib.Tsqlite3](db).FpVtabCtx).FpTab)
	columns := sqlite.Array[lib.TColumn](declared.FaCol, int32(declared.FnCol))
	for _, i := range t.slots {
		columns[i].Faffinity = lib.SQLITE_AFF_NONE
	}
}

func onDisconnect(tls *libc.TLS, table uintptr) int32 {
	lib.Xsqlite3_free(tls, table)
	return lib.SQLITE_OK
}

func onBestIndex(tls *libc.TLS, table, info uintptr) int32 {
	s := sessionOf(tls)
	s.offer(s.declared[sqlite.At[cTable](table).number], info)
	return s.check(nil)
}

func onOpen(tls *libc.TLS, table, out uintptr) int32 {
	s, p := sessionOf(tls), sqlite.Allocate[cCursor](tls)
	if p == 0 {
		return lib.SQLITE_NOMEM
	}
	sqlite.At[cCursor](p).handle = s.cursors.add(newCursor(s, s.declared[sqlite.At[cTable](table).number]))
	*sqlite.At[uintptr](out) = p
	return lib.SQLITE_OK
}

func cursorAt(tls *libc.TLS, p uintptr) *cursor {
	return sessionOf(tls).cursors.get(sqlite.At[cCursor](p).handle)
}

func onClose(tls *libc.TLS, p uintptr) int32 {
	c := cursorAt(tls, p)
	c.release()
	c.session.cursors.remove(sqlite.At[cCursor](p).handle)
	lib.Xsqlite3_free(tls, p)
	return lib.SQLITE_OK
}

func onFilter(tls *libc.TLS, p uintptr, number int32, _ uintptr, argc int32, argv uintptr) int32 {
	c := cursorAt(tls, p)
	return c.session.check(c.seek(c.session.accesses[number], sqlite.Array[uintptr](argv, argc)))
}

func onNext(tls *libc.TLS, p uintptr) int32 {
	c := cursorAt(tls, p)
	return c.session.check(c.advance())
}

func onEOF(tls *libc.TLS, p uintptr) int32 { return libc.Bool32(!cursorAt(tls, p).valid) }

func onColumn(tls *libc.TLS, p, context uintptr, column int32) int32 {
	c := cursorAt(tls, p)
	v, err := c.cell(int(column))
	c.session.result(context, v)
	return c.session.check(err)
}
