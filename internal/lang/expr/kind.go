package expr

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

// results lists the operations that give one kind of value whatever their arguments, or null.
var results = map[value.Kind][]string{
	value.KindBool: {
		"and", "or", "not", "==", "!=", "<", "<=", ">", ">=", "in", "contains", "startsWith", "endsWith", "matches",
		"hasPrefix", "hasSuffix", "all", "any", "none", "one",
	},
	value.KindNumber: {"-", "*", "/", "%", "**", "len", "count", "round", "floor", "ceil", "int", "abs", "float", "sqrt"},
	value.KindList: {
		"[,]", "..", "split", "splitAfter", "regexFindAll", "sort", "flatten", "uniq", "keys", "values", "toPairs", "filter", "map", "sortBy",
	},
	value.KindObject: {"{,}", "fromPairs", "merge", "groupBy"},
}

// Kind returns the kind of every result of e that is not null. It is KindNull
// if only a record can tell.
func (e *Expr) Kind() value.Kind { return e.root.kind() }

func (n *node) kind() value.Kind {
	switch {
	case n.constant:
		return n.value.Kind()
	case n.op == opLet:
		return n.args[1].kind()
	case n.op == opRecord && n.name == "$headers":
		return value.KindObject
	case n.op == opCall && functions[n.name].text:
		return value.KindText
	case n.op != opCall && n.op != opLoop && n.op != opControl:
		return value.KindNull
	}
	for kind, names := range results {
		if slices.Contains(names, n.name) {
			return kind
		}
	}
	if n.op != opControl {
		return value.KindNull
	}
	choices := slices.DeleteFunc(slices.Clone(n.choices()), func(c *node) bool { return c.constant && c.value.IsNull() })
	kind := value.KindNull
	for i, choice := range choices {
		if k := choice.kind(); i == 0 {
			kind = k
		} else if k != kind {
			return value.KindNull
		}
	}
	return kind
}
