package value

import (
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// Texts that are not Unicode stay distinct, where U+FFFD would merge them into
// one key. A byte that is not UTF-8 is written as the lone surrogate \udc80 to
// \udcff and read back as that byte, as in Python's surrogateescape. Any other
// lone surrogate, such as half an emoji, is held as its three bytes of WTF-8.

const (
	byteEscapes = 0xdc00 // plus a byte from 0x80
	hexDigits   = "0123456789abcdef"
)

func isByteEscape(r rune) bool { return r >= byteEscapes+0x80 && r <= byteEscapes+0xff }

// codeUnit reads \uXXXX at i, or returns -1.
func codeUnit(s string, i int) rune {
	if i+6 > len(s) || s[i] != '\\' || s[i+1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range []byte(s[i+2 : i+6]) {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// codePoint reads \uXXXX at i, or two of them that make a pair.
func codePoint(s string, i int) (r rune, next int) {
	r = codeUnit(s, i)
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, codeUnit(s, i+6)); pair != utf8.RuneError {
			return pair, i + 12
		}
	}
	return r, i + 6
}

func skipEscape(s string, i int) int {
	switch at(s, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	}
	r, next := codePoint(s, i)
	if r < 0 || isByteEscape(r) && spellsRune(s, i) {
		return fault(i, faultEscape)
	}
	return next
}

// spellsRune reports whether the byte escapes at i make a valid character, and so
// would be read as another text.
func spellsRune(s string, i int) bool {
	b := make([]byte, 0, utf8.UTFMax)
	for ; len(b) < cap(b) && isByteEscape(codeUnit(s, i)); i += 6 {
		b = append(b, byte(codeUnit(s, i)))
	}
	_, size := utf8.DecodeRune(b)
	return size > 1
}

// unescape decodes what stands between a JSON string's quotes.
func unescape(s string) string {
	b := make([]byte, 0, len(s))
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			b = append(b, s...)
			return unsafe.String(unsafe.SliceData(b), len(b))
		}
		b = append(b, s[:i]...)
		r, next := codePoint(s, i)
		switch {
		case r < 0:
			c := at(s, i+1)
			if k := strings.IndexByte("bfnrt", c); k >= 0 {
				c = "\b\f\n\r\t"[k]
			}
			b, next = append(b, c), min(i+2, len(s))
		case isByteEscape(r):
			b = append(b, byte(r))
		case utf16.IsSurrogate(r):
			b = append(b, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		default:
			b = utf8.AppendRune(b, r)
		}
		s = s[next:]
	}
}

// AppendString appends s as a JSON string in valid UTF-8. Whatever its bytes,
// Parse reads it back as s.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); {
		if len(s) >= wordSize {
			if skip := bits.TrailingZeros64(specials(word(s, i))) >> 3; skip > 0 {
				i += skip
				continue
			}
		}
		c := s[i]
		if plain(c) {
			i++
			continue
		}
		if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
			i += size
			continue
		}
		dst = append(dst, s[start:i]...)
		if k := strings.IndexByte("\"\\\b\f\n\r\t", c); k >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[k])
			i++
		} else {
			r, size := escapeOf(s[i:])
			dst = append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
			i += size
		}
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

// escapeOf returns the code unit for the control character or the bytes that are
// not UTF-8 at the start of s, and how many bytes it stands for.
func escapeOf(s string) (r rune, size int) {
	if s[0] < ' ' {
		return rune(s[0]), 1
	}
	if s[0] == 0xed && at(s, 1)&0xe0 == 0xa0 && at(s, 2)&0xc0 == 0x80 {
		r = 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f)
		// Another escape behind it could be read as the second half of a pair.
		next, n := utf8.DecodeRuneInString(s[3:])
		if !isByteEscape(r) && (next != utf8.RuneError || n != 1) {
			return r, 3
		}
	}
	return byteEscapes + rune(s[0]), 1
}
