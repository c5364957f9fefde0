package wire

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"testing"
)

func TestNumbersRoundTripAndSort(t *testing.T) {
	numbers := []int64{math.MinInt64, -300, -1, 0, 1, 64, 1 << 40, math.MaxInt64}
	for _, a := range numbers {
		r := NewReader(string(AppendSortable(AppendInt(nil, a), a)))
		if x, y := r.Int(), r.Sortable(); x != a || y != a || r.Err() != nil || r.More() {
			t.Errorf("%d came back as %d and %d (%v)", a, x, y, r.Err())
		}
		for _, b := range numbers {
			if bytes.Compare(AppendSortable(nil, a), AppendSortable(nil, b)) != cmp.Compare(a, b) {
				t.Errorf("%d and %d sort wrongly", a, b)
			}
		}
	}
}

func TestACutOrNewerFrameIsRefused(t *testing.T) {
	data := Frame{Sender: 3, Edge: "a.b", Messages: "xyz", Progress: "p", Packed: true}.Encode()
	for n := range data {
		if _, err := DecodeFrame(data[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
	data[0]++
	if _, err := DecodeFrame(data); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer frame gave %v", err)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(Frame{Sender: 3, Edge: "a.b", Messages: "xyz", Progress: "p"}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := DecodeFrame(data)
		if err != nil {
			return
		}
		if again, err := DecodeFrame(frame.Encode()); err != nil || again != frame {
			t.Fatalf("%+v came back as %+v (%v)", frame, again, err)
		}
	})
}
