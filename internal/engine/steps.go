package engine

import (
	"fmt"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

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
	key      *keyer
	own      *record // nil if the steps modify nothing
}

type assignment struct {
	setter
	eval expr.Func
}

func newSteps(n *node) *steps {
	e := n.e
	s := &steps{n: n, whole: n.needs.sink.reading(n.Key...).whole}
	assign := func(fields []plan.Field, after need) (all []assignment) {
		for _, f := range fields {
			all = append(all, assignment{e.setter(f.Name, after), f.Expr.Compile(e.slot)})
		}
		return all
	}
	s.sets, s.selects = assign(n.Set, n.needs.steps), assign(n.Select, need{})
	s.selected = make([]value.Field, len(n.Select))
	if n.Where != nil {
		s.where = n.Where.Condition(e.slot)
	}
	if n.Map != nil {
		s.mapper, s.mapped = n.Map.Compile(e.slot), e.projection(n.needs.sink.reading(n.Key...))
	}
	if n.Key != nil {
		s.key = e.newKeyer(n.Key)
	}
	if n.Set != nil || n.Select != nil || n.Map != nil || n.Key != nil || n.input != events {
		s.own = e.newRecord()
	}
	return s
}

// apply returns what the steps make of a record, or nil if it goes no further.
func (s *steps) apply(in *record) *record {
	r := in
	if s.own != nil {
		r = s.own.copyOf(in)
	} else if s.where == nil {
		return in
	}
	switch s.n.input {
	case upserts:
		return s.applyToUpsert(in, r)
	case changes:
		// A row that no longer passes must be taken back, like a deleted one.
		r.deleted = r.deleted || !s.pass(in, r)
		return r
	}
	if !s.pass(in, r) {
		return nil
	}
	return r
}

// pass runs all steps on r, and accounts for a record that doesn't get through.
func (s *steps) pass(in, r *record) bool {
	keep, err := s.filter(r)
	if err == nil && !keep {
		s.n.counts.Filtered++
		return false
	}
	if err == nil {
		keep, err = s.reshape(r)
	}
	if err != nil {
		s.n.rejectInvalid(in, err)
		return false
	}
	if !keep {
		s.n.counts.NullKey++
	}
	return keep
}

// applyToUpsert keeps a table true to its topic: a new version that fails
// `where` deletes the row, and a deletion still needs its key.
func (s *steps) applyToUpsert(in, r *record) *record {
	keep, err := s.filter(r)
	if err != nil && !r.deleted {
		s.n.rejectInvalid(in, err)
		return nil
	}
	if !keep && !r.deleted {
		s.n.counts.Filtered++
		r.deleted = true
	}
	keyed, err := s.reshape(r)
	switch {
	case err != nil && !r.deleted:
		s.n.rejectInvalid(in, err)
		return nil
	case s.key == nil:
	case keyed && err == nil:
		r.byKafkaKey = !r.deleted && !in.Key.IsNull() && in.Key.Text() == r.Key.Text()
	case in.deleted:
		// A null value has no fields to make a key of. It can still delete a
		// row whose key was the record's own.
		r.Key, r.byKafkaKey = in.Key, true
	default:
		r.Key = value.Value{}
	}
	return r
}

func (s *steps) filter(r *record) (keep bool, err error) {
	for _, a := range s.sets {
		v, err := a.eval(&r.Record)
		if err != nil {
			return false, fmt.Errorf("set %s: %w", a.name, err)
		}
		a.set(r, v)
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
func (s *steps) reshape(r *record) (keyed bool, err error) {
	if s.selects != nil {
		for i, a := range s.selects {
			s.selected[i].Name = a.name
			if s.selected[i].Value, err = a.eval(&r.Record); err != nil {
				return false, fmt.Errorf("select %s: %w", a.name, err)
			}
		}
		clear(r.Fields)
		for i, a := range s.selects {
			a.set(r, s.selected[i].Value)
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
	key, keyed, err := s.key.eval(r)
	if err == nil && s.n.Table {
		err = s.n.checkKey(key)
	}
	if err != nil {
		return false, fmt.Errorf("key: %w", err)
	}
	r.Key = value.Text(key)
	return keyed, nil
}

// A keyer makes key text from one or more expressions.
type keyer struct {
	funcs []expr.Func
	parts []value.Value
	buf   []byte
	// forRows says that the keys are those of a table's rows.
	forRows bool
}

// everything is the key of the one group that there is without `group_by` or `by`.
const everything = "all"

func (e *Engine) newKeyer(exprs []*expr.Expr) *keyer {
	k := &keyer{parts: make([]value.Value, len(exprs))}
	for _, x := range exprs {
		k.funcs = append(k.funcs, x.Compile(e.slot))
	}
	return k
}

// joinKeyer is a keyer that defaults to the record's key.
func (e *Engine) joinKeyer(by []*expr.Expr) *keyer {
	if by != nil {
		return e.newKeyer(by)
	}
	ownKey := func(r *expr.Record) (value.Value, error) { return r.Key, nil }
	return &keyer{funcs: []expr.Func{ownKey}, parts: make([]value.Value, 1)}
}

// eval returns r's key, valid until the next call, or false if a part is null.
func (k *keyer) eval(r *record) (key string, ok bool, err error) {
	ok = true
	for i, f := range k.funcs {
		if k.parts[i], err = f(&r.Record); err != nil {
			return "", false, err
		}
		ok = ok && !k.parts[i].IsNull()
	}
	switch {
	case !ok:
		return "", false, nil
	case len(k.parts) == 0:
		return everything, true, nil
	case len(k.parts) == 1 && k.parts[0].Kind() == value.KindText:
		return k.parts[0].Text(), true, nil
	}
	k.buf = value.AppendKey(k.buf[:0], k.parts)
	return wire.View(k.buf), true, nil
}

// keyOf is eval for an operator that can't go on without a key. It accounts
// for a record that has none.
func (n *node) keyOf(k *keyer, step string, r *record) (string, bool) {
	key, ok, err := k.eval(r)
	if err == nil && k.forRows {
		err = n.checkKey(key)
		ok = ok && err == nil
	}
	if err != nil {
		n.rejectInvalid(r, fmt.Errorf("%s: %w", step, err))
	} else if !ok {
		n.counts.NullKey++
	}
	return key, ok
}
