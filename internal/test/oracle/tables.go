package oracle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// upsert reads a topic, or a stream, as a table.
func (r *run) upsert(n *plan.Node, in []record, out *output) {
	rows, writers := map[string]record{}, map[string]value.Value{}
	for _, written := range slices.SortedStableFunc(slices.Values(in), byWrite) {
		x, keep, err := r.filter(n, written)
		keep = keep && !written.value.IsNull()
		if err != nil && !written.value.IsNull() {
			r.reject(n, x, "invalid")
			continue
		}
		x, err = r.reshape(n, x)
		switch {
		case err != nil && keep:
			r.reject(n, x, "invalid")
		case n.Key != nil && (err != nil || x.key.IsNull()):
			// A null value has no fields to make a key of, so it deletes what its Kafka key wrote.
			if written.value.IsNull() && !written.key.IsNull() {
				maps.DeleteFunc(rows, func(key string, _ record) bool { return sameKey(writers[key], written.key) })
			}
		case x.key.IsNull():
		case keep:
			rows[x.key.Text()], writers[x.key.Text()] = x, written.key
			out.records, out.writes = append(out.records, x), append(out.writes, x)
		default:
			if old, had := rows[x.key.Text()]; had || !written.value.IsNull() || n.Source.Time == nil {
				out.writes = append(out.writes, deletion(n, x.key, written, old))
			}
			delete(rows, x.key.Text())
		}
	}
	out.rows = slices.Collect(maps.Values(rows))
}

// lastByKey returns each key's last record, unless that deletes it.
func lastByKey(in []record) (rows []record) {
	last := map[string]record{}
	for _, x := range slices.SortedStableFunc(slices.Values(in), byWrite) {
		if !x.key.IsNull() {
			last[x.key.Text()] = x
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(last)), func(x record) bool { return x.value.IsNull() })
}

// follow computes a table from other tables' last rows, as SQL would.
func (r *run) follow(n *plan.Node, rows []record, out *output) {
	if n.Source != nil {
		rows = lastByKey(rows)
	}
	if n.With != nil {
		rows = r.joinTable(n, rows)
	}
	slices.SortFunc(rows, func(x, y record) int {
		return cmp.Or(strings.Compare(x.key.Text(), y.key.Text()), cmp.Compare(x.start, y.start), strings.Compare(x.from, y.from))
	})
	for i := range rows {
		rows[i].clock, rows[i].rank = never, i
	}
	if s := plan.StepOf[*plan.Rank](n); s != nil {
		rows = r.rank(n, s, rows)
	}
	rows = r.steps(n, rows)
	out.exact = false
	if n.Group != nil {
		for i := 0; i < len(rows) && windowed(n); i++ {
			rows[i].time = rows[i].start
		}
		r.aggregate(n, rows, out)
		return
	}
	// Of the rows that `key` gives one key, the latest shows; of equals, the first.
	slices.SortStableFunc(rows, func(x, y record) int { return cmp.Compare(y.time, x.time) })
	for _, x := range rows {
		if slices.ContainsFunc(out.rows, func(y record) bool { return sameKey(x.key, y.key) && x.start == y.start }) {
			continue
		}
		if windowed(n) {
			x.value = withBounds(x.value, x.start, x.end)
		}
		out.rows = append(out.rows, x)
	}
}

// retain deletes what had closed, or last changed, by the limit.
func (r *run) retain(n *plan.Node, out *output, limit int64) {
	if !windowed(n) && (n.Group != nil || n.With != nil || n.Follows()) {
		r.Open[n.Name] = true
	}
	out.rows = slices.DeleteFunc(out.rows, func(row record) bool {
		if windowed(n) {
			return closed(n.Window(), row.end, limit)
		}
		return row.time <= limit
	})
}

func (r *run) aggregate(n *plan.Node, in []record, out *output) {
	g, groups := n.Group, map[string][]member{}
	for _, x := range in {
		key, ok := r.keyOrSkip(n, exprs(g.By), x)
		if !ok {
			continue
		}
		w := g.Window
		if g.ZoneFrom != nil {
			name, _ := r.eval(g.ZoneFrom, x)
			zone, err := eventtime.Zone(name.Text())
			if err != nil || name.Text() == "" {
				r.reject(n, x, "invalid")
				continue
			}
			w = w.In(zone)
		}
		if late(w, x.time, x.watermark(n)) {
			r.reject(n, x, "late")
		} else if m, ok := r.member(n, g.Aggregates, x); ok {
			if g.ZoneFrom != nil {
				m.own = aligned(w, x.time)[0]
			}
			groups[key] = append(groups[key], m)
		}
	}
	for key, members := range groups {
		slices.SortStableFunc(members, func(a, b member) int { return a.compare(b) })
		for _, w := range windows(g.Window, members) {
			out.rows = append(out.rows, r.row(n, key, w, members))
		}
	}
	out.exact = false
}

// row aggregates those of a key's records that lie in a window.
func (r *run) row(n *plan.Node, key string, w span, all []member) record {
	members := slices.DeleteFunc(slices.Clone(all), func(m member) bool {
		return m.time < w.start || m.time > w.last || n.Group.ZoneFrom != nil && m.own.start != w.start
	})
	row := record{group: key, key: value.Text(key), value: value.Object(nil), time: w.last, clock: never}
	for _, f := range n.Group.By {
		// A part that came both as a number and as text shows as the number.
		var part value.Value
		for _, m := range members {
			if part.IsNull() || part.Kind() == value.KindText {
				part, _ = r.eval(f.Expr, m.record)
			}
		}
		if f.Name != "" {
			row.value = row.value.With(f.Name, part)
		}
	}
	if windowed(n) {
		row.start, row.end, row.value = w.start, w.end, withBounds(row.value, w.start, w.end)
	} else {
		row.time = slices.MaxFunc(members, func(a, b member) int { return cmp.Compare(a.time, b.time) }).time
	}
	row.value = withAggregates(row.value, n.Group.Aggregates, members)
	for _, f := range n.Group.Derive {
		v, err := r.eval(f.Expr, row)
		if err != nil {
			v = value.Value{}
		}
		row.value = row.value.With(f.Name, v)
	}
	return row
}
