package sqlquery

// SQLite's own heap limit is for the whole process, and would fail the stores'
// writers along with a greedy statement. So its allocator is wrapped in a meter
// that charges each session for its own calls, and passes all others through.

import (
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
)

var (
	unmetered lib.Tsqlite3_mem_methods
	// errNoMeter is set if the meter came too late. SQLite takes one only before its first use.
	errNoMeter error
)

func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	const argumentsSize = 16
	const total = argumentsSize + int(unsafe.Sizeof(unmetered))
	arguments := tls.Alloc(total)
	defer tls.Free(total)
	methods := sqlite.At[lib.Tsqlite3_mem_methods](arguments + argumentsSize)
	configure := func(option int32) bool {
		return lib.Xsqlite3_config(tls, option, libc.VaList(arguments, arguments+argumentsSize)) == lib.SQLITE_OK
	}
	if configure(lib.SQLITE_CONFIG_GETMALLOC) {
		unmetered = *methods
		methods.FxMalloc, methods.FxRealloc, methods.FxFree = sqlite.Callback(meterMalloc), sqlite.Callback(meterRealloc), sqlite.Callback(meterFree)
		if configure(lib.SQLITE_CONFIG_MALLOC) {
			return
		}
	}
	errNoMeter = fmt.Errorf("%w: SQL's memory can't be bounded, since this program used SQLite while its packages were being initialised: open that database from main", errors.ErrUnsupported)
}

func meterMalloc(tls *libc.TLS, n int32) uintptr {
	if s := sessionOf(tls); s != nil && !s.charge(footprint(n)) {
		return 0
	}
	return sqlite.Function[func(*libc.TLS, int32) uintptr](unmetered.FxMalloc)(tls, n)
}

func meterRealloc(tls *libc.TLS, p uintptr, n int32) uintptr {
	if s := sessionOf(tls); s != nil && !s.charge(footprint(n)-footprintAt(tls, p)) {
		return 0
	}
	return sqlite.Function[func(*libc.TLS, uintptr, int32) uintptr](unmetered.FxRealloc)(tls, p, n)
}

func meterFree(tls *libc.TLS, p uintptr) {
	if s := sessionOf(tls); s != nil {
		s.memory -= footprintAt(tls, p)
	}
	sqlite.Function[func(*libc.TLS, uintptr)](unmetered.FxFree)(tls, p)
}

// footprint is what n bytes take with their header. The allocator rounds small blocks up to a power of two.
func footprint(n int32) int {
	if n > 32<<10 {
		return int(n)
	}
	return 1 << bits.Len32(uint32(n)+7)
}

func footprintAt(tls *libc.TLS, p uintptr) int {
	return footprint(sqlite.Function[func(*libc.TLS, uintptr) int32](unmetered.FxSize)(tls, p))
}

// claimStep spares most allocations a look at what the other statements have.
const claimStep = 1 << 20

// charge counts bytes against the memory limit, and reports whether the
// statement may have them. One that has been stopped gets none, which also ends
// long stretches of work that have no loop for the progress handler to see.
func (s *session) charge(bytes int) bool {
	if s.memory+bytes > s.limits.Memory && s.cause == nil {
		s.cause = errorf(OverLimit, "the statement needs more than the memory limit of %s to sort, group or join: narrow it by key or window_start, select fewer columns, or give ORDER BY a LIMIT", size(s.limits.Memory))
	}
	if s.memory+bytes > s.claim && s.cause == nil {
		more := min(s.memory+bytes+claimStep, s.limits.Memory) - s.claim
		s.claim += more
		if s.claimed.Add(int64(more)) > int64(s.limits.Shared+s.limits.Concurrent*claimStep) {
			s.cause = errorf(Busy, "this and other statements need more than the %s that SQL has on this instance: try again, or ask another instance", size(s.limits.Shared))
		}
	}
	if s.stopped() != nil {
		return false
	}
	s.memory += bytes
	return true
}
