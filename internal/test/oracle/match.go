package oracle

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// An attempt is the records that it has taken.
type attempt []record

// state returns the step that the attempt is at, or nil if it is complete, and
// the fields of the steps before that.
func (a attempt) state(m *plan.Match) (*plan.Element, []value.Field) {
	var fields []value.Field
	for i, step := range m.Steps {
		count := max(step.Times, 1)
		if len(a) < count {
			return &m.Steps[i], fields
		}
		field := value.Field{Name: step.Name, Value: a[0].value}
		if step.Times > 0 {
			var items []value.Value
			for _, x := range a[:count] {
				items = append(items, x.value)
			}
			field.Value = value.List(items)
		}
		fields, a = append(fields, field), a[count:]
	}
	return nil, fields
}

func (r *run) match(n *plan.Node, m *plan.Match, in []record, o *output) (out []record) {
	watermark := o.watermark(n)
	for key, records := range r.inOrder(n, m.By, in) {
		var open []attempt
		emit := func(a attempt, as record) {
			step, fields := a.state(m)
			if step != nil {
				fields = append(fields, value.Field{Name: step.Name})
			}
			as.key, as.value, as.time, as.clock = value.Text(key), value.Object(fields), a[len(a)-1].time, never
			as.group = key
			open, out = nil, append(out, as)
		}
		// An attempt that runs out of time fails, unless it awaits an absence.
		expire := func(now int64) {
			for len(open) > 0 && open[0][0].time+m.Within < now {
				if step, _ := open[0].state(m); step.Absent {
					emit(open[0], record{})
				} else {
					open = open[1:]
				}
			}
		}
		for _, x := range records {
			if x.time >= watermark {
				break
			}
			expire(x.time)
			next, complete, err := r.offer(m, open, x)
			switch {
			case err != nil:
				r.reject(n, x, "invalid")
			case complete != nil:
				emit(complete, x)
			default:
				open = next
			}
		}
		expire(watermark)
	}
	o.held = watermark
	if m.Steps[len(m.Steps)-1].Absent {
		o.held = minus(watermark, m.Within)
	}
	return out
}

// offer shows a record to the open attempts, and to a new one. It returns those
// that go on, and the oldest that the record completes.
func (r *run) offer(m *plan.Match, open []attempt, x record) (next []attempt, complete attempt, err error) {
	for _, a := range append(slices.Clone(open), nil) {
		step, fields := a.state(m)
		view := x
		for _, f := range fields {
			view.value = view.value.With(f.Name, f.Value)
		}
		fits, err := r.holds(step.When, view)
		if err != nil {
			return nil, nil, err
		}
		if fits && step.Absent {
			continue
		}
		if fits {
			a = append(slices.Clone(a), x)
		}
		if step, _ := a.state(m); step == nil && complete == nil {
			complete = a
		}
		if len(a) > 0 {
			next = append(next, a)
		}
	}
	return next, complete, nil
}
