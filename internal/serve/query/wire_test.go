package query

import (
	"reflect"
	"testing"
	"time"

	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/state"
)

var (
	sampleRead = read{
		partition: 3, store: "s", keys: []string{"", "\xff"}, limit: 7, states: true,
		span: store.Filter{From: state.ID{Window: -1, Key: "a"}, To: state.ID{Window: 2}, ToKey: new(""), Prefix: "p"},
	}
	samplePage = page{age: time.Millisecond, count: 2, Cut: Cut{Least: 1, Most: 2, Mark: state.Mark{TopicID: "t", Next: 3}},
		rows: []state.Row{{ID: state.ID{Window: 3, Key: "\xff"}, Time: 4, Value: "{}", State: "\x00"}}}
)

// Instances of different releases talk to each other, so these bytes change only with PeerPath.
func TestWireFormat(t *testing.T) {
	const (
		readBytes = "\x06\x02s\x04\x00\x02\xff\x01\x02a\x04\x00\x00\x02\x00\x02p\x0e\x00\x02"
		pageBytes = "\x02\x04\x02\x04\x02t\x06\x02\x06\x02\xff\x08\x04{}\x02\x00"
	)
	if r, p := string(sampleRead.encode()), string(samplePage.encode()); r != readBytes || p != pageBytes {
		t.Errorf("encoded %q and %q", r, p)
	}
	if got, err := decodeRead([]byte(readBytes), 4); err != nil || !reflect.DeepEqual(got, sampleRead) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	if got, err := decodePage([]byte(pageBytes)); err != nil || !reflect.DeepEqual(got, samplePage) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	if _, err := decodeRead([]byte(readBytes), 3); err == nil {
		t.Error("accepted partition 3 of 3")
	}
	for i := range len(pageBytes) {
		if _, err := decodePage([]byte(pageBytes[:i])); err == nil {
			t.Errorf("accepted the first %d bytes of a page", i)
		}
	}
}

func FuzzWire(f *testing.F) {
	f.Add(sampleRead.encode())
	f.Add(samplePage.encode())
	f.Fuzz(func(t *testing.T, message []byte) {
		if r, err := decodeRead(message, 4); err == nil {
			if again, err := decodeRead(r.encode(), 4); err != nil || !reflect.DeepEqual(r, again) {
				t.Errorf("%+v came back as %+v, %v", r, again, err)
			}
		}
		if p, err := decodePage(message); err == nil {
			if again, err := decodePage(p.encode()); err != nil || !reflect.DeepEqual(p.rows, again.rows) {
				t.Errorf("%+v came back as %+v, %v", p, again, err)
			}
		}
	})
}
