package snapshot

import (
	"context"
	"strings"
)

// damageMark, after a chunk's key, names a note that the chunk fails its checksum.
const damageMark = ".damaged"

// ReportDamage leaves a note beside each chunk that r has found damaged. Snapshots
// share chunks, so without it the next ones would be damaged too, until their
// writer happens to read that chunk back.
func (r *Repository) ReportDamage(ctx context.Context) (err error) {
	r.damaged.Range(func(key, _ any) bool {
		err = r.bucket.put(ctx, key.(string)+damageMark, []byte("{}"))
		return err == nil
	})
	return err
}

// heedReports takes in the notes among the listed objects under a prefix.
func (r *Repository) heedReports(prefix string, listed map[string]bool) {
	for name := range listed {
		if chunk, reported := strings.CutSuffix(name, damageMark); reported {
			r.damaged.Store(prefix+chunk, true)
		}
	}
}

func (r *Repository) knownDamaged(key string) bool {
	_, damaged := r.damaged.Load(key)
	return damaged
}
