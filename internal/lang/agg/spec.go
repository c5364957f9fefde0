// Package agg computes the aggregates of a group of records.
//
// Records are added to partial states, which merge in any order and grouping to
// the same results and the same stored bytes. Nothing here rounds as it goes:
// sums are exact, and the two sketches depend only on the values they have seen.
package agg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/lang/value"
)

// MaxList is the greatest k of top, and the greatest n of collect, collect_distinct and count_by.
const MaxList = 1000

type op uint8

const (
	opCount op = iota // a tally can hold those up to opAvg
	opCountIf
	opSum
	opMin
	opMax
	opAvg
	opStddev
	opCountDistinct
	opPercentile
	// These six keep the best few records of a ranking.
	opFirst
	opLast
	opMinBy
	opMaxBy
	opTop
	opCollect

	opCollectDistinct
	opCountBy
	opCountDistinctExact

	opCustom // has no entry in functions, as no file can name it
)

// picks reports whether the result is the value of the one record that ranks best.
func (o op) picks() bool { return o >= opFirst && o <= opMaxBy }

type function struct {
	name    string
	arity   int
	example string
}

var functions = []function{
	opCount:         {"count", 1, "count() or count(user)"},
	opCountIf:       {"count_if", 1, "count_if(status >= 500)"},
	opSum:           {"sum", 1, "sum(amount)"},
	opMin:           {"min", 1, "min(price)"},
	opMax:           {"max", 1, "max(price)"},
	opAvg:           {"avg", 1, "avg(price)"},
	opStddev:        {"stddev", 1, "stddev(latency)"},
	opCountDistinct: {"count_distinct", 1, "count_distinct(user)"},
	opPercentile:    {"percentile", 2, "percentile(latency, 95)"},
	opFirst:         {"first", 1, "first(page)"},
	opLast:          {"last", 1, "last(page)"},
	opMinBy:         {"min_by", 2, "min_by(shop, price)"},
	opMaxBy:         {"max_by", 2, "max_by(shop, price)"},
	opTop:           {"top", 2, "top(score, 3)"},
	opCollect:       {"collect", 2, "collect(page, 10)"},

	opCollectDistinct:    {"collect_distinct", 2, "collect_distinct(country, 10)"},
	opCountBy:            {"count_by", 2, "count_by(status, 10)"},
	opCountDistinctExact: {"count_distinct_exact", 1, "count_distinct_exact(user)"},
}

// elsewhere maps other systems' names to what is written here.
var elsewhere = map[string]string{
	"mean": "avg(x)", "average": "avg(x)", "total": "sum(x)",
	"median": "percentile(x, 50)", "quantile": "percentile(x, 95)", "approx_percentile": "percentile(x, 95)",
	"p50": "percentile(x, 50)", "p90": "percentile(x, 90)", "p95": "percentile(x, 95)", "p99": "percentile(x, 99)",
	"distinct": "count_distinct(x)", "uniq": "count_distinct(x)", "approx_count_distinct": "count_distinct(x)",
	"std": "stddev(x)", "stddev_samp": "stddev(x)", "topk": "top(x, k)",
	"arg_min": "min_by(x, y)", "argmin": "min_by(x, y)", "arg_max": "max_by(x, y)", "argmax": "max_by(x, y)",
	"earliest_by_offset": "first(x)", "latest_by_offset": "last(x)", "latest": "last(x)",
	"collect_list": "collect(x, n)", "array_agg": "collect(x, n)", "sum_if": "sum(condition ? x : 0)",
	"collect_set": "collect_distinct(x, n)", "histogram": "count_by(x, n)", "uniqexact": "count_distinct_exact(x)",
}

// A Spec is one aggregate of a node. Make one with Parse.
type Spec struct {
	Name string       // the field that holds the result
	Func string       // such as "sum"
	Args []*expr.Expr // as written, constants included
	// Limit is the most values that the result holds: k of top, n of the lists, else 1.
	Limit int

	op      op
	percent value.Value
	custom  Custom
}

var (
	callHead     = regexp.MustCompile(`^\s*(\w+)\s*\(`)
	sqlStar      = regexp.MustCompile(`(?i)^\s*count\s*\(\s*\*\s*\)`)
	sqlDistinct  = regexp.MustCompile(`(?i)^\s*count\s*\(\s*distinct(\s+[\w$]|\s*\()`)
	errNotAlone  = errors.New("an aggregate is one call, such as sum(amount); to compute with results, use `derive`")
	errCountStar = errors.New("write count() to count records")
)

