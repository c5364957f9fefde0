package eventtime

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

func newParser(t testing.TB, format, zone string) *Parser {
	t.Helper()
	location, err := Zone(zone)
	if err != nil {
		t.Fatal(err)
	}
	p, err := NewParser(format, location)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestParse(t *testing.T) {
	const at, berlin = "2025-06-15T15:00:00.000Z", "Europe/Berlin"
	for _, c := range []struct{ format, zone, json, want string }{
		{"", "", `1749999600`, at},
		{"", "", `1749999600.123`, "15:00:00.123Z"},
		{"", "", `1749999600.9999999999999`, "15:00:00.999Z"},
		{"", "", `1.7499996e9`, at},
		{"", "", `1749999600000999999`, at},
		{"", "", `" 1749999600000 "`, at},
		{"", "", `99999999999.5`, "5138-11-16T09:46:39.500Z"},
		{"", "", `100000000000.5`, "1973-03-03T09:46:40.000Z"},
		{"", "", `-0.0001`, "1969-12-31T23:59:59.999Z"},
		{"", berlin, `[2025,6,15,17,0]`, at},
		{"", "", `[2025,6,15,15,0,1,999999999]`, "15:00:01.999Z"},
		{"", "", `[2024,2,29]`, "2024-02-29T00:00:00.000Z"},
		{"", "", `[2025,2,29]`, "no such date"},
		{"", "", `[2025,6,15,24,0]`, "no such date"},
		{"", "", `[2025,6,15,15]`, "a list"},
		{"", "", `[2025,6,"15"]`, "a list"},
		{"", "", `[99999999999,6,15]`, "outside the years"},
		{"unix_s", "", `[2025,6,15]`, "not list"},
		{"unix_days", "", `-1`, "1969-12-31T00:00:00.000Z"},
		{"unix_days", berlin, `"20254"`, "2025-06-14T22:00:00.000Z"},
		{"unix_days", "", `1749999600`, "outside the years"},
		{"unix_days", "", `1.5`, "whole number"},
		{"", "", `1e30`, "outside the years"},
		{"", "", `"2025-06-15"`, "2025-06-15T00:00:00.000Z"},
		{"", "", `"2025/6/15 15:00"`, at},
		{"", "", `"2025-06-15 17:00:00,0+02"`, at},
		{"", "", `"2025-06-15 17:00:00 +0200 CEST"`, at},
		{"", "", `"2025-06-15T17:00+02:00[Europe/Berlin]"`, at},
		{"", "", `"2025-06-15 03:00 PM"`, at},
		{"", "", `"2025-06-15 12:30am"`, "T00:30:00"},
		{"", "", `"2025-06-15 12:30:00 PM +02:00"`, "T10:30:00"},
		{"", "", `"2025-06-15 15:00 PM"`, "strftime"},
		{"", "", `"2025.06.15 15:00"`, at},
		{"", "", `"2025.5"`, "1970-01-01T00:33:45.500Z"},
		{"", "", `"20250615T170000+0200"`, at},
		{"", "", `"20250615T15:00:00"`, "strftime"},
		{"", "", `"15-JUN-2025 15:00"`, at},
		{"", "", `"Sunday, 15 June 2025"`, "2025-06-15T00:00"},
		{"", "", `"Jun 15, 2025, 3:00:00\u202fPM"`, at},
		{"", "", `"June 15 2025"`, "2025-06-15T00:00"},
		{"", "", `"15/Jun/2025:17:00:00 +0200"`, at},
		{"", berlin, `"Sun Jun 15 17:00:00 CEST 2025"`, at},
		{"", "", `"Thu Jun  5 15:00:00 2025"`, "2025-06-05T15:00"},
		{"", "", `"Sun Jun 15 2025 17:00:00 GMT+0200 (Central European Summer Time)"`, at},
		{"", "", `"Jun 15 15:00:00"`, "strftime"},
		{"", "", `"June 31, 2025"`, "no such date"},
		{"", "", `"15 Juni 2025"`, "strftime"},
		{"", "", `"15-Jun-25"`, `"%d-%b-%y"`},
		{"", "", `20260403120000123`, "%S%f"},
		{"%Y%m%d%H%M%S%f", "", `20260403120000123`, "2026-04-03T12:00:00.123Z"},
		{"", "", `"2016-12-31T23:59:60Z"`, "2017-01-01T00:00:00.000Z"},
		{"", "", `"Sun, 15 Jun 2025 15:00:00 GMT"`, at},
		{"", "", `"15 Jun 2025 08:00 -0700"`, at},
		{"", "", `"Sun, 15 Jun 2025 08:00:00 PDT"`, "set time_zone"},
		{"", "America/Los_Angeles", `"Sun, 15 Jun 2025 08:00:00 PDT"`, at},
		{"", "", `"2025-02-29"`, "no such date"},
		{"", "", `"2025-06-15T24:00"`, "no such date"},
		{"", "", `"03/04/2026"`, "%d/%m/%Y"},
		{"", "", `"20260403"`, "%Y%m%d"},
		{"", "", `20260403120000`, "%Y%m%d%H%M%S"},
		{"", "", `null`, "missing"},
		{"", "", `true`, "not boolean"},
		{"", berlin, `"2025-03-30 02:30"`, "2025-03-30T01:30:00.000Z"},
		{"", berlin, `"2025-10-26 02:30"`, "2025-10-26T00:30:00.000Z"},
		{"", berlin, `"2025-10-26 02:30 CET"`, "2025-10-26T01:30:00.000Z"},
		{"", berlin, `"2025-10-26 03:00"`, "2025-10-26T02:00:00.000Z"},
		{"", "America/New_York", `"2025-03-09 02:30"`, "2025-03-09T07:30:00.000Z"},
		{"", "", `46023.5`, "time_format to excel"},
		{"", "", `"46023.41666666666"`, "time_format to excel"},
		{"", "", `46023`, "1970-01-01T12:47:03.000Z"},
		{"unix_s", "", `46023.5`, "1970-01-01T12:47:03.500Z"},
		{"excel", "", `46023`, "2026-01-01T00:00:00.000Z"},
		{"excel", berlin, `"46023.416666666664"`, "2026-01-01T09:00:00.000Z"},
		{"excel", "", `1749999600`, "day number"},
		{"unix_s", "", `1749999600000`, "outside the years"},
		{"unix_ms", "", `"20260403"`, "1970-01-01T05:37:40.403Z"},
		{"unix_ms", "", `"2025-06-15"`, "epoch number"},
		{"unix_ns", "", `-1`, "1969-12-31T23:59:59.999Z"},
		{"unix_ns", "", `10000000000000000000`, "2286-11-20T17:46:40.000Z"},
		{"%d/%m/%Y %H:%M", berlin, `"15/06/2025 17:00"`, at},
		{"%d/%m/%Y", "", `"31/04/2025"`, "no such date"},
		{"%d %b %y", "", `"29 Feb 25"`, "no such date"},
		{"%d/%m/%Y", "", `"01/03/2025"`, "2025-03-01T"},
		{"%Y %j", "", `"2025 366"`, "no such date"},
		{"%Y %j", "", `"2024 366"`, "2024-12-31T"},
		{"%F %T", "", `"2015-06-30 23:59:60"`, "2015-07-01T00:00:00.000Z"},
		{"%Y%m%d", "", `20260403`, "2026-04-03T"},
		{"%F %R %z", berlin, `"2025-06-15 16:00 +0100"`, at},
		{"%F %R %Z", berlin, `"2025-06-15 17:00 CEST"`, at},
		{"%F %R %Z", berlin, `"2025-06-15 15:00 UTC"`, at},
		{"%F %R %Z", "", `"2025-06-15 17:00 CEST"`, "set time_zone"},
		{"%s", berlin, `1749999600`, at},
		{"%F", "", `"yesterday"`, "doesn't match"},
	} {
		ms, err := newParser(t, c.format, c.zone).Parse(value.Trusted(c.json))
		got := Format(ms)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s as %q in %q: got %s, want %s", c.json, c.format, c.zone, got, c.want)
		}
	}
}

