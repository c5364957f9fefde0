package sqlquery

// SQLite's own instr, replace and trim take the product of their arguments'
// lengths, which for two large values is hours that no time limit can cut short.

import (
	"strings"
	"unicode/utf8"

	lib "modernc.org/sqlite/lib"
)

func instr(s *session, arguments []uintptr) (cell, error) {
	inBytes := lib.Xsqlite3_value_type(s.TLS, arguments[0]) == lib.SQLITE_BLOB && lib.Xsqlite3_value_type(s.TLS, arguments[1]) == lib.SQLITE_BLOB
	text := s.readText(arguments[0])
	i := strings.Index(text, s.readText(arguments[1]))
	if i > 0 && !inBytes {
		i = utf8.RuneCountInString(text[:i])
	}
	return integerCell(int64(i + 1)), nil
}

func replace(s *session, arguments []uintptr) (cell, error) {
	text, old, with := s.readText(arguments[0]), s.readText(arguments[1]), s.readText(arguments[2])
	switch {
	case old == "":
		return textCell(text), nil
	case int64(len(text))+int64(strings.Count(text, old))*int64(len(with)-len(old)) > int64(s.limits.Value):
		return null, s.tooBig()
	}
	return textCell(strings.ReplaceAll(text, old, with)), nil
}

func trimmer(left, right bool) func(*session, []uintptr) (cell, error) {
	return func(s *session, arguments []uintptr) (cell, error) {
		text, set := s.readText(arguments[0]), map[rune]bool{}
		for _, r := range s.readText(arguments[1]) {
			set[r] = true
		}
		inSet := func(r rune) bool { return set[r] }
		if left {
			text = strings.TrimLeftFunc(text, inSet)
		}
		if right {
			text = strings.TrimRightFunc(text, inSet)
		}
		return textCell(text), nil
	}
}
