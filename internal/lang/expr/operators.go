package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/value"
)

// A comparison says which outcomes make it true.
type comparison struct {
	less, same, greater bool
	equality            bool // any two values can be compared
}

var comparisons = map[string]comparison{
	"==": {same: true, equality: true},
	"!=": {less: true, greater: true, equality: true},
	"<":  {less: true},
	"<=": {less: true, same: true},
	">":  {greater: true},
	">=": {greater: true, same: true},
}

func (c comparison) holds(order int) bool {
	return order < 0 && c.less || order == 0 && c.same || order > 0 && c.greater
}

func (c comparison) apply(a, b value.Value) (_ bool, err error) {
	switch {
	case c.equality:
		return equal(a, b) == c.same, nil
	case a.IsNull() || b.IsNull():
		return false, nil
	case a.Kind() == value.KindText && b.Kind() == value.KindText:
		return c.holds(strings.Compare(a.Text(), b.Text())), nil
	}
	if a.Kind() != value.KindNumber {
		if a, err = a.NeedNumber(); err != nil {
			return false, err
		}
	}
	if b.Kind() != value.KindNumber {
		if b, err = b.NeedNumber(); err != nil {
			return false, err
		}
	}
	return c.holds(value.Compare(a, b)), nil
}

// equal is ==, under which a number equals the text that spells it.
func equal(a, b value.Value) bool {
	if a.Kind() == value.KindText {
		a, b = b, a
	}
	if a.Kind() == value.KindNumber && b.Kind() == value.KindText {
		b, _ = b.Number()
	}
	return value.Equal(a, b)
}

func (c comparison) run(args []value.Value) (value.Value, error) {
	ok, err := c.apply(args[0], args[1])
	return value.Bool(ok), err
}

func comparing(name string) function {
	how := comparisons[name]
	return function{parameters: "??", prepare: func(n *node) (implementation, error) {
		switch {
		case slices.ContainsFunc(n.args, isInstant):
			return how.onInstants(n)
		case slices.ContainsFunc(n.args, isBound):
			return how.onBounds, nil
		}
		return how.run, nil
	}}
}

func arithmetic(f func(a, b value.Value) (value.Value, error)) function {
	return function{parameters: "nn", run: func(args []value.Value) (value.Value, error) { return f(args[0], args[1]) }}
}

func textTest(onNull value.Value, f func(s, part string) bool) function {
	return function{parameters: "tt", onNull: onNull, run: func(args []value.Value) (value.Value, error) {
		return value.Bool(f(args[0].Text(), args[1].Text())), nil
	}}
}

var no = value.Bool(false)

var operators = map[string]function{
	"==": comparing("=="),
	"!=": comparing("!="),
	"<":  comparing("<"),
	"<=": comparing("<="),
	">":  comparing(">"),
	">=": comparing(">="),

	"+":  {parameters: "aa", prepare: plus},
	"-":  arithmetic(value.Sub),
	"*":  arithmetic(value.Mul),
	"/":  arithmetic(value.Div),
	"%":  arithmetic(value.Mod),
	"**": arithmetic(power),

	"contains":   textTest(no, strings.Contains),
	"startsWith": textTest(no, strings.HasPrefix),
	"endsWith":   textTest(no, strings.HasSuffix),
	"matches":    {parameters: "tt", onNull: no, prepare: withPattern(matches)},
	"in":         {parameters: "?a", onNull: no, prepare: membership},

	"[]":  {parameters: "aa", selects: true, run: member},
	"[:]": {parameters: "ai|i", run: slice},
	"..":  {parameters: "ii", run: span},
	"[,]": {parameters: "|?*", run: func(args []value.Value) (value.Value, error) { return value.List(slices.Clone(args)), nil }},
	"{,}": {parameters: "|?*", run: object},
}

// plus adds numbers and joins texts. Two numeric texts are added, since "12" + "3"
// must not give an amount of 123, unless the expression itself says that one is
// text.
func plus(n *node) (implementation, error) {
	join := writtenAsText(n)
	return func(args []value.Value) (value.Value, error) {
		a, b := args[0], args[1]
		texts := a.Kind() == value.KindText && b.Kind() == value.KindText
		if texts && (join || !numeric(a) || !numeric(b)) {
			return value.Text(a.Text() + b.Text()), nil
		}
		sum, err := value.Add(a, b)
		if err != nil && (a.Kind() == value.KindText || b.Kind() == value.KindText) {
			err = fmt.Errorf("%w; to join texts, put string(…) around what is none", err)
		}
		return sum, err
	}, nil
}

