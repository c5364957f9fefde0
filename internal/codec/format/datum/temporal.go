package datum

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

// Temporal is a logical type that counts some unit since an origin. Its values
// are text of a fixed width, so that they sort in the order of time.
type Temporal struct {
	kind temporalKind
	// places is the unit: 3, 6 or 9 decimal places of a second.
	places int
	// endless marks Debezium's timestamps, with their numbers for PostgreSQL's infinities.
	endless bool
}

type temporalKind uint8

const (
	date temporalKind = iota + 1
	timeOfDay
	instant
	local // a date and time with no zone
)

const (
	secondsPerDay = 86400
	infinity      = 9223372036825200000
	minusInfinity = -9223372036832400000
)

// temporals has Avro's, Kafka Connect's and Debezium's names.
var temporals = map[string]Temporal{
	"date":                   {kind: date},
	"time-millis":            {timeOfDay, 3, false},
	"time-micros":            {timeOfDay, 6, false},
	"timestamp-millis":       {instant, 3, false},
	"timestamp-micros":       {instant, 6, false},
	"timestamp-nanos":        {instant, 9, false},
	"local-timestamp-millis": {local, 3, false},
	"local-timestamp-micros": {local, 6, false},
	"local-timestamp-nanos":  {local, 9, false},

	"org.apache.kafka.connect.data.Date":      {kind: date},
	"org.apache.kafka.connect.data.Time":      {timeOfDay, 3, false},
	"org.apache.kafka.connect.data.Timestamp": {instant, 3, false},
	"io.debezium.time.Date":                   {kind: date},
	"io.debezium.time.Time":                   {timeOfDay, 3, false},
	"io.debezium.time.MicroTime":              {timeOfDay, 6, false},
	"io.debezium.time.NanoTime":               {timeOfDay, 9, false},
	"io.debezium.time.Timestamp":              {instant, 3, true},
	"io.debezium.time.MicroTimestamp":         {instant, 6, true},
	"io.debezium.time.NanoTimestamp":          {instant, 9, true},
}

// TemporalNamed returns the type with the given name, if there is one.
func TemporalNamed(name string) (Temporal, bool) {
	t, ok := temporals[name]
	return t, ok
}

// OnLocalClock returns t for a source that has a time zone, or has none. Debezium's
// timestamps are readings of a clock that they don't name, so only the second is UTC.
func (t Temporal) OnLocalClock(zoned bool) Temporal {
	if zoned && t.endless {
		t.kind = local
	}
	return t
}

var perSecond = [10]int64{0: 1e9, 3: 1e3, 6: 1e6, 9: 1e9}

// Append appends the text of n units.
func (t Temporal) Append(dst []byte, n int64) []byte {
	per := perSecond[t.places]
	switch {
	case t.kind == date:
		return time.Unix(n*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case t.kind == timeOfDay:
		// It does not wrap at midnight: MySQL's TIME runs from -838 to 838 hours.
		size := uint64(n)
		if n < 0 {
			dst, size = append(dst, '-'), -size
		}
		s := size / uint64(per)
		return fmt.Appendf(dst, "%02d:%02d:%02d.%0*d", s/3600, s/60%60, s%60, t.places, size%uint64(per))
	case t.endless && n == infinity:
		return append(dst, "infinity"...)
	case t.endless && n == minusInfinity:
		return append(dst, "-infinity"...)
	}
	dst = appendDateTime(dst, n/per, n%per*(1e9/per), t.places)
	if t.kind == instant {
		dst = append(dst, 'Z')
	}
	return dst
}

func appendDateTime(dst []byte, seconds, nanos int64, places int) []byte {
	t := time.Unix(seconds, nanos).UTC()
	// The time package has a fast path for RFC3339, but none for fixed fractions.
	dst = t.AppendFormat(dst, time.RFC3339)
	point := len(dst) - 1
	dst = strconv.AppendInt(dst[:point], 1e9+int64(t.Nanosecond()), 10)
	dst[point] = '.'
	return dst[:point+1+places]
}

var (
	clockText = regexp.MustCompile(`^(-?)(\d{2,10}):([0-5]\d):([0-5]\d)(?:\.(\d{1,9}))?$`)
	tooFine   = regexp.MustCompile(`[.,]\d{9}0*[1-9]`) // time.Parse drops these digits
	layouts   = [...]string{date: time.DateOnly, timeOfDay: time.TimeOnly, instant: time.RFC3339, local: "2006-01-02T15:04:05"}
)

// Count is the inverse of Append. A timestamp in milliseconds, the unit of
// edge's own times, may also be given as a number.
func (t Temporal) Count(v value.Value) (int64, error) {
	switch {
	case v.Kind() == value.KindNumber && t.kind == instant && t.places == 3:
		return Integer(v, 64)
	case t.endless && v.Text() == "infinity":
		return infinity, nil
	case t.endless && v.Text() == "-infinity":
		return minusInfinity, nil
	}
	seconds, nanos, err := t.split(v)
	if err != nil && t.endless {
		seconds, nanos, err = t.OnLocalClock(true).split(v)
	}
	if err != nil || t.kind == date {
		return seconds / secondsPerDay, err
	}
	per := perSecond[t.places]
	if nanos%(1e9/per) != 0 {
		return 0, fmt.Errorf("%s is finer than the schema's %d decimal places of a second", v.Describe(), t.places)
	}
	n := big.NewInt(seconds)
	n.Add(n.Mul(n, big.NewInt(per)), big.NewInt(nanos/(1e9/per)))
	if !n.IsInt64() {
		return 0, fmt.Errorf("%s is beyond the range of the schema's type", v.Describe())
	}
	return n.Int64(), nil
}

// SplitInstant is the inverse of [Arena.Instant]. It also takes milliseconds.
func SplitInstant(v value.Value) (seconds, nanos int64, err error) {
	if ms, ok := v.Int64(); ok {
		t := time.UnixMilli(ms)
		return t.Unix(), int64(t.Nanosecond()), nil
	}
	return Temporal{kind: instant}.split(v)
}

func (t Temporal) split(v value.Value) (seconds, nanos int64, err error) {
	text := v.Text()
	if t.kind != timeOfDay {
		if at, err := time.Parse(layouts[t.kind], text); err == nil && (len(text) < 30 || !tooFine.MatchString(text)) {
			return at.Unix(), int64(at.Nanosecond()), nil
		}
	} else if m := clockText.FindStringSubmatch(text); m != nil {
		for _, part := range m[2:5] {
			n, _ := strconv.ParseInt(part, 10, 64) // the pattern admits only digits
			seconds = seconds*60 + n
		}
		nanos, _ = strconv.ParseInt((m[5] + "000000000")[:9], 10, 64)
		if m[1] == "-" {
			return -seconds, -nanos, nil
		}
		return seconds, nanos, nil
	}
	example := time.Date(2026, 4, 3, 15, 4, 5, 0, time.UTC).Format(layouts[t.kind])
	return 0, 0, Mismatch(v, "text like "+example)
}
