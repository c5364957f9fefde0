// Package eventtime reads and writes times and durations. A time is an int64 of
// milliseconds since the Unix epoch; finer digits are dropped towards the past.
//
// A time without an offset is read on its zone's clock, by the rules of
// java.time: in an hour that the clock repeats it is the earlier instant, and in
// an hour that the clock skips it moves forward by the length of the gap. A leap
// second is read as the second after it.
package eventtime

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/lang/value"
)

// Min and Max are the first and last millisecond of the years 0 to 9999.
const (
	Min int64 = -62167219200000
	Max int64 = 253402300799999
)

var (
	errRange    = errors.New("it is outside the years 0 to 9999; check the unit in time_format")
	errNoSuch   = errors.New("the calendar has no such date or time of day")
	errSpelling = errors.New("expected a date such as 2026-04-03T15:04:05Z or an epoch number; for other spellings set time_format to a strftime pattern")
)

// A Parser reads times in one format. It is safe for concurrent use.
type Parser struct {
	unit    epochUnit
	pattern *pattern                                         // nil unless the format is a strftime pattern
	days    func(value.Value, *time.Location) (int64, error) // nil unless the format counts days
	zone    *time.Location
}

// NewParser returns a parser for a time_format: auto (or ""), unix_s, unix_ms,
// unix_us, unix_ns, unix_days, excel or a strftime pattern. Times without an offset are read
// in zone; nil is UTC.
func NewParser(format string, zone *time.Location) (*Parser, error) {
	if zone == nil {
		zone = time.UTC
	}
	if unit, ok := epochUnits[format]; ok {
		return &Parser{unit: unit, zone: zone}, nil
	}
	switch format {
	case "excel":
		return &Parser{days: parseSerial, zone: zone}, nil
	case "unix_days":
		return &Parser{days: parseDays, zone: zone}, nil
	}
	if strings.Contains(format, "%") {
		pat, err := newPattern(format)
		if err != nil {
			return nil, fmt.Errorf("time_format %s: %w", quote(format), err)
		}
		return &Parser{pattern: pat, zone: zone}, nil
	}
	names := []string{"auto", "unix_s", "unix_ms", "unix_us", "unix_ns", "unix_days", "excel"}
	if near, ok := suggest.Nearest(format, names); ok {
		return nil, fmt.Errorf("unknown time_format %s: did you mean %s?", quote(format), near)
	}
	return nil, fmt.Errorf("unknown time_format %s: use %s or a strftime pattern such as %q",
		quote(format), strings.Join(names, ", "), "%d/%m/%Y %H:%M:%S")
}

// Parse returns the time that v spells, between Min and Max.
func (p *Parser) Parse(v value.Value) (int64, error) {
	var ms int64
	var err error
	switch kind := v.Kind(); {
	case kind == value.KindNull:
		return 0, errors.New("the time is missing or null")
	case kind == value.KindList && p.isAuto():
		ms, err = parseList(v, p.zone)
	case kind != value.KindNumber && kind != value.KindText:
		return 0, fmt.Errorf("a time must be text or a number, not %s", kind)
	case p.days != nil:
		ms, err = p.days(v, p.zone)
	case kind == value.KindText:
		ms, err = p.parseText(strings.TrimSpace(v.Text()))
	case p.pattern != nil:
		ms, err = p.pattern.parse(v.String(), p.zone)
	default:
		ms, err = p.unit.parse(v)
	}
	if err == nil && (ms < Min || ms > Max) {
		err = errRange
	}
	if err != nil {
		return 0, fmt.Errorf("can't read %s as a time: %w", quote(string(v.AppendKey(nil))), err)
	}
	return ms, nil
}

func (p *Parser) isAuto() bool { return p.unit == bySize && p.pattern == nil && p.days == nil }

func (p *Parser) parseText(s string) (int64, error) {
	if p.pattern != nil {
		return p.pattern.parse(s, p.zone)
	}
	if p.unit == bySize {
		if len(s) > 4 && isDigit(s[3]) && (s[4] == '-' || s[4] == '/') {
			return parseYearFirst(s, p.zone)
		}
		if err := refuseCompactDate(s); err != nil {
			return 0, err
		}
	}
	if number, ok := value.Text(s).Number(); ok {
		return p.unit.parse(number)
	}
	if p.unit != bySize {
		return 0, errors.New("time_format asks for an epoch number; auto reads dates too")
	}
	switch n, rest := cutDigits(s); {
	case len(n) == 4 && strings.HasPrefix(rest, "."):
		return parseYearFirst(s, p.zone)
	case len(n) == 8 && len(rest) >= 7 && rest[0] == 'T':
		return parseBasic(s, p.zone)
	case n != "" && len(n) <= 2 && len(rest) > 1 && strings.Contains("/-.", rest[:1]) && isDigit(rest[1]):
		return 0, ambiguousOrder(s, rest[:1])
	}
	return parseNamed(s, p.zone)
}

// ambiguousOrder offers the two patterns that fit a date such as 03/04/2026 15:04.
func ambiguousOrder(s, separator string) error {
	date, clock, _ := strings.Cut(s, " ")
	end := "%Y"
	if len(date)-strings.LastIndex(date, separator) == len("/26") {
		end = "%y"
	}
	hour, half := " %H:%M", ""
	if strings.HasSuffix(strings.ToUpper(clock), "M") {
		hour, half = " %I:%M", " %p"
	}
	switch strings.Count(clock, ":") {
	case 0:
	case 1:
		end += hour + half
	default:
		end += hour + ":%S" + half
	}
	return fmt.Errorf("the order of day and month is ambiguous; set time_format to %q or %q",
		"%d"+separator+"%m"+separator+end, "%m"+separator+"%d"+separator+end)
}

// Append appends a time in UTC, as 2015-09-12T01:00:00.000Z.
func Append(dst []byte, ms int64) []byte {
	t := time.UnixMilli(ms).UTC()
	// The time package has a fast path for RFC3339, but none for fixed fractions.
	dst = t.AppendFormat(dst, time.RFC3339)
	n := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10), 'Z')
}

// Format returns the text that Append appends.
func Format(ms int64) string { return string(Append(make([]byte, 0, 24), ms)) }

// quote quotes input for a message, cut to a readable length.
func quote(s string) string {
	const limit = 64
	if len(s) > limit {
		return strconv.Quote(s[:limit]) + "…"
	}
	return strconv.Quote(s)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}
