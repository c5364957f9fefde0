package protobuf

import (
	"fmt"
	"math/big"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// wellKnown converts between a message's fields and the one value that they stand for.
type wellKnown struct {
	read  func(fields value.Value, arena *datum.Arena) (value.Value, error)
	write func(v value.Value) (fields value.Value, err error)
}

const confluentDecimal = "confluent.type.Decimal"

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp":   {readTimestamp, writeTimestamp},
	"google.protobuf.Duration":    {readDuration, writeDuration},
	"google.protobuf.Value":       {readValue, writeValue},
	"google.protobuf.Struct":      wrapper("fields"),
	"google.protobuf.ListValue":   wrapper("values"),
	"google.protobuf.BoolValue":   wrapper("value"),
	"google.protobuf.BytesValue":  wrapper("value"),
	"google.protobuf.DoubleValue": wrapper("value"),
	"google.protobuf.FloatValue":  wrapper("value"),
	"google.protobuf.Int32Value":  wrapper("value"),
	"google.protobuf.Int64Value":  wrapper("value"),
	"google.protobuf.StringValue": wrapper("value"),
	"google.protobuf.UInt32Value": wrapper("value"),
	"google.protobuf.UInt64Value": wrapper("value"),
	"google.type.Date":            {readDate, writeDate},
	"google.type.TimeOfDay":       {readTimeOfDay, writeTimeOfDay},
	"google.type.Decimal":         {readTextDecimal, writeTextDecimal},
	confluentDecimal:              {readDecimal, writeDecimal},
}

func whole(fields value.Value, name string) int64 {
	n, _ := fields.Field(name).Int64()
	return n
}

func with(name string, v value.Value) value.Value { return value.Value{}.With(name, v) }

func secondsAndNanos(seconds, nanos int64) value.Value {
	return with("seconds", value.Int(seconds)).With("nanos", value.Int(nanos))
}

func wrapper(name string) *wellKnown {
	return &wellKnown{
		func(fields value.Value, _ *datum.Arena) (value.Value, error) { return fields.Field(name), nil },
		func(v value.Value) (value.Value, error) { return with(name, v), nil },
	}
}

func readTimestamp(fields value.Value, arena *datum.Arena) (value.Value, error) {
	const first, last = -62167219200, 253402300799
	seconds := whole(fields, "seconds")
	if seconds < first || seconds > last {
		return fields, fmt.Errorf("a Timestamp of %d seconds is outside the years 0 to 9999", seconds)
	}
	return arena.Instant(seconds, whole(fields, "nanos")), nil
}

func writeTimestamp(v value.Value) (value.Value, error) {
	seconds, nanos, err := datum.SplitInstant(v)
	if err != nil {
		return v, err
	}
	fields := secondsAndNanos(seconds, nanos)
	_, err = readTimestamp(fields, new(datum.Arena))
	return fields, err
}

func readDuration(fields value.Value, _ *datum.Arena) (value.Value, error) {
	return value.Add(value.Int(whole(fields, "seconds")), value.Decimal(whole(fields, "nanos"), -9))
}

func writeDuration(v value.Value) (value.Value, error) {
	n, _, err := datum.Unscaled(v, 9)
	if err != nil {
		return v, err
	}
	seconds, nanos := n.QuoRem(n, big.NewInt(1e9), new(big.Int))
	if !seconds.IsInt64() {
		return v, datum.Mismatch(v, "a Duration's seconds")
	}
	return secondsAndNanos(seconds.Int64(), nanos.Int64()), nil
}

// valueFields names the field of google.protobuf.Value for each kind.
var valueFields = [...]string{
	value.KindNull: "null_value", value.KindBool: "bool_value", value.KindNumber: "number_value",
	value.KindText: "string_value", value.KindList: "list_value", value.KindObject: "struct_value",
}

func readValue(fields value.Value, _ *datum.Arena) (value.Value, error) {
	for _, name := range valueFields[value.KindBool:] {
		if v := fields.Field(name); !v.IsNull() {
			return v, nil
		}
	}
	return value.Value{}, nil
}

func writeValue(v value.Value) (value.Value, error) {
	if v.IsNull() {
		return with(valueFields[value.KindNull], value.Int(0)), nil
	}
	return with(valueFields[v.Kind()], v), nil
}

func readDate(fields value.Value, _ *datum.Arena) (value.Value, error) {
	return value.Text(fmt.Sprintf("%04d-%02d-%02d", whole(fields, "year"), whole(fields, "month"), whole(fields, "day"))), nil
}

func writeDate(v value.Value) (value.Value, error) {
	t, err := time.Parse(time.DateOnly, v.Text())
	if err != nil {
		return v, datum.Mismatch(v, "text like 2026-04-03")
	}
	return with("year", value.Int(int64(t.Year()))).With("month", value.Int(int64(t.Month()))).With("day", value.Int(int64(t.Day()))), nil
}

func readTimeOfDay(fields value.Value, _ *datum.Arena) (value.Value, error) {
	return value.Text(fmt.Sprintf("%02d:%02d:%02d.%09d", whole(fields, "hours"), whole(fields, "minutes"), whole(fields, "seconds"), whole(fields, "nanos"))), nil
}

func writeTimeOfDay(v value.Value) (value.Value, error) {
	clock, _ := datum.TemporalNamed("io.debezium.time.NanoTime")
	n, err := clock.Count(v)
	if err == nil && (n < 0 || n > int64(24*time.Hour)) {
		err = datum.Mismatch(v, "a time of day")
	}
	return secondsAndNanos(n/1e9%60, n%1e9).With("minutes", value.Int(n/60e9%60)).With("hours", value.Int(n/3600e9)), err
}

func readTextDecimal(fields value.Value, _ *datum.Arena) (value.Value, error) {
	text := fields.Field("value")
	if text.Text() == "" {
		return value.Int(0), nil
	}
	return text.NeedNumber()
}

func writeTextDecimal(v value.Value) (value.Value, error) {
	number, ok := v.Number()
	if !ok {
		return v, datum.Mismatch(v, "a decimal")
	}
	return with("value", number), nil
}

func readDecimal(fields value.Value, _ *datum.Arena) (value.Value, error) {
	unscaled := fields.Field("value").Text()
	if unscaled == "" {
		return value.Int(0), nil
	}
	return value.FromUnscaled([]byte(unscaled), whole(fields, "scale"))
}

func writeDecimal(v value.Value) (value.Value, error) {
	n, scale, err := datum.Unscaled(v, datum.AnyScale)
	if err != nil {
		return v, err
	}
	return with("value", value.Text(string(datum.TwosComplement(n, 0)))).
		With("precision", value.Int(int64(datum.Precision(n)))).With("scale", value.Int(int64(scale))), nil
}
