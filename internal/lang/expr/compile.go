package expr

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

var (
	null    value.Value
	errWork = fmt.Errorf("it takes more than %d MiB of work for one record", MaxWork>>20)
)

type test = func(*Record) (bool, error)

// A compiler makes the closures of one expression, and holds what they share.
type compiler struct {
	slot      func(string) int
	variables []*variable // in scope, innermost last
	loops     int         // how many predicates enclose the node being compiled
	budget    int         // what is left of MaxWork in the current evaluation
}

type variable struct {
	name  string
	value value.Value
}

func newCompiler(slot func(string) int) *compiler { return &compiler{slot: slot, budget: MaxWork} }

func (c *compiler) spend(bytes int) error {
	c.budget -= bytes
	if c.budget < 0 {
		return errWork
	}
	return nil
}

// scoped compiles n's second argument, and returns the variables that it sees.
func (c *compiler) scoped(n *node) (Func, []*variable) {
	outer := len(c.variables)
	for _, name := range n.binds() {
		c.variables = append(c.variables, &variable{name: name})
	}
	f, bound := c.value(n.args[1]), slices.Clone(c.variables[outer:])
	c.variables = c.variables[:outer]
	return f, bound
}

func (c *compiler) value(n *node) Func {
	if n.constant {
		v := n.value
		return func(*Record) (value.Value, error) { return v, nil }
	}
	if t := c.boolean(n); t != nil {
		return func(r *Record) (value.Value, error) {
			ok, err := t(r)
			return value.Bool(ok), err
		}
	}
	switch n.op {
	case opField:
		slot := c.slot(n.name)
		return func(r *Record) (value.Value, error) { return r.Fields[slot], nil }
	case opRecord:
		return recordPart(n.name)
	case opVariable:
		i := len(c.variables) - 1
		for c.variables[i].name != n.name {
			i--
		}
		v := c.variables[i]
		return func(*Record) (value.Value, error) { return v.value, nil }
	case opLet:
		definition := c.value(n.args[0])
		body, bound := c.scoped(n)
		return func(r *Record) (_ value.Value, err error) {
			if bound[0].value, err = definition(r); err != nil {
				return null, err
			}
			return body(r)
		}
	case opControl:
		return c.choice(n)
	case opLoop:
		return c.loop(n)
	case opNative:
		return n.native
	default:
		return c.call(n)
	}
}

func recordPart(name string) Func {
	switch name {
	case "$key":
		return func(r *Record) (value.Value, error) { return r.Key, nil }
	case "$time":
		return func(r *Record) (value.Value, error) { return value.Int(r.Time), nil }
	case "$headers":
		return func(r *Record) (value.Value, error) { return r.Headers, nil }
	case "$cdc":
		return func(r *Record) (value.Value, error) { return r.CDC, nil }
	case "$topic":
		return func(r *Record) (value.Value, error) {
			if r.Topic == "" {
				return null, nil
			}
			return value.Text(r.Topic), nil
		}
	case "$from":
		return func(r *Record) (value.Value, error) { return value.Text(r.From), nil }
	default:
		return func(r *Record) (value.Value, error) { return r.Value, nil }
	}
}

// choice compiles if, ?? and ?:.
func (c *compiler) choice(n *node) Func {
	if n.name == "if" {
		condition, yes, no := c.condition(n.args[0]), c.value(n.args[1]), c.value(n.args[2])
		return func(r *Record) (value.Value, error) {
			ok, err := condition(r)
			switch {
			case err != nil:
				return null, err
			case ok:
				return yes(r)
			}
			return no(r)
		}
	}
	first, fallback, skipFalse := c.value(n.args[0]), c.value(n.args[1]), n.name == "?:"
	return func(r *Record) (value.Value, error) {
		v, err := first(r)
		if err == nil && (v.IsNull() || skipFalse && v.Kind() == value.KindBool && !v.Bool()) {
			return fallback(r)
		}
		return v, err
	}
}

func truth(v value.Value) (bool, error) {
	if v.Kind() > value.KindBool {
		return false, fmt.Errorf("a condition must be true or false, not %s", v.Describe())
	}
	return v.Bool(), nil
}

func (c *compiler) condition(n *node) test {
	if t := c.boolean(n); t != nil {
		return t
	}
	if n.op == opField {
		slot := c.slot(n.name)
		return func(r *Record) (bool, error) { return truth(r.Fields[slot]) }
	}
	f := c.value(n)
	return func(r *Record) (bool, error) {
		v, err := f(r)
		if err != nil {
			return false, err
		}
		return truth(v)
	}
}

// boolean compiles logic, and the comparisons that have a fast path. For any other
// node it returns nil.
func (c *compiler) boolean(n *node) test {
	switch {
	case n.op == opCall:
		return c.fieldTest(n)
	case n.op != opControl:
		return nil
	case n.name == "not":
		operand := c.condition(n.args[0])
		return func(r *Record) (bool, error) {
			ok, err := operand(r)
			return !ok && err == nil, err
		}
	case n.name == "and" || n.name == "or":
		left, right, decisive := c.condition(n.args[0]), c.condition(n.args[1]), n.name == "or"
		return func(r *Record) (bool, error) {
			if ok, err := left(r); ok == decisive || err != nil {
				return ok, err
			}
			return right(r)
		}
	}
	return nil
}

// fieldTest compiles the commonest filter, a field compared with a constant. For
// any other node it returns nil.
func (c *compiler) fieldTest(n *node) test {
	how, ok := comparisons[n.name]
	if !ok || n.args[0].op != opField || !n.args[1].constant || isInstant(n.args[1]) || isBound(n.args[0]) {
		return nil
	}
	slot, constant := c.slot(n.args[0].name), n.args[1].value
	if text := constant.Text(); how.equality && n.args[1].isText() {
		return func(r *Record) (bool, error) {
			v := r.Fields[slot]
			if v.Kind() == value.KindText {
				return (v.Text() == text) == how.same, nil
			}
			return how.apply(v, constant)
		}
	}
	if constant.Kind() == value.KindNumber {
		return func(r *Record) (bool, error) {
			v := r.Fields[slot]
			if v.Kind() == value.KindNumber {
				return how.holds(value.Compare(v, constant)), nil
			}
			return how.apply(v, constant)
		}
	}
	return func(r *Record) (bool, error) { return how.apply(r.Fields[slot], constant) }
}

func (c *compiler) call(n *node) Func {
	f := functions[n.name]
	run, _ := f.implementation(n) // Parse has seen any error
	operands := make([]Func, len(n.args))
	kinds := make([]byte, len(n.args))
	for i, arg := range n.args {
		if i == 0 && guessesUnit(n) {
			arg = withSpelledInstants(arg)
		}
		operands[i], kinds[i] = c.value(arg), f.parameter(i)
	}
	args, looping := make([]value.Value, len(operands)), c.loops > 0
	return func(r *Record) (value.Value, error) {
		work, missing := 0, false
		for i, operand := range operands {
			v, err := operand(r)
			if err != nil {
				return null, err
			}
			if kind := kinds[i]; kind != '?' {
				if v.IsNull() {
					missing = true
				} else if v, err = convert(kind, v); err != nil {
					return null, failure(n.name, err)
				}
			}
			args[i] = v
			if looping && !n.args[i].constant {
				work += v.Size()
			}
		}
		if missing {
			return f.onNull, nil
		}
		v, err := run(args)
		if err != nil {
			return null, failure(n.name, err)
		}
		if !f.selects {
			work += v.Size()
		}
		return v, c.spend(work)
	}
}
