package expr

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
)

var textFunctions = map[string]function{
	"lower":      rewriting(keepingBytes(strings.ToLower)),
	"upper":      rewriting(keepingBytes(strings.ToUpper)),
	"toBase64":   rewriting(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
	"trimPrefix": trimming(strings.TrimPrefix),
	"trimSuffix": trimming(strings.TrimSuffix),
	"hasPrefix":  textTest(null, strings.HasPrefix),
	"hasSuffix":  textTest(null, strings.HasSuffix),

	"indexOf":     finding(strings.Index),
	"lastIndexOf": finding(strings.LastIndex),
	"split":       splitting(strings.SplitN),
	"splitAfter":  splitting(strings.SplitAfterN),

	"trim":       {parameters: "t|t", text: true, run: trim},
	"replace":    {parameters: "ttt", text: true, run: replace},
	"repeat":     {parameters: "ti", text: true, run: repeat},
	"join":       {parameters: "l|t", text: true, run: join},
	"fromBase64": {parameters: "t", text: true, run: fromBase64},

	"regexFind":    {parameters: "tt", text: true, prepare: withPattern(regexFind)},
	"regexFindAll": {parameters: "tt", prepare: withPattern(regexFindAll)},
	"regexReplace": {parameters: "ttt", text: true, prepare: withPattern(regexReplace)},

	"string":   {parameters: "a", text: true, run: func(args []value.Value) (value.Value, error) { return value.Text(keyText(args[0])), nil }},
	"toJSON":   {parameters: "a", text: true, run: func(args []value.Value) (value.Value, error) { return value.Text(args[0].String()), nil }},
	"fromJSON": {parameters: "t", run: func(args []value.Value) (value.Value, error) { return value.Parse(value.NullNonFinite(args[0].Text())) }},
	"type":     {parameters: "?", text: true, run: func(args []value.Value) (value.Value, error) { return value.Text(args[0].Kind().String()), nil }},
}

func characters(s string) int { return utf8.RuneCountInString(s) }

// byteOffset returns where s's nth character starts.
func byteOffset(s string, n int) int {
	for i := range s {
		if n == 0 {
			return i
		}
		n--
	}
	return len(s)
}

// keepingBytes keeps f away from bytes that are not UTF-8, all of which it would
// turn into the same character.
func keepingBytes(f func(string) string) func(string) string {
	return func(s string) string {
		if utf8.ValidString(s) {
			return f(s)
		}
		var b strings.Builder
		for s != "" {
			r, size := utf8.DecodeRuneInString(s)
			if r == utf8.RuneError {
				b.WriteString(s[:size])
			} else {
				b.WriteString(f(s[:size]))
			}
			s = s[size:]
		}
		return b.String()
	}
}

func rewriting(f func(string) string) function {
	return function{parameters: "t", text: true, run: func(args []value.Value) (value.Value, error) {
		return value.Text(f(args[0].Text())), nil
	}}
}

func trimming(f func(s, part string) string) function {
	return function{parameters: "tt", text: true, run: func(args []value.Value) (value.Value, error) {
		return value.Text(f(args[0].Text(), args[1].Text())), nil
	}}
}

func finding(f func(s, part string) int) function {
	return function{parameters: "tt", run: func(args []value.Value) (value.Value, error) {
		s := args[0].Text()
		i := f(s, args[1].Text())
		if i > 0 {
			i = characters(s[:i])
		}
		return value.Int(int64(i)), nil
	}}
}

func splitting(f func(s, separator string, n int) []string) function {
	return function{parameters: "tt|i", run: func(args []value.Value) (value.Value, error) {
		s, separator, limit := args[0].Text(), args[1].Text(), -1
		if len(args) > 2 {
			limit = integer(args[2])
		}
		if err := afford(0, strings.Count(s, separator), itemCost); err != nil {
			return null, err
		}
		parts := f(s, separator, limit)
		list := make([]value.Value, len(parts))
		for i, part := range parts {
			list[i] = value.Text(part)
		}
		return value.List(list), nil
	}}
}

// afford refuses a result of base + count × each bytes before it is built.
func afford(base, count, each int) error {
	if int64(base)+int64(count)*int64(each) > MaxWork {
		return errWork
	}
	return nil
}

func trim(args []value.Value) (value.Value, error) {
	if len(args) > 1 {
		return value.Text(strings.Trim(args[0].Text(), args[1].Text())), nil
	}
	return value.Text(strings.TrimSpace(args[0].Text())), nil
}

func replace(args []value.Value) (value.Value, error) {
	s, old, with := args[0].Text(), args[1].Text(), args[2].Text()
	if err := afford(len(s), strings.Count(s, old), len(with)-len(old)); err != nil {
		return null, err
	}
	return value.Text(strings.ReplaceAll(s, old, with)), nil
}

func repeat(args []value.Value) (value.Value, error) {
	s, count := args[0].Text(), max(integer(args[1]), 0)
	if err := afford(0, count, len(s)); err != nil {
		return null, err
	}
	return value.Text(strings.Repeat(s, count)), nil
}

func join(args []value.Value) (value.Value, error) {
	separator := ""
	if len(args) > 1 {
		separator = args[1].Text()
	}
	var parts []string
	for item := range args[0].Items() {
		if !item.IsNull() {
			parts = append(parts, keyText(item))
		}
	}
	if err := afford(0, len(parts), len(separator)); err != nil {
		return null, err
	}
	return value.Text(strings.Join(parts, separator)), nil
}

func fromBase64(args []value.Value) (value.Value, error) {
	b, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(args[0].Text(), "="))
	if err != nil {
		return null, fmt.Errorf("%s is not base64", args[0].Describe())
	}
	return value.Text(string(b)), nil
}

