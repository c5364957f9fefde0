package client

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// A stream that is cut anywhere gives the first of the whole stream's events.
func FuzzEvents(f *testing.F) {
	f.Add("event: reset\n\n: beat\r\n\r\nevent: put\nid: p1\ndata: {\"key\":\"a\",\"value\":{\"n\":1}}\n\n"+
		"event: delete\nid: p2\ndata: {\"key\":\"a\",\"window_start\":\"2026-01-01T00:00:00.000Z\"}\n\n", uint(90))
	read := func(body string) (events []string) {
		var rows rowDecoder[map[string]any]
		stream := eventReader{dispatch: func(kind Kind, data []byte, position string) (err error) {
			var row Row[map[string]any]
			if kind == Put || kind == Delete {
				row, err = rows.decode("s", kind, data)
			}
			events = append(events, string(kind)+" "+position+" "+row.Key)
			return err
		}}
		_ = stream.read(&http.Response{Body: io.NopCloser(strings.NewReader(body))}) // A garbled event ends it.
		return events
	}
	f.Fuzz(func(t *testing.T, body string, cut uint) {
		whole, part := read(body), read(body[:cut%uint(len(body)+1)])
		if len(part) > len(whole) || !slices.Equal(part, whole[:len(part)]) {
			t.Fatalf("the whole gives %q, and a part %q", whole, part)
		}
	})
}
