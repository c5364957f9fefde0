package api

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A cursor is URL-safe Base64 of a version, a row's window and key, and a
// checksum that includes the store's name. Without that, one that was cut
// short or mixed up would name another row, and rows would be skipped unseen.
//
// Where a store's identity is not its name, as after a rebuild, the second version
// has a hash of that identity before the window.
const cursorVersion, cursorVersionWithID = 1, 2

func cursorHead(store *plan.Node) []byte {
	if store.ID == store.Name {
		return []byte{cursorVersion}
	}
	return binary.BigEndian.AppendUint32([]byte{cursorVersionWithID}, crc32.ChecksumIEEE([]byte(store.ID)))
}

func appendCursor(dst []byte, store *plan.Node, id state.ID) []byte {
	b := append(binary.AppendVarint(cursorHead(store), id.Window), id.Key...)
	return base64.RawURLEncoding.AppendEncode(dst, binary.BigEndian.AppendUint32(b, cursorSum(store.Name, b)))
}

func cursorSum(store string, b []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(store)), crc32.IEEETable, b)
}

func parseCursor(text string, store *plan.Node) (*state.ID, error) {
	b, err := base64.RawURLEncoding.DecodeString(text)
	if end := len(b) - crc32.Size; err == nil && end > 1 && binary.BigEndian.Uint32(b[end:]) == cursorSum(store.Name, b[:end]) {
		place, current := bytes.CutPrefix(b[:end], cursorHead(store))
		if b[0] != cursorVersion && b[0] != cursorVersionWithID {
			return nil, badRequest("after comes from another version of edge: start again without it")
		} else if !current {
			return nil, coded("cursor_expired", http.StatusGone, "%s has been rebuilt since that page, and its new rows don't continue the old ones: start again without after", store.Name)
		}
		if window, n := binary.Varint(place); n > 0 {
			return &state.ID{Window: window, Key: string(place[n:])}, nil
		}
	}
	return nil, badRequest("after is not a cursor of %s: pass the previous answer's next unchanged, and stop when that is null", store.Name)
}
