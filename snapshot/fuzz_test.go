package snapshot

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// A manifest with a sound checksum is refused as damaged, or its chunks cover its file.
func FuzzManifest(f *testing.F) {
	f.Add(`{"changelog_id":"a","offset":7,"size":1048577,"term":1,"writer":"0f","chunks":["ab","cd"]}`)
	f.Add(`{"size":9223372036854775807,"writer":"../x"}`)
	f.Fuzz(func(t *testing.T, text string) {
		e := envelope{Version: formatVersion, Manifest: json.RawMessage(text)}
		m, err := decode([]byte(`{"version":1,"sha256":"` + e.checksum() + `","manifest":` + text + `}`))
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		var covered int64
		for i, chunk := range m.Chunks {
			offset, length := m.span(i)
			if offset != covered || length <= 0 || strings.Contains(m.chunkPrefix()+chunk, ".") {
				t.Fatalf("chunk %q has %d bytes at %d", m.chunkPrefix()+chunk, length, offset)
			}
			covered += int64(length)
		}
		if covered != m.Size {
			t.Fatalf("the chunks cover %d bytes of %d", covered, m.Size)
		}
	})
}
