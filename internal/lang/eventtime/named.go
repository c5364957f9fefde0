package eventtime

import (
	"fmt"
	"strings"
	"time"
)

// parseNamed reads a date whose month is a word, in English: "Sun, 15 Jun 2025
// 15:00:00 GMT", "15-Jun-2025", "June 15, 2025 3:00 PM", a web server's
// "15/Jun/2025:15:00:00 +0000" and Java's "Sun Jun 15 15:00:00 UTC 2025".
func parseNamed(text string, zone *time.Location) (int64, error) {
	s := scanner{rest: text}
	if s.name(7, func(i int) string { return time.Weekday(i - 1).String() }) > 0 {
		s.skip(',')
		s.spaces()
	}
	var year, day int
	month := s.month()
	if month > 0 {
		s.expect(' ')
		s.spaces()
		day = s.number(1, 2)
		s.skip(',')
		s.expect(' ')
		if clock := strings.IndexByte(s.rest, ':'); clock == 2 && len(s.rest) > 5 {
			end := len(s.rest) - 5
			s.rest = s.rest[end+1:] + s.rest[end:end+1] + s.rest[:end] // the year comes last
		}
	} else {
		day = s.number(1, 2)
		if s.bad || s.rest == "" || !strings.Contains(" -/", s.rest[:1]) {
			return 0, errSpelling
		}
		separator := s.rest[0]
		s.expect(separator)
		month = s.month()
		if month == 0 {
			return 0, errSpelling
		}
		s.expect(separator)
		if digits, _ := cutDigits(s.rest); len(digits) == 2 {
			return 0, fmt.Errorf("a year of two digits is ambiguous; set time_format to a pattern that starts like %q", strings.ReplaceAll("%d %b %y", " ", string(separator)))
		}
	}
	year = s.number(4, 4)
	if s.skip(':') {
		s.rest = " " + s.rest
	}
	s.skip(',')
	return s.finish(year, month, day, zone)
}

func (s *scanner) spaces() { s.rest = strings.TrimLeft(s.rest, " ") }

func (s *scanner) month() int {
	return s.name(12, func(i int) string { return time.Month(i).String() })
}

// name reads one of count names, whole or as its first three letters, and
// returns its number from 1, or 0.
func (s *scanner) name(count int, nameOf func(int) string) int {
	n := 0
	for n < len(s.rest) && s.rest[n]|0x20-'a' < 26 {
		n++
	}
	for i := 1; i <= count; i++ {
		if name := nameOf(i); strings.EqualFold(s.rest[:n], name) || strings.EqualFold(s.rest[:n], name[:3]) {
			s.rest = s.rest[n:]
			return i
		}
	}
	return 0
}
