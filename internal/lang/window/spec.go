// Package window says which windows hold a time, and when a window closes.
// Times are milliseconds since the epoch, within the range of package eventtime.
package window

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
)

// MaxPerRecord is the most hopping windows that may hold one record.
const MaxPerRecord = 10_000

// Kind is a way of cutting time into windows.
type Kind uint8

// The kinds of window.
const (
	None Kind = iota
	Tumbling
	Hopping
	Sliding
	Session
)

// String returns the kind's name in the pipeline file.
func (k Kind) String() string {
	return [...]string{"none", "tumbling", "hopping", "sliding", "session"}[k]
}

// A Spec describes a node's windows. The zero Spec is no window; make others
// with New.
type Spec struct {
	Kind Kind
	// Size is a window's length, or a session's gap. It is 0 where the calendar
	// decides: for months and years, and for days and weeks in a zone.
	Size int64
	// Every is the step of hopping windows, likewise 0 where the calendar decides.
	Every int64

	size length
	grid grid // where windows start, or sessions are split

	zoneFrom string // see InOwnZones
}

// A length is a size or step as the user wrote it.
type length struct {
	ms     int64 // on average, for months
	months int64
	days   bool // written in days or weeks
	weeks  bool
}

const averageMonth = 2_629_746 * eventtime.Second

func parseLength(s string) (length, error) {
	s = strings.TrimSpace(s)
	unit := strings.TrimLeft(s, "0123456789")
	if months := map[string]int64{"mo": 1, "y": 12}[unit]; months != 0 && unit != s {
		n, err := strconv.ParseInt(strings.TrimSuffix(s, unit), 10, 32)
		if err != nil || n*months > 120_000 {
			return length{}, fmt.Errorf("%q is longer than 10,000 years", s)
		}
		return length{ms: n * months * averageMonth, months: n * months}, nil
	}
	ms, err := eventtime.ParseDuration(s)
	return length{ms: ms, days: strings.Trim(s, "0123456789wd") == "", weeks: unit == "w"}, err
}

// fixed returns the length in ms, or 0 if it varies with the calendar.
func (l length) fixed(zone *time.Location) int64 {
	if l.months != 0 || l.days && zone != nil {
		return 0
	}
	return l.ms
}

// text spells the length so that equal texts mean equal windows. Weeks differ
// from seven days only where they align windows.
func (l length) text(zone *time.Location, aligns bool) string {
	switch {
	case l.months != 0:
		return fmt.Sprintf("%dmo", l.months)
	case l.weeks && aligns:
		return fmt.Sprintf("%dw", l.ms/eventtime.Week)
	case zone != nil && !l.days && l.ms%eventtime.Day == 0:
		return fmt.Sprintf("%dh", l.ms/eventtime.Hour)
	}
	return eventtime.FormatDuration(l.ms)
}

// New checks a window as the pipeline file spells it. every and zone may be "".
func New(kind Kind, size, every, zone string) (Spec, error) {
	if kind == None {
		return Spec{}, nil
	}
	s := Spec{Kind: kind}
	var err error
	if s.size, err = parseLength(size); err != nil {
		return Spec{}, err
	}
	aligned := kind == Tumbling || kind == Hopping
	switch {
	case s.size.ms == 0:
		return Spec{}, fmt.Errorf("a %s window needs a length above zero, such as 10m", kind)
	case kind != Hopping && every != "":
		return Spec{}, fmt.Errorf("a %s window has no `every`: remove it, or use `hopping`", kind)
	case kind == Hopping && every == "":
		return Spec{}, errors.New("a hopping window needs `every`, the time between starts, as in {hopping: 1h, every: 15m}")
	case !aligned && zone != "":
		return Spec{}, fmt.Errorf("a %s window gets its bounds from its records, not from a clock: remove `time_zone`", kind)
	case !aligned && s.size.months != 0:
		return Spec{}, fmt.Errorf("a %s window needs a fixed length: count days, as in 30d", kind)
	}
	location, err := eventtime.Zone(zone)
	if err != nil {
		return Spec{}, err
	}
	if location != time.UTC {
		s.grid.zone = location
	}
	s.Size = s.size.fixed(s.grid.zone)
	if aligned {
		s.grid.step = s.size
	}
	if kind == Hopping {
		if s.grid.step, err = parseLength(every); err != nil {
			return Spec{}, fmt.Errorf("every: %w", err)
		}
		if err := s.checkStep(size, every); err != nil {
			return Spec{}, err
		}
		s.Every = s.grid.step.fixed(s.grid.zone)
	}
	return s, nil
}

