// Package reload keeps a value in step with the files that it is read from, so
// that certificates and tokens can be rotated without a restart.
package reload

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// interval is how long a change to a file may go unseen.
const interval = time.Second

// Value is what some files hold. It is safe for concurrent use, and has no
// goroutine: the files are read again when it is asked for.
type Value[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	log   *slog.Logger

	current atomic.Pointer[T]
	due     atomic.Pointer[time.Time]

	mu sync.Mutex // held while the files are read
	// Contents are compared, since a swapped symbolic link or a quick rewrite may keep size and time.
	contents  [][]byte
	complaint string
}

// New reads the files, and gives parse their contents in order. An empty path has none.
func New[T any](log *slog.Logger, parse func(contents [][]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse, log: log}
	v.due.Store(new(time.Now().Add(interval)))
	if _, err := v.read(); err != nil {
		return nil, err
	}
	return v, nil
}

// Get returns the latest value that was sound.
func (v *Value[T]) Get() T {
	if time.Until(*v.due.Load()) <= 0 && v.mu.TryLock() {
		v.due.Store(new(time.Now().Add(interval)))
		v.refresh()
		v.mu.Unlock()
	}
	return *v.current.Load()
}

func (v *Value[T]) refresh() {
	changed, err := v.read()
	switch {
	case err == nil:
		v.complaint = ""
		if changed {
			v.log.Info("read changed files", "files", v.paths)
		}
	case err.Error() != v.complaint:
		v.complaint = err.Error()
		v.log.Warn("a file has changed and can't be used, so what it held before stays in force", "error", err)
	}
}

func (v *Value[T]) read() (changed bool, err error) {
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		if path == "" {
			continue
		}
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if v.current.Load() != nil && slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return false, nil
	}
	value, err := v.parse(contents)
	if err != nil {
		return false, err
	}
	v.contents = contents
	v.current.Store(&value)
	return true, nil
}