func TestTheOfferedPatternsFit(t *testing.T) {
	for text, want := range map[string]string{
		"03/04/2026": "2026-04-03T00:00", "3.4.26 15:04": "2026-04-03T15:04",
		"03-04-2026 15:04:05": "2026-04-03T15:04:05", "3/4/2026 3:04:05 PM": "2026-04-03T15:04:05",
	} {
		_, err := newParser(t, "", "").Parse(value.Text(text))
		offered := strings.Split(fmt.Sprint(err), `"`)[3]
		if ms, err := newParser(t, offered, "").Parse(value.Text(text)); err != nil || !strings.HasPrefix(Format(ms), want) {
			t.Errorf("%s as %s: got %s, %v", text, offered, Format(ms), err)
		}
	}
}

func TestDoubts(t *testing.T) {
	for json, want := range map[string]string{
		`20240301`: `"%Y%m%d"`, `202403011230`: `"%Y%m%d%H%M"`, `46023`: "excel", `"46023"`: "excel",
		`1000`: "<nil>", `20241301`: "<nil>", `"1970-01-01"`: "<nil>",
	} {
		v := value.Trusted(json)
		auto := newParser(t, "", "")
		if ms, err := auto.Parse(v); err != nil || ms >= Doubtful || !strings.Contains(fmt.Sprint(auto.Doubt(v)), want) {
			t.Errorf("%s: got %d, %v, and the doubt %v; want %s", json, ms, err, auto.Doubt(v), want)
		}
		if doubt := newParser(t, "unix_s", "").Doubt(v); doubt != nil {
			t.Errorf("%s in a named unit: %v", json, doubt)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for format, want := range map[string]string{
		"unix_m": "did you mean", "yyyy-MM-dd": "strftime", "%Y-%Q": "not a directive", "%Y%": "not a directive",
		"%H:%M": "no year", "%Y-%M-%d": "no month", "%F %I:%M": "AM or PM", "%F %H:%M:%s": "%S",
	} {
		if _, err := NewParser(format, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", format, err, want)
		}
	}
	for _, name := range []string{"Local", "Mars/Olympus", "+02:00"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("zone %s is accepted", name)
		}
	}
}

func TestAgainstStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	auto, unix := newParser(t, "auto", ""), newParser(t, "unix_s", "")
	for range 5000 {
		ms := Min + Day + random.Int64N(Max-Min-2*Day)
		at := time.UnixMilli(ms).Add(time.Duration(random.IntN(1e6))).In(time.FixedZone("", 900*(random.IntN(100)-50)))
		text := at.Format(time.RFC3339Nano)
		if got, err := auto.Parse(value.Text(text)); got != ms || err != nil {
			t.Fatalf("%s: got %d, %v; want %d", text, got, err, ms)
		}
		if got, want := Format(ms), at.UTC().Format("2006-01-02T15:04:05.000Z"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		// The usual spellings, whole and with one byte changed.
		for _, usual := range [][]byte{Append(nil, ms), at.UTC().AppendFormat(nil, time.RFC3339)} {
			for range 2 {
				want, err := time.Parse(time.RFC3339, string(usual))
				if got, ok := parseUsual(string(usual)); ok && (err != nil || got != want.UnixMilli()) {
					t.Fatalf("%s: got %d, want %d, %v", usual, got, want.UnixMilli(), err)
				}
				usual[random.IntN(len(usual))] = '-' + byte(random.IntN(15))
			}
		}
		text = fmt.Sprintf("%d.%de%d", random.Int64N(2e8)-1e8, random.Int64(), 2-random.IntN(16))
		exact, _ := new(big.Rat).SetString(text)
		want := new(big.Int).Div(new(big.Int).Mul(exact.Num(), big.NewInt(1000)), exact.Denom()).Int64()
		if got, err := unix.Parse(value.Trusted(text)); got != want || err != nil {
			t.Fatalf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestUsualTimesDoNotAllocate(t *testing.T) {
	p := newParser(t, "auto", "Europe/Berlin")
	for _, json := range []string{`1749999600000`, `"1749999600"`, `1749999600.25`, `"2025-06-15T15:00:00.123Z"`, `"2025-06-15 15:00"`} {
		v := value.Trusted(json)
		if n := testing.AllocsPerRun(10, func() { _, _ = p.Parse(v) }); n != 0 {
			t.Errorf("%s: %v allocations", json, n)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "0s": 0, "5ms": 5, "1m5ms": 60005, "1h30m": 90 * Minute, "2w": 14 * Day} {
		got, err := ParseDuration(text)
		back, _ := ParseDuration(FormatDuration(got))
		if got != want || back != want || err != nil {
			t.Errorf("%s: got %d and %d, %v; want %d", text, got, back, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "units", "10": "add a unit", "-1s": "negative", "1.5h": "1h30m", "1mo": "30d", "1M": "units",
		"1s1h": "largest first", "99999999999999999999d": "10,000 years",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2025-06-15T17:00:00.5+02:00", "Sun, 15 Jun 2025 15:00:00 GMT", "-1.5e9", "31/04/2025 CET", "Sun Jun 15 17:00:00 CEST 2025", "20250615T170000Z", "Jun 15, 2025, 3:00 PM", "1h30m"} {
		f.Add(seed)
	}
	auto, pattern := newParser(f, "auto", "Europe/Berlin"), newParser(f, "%d/%m/%Y %Z", "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range []*Parser{auto, pattern} {
			ms, err := p.Parse(value.Text(text))
			if err != nil {
				continue
			}
			if back, err := auto.Parse(value.Text(Format(ms))); back != ms || err != nil {
				t.Errorf("%d reads back as %d, %v", ms, back, err)
			}
			if want, err := time.Parse(time.RFC3339, text); err == nil && want.UnixMilli() != ms {
				t.Errorf("got %d, want %d", ms, want.UnixMilli())
			}
		}
		if ms, err := ParseDuration(text); err == nil {
			if back, err := ParseDuration(FormatDuration(ms)); back != ms || err != nil {
				t.Errorf("duration %d reads back as %d, %v", ms, back, err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const text = "2025-06-15T15:00:00.123Z"
	p := newParser(b, "auto", "")
	b.Run("auto", func(b *testing.B) {
		for b.Loop() {
			_, _ = p.Parse(value.Text(text))
		}
	})
	b.Run("time.Parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = time.Parse(time.RFC3339, text)
		}
	})
}

// A pattern is refused, or reads any text without a panic, as a time that can be written.
func FuzzPattern(f *testing.F) {
	f.Add("%d/%m/%Y %I:%M %p", "31/03/2025 03:00 PM")
	f.Add("%Y %j %:z", "2024 366 +01:00")
	f.Add("%s.%f", "-15m")
	auto := newParser(f, "auto", "")
	f.Fuzz(func(t *testing.T, format, text string) {
		ParseInstant(text, time.Unix(2e9, 0))
		p, err := NewParser(format, nil)
		if err != nil {
			return
		}
		if ms, err := p.Parse(value.Text(text)); err == nil {
			if back, err := auto.Parse(value.Text(Format(ms))); back != ms || err != nil {
				t.Errorf("%d reads back as %d, %v", ms, back, err)
			}
		}
	})
}
