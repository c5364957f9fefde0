package inputfile

import (
	"regexp"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// notation is a set of decimal marks.
type notation uint8

const (
	point notation = 1 << iota // 1,234.5
	comma                      // 1.234,5
)

// A leading zero, or an exponent with neither mark nor sign, makes a code: 007, 0E8.
var (
	withPoint = regexp.MustCompile(`^-?((0|[1-9]\d*)(\.\d+([eE][-+]?\d{1,3})?|[eE][-+]\d{1,3})?|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)$`)
	withComma = regexp.MustCompile(`^-?((0|[1-9]\d*)(,\d+([eE][-+]?\d{1,3})?|[eE][-+]\d{1,3})?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)$`)
)

var (
	// A plain space groups only before decimals, as 612 345 678 may be a telephone's.
	spacedNumber = regexp.MustCompile(`^-?[1-9]\d{0,2}((['’\x{a0}\x{202f}]\d{3})+([.,]\d+)?|( \d{3})+[.,]\d+)$`)
	unspace      = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	// A spreadsheet saves 1234567890123 as it shows it.
	cutNumber = regexp.MustCompile(`^[1-9][.,]\d{1,5}E\+1[1-9]$`)
)

// untypeset returns a number without its typographic minus, or the spaces or
// apostrophes between its thousands. It returns any other cell as it is.
func untypeset(cell string) string {
	plain := cell
	if digits, ok := strings.CutPrefix(cell, "\u2212"); ok {
		plain = "-" + digits
	}
	if startsNumber(plain) && strings.ContainsAny(plain, " '’\u00a0\u202f") && spacedNumber.MatchString(plain) {
		plain = unspace.Replace(plain)
	}
	if plain == cell || readings(plain) == 0 {
		return cell
	}
	return plain
}

func startsNumber(cell string) bool { return cell != "" && (cell[0] == '-' || cell[0]-'0' <= 9) }

// readings returns the notations in which a cell is a number.
func readings(cell string) (n notation) {
	if !startsNumber(cell) {
		return 0
	}
	if cell[0] != '0' && !strings.ContainsFunc(cell, func(r rune) bool { return r < '0' || r > '9' }) {
		return point | comma // most numbers need no regular expression
	}
	if withPoint.MatchString(cell) {
		n |= point
	}
	if withComma.MatchString(cell) {
		n |= comma
	}
	return n
}

// learn notes what a cell of the sample shows about its column.
func (t *table) learn(c *column, cell string) {
	cell = untypeset(cell)
	switch n := readings(cell); {
	case n == 0:
		// 1,2,3 or 10.0.0.1, but not N/A, 10% or 007
		c.words = c.words || cell != "" && cell[0]-'0' <= 9 && strings.Trim(cell, "0123456789., ") == "" && strings.ContainsAny(cell, ".,")
		// 1.2b or 2.5 kg shows what a point means in this column.
		if lead := strings.TrimSuffix(cell, strings.TrimLeft(cell, "0123456789.,")); readings(lead) == point {
			c.numbers |= point
		}
	case n == point, n == comma && strings.Contains(cell, ","):
		c.numbers |= n
		t.numbers |= n
	case n == comma:
		c.grouped = true
	}
}

func (t *table) appendCell(dst []byte, c *column, cell string, number int) ([]byte, error) {
	bare := strings.TrimSpace(cell)
	switch {
	case bare == "":
		return append(dst, "null"...), nil
	case strings.EqualFold(bare, "true"):
		return append(dst, "true"...), nil
	case strings.EqualFold(bare, "false"):
		return append(dst, "false"...), nil
	}
	digits := untypeset(bare)
	n, err := t.notationOf(c, digits, number)
	if n != 0 && strings.Contains(digits, "E+1") && cutNumber.MatchString(digits) {
		t.warnOnce(c, number, "%q in column %q may be a long number that a spreadsheet has cut to six digits: if so, format the column as text and export it again", bare, c.name)
	}
	switch {
	case err != nil:
		return nil, err
	case n == point:
		return append(dst, strings.ReplaceAll(digits, ",", "")...), nil
	case n == comma:
		return append(dst, strings.Replace(strings.ReplaceAll(digits, ".", ""), ",", ".", 1)...), nil
	case t.padded:
		cell = bare
	case cell != bare && !c.spaced:
		c.spaced = true
		t.lines.warn(number, "%.40q in column %q keeps the spaces around it, so it differs from %.40q: if that is wrong, use trim()", cell, c.name, bare)
	}
	return value.AppendString(dst, cell), nil
}

// notationOf returns the one notation in which to read a cell, or 0 for text.
func (t *table) notationOf(c *column, cell string, number int) (notation, error) {
	n, hasComma := readings(cell), strings.Contains(cell, ",")
	switch {
	case n == 0 || !hasComma && !strings.Contains(cell, "."):
		return n & point, nil
	case !hasComma && (t.delimiter == ',' || t.numbers&comma == 0 || c.words):
		doubtful := t.delimiter == ';' && t.numbers == 0 || t.numbers&comma != 0 || c.grouped && !c.words
		if n == point|comma && doubtful && c.numbers != point {
			t.warnOnce(c, number, "%q in column %q is read with a decimal point: if the point separates thousands, export the numbers without it", cell, c.name)
		}
		return n & point, nil
	case c.words:
		return 0, nil
	case t.delimiter == ',' && (n == comma || c.numbers&comma != 0):
		// Between commas, 1,5 is as likely a list as a number.
		t.warnOnce(c, number, "%.40q in column %q is read as text: if it is a number, write it with a decimal point, or separate cells with semicolons", cell, c.name)
		return 0, nil
	case n == comma && t.numbers&comma == 0:
		return 0, errorAt(number, "%.40q in column %q has a decimal comma, but the first rows have none: write numbers with a decimal point", cell, c.name)
	case n == point|comma:
		n = c.numbers
		if n == 0 && t.delimiter == ',' {
			n = point
		} else if n == 0 && hasComma {
			n = t.numbers
		}
		if n != point && n != comma {
			return 0, errorAt(number, "%q in column %q may have three decimals or a thousands separator: write numbers with a decimal point and no separator", cell, c.name)
		}
	}
	if n == comma {
		t.warnOnce(c, number, "column %q is read with decimal commas, as in %.40q", c.name, cell)
	} else if hasComma {
		t.warnOnce(c, number, "column %q is read with commas between thousands, as in %.40q", c.name, cell)
	}
	return n, nil
}

func (t *table) warnOnce(c *column, number int, format string, args ...any) {
	if !c.warned {
		c.warned = true
		t.lines.warn(number, format, args...)
	}
}
