package oracle

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// joinAsOf joins each record to the last write of its key that is no later than it.
func (r *run) joinAsOf(n *plan.Node, j *plan.Join, in []record, o *output) (out []record) {
	table, timing := r.outputs[n.With], n
	if n.With.HasGrace {
		timing = n.With
	}
	var versions []record
	for _, v := range table.writes {
		isLate := r.isLateFor(n, v, v.watermark(timing))
		// What is written after a tombstone is no earlier than it.
		last := -1
		for i, earlier := range versions {
			if sameKey(earlier.key, v.key) {
				last = i
			}
		}
		if last >= 0 && versions[last].untimed && versions[last].time > v.time {
			if isLate {
				v.time = versions[last].time
			} else {
				versions = slices.Delete(versions, last, last+1)
			}
		}
		versions = append(versions, v)
		slices.SortStableFunc(versions, byTime)
	}
	o.held = o.watermark(n)
	for _, x := range in {
		key, ok := r.joinKey(n, x)
		if !ok || r.isLate(n, x) {
			continue
		}
		if !key.IsNull() && x.time >= table.watermark(timing) {
			o.held = min(o.held, x.time)
			continue
		}
		var match value.Value
		for _, v := range versions {
			if sameKey(v.key, key) && max(v.time, v.watermark(timing)) <= x.time {
				match = v.value
			}
		}
		if !match.IsNull() || j.Type != plan.Inner {
			x.value, x.clock = x.value.With(j.As, match), never
			out = append(out, x)
		}
	}
	return out
}

// deletion returns the version that a record makes which deletes old.
func deletion(n *plan.Node, key value.Value, x, old record) record {
	x.untimed = x.value.IsNull() && n.Source.Time != nil
	if x.untimed {
		timestamp := x.time
		x.time = max(min(timestamp, x.clock), min(timestamp, old.time+x.stamp-old.stamp))
	}
	x.key, x.value = key, value.Value{}
	return x
}