// Parse reads an aggregate such as percentile(latency, 95), whose result goes in
// the field name.
func Parse(name, source string) (*Spec, error) {
	head := callHead.FindStringSubmatch(source)
	switch {
	case sqlStar.MatchString(source):
		return nil, errCountStar
	case sqlDistinct.MatchString(source):
		return nil, errors.New("write count_distinct(x) to count distinct values, or count_distinct_exact(x) if there may be thousands and no estimate will do")
	case head == nil:
		if o, err := lookup(strings.TrimSpace(source)); err == nil {
			return nil, fmt.Errorf("%s needs parentheses, as in %s", functions[o].name, functions[o].example)
		}
		return nil, errNotAlone
	}
	o, err := lookup(head[1])
	if err != nil {
		return nil, err
	}
	_, args, err := expr.ParseCall(source)
	if err != nil {
		return nil, err
	}
	f := functions[o]
	if len(args) != f.arity && (o != opCount || len(args) != 0) {
		want := [...]string{1: "one argument", 2: "two arguments"}[f.arity]
		return nil, fmt.Errorf("%s takes %s, not %d: write it as in %s", f.name, want, len(args), f.example)
	}
	s := &Spec{Name: name, Func: f.name, Args: args, Limit: 1, op: o}
	if f.arity == 2 && !o.picks() {
		if err := s.readParameter(); err != nil {
			return nil, err
		}
	}
	if err := s.checkKinds(); err != nil {
		return nil, err
	}
	return s, nil
}

func lookup(name string) (op, error) {
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.name
	}
	if i := slices.Index(names, name); i >= 0 {
		return op(i), nil
	}
	lower := strings.ToLower(name)
	if slices.Contains(names, lower) {
		return 0, fmt.Errorf("aggregates are in lower case: write %s, not %s", lower, name)
	}
	if ours, ok := elsewhere[lower]; ok {
		return 0, fmt.Errorf("unknown aggregate %s: write %s", name, ours)
	}
	if near, ok := suggest.Nearest(lower, names); ok {
		return 0, fmt.Errorf("unknown aggregate %s: did you mean %s?", name, near)
	}
	return 0, fmt.Errorf("unknown aggregate %s: use one of %s", name, strings.Join(names, ", "))
}

// readParameter reads the constant second argument.
func (s *Spec) readParameter() error {
	constant, _ := s.Args[1].Constant()
	number, ok := constant.Number()
	refuse := func(want string) error {
		return fmt.Errorf("the second argument of %s must be a constant %s, not %s: write it as in %s",
			s.Func, want, s.Args[1], functions[s.op].example)
	}
	if s.op != opPercentile {
		n, _ := number.Int64()
		if n < 1 || n > MaxList {
			return refuse(fmt.Sprintf("whole number from 1 to %d", MaxList))
		}
		s.Limit = int(n)
		return nil
	}
	if !ok || value.Compare(number, value.Int(0)) < 0 || value.Compare(number, value.Int(100)) > 0 {
		return refuse("number from 0 to 100")
	}
	if p := number.Float64(); p >= 0.5 && p < 1 {
		return fmt.Errorf("percentile counts from 0 to 100, and %s looks like a fraction: write %.12g", number, p*100)
	}
	s.percent = exact(number)
	return nil
}

// Canonical returns the call in a stable spelling, without the aggregate's name.
func (s *Spec) Canonical() string {
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		args[i] = arg.Canonical()
	}
	return s.Func + "(" + strings.Join(args, ",") + ")"
}

// Retractable reports whether Set.Remove takes a record back out of the aggregate.
func (s *Spec) Retractable() bool {
	return s.op == opCount || s.op == opCountIf || s.op == opSum || s.op == opAvg || s.op == opStddev
}

// OverTable reports whether the aggregate can follow a table's changes. Those
// that are not Retractable need the caller's help: see Set.SetResult.
func (s *Spec) OverTable() bool { return s.op != opCustom }

// Recent reports whether storing the aggregate needs a format that the first releases can't read.
func (s *Spec) Recent(overTable bool) bool {
	if overTable {
		return !s.Retractable() && s.op != opMin && s.op != opMax && s.op != opCollect
	}
	return s.op > opCollect && s.op != opCustom
}
