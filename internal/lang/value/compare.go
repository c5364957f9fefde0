package value

import (
	"cmp"
	"slices"
	"strings"
)

// Compare is the total order of min, max and top: null, false, true, numbers and
// numeric text by size, other text by its bytes, lists, objects. Where sizes tie,
// a number precedes a text, and texts go by their bytes, so that the least of some
// values does not depend on their order.
func Compare(a, b Value) int {
	if a.form == formDecimal && b.form == formDecimal && a.exp == b.exp {
		return cmp.Compare(a.n, b.n)
	}
	x, y := a.ranked(), b.ranked()
	if x.Kind() != y.Kind() {
		return cmp.Compare(x.Kind(), y.Kind())
	}
	switch x.Kind() {
	case KindNumber:
		return cmp.Or(compareNumbers(x, y), cmp.Compare(a.Kind(), b.Kind()), strings.Compare(a.Text(), b.Text()))
	case KindText:
		return strings.Compare(a.str(), b.str())
	case KindList:
		return slices.CompareFunc(slices.Collect(a.Items()), slices.Collect(b.Items()), Compare)
	case KindObject:
		return slices.CompareFunc(a.sortedFields(), b.sortedFields(), func(f, g Field) int {
			return cmp.Or(strings.Compare(f.Name, g.Name), Compare(f.Value, g.Value))
		})
	default:
		return cmp.Compare(a.n, b.n)
	}
}

// ranked returns numeric text as its number, and any other v as it is.
func (v Value) ranked() Value {
	if n, ok := v.Number(); ok {
		return n
	}
	return v
}

// Equal reports whether Compare gives 0. So 42 equals 42.0 but not "42", and the
// order of an object's fields does not matter.
func Equal(a, b Value) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	if a.form == formText {
		return a.str() == b.str()
	}
	return Compare(a, b) == 0
}

func compareNumbers(a, b Value) int {
	if a.form == formDecimal && b.form == formDecimal {
		if x, y, _, ok := align(a.n, a.exp, b.n, b.exp); ok {
			return cmp.Compare(x, y)
		}
	}
	// Rounding keeps order, so floats that differ settle it.
	if c := cmp.Compare(a.Float64(), b.Float64()); c != 0 || a.form == formFloat && b.form == formFloat {
		return c
	}
	x, y := a.digits(), b.digits()
	if x.sign() != y.sign() {
		return cmp.Compare(x.sign(), y.sign())
	}
	c := cmp.Compare(x.point, y.point)
	for i := 0; c == 0 && i < max(x.len(), y.len()); i++ {
		c = cmp.Compare(x.digit(i), y.digit(i))
	}
	return c * x.sign()
}

func (d *digits) sign() int {
	if d.negative {
		return -1
	}
	return min(d.len(), 1)
}
