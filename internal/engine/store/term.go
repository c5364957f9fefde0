package store

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// A Term is what an index files a value under. Values that a query or SQL may
// hold equal share one: 7, 7.0 and "7", or true and 1. So do a few others, and
// whoever needs more than that compares the rows that it gets.
//
// Terms are part of the stored format. They are never negative.
type Term int64

// TermOf returns the term of a value as a query spells it.
func TermOf(text string) Term {
	switch text {
	case "true":
		text = "1"
	case "false":
		text = "0"
	}
	if number, ok := value.ParseNumber(text); ok {
		text = strconv.FormatFloat(number.Float64()+0, 'g', -1, 64) // adding 0 turns -0 into 0
	}
	return Term(xxhash.Sum64String(text) >> 2)
}

// FieldTerm returns the term of a row's field, unless that is missing, null, a list or an object.
func FieldTerm(row state.Row, field string) (Term, bool) {
	if row.Value == "" {
		return 0, false
	}
	switch v := value.Trusted(row.Value).Field(field); v.Kind() {
	case value.KindText:
		return TermOf(v.Text()), true
	case value.KindNumber, value.KindBool:
		return TermOf(v.String()), true
	}
	return 0, false
}
