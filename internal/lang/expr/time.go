package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
)

var timeFunctions = map[string]function{
	"date":         {parameters: "a|tt", prepare: date},
	"formatTime":   {parameters: "a|tt", text: true, prepare: formatTime},
	"truncateTime": {parameters: "at|t", prepare: truncateTime},
	"duration": {parameters: "t", run: func(args []value.Value) (value.Value, error) {
		ms, err := eventtime.ParseDuration(args[0].Text())
		return value.Int(ms), err
	}},

	"year":    timePart(time.Time.Year),
	"month":   timePart(func(t time.Time) int { return int(t.Month()) }),
	"day":     timePart(time.Time.Day),
	"hour":    timePart(time.Time.Hour),
	"minute":  timePart(time.Time.Minute),
	"second":  timePart(time.Time.Second),
	"yearDay": timePart(time.Time.YearDay),
	"weekday": timePart(func(t time.Time) int { return cmp.Or(int(t.Weekday()), 7) }),
	"week": timePart(func(t time.Time) int {
		_, week := t.ISOWeek()
		return week
	}),
}

// setting returns argument i, which must be constant, or "" if the call ends before it.
func setting(n *node, i int, what string) (string, error) {
	if i >= len(n.args) {
		return "", nil
	}
	if !n.args[i].isText() {
		return "", fmt.Errorf("the %s must be written in quotes, not taken from the record", what)
	}
	return n.args[i].value.Text(), nil
}

// zones finds the zone that one argument of a call names, which may vary by record.
type zones struct {
	argument int
	known    map[string]*time.Location
}

func newZones(n *node, argument int) (*zones, error) {
	z := &zones{argument, map[string]*time.Location{}}
	if argument < len(n.args) && n.args[argument].isText() {
		_, err := z.named(n.args[argument].value.Text())
		return z, err
	}
	return z, nil
}

func (z *zones) of(args []value.Value) (*time.Location, error) {
	if z.argument >= len(args) {
		return time.UTC, nil
	}
	return z.named(args[z.argument].Text())
}

func (z *zones) named(name string) (*time.Location, error) {
	if zone, ok := z.known[name]; ok {
		return zone, nil
	}
	name = strings.Clone(name)
	zone, err := eventtime.Zone(name)
	const most = 1024 // more than there are zones, but fewer than their spellings
	if err == nil && len(z.known) < most {
		z.known[name] = zone
	}
	return zone, err
}

// guessesUnit reports whether n is a call that reads its first argument as auto does.
func guessesUnit(n *node) bool {
	if n.name == "date" && len(n.args) > 1 {
		return cmp.Or(n.args[1].value.Text(), "auto") == "auto"
	}
	_, ok := timeFunctions[n.name]
	return ok && n.name != "duration"
}

// timeParser returns a parser for a call's first argument.
func timeParser(n *node, format string, zone *time.Location) (*eventtime.Parser, error) {
	format = cmp.Or(format, "auto")
	if format == "auto" && inMilliseconds(n.args[0]) {
		format = "unix_ms"
	}
	return eventtime.NewParser(format, zone)
}

// onTime prepares a function of a time, seen in the zone that an argument names.
func onTime(n *node, zoneArgument int, f func(time.Time) value.Value) (implementation, error) {
	zones, zoneErr := newZones(n, zoneArgument)
	parser, err := timeParser(n, "", time.UTC)
	return func(args []value.Value) (value.Value, error) {
		zone, err := zones.of(args)
		if err != nil {
			return null, err
		}
		ms, err := parser.Parse(args[0])
		if err != nil {
			return null, err
		}
		return f(time.UnixMilli(ms).In(zone)), nil
	}, cmp.Or(zoneErr, err)
}

func timePart(part func(time.Time) int) function {
	return function{parameters: "a|t", prepare: func(n *node) (implementation, error) {
		return onTime(n, 1, func(t time.Time) value.Value { return value.Int(int64(part(t))) })
	}}
}

func date(n *node) (implementation, error) {
	format, formatErr := setting(n, 1, "format")
	name, err := setting(n, 2, "zone")
	if err = cmp.Or(formatErr, err); err != nil {
		return nil, err
	}
	zone, err := eventtime.Zone(cmp.Or(name, "UTC"))
	if err != nil {
		return nil, err
	}
	parser, err := timeParser(n, format, zone)
	return func(args []value.Value) (value.Value, error) {
		ms, err := parser.Parse(args[0])
		return value.Int(ms), err
	}, err
}

func formatTime(n *node) (implementation, error) {
	pattern, err := setting(n, 1, "pattern")
	switch {
	case err != nil:
		return nil, err
	case len(n.args) == 1:
		return onTime(n, 2, func(t time.Time) value.Value { return value.Text(eventtime.Format(t.UnixMilli())) })
	case !strings.Contains(pattern, "%"):
		return nil, errors.New(`the pattern is strftime's, such as "%Y-%m-%d"`)
	}
	return onTime(n, 2, func(t time.Time) value.Value { return value.Text(timefmt.Format(t, pattern)) })
}

// truncateTime gives the start of a time's tumbling window.
func truncateTime(n *node) (implementation, error) {
	size, sizeErr := setting(n, 1, "size")
	zone, err := setting(n, 2, "zone")
	if err = cmp.Or(sizeErr, err); err != nil {
		return nil, err
	}
	spec, err := window.New(window.Tumbling, size, "", zone)
	if err != nil {
		return nil, err
	}
	return onTime(n, 2, func(t time.Time) value.Value {
		start, _ := spec.Slice(t.UnixMilli())
		return value.Int(start)
	})
}