// WithOffset returns s with its windows beginning that much later on the zone's
// clock, or earlier if offset starts with a minus. It may be "".
func (s Spec) WithOffset(offset string) (Spec, error) {
	if offset == "" {
		return s, nil
	} else if s.Kind != Tumbling && s.Kind != Hopping {
		return Spec{}, fmt.Errorf("a %s window gets its bounds from its records, not from a clock: remove `offset`", s.Kind)
	}
	size, earlier := strings.CutPrefix(strings.TrimSpace(offset), "-")
	shift, err := eventtime.ParseDuration(size)
	if err != nil {
		return Spec{}, err
	} else if shift >= s.size.ms {
		return Spec{}, fmt.Errorf("the offset %s must be shorter than the window", offset)
	}
	if earlier {
		shift = -shift
	}
	return s.Shifted(shift), nil
}

// Offset returns how many milliseconds later than usual the windows begin.
func (s Spec) Offset() int64 { return s.grid.shift }

// Shifted returns s with the given Offset.
func (s Spec) Shifted(offset int64) Spec {
	s.grid.shift = offset
	return s
}

func (s Spec) checkStep(size, every string) error {
	step := s.grid.step
	switch {
	case step.ms == 0:
		return errors.New("`every` must be above zero")
	case (step.months == 0) != (s.size.months == 0):
		return fmt.Errorf("months vary in length, so %s and every %s can't be combined: give both in months or years, or neither (as in 30d)", size, every)
	case step.ms > s.size.ms:
		return fmt.Errorf("every %s is longer than the window, %s, so some records would be in no window: swap the two, or use `tumbling`", every, size)
	case s.grid.zone != nil && s.size.days && !step.days:
		return fmt.Errorf("days in a time zone vary in length, so %s can't start every %s: write the size as %dh, or give `every` in days", size, every, s.size.ms/eventtime.Hour)
	}
	if n := (s.size.ms + step.ms - 1) / step.ms; n > MaxPerRecord {
		return fmt.Errorf("%s every %s puts each record in %d windows, and the limit is %d: make `every` longer", size, every, n, MaxPerRecord)
	}
	return nil
}

// String describes the windows. Fingerprints hold this text, so it is stable.
func (s Spec) String() string {
	if s.Kind == None {
		return s.Kind.String()
	}
	if split := s.Split(); split.Kind != None {
		return "session " + s.size.text(nil, false) + " split" + strings.TrimPrefix(split.String(), Tumbling.String())
	} else if s.OwnZones() {
		anyZone := time.FixedZone("the zone from "+s.zoneFrom, 0)
		return s.In(anyZone).String()
	}
	text := s.Kind.String() + " " + s.size.text(s.grid.zone, s.Kind == Tumbling)
	if s.Kind == Hopping {
		text += " every " + s.grid.step.text(s.grid.zone, true)
	}
	if s.grid.shift != 0 {
		text += " offset " + eventtime.FormatDuration(s.grid.shift)
	}
	if s.grid.zone != nil {
		text += " in " + s.grid.zone.String()
	}
	return text
}

// Zone returns the name of the zone that aligns the windows, as New takes it.
func (s Spec) Zone() string {
	if s.grid.zone == nil {
		return ""
	}
	return s.grid.zone.String()
}
