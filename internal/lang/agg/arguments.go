package agg

import (
	"fmt"

	"github.com/edge/edge/internal/lang/value"
)

// AppendArguments appends inputs as a JSON object by aggregate name, so that a
// row's contribution can be taken back after the row, or the pipeline, has changed.
// For first, last, min_by and max_by the member is a list of the value and its
// Rank, which for the first two is the given time.
func (s *Set) AppendArguments(dst []byte, in Inputs, time int64) []byte {
	dst = append(dst, '{')
	for i := range s.aggs {
		a, arg := &s.aggs[i], in.args[i]
		dst = append(dst, a.label...)
		if !a.op.picks() || arg.x.IsNull() {
			dst = arg.x.AppendJSON(dst)
			continue
		}
		if a.op == opFirst || a.op == opLast {
			arg.y = value.Int(time)
		} else if number, ok := arg.y.Number(); ok {
			arg.y = number // 1 and "1" tie
		}
		dst = append(arg.y.AppendJSON(append(arg.x.AppendJSON(append(dst, '[')), ',')), ']')
	}
	return append(dst, '}')
}

// LoadArguments is the inverse of AppendArguments. An aggregate that is absent
// skips the record. The result aliases json.
func (s *Set) LoadArguments(json string) (Inputs, error) {
	s.projection.Fill(value.Trusted(json), s.results)
	args := make([]input, len(s.aggs))
	for i, x := range s.results {
		args[i].x = x
		switch o := s.aggs[i].op; {
		case x.IsNull():
		case o.picks():
			args[i] = input{x.Index(0), x.Index(1)}
		case o == opStddev:
			var err error
			if args[i].y, err = value.Mul(x, x); err != nil {
				return Inputs{}, err
			}
		}
	}
	return Inputs{args}, nil
}

// Rank returns what orders the value of a first, last, min_by or max_by that LoadArguments has read.
func (in Inputs) Rank(i int) value.Value { return in.args[i].y }

// checkKinds refuses an argument for which every record would be rejected.
func (s *Spec) checkKinds() error {
	if len(s.Args) == 0 {
		return nil
	}
	arg, want, fits := s.Args[0], "", false
	if s.op == opMinBy || s.op == opMaxBy {
		arg = s.Args[1]
	}
	kind := arg.Kind()
	ordered := kind == value.KindNumber || kind == value.KindText
	switch s.op {
	case opCountIf:
		want, fits = "a condition, such as `amount > 0`", kind == value.KindBool
	case opSum, opAvg, opStddev, opPercentile:
		want, fits = "a number", ordered
		if v, constant := arg.Constant(); constant {
			_, fits = v.Number()
		}
		if kind == value.KindBool {
			want += "; to count where a condition holds, use count_if"
		}
	case opMin, opMax, opMinBy, opMaxBy:
		want, fits = "a number or text to order by", ordered
	case opTop:
		want, fits = "a number or text; to keep whole rows, use `rank` or max_by", ordered
	case opCollectDistinct, opCountBy:
		want, fits = "a number, text or a boolean; toJSON(…) makes text of anything", ordered || kind == value.KindBool
	default:
		return nil
	}
	if fits || kind == value.KindNull {
		return nil
	}
	return fmt.Errorf("%s would reject every record, as `%s` is always of the type %s: it needs %s", s.Func, arg, kind, want)
}
