package sqlquery

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"

	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/lang/value"
)

const (
	maxExactInteger = 1 << 53
	// safeDigits is how many digits any REAL keeps.
	safeDigits = 15
	// realOverhead is what an entry of reals.exact takes.
	realOverhead = 64
)

// reals maps exact numbers to SQLite's REALs and back.
//
// A REAL stands for the shortest decimal that reads back as it, so 19.99 is
// still 19.99 in a sum or an answer. A long number has more digits than that.
// It becomes the nearest REAL, which sorts and compares in its place, and is
// remembered so as to be summed and shown exactly. That is sound only if no
// other number has the same REAL. So the first long number starts the statement
// again in a careful run, which remembers every REAL.
type reals struct {
	// exact is nil unless the run is careful. Null marks a REAL that stands for several numbers.
	exact    map[float64]value.Value
	warnings []string
	sources  []string // that have been warned of
}

var errLongNumber = errors.New("a long number needs a careful run")

const askForText = "To get their digits as text, add long_numbers=text, and within JSON use -> for ->>"

func (r *reals) warn(source, format string) {
	if !slices.Contains(r.sources, source) {
		r.sources, r.warnings = append(r.sources, source), append(r.warnings, fmt.Sprintf(format, source))
	}
}

// toCell converts a value from source, which names it in warnings.
func (s *session) toCell(v value.Value, source string) (cell, error) {
	switch v.Kind() {
	case value.KindNull:
		return null, nil
	case value.KindBool:
		if v.Bool() {
			return integerCell(1), nil
		}
		return integerCell(0), nil
	case value.KindText:
		return textCell(v.Text()), nil
	case value.KindNumber:
		if n, ok := v.Int64(); ok {
			return integerCell(n), nil
		}
		if s.LongAsText && isLong(v) {
			return textCell(v.String()), nil
		}
		return s.toReal(v, source)
	}
	return s.jsonCell(v.String(), source)
}

// toFraction is toCell, but makes a REAL of a whole number too if that loses nothing.
func (s *session) toFraction(v value.Value, source string) (cell, error) {
	if n, whole := v.Int64(); whole && -maxExactInteger <= n && n <= maxExactInteger {
		return s.toReal(v, source)
	}
	return s.toCell(v, source)
}

func isLong(v value.Value) bool { return !value.Equal(value.Float(v.Float64()), v) }

func (s *session) toReal(v value.Value, source string) (cell, error) {
	f, r := v.Float64(), &s.reals
	if isLong(v) {
		if r.exact == nil {
			return null, errLongNumber
		}
		r.warn(source, "%s has numbers with more digits than SQLite keeps. They are shown and summed exactly, but comparisons, grouping and other arithmetic see about 16 digits")
	}
	if r.exact != nil {
		if other, seen := r.exact[f]; !seen {
			r.exact[f] = v.Clone()
			s.charge(realOverhead + v.Size())
		} else if !value.Equal(other, v) {
			r.exact[f] = value.Value{}
		}
	}
	return realCell(f), nil
}

// jsonCell returns JSON as text, and takes note of the numbers that ->> may make REALs of.
func (s *session) jsonCell(json, source string) (cell, error) {
	if s.reals.exact == nil && !hasManyDigits(json) {
		return textCell(json), nil
	}
	return textCell(json), s.noteNumbers(value.Trusted(json), source)
}

func hasManyDigits(json string) bool {
	run := 0
	for _, c := range []byte(json) {
		if c-'0' > 9 && c != '.' {
			run = 0
			continue
		}
		run++
		if run > safeDigits {
			return true
		}
	}
	return false
}

func (s *session) noteNumbers(v value.Value, source string) (err error) {
	if _, whole := v.Int64(); !whole && v.Kind() == value.KindNumber {
		_, err = s.toReal(v, source)
		return err
	}
	for item := range v.Items() {
		if err = s.noteNumbers(item, source); err != nil {
			return err
		}
	}
	for _, field := range v.Fields() {
		if err = s.noteNumbers(field, source); err != nil {
			return err
		}
	}
	return nil
}

// fromCell is the inverse of toCell. A blob becomes its Base64.
func (s *session) fromCell(c cell) (value.Value, error) {
	switch c.kind {
	case lib.SQLITE_INTEGER:
		return value.Int(c.integer), nil
	case lib.SQLITE_FLOAT:
		return s.reals.number(c.real)
	case lib.SQLITE_TEXT:
		return value.Text(c.text), nil
	case lib.SQLITE_BLOB:
		return value.Text(base64.StdEncoding.EncodeToString([]byte(c.text))), nil
	}
	return value.Value{}, nil
}

// number returns what a REAL stands for.
func (r *reals) number(f float64) (value.Value, error) {
	switch v, seen := r.exact[f]; {
	case !v.IsNull():
		return v, nil
	case seen && math.Abs(f) >= maxExactInteger:
		return v, errorf(Invalid, "several numbers near %g differ only in digits that SQLite doesn't keep, so it can't tell them apart. %s", f, askForText)
	case seen:
		r.warn("Some numbers", "%s differ only in digits that SQLite doesn't keep, and are rounded to about 16 digits, in sums too. "+askForText)
	case math.IsInf(f, 0):
		return v, errorf(Invalid, "a result is infinite, which JSON can't say: keep numbers below 1.8e308")
	case math.Abs(f) >= 1<<63:
		// SQLite turns an integer that overflows into a REAL without a word.
		r.warn("A result", "%s is beyond 64 bits, where only sum is exact: other arithmetic keeps about 16 digits")
	case math.Abs(f) >= maxExactInteger:
		r.warn("A large result", "%s is a REAL, which keeps about 16 digits: div(a, b) divides whole numbers exactly")
	}
	return value.Float(f), nil
}
