package window

import (
	"testing"

	"github.com/edge/edge/internal/lang/eventtime"
)

// A window that is accepted has a slice around any time.
func FuzzNew(f *testing.F) {
	f.Add("1mo", "", true, int64(1743296400000))
	f.Add("2w", "1d", true, int64(-1))
	f.Add("1h30m", "15m", false, eventtime.Max)
	f.Fuzz(func(t *testing.T, size, every string, zoned bool, at int64) {
		kind, zone := Tumbling, ""
		if every != "" {
			kind = Hopping
		}
		if zoned {
			zone = "Europe/Berlin"
		}
		s, err := New(kind, size, every, zone)
		if err != nil || at < eventtime.Min || at > eventtime.Max {
			return
		}
		if start, end := s.Slice(at); start > at || end <= at || s.FirstEnd(at) < end {
			t.Fatalf("the slice is [%d, %d), and the first window ends at %d", start, end, s.FirstEnd(at))
		}
	})
}
