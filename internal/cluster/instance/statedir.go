package instance

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// stateDir is a pipeline's folder, with one folder inside for each partition.
type stateDir struct {
	path string
	lock *flock.Flock
}

func lockStateDir(root, pipeline string) (*stateDir, error) {
	path := filepath.Join(root, pipeline)
	d := &stateDir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	var locked bool
	err := os.MkdirAll(path, 0o700)
	if err == nil {
		locked, err = d.lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the state directory %s: %w; name a writable one with --state-dir", root, err)
	}
	if !locked {
		return nil, fmt.Errorf("the state directory %s is in use by another instance of %q; give each instance its own --state-dir", root, pipeline)
	}
	return d, nil
}

func (d *stateDir) unlock() {
	_ = d.lock.Unlock() // closing the file ends the lock in any case
}

func (d *stateDir) of(partition int32) string {
	return filepath.Join(d.path, strconv.Itoa(int(partition)))
}

func (d *stateDir) holds(partition int32) bool {
	entries, _ := os.ReadDir(d.of(partition)) // what can't be read is of no use
	return len(entries) > 0
}
