package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/internal/serve/httpserver"
)

// logFlags are shared by the commands that keep running.
type logFlags struct {
	LogLevel  *slog.Level `placeholder:"LEVEL" help:"debug, info, warn or error. Default: info, and warn for dev."`
	LogFormat string      `enum:"text,json" default:"text" help:"text or json."`
}

func (f logFlags) logger(w io.Writer, defaultLevel slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: *cmp.Or(f.LogLevel, &defaultLevel)}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// checkExposure refuses to serve other machines by accident.
func checkExposure(flag string, listen httpserver.Address, noAuth bool) error {
	if listen.Loopback() || noAuth {
		return nil
	}
	return fmt.Errorf("%s %s lets anyone who can reach this machine read all the data; add --no-auth if the network is trusted, or listen on 127.0.0.1", flag, listen)
}

// byteSize is a flag such as 512MiB or 2GB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt {
		return fmt.Errorf("expected a size such as 512MiB or 2GB, not %q", text)
	}
	*s = byteSize(n)
	return nil
}

// tuneRuntime fits the Go runtime to a budget for the whole process, unless the
// environment has its own settings.
func tuneRuntime(budget byteSize) {
	// SQLite's caches lie outside Go's heap.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(budget) / 4 * 3)
	}
	// Most of the heap is rows and buffers that hold no pointers, so collecting
	// often costs only a few percent. The smaller the budget, the more that is worth.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(min(max(budget/(8<<20), 25), 100)))
	}
	// Partitions keep to as many threads as there are cores, which leaves these
	// for queries and commits.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	}
}
