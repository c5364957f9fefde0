package datum

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// maxDecimalBytes is enough for the 1,000 digits of PostgreSQL's widest NUMERIC.
const maxDecimalBytes = 512

// Decimal returns unscaled × 10^-scale, where unscaled is big-endian two's complement.
func Decimal(unscaled []byte, scale int64) (value.Value, error) {
	if len(unscaled) == 0 {
		return value.Value{}, errors.New("a decimal has no bytes")
	}
	// A fixed size pads with the sign.
	for len(unscaled) > 8 && int8(unscaled[0]) == int8(unscaled[1])>>7 {
		unscaled = unscaled[1:]
	}
	if len(unscaled) <= 8 && 0 <= scale && scale <= 18 {
		n := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			n = n<<8 | int64(b)
		}
		return value.Decimal(n, -int(scale)), nil
	}
	if len(unscaled) <= maxDecimalBytes {
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0]&0x80 != 0 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		if v, ok := value.ParseNumber(n.String() + "e" + strconv.FormatInt(-scale, 10)); ok {
			return v, nil
		}
	}
	return value.Value{}, fmt.Errorf("a decimal of %d bytes with scale %d has too many digits", len(unscaled), scale)
}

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
