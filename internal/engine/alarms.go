package engine

import (
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/window"
)

// alarms say which advances of event time somebody may be waiting for, at a node
// or after it. The others only free private rows and move the watermark that people see.
type alarms struct {
	always bool // any advance may bring a result
	grids  []alarmGrid
}

// An alarmGrid rings whenever a watermark, less a lag, reaches the end of a window.
type alarmGrid struct {
	window     window.Spec
	grace, lag int64
}

// minutes keep every watermark moving while event time runs faster than the wall clock.
var minutes, _ = window.New(window.Tumbling, "1m", "", "")

// addOwn adds a node's own alarms to those of the nodes after it.
func (a *alarms) addOwn(o outline) {
	if !o.HasGrace {
		return
	}
	if o.Final {
		// Later nodes' watermarks wait for this one.
		for _, g := range a.grids {
			a.add(alarmGrid{g.window, o.Grace, g.lag})
		}
	}
	a.add(alarmGrid{minutes, o.Grace, 0})
	w := o.Window()
	regular := (w.Kind == window.Tumbling || w.Kind == window.Hopping) && !w.OwnZones()
	if regular {
		a.add(alarmGrid{w, o.Grace, 0}, alarmGrid{w, o.Grace, o.Retain})
	}
	onGrid := regular && walked(o.Node)
	a.always = a.always || o.first.Waits || o.last.Waits || (o.Final || o.HasRetain) && !onGrid
}

func (a *alarms) add(grids ...alarmGrid) {
	for _, g := range grids {
		if !slices.Contains(a.grids, g) {
			a.grids = append(a.grids, g)
		}
	}
}

func (a *alarms) join(b alarms) {
	a.always = a.always || b.always
	a.add(b.grids...)
}

// ring reports whether an advance may be waited for.
func (a *alarms) ring(from, to op.Horizon) bool {
	return a.always && from != to || a.closeWindow(from, to)
}

// closeWindow reports whether an advance passes the end of a window on some grid.
func (a *alarms) closeWindow(from, to op.Horizon) bool {
	return from != to && slices.ContainsFunc(a.grids, func(g alarmGrid) bool { return g.next(from) != g.next(to) })
}

// next returns the first end that h has not reached. It rises with h, so that of the
// least of several horizons changes only when that of one of them does.
func (g alarmGrid) next(h op.Horizon) int64 {
	t := op.Earlier(h.Watermark(g.grace), g.lag)
	if t < eventtime.Min || t > eventtime.Max {
		return t
	}
	return g.window.FirstEnd(t)
}
