package eventtime

import (
	"errors"
	"math"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

// A spreadsheet's serial number counts days, on the wall clock. These are the serials of some dates.
const (
	serialMarch1900 = 61 // before it, spreadsheets disagree on the leap day
	serial1970      = 25569
	serial2000      = 36526
	serial2100      = 73051
	serial10000     = 2958466
)

var errMaybeSerial = errors.New("it may be a spreadsheet's date or seconds into 1970; set time_format to excel, or to unix_s")

// maybeSerial reports whether a number would be a date of this century in a spreadsheet.
func maybeSerial(number value.Value) bool {
	days := number.Float64()
	return serial2000 < days && days < serial2100
}

func parseSerial(v value.Value, zone *time.Location) (int64, error) {
	number, ok := v.Number()
	days := number.Float64()
	if !ok || days < serialMarch1900 || days >= serial10000 {
		return 0, errors.New("time_format excel asks for a spreadsheet's day number, such as 46023.5")
	}
	// A serial is a float, so 10:00 is stored as a hair more or less.
	wall := time.UnixMilli(int64(math.Round((days - serial1970) * 86_400_000))).UTC()
	return parseYearFirst(wall.Format("2006-01-02T15:04:05.000"), zone)
}
