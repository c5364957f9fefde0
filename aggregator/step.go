package aggregator

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// A Step is Go code that [Node.Apply] adds to a node: a [Filter], [Map] or [Key]
// function, an [Aggregate] or a [Processor].
//
// Its functions are called from several goroutines at once, and again for the
// same record after a crash. They should touch nothing but their arguments.
//
// Its name stands for the code, which edge can't compare. Instances work
// together only if their steps have the same names, and stored state is kept only
// under the name that made it.
type Step interface{ addTo(call) }

// Record is what a Go function is given. It shares no memory with the pipeline.
type Record[V any] struct {
	// Key is empty for a record that has none.
	Key string
	// Value is decoded by encoding/json, whatever the topic's format. A number
	// keeps every digit in a json.Number, which is also what an `any` gets. A
	// record that can't be decoded into V is rejected.
	Value V
	// Time is the event time, in UTC.
	Time time.Time
	// From names the node that the record came from, and is empty at a topic.
	From    string
	Headers map[string]string
}

func recordOf[V any](r *expr.Record) (Record[V], error) {
	typed := Record[V]{Key: strings.Clone(r.Key.Text()), Time: timeOf(r.Time), From: strings.Clone(r.From)}
	for name, header := range r.Headers.Fields() {
		if typed.Headers == nil {
			typed.Headers = map[string]string{}
		}
		typed.Headers[strings.Clone(name)] = strings.Clone(header.Text())
	}
	err := decode(r.Value.String(), &typed.Value)
	return typed, err
}

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// Filter keeps the records for which keep returns true. It takes the place of
// [Node.Where]. An error or a panic rejects the record.
func Filter[V any](name string, keep func(Record[V]) (bool, error)) Step {
	e := native(name, keep, func(kept bool) (value.Value, error) { return value.Bool(kept), nil })
	return stepFunc(func(c call) {
		c.describes("Filter", name, keep != nil).at(whereStep).gives("where").spec.Where.Ready = e
	})
}

// Map replaces a record's value with f's result, as JSON. It takes the place of
// [Node.Select]. An error, a panic or a nil result rejects the record.
func Map[V, R any](name string, f func(Record[V]) (R, error)) Step {
	e := native(name, f, func(result R) (value.Value, error) {
		v, err := valueOf(result)
		if err == nil && v.IsNull() {
			err = errors.New("the result is nil: drop records with a Filter")
		}
		return v, err
	})
	return stepFunc(func(c call) { c.describes("Map", name, f != nil).at(selectStep).gives("map").spec.Map = e })
}

// Key replaces a record's key with f's result: a text, a number, or a slice of
// them for a key of several parts. It takes the place of [Node.Key]. A record
// whose key is or holds nil is skipped; an error or a panic rejects it.
func Key[V, K any](name string, f func(Record[V]) (K, error)) Step {
	e := native(name, f, func(key K) (value.Value, error) {
		v, err := valueOf(key)
		if err != nil || v.Kind() != value.KindList {
			return v, err
		}
		parts := slices.Collect(v.Items())
		if len(parts) == 0 || slices.ContainsFunc(parts, value.Value.IsNull) {
			return value.Value{}, nil
		}
		return value.Text(string(value.AppendKey(nil, parts))), nil
	})
	return stepFunc(func(c call) {
		c.describes("Key", name, f != nil).at(keyStep).gives("key").spec.Key = []plan.Expression{{Ready: e}}
	})
}

type stepFunc func(call)

func (f stepFunc) addTo(c call) { f(c) }

// describes names the call after the step that it applies, and checks that step.
func (c call) describes(kind, name string, complete bool) call {
	c.method = "the " + kind
	if name == "" {
		c.refuse("has no name", "Give it one. It stands for the code in errors and in stored state.")
	} else {
		c.method += " " + name
	}
	if !complete {
		c.refuse("lacks a function", "Give it each one that its documentation requires.")
	}
	return c
}

func native[V, R any](name string, f func(Record[V]) (R, error), convert func(R) (value.Value, error)) *expr.Expr {
	return expr.Native(name, onRecord(f, convert))
}

// onRecord makes an expression of f. A table's deletion has no value, and f never
// sees it: it would make a key of V's zero, and so delete another row.
func onRecord[V, R any](f func(Record[V]) (R, error), convert func(R) (value.Value, error)) expr.Func {
	return func(r *expr.Record) (v value.Value, err error) {
		if r.Value.IsNull() {
			return v, nil
		}
		defer catch(&err)
		typed, err := recordOf[V](r)
		if err != nil {
			return v, err
		}
		result, err := f(typed)
		if err != nil {
			return v, plain(err)
		}
		return convert(result)
	}
}
