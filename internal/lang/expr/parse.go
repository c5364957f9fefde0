package expr

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/edge/edge/internal/lang/value"
)

// Limits on one expression.
const (
	MaxLength = 64 << 10 // bytes of source
	MaxTerms  = 10_000   // names, literals and operations
	MaxWork   = 64 << 20 // bytes that one evaluation builds, or reads again in loops
)

var errTerms = fmt.Errorf("the expression has more than %d terms: split it, or put the data in a table and join that", MaxTerms)

// A SyntaxError is a mistake in an expression.
type SyntaxError struct {
	Offset  int // in bytes from the start of the source
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

// source is an expression's text. Positions in it count runes, as expr-lang's do.
type source struct {
	runes   []rune
	tokens  []lexer.Token  // without the one for the end
	numbers map[int]string // the text of number literals, by position
}

func (s *source) errorf(position int, format string, args ...any) error {
	return &SyntaxError{Offset: s.offset(position), Message: fmt.Sprintf(format, args...)}
}

func (s *source) offset(position int) int {
	return len(string(s.runes[:min(max(position, 0), len(s.runes))]))
}

// tokenAt returns the index of the first token at or after position.
func (s *source) tokenAt(position int) int {
	i, _ := slices.BinarySearchFunc(s.tokens, position, func(t lexer.Token, p int) int { return t.From - p })
	return i
}

func lex(text string) (*source, error) {
	if len(text) > MaxLength {
		return nil, &SyntaxError{Message: fmt.Sprintf("the expression has %d bytes, and the limit is %d", len(text), MaxLength)}
	}
	if !utf8.ValidString(text) {
		return nil, &SyntaxError{Message: "the expression is not valid UTF-8"}
	}
	s := &source{runes: []rune(text), numbers: map[int]string{}}
	tokens, err := lexer.Lex(file.NewSource(text))
	if err != nil {
		return nil, s.explain(err)
	}
	s.tokens = slices.DeleteFunc(tokens, func(t lexer.Token) bool { return t.Kind == lexer.EOF })
	if len(s.tokens) == 0 {
		return nil, &SyntaxError{Message: "the expression is empty"}
	}
	return s, nil
}

var bareDate = regexp.MustCompile(`^(19|20)\d\d(-\d\d-\d\d|/\d\d/\d\d)\b`)

// Parse reads and checks an expression. Its error is a *SyntaxError.
func Parse(text string) (*Expr, error) {
	s, err := lex(text)
	if err != nil {
		return nil, err
	}
	for i, t := range s.tokens {
		if t.Is(lexer.Identifier, "count") && i+2 < len(s.tokens) && (i == 0 || !s.tokens[i-1].Is(lexer.Operator, "|")) &&
			s.tokens[i+1].Is(lexer.Bracket, "(") && s.tokens[i+2].Is(lexer.Bracket, ")") {
			return nil, s.errorf(t.From, "%v", unknownFunction("count"))
		}
		if t.Kind != lexer.Number {
			continue
		}
		if date := bareDate.FindString(string(s.runes[t.From:min(t.From+len("2006-01-02 "), len(s.runes))])); date != "" {
			return nil, s.errorf(t.From, "`%s` would be arithmetic: put a date in quotes, as in %[1]q, or spaces around the operators", date)
		}
	}
	tree, err := parser.Parse(s.maskNumbers())
	if err != nil {
		return nil, s.explain(err)
	}
	b := builder{source: s, folder: newCompiler(nil)}
	root, err := b.build(tree.Node)
	if err != nil {
		return nil, err
	}
	return &Expr{source: text, root: root}, nil
}

// maskNumbers notes the text of each number, and returns the source with a 0 in
// place of those that are too large for expr-lang. Nothing else moves.
func (s *source) maskNumbers() string {
	masked := slices.Clone(s.runes)
	for _, t := range s.tokens {
		if t.Kind != lexer.Number {
			continue
		}
		s.numbers[t.From] = t.Value
		const shortest = len("1e309")
		if len(t.Value) >= shortest {
			// The leading space keeps the 0 apart from a name before it.
			copy(masked[t.From:t.To], []rune(" 0"+strings.Repeat(" ", len(t.Value))))
			s.numbers[t.From+1] = t.Value
		}
	}
	return string(masked)
}

func (s *source) number(position int) (value.Value, error) {
	written := s.numbers[position]
	text := strings.ReplaceAll(written, "_", "")
	if len(text) > 2 && text[0] == '0' && strings.ContainsRune("xXoObB", rune(text[1])) {
		if n, ok := new(big.Int).SetString(text, 0); ok {
			text = n.String()
		}
	}
	v, err := value.Text(text).NeedNumber()
	if err != nil {
		return v, s.errorf(s.tokens[max(s.tokenAt(position+1)-1, 0)].From, "bad number: %v", err)
	}
	return v, nil
}

var mends = map[string]string{
	"=":   "compare with `==`",
	"&":   "write `and`",
	"AND": "write `and`",
	"OR":  "write `or`",
	"IN":  "write `in`",
	"is":  "write `== null` or `!= null`",
	"IS":  "write `== null` or `!= null`",
	",":   "a list is written `[a, b]`",
}

// explain rewords an error of expr-lang's.
func (s *source) explain(err error) error {
	var e *file.Error
	if !errors.As(err, &e) {
		return &SyntaxError{Message: err.Error()}
	}
	i := s.tokenAt(e.From)
	switch message := e.Message; {
	case strings.Contains(message, "exceeds maximum"):
		return s.errorf(0, "%v", errTerms)
	case strings.Contains(message, "token EOF") || strings.Contains(message, "end of expression"):
		return s.errorf(len(s.runes), "the expression ends too soon: a value or a closing bracket is missing")
	case strings.Contains(message, "char escape"):
		return s.errorf(e.From, "unknown escape in quotes: double the backslash, or put the text in `backticks`")
	case strings.Contains(message, "not terminated"):
		return s.errorf(e.From, "a closing quote is missing")
	case strings.Contains(message, "unrecognized character"):
		return s.errorf(e.From, `%s; a field with an odd name is written $value["the name"]`, message)
	case strings.HasPrefix(message, "bad number"):
		return s.errorf(e.From, `%s; a length of time is written duration("5m"), and an odd field $value["2nd"]`, message)
	case strings.HasPrefix(message, "unexpected token") && i < len(s.tokens):
		if s.tokens[i].From != e.From && i > 0 {
			i-- // a masked number
		}
		t := s.tokens[i]
		message = "unexpected `" + string(s.runes[t.From:t.To]) + "`"
		if mend, ok := mends[t.Value]; ok && t.Kind != lexer.String {
			message += ": " + mend
		} else if t.Kind == lexer.Identifier && i > 0 && s.tokens[i-1].Kind == lexer.Identifier {
			message += ": a field with a space in its name is written $value[" + strconv.Quote(s.tokens[i-1].Value+" "+t.Value) + "]"
		}
		return s.errorf(t.From, "%s", message)
	}
	return s.errorf(e.From, "%s", e.Message)
}

// nesting is 1 for an opening bracket, -1 for a closing one, and else 0.
func nesting(t lexer.Token) int {
	switch {
	case t.Is(lexer.Bracket, "(", "[", "{"):
		return 1
	case t.Kind == lexer.Bracket:
		return -1
	}
	return 0
}

// ParseCall reads an aggregate: one call of a function that the caller defines.
// Its error is a *SyntaxError.
func ParseCall(text string) (name string, args []*Expr, err error) {
	s, err := lex(text)
	if err != nil {
		return "", nil, err
	}
	const oneCall = "an aggregate is one call, such as count() or sum(x): compute inside its brackets, or from its result with `set` in a node that reads this one"
	tokens := s.tokens
	if len(tokens) < 2 || tokens[0].Kind != lexer.Identifier || !tokens[1].Is(lexer.Bracket, "(") {
		return "", nil, s.errorf(tokens[0].From, oneCall)
	}
	first, depth := 2, 1 // first is the current argument's first token
	for i := first; i < len(tokens); i++ {
		t := tokens[i]
		depth += nesting(t)
		if depth > 1 || depth == 1 && !t.Is(lexer.Operator, ",") {
			continue
		}
		if i == first && depth == 1 || depth == 0 && t.Value != ")" {
			return "", nil, s.errorf(t.From, "unexpected `%s`", t.Value)
		}
		if i > first {
			arg, err := s.parsePart(tokens[first].From, tokens[i-1].To)
			if err != nil {
				return "", nil, err
			}
			args = append(args, arg)
		}
		first = i + 1
		if depth == 0 {
			if first < len(tokens) {
				return "", nil, s.errorf(tokens[first].From, oneCall)
			}
			return tokens[0].Value, args, nil
		}
	}
	return "", nil, s.errorf(len(s.runes), "the call has no closing `)`; inside YAML's {…} a comma cuts it, so quote it or use block style")
}

func (s *source) parsePart(from, to int) (*Expr, error) {
	e, err := Parse(string(s.runes[from:to]))
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		syntax.Offset += s.offset(from)
	}
	return e, err
}
