package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/lang/value"
)

// An implementation gets arguments of its parameters' types. It keeps no reference
// to the slice.
type implementation = func(args []value.Value) (value.Value, error)

// A function is a named function, or an operator that evaluates all its operands.
type function struct {
	// parameters has a letter for each: text, number, integer, list, object, any but
	// null, or ? for any at all. Those after | are optional, and * repeats the last.
	parameters string
	onNull     value.Value // the result if an argument is null whose letter is not ?
	text       bool        // the result is text
	selects    bool        // the result is part of an argument, and takes no new memory
	run        implementation
	// prepare stands in for run where work on constant arguments is done once.
	prepare func(n *node) (implementation, error)
}

var functions = func() map[string]function {
	all := map[string]function{}
	for _, group := range []map[string]function{operators, textFunctions, numberFunctions, listFunctions, timeFunctions} {
		maps.Copy(all, group)
	}
	return all
}()

func (f function) letters() string {
	return strings.TrimSuffix(strings.Replace(f.parameters, "|", "", 1), "*")
}

func (f function) parameter(i int) byte {
	letters := f.letters()
	return letters[min(i, len(letters)-1)]
}

func (f function) implementation(n *node) (implementation, error) {
	if f.prepare != nil {
		return f.prepare(n)
	}
	return f.run, nil
}

// check finds what is wrong with a call whatever the record.
func (f function) check(n *node) error {
	required, _, _ := strings.Cut(strings.TrimSuffix(f.parameters, "*"), "|")
	least, most, open := len(required), len(f.letters()), strings.HasSuffix(f.parameters, "*")
	if got := len(n.args); got < least || got > most && !open {
		want := fmt.Sprint(least)
		if open {
			want += " or more"
		} else if most > least {
			want += fmt.Sprint(" to ", most)
		}
		if want == "1" {
			return fmt.Errorf("%s takes 1 argument, not %d", n.name, got)
		}
		return fmt.Errorf("%s takes %s arguments, not %d", n.name, want, got)
	}
	for i, arg := range n.args {
		if arg.constant && !arg.value.IsNull() {
			if _, err := convert(f.parameter(i), arg.value); err != nil {
				return failure(n.name, err)
			}
		}
	}
	if _, err := f.implementation(n); err != nil {
		return failure(n.name, err)
	}
	return nil
}

// convert returns v, which is not null, as the type that a parameter's letter names.
func convert(letter byte, v value.Value) (value.Value, error) {
	switch {
	case letter == 'n':
		return v.NeedNumber()
	case letter == 'i':
		n, _ := v.Number()
		if i, ok := n.Int64(); ok {
			return value.Int(i), nil
		}
		return null, fmt.Errorf("%s is not a whole number of at most 64 bits", v.Describe())
	case letter == 't' && v.Kind() != value.KindText:
		return null, fmt.Errorf("%s is not text; string(…) makes it so", v.Describe())
	case letter == 'l' && v.Kind() != value.KindList:
		return null, fmt.Errorf("%s is not a list", v.Describe())
	case letter == 'o' && v.Kind() != value.KindObject:
		return null, fmt.Errorf("%s is not an object", v.Describe())
	}
	return v, nil
}

// integer returns an argument of type i, clamped so that sums of two don't wrap.
func integer(v value.Value) int {
	i, _ := v.Int64()
	return int(min(max(i, -1<<30+1), 1<<30-1))
}

// failure adds the name of the function that err comes from. An operator is plain
// to see in the expression.
func failure(name string, err error) error {
	switch {
	case !isWord(name):
		return err
	case slices.Contains(aggregates, name):
		return fmt.Errorf("%[1]s: %[2]w (here %[1]s works within one record; across records it belongs under `aggregate`)", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

var aggregates = []string{
	"count", "count_if", "count_distinct", "sum", "min", "max", "avg", "stddev",
	"first", "last", "min_by", "max_by", "percentile", "top", "collect", "collect_distinct", "count_by", "count_distinct_exact",
}

// instead tells what to write for functions that other languages have.
var instead = map[string]string{
	"coalesce": "a ?? b", "ifnull": "a ?? b", "length": "len(x)", "size": "len(x)",
	"substr": "text[from:to]", "substring": "text[from:to]", "pow": "a ** b", "str": "string(x)",
	"tostring": "string(x)", "tolower": "lower(x)", "toupper": "upper(x)", "timezone": `hour(t, "Europe/Berlin")`,
}

func unknownFunction(name string) error {
	switch {
	case name == "now":
		return fmt.Errorf("there is no %s() here: a result must be the same whenever a record is processed; $time is the record's own time, and only `time: now()` makes that the time of processing", name)
	case slices.Contains(aggregates, name):
		return fmt.Errorf("%s(…) is an aggregate: it must be the whole of an entry under `aggregate`, whose result a later node can use by name", name)
	}
	if other, ok := instead[strings.ToLower(name)]; ok {
		return fmt.Errorf("unknown function %s: write %s", name, other)
	}
	if near, ok := suggest.Nearest(name, functionNames()); ok {
		return fmt.Errorf("unknown function %s: did you mean %s?", name, near)
	}
	return fmt.Errorf("unknown function %s: docs/reference/expressions.md lists them all", name)
}

func functionNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(loops))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !isWord(name) })
}
