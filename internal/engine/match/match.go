// Package match finds a pattern in each key's records.
package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/sorter"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// MaxAttempts bounds a key's open attempts in `match`. Together they also hold
// at most [MaxRowSize] bytes. Past either limit the newest attempt is given up,
// and counted.
const MaxAttempts = 1000

// Step declares the operator.
func Step(n *plan.Node, s *plan.Match) op.Step {
	var names []string
	for _, step := range s.Steps {
		names = append(names, step.Name)
	}
	return op.Step{
		Reads: func(a op.Need) op.Need {
			a.Fields, a.Whole = nil, true
			for _, step := range slices.Backward(s.Steps) {
				a = a.Without(step.Name).Reading(step.When)
			}
			return a.Reading(s.By...)
		},
		Gives:    names,
		Shuffles: []op.Shuffle{{Role: "records", Why: "by " + plan.KeyText(s.By) + ", to put records in order"}},
		Tables:   []op.Private{sorter.Table("held"), {Role: "attempts", Owner: op.ByKey}},
		Keyed:    n.KeyedBy(nil),
		Keeps:    "each record for the grace, and open attempts for " + eventtime.FormatDuration(s.Within),
		Waits:    true,
		New:      func(n *op.Node) op.Operator { return newMatch(n, s) },
	}
}

type match struct {
	*sorter.Sorter
	n      *op.Node
	by     *op.Keyer
	within int64
	steps  []patternStep
	rows   *op.Rows // by key, for each attempt: int start, int last, int count, and that many texts

	open      map[string]*attempts
	order     []*attempts
	view, out *op.Record
	buf       []byte
	fits      []bool
	verdicts  []int8 // by step, for the record at hand: 0 unknown, 1 fits, −1 doesn't
}

type patternStep struct {
	plan.Element
	when     func(*expr.Record) (bool, error)
	from, to int  // its records among an attempt's
	related  bool // `when` reads earlier steps
	set      op.Setter
}

// attempts are one key's, oldest first.
type attempts struct {
	row  state.Row
	open []attempt
	size int // the most that they have held in this batch, which is counted against it
}

type attempt struct {
	start, last int64
	taken       []value.Value
	size        int
}

func newMatch(n *op.Node, pattern *plan.Match) *match {
	m := &match{
		Sorter: sorter.New(n, n.Needs.In, "records", "held", "step"),
		n:      n, by: n.NewKeyer(pattern.By), within: pattern.Within, rows: n.Private("attempts"),
		open: map[string]*attempts{}, view: n.NewRecord(), out: n.NewRecord(), verdicts: make([]int8, len(pattern.Steps)),
	}
	count := 0
	for _, step := range pattern.Steps {
		s := patternStep{Element: step, when: step.When.Condition(n.Slot), from: count, to: count + max(step.Times, 1)}
		s.set = n.Setter(step.Name, n.Needs.Steps)
		s.related = slices.ContainsFunc(m.steps, func(earlier patternStep) bool {
			return slices.Contains(step.When.Uses().Fields, earlier.Name)
		})
		m.steps, count = append(m.steps, s), s.to
	}
	return m
}

func (m *match) Push(r *op.Record) error {
	if key, ok := m.Admit(m.by, "match by", r); ok {
		return m.Route.Push(key, r)
	}
	return nil
}

func (m *match) Tick(in op.Progress) (op.Progress, error) {
	if m.steps[len(m.steps)-1].Absent {
		return m.Release(in, m, m.within)
	}
	return m.Release(in, m, 0)
}

// stepOf returns the index of the step that an attempt is at.
func (m *match) stepOf(a *attempt) int {
	return slices.IndexFunc(m.steps, func(s patternStep) bool { return len(a.taken) < s.to })
}

// field returns what an attempt has taken for a step.
func (s *patternStep) field(a *attempt) value.Value {
	switch {
	case s.Absent:
		return value.Value{}
	case s.Times == 0:
		return a.taken[s.from]
	}
	return value.List(a.taken[s.from:s.to])
}

// test reports whether r fits the step that an attempt is at.
func (m *match) test(a *attempt, r *op.Record) (bool, error) {
	i := m.stepOf(a)
	step := &m.steps[i]
	if m.verdicts[i] != 0 {
		return m.verdicts[i] > 0, nil
	}
	if step.related {
		r = m.view.CopyOf(r)
		for _, earlier := range m.steps[:i] {
			if earlier.set.Slot >= 0 {
				r.Fields[earlier.set.Slot] = earlier.field(a)
			}
		}
	}
	fits, err := step.when(&r.Record)
	if err != nil {
		return false, fmt.Errorf("match step %s: %w", step.Name, err)
	}
	if !step.related {
		m.verdicts[i] = int8(op.FlagIf(fits, 2)) - 1
	}
	return fits, nil
}

