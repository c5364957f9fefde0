package sqlquery

// Functions that replace SQLite's own, which add and round binary fractions,
// take text that is no number for 0, and fail beyond 64 bits.

import (
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/value"
)

const pure = lib.SQLITE_UTF8 | lib.SQLITE_DETERMINISTIC | lib.SQLITE_INNOCUOUS

// The aggregates that share a sum, as their user data.
const (
	fnSum = iota
	fnTotal
	fnAvg
)

var sumNames = [...]string{fnSum: "sum", fnTotal: "total", fnAvg: "avg"}

func (s *session) addFunctions() bool {
	code := lib.Xsqlite3_create_collation(s.TLS, s.DB, s.lend(instantCollation), lib.SQLITE_UTF8, 0, sqlite.Callback(onCompareInstants))
	for fn, name := range sumNames {
		code |= lib.Xsqlite3_create_window_function(s.TLS, s.DB, s.lend(name), 1, pure, uintptr(fn),
			sqlite.Callback(onSumStep), sqlite.Callback(onSumFinal), sqlite.Callback(onSumValue), sqlite.Callback(onSumInverse), 0)
	}
	for i, f := range scalars {
		code |= lib.Xsqlite3_create_function(s.TLS, s.DB, s.lend(f.name), f.arguments, pure, uintptr(i), sqlite.Callback(onScalar), 0, 0)
	}
	return code == lib.SQLITE_OK
}

// finish gives SQLite a function's result, or its error.
func (s *session) finish(context uintptr, c cell, err error) {
	if err != nil {
		lib.Xsqlite3_result_error_code(s.TLS, context, s.check(err))
		return
	}
	s.result(context, c)
}

// operand returns the number in a value that is not null.
func (s *session) operand(function string, c cell) (value.Value, error) {
	v, err := s.fromCell(c)
	if err != nil {
		return v, err
	}
	if c.kind == lib.SQLITE_BLOB {
		return v, errorf(Invalid, "%s: a blob is not a number", function)
	}
	if v, err = v.NeedNumber(); err != nil {
		return v, errorf(Invalid, "%s: %v. Leave such rows out, or use CAST(x AS REAL) to count them as 0", function, err)
	}
	return v, nil
}

// sum is the state of sum, total or avg for one group or frame.
type sum struct {
	total value.Sum
	// terms counts all that are not null, and reals those that make the result a REAL.
	terms, reals int64
}

// sumAt returns the state in SQLite's aggregate context, and its handle. It is nil without memory.
func (s *session) sumAt(context uintptr) (*sum, int32) {
	p := lib.Xsqlite3_aggregate_context(s.TLS, context, 4)
	if p == 0 {
		return nil, 0
	}
	handle := sqlite.At[int32](p)
	if *handle == 0 {
		*handle = s.sums.add(&sum{})
	}
	return s.sums.get(*handle), *handle
}

func onSumStep(tls *libc.TLS, context uintptr, _ int32, argv uintptr) {
	sessionOf(tls).changeSum(context, *sqlite.At[uintptr](argv), 1)
}

func onSumInverse(tls *libc.TLS, context uintptr, _ int32, argv uintptr) {
	sessionOf(tls).changeSum(context, *sqlite.At[uintptr](argv), -1)
}

func (s *session) changeSum(context, argument uintptr, sign int64) {
	c := s.read(argument)
	state, _ := s.sumAt(context)
	if c == null || state == nil {
		return
	}
	v, err := s.operand(sumNames[lib.Xsqlite3_user_data(s.TLS, context)], c)
	if err != nil {
		s.finish(context, null, err)
		return
	}
	state.terms += sign
	if c.kind == lib.SQLITE_FLOAT {
		state.reals += sign
	}
	if sign > 0 {
		state.total.Add(v)
	} else {
		state.total.Sub(v)
	}
}

func onSumValue(tls *libc.TLS, context uintptr) {
	s := sessionOf(tls)
	if state, _ := s.sumAt(context); state != nil {
		c, err := s.sumResult(lib.Xsqlite3_user_data(tls, context), state)
		s.finish(context, c, err)
	}
}

func onSumFinal(tls *libc.TLS, context uintptr) {
	onSumValue(tls, context)
	s := sessionOf(tls)
	if state, handle := s.sumAt(context); state != nil {
		s.sums.remove(handle)
	}
}

func (s *session) sumResult(fn uintptr, state *sum) (cell, error) {
	total := state.total.Value()
	switch {
	case state.terms == 0 && fn != fnTotal:
		return null, nil
	case fn == fnAvg:
		mean, err := value.Div(total, value.Int(state.terms))
		if err != nil {
			return null, errorf(Invalid, "avg: %v", err)
		}
		return s.toReal(mean, "An average")
	case fn == fnSum && state.reals == 0:
		return s.toCell(total, "A sum")
	}
	return s.toFraction(total, "A sum")
}

// scalars are the replaced functions of single values. Each gives null if an argument is.
var scalars = []struct {
	name      string
	arguments int32
	call      func(s *session, arguments []uintptr) (cell, error)
}{
	{"round", 1, round}, {"round", 2, round}, {"div", 2, div},
	{"instr", 2, instr}, {"replace", 3, replace},
	{"trim", 2, trimmer(true, true)}, {"ltrim", 2, trimmer(true, false)}, {"rtrim", 2, trimmer(false, true)},
}

func onScalar(tls *libc.TLS, context uintptr, argc int32, argv uintptr) {
	s, arguments := sessionOf(tls), sqlite.Array[uintptr](argv, argc)
	for _, v := range arguments {
		if lib.Xsqlite3_value_type(tls, v) == lib.SQLITE_NULL {
			s.result(context, null)
			return
		}
	}
	c, err := scalars[lib.Xsqlite3_user_data(tls, context)].call(s, arguments)
	s.finish(context, c, err)
}

// round rounds the decimal that a number stands for, so 2.675 goes to 2.68.
func round(s *session, arguments []uintptr) (cell, error) {
	v, err := s.operand("round", s.read(arguments[0]))
	if err != nil {
		return null, err
	}
	var places int64
	if len(arguments) > 1 {
		places = lib.Xsqlite3_value_int64(s.TLS, arguments[1])
	}
	if v, err = value.Round(v, int(min(max(places, -value.MaxDigits), value.MaxDigits)), value.Nearest); err != nil {
		return null, errorf(Invalid, "round: %v", err)
	}
	return s.toFraction(v, "A rounded result")
}
