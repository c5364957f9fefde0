package eventtime

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// InstantForms tells a user what ParseInstant takes.
const InstantForms = "RFC 3339 (2026-03-01T12:00:00Z), epoch milliseconds, or a time relative to now (-15m)"

// ParseInstant reads a time that a user has put in a query.
func ParseInstant(text string, now time.Time) (time.Time, bool) {
	if text == "now" {
		return time.UnixMilli(now.UnixMilli()), true
	}
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(ms), true
	}
	if t, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return t, true
	}
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		if ms, err := ParseDuration(text[1:]); err == nil && ms < math.MaxInt64/2 {
			if text[0] == '-' {
				ms = -ms
			}
			return time.UnixMilli(now.UnixMilli() + ms), true
		}
	}
	return time.Time{}, false
}

// OtherUnit returns the unit in which a number that [ParseInstant] takes for
// milliseconds would be a time of this century, or "" if there is none.
func OtherUnit(text string) string {
	n, _ := strconv.ParseInt(text, 10, 64) // 0 if it is no number, and the limit if it is vast
	switch {
	case 11e8 < n && n < 41e8:
		return "seconds"
	case 11e14 < n && n < 41e14:
		return "microseconds"
	case 11e17 < n && n < 41e17:
		return "nanoseconds"
	}
	return ""
}
