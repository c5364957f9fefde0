package oracle

import (
	"errors"
	"slices"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// compiled is an expression, and the fields that it reads by slot.
type compiled struct {
	f      expr.Func
	fields []string
}

func (r *run) eval(e *expr.Expr, x record) (value.Value, error) {
	c, ok := r.compiled[e]
	if !ok {
		c.fields = e.Uses().Fields
		c.f = e.Compile(func(name string) int { return slices.Index(c.fields, name) })
		r.compiled[e] = c
	}
	in := &expr.Record{Key: x.key, Time: x.time, From: x.from, Topic: x.topic, Value: x.value, Headers: value.Object(nil)}
	for _, name := range c.fields {
		in.Fields = append(in.Fields, x.value.Field(name))
	}
	v, err := c.f(in)
	return v.Clone(), err
}

// holds evaluates a condition. No condition always holds.
func (r *run) holds(e *expr.Expr, x record) (bool, error) {
	if e == nil {
		return true, nil
	}
	v, err := r.eval(e, x)
	if err != nil || v.IsNull() {
		return false, err
	}
	if v.Kind() != value.KindBool {
		return false, errors.New("not a condition")
	}
	return v.Bool(), nil
}

// key returns the key text of some parts, or null if one of them is.
func (r *run) key(exprs []*expr.Expr, x record) (value.Value, error) {
	if len(exprs) == 0 {
		return value.Text("all"), nil
	}
	var parts []value.Value
	for _, e := range exprs {
		part, err := r.eval(e, x)
		if err != nil {
			return value.Value{}, err
		}
		parts = append(parts, part)
	}
	if slices.ContainsFunc(parts, value.Value.IsNull) {
		return value.Value{}, nil
	}
	return value.Text(string(value.AppendKey(nil, parts))), nil
}

// keyOrSkip is key for a step that can't go on without one.
func (r *run) keyOrSkip(n *plan.Node, exprs []*expr.Expr, x record) (string, bool) {
	key, err := r.key(exprs, x)
	if err != nil {
		r.reject(n, x, "invalid")
	}
	return key.Text(), !key.IsNull()
}

// steps applies `set`, `where`, `select` and `key`.
func (r *run) steps(n *plan.Node, in []record) (out []record) {
	for _, x := range in {
		x, keep, err := r.filter(n, x)
		if err == nil && keep {
			x, err = r.reshape(n, x)
		}
		if err != nil {
			r.reject(n, x, "invalid")
		} else if keep && (n.Key == nil || !x.key.IsNull()) {
			out = append(out, x)
		}
	}
	return out
}

func (r *run) filter(n *plan.Node, x record) (_ record, keep bool, err error) {
	for _, f := range n.Set {
		v, err := r.eval(f.Expr, x)
		if err != nil {
			return x, false, err
		}
		x.value = x.value.With(f.Name, v)
	}
	keep, err = r.holds(n.Where, x)
	return x, keep, err
}

func (r *run) reshape(n *plan.Node, x record) (_ record, err error) {
	if n.Select != nil {
		selected := value.Object(nil)
		for _, f := range n.Select {
			v, err := r.eval(f.Expr, x)
			if err != nil {
				return x, err
			}
			selected = selected.With(f.Name, v)
		}
		x.value = selected
	}
	if n.Key != nil {
		x.key, err = r.key(n.Key, x)
	}
	return x, err
}
