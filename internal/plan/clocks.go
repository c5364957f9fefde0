package plan

import (
	"regexp"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
)

// This file compiles the keys that go by another clock than event time in one zone.

var isNow = regexp.MustCompile(`^\s*now\s*\(\s*\)\s*$`)

// processingTime compiles `time: now()`. That clock runs on without records.
func (d *draft) processingTime() {
	s := d.spec
	d.Source.Now, d.Source.AdvanceWhenIdle, d.Source.Idle = true, true, eventtime.Second
	for _, key := range given(option{"time_format", s.TimeFormat != ""}, option{"max_ahead", s.MaxAhead != ""}, option{"max_jump", s.MaxJump != ""}) {
		d.badKey(d.at.key(key), "`%s` has no effect with `time: now()`", key).mend("Remove it.")
	}
}

// splitSessions compiles a session window with `split`, to which `time_zone` and `offset` apply.
func (d *draft) splitSessions() (_ window.Spec, ok bool) {
	s, p := d.spec.Window, d.at.key("window")
	w, err := window.New(window.Tumbling, s.Split, "", s.TimeZone)
	if err == nil {
		w, err = w.WithOffset(s.Offset)
	}
	if err == nil {
		w, err = window.NewSplit(s.Session, w)
	}
	if err != nil {
		d.refused(p, err)
	}
	return w, err == nil
}

// ownZones compiles `time_zone_from`.
func (d *draft) ownZones() {
	g := d.Group
	if g.Window.Kind == window.None || !d.spec.Window.TimeZoneFrom.given() {
		return
	}
	p := d.at.key("window").key("time_zone_from")
	g.ZoneFrom = d.expression(p, d.spec.Window.TimeZoneFrom)
	w, err := g.Window.InOwnZones(g.ZoneFrom.Canonical())
	_, isName := eventtime.Zone(g.ZoneFrom.String())
	switch _, constant := g.ZoneFrom.Constant(); {
	case err != nil:
		d.refused(p, err)
	case constant || isName == nil && g.ZoneFrom.Path() == nil:
		d.badValue(p, "`time_zone_from` reads each record's zone, and `%s` is not in the record", g.ZoneFrom).mend("For one zone, use `time_zone`.")
	case g.ZoneFrom.Kind() != value.KindNull && g.ZoneFrom.Kind() != value.KindText:
		d.badValue(p, "`%s` is never text, so every record would be rejected", g.ZoneFrom).mend("Read a field that holds a name such as Europe/Berlin.")
	default:
		g.Window = w
	}
}
