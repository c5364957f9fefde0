// Package expr parses the expressions of a pipeline, and compiles them to
// closures.
//
// The syntax and the parser are expr-lang's. The meaning is edge's own, because
// expr-lang's machine rounds numbers and fails on null; docs/reference/expressions.md
// describes it. Parse finds every mistake that does not depend on a record, so
// compiling cannot fail.
package expr

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/lang/value"
)

// A Header is one header of a Kafka record.
type Header struct {
	Name  string
	Value []byte
}

// A Record is what an expression sees. Only the parts that it [Expr.Uses] need be
// set.
type Record struct {
	Key     value.Value // text, or null
	Time    int64       // epoch milliseconds
	From    string
	Topic   string      // that the record was read from; empty if it stems from no single one
	CDC     value.Value // the change event, or null
	Headers value.Value // an object of texts, or null
	Value   value.Value
	Fields  []value.Value // top-level fields of Value, by slot
}

// A Func evaluates an expression. Its result may alias the record's input.
type Func func(*Record) (value.Value, error)

// Uses lists the parts of a record that an expression reads.
type Uses struct {
	Fields                    []string // each once, in the order of first mention
	Value, Key, Headers, From bool
	Time, Topic, CDC          bool
}

// An Expr is a valid expression. It is immutable.
type Expr struct {
	source string
	root   *node
}

// Native returns a Go function as an expression. It may read all of a record but
// its Fields.
func Native(name string, f Func) *Expr {
	return &Expr{source: name, root: &node{op: opNative, name: name, native: f}}
}

// String returns the source.
func (e *Expr) String() string { return e.source }

// Canonical returns a text that is the same however the source is spaced, quoted,
// bracketed or commented. It goes into stored fingerprints, so it must not change.
func (e *Expr) Canonical() string { return string(e.root.appendCanonical(nil)) }

// Constant returns the value of an expression that is computed from literals alone.
func (e *Expr) Constant() (value.Value, bool) { return e.root.value, e.root.constant }

// Path returns [a b] for a.b, and nil for what is not a chain of field names.
func (e *Expr) Path() []string {
	var path []string
	n := e.root
	for ; n.op == opCall && n.name == "[]" && n.args[1].isText(); n = n.args[0] {
		path = append(path, n.args[1].value.Text())
	}
	if n.op != opField {
		return nil
	}
	path = append(path, n.name)
	slices.Reverse(path)
	return path
}

// Uses returns what e reads.
func (e *Expr) Uses() Uses {
	var u Uses
	e.root.walk(func(n *node) {
		switch n.op {
		case opField:
			if !slices.Contains(u.Fields, n.name) {
				u.Fields = append(u.Fields, n.name)
			}
		case opRecord:
			u.Value = u.Value || n.name == "$value"
			u.Key = u.Key || n.name == "$key"
			u.Headers = u.Headers || n.name == "$headers"
			u.From = u.From || n.name == "$from"
			u.Topic = u.Topic || n.name == "$topic"
			u.CDC = u.CDC || n.name == "$cdc"
			u.Time = u.Time || n.name == "$time"
		case opNative:
			u = Uses{Value: true, Key: true, Headers: true, From: true, Time: true}
		}
	})
	return u
}

// Compile returns e as a function for one goroutine. It asks slot where in
// Record.Fields each field lies.
func (e *Expr) Compile(slot func(field string) int) Func {
	c := newCompiler(slot)
	f := c.value(e.root)
	if e.root.constant || e.root.op == opField || e.root.op == opRecord {
		return f // it cannot fail
	}
	return guard(e, c, f)
}

// Condition is Compile for a condition: null is false, and any other value that is
// not a boolean is an error.
func (e *Expr) Condition(slot func(field string) int) func(*Record) (bool, error) {
	c := newCompiler(slot)
	return guard(e, c, c.condition(e.root))
}

// guard gives each evaluation a full budget, and its error the expression's name.
func guard[T any](e *Expr, c *compiler, f func(*Record) (T, error)) func(*Record) (T, error) {
	name := e.source
	if runes := []rune(name); len(runes) > 200 {
		name = string(runes[:200]) + "…"
	}
	return func(r *Record) (T, error) {
		c.budget = MaxWork
		result, err := f(r)
		if err != nil {
			err = fmt.Errorf("in `%s`: %w", name, err)
		}
		return result, err
	}
}

type op uint8

const (
	opLiteral  op = iota
	opField       // name is the field's
	opRecord      // name is $key or its like
	opVariable    // name is from a let, or is #, #index or #acc
	opLet         // name stands for args[0] in args[1]
	opControl     // name is and, or, not, ??, ?: or if; not all args are evaluated
	opCall        // name is in functions
	opLoop        // name is in loops; args[1] is the predicate
	opNative
)

// A node is one operation of a checked expression.
type node struct {
	op       op
	name     string
	args     []*node
	constant bool // value is its value
	value    value.Value
	native   Func
}

func (n *node) isText() bool { return n.constant && n.value.Kind() == value.KindText }

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, arg := range n.args {
		arg.walk(visit)
	}
}

func (n *node) appendCanonical(dst []byte) []byte {
	switch n.op {
	case opLiteral:
		return n.value.AppendJSON(dst)
	case opField:
		if isWord(n.name) {
			return append(dst, n.name...)
		}
		return append(value.AppendString(append(dst, "$value["...), n.name), ']')
	case opRecord:
		return append(dst, n.name...)
	case opVariable:
		return append(append(dst, '@'), n.name...)
	case opNative:
		return strconv.AppendQuote(append(dst, "go:"...), n.name)
	case opLet:
		dst = append(dst, "let @"...)
	}
	dst = append(append(dst, n.name...), '(')
	for i, arg := range n.args {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = arg.appendCanonical(dst)
	}
	return append(dst, ')')
}

// isWord reports whether name is an ASCII identifier that is not a literal.
func isWord(name string) bool {
	for i, c := range []byte(name) {
		if c != '_' && (c|0x20)-'a' >= 26 && (i == 0 || c-'0' > 9) {
			return false
		}
	}
	return name != "" && name != "null" && name != "true" && name != "false"
}
