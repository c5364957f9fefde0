package datum

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// AnyScale asks Unscaled for as many places as the number has.
const AnyScale = -1

// Unscaled returns v × 10^scale, which must be whole, and the scale.
func Unscaled(v value.Value, scale int) (*big.Int, int, error) {
	number, ok := v.Number()
	if !ok {
		return nil, 0, Mismatch(v, "a decimal")
	}
	mantissa, power, _ := strings.Cut(strings.ToLower(number.String()), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	fraction = strings.TrimRight(fraction, "0")
	exponent, _ := strconv.ParseInt(power, 10, 32) // 0 if there is none, and the limit if it is vast
	places := int64(len(fraction)) - exponent
	if scale == AnyScale {
		scale = int(max(0, places))
	}
	shift := int64(scale) - places
	if max(shift, -shift, int64(scale), int64(len(mantissa))) > 2*value.MaxDigits {
		return nil, 0, fmt.Errorf("%s has too many digits", v.Describe())
	}
	n, _ := new(big.Int).SetString(whole+fraction, 10)
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(shift, -shift)), nil)
	if shift >= 0 {
		return n.Mul(n, factor), scale, nil
	}
	if _, rest := n.QuoRem(n, factor, new(big.Int)); rest.Sign() != 0 {
		return nil, 0, fmt.Errorf("%s has more than %d decimal places: use round(…, %[2]d), or widen the schema", v.Describe(), scale)
	}
	return n, scale, nil
}

// Precision returns the number of digits in n.
func Precision(n *big.Int) int { return len(strings.TrimPrefix(n.String(), "-")) }

// TwosComplement returns n big-endian, in as few bytes as hold it but at least size.
func TwosComplement(n *big.Int, size int) []byte {
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	b := magnitude.FillBytes(make([]byte, max(size, magnitude.BitLen()/8+1)))
	if n.Sign() < 0 {
		for i := range b {
			b[i] = ^b[i]
		}
	}
	return b
}
