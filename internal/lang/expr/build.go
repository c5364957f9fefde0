package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/lang/value"
)

var recordParts = []string{"$key", "$time", "$value", "$headers", "$from", "$topic", "$cdc"}

// synonyms gives each operator one name.
var synonyms = map[string]string{"&&": "and", "||": "or", "^": "**"}

// A builder turns expr-lang's tree into nodes, checks them, and computes those that
// are constant.
type builder struct {
	*source
	folder    *compiler
	variables []string // in scope
	terms     int
}

func literal(v value.Value) *node { return &node{op: opLiteral, constant: true, value: v} }

func (b *builder) build(tree ast.Node) (*node, error) {
	at := tree.Location().From
	// The tree shares nodes, as in a < b < c, so the parser's own count is too low.
	b.terms++
	if b.terms > MaxTerms {
		return nil, b.errorf(0, "%v", errTerms)
	}
	switch t := tree.(type) {
	case *ast.NilNode:
		return literal(value.Value{}), nil
	case *ast.BoolNode:
		return literal(value.Bool(t.Value)), nil
	case *ast.StringNode:
		if text, ok := b.numbers[at]; ok { // a number as a name in {…}
			return literal(value.Text(text)), nil
		}
		return literal(value.Text(t.Value)), nil
	case *ast.IntegerNode, *ast.FloatNode:
		v, err := b.number(at)
		return literal(v), err
	case *ast.IdentifierNode:
		return b.identifier(at, t.Value)
	case *ast.PointerNode:
		if !slices.Contains(b.variables, "#"+t.Name) {
			return nil, b.errorf(at, "unknown name #%s: a predicate has # and #index, and in reduce #acc", t.Name)
		}
		return &node{op: opVariable, name: "#" + t.Name}, nil
	case *ast.ChainNode: // every access is null-safe
		return b.build(t.Node)
	case *ast.PredicateNode:
		return b.build(t.Node)
	case *ast.UnaryNode:
		if t.Operator == "-" || t.Operator == "+" {
			return b.operation(at, opCall, t.Operator, zero(), t.Node)
		}
		return b.operation(at, opControl, "not", t.Node)
	case *ast.BinaryNode:
		return b.binary(at, t)
	case *ast.ConditionalNode:
		if t.Cond == t.Exp1 {
			return b.operation(at, opControl, "?:", t.Cond, t.Exp2)
		}
		return b.operation(at, opControl, "if", t.Cond, t.Exp1, t.Exp2)
	case *ast.MemberNode:
		n, err := b.operation(at, opCall, "[]", t.Node, t.Property)
		if err == nil && n.args[0].op == opRecord && n.args[0].name == "$value" && n.args[1].isText() {
			n = &node{op: opField, name: n.args[1].value.Text()}
		}
		return n, err
	case *ast.SliceNode:
		bounds := []ast.Node{t.Node, t.From, t.To}
		if t.From == nil {
			bounds[1] = zero()
		}
		if t.To == nil {
			bounds = bounds[:2]
		}
		return b.operation(at, opCall, "[:]", bounds...)
	case *ast.ConstantNode:
		return literal(value.Int(0)), nil
	case *ast.ArrayNode:
		return b.operation(at, opCall, "[,]", t.Nodes...)
	case *ast.MapNode:
		var parts []ast.Node
		for _, pair := range t.Pairs {
			if pair, ok := pair.(*ast.PairNode); ok {
				parts = append(parts, pair.Key, pair.Value)
			}
		}
		return b.operation(at, opCall, "{,}", parts...)
	case *ast.BuiltinNode:
		return b.call(at, t.Name, t.Arguments)
	case *ast.CallNode:
		if callee, ok := t.Callee.(*ast.IdentifierNode); ok {
			return b.call(at, callee.Value, t.Arguments)
		}
		return nil, b.errorf(at, "values have no methods: call a function, as in lower(name) or hour($time)")
	case *ast.VariableDeclaratorNode:
		if t.Name == "null" || strings.HasPrefix(t.Name, "$") {
			return nil, b.errorf(at, "%s can't be the name of a variable", t.Name)
		}
		return b.operation(at, opLet, t.Name, t.Value, t.Expr)
	case *ast.SequenceNode:
		return nil, b.errorf(at, "`;` only ends a `let`: join conditions with `and`")
	default:
		return nil, b.errorf(at, "byte strings are not supported: drop the b before the quote")
	}
}

