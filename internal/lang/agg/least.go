package agg

import (
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

// least holds the least few distinct values, in order, with their counts. A value
// among the least of all records is among the least of any part that has it, so
// its count is whole however the parts are merged.
type least struct {
	values []Counted
	bytes  int // that they refer to
}

// Counted is a value, and how often it has come.
type Counted struct {
	Value value.Value
	N     int64
}

// KeyText returns the text by which v is the same as other values: 42 is "42".
func KeyText(v value.Value) value.Value {
	if v.Kind() == value.KindText {
		return v
	}
	return value.Text(string(v.AppendKey(nil)))
}

func compareKeys(a, b value.Value) int {
	_, _, x := a.Decimal()
	if _, _, y := b.Decimal(); x && y {
		return value.Compare(a, b)
	}
	return value.Compare(KeyText(a), KeyText(b))
}

// offer counts a value, and reports whether it is among the least.
func (l *least) offer(limit int, c Counted) bool {
	if len(l.values) == limit && compareKeys(c.Value, l.values[limit-1].Value) > 0 {
		return false
	}
	i, found := slices.BinarySearchFunc(l.values, c, func(a, b Counted) int { return compareKeys(a.Value, b.Value) })
	if found {
		l.values[i].N += c.N
		// As in a group's fields, what came both as text and typed shows its type.
		if c.Value.Kind() != value.KindText && l.values[i].Value.Kind() == value.KindText {
			l.values[i].Value = c.Value.Clone()
		}
		return true
	}
	if len(l.values) == limit {
		l.bytes -= l.values[limit-1].Value.Size()
		l.values = l.values[:limit-1]
	}
	l.values = slices.Insert(l.values, i, Counted{c.Value.Clone(), c.N})
	l.bytes += c.Value.Size()
	return true
}

func (l *least) merge(limit int, other *least) {
	for _, c := range other.values {
		if !l.offer(limit, c) {
			return // the rest are greater still
		}
	}
}

func (l *least) reset() {
	clear(l.values)
	*l = least{values: l.values[:0]}
}

// Least returns the result of collect_distinct or count_by for the given least values.
func (s *Spec) Least(values []Counted) value.Value {
	if s.op == opCountBy {
		fields := make([]value.Field, len(values))
		for i, c := range values {
			fields[i] = value.Field{Name: KeyText(c.Value).Text(), Value: value.Int(c.N)}
		}
		return value.DistinctObject(fields)
	}
	items := make([]value.Value, len(values))
	for i, c := range values {
		items[i] = c.Value
	}
	return value.List(items)
}

// load is the inverse of Least, and reports whether result is sound.
func (l *least) load(spec *Spec, result value.Value) bool {
	sound := result.Kind() == value.KindList
	if spec.op == opCountBy {
		sound = result.Kind() == value.KindObject
		for name, count := range result.Fields() {
			n, _ := count.Int64()
			l.values = append(l.values, Counted{value.Text(name), n})
		}
	} else {
		for x := range result.Items() {
			l.values = append(l.values, Counted{x, 1})
		}
	}
	for _, c := range l.values {
		sound, l.bytes = sound && c.N > 0 && checkScalar(c.Value) == nil, l.bytes+c.Value.Size()
	}
	return sound && len(l.values) <= spec.Limit
}
