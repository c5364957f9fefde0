package eventtime

import (
	"errors"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

var errList = errors.New("a time that is a list has whole numbers: year, month and day, then perhaps hour and minute, seconds and nanoseconds")

// parseList reads a LocalDate or LocalDateTime as Jackson writes it.
func parseList(list value.Value, zone *time.Location) (int64, error) {
	var parts [7]int
	count := 0
	for item := range list.Items() {
		n, whole := item.Int64()
		if !whole || count == len(parts) {
			return 0, errList
		}
		parts[count] = int(min(max(n, -1), 1e9))
		count++
	}
	if count < 3 || count == 4 {
		return 0, errList
	}
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], parts[6], time.UTC)
	if parts != [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond()} {
		return 0, errNoSuch
	} else if t.Year() > 9999 {
		return 0, errRange
	}
	return fromWall(t.UnixMilli(), zone), nil
}

// parseDays returns the start, in zone, of a day that is counted from 1970.
func parseDays(v value.Value, zone *time.Location) (int64, error) {
	number, _ := v.Number()
	days, whole := number.Int64()
	switch {
	case !whole:
		return 0, errors.New("time_format unix_days asks for a whole number of days since 1970, such as 20454")
	case days < Min/Day || days > Max/Day:
		return 0, errRange
	}
	return fromWall(days*Day, zone), nil
}
