package window

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// NewSplit returns sessions that cross no bound of the tumbling windows split.
func NewSplit(gap string, split Spec) (Spec, error) {
	s, err := New(Session, gap, "", "")
	s.grid = split.grid
	return s, err
}

// Stretch returns the span [start, end) to which a session that holds t is confined.
func (s Spec) Stretch(t int64) (start, end int64) {
	if s.grid.step.ms == 0 {
		return math.MinInt64, math.MaxInt64
	}
	return s.grid.cell(t)
}

// Split returns the tumbling windows whose bounds s's sessions don't cross, or no window.
func (s Spec) Split() Spec {
	if s.Kind != Session || s.grid.step.ms == 0 {
		return Spec{}
	}
	return Spec{Kind: Tumbling, Size: s.grid.step.fixed(s.grid.zone), size: s.grid.step, grid: s.grid}
}

// InOwnZones returns windows that follow each record's own clock. From spells
// where its zone comes from. Only a Spec from [Spec.In] can place a time.
func (s Spec) InOwnZones(from string) (Spec, error) {
	switch {
	case s.Kind != Tumbling:
		return Spec{}, fmt.Errorf("`time_zone_from` works with tumbling windows, and this one is %s: remove it", s.Kind)
	case s.grid.zone != nil:
		return Spec{}, errors.New("a window has `time_zone` or `time_zone_from`: for a default, write `time_zone_from: zone ?? \"Europe/Berlin\"`")
	}
	s.Size, s.zoneFrom = 0, from
	return s, nil
}

// OwnZones reports whether each record has its own zone.
func (s Spec) OwnZones() bool { return s.zoneFrom != "" }

// In returns the windows of the records that have a zone.
func (s Spec) In(zone *time.Location) Spec {
	s.grid.zone, s.zoneFrom = zone, ""
	if zone == time.UTC {
		s.grid.zone = nil
	}
	s.Size = s.size.fixed(s.grid.zone)
	return s
}

// Ragged reports whether a window may end before one that began earlier.
func (s Spec) Ragged() bool { return s.Kind == Session || s.OwnZones() }
