package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// sample is one figure from several runs. It is empty if it wasn't measured.
type sample []float64

func of[T any](runs []T, figure func(T) float64) (s sample) {
	for _, run := range runs {
		s = append(s, figure(run))
	}
	return s
}

func repeat[T any](n int, run func() (T, error)) ([]T, error) {
	runs := make([]T, n)
	for i := range runs {
		var err error
		if runs[i], err = run(); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

func timed(f func() error) (seconds float64, err error) {
	began := time.Now()
	err = f()
	return time.Since(began).Seconds(), err
}

// quantile interpolates between the two nearest values.
func (s sample) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	whole, part := math.Modf(q * float64(len(s)-1))
	below := int(whole)
	return sorted[below] + part*(sorted[min(below+1, len(s)-1)]-sorted[below])
}

func (s sample) median() float64 { return s.quantile(0.5) }

// String gives the median, and the least and greatest values.
func (s sample) String() string {
	if len(s) < 2 {
		return figure(s.median())
	}
	return fmt.Sprintf("%s (%s–%s)", figure(s.median()), figure(slices.Min(s)), figure(slices.Max(s)))
}

// rounded keeps three significant digits, which is more than a run repeats.
func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return x
}

func figure(x float64) string {
	if math.IsNaN(x) {
		return "–"
	}
	return humanize.Commaf(rounded(x))
}
