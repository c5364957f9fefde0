package expr

import (
	"fmt"
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

// itemCost is what one item of a list, or one turn of a loop, counts against MaxWork.
const itemCost = 24

var listFunctions = map[string]function{
	"len":   {parameters: "a", run: length},
	"get":   {parameters: "aa", selects: true, run: member},
	"first": {parameters: "l", selects: true, run: func(args []value.Value) (value.Value, error) { return args[0].Index(0), nil }},
	"last":  {parameters: "l", selects: true, run: func(args []value.Value) (value.Value, error) { return args[0].Index(args[0].Len() - 1), nil }},
	"take": {parameters: "li", run: func(args []value.Value) (value.Value, error) {
		all := items(args[0])
		return value.List(all[:min(max(integer(args[1]), 0), len(all))]), nil
	}},
	"reverse": {parameters: "l", run: func(args []value.Value) (value.Value, error) {
		all := items(args[0])
		slices.Reverse(all)
		return value.List(all), nil
	}},
	"sort": {parameters: "l|t", run: func(args []value.Value) (value.Value, error) {
		all := items(args[0])
		return sorted(all, all, args[1:])
	}},
	"flatten": {parameters: "l", run: func(args []value.Value) (value.Value, error) { return value.List(flatten(nil, args[0])), nil }},
	"uniq":    {parameters: "l", run: uniq},
	"concat":  {parameters: "l*", run: concat},

	"keys":   perField(func(name string, _ value.Value) value.Value { return value.Text(name) }),
	"values": perField(func(_ string, v value.Value) value.Value { return v }),
	"toPairs": perField(func(name string, v value.Value) value.Value {
		return value.List([]value.Value{value.Text(name), v})
	}),
	"fromPairs": {parameters: "l", run: fromPairs},
	"merge":     {parameters: "o*", run: merge},
}

// items returns a list's items in a new slice.
func items(list value.Value) []value.Value { return slices.Collect(list.Items()) }

func length(args []value.Value) (value.Value, error) {
	switch v := args[0]; v.Kind() {
	case value.KindText:
		return value.Int(int64(characters(v.Text()))), nil
	case value.KindList, value.KindObject:
		return value.Int(int64(v.Len())), nil
	default:
		return null, fmt.Errorf("%s is not text, a list or an object", v.Describe())
	}
}

// sorted orders all by their keys, stably. order is empty, or holds asc or desc.
func sorted(all, keys, order []value.Value) (value.Value, error) {
	sign := 1
	if len(order) > 0 && order[0].Text() != "asc" {
		sign = -1
		if order[0].Text() != "desc" {
			return null, fmt.Errorf(`the order is "asc" or "desc", not %s`, order[0].Describe())
		}
	}
	places := make([]int, len(all))
	for i := range places {
		places[i] = i
	}
	slices.SortStableFunc(places, func(i, j int) int { return sign * value.Compare(keys[i], keys[j]) })
	list := make([]value.Value, len(all))
	for i, place := range places {
		list[i] = all[place]
	}
	return value.List(list), nil
}

func flatten(dst []value.Value, list value.Value) []value.Value {
	for item := range list.Items() {
		if item.Kind() == value.KindList {
			dst = flatten(dst, item)
		} else {
			dst = append(dst, item)
		}
	}
	return dst
}

func uniq(args []value.Value) (value.Value, error) {
	var kept []value.Value
	seen := map[string]bool{}
	for item := range args[0].Items() {
		key := keyText(item)
		if item.IsNull() {
			key = "" // no other key is empty, with the prefix below
		} else {
			key = "=" + key
		}
		if !seen[key] {
			seen[key] = true
			kept = append(kept, item)
		}
	}
	return value.List(kept), nil
}

func concat(args []value.Value) (value.Value, error) {
	var all []value.Value
	for _, list := range args {
		all = slices.AppendSeq(all, list.Items())
		if err := afford(0, len(all), itemCost); err != nil {
			return null, err
		}
	}
	return value.List(all), nil
}

func perField(f func(name string, v value.Value) value.Value) function {
	return function{parameters: "o", run: func(args []value.Value) (value.Value, error) {
		var list []value.Value
		for name, v := range args[0].Fields() {
			list = append(list, f(name, v))
		}
		return value.List(list), nil
	}}
}

func fromPairs(args []value.Value) (value.Value, error) {
	var parts []value.Value
	for pair := range args[0].Items() {
		if pair.Kind() != value.KindList || pair.Len() != 2 {
			return null, fmt.Errorf("%s is not a pair [name, value]", pair.Describe())
		}
		parts = slices.AppendSeq(parts, pair.Items())
	}
	return object(parts)
}

func merge(args []value.Value) (value.Value, error) {
	var fields []value.Field
	for _, o := range args {
		for name, v := range o.Fields() {
			fields = append(fields, value.Field{Name: name, Value: v})
		}
		if err := afford(0, len(fields), itemCost); err != nil {
			return null, err
		}
	}
	return value.Object(fields), nil
}
