package expr

import (
	"fmt"
	"math"
	"slices"

	"github.com/edge/edge/internal/lang/value"
)

var numberFunctions = map[string]function{
	"round": rounding(value.Nearest),
	"floor": rounding(value.Floor),
	"ceil":  rounding(value.Ceiling),
	"int":   {parameters: "n", run: rounding(value.TowardZero).run},
	"abs":   {parameters: "n", run: abs},

	"float": floating(func(x float64) float64 { return x }),
	"sqrt":  floating(math.Sqrt),
	"exp":   floating(math.Exp),
	"ln":    logarithm(math.Log),
	"log2":  logarithm(math.Log2),
	"log10": logarithm(log10),
	"number": {parameters: "a", run: func(args []value.Value) (value.Value, error) {
		n, _ := args[0].Number()
		return n, nil
	}},
	"connectDecimal": {parameters: "a|i", run: func(args []value.Value) (value.Value, error) {
		return value.ConnectDecimal(args[0], value.List(args).Index(1))
	}},

	"min":    summary(func(all []value.Value) (value.Value, error) { return slices.MinFunc(all, value.Compare), nil }),
	"max":    summary(func(all []value.Value) (value.Value, error) { return slices.MaxFunc(all, value.Compare), nil }),
	"mean":   summary(mean),
	"median": summary(median),
}

func rounding(mode value.Rounding) function {
	return function{parameters: "n|i", run: func(args []value.Value) (value.Value, error) {
		places := 0
		if len(args) > 1 {
			places = integer(args[1])
		}
		return value.Round(args[0], places, mode)
	}}
}

func abs(args []value.Value) (value.Value, error) {
	if zero := value.Int(0); value.Compare(args[0], zero) < 0 {
		return value.Sub(zero, args[0])
	}
	return args[0], nil
}

// float returns null for a result that is undefined, and an error for one that is
// too large.
func float(result float64, of value.Value) (value.Value, error) {
	if math.IsInf(result, 0) {
		return null, fmt.Errorf("the result for %s is out of range for a float", of.Describe())
	}
	return value.Float(result), nil
}

func floating(f func(float64) float64) function {
	return function{parameters: "n", run: func(args []value.Value) (value.Value, error) {
		return float(f(args[0].Float64()), args[0])
	}}
}

func logarithm(f func(float64) float64) function {
	return floating(func(x float64) float64 {
		if x == 0 {
			return math.NaN()
		}
		return f(x)
	})
}

// log10 is exact for powers of ten, where math.Log10 gives 2.9999999999999996 for
// 1000, so that its floor is an order of magnitude.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

// power is exact for a whole exponent from 0, unless a fraction would get more
// digits than anyone reads.
func power(base, exponent value.Value) (value.Value, error) {
	if n, ok := exponent.Int64(); ok && n >= 0 && !base.IsFloat() {
		const readable = 40
		_, whole := base.Int64()
		v, err := exactPower(base, n)
		if whole || err == nil && len(v.String()) <= readable {
			return v, err
		}
	}
	if base.Float64() == 0 && exponent.Float64() < 0 {
		return null, nil // a division by zero
	}
	return float(math.Pow(base.Float64(), exponent.Float64()), base)
}

func exactPower(base value.Value, n int64) (value.Value, error) {
	if n == 0 {
		return value.Int(1), nil
	}
	v, err := exactPower(base, n/2)
	if err == nil {
		v, err = value.Mul(v, v)
	}
	if err == nil && n%2 == 1 {
		return value.Mul(v, base)
	}
	return v, err
}

// summary makes a function of one list, whose nulls it skips, or of several
// arguments. f gets at least one value.
func summary(f func(all []value.Value) (value.Value, error)) function {
	return function{parameters: "a*", run: func(args []value.Value) (value.Value, error) {
		if len(args) > 1 {
			return f(args)
		}
		list, err := convert('l', args[0])
		all := slices.DeleteFunc(items(list), value.Value.IsNull)
		if len(all) == 0 {
			return null, err
		}
		return f(all)
	}}
}

// total adds the values that are not null.
func total(all []value.Value) (value.Value, error) {
	var sum value.Sum
	for _, v := range all {
		if v.IsNull() {
			continue
		}
		n, err := v.NeedNumber()
		if err != nil {
			return null, err
		}
		sum.Add(n)
	}
	return sum.Value(), nil
}

func mean(all []value.Value) (value.Value, error) {
	sum, err := total(all)
	if err != nil {
		return null, err
	}
	return value.Div(sum, value.Int(int64(len(all))))
}

func median(all []value.Value) (_ value.Value, err error) {
	for i, v := range all {
		if all[i], err = v.NeedNumber(); err != nil {
			return null, err
		}
	}
	slices.SortFunc(all, value.Compare)
	middle := len(all) / 2
	if len(all)%2 == 1 {
		return all[middle], nil
	}
	return mean(all[middle-1 : middle+1])
}
