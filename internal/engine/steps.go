package engine

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

func transformStep(t *plan.Transform) op.Step {
	return op.Step{
		Gives: op.Need{}.Reading(plan.Exprs(t.Set)...).Reading(t.Where).Reading(plan.Exprs(t.Select)...).Reading(t.Key...).Fields,
		Reads: func(a op.Need) op.Need {
			if t.Key != nil {
				a.Key, a.SpareKey = false, false
				a = a.Reading(t.Key...)
			}
			if t.Select != nil || t.Map != nil {
				a.Fields, a.Whole = nil, false
				a = a.Reading(plan.Exprs(t.Select)...).Reading(t.Map)
			}
			a = a.Reading(t.Where)
			for _, f := range slices.Backward(t.Set) {
				a = a.Without(f.Name).Reading(f.Expr)
			}
			return a
		},
	}
}

// steps are a node's `set`, `where`, `select` and `key`.
type steps struct {
	n        *node
	sets     []assignment
	where    func(*expr.Record) (bool, error)
	selects  []assignment
	selected []value.Field
	whole    bool // the selected record is needed whole
	mapper   expr.Func
	mapped   *value.Projection // the fields that are read of its result
	key      *op.Keyer
	deletes  bool       // a version that fails `where` deletes its key's row
	own      *op.Record // nil if the steps modify nothing
}

type assignment struct {
	op.Setter
	eval expr.Func
}

func newSteps(n *node) *steps {
	s := &steps{n: n, whole: n.Needs.Sink.Reading(n.Key...).Whole}
	assign := func(fields []plan.Field, after op.Need) (all []assignment) {
		for _, f := range fields {
			all = append(all, assignment{n.Setter(f.Name, after), f.Expr.Compile(n.Slot)})
		}
		return all
	}
	s.sets, s.selects = assign(n.Set, n.Needs.Steps), assign(n.Select, op.Need{})
	s.deletes = n.Input == op.Upserts || n.Input == op.Events && n.Where != nil && plan.StepOf[*plan.Latest](n.outline.Node) != nil
	s.selected = make([]value.Field, len(n.Select))
	if n.Where != nil {
		s.where = n.Where.Condition(n.Slot)
	}
	if n.Map != nil {
		s.mapper, s.mapped = n.Map.Compile(n.Slot), n.Projection(n.Needs.Sink.Reading(n.Key...))
	}
	if n.Key != nil {
		s.key = n.NewKeyer(n.Key)
	}
	if n.Set != nil || n.Select != nil || n.Map != nil || n.Key != nil || n.Input != op.Events || s.deletes {
		s.own = n.NewRecord()
	}
	return s
}

// apply returns what the steps make of a record, or nil if it goes no further.
func (s *steps) apply(in *op.Record) *op.Record {
	r := in
	if s.own != nil {
		r = s.own.CopyOf(in)
	} else if s.where == nil {
		return in
	}
	switch {
	case s.deletes:
		return s.applyToUpsert(in, r)
	case s.n.Input == op.Changes:
		// A row that no longer passes must be taken back, like a deleted one.
		r.Deleted = r.Deleted || !s.pass(in, r)
		return r
	}
	if !s.pass(in, r) {
		return nil
	}
	return r
}

// pass runs all steps on r, and accounts for a record that doesn't get through.
func (s *steps) pass(in, r *op.Record) bool {
	keep, err := s.filter(r)
	if err == nil && !keep {
		s.n.Counts.Filtered++
		return false
	}
	if err == nil {
		keep, err = s.reshape(r)
	}
	if err != nil {
		s.n.RejectInvalid(in, err)
		return false
	}
	if !keep {
		s.n.Counts.NullKey++
	}
	return keep
}

// applyToUpsert keeps a table true to its topic or stream: a new version that fails
// `where` deletes the row, and a deletion still needs its key.
func (s *steps) applyToUpsert(in, r *op.Record) *op.Record {
	if in.Deleted && in.ByKafkaKey {
		return r // its source knows the key
	}
	keep, err := s.filter(r)
	if err != nil && !r.Deleted {
		s.n.RejectInvalid(in, err)
		return nil
	}
	if !keep && !r.Deleted {
		s.n.Counts.Filtered++
		r.Deleted = true
	}
	keyed, err := s.reshape(r)
	switch {
	case err != nil && !r.Deleted:
		s.n.RejectInvalid(in, err)
		return nil
	case s.key == nil:
	case keyed && err == nil:
		r.ByKafkaKey = s.n.Input == op.Upserts && !r.Deleted && !in.Key.IsNull() && in.Key.Text() == r.Key.Text()
	case in.Deleted:
		// It has no fields to make a key of, and can still delete what its Kafka key wrote.
		r.Key, r.ByKafkaKey = in.Key, true
	default:
		r.Key = value.Value{}
	}
	if r.Deleted && r.Key.IsNull() && s.n.Input == op.Events {
		return nil // it has been counted
	}
	return r
}

func (s *steps) filter(r *op.Record) (keep bool, err error) {
	for _, a := range s.sets {
		v, err := a.eval(&r.Record)
		if err != nil {
			return false, fmt.Errorf("set %s: %w", a.Name, err)
		}
		a.Set(r, v)
	}
	if s.where == nil {
		return true, nil
	}
	if keep, err = s.where(&r.Record); err != nil {
		return false, fmt.Errorf("where: %w", err)
	}
	return keep, nil
}

// reshape applies `select` and `key`, and reports false for a null key part.
func (s *steps) reshape(r *op.Record) (keyed bool, err error) {
	if s.selects != nil {
		for i, a := range s.selects {
			s.selected[i].Name = a.Name
			if s.selected[i].Value, err = a.eval(&r.Record); err != nil {
				return false, fmt.Errorf("select %s: %w", a.Name, err)
			}
		}
		clear(r.Fields)
		for i, a := range s.selects {
			a.Set(r, s.selected[i].Value)
		}
		if s.whole {
			r.Value = value.Object(s.selected)
		}
	}
	if s.mapper != nil {
		v, err := s.mapper(&r.Record)
		if err != nil {
			return false, fmt.Errorf("map: %w", err)
		}
		r.Value = v
		s.mapped.Fill(v, r.Fields)
	}
	if s.key == nil {
		return true, nil
	}
	key, keyed, err := s.key.Eval(r)
	if err == nil && s.n.Table {
		err = s.n.CheckKey(key)
	}
	if err != nil {
		return false, fmt.Errorf("key: %w", err)
	}
	r.Key = value.Text(key)
	return keyed, nil
}
