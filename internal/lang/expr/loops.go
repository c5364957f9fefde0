package expr

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

// A loop is a function that applies a predicate to each item of a list.
type loop struct {
	// tests says that the predicate is a condition. Its results are then booleans.
	tests bool
	// until is the result at which the loop has its answer, or null.
	until value.Value
	// finish gets the items, the results so far, and any third argument.
	finish func(all, results, extra []value.Value) (value.Value, error)
}

var yes = value.Bool(true)

var loops = map[string]loop{
	"all":   selecting(no, func(all []value.Value, hits []int) value.Value { return value.Bool(len(hits) == len(all)) }),
	"any":   selecting(yes, func(_ []value.Value, hits []int) value.Value { return value.Bool(len(hits) > 0) }),
	"none":  selecting(yes, func(_ []value.Value, hits []int) value.Value { return value.Bool(len(hits) == 0) }),
	"one":   selecting(null, func(_ []value.Value, hits []int) value.Value { return value.Bool(len(hits) == 1) }),
	"count": selecting(null, func(_ []value.Value, hits []int) value.Value { return value.Int(int64(len(hits))) }),
	"filter": selecting(null, func(all []value.Value, hits []int) value.Value {
		for k, i := range hits {
			all[k] = all[i]
		}
		return value.List(all[:len(hits)])
	}),
	"find":          selecting(yes, lastHit),
	"findLast":      selecting(null, lastHit),
	"findIndex":     selecting(yes, lastHitIndex),
	"findLastIndex": selecting(null, lastHitIndex),

	"map":     {finish: func(_, results, _ []value.Value) (value.Value, error) { return value.List(results), nil }},
	"sum":     {finish: func(_, results, _ []value.Value) (value.Value, error) { return total(results) }},
	"sortBy":  {finish: sorted},
	"groupBy": {finish: groupBy},
	"reduce":  {}, // has a run of its own
}

// selecting makes a loop whose answer follows from the items that pass.
func selecting(until value.Value, answer func(all []value.Value, hits []int) value.Value) loop {
	return loop{tests: true, until: until, finish: func(all, results, _ []value.Value) (value.Value, error) {
		var hits []int
		for i, result := range results {
			if result.Bool() {
				hits = append(hits, i)
			}
		}
		return answer(all, hits), nil
	}}
}

func lastHit(all []value.Value, hits []int) value.Value {
	if len(hits) == 0 {
		return null
	}
	return all[hits[len(hits)-1]]
}

func lastHitIndex(_ []value.Value, hits []int) value.Value {
	if len(hits) == 0 {
		return null
	}
	return value.Int(int64(hits[len(hits)-1]))
}

func groupBy(all, keys, _ []value.Value) (value.Value, error) {
	var fields []value.Field
	groups := map[string][]value.Value{}
	for i, key := range keys {
		if key.IsNull() {
			continue
		}
		name := keyText(key)
		if groups[name] == nil {
			fields = append(fields, value.Field{Name: name})
		}
		groups[name] = append(groups[name], all[i])
	}
	for i, f := range fields {
		fields[i].Value = value.List(groups[f.Name])
	}
	return value.Object(fields), nil
}

// A predicate is a compiled second argument of a loop.
type predicate struct {
	*compiler
	body  Func        // nil stands for the item itself
	bound []*variable // #, #index and perhaps #acc
	cost  int         // of one turn
}

func (p *predicate) apply(r *Record, i int, item value.Value) (value.Value, error) {
	if p.body == nil {
		return item, p.spend(itemCost)
	}
	p.bound[0].value, p.bound[1].value = item, value.Int(int64(i))
	v, err := p.body(r)
	if err != nil {
		return null, err
	}
	return v, p.spend(p.cost + v.Size())
}

func (c *compiler) loop(n *node) Func {
	list, p := c.value(n.args[0]), &predicate{compiler: c, cost: itemCost}
	if len(n.args) > 1 {
		c.loops++
		p.body, p.bound = c.scoped(n)
		c.loops--
		n.args[1].walk(func(*node) { p.cost++ })
	}
	var third Func
	if len(n.args) > 2 {
		third = c.value(n.args[2])
	}
	run := loops[n.name].run
	if n.name == "reduce" {
		run = reduce
	}
	return func(r *Record) (value.Value, error) {
		v, err := list(r)
		if err != nil || v.IsNull() {
			return null, err
		}
		if _, err := convert('l', v); err != nil {
			return null, failure(n.name, err)
		}
		var extra []value.Value
		if third != nil {
			x, err := third(r)
			if err != nil {
				return null, err
			}
			extra = append(extra, x)
		}
		all := items(v)
		if err := c.spend(len(all) * itemCost); err != nil {
			return null, err
		}
		return run(p, r, all, extra)
	}
}

func (l loop) run(p *predicate, r *Record, all, extra []value.Value) (value.Value, error) {
	results := make([]value.Value, 0, len(all))
	for i, item := range all {
		v, err := p.apply(r, i, item)
		if err == nil && l.tests {
			var ok bool
			ok, err = truth(v)
			v = value.Bool(ok)
		}
		if err != nil {
			return null, err
		}
		results = append(results, v)
		if l.tests && value.Equal(v, l.until) {
			break
		}
	}
	return l.finish(all, results, extra)
}

// reduce starts from its third argument, or else from the first item.
func reduce(p *predicate, r *Record, all, extra []value.Value) (_ value.Value, err error) {
	steps := slices.Concat(extra, all)
	if len(steps) == 0 {
		return null, nil
	}
	result := steps[0]
	for i := 1; i < len(steps) && err == nil; i++ {
		p.bound[2].value = result
		result, err = p.apply(r, i-len(extra), steps[i])
	}
	return result, err
}
