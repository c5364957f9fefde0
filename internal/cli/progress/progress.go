// Package progress shows a bar for work that takes a while, on terminals only.
package progress

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Bytes returns a bar for total bytes, or a spinner if total is -1. It erases
// itself when it is full or closed.
func Bytes(w io.Writer, what string, total int64) *progressbar.ProgressBar {
	return bar(w, what, total, progressbar.OptionShowBytes(true))
}

// Rows is [Bytes] for a number of rows.
func Rows(w io.Writer, what string, total int64) *progressbar.ProgressBar {
	return bar(w, what, total, progressbar.OptionShowCount())
}

// Follow shows a fraction from 0 to 1 until the work is over. Work that takes
// under half a second shows nothing.
func Follow(ctx context.Context, w io.Writer, what string, fraction func() float64, over func() bool) {
	if !IsTerminal(w) {
		return
	}
	b := bar(w, what, 100, progressbar.OptionSetPredictTime(false))
	defer b.Clear() //nolint:errcheck // A bar is a courtesy.
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if over() {
			return
		}
		if f := fraction(); f < 1 {
			_ = b.Set(int(100 * f))
		}
	}
}

func bar(w io.Writer, what string, total int64, option progressbar.Option) *progressbar.ProgressBar {
	if !IsTerminal(w) || total == 0 {
		return progressbar.DefaultSilent(-1)
	}
	return progressbar.NewOptions64(total, option,
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
