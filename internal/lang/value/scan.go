package value

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// The scanner is hand-written because it runs on every byte of every record,
// and no library validates all of a document while decoding only some fields
// without allocating. Its functions take a position in s and return the one
// after what they read, or a negative fault.

// MaxDepth is how deeply lists and objects may nest in JSON.
const MaxDepth = 512

// rereadDepth is the depth at which reading a value that is already accepted starts.
// Joins and aggregates wrap input in further levels, which must not hide its fields.
const rereadDepth = -16 * MaxDepth

const (
	faultSyntax = iota
	faultDepth
	faultEscape
)

func fault(position, cause int) int { return ^(position<<2 | cause) }

func faultError(s string, f int) error {
	i, cause := ^f>>2, ^f&3
	switch {
	case skipSpace(s, 0) == len(s):
		return errors.New("invalid JSON: it is empty")
	case i >= len(s):
		return fmt.Errorf("invalid JSON: it breaks off after %d bytes", len(s))
	case cause == faultDepth:
		return fmt.Errorf("JSON is nested more than %d levels deep at byte %d", MaxDepth, i+1)
	case cause == faultEscape:
		return fmt.Errorf("invalid JSON: bad escape %q at byte %d", s[i:min(i+6, len(s))], i+1)
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	if r == utf8.RuneError && size == 1 {
		return fmt.Errorf("invalid JSON: byte %d (0x%02x) is not UTF-8", i+1, s[i])
	}
	return fmt.Errorf("invalid JSON: unexpected %q at byte %d", r, i+1)
}

// Parse validates json, which must be UTF-8, and returns a value that aliases it.
func Parse(json string) (Value, error) {
	start := skipSpace(json, 0)
	return whole(json, start, skipValue(json, start, 0))
}

// whole returns the value from start to end, if only white space follows it.
func whole(s string, start, end int) (Value, error) {
	if end < 0 {
		return Value{}, faultError(s, end)
	}
	if i := skipSpace(s, end); i < len(s) {
		return Value{}, faultError(s, fault(i, faultSyntax))
	}
	return decode(s[start:end]), nil
}

// Trusted is Parse without the validation, for JSON that edge wrote itself. On
// anything else its result is unspecified, but safe to use.
func Trusted(json string) Value {
	end := len(json)
	for end > 0 && json[end-1] <= ' ' {
		end--
	}
	return decode(json[skipSpace(json[:end], 0):end])
}

// decode reads one valid JSON value with no space around it.
func decode(s string) Value {
	switch at(s, 0) {
	case '"':
		if len(s) < 2 {
			return Value{}
		}
		s = s[1 : len(s)-1]
		if strings.IndexByte(s, '\\') >= 0 {
			s = unescape(s)
		}
		return Text(s)
	case '{':
		return fromString(formRawObject, s)
	case '[':
		return fromString(formRawList, s)
	case 't':
		return Bool(true)
	case 'f':
		return Bool(false)
	case 'n':
		return Value{}
	}
	v, _ := parseNumber(s)
	return v
}

// at returns s[i], or 0 outside s.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipSpace(s string, i int) int {
	for uint(i) < uint(len(s)) && isSpace(s[i]) {
		i++
	}
	return i
}

func skipDigits(s string, i int) int {
	for uint(i) < uint(len(s)) && s[i]-'0' <= 9 {
		i++
	}
	return i
}

// skipValue validates the value at i, which lies inside depth containers.
func skipValue(s string, i, depth int) int {
	switch at(s, i) {
	case '"':
		end, _ := skipString(s, i+1)
		return end
	case '{':
		return skipContainer(s, i, depth+1, '}')
	case '[':
		return skipContainer(s, i, depth+1, ']')
	case 't':
		if strings.HasPrefix(s[i:], "true") {
			return i + 4
		}
	case 'f':
		if strings.HasPrefix(s[i:], "false") {
			return i + 5
		}
	case 'n':
		if strings.HasPrefix(s[i:], "null") {
			return i + 4
		}
	default:
		return skipNumber(s, i)
	}
	return fault(i, faultSyntax)
}

func skipContainer(s string, i, depth int, closer byte) int {
	if depth > MaxDepth {
		return fault(i, faultDepth)
	}
	i = skipSpace(s, i+1)
	if at(s, i) == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if at(s, i) != '"' {
				return fault(i, faultSyntax)
			}
			i, _ = skipString(s, i+1)
			if i < 0 {
				return i
			}
			i = skipSpace(s, i)
			if at(s, i) != ':' {
				return fault(i, faultSyntax)
			}
			i = skipSpace(s, i+1)
		}
		i = skipValue(s, i, depth)
		if i < 0 {
			return i
		}
		switch i = skipSpace(s, i); at(s, i) {
		case ',':
			i = skipSpace(s, i+1)
		case closer:
			return i + 1
		default:
			return fault(i, faultSyntax)
		}
	}
}

// scanName reads a field's name and colon, and returns where its value starts.
func scanName(s string, i int) (name string, next int) {
	if at(s, i) != '"' {
		return "", fault(i, faultSyntax)
	}
	end, escaped := skipString(s, i+1)
	if end < 0 {
		return "", end
	}
	name = s[i+1 : end-1]
	if escaped {
		name = unescape(name)
	}
	i = skipSpace(s, end)
	if at(s, i) != ':' {
		return "", fault(i, faultSyntax)
	}
	return name, skipSpace(s, i+1)
}

func skipNumber(s string, i int) int {
	if at(s, i) == '-' {
		i++
	}
	switch c := at(s, i); {
	case c == '0':
		i++
	case c-'1' <= 8:
		i = skipDigits(s, i+1)
	default:
		return fault(i, faultSyntax)
	}
	if at(s, i) == '.' {
		i++
		if at(s, i)-'0' > 9 {
			return fault(i, faultSyntax)
		}
		i = skipDigits(s, i)
	}
	if at(s, i)|0x20 == 'e' {
		i++
		if at(s, i) == '+' || at(s, i) == '-' {
			i++
		}
		if at(s, i)-'0' > 9 {
			return fault(i, faultSyntax)
		}
		i = skipDigits(s, i)
	}
	return i
}

// plain reports whether c is ASCII that stands for itself in a JSON string.
func plain(c byte) bool { return c-' ' < 0x60 && c != '"' && c != '\\' }

// skipString validates a string from just after its opening quote.
func skipString(s string, i int) (end int, escaped bool) {
	for {
		if len(s) >= wordSize {
			m := specials(word(s, i))
			if m == 0 {
				i += wordSize
				continue
			}
			i += bits.TrailingZeros64(m) >> 3
		} else {
			for plain(at(s, i)) {
				i++
			}
		}
		switch c := at(s, i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			escaped = true
			i = skipEscape(s, i)
		case c < ' ':
			i = fault(i, faultSyntax)
		default:
			i = skipRunes(s, i)
		}
		if i < 0 {
			return i, false
		}
	}
}

// skipRunes validates a run of characters beyond ASCII.
func skipRunes(s string, i int) int {
	for at(s, i) >= utf8.RuneSelf {
		_, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 {
			return fault(i, faultSyntax)
		}
		i += size
	}
	return i
}
