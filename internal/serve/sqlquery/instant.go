package sqlquery

import (
	"strconv"
	"strings"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/value"
)

// instantCollation compares a window's bounds as times. By their bytes,
// 01:00:00.000Z would come before 01:00:00Z, and all of a day after the
// result of datetime('now'), which has a space for the T.
const instantCollation = "instant"

// instantLayouts are ISO 8601 cut off at any part. Without a zone they are UTC, as in SQLite.
var instantLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15", "2006-01", "2006",
}

func parseInstant(text string) (time.Time, bool) {
	const dateLength = len(time.DateOnly)
	if len(text) > dateLength && (text[dateLength] == ' ' || text[dateLength] == 't') {
		text = text[:dateLength] + "T" + text[dateLength+1:]
	}
	if rest, ok := strings.CutSuffix(text, "z"); ok {
		text = rest + "Z"
	}
	for _, layout := range instantLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// compareInstants is a total order. Text that is no time, such as the label of
// a row of totals, comes last. A number is a mistake: its unit is anyone's guess.
func compareInstants(a, b string) (int, error) {
	x, okX := parseInstant(a)
	y, okY := parseInstant(b)
	order, other := -1, b
	switch {
	case okX && okY:
		return x.Compare(y), nil
	case !okX && !okY:
		return strings.Compare(a, b), nil
	case okY:
		order, other = 1, a
	}
	if _, isNumber := value.ParseNumber(other); isNumber {
		return order, notATime(textCell(other))
	}
	return order, nil
}

func onCompareInstants(tls *libc.TLS, _ uintptr, sizeA int32, a uintptr, sizeB int32, b uintptr) int32 {
	order, err := compareInstants(unsafe.String(sqlite.At[byte](a), sizeA), unsafe.String(sqlite.At[byte](b), sizeB))
	if err != nil {
		sessionOf(tls).check(err)
	}
	return int32(order)
}

func notATime(c cell) error {
	switch c.kind {
	case lib.SQLITE_INTEGER:
		c.text = strconv.FormatInt(c.integer, 10)
	case lib.SQLITE_FLOAT:
		c.text = strconv.FormatFloat(c.real, 'f', -1, 64)
	}
	return errorf(Invalid, "a window's bound is compared with %.100q, which is not a time: write '2026-03-01T12:00:00Z', datetime('now', '-1 hour'), or datetime(SECONDS, 'unixepoch', 'subsec')", c.text)
}
