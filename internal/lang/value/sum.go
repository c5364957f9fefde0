package value

// A Sum adds numbers exactly, so its result does not depend on their order, and
// Sub undoes Add. That holds for floats too, each of which counts as its shortest
// decimal. The zero Sum is 0. A Sum keeps no reference to its terms, and a copy of
// one is independent of it.
//
// Terms are numbers or numeric text, which callers check with [Value.Number].
// Anything else adds nothing.
type Sum struct {
	n    int64 // n × 10^exp is the part that is cheap to add to
	exp  int32
	rest *wide // what did not fit there; never changed in place
}

// sumDigits leaves room for the total of 2^64 terms within MaxDigits, so that a
// Sum can always take another's Value as a term.
const sumDigits = MaxDigits + 20

// Add adds v.
func (s *Sum) Add(v Value) {
	if v.form == formDecimal {
		s.addDecimal(v.n, v.exp)
		return
	}
	s.addAny(v, false)
}

// Sub subtracts v.
func (s *Sum) Sub(v Value) { s.addAny(v, true) }

// Merge adds other's total.
func (s *Sum) Merge(other *Sum) {
	o := *other
	s.addDecimal(o.n, o.exp)
	if o.rest != nil {
		s.spill(o.rest.clone())
	}
}

// Value returns the total.
func (s *Sum) Value() Value {
	v := decimal(s.n, s.exp)
	if s.rest == nil {
		return v
	}
	total := *s
	total.spill(v.wide())
	return total.rest.value()
}

// AddDecimals adds two numbers of the form that [Value.Decimal] returns, if the
// total has that form too.
func AddDecimals(a int64, aExp int32, b int64, bExp int32) (n int64, exp int32, ok bool) {
	if a, b, exp, ok = align(a, aExp, b, bExp); ok {
		n, ok = add64(a, b)
	}
	return n, exp, ok
}

func (s *Sum) addDecimal(n int64, exp int32) {
	if total, common, ok := AddDecimals(s.n, s.exp, n, exp); ok {
		s.n, s.exp = total, common
		return
	}
	s.spill(decimal(s.n, s.exp).wide())
	s.n, s.exp = n, exp
}

func (s *Sum) addAny(v Value, negate bool) {
	switch v = v.ranked().exact(); {
	case v.Kind() != KindNumber:
	case v.form == formDecimal && !negate:
		s.addDecimal(v.n, v.exp)
	case v.form == formDecimal && magnitude(v.n) < 1<<63:
		s.addDecimal(-v.n, v.exp)
	default:
		if d := v.digits(); d.within(sumDigits) {
			w := v.wide()
			if negate {
				w.n.Neg(&w.n)
			}
			s.spill(w)
		}
	}
}

// spill adds w to the rest, and takes it over.
func (s *Sum) spill(w *wide) {
	if rest := s.rest; rest != nil {
		if rest.exp > w.exp {
			rest = rest.clone()
		}
		w.align(rest)
		w.n.Add(&w.n, &rest.n)
	}
	s.rest = w
}

func (w *wide) clone() *wide {
	c := &wide{exp: w.exp}
	c.n.Set(&w.n)
	return c
}
