package op

import (
	"strconv"
	"strings"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// AppendRank appends bytes that sort as [value.Compare] sorts numbers and texts,
// or in reverse. No result is a prefix of another.
func AppendRank(dst []byte, v value.Value, reverse bool) []byte {
	start := len(dst)
	if number, ok := v.Number(); ok {
		dst = appendMagnitude(dst, number.String())
	} else if v.Kind() == value.KindNumber {
		dst = appendMagnitude(dst, v.String())
	} else {
		dst = append(dst, 4)
	}
	dst = append(dst, FlagIf(v.Kind() == value.KindText, 1))
	if v.Kind() == value.KindText {
		dst = AppendTerminated(dst, v.Text())
	}
	if reverse {
		invert(dst[start:])
	}
	return dst
}

// appendMagnitude appends a JSON number as its sign, exponent and digits.
func appendMagnitude(dst []byte, number string) []byte {
	number, negative := strings.CutPrefix(strings.ToLower(number), "-")
	mantissa, exponent, _ := strings.Cut(number, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return append(dst, 2)
	}
	power, _ := strconv.ParseInt(exponent, 10, 48) // 0 if there is none, and clamped if huge
	dst = append(dst, 3-FlagIf(negative, 2))
	start := len(dst)
	dst = wire.AppendSortable(dst, power+int64(len(digits)-len(fraction)))
	dst = append(append(dst, strings.TrimRight(digits, "0")...), 0)
	if negative {
		invert(dst[start:])
	}
	return dst
}

// AppendTerminated appends text so that it sorts by its bytes, whatever follows.
func AppendTerminated(dst []byte, text string) []byte {
	return append(append(dst, strings.ReplaceAll(text, "\x00", "\x00\xff")...), 0, 1)
}

// AppendReversed appends text so that it sorts by its bytes, in reverse.
func AppendReversed(dst []byte, text string) []byte {
	start := len(dst)
	dst = AppendTerminated(dst, text)
	invert(dst[start:])
	return dst
}

// Terminated returns the text that AppendTerminated has put at the start of data.
func Terminated(data string) string {
	text, _, _ := strings.Cut(data, "\x00\x01")
	return strings.ReplaceAll(text, "\x00\xff", "\x00")
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

const SortableSize = 8

// LastSortable returns the number that ends a row's key.
func LastSortable(key string) int64 {
	in := wire.NewReader(key[max(0, len(key)-SortableSize):])
	return in.Sortable()
}