func numeric(v value.Value) bool {
	_, ok := v.Number()
	return ok
}

func writtenAsText(n *node) bool {
	if n.op == opCall && n.name == "+" {
		return writtenAsText(n.args[1]) || writtenAsText(n.args[0])
	}
	return n.isText() || n.op == opCall && (textFunctions[n.name].text || timeFunctions[n.name].text)
}

func membership(n *node) (implementation, error) {
	// A constant list becomes a set, for the arguments that only equal their own kind.
	texts, others := map[string]bool{}, false
	for item := range n.args[1].value.Items() {
		if item.Kind() == value.KindText {
			texts[item.Text()] = true
		} else {
			others = true
		}
	}
	onlyTexts := len(texts) > 0 && !others
	run := func(args []value.Value) (value.Value, error) {
		x, in := args[0], args[1]
		switch {
		case onlyTexts && x.Kind() == value.KindText:
			return value.Bool(texts[x.Text()]), nil
		case in.Kind() == value.KindObject:
			_, ok := in.Lookup(keyText(x))
			return value.Bool(ok && !x.IsNull()), nil
		case in.Kind() != value.KindList:
			return null, fmt.Errorf("%s is not a list or an object; for part of a text, write `text contains part`", in.Describe())
		}
		for item := range in.Items() {
			if equal(x, item) {
				return value.Bool(true), nil
			}
		}
		return no, nil
	}
	if isInstant(n.args[0]) || isBound(n.args[0]) {
		return amongTimes(n, run)
	}
	return run, nil
}

func keyText(v value.Value) string {
	if v.Kind() == value.KindText {
		return v.Text()
	}
	return string(v.AppendKey(nil))
}

// member is a.b and a[i]. What is not there is null.
func member(args []value.Value) (value.Value, error) {
	of, key := args[0], args[1]
	switch {
	case of.Kind() == value.KindObject:
		return of.Field(keyText(key)), nil
	case key.Kind() == value.KindText && (of.Kind() != value.KindList || !numeric(key)):
		return null, nil
	case of.Kind() != value.KindList:
		return null, fmt.Errorf("%s is not a list", of.Describe())
	}
	key, err := convert('i', key)
	if err != nil {
		return null, err
	}
	i := integer(key)
	if i < 0 {
		i += of.Len()
	}
	return of.Index(i), nil
}

func slice(args []value.Value) (value.Value, error) {
	bounds := func(length int) (from, to int) {
		ends := [2]int{0, length}
		for k, arg := range args[1:] {
			i := integer(arg)
			if i < 0 {
				i += length
			}
			ends[k] = min(max(i, 0), length)
		}
		return min(ends[0], ends[1]), ends[1]
	}
	switch of := args[0]; of.Kind() {
	case value.KindText:
		s := of.Text()
		from, to := bounds(characters(s))
		s = s[byteOffset(s, from):]
		return value.Text(s[:byteOffset(s, to-from)]), nil
	case value.KindList:
		all := items(of)
		from, to := bounds(len(all))
		return value.List(all[from:to]), nil
	default:
		return null, fmt.Errorf("%s is not a list or text", of.Describe())
	}
}

// maxRange is the most numbers in a..b.
const maxRange = 100_000

func span(args []value.Value) (value.Value, error) {
	from, _ := args[0].Int64()
	to, _ := args[1].Int64()
	if to < from {
		return value.List(nil), nil
	}
	if uint64(to-from) >= maxRange {
		return null, fmt.Errorf("the range %d..%d has more than %d numbers; to test for it, write `a <= x <= b`", from, to, maxRange)
	}
	list := make([]value.Value, to-from+1)
	for i := range list {
		list[i] = value.Int(from + int64(i))
	}
	return value.List(list), nil
}

// object builds an object from names and values in turn.
func object(args []value.Value) (value.Value, error) {
	fields := make([]value.Field, 0, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		if pair[0].IsNull() {
			return null, errors.New("the name of a field is null")
		}
		fields = append(fields, value.Field{Name: keyText(pair[0]), Value: pair[1]})
	}
	return value.Object(fields), nil
}
