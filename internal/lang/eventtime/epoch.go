package eventtime

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

// An epochUnit is what an epoch number counts.
type epochUnit uint8

const (
	bySize epochUnit = iota
	seconds
	millis
	micros
	nanos
)

var epochUnits = map[string]epochUnit{
	"": bySize, "auto": bySize, "unix_s": seconds, "unix_ms": millis, "unix_us": micros, "unix_ns": nanos,
}

// parse converts a number to milliseconds.
func (u epochUnit) parse(number value.Value) (int64, error) {
	n, ok := number.Int64()
	if !ok {
		return u.parseDecimal(number)
	}
	if u == bySize {
		switch {
		case -1e11 < n && n < 1e11:
			u = seconds
		case 19e12 < n && n < 21e12:
			// As milliseconds this is after the year 2500.
			return n, refuseCompactDate(strconv.FormatInt(n, 10))
		case 19e15 < n && n < 21e15:
			// And so is this, as microseconds.
			return n / 1e3, refuseCompactDate(strconv.FormatInt(n, 10))
		case -1e14 < n && n < 1e14:
			u = millis
		case -1e17 < n && n < 1e17:
			u = micros
		default:
			u = nanos
		}
	}
	switch u {
	case seconds:
		if n < Min/Second || n > Max/Second {
			return 0, errRange
		}
		return n * Second, nil
	case micros:
		return FloorDiv(n, 1e3), nil
	case nanos:
		return FloorDiv(n, 1e6), nil
	default:
		return n, nil
	}
}

// parseDecimal converts a fraction or a long number, in exact arithmetic.
func (u epochUnit) parseDecimal(number value.Value) (int64, error) {
	// No unit needs more places, and this makes a float exact.
	cut, err := value.Round(number, 3, value.Floor)
	if err != nil {
		return 0, errRange
	}
	if u == bySize {
		if maybeSerial(number) {
			return 0, errMaybeSerial
		}
		u = seconds
		for _, limit := range [...]int64{1e11, 1e14, 1e17} {
			if value.Compare(number, value.Int(limit)) < 0 && value.Compare(number, value.Int(-limit)) > 0 {
				break
			}
			u++
		}
	}
	// An error gives null, which is no Int64.
	scaled, _ := value.Mul(cut, [...]value.Value{
		seconds: value.Int(1000), millis: value.Int(1), micros: value.Decimal(1, -3), nanos: value.Decimal(1, -6),
	}[u])
	scaled, _ = value.Round(scaled, 0, value.Floor)
	if ms, ok := scaled.Int64(); ok {
		return ms, nil
	}
	return 0, errRange
}

// refuseCompactDate fails for digits such as 20260403, which spell a date in
// 1900 to 2099 and would be an epoch time in the 1970s or after 2500. Ten digits
// pass: they are the epoch seconds of our own time.
func refuseCompactDate(s string) error {
	var pattern string
	switch len(s) {
	case 8:
		pattern = "%Y%m%d"
	case 12:
		pattern = "%Y%m%d%H%M"
	case 14:
		pattern = "%Y%m%d%H%M%S"
	case 17:
		pattern, s = "%Y%m%d%H%M%S%f", s[:14]
	}
	if pattern == "" || s[:2] != "19" && s[:2] != "20" {
		return nil
	}
	if _, err := time.Parse("20060102150405"[:len(s)], s); err == nil {
		return fmt.Errorf("it may be a date or an epoch number; set time_format to %q, or to unix_s or unix_ms", pattern)
	}
	return nil
}

// Doubtful is later than each time that [Parser.Doubt] has doubts about.
const Doubtful int64 = 21e10

// Doubt tells what else a number may mean that Parse has read, by its size, as a
// time in the 1970s. Parse can't refuse those, as some data counts time from zero.
func (p *Parser) Doubt(v value.Value) error {
	if !p.isAuto() {
		return nil
	}
	number, _ := v.Number()
	if n, whole := number.Int64(); whole && maybeSerial(number) {
		return errMaybeSerial
	} else if whole && 365*30 < n && n < serial2000 {
		return errors.New("it may count days since 1970, as Debezium's dates do; set time_format to unix_days, or to unix_s")
	} else if whole {
		return refuseCompactDate(strconv.FormatInt(n, 10))
	}
	return nil
}

// IsEpoch reports whether Parse reads v as a count since 1970 in UTC, whatever the zone.
func (p *Parser) IsEpoch(v value.Value) bool {
	_, isNumber := v.Number()
	return isNumber && p.pattern == nil && p.days == nil
}

// FloorDiv divides by a positive d and rounds down, also before the epoch.
func FloorDiv(n, d int64) int64 {
	q := n / d
	if n%d < 0 {
		q--
	}
	return q
}

// Floor rounds t down to a multiple of a positive step.
func Floor(t, step int64) int64 { return FloorDiv(t, step) * step }
