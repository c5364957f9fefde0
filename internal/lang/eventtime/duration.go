package eventtime

import (
	"fmt"
	"strconv"
	"strings"
)

// Lengths of time, in milliseconds.
const (
	Second int64 = 1000
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
	Week         = 7 * Day

	// MaxDuration is about 10,000 years, so sums of times and durations never wrap.
	MaxDuration = Max - Min + 1
)

var units = []struct {
	name string
	ms   int64
}{{"w", Week}, {"d", Day}, {"h", Hour}, {"m", Minute}, {"s", Second}, {"ms", 1}}

// ParseDuration reads whole numbers with units, largest first: 5ms, 30s, 1h30m,
// 30d, 2w. A day is 24 hours. Only zero needs no unit.
func ParseDuration(s string) (int64, error) {
	rest := strings.TrimSpace(s)
	if rest == "0" {
		return 0, nil
	}
	var total int64
	for _, unit := range units {
		number, after := cutDigits(rest)
		after, found := strings.CutPrefix(after, unit.name)
		if number == "" || !found || after != "" && !isDigit(after[0]) {
			continue
		}
		n, err := strconv.ParseInt(number, 10, 64)
		if err != nil || n > (MaxDuration-total)/unit.ms {
			return 0, fmt.Errorf("duration %s is longer than 10,000 years", quote(s))
		}
		total += n * unit.ms
		rest = after
		if rest == "" {
			return total, nil
		}
	}
	return 0, fmt.Errorf("%s is not a duration: %s", quote(s), durationMend(rest))
}

// durationMend explains the part of a duration that could not be read.
func durationMend(rest string) string {
	number, unit := cutDigits(rest)
	switch {
	case strings.HasPrefix(rest, "-"):
		return "it can't be negative"
	case number != "" && unit == "":
		return fmt.Sprintf("add a unit, as in %[1]ss or %[1]sms", number)
	case unit == "mo" || unit == "y":
		return "months and years vary in length, so count days, as in 30d"
	case strings.HasPrefix(unit, "."):
		return "use whole numbers, as in 1h30m or 1500ms"
	}
	return "write whole numbers with the units w, d, h, m, s or ms, largest first and without spaces, as in 30s or 1h30m"
}

// FormatDuration is the inverse of ParseDuration. Its largest unit is the day.
func FormatDuration(ms int64) string {
	if ms == 0 {
		return "0s"
	}
	var out []byte
	if ms < 0 {
		out = append(out, '-')
	}
	for _, unit := range units[1:] {
		if n := ms / unit.ms; n != 0 {
			out = append(strconv.AppendInt(out, max(n, -n), 10), unit.name...)
		}
		ms %= unit.ms
	}
	return string(out)
}
