package restore

import (
	"os"

	"github.com/edge/edge/state"
)

// unscrubbed, after a file's path, names a note that erased rows may still be
// among its bytes. The note outlasts a crash.
const unscrubbed = ".unscrubbed"

// noteErasure must come before c reaches the file.
func (f *File) noteErasure(c *state.Checkpoint) error {
	if c.Erasures == 0 || c.Erasures == f.Store.Checkpoint().Erasures || f.unscrubbed.Swap(true) {
		return nil
	}
	return os.WriteFile(f.path+unscrubbed, nil, 0o600)
}

// Scrub removes the bytes of erased rows from the file, if there may be any. A
// file that is still being restored keeps them until a later call. No Apply may be under way.
func (d *Disk) Scrub() error {
	f := d.file
	if !f.unscrubbed.Load() || !f.whole || f.Arriving() {
		return nil
	}
	if err := f.wrote(f.Store.Scrub()); err != nil {
		return err
	}
	f.unscrubbed.Store(false)
	return d.remove(unscrubbed)
}