// withPattern prepares a function whose second argument is a regular expression.
// A constant one is compiled once, and any other whenever it changes.
func withPattern(f func(re *regexp.Regexp, args []value.Value) (value.Value, error)) func(*node) (implementation, error) {
	return func(n *node) (implementation, error) {
		var re *regexp.Regexp
		use := func(pattern string) (err error) {
			switch {
			case re != nil && re.String() == pattern:
			case len(pattern) > MaxLength:
				err = fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(pattern), MaxLength)
			default:
				re, err = regexp.Compile(strings.Clone(pattern))
			}
			return err
		}
		if n.args[1].isText() {
			if err := use(n.args[1].value.Text()); err != nil {
				return nil, err
			}
		}
		return func(args []value.Value) (value.Value, error) {
			if err := use(args[1].Text()); err != nil {
				return null, err
			}
			return f(re, args)
		}, nil
	}
}

func matches(re *regexp.Regexp, args []value.Value) (value.Value, error) {
	return value.Bool(re.MatchString(args[0].Text())), nil
}

// captured returns a match's first group, or all of it if the pattern has none.
func captured(s string, match []int) value.Value {
	if len(match) > 2 {
		match = match[2:]
	}
	if match == nil || match[0] < 0 {
		return null
	}
	return value.Text(s[match[0]:match[1]])
}

func regexFind(re *regexp.Regexp, args []value.Value) (value.Value, error) {
	s := args[0].Text()
	return captured(s, re.FindStringSubmatchIndex(s)), nil
}

func allMatches(re *regexp.Regexp, s string) ([][]int, error) {
	limit := MaxWork / (itemCost * (re.NumSubexp() + 2))
	found := re.FindAllStringSubmatchIndex(s, limit)
	if len(found) == limit {
		return nil, errWork
	}
	return found, nil
}

func regexFindAll(re *regexp.Regexp, args []value.Value) (value.Value, error) {
	s := args[0].Text()
	found, err := allMatches(re, s)
	list := make([]value.Value, len(found))
	for i, match := range found {
		list[i] = captured(s, match)
	}
	return value.List(list), err
}

func regexReplace(re *regexp.Regexp, args []value.Value) (value.Value, error) {
	s, template := args[0].Text(), args[2].Text()
	found, err := allMatches(re, s)
	if err != nil {
		return null, err
	}
	var out []byte
	end, references := 0, strings.Count(template, "$")
	for _, match := range found {
		if err := afford(len(out)+len(template), references, match[1]-match[0]); err != nil {
			return null, err
		}
		out = re.ExpandString(append(out, s[end:match[0]]...), template, s, match)
		end = match[1]
	}
	return value.Text(string(out) + s[end:]), nil
}
