package sqlite

import (
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// This file gives each connection a page cache of its own, as SQLite's default build does.
//
// The library is compiled to pool them all behind one lock. A full cache then takes
// its next page from any other, and one that is not full can never take it back. So
// a store's writer ends up with every page, and its readers fetch even the root of a
// table from the file for each lookup. No setting turns that off, only this variable.

//go:linkname pageCaches modernc.org/sqlite/lib._pcache1_g
var pageCaches lib.TPCacheGlobal

// startPooled is the library's own start of its page caches, which resets pageCaches.
var startPooled func(*libc.TLS, uintptr) int32

func startSeparate(tls *libc.TLS, arg uintptr) int32 {
	code := startPooled(tls, arg)
	pageCaches.FseparateCache = 1
	return code
}

// SQLite is not started here, so a program that embeds edge can still configure it.
// If one has started it already, the caches stay pooled, which is only slower.
func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	const size = int(unsafe.Sizeof(lib.Tsqlite3_pcache_methods2{}))
	p := tls.Alloc(size)
	defer tls.Free(size)
	args := libc.NewVaList(p)
	defer libc.Xfree(tls, args)
	if lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_GETPCACHE2, args) == lib.SQLITE_OK {
		methods := At[lib.Tsqlite3_pcache_methods2](p)
		startPooled, methods.FxInit = Function[func(*libc.TLS, uintptr) int32](methods.FxInit), Callback(startSeparate)
		lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_PCACHE2, args)
	}
}