func (m *match) Record(key string, r *op.Record) error {
	all := m.open[key]
	// A new attempt is tried like the others. All are tested before any is
	// changed, so that a rejected record changes none.
	candidates := append(all.open, attempt{start: r.Time})
	m.fits = m.fits[:0]
	clear(m.verdicts)
	for i := range candidates {
		fits, err := m.test(&candidates[i], r)
		if err != nil {
			m.n.RejectInvalid(r, err)
			return nil
		}
		m.fits = append(m.fits, fits && r.Time-candidates[i].start <= m.within)
	}

	json := r.Value.String()
	kept, size := candidates[:0], 0
	for i, a := range candidates {
		if m.fits[i] && m.steps[m.stepOf(&a)].Absent || !m.fits[i] && len(a.taken) == 0 {
			continue
		}
		if m.fits[i] {
			a.taken, a.last, a.size = append(a.taken, value.Trusted(json)), r.Time, a.size+len(json)
			if m.stepOf(&a) < 0 {
				all.open = nil
				return m.complete(key, &a, r.Origin, r.Seen.Clock)
			}
		}
		if len(kept) == MaxAttempts || size+a.size > op.MaxRowSize {
			m.n.Counts.OverLimit++
			continue
		}
		kept, size = append(kept, a), size+a.size
	}
	// Attempts share a record in memory, but each stores its own copy.
	if size > all.size {
		m.n.Held += 2 * (size - all.size)
		all.size = size
	}
	first := len(all.open) == 0 && len(kept) > 0
	all.open = kept
	if first {
		return m.Arm(key, r.Time+m.within)
	}
	return nil
}

// Timer ends the attempts whose time is up. A key with attempts always has a
// timer no later than the oldest one's.
func (m *match) Timer(key string, time int64) error {
	all := m.open[key]
	for ; len(all.open) > 0; all.open = all.open[1:] {
		a := &all.open[0]
		if a.start+m.within > time {
			return m.Arm(key, a.start+m.within)
		}
		if m.steps[m.stepOf(a)].Absent {
			all.open = nil
			return m.complete(key, a, op.Origin{}, m.n.Promised.Clock)
		}
	}
	return nil
}

func (m *match) complete(key string, a *attempt, from op.Origin, clock int64) error {
	out := m.out.Reset(value.Text(key), a.last, op.Horizon{Clock: clock, Bound: op.Never})
	out.Origin, out.Row.Key = from, key
	for i := range m.steps {
		m.steps[i].set.Set(out, m.steps[i].field(a))
	}
	return m.n.Next(out)
}

// Prepare loads a key's attempts.
func (m *match) Prepare(key string, _ int64) (bool, error) {
	if m.open[key] != nil {
		return true, nil
	}
	row, err := m.rows.Get(state.ID{Key: strings.Clone(key)})
	if err != nil {
		return false, err
	}
	all := &attempts{row: row, size: len(row.State)}
	m.open[row.Key], m.order = all, append(m.order, all)
	m.n.Held += op.RowCost + 2*len(row.State)
	in := wire.NewReader(row.State)
	for in.More() {
		a := attempt{start: in.Int(), last: in.Int()}
		for n := in.Int(); n > 0 && in.More(); n-- {
			json := in.Text()
			a.taken, a.size = append(a.taken, value.Trusted(json)), a.size+len(json)
		}
		if m.stepOf(&a) < 0 {
			return false, wire.ErrDamaged
		}
		all.open = append(all.open, a)
	}
	return in.Err() == nil, in.Err()
}

func (m *match) Save() error {
	var json []byte
	for _, all := range m.order {
		m.buf = m.buf[:0]
		for _, a := range all.open {
			m.buf = wire.AppendInt(wire.AppendInt(wire.AppendInt(m.buf, a.start), a.last), int64(len(a.taken)))
			for _, record := range a.taken {
				json = record.AppendJSON(json[:0])
				m.buf = wire.AppendText(m.buf, json)
			}
		}
		m.rows.Keep(all.row, m.buf)
	}
	m.open, m.order = map[string]*attempts{}, nil
	return nil
}
