package watch

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// A position is URL-safe Base64 of a version, each lane's number and offset,
// and a checksum. That also covers the changelog's id, the plan, the store and
// the filter, so a position fits only a watch that would have sent the same rows.
const (
	positionVersion = 1
	sumSize         = 8
)

func (w *watcher) scope() string {
	scope := fmt.Sprintf("%q %q %q", w.feed.topicID, w.feed.plan.Fingerprint(), w.store.Name)
	if w.store.ID != w.store.Name {
		scope += fmt.Sprintf(" %q", w.store.ID)
	}
	for _, l := range w.lanes {
		scope += fmt.Sprintf(" %d %q %q", l.partition, l.Keys, w.filter.Prefix)
	}
	return scope
}

func (w *watcher) sum(b []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(w.seed)
	_, _ = d.Write(b) // It never fails.
	return d.Sum64()
}

func (w *watcher) position() string {
	b := []byte{positionVersion}
	for _, l := range w.lanes {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(l.number)), uint64(l.next))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(b, w.sum(b)))
}

// seek moves the lanes to a position, and reports whether it is one of this watch.
func (w *watcher) seek(position string) bool {
	b, err := base64.RawURLEncoding.DecodeString(position)
	end := len(b) - sumSize
	if err != nil || end < 1 || b[0] != positionVersion || binary.BigEndian.Uint64(b[end:]) != w.sum(b[:end]) {
		return false
	}
	b = b[1:end]
	for _, l := range w.lanes {
		for _, field := range []*int64{&l.number, &l.next} {
			n, size := binary.Uvarint(b)
			if size <= 0 || n >= 1<<62 {
				return false
			}
			*field, b = int64(n), b[size:]
		}
	}
	return len(b) == 0
}
