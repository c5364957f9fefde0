package value

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// This file reads numbers as other systems write them.

// maxUnscaledBytes is enough for the 1,000 digits of PostgreSQL's widest NUMERIC.
const maxUnscaledBytes = 512

// FromUnscaled returns unscaled × 10^-scale, where unscaled is big-endian two's complement.
func FromUnscaled(unscaled []byte, scale int64) (Value, error) {
	if len(unscaled) == 0 {
		return Value{}, errors.New("a decimal has no bytes")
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
		return Decimal(n, -int(scale)), nil
	}
	if len(unscaled) <= maxUnscaledBytes {
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0]&0x80 != 0 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		if v, ok := ParseNumber(n.String() + "e" + strconv.FormatInt(-scale, 10)); ok {
			return v, nil
		}
	}
	return Value{}, fmt.Errorf("a decimal of %d bytes with scale %d has too many digits", len(unscaled), scale)
}

// ConnectDecimal reads a decimal in the JSON of Kafka Connect: a number, Base64
// that needs scale, or Debezium's {"scale": …, "value": …}, which has its own.
func ConnectDecimal(v, scale Value) (Value, error) {
	if v.Kind() == KindObject {
		v, scale = v.Field("value"), v.Field("scale")
	}
	if v.Kind() == KindNumber {
		return v, nil
	}
	unscaled, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil || len(unscaled) == 0 {
		return v, fmt.Errorf("the decimal %s is neither Base64 nor a number", abbreviate(v.String()))
	}
	number, _ := scale.Number()
	places, ok := number.Int64()
	if !ok {
		return v, fmt.Errorf("the decimal %s needs its scale, a whole number of places, and that is %s", abbreviate(v.String()), abbreviate(scale.String()))
	}
	return FromUnscaled(unscaled, places)
}

// nonFinite matches strings too, so that what is inside them is passed over.
var nonFinite = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|[-+]?\b(?:NaN|Infinity)\b`)

// NullNonFinite returns json with null for each bare NaN and Infinity, which
// Python writes and JSON lacks.
func NullNonFinite(json string) string {
	if !HasNonFinite(json) {
		return json
	}
	return nonFinite.ReplaceAllStringFunc(json, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return "null"
	})
}

// HasNonFinite is false where [NullNonFinite] surely has nothing to do.
func HasNonFinite(json string) bool {
	return strings.Contains(json, "NaN") || strings.Contains(json, "Infinity")
}
