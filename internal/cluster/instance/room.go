package instance

import (
	"time"

	"github.com/edge/edge/internal/cluster/restore"
)

// fullFor is how long an instance turns down a partition that didn't fit on its
// disk. Trying again is safe: a partition moves only once its new copy is warm.
const fullFor = 10 * time.Minute

// noteFailure asks the group to move a partition whose disk is full.
func (i *Instance) noteFailure(s *slot, err error) {
	if !restore.DiskFailed(err) {
		return
	}
	var known bool
	i.update(func() {
		known, s.full = s.full, true
	})
	if known {
		return
	}
	i.config.Log.Warn("the disk has no room for a partition, which moves if another instance has; free some space under --state-dir", "partition", s.number, "error", err)
	i.member.Rejoin()
	go func() {
		select {
		case <-time.After(fullFor):
			i.update(func() { s.full = false })
			i.member.Rejoin()
		case <-i.life.Done():
		}
	}()
}
