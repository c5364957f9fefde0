package value

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// The operations here take numbers or numeric text, and give null if either is
// null. Their errors are an operand that is no number, and a result out of range.

var (
	errRange      = fmt.Errorf("the result is out of range: the limit is %d digits on each side of the point", MaxDigits)
	errFloatRange = errors.New("the result is out of range for a float")
)

// Add returns a + b, which is exact unless one is a float.
func Add(a, b Value) (Value, error) { return arithmetic('+', a, b) }

// Sub returns a − b, which is exact unless one is a float.
func Sub(a, b Value) (Value, error) { return arithmetic('-', a, b) }

// Mul returns a × b, which is exact unless one is a float.
func Mul(a, b Value) (Value, error) { return arithmetic('*', a, b) }

// Mod returns the remainder of a / b with the sign of a, or null if b is zero. It
// is exact unless one is a float.
func Mod(a, b Value) (Value, error) { return arithmetic('%', a, b) }

// Div returns the float nearest to a / b, or null if b is zero.
func Div(a, b Value) (Value, error) { return arithmetic('/', a, b) }

func arithmetic(op byte, a, b Value) (_ Value, err error) {
	if a.form != formDecimal || b.form != formDecimal {
		if a.IsNull() || b.IsNull() {
			return Value{}, nil
		}
		if a, err = a.NeedNumber(); err != nil {
			return Value{}, err
		}
		if b, err = b.NeedNumber(); err != nil {
			return Value{}, err
		}
	}
	switch {
	case b.n == 0 && (op == '/' || op == '%'):
		return Value{}, nil
	case a.form == formDecimal && b.form == formDecimal:
		if v, ok := smallArithmetic(op, a, b); ok {
			return v, nil
		}
	case a.form == formFloat || b.form == formFloat:
		return floatArithmetic(op, a.Float64(), b.Float64())
	}
	return wideArithmetic(op, a.wide(), b.wide())
}

func smallArithmetic(op byte, a, b Value) (Value, bool) {
	if op == '*' {
		n, ok := mul64(a.n, b.n)
		return decimal(n, a.exp+b.exp), ok && a.exp+b.exp >= -maxScale
	}
	x, y, exp, ok := align(a.n, a.exp, b.n, b.exp)
	if !ok {
		return Value{}, false
	}
	switch op {
	case '+':
		x, ok = add64(x, y)
	case '-':
		x, ok = x-y, (x-y < x) == (y > 0)
	case '%':
		x %= y
	default:
		return Float(float64(x) / float64(y)), max(magnitude(x), magnitude(y)) <= exactFloat
	}
	return decimal(x, exp), ok
}

func floatArithmetic(op byte, x, y float64) (Value, error) {
	if math.IsInf(x, 0) || math.IsInf(y, 0) {
		return Value{}, errFloatRange
	}
	switch op {
	case '+':
		x += y
	case '-':
		x -= y
	case '*':
		x *= y
	case '%':
		x = math.Mod(x, y)
	default:
		x /= y
	}
	return finite(x)
}

func finite(f float64) (Value, error) {
	if v := Float(f); !v.IsNull() {
		return v, nil
	}
	return Value{}, errFloatRange
}

func wideArithmetic(op byte, x, y *wide) (Value, error) {
	if op == '*' {
		x.n.Mul(&x.n, &y.n)
		x.exp += y.exp
		return inRange(x.value())
	}
	x.align(y)
	switch op {
	case '+':
		x.n.Add(&x.n, &y.n)
	case '-':
		x.n.Sub(&x.n, &y.n)
	case '%':
		x.n.Rem(&x.n, &y.n)
	default:
		f, _ := new(big.Rat).SetFrac(&x.n, &y.n).Float64()
		return finite(f)
	}
	return inRange(x.value())
}

func inRange(v Value) (Value, error) {
	if v.form == formHuge {
		return Value{}, errRange
	}
	return v, nil
}

// Rounding says where a number between two steps goes.
type Rounding uint8

// The ways to round.
const (
	Nearest Rounding = iota // halves go away from zero
	Floor
	Ceiling
	TowardZero
)

// Round rounds v to a number of places after the point, which may be negative.
// The result is exact, also for a float.
func Round(v Value, places int, mode Rounding) (Value, error) {
	if v.IsNull() {
		return v, nil
	}
	v, err := v.NeedNumber()
	if err != nil {
		return Value{}, err
	}
	if places < -MaxDigits || places > MaxDigits {
		return Value{}, fmt.Errorf("%d places are out of range: the limit is %d", places, MaxDigits)
	}
	v = v.exact()
	if v.form == formDecimal && places >= 0 {
		if places >= int(-v.exp) {
			return v, nil
		}
		unit := pow10[int(-v.exp)-places]
		rest := v.n % unit
		return decimal(v.n/unit+mode.step(rest, 2*magnitude(rest) >= uint64(unit)), int32(-places)), nil
	}
	w := v.wide()
	if places >= -w.exp {
		return v, nil
	}
	unit, rest := bigPow10(-w.exp-places), new(big.Int)
	w.n.QuoRem(&w.n, unit, rest)
	w.n.Add(&w.n, big.NewInt(mode.step(int64(rest.Sign()), rest.Lsh(rest, 1).CmpAbs(unit) >= 0)))
	w.exp = -places
	return inRange(w.value())
}

// step returns what to add to a truncated number, given the sign of what was cut
// off and whether that was at least half a unit.
func (r Rounding) step(rest int64, half bool) int64 {
	switch {
	case rest > 0 && (r == Ceiling || r == Nearest && half):
		return 1
	case rest < 0 && (r == Floor || r == Nearest && half):
		return -1
	}
	return 0
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func add64(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }

func mul64(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

// align gives two decimals one exponent, if their coefficients still fit.
func align(a int64, aExp int32, b int64, bExp int32) (x, y int64, exp int32, ok bool) {
	switch {
	case aExp > bExp:
		a, ok = mul64(a, pow10[aExp-bExp])
		return a, b, bExp, ok
	case aExp < bExp:
		b, ok = mul64(b, pow10[bExp-aExp])
		return a, b, aExp, ok
	}
	return a, b, aExp, true
}

// wide is n × 10^exp.
type wide struct {
	n   big.Int
	exp int
}

// wide returns an exact number, whose size the caller has bounded, as a new wide.
func (v Value) wide() *wide {
	w := new(wide)
	if v.form == formDecimal {
		w.n.SetInt64(v.n)
		w.exp = int(v.exp)
		return w
	}
	d := v.digits()
	w.n.SetString(d.head+d.tail, 10)
	w.exp = int(d.exp())
	if d.negative {
		w.n.Neg(&w.n)
	}
	return w
}

func bigPow10(n int) *big.Int {
	if n <= maxScale {
		return big.NewInt(pow10[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// align gives w and x one exponent.
func (w *wide) align(x *wide) {
	if w.exp < x.exp {
		w, x = x, w
	}
	if w.exp > x.exp {
		w.n.Mul(&w.n, bigPow10(w.exp-x.exp))
		w.exp = x.exp
	}
}

func (w *wide) value() Value {
	v, _ := parseAnyNumber(w.n.String() + "e" + strconv.Itoa(w.exp))
	return v
}
