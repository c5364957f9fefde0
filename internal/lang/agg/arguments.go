package agg

import "github.com/edge/edge/internal/lang/value"

// AppendArguments appends inputs as a JSON object by aggregate name, so that a
// row's contribution can be taken back after the row, or the pipeline, has changed.
// Only aggregates that work over a table come back whole.
func (s *Set) AppendArguments(dst []byte, in Inputs) []byte {
	dst = append(dst, '{')
	for i := range s.aggs {
		dst = in.args[i].x.AppendJSON(append(dst, s.aggs[i].label...))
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
		if s.aggs[i].op == opStddev && !x.IsNull() {
			var err error
			if args[i].y, err = value.Mul(x, x); err != nil {
				return Inputs{}, err
			}
		}
	}
	return Inputs{args}, nil
}
