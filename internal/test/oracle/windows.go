package oracle

import (
	"slices"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
)

// A span is a window. It holds the times from start to last, and shows end.
type span struct{ start, end, last int64 }

func windowed(n *plan.Node) bool { return n.Window().Kind != window.None }

// windows lists the windows of one key's records, which are in order of time.
func windows(w window.Spec, members []member) (all []span) {
	add := func(spans ...span) {
		for _, s := range spans {
			holds := func(m member) bool { return s.start <= m.time && m.time <= s.last }
			if !slices.Contains(all, s) && slices.ContainsFunc(members, holds) {
				all = append(all, s)
			}
		}
	}
	for _, m := range members {
		switch t, latest := m.time, len(all)-1; w.Kind {
		case window.None:
			add(span{never, forever, forever})
		case window.Tumbling, window.Hopping:
			if !w.OwnZones() {
				add(aligned(w, t)...)
			} else if i := slices.IndexFunc(all, func(s span) bool { return s.start == m.own.start }); i < 0 {
				all = append(all, m.own)
			} else if m.own.end > all[i].end {
				all[i] = m.own
			}
		case window.Sliding:
			add(span{t - w.Size, t, t}, span{t + 1, t + 1 + w.Size, t + 1 + w.Size})
		case window.Session:
			if latest >= 0 && t-all[latest].end <= w.Size && (w.Split().Kind == window.None || aligned(w.Split(), t)[0].start <= all[latest].start) {
				all[latest].end, all[latest].last = t, t
			} else {
				add(span{t, t, t})
			}
		}
	}
	return all
}

// aligned lists the tumbling or hopping windows that hold t, earliest first.
// Only the calendar's are left to package window.
func aligned(w window.Spec, t int64) (spans []span) {
	every := w.Every
	if w.Kind == window.Tumbling {
		every = w.Size
	}
	if w.Zone() != "" || w.Size == 0 || every%eventtime.Week == 0 {
		for start, end := range w.Covering(t) {
			spans = append(spans, span{start, end, end - 1})
		}
		return spans
	}
	for start := ((t-w.Offset()-w.Size)/every-1)*every + w.Offset(); start <= t; start += every {
		if t < start+w.Size {
			spans = append(spans, span{start, start + w.Size, start + w.Size - 1})
		}
	}
	return spans
}

func closed(w window.Spec, end, watermark int64) bool {
	switch w.Kind {
	case window.Sliding:
		return end < watermark
	case window.Session:
		return end+w.Size < watermark
	}
	return end <= watermark
}

func late(w window.Spec, t, watermark int64) bool {
	switch w.Kind {
	case window.None:
		return false
	case window.Sliding, window.Session:
		return t < watermark
	}
	return aligned(w, t)[0].end <= watermark
}

// earliestOpen is the least last instant of a window that is still open.
func earliestOpen(w window.Spec, watermark int64) int64 {
	if w.Kind == window.Session {
		return minus(watermark, w.Size)
	}
	return watermark
}

func withBounds(v value.Value, start, end int64) value.Value {
	return v.With("window_start", value.Text(eventtime.Format(start))).With("window_end", value.Text(eventtime.Format(end)))
}

func exprs(fields []plan.Field) (all []*expr.Expr) {
	for _, f := range fields {
		all = append(all, f.Expr)
	}
	return all
}
