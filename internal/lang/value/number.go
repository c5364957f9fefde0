package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxDigits is how many digits a number may have on each side of its point, when
// written out in full. A number beyond that passes through a pipeline as it was
// written, but nothing computes with it.
const MaxDigits = 1000

const (
	maxScale   = 18 // the most digits after the point in formDecimal
	exactFloat = 1 << 53
)

var pow10 = [maxScale + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// ParseNumber reads a decimal number exactly. Besides JSON's spellings it takes
// "+1", "007", ".5" and "5.". It refuses a number beyond MaxDigits. The result may
// alias text.
func ParseNumber(text string) (Value, bool) {
	if v, ok := parseNumber(text); ok && v.form != formHuge {
		return v, true
	}
	return Value{}, false
}

func parseNumber(s string) (Value, bool) {
	i := 0
	if at(s, 0) == '-' {
		i++
	}
	if i == len(s) || len(s)-i > maxScale {
		return parseAnyNumber(s)
	}
	var n int64
	exp := 0
	for first := i; i < len(s); i++ {
		switch c := s[i]; {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && exp == 0 && i > first && i < len(s)-1:
			exp = i + 1 - len(s)
		default:
			return parseAnyNumber(s)
		}
	}
	if s[0] == '-' {
		n = -n
	}
	return decimal(n, int32(exp)), true
}

// decimal returns n × 10^exp, for -maxScale ≤ exp ≤ 0.
func decimal(n int64, exp int32) Value {
	for exp < 0 && n%10 == 0 {
		n /= 10
		exp++
	}
	return Value{form: formDecimal, n: n, exp: exp}
}

// Decimal returns coefficient × 10^exp, exactly.
func Decimal(coefficient int64, exp int) Value {
	if -maxScale <= exp && exp <= 0 {
		return decimal(coefficient, int32(exp))
	}
	v, _ := parseAnyNumber(strconv.FormatInt(coefficient, 10) + "e" + strconv.Itoa(exp))
	return v
}

// Decimal returns an exact number of ordinary size as coefficient × 10^exp.
func (v Value) Decimal() (coefficient int64, exp int32, ok bool) {
	return v.n, v.exp, v.form == formDecimal
}

func parseAnyNumber(s string) (Value, bool) {
	var d digits
	if !d.parse(s) {
		return Value{}, false
	}
	if v, ok := d.small(); ok {
		return v, true
	}
	if !d.within(MaxDigits) {
		return fromString(formHuge, s), true
	}
	return fromString(formLong, s), true
}

// digits is a number of any size as ±0.(head)(tail) × 10^point. Head and tail are
// the significant digits from before and after the written point, kept apart so
// that reading allocates nothing. Zero has none.
type digits struct {
	head, tail string
	point      int64
	negative   bool
}

func (d *digits) parse(s string) bool {
	i := 0
	if c := at(s, 0); c == '-' || c == '+' {
		d.negative, i = c == '-', 1
	}
	end := skipDigits(s, i)
	d.head = s[i:end]
	if at(s, end) == '.' {
		i, end = end+1, skipDigits(s, end+1)
		d.tail = s[i:end]
	}
	if d.len() == 0 {
		return false
	}
	if at(s, end)|0x20 == 'e' {
		i = end + 1
		if at(s, i) == '-' || at(s, i) == '+' {
			i++
		}
		if i == len(s) || skipDigits(s, i) != len(s) {
			return false
		}
		exp, _ := strconv.ParseInt(s[end+1:], 10, 62) // saturates, far beyond MaxDigits
		d.point = exp
	} else if end != len(s) {
		return false
	}

	d.head = strings.TrimLeft(d.head, "0")
	d.point += int64(len(d.head))
	if d.head == "" {
		tail := strings.TrimLeft(d.tail, "0")
		d.point -= int64(len(d.tail) - len(tail))
		d.tail = tail
	}
	d.tail = strings.TrimRight(d.tail, "0")
	if d.tail == "" {
		d.head = strings.TrimRight(d.head, "0")
	}
	if d.len() == 0 {
		*d = digits{}
	}
	return true
}

func (d *digits) len() int   { return len(d.head) + len(d.tail) }
func (d *digits) exp() int64 { return d.point - int64(d.len()) }

func (d *digits) within(limit int64) bool { return d.point <= limit && d.exp() >= -limit }

// digit returns the ith significant digit, and '0' on either side of them.
func (d *digits) digit(i int) byte {
	if i < len(d.head) {
		return max(at(d.head, i), '0')
	}
	return max(at(d.tail, i-len(d.head)), '0')
}

// small returns d in formDecimal, if it fits.
func (d *digits) small() (Value, bool) {
	width := max(d.point, int64(d.len()))
	if width > 19 || d.exp() < -maxScale {
		return Value{}, false
	}
	var n uint64
	for i := range int(width) {
		n = n*10 + uint64(d.digit(i)-'0')
	}
	if n > math.MaxInt64 && (!d.negative || n != 1<<63) {
		return Value{}, false
	}
	if d.negative {
		n = -n
	}
	return Value{form: formDecimal, n: int64(n), exp: int32(min(d.exp(), 0))}, true
}

// plainZeros is the most zeros that pad a number before it takes an exponent.
const plainZeros = 40

func (d *digits) append(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	point, scientific := int(d.point), d.exp() > plainZeros || d.point < -plainZeros
	if scientific {
		point = 1
	}
	for i := min(point-1, 0); i < max(point, d.len()); i++ {
		if i == point {
			dst = append(dst, '.')
		}
		dst = append(dst, d.digit(i))
	}
	if scientific {
		dst = strconv.AppendInt(append(dst, 'e'), d.point-1, 10)
	}
	return dst
}

// digits returns a number's digits.
func (v Value) digits() (d digits) {
	if v.form == formLong || v.form == formHuge {
		d.parse(v.str())
	} else {
		d.parse(string(v.appendNumber(make([]byte, 0, 32))))
	}
	return d
}

func (v Value) appendNumber(dst []byte) []byte {
	var d digits
	switch v.form {
	case formDecimal:
		return appendDecimal(dst, v.n, v.exp)
	case formHuge:
		return append(dst, v.str()...)
	case formFloat:
		f := v.float()
		if size := math.Abs(f); size == 0 || size > 1e-30 && size < 1e30 {
			return strconv.AppendFloat(dst, f, 'f', -1, 64)
		}
		d.parse(strconv.FormatFloat(f, 'e', -1, 64))
	default:
		d.parse(v.str())
	}
	return d.append(dst)
}

func appendDecimal(dst []byte, n int64, exp int32) []byte {
	if exp == 0 {
		return strconv.AppendInt(dst, n, 10)
	}
	u, unit := uint64(n), uint64(pow10[-exp])
	if n < 0 {
		dst, u = append(dst, '-'), -u
	}
	dst = strconv.AppendUint(dst, u/unit, 10)
	// Adding unit keeps the fraction's leading zeros, behind a 1 that the point replaces.
	point := len(dst)
	dst = strconv.AppendUint(dst, unit+u%unit, 10)
	dst[point] = '.'
	return dst
}

// Number returns v if it is a number, or the number that its text spells. It is
// false for anything else, and beyond MaxDigits.
func (v Value) Number() (Value, bool) {
	switch v.form {
	case formDecimal, formLong, formFloat:
		return v, true
	case formText:
		return ParseNumber(v.str())
	default:
		return Value{}, false
	}
}

// NeedNumber is Number with an error that says why v is none.
func (v Value) NeedNumber() (Value, error) {
	if n, ok := v.Number(); ok {
		return n, nil
	}
	if _, numeric := parseNumber(v.Text()); numeric || v.form == formHuge {
		return Value{}, fmt.Errorf("%s is out of range: the limit is %d digits on each side of the point", v.Describe(), MaxDigits)
	}
	return Value{}, fmt.Errorf("%s is not a number", v.Describe())
}

// IsFloat reports whether v is an inexact number.
func (v Value) IsFloat() bool { return v.form == formFloat }

// Int64 returns a whole number that fits in 64 bits. It is false for a text.
func (v Value) Int64() (int64, bool) {
	if v.form == formFloat {
		v = v.exact()
	}
	if v.form != formDecimal || v.exp != 0 {
		return 0, false
	}
	return v.n, true
}

// Float64 returns the float nearest to a number, which is infinite beyond about
// 1.8e308. For any other kind it returns 0.
func (v Value) Float64() float64 {
	switch {
	case v.form == formFloat:
		return v.float()
	case v.form == formDecimal && (v.exp == 0 || -exactFloat <= v.n && v.n <= exactFloat):
		return float64(v.n) / float64(pow10[-v.exp])
	case v.Kind() == KindNumber:
		f, _ := strconv.ParseFloat(string(v.appendNumber(make([]byte, 0, 32))), 64) // the only error is the range
		return f
	}
	return 0
}

// exact returns the decimal that a float stands for, and any other v as it is.
func (v Value) exact() Value {
	if v.form != formFloat {
		return v
	}
	if f := v.float(); f == math.Trunc(f) && math.Abs(f) <= exactFloat {
		return Int(int64(f))
	}
	v, _ = parseNumber(strconv.FormatFloat(v.float(), 'g', -1, 64))
	return v
}
