package parquet

import (
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"

	"github.com/edge/edge/internal/lang/value"
)

const (
	// maxDigits is the widest decimal that DuckDB, Spark and most warehouses read. It takes 16 bytes.
	maxDigits  = 38
	timeLayout = "2006-01-02T15:04:05.000Z"
)

// column gathers what its values rule out.
type column struct {
	name  string
	kind  value.Kind
	mixed bool
	// whole and places are the most digits before and after a number's point.
	whole, places      int
	notInt64, notFloat bool
	notTime, notUTF8   bool
}

// encoder converts a value that isn't null.
type encoder func(value.Value) pq.Value

func (c *column) see(v value.Value) {
	if v.IsNull() {
		return
	}
	c.mixed = c.mixed || c.kind != value.KindNull && c.kind != v.Kind()
	c.kind = v.Kind()
	switch c.kind {
	case value.KindNumber:
		text := v.String()
		digits, exponent := split(text)
		c.whole, c.places = max(c.whole, len(digits)+exponent), max(c.places, -exponent)
		exact := value.Trusted(text) // as it comes back from the spool
		if !c.notInt64 {
			_, fits := exact.Int64()
			c.notInt64 = !fits
		}
		// Any 15 digits survive a float, short of the ends of its range.
		if !c.notFloat && (len(digits) > 15 || exponent < -290 || exponent > 290) {
			c.notFloat = !value.Equal(value.Float(exact.Float64()), exact)
		}
	case value.KindText:
		c.notUTF8 = c.notUTF8 || !utf8.ValidString(v.Text())
		if !c.notTime {
			t, err := time.Parse(timeLayout, v.Text())
			c.notTime = err != nil || t.Format(timeLayout) != v.Text()
		}
	}
}

// choose returns a type that loses nothing of any value seen.
func (c *column) choose(leastScale int) (pq.Node, encoder) {
	isBound := c.name == "window_start" || c.name == "window_end"
	asJSON := func(v value.Value) pq.Value { return pq.ByteArrayValue(v.AppendJSON(nil)) }
	asText := func(v value.Value) pq.Value { return pq.ByteArrayValue([]byte(v.Text())) }
	switch {
	case c.mixed, c.kind == value.KindList, c.kind == value.KindObject:
		return pq.JSON(), asJSON
	case c.kind == value.KindBool:
		return pq.Leaf(pq.BooleanType), func(v value.Value) pq.Value { return pq.BooleanValue(v.Bool()) }
	case c.kind == value.KindText && !c.notTime && c.name != "key", c.kind == value.KindNull && isBound:
		return pq.Timestamp(pq.Millisecond), func(v value.Value) pq.Value {
			t, _ := time.Parse(timeLayout, v.Text()) // It has been parsed before.
			return pq.Int64Value(t.UnixMilli())
		}
	case c.notUTF8:
		return pq.Leaf(pq.ByteArrayType), asText
	case c.kind != value.KindNumber:
		return pq.String(), asText
	case !c.notInt64 && leastScale == 0:
		return pq.Int(64), func(v value.Value) pq.Value {
			n, _ := v.Int64()
			return pq.Int64Value(n)
		}
	case c.whole+c.places <= maxDigits:
		scale := min(max(c.places, leastScale), maxDigits-c.whole)
		return pq.Decimal(scale, maxDigits, pq.FixedLenByteArrayType(16)), func(v value.Value) pq.Value { return decimal(v.String(), scale) }
	case !c.notFloat:
		return pq.Leaf(pq.DoubleType), func(v value.Value) pq.Value { return pq.DoubleValue(v.Float64()) }
	}
	return pq.String(), asJSON
}

// split returns a JSON number's size as digits × 10^exponent, with no zeros around the digits.
func split(number string) (digits string, exponent int) {
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		written, _ := strconv.ParseInt(number[at+1:], 10, 24) // One that is out of range comes back as the nearest.
		number, exponent = number[:at], int(written)
	}
	whole, fraction, _ := strings.Cut(number, ".")
	all := strings.TrimLeft(whole+fraction, "-0")
	if all == "" {
		return "", 0
	}
	digits = strings.TrimRight(all, "0")
	return digits, exponent - len(fraction) + len(all) - len(digits)
}

var twoTo128 = new(big.Int).Lsh(big.NewInt(1), 128)

// decimal returns number × 10^scale in two's complement.
func decimal(number string, scale int) pq.Value {
	digits, exponent := split(number)
	n, _ := new(big.Int).SetString("0"+digits+strings.Repeat("0", exponent+scale), 10)
	if number[0] == '-' && digits != "" {
		n.Sub(twoTo128, n)
	}
	return pq.FixedLenByteArrayValue(n.FillBytes(make([]byte, 16)))
}
