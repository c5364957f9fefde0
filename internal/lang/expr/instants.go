package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
)

// Times have no type of their own: they are numbers or texts. This file finds
// those that the expression itself shows to be times.

// IsInstant reports whether e always gives epoch milliseconds, as date(x) does.
func (e *Expr) IsInstant() bool { return isInstant(e.root) }

func isInstant(n *node) bool {
	switch {
	case n.op == opControl:
		return eachChoice(n, isInstant)
	case n.op != opRecord && n.op != opCall:
		return false
	case n.name == "+":
		return isInstant(n.args[0]) || isInstant(n.args[1])
	case n.name == "-":
		return isInstant(n.args[0]) && isLength(n.args[1])
	}
	return n.name == "$time" || n.name == "date" || n.name == "truncateTime"
}

// isLength reports whether n is surely no instant.
func isLength(n *node) bool {
	return n.op == opCall && n.name == "duration" || n.op == opLiteral
}

// inMilliseconds reports whether n is known to count milliseconds. Its size then
// says nothing about its unit: a $time of 5000 is five seconds into 1970.
func inMilliseconds(n *node) bool {
	switch {
	case n.op == opControl:
		return eachChoice(n, inMilliseconds)
	case n.op == opCall && (n.name == "+" || n.name == "-"):
		return slices.ContainsFunc(n.args, inMilliseconds)
	}
	return n.op == opCall && n.name == "duration" || isInstant(n)
}

// eachChoice reports whether all that an if, ?? or ?: may give has a property,
// literals aside. A field beside $time may count anything.
func eachChoice(n *node, has func(*node) bool) (some bool) {
	for _, choice := range n.choices() {
		if has(choice) {
			some = true
		} else if choice.op != opLiteral || !choice.value.IsNull() && choice.value.String() != "0" {
			return false
		}
	}
	return some
}

// choices returns the arguments that an if, ?? or ?: may give.
func (n *node) choices() []*node {
	if n.name == "if" {
		return n.args[1:]
	}
	return n.args
}

// withSpelledInstants returns a time function's first argument, so that each of its
// choices is read in its own unit. In date(born) ?? created only the field goes
// by its size, so the instant is handed over as text.
func withSpelledInstants(n *node) *node {
	if n.op != opControl || !slices.Contains([]string{"if", "??", "?:"}, n.name) || inMilliseconds(n) {
		return n
	}
	mixed := &node{op: opControl, name: n.name, args: slices.Clone(n.args)}
	choices := mixed.choices()
	for i, choice := range choices {
		choices[i] = withSpelledInstants(choice)
		if inMilliseconds(choice) {
			choices[i] = &node{op: opCall, name: "formatTime", args: []*node{choice}}
		}
	}
	return mixed
}

// isBound reports whether n is a window's start or end, which is text with
// milliseconds. By its bytes, 10:00:00.000Z would come before 10:00:00Z.
func isBound(n *node) bool {
	return n.op == opField && (n.name == "window_start" || n.name == "window_end")
}

var anyTime, _ = eventtime.NewParser("auto", time.UTC) // auto is always known

// spelledTime turns text that spells a date into epoch milliseconds, and leaves
// all else as it is. The error tells why some text is no date.
func spelledTime(v value.Value) (value.Value, error) {
	if v.Kind() != value.KindText || numeric(v) {
		return v, nil
	}
	ms, err := anyTime.Parse(v)
	if err != nil {
		return v, err
	}
	return value.Int(ms), nil
}

// checkSpelledTime refuses a constant that is meant as a date, and is none.
func checkSpelledTime(v value.Value) error {
	if _, err := spelledTime(v); err != nil && strings.ContainsAny(v.Text(), "0123456789") {
		return err
	}
	return nil
}

// onInstants compares an instant with what may be a date in text.
func (c comparison) onInstants(n *node) (implementation, error) {
	for _, arg := range n.args {
		if err := checkSpelledTime(arg.value); err != nil {
			return nil, err
		}
	}
	return func(args []value.Value) (value.Value, error) {
		for i := range args {
			var err error
			if args[i], err = spelledTime(args[i]); err != nil && !c.equality {
				return null, err
			}
		}
		return c.run(args)
	}, nil
}

// onBounds compares two texts as times, if both are.
func (c comparison) onBounds(args []value.Value) (value.Value, error) {
	if args[0].Kind() == value.KindText && args[1].Kind() == value.KindText {
		a, _ := spelledTime(args[0])
		b, _ := spelledTime(args[1])
		if a.Kind() == value.KindNumber && b.Kind() == value.KindNumber {
			args[0], args[1] = a, b
		}
	}
	return c.run(args)
}

// amongTimes is `in` for an instant or a window's bound: each item is compared as by ==.
func amongTimes(n *node, otherwise implementation) (implementation, error) {
	same := comparisons["=="].onBounds
	if isInstant(n.args[0]) {
		for item := range n.args[1].value.Items() {
			if err := checkSpelledTime(item); err != nil {
				return nil, err
			}
		}
		same, _ = comparisons["=="].onInstants(new(node)) // with no constants to refuse
	}
	return func(args []value.Value) (value.Value, error) {
		if args[1].Kind() != value.KindList {
			return otherwise(args)
		}
		for item := range args[1].Items() {
			if found, err := same([]value.Value{args[0], item}); found.Bool() || err != nil {
				return found, err
			}
		}
		return no, nil
	}, nil
}
