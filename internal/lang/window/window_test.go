package window

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
)

// aligned returns a tumbling window, or with every a hopping one. An offset follows the size, after @.
func aligned(t testing.TB, size, every, zone string) Spec {
	t.Helper()
	kind := Tumbling
	if every != "" {
		kind = Hopping
	}
	size, offset, _ := strings.Cut(size, "@")
	s, err := New(kind, size, every, zone)
	if err == nil {
		s, err = s.WithOffset(offset)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func utc(t *testing.T, text string) int64 {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMilli()
}

func covering(s Spec, t int64) (windows [][2]int64) {
	for start, end := range s.Covering(t) {
		windows = append(windows, [2]int64{start, end})
	}
	return windows
}

func TestBounds(t *testing.T) {
	const berlin = "Europe/Berlin"
	for _, c := range []struct {
		size, every, zone, at string
		start, end            string // of the earliest window
		windows               int
	}{
		{"1h", "", "", "1969-12-31 23:59", "1969-12-31 23:00", "1970-01-01 00:00", 1},
		{"1w", "", "", "2025-06-15 12:00", "2025-06-09 00:00", "2025-06-16 00:00", 1},
		{"7d", "", "", "2025-06-15 12:00", "2025-06-12 00:00", "2025-06-19 00:00", 1},
		{"3mo", "", "", "1969-05-15 12:00", "1969-04-01 00:00", "1969-07-01 00:00", 1},
		{"1y", "", berlin, "2024-12-31 23:30", "2024-12-31 23:00", "2025-12-31 23:00", 1},
		{"1d", "", berlin, "2025-03-30 12:00", "2025-03-29 23:00", "2025-03-30 22:00", 1},
		{"1d", "", berlin, "2025-10-26 12:00", "2025-10-25 22:00", "2025-10-26 23:00", 1},
		{"1h", "", berlin, "2025-10-26 01:30", "2025-10-26 01:00", "2025-10-26 02:00", 1},
		{"2h", "", berlin, "2025-10-26 01:30", "2025-10-26 00:00", "2025-10-26 03:00", 1},
		{"1h", "", "Asia/Kolkata", "2025-06-15 12:00", "2025-06-15 11:30", "2025-06-15 12:30", 1},
		{"1d", "", "America/Sao_Paulo", "2018-11-04 12:00", "2018-11-04 03:00", "2018-11-05 02:00", 1},
		{"1d", "", "America/Havana", "2025-11-02 05:30", "2025-11-02 04:00", "2025-11-03 05:00", 1},
		{"1d", "", "Pacific/Apia", "2011-12-30 10:00", "2011-12-30 10:00", "2011-12-31 10:00", 1},
		{"1d@6h", "", berlin, "2025-10-26 04:59", "2025-10-25 04:00", "2025-10-26 05:00", 1},
		{"1d@-2h", "", "", "2025-06-15 22:00", "2025-06-15 22:00", "2025-06-16 22:00", 1},
		{"1w@-1d", "", "", "2025-06-15 12:00", "2025-06-15 00:00", "2025-06-22 00:00", 1},
		{"1mo@14d", "", "", "2025-03-14 23:59", "2025-02-15 00:00", "2025-03-15 00:00", 1},
		{"1h@20m", "", "Asia/Kolkata", "2025-06-15 12:00", "2025-06-15 11:50", "2025-06-15 12:50", 1},
		{"3mo@1d", "1mo", "", "2025-03-01 12:00", "2024-12-02 00:00", "2025-03-02 00:00", 3},
		{"1h", "15m", "", "2025-06-15 12:00", "2025-06-15 11:15", "2025-06-15 12:15", 4},
		{"25m", "10m", "", "2025-06-15 12:04", "2025-06-15 11:40", "2025-06-15 12:05", 3},
		{"25m", "10m", "", "2025-06-15 12:05", "2025-06-15 11:50", "2025-06-15 12:15", 2},
		{"1y", "1mo", "", "2025-03-01 00:00", "2024-04-01 00:00", "2025-04-01 00:00", 12},
		{"1w", "1d", berlin, "2025-03-30 12:00", "2025-03-23 23:00", "2025-03-30 22:00", 7},
	} {
		got := covering(aligned(t, c.size, c.every, c.zone), utc(t, c.at))
		if len(got) != c.windows || got[0] != [2]int64{utc(t, c.start), utc(t, c.end)} {
			t.Errorf("%v: got %d windows from [%s, %s)", c, len(got), eventtime.Format(got[0][0]), eventtime.Format(got[0][1]))
		}
	}
}

// Slices tile time, and are exactly the spans over which Covering stays the same.
func TestSlicesTileTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, change := range [][2]string{
		{"", "1970-01-01 00:00"}, {"", "0000-01-01 00:00"}, {"Europe/Berlin", "2025-03-30 01:00"},
		{"Europe/Berlin", "2025-10-26 01:00"}, {"Europe/Berlin", "1893-03-31 23:00"}, {"Europe/Berlin", "2040-12-31 00:00"},
		{"America/Sao_Paulo", "2018-11-04 03:00"}, {"America/Sao_Paulo", "2019-02-17 02:00"},
		{"America/St_Johns", "2006-10-29 02:31"}, {"Australia/Lord_Howe", "2025-04-05 15:00"},
		{"Australia/Lord_Howe", "2025-10-04 15:30"}, {"Pacific/Apia", "2011-12-30 10:00"},
		{"Pacific/Kwajalein", "1969-09-30 13:00"}, {"Antarctica/Troll", "2025-10-26 01:00"},
	} {
		for _, lengths := range []string{
			"7m/", "15m/", "1h/", "90m/", "6h/", "36h/", "1d/", "3d/", "2w/", "1mo/", "1y/",
			"1h/15m", "25m/10m", "390m/6h", "24h/1h", "36h/1d", "3d/2d", "1w/1d", "10d/1w", "5mo/2mo", "1d/1d",
			"1h@25m/", "1d@2h30m/", "1w@-1d/", "1mo@14d/", "1h@-5m/15m", "3d@1h/2d", "5mo@30d/2mo",
		} {
			size, every, _ := strings.Cut(lengths, "/")
			s := aligned(t, size, every, change[0])
			at, _ := s.Slice(utc(t, change[1]) - 8*s.grid.step.ms)
			var before [][2]int64
			for range 32 {
				windows := covering(s, at)
				_, end := s.Slice(at)
				if len(windows) == 0 || end <= at || slices.Equal(windows, before) || every == "" && len(windows) != 1 {
					t.Fatalf("%s at %s: the slice ends at %d, in windows %v", s, eventtime.Format(at), end, windows)
				}
				for _, probe := range []int64{at, at + random.Int64N(end-at), end - 1} {
					if a, b := s.Slice(probe); a != at || b != end || !slices.Equal(covering(s, probe), windows) || s.FirstEnd(probe) != windows[0][1] {
						t.Fatalf("%s at %s: slice [%d, %d) differs from [%d, %d)", s, eventtime.Format(probe), a, b, at, end)
					}
				}
				for _, w := range windows {
					if w[0] > at || w[1] < end || w[0] < at && before != nil && !slices.Contains(before, w) {
						t.Fatalf("%s at %s: window %v is out of place", s, eventtime.Format(at), w)
					}
				}
				for _, w := range before {
					if w[1] > at && !slices.Contains(windows, w) {
						t.Fatalf("%s at %s: window %v is missing", s, eventtime.Format(at), w)
					}
				}
				at, before = end, windows
			}
		}
	}
}

func TestClosing(t *testing.T) {
	for kind, want := range map[Kind]int64{Tumbling: 100, Sliding: 101, Session: 111} {
		s, err := New(kind, "10ms", "", "")
		if err != nil || s.ClosesAt(100) != want || !s.Closed(100, want) || s.Closed(100, want-1) {
			t.Errorf("%s closes at %d, %v; want %d", kind, s.ClosesAt(100), err, want)
		}
	}
}

func TestNew(t *testing.T) {
	for _, c := range []struct {
		kind                    Kind
		size, every, zone, want string
	}{
		{Tumbling, "24h", "", "UTC", "tumbling 1d"},
		{Tumbling, "1y", "", "Asia/Tokyo", "tumbling 12mo in Asia/Tokyo"},
		{Hopping, "2w", "1w", "", "hopping 14d every 1w"},
		{Session, "90m", "", "", "session 1h30m"},
		{Tumbling, "0s", "", "", "above zero"},
		{Tumbling, "1h", "1m", "", "no `every`"},
		{Tumbling, "1d", "", "Berlin", "unknown time zone"},
		{Hopping, "1h", "", "", "needs `every`"},
		{Hopping, "1h", "0s", "", "above zero"},
		{Hopping, "1m", "1h", "", "swap"},
		{Hopping, "10001s", "1s", "", "limit is 10000"},
		{Hopping, "1mo", "1d", "", "months vary"},
		{Hopping, "1d", "1h", "Asia/Tokyo", "24h"},
		{Sliding, "1mo", "", "", "fixed length"},
		{Session, "1h", "", "Asia/Tokyo", "remove `time_zone`"},
	} {
		s, err := New(c.kind, c.size, c.every, c.zone)
		if err == nil && s.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %s, %v", c, s, err)
		}
	}
}

func BenchmarkSlice(b *testing.B) {
	for _, s := range []Spec{aligned(b, "1h", "", ""), aligned(b, "1h", "15m", ""), aligned(b, "1d", "", "Europe/Berlin")} {
		b.Run(s.String(), func(b *testing.B) {
			for b.Loop() {
				s.Slice(1749999600000)
			}
		})
	}
}
