package sqlquery

// SQLite drops the fraction when it divides two integers. A stored 12.00 is the
// integer 12, so price / 5 would be right for some rows and wrong for others.
// Here / keeps the fraction, as in a pipeline's expressions, and div drops it.

import (
	"math"
	"regexp"

	"github.com/edge/edge/internal/lang/value"
)

var (
	// slashes matches a division, and whole each token in which a slash is none:
	// texts, quoted names, comments, and parameters of the form $name(…).
	slashes = regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|$)|[$@:#]\w+\([^\s)]*\)|/`)
	// roundingDown matches x / 60 * 60, which is pointless unless the fraction is dropped.
	roundingDown = regexp.MustCompile(`/\s*(\d+)\s*\)?\s*\*\s*(\d+)`)
	// truncated matches what drops the fraction by itself, as in floor(x / 60) * 60.
	truncated = regexp.MustCompile(`(?i)\b(floor|ceil|ceiling|trunc|round)\s*\(`)
)

// keepFractions makes the left side of every division a REAL. It needs no
// parser, as * and / have one precedence and associate to the left.
func keepFractions(sql string) string {
	return slashes.ReplaceAllStringFunc(sql, func(token string) string {
		if token == "/" {
			return " * 1.0 /"
		}
		return token
	})
}

// warnOfRoundingDown tells a user who counts on SQLite's division.
func (s *session) warnOfRoundingDown() {
	for _, m := range roundingDown.FindAllStringSubmatch(s.SQL, -1) {
		if m[1] == m[2] && !truncated.MatchString(s.SQL) {
			s.reals.warn(m[1], "/ keeps the fraction, so x / %[1]s * %[1]s is x. To round down, write div(x, %[1]s) * %[1]s")
		}
	}
}

// div is the quotient without its fraction, or null for a zero divisor.
func div(s *session, arguments []uintptr) (cell, error) {
	var operands [2]value.Value
	for i := range operands {
		var err error
		if operands[i], err = s.operand("div", s.read(arguments[i])); err != nil {
			return null, err
		}
	}
	a, aWhole := operands[0].Int64()
	b, bWhole := operands[1].Int64()
	switch {
	case !aWhole || !bWhole || a == math.MinInt64 && b == -1:
		return null, errorf(Invalid, "div takes and gives whole numbers of 64 bits, and got %.40s and %.40s: write trunc(a / b)", operands[0], operands[1])
	case b == 0:
		return null, nil
	}
	return integerCell(a / b), nil
}
