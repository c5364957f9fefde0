package agg

import (
	"errors"
	"fmt"
	"math"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// maxFloat bounds the input of aggregates whose result is a float.
const maxFloat = 1e300

// Inputs are one record's checked arguments for each aggregate of a Set.
type Inputs struct{ args []input }

type input struct {
	x value.Value // null if the aggregate skips the record
	y value.Value // the rank of min_by and max_by, or x² for stddev
}

// Arg returns the first argument of aggregate i, or null if the aggregate skips
// the record. It may alias the record.
func (in Inputs) Arg(i int) value.Value { return in.args[i].x }

// Clone returns Inputs that outlive the record and the next Eval.
func (in Inputs) Clone() Inputs {
	args := make([]input, len(in.args))
	for i, arg := range in.args {
		args[i] = input{arg.x.Clone(), arg.y.Clone()}
	}
	return Inputs{args}
}

// Eval evaluates and checks every argument. It changes no State, so a record
// that one aggregate refuses reaches none. The result is valid until the next Eval.
func (s *Set) Eval(r *expr.Record) (Inputs, error) {
	for i := range s.aggs {
		a, in := &s.aggs[i], &s.inputs[i]
		if a.x == nil {
			continue // count(), whose input never changes
		}
		var err error
		in.x, err = a.x(r)
		// An ordinary number suits sum, min, max and avg as it is.
		if _, _, ordinary := in.x.Decimal(); err == nil && (!ordinary || a.op < opSum || a.op > opAvg) {
			err = s.check(a, in, r)
		}
		if err != nil {
			return Inputs{}, fmt.Errorf("aggregate %s (%s): %w", a.spec.Name, a.spec.Func, err)
		}
	}
	return Inputs{s.inputs}, nil
}

// check turns in.x into what Add expects, and fills in.y.
func (s *Set) check(a *aggregate, in *input, r *expr.Record) (err error) {
	if a.y != nil {
		if in.y, err = a.y(r); err != nil {
			return err
		}
		if in.y.IsNull() {
			in.x = value.Value{}
		} else if err := checkOrdered(in.y); err != nil {
			return err
		}
	}
	if in.x.IsNull() {
		return nil
	}
	switch a.op {
	case opCountIf:
		if in.x.Kind() != value.KindBool {
			return fmt.Errorf("%s is not true or false", in.x.Describe())
		}
		if !in.x.Bool() {
			in.x = value.Value{}
		}
	case opSum:
		in.x, err = in.x.NeedNumber()
	case opAvg, opStddev, opPercentile:
		if in.x, err = in.x.NeedNumber(); err != nil {
			return err
		}
		if math.Abs(in.x.Float64()) > maxFloat {
			return fmt.Errorf("%s is out of range: the limit is ±%g", in.x.Describe(), maxFloat)
		}
		if a.op == opStddev {
			in.x = exact(in.x)
			in.y, err = value.Mul(in.x, in.x)
		}
	case opMin, opMax, opTop:
		return checkOrdered(in.x)
	case opFirst, opLast, opMinBy, opMaxBy, opCollect:
		return s.checkDepth(in.x)
	case opCollectDistinct, opCountBy:
		return checkScalar(in.x)
	case opCount, opCountDistinct, opCountDistinctExact, opCustom:
	}
	return err
}

func checkOrdered(v value.Value) error {
	if v.Kind() != value.KindNumber && v.Kind() != value.KindText {
		return fmt.Errorf("%s is neither a number nor text", v.Describe())
	}
	return nil
}

func checkScalar(v value.Value) error {
	if v.Kind() == value.KindBool || checkOrdered(v) == nil {
		return nil
	}
	return fmt.Errorf("%s is not a number, text or a boolean", v.Describe())
}

// checkDepth refuses a value that could not be read back from a list in a row.
func (s *Set) checkDepth(v value.Value) error {
	if v.MostDepth() <= value.MaxDepth-2 {
		return nil
	}
	s.scratch = append(v.AppendJSON(append(s.scratch[:0], "[["...)), "]]"...)
	if _, err := value.Parse(string(s.scratch)); err != nil {
		return errors.New("the value is nested too deeply to be kept in a row")
	}
	return nil
}

// exact returns the decimal that a float stands for, so that arithmetic on it
// doesn't round.
func exact(number value.Value) value.Value {
	if number.IsFloat() {
		number, _ = value.Round(number, value.MaxDigits, value.TowardZero) // every float is in range
	}
	return number
}
