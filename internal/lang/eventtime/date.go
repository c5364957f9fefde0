package eventtime

import (
	"errors"
	"strings"
	"time"
)

// A scanner reads the parts of a date. It is hand-written because trying each
// spelling with time.Parse allocates an error for every miss.
type scanner struct {
	rest string
	bad  bool
}

// number reads between least and most digits.
func (s *scanner) number(least, most int) int {
	n, i := 0, 0
	for ; i < most && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i < least
	return n
}

func (s *scanner) skip(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(c byte) { s.bad = !s.skip(c) || s.bad }

// parseUsual reads, by position, the two spellings that most records have:
// 2026-04-03T15:04:05Z and 2026-04-03T15:04:05.000Z. It leaves all else, errors
// included, to the scanner.
func parseUsual(s string) (ms int64, ok bool) {
	if len(s) != 20 && len(s) != 24 || s[4] != '-' || s[7] != '-' || s[10] != 'T' || s[13] != ':' || s[16] != ':' || s[len(s)-1] != 'Z' {
		return 0, false
	}
	var greatest byte
	pair := func(i int) int {
		tens, ones := s[i]-'0', s[i+1]-'0'
		greatest = max(greatest, tens, ones)
		return int(tens)*10 + int(ones)
	}
	year, month, day, hour, minute, second := pair(0)*100+pair(2), pair(5), pair(8), pair(11), pair(14), pair(17)
	if len(s) == 24 {
		ms = int64(pair(20)*10 + pair(21)%10)
	}
	if greatest > 9 || len(s) == 24 && s[19] != '.' || month < 1 || month > 12 || day < 1 ||
		day > int(shortestMonths[month-1]) || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	return ms + time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC).UnixMilli(), true
}

var shortestMonths = [12]byte{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// parseYearFirst reads 2026-04-03, 2026/04/03 or 2026.04.03 and what may follow it.
func parseYearFirst(text string, zone *time.Location) (int64, error) {
	if ms, ok := parseUsual(text); ok {
		return ms, nil
	}
	s, separator := scanner{rest: text}, text[4]
	year := s.number(4, 4)
	s.expect(separator)
	month := s.number(1, 2)
	s.expect(separator)
	day := s.number(1, 2)
	return s.finish(year, month, day, zone)
}

// parseBasic reads ISO 8601 without separators: 20260403T150405Z.
func parseBasic(s string, zone *time.Location) (int64, error) {
	return parseYearFirst(s[:4]+"-"+s[4:6]+"-"+s[6:11]+":"+s[11:13]+":"+s[13:], zone)
}

// finish reads the optional time of day and offset after a date.
func (s *scanner) finish(year, month, day int, zone *time.Location) (int64, error) {
	var hour, minute, second, milli int
	if s.rest != "" {
		if !s.skip('T') && !s.skip('t') {
			s.expect(' ')
		}
		hour = s.number(1, 2)
		s.expect(':')
		minute = s.number(2, 2)
		if s.skip(':') {
			second = s.number(2, 2)
			if s.skip('.') || s.skip(',') {
				milli = s.fraction()
			}
		}
		hour = s.halfDay(hour)
	}
	if s.bad {
		return 0, errSpelling
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || day < 1 || day > 28 && date.Day() != day || hour > 23 || minute > 59 || second > 60 {
		return 0, errNoSuch
	}
	wall := date.UnixMilli() + int64(((hour*60+minute)*60+second)*1000+milli)
	s.skip(' ')
	return instant(wall, s.rest, zone)
}

// halfDay reads an AM or PM, if there is one, and returns the hour from 0 to 23.
func (s *scanner) halfDay(hour int) int {
	rest := strings.TrimLeft(s.rest, " \u202f") // Java and browsers write a narrow space
	if len(rest) < 2 || rest[1]|0x20 != 'm' || rest[0]|0x20 != 'a' && rest[0]|0x20 != 'p' || len(rest) > 2 && rest[2] != ' ' {
		return hour
	}
	s.rest, s.bad = rest[2:], s.bad || hour < 1 || hour > 12
	if rest[0]|0x20 == 'p' {
		return hour%12 + 12
	}
	return hour % 12
}

// fraction reads the digits after a point as milliseconds.
func (s *scanner) fraction() int {
	before := len(s.rest)
	milli := s.number(1, 3)
	for n := before - len(s.rest); n < 3; n++ {
		milli *= 10
	}
	_, s.rest = cutDigits(s.rest)
	return milli
}

// instant places a clock reading in time by its suffix: nothing, an offset or a
// zone's abbreviation.
func instant(wall int64, suffix string, zone *time.Location) (int64, error) {
	switch suffix {
	case "":
		return fromWall(wall, zone), nil
	case "Z", "z", "UTC", "GMT", "UT", "Z[UTC]":
		return wall, nil
	}
	s := scanner{rest: strings.TrimPrefix(strings.TrimPrefix(suffix, "GMT"), "UTC")}
	sign := int64(1)
	if s.skip('-') {
		sign = -1
	} else if !s.skip('+') {
		return fromAbbreviation(wall, suffix, zone)
	}
	hours, minutes := s.number(2, 2), 0
	if s.skip(':') || s.rest != "" && isDigit(s.rest[0]) {
		minutes = s.number(2, 2)
	}
	if s.bad || hours > 23 || minutes > 59 || s.rest != "" && !isZoneRemark(s.rest) {
		return 0, errors.New("expected it to end with an offset such as Z, +02:00 or -0700")
	}
	return wall - sign*int64(hours*60+minutes)*Minute, nil
}

// isZoneRemark reports whether s is the name that Java ("[Europe/Paris]"), mail
// (" (CET)") or Go (" CET") writes after an offset, which already says it all.
func isZoneRemark(s string) bool {
	return strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") ||
		strings.HasPrefix(s, " (") && strings.HasSuffix(s, ")") ||
		s[0] == ' ' && isAbbreviation(s[1:])
}
