package watch

import (
	"encoding/base64"
	"encoding/binary"
	"testing"
)

// A position with a sound checksum is refused, or comes back the same.
func FuzzPosition(f *testing.F) {
	f.Add([]byte{positionVersion, 1, 2, 0x80, 1, 4})
	f.Fuzz(func(t *testing.T, body []byte) {
		w, again := &watcher{lanes: []*lane{{}, {}}}, &watcher{lanes: []*lane{{}, {}}}
		w.seek(string(body))
		if !w.seek(base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(body, w.sum(body)))) {
			return
		}
		if !again.seek(w.position()) || again.position() != w.position() || w.lanes[0].next < 0 || w.lanes[1].number < 0 {
			t.Fatalf("%s comes back as %s", w.position(), again.position())
		}
	})
}