// zero is a 0 that the source implies, as in -x and x[:2]. The parser itself makes
// no ConstantNode.
func zero() ast.Node { return new(ast.ConstantNode) }

func (b *builder) identifier(at int, name string) (*node, error) {
	switch {
	case name == "null":
		return literal(value.Value{}), nil
	case slices.Contains(b.variables, name):
		return &node{op: opVariable, name: name}, nil
	case slices.Contains(recordParts, name):
		return &node{op: opRecord, name: name}, nil
	case !strings.HasPrefix(name, "$"):
		return &node{op: opField, name: name}, nil
	}
	if near, ok := suggest.Nearest(name, recordParts); ok {
		return nil, b.errorf(at, "unknown name %s: did you mean %s?", name, near)
	}
	return nil, b.errorf(at, "unknown name %s: there are %s, and a field of that name is $value[%q]", name, strings.Join(recordParts, ", "), name)
}

func (b *builder) binary(at int, t *ast.BinaryNode) (*node, error) {
	name := t.Operator
	if synonym, ok := synonyms[name]; ok {
		name = synonym
	}
	if name == "and" || name == "or" || name == "??" {
		return b.operation(at, opControl, name, t.Left, t.Right)
	}
	if left, ok := t.Left.(*ast.UnaryNode); ok {
		if i := b.tokenAt(left.Location().From); b.isBareNot(i, at) {
			not := b.tokens[i]
			return nil, b.errorf(not.From, "`%[1]s a %[2]s b` would mean `(%[1]s a) %[2]s b`: write `%[1]s (a %[2]s b)`", not.Value, t.Operator)
		}
	}
	return b.operation(at, opCall, name, t.Left, t.Right)
}

// isBareNot reports whether token i is a negation that no bracket parts from the
// operator at position end.
func (b *builder) isBareNot(i, end int) bool {
	if i == len(b.tokens) || !b.tokens[i].Is(lexer.Operator, "not", "!") {
		return false
	}
	depth := 0
	for ; i < len(b.tokens) && b.tokens[i].From < end && depth >= 0; i++ {
		depth += nesting(b.tokens[i])
	}
	return depth == 0
}

func (b *builder) call(at int, name string, args []ast.Node) (*node, error) {
	if _, ok := loops[name]; ok {
		return b.operation(at, opLoop, name, args...)
	}
	if _, ok := functions[name]; !ok {
		return nil, b.errorf(at, "%v", unknownFunction(name))
	}
	return b.operation(at, opCall, name, args...)
}

func (b *builder) operation(at int, op op, name string, args ...ast.Node) (*node, error) {
	n := &node{op: op, name: name}
	constant := true
	for i, tree := range args {
		outer := len(b.variables)
		if i == 1 {
			b.variables = append(b.variables, n.binds()...)
		}
		arg, err := b.build(tree)
		if err != nil {
			return nil, err
		}
		b.variables = b.variables[:outer]
		n.args = append(n.args, arg)
		constant = constant && arg.constant
	}
	if op == opCall {
		if err := functions[name].check(n); err != nil {
			return nil, b.errorf(at, "%v", err)
		}
	}
	if constant {
		v, err := b.folder.value(n)(nil)
		if err != nil {
			return nil, b.errorf(at, "%v", err)
		}
		n.constant, n.value = true, v
	}
	return n, nil
}

// binds returns the variables that n defines for its second argument.
func (n *node) binds() []string {
	switch {
	case n.op == opLet:
		return []string{n.name}
	case n.op == opLoop && n.name == "reduce":
		return []string{"#", "#index", "#acc"}
	case n.op == opLoop:
		return []string{"#", "#index"}
	}
	return nil
}
