package scaffold

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
)

const (
	maxFields = 500
	maxDepth  = 3
)

// field is what a sample shows of one field.
type field struct {
	// expr reads it, and words is its own name in lower case, as in "order_id".
	expr, words string
	depth       int
	// values has one for each row, and present counts those that aren't null.
	values   []value.Value
	present  int
	distinct map[string]bool
	// numbers counts numeric text too, and texts doesn't.
	numbers, texts, scalars int
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keywords   = strings.Fields("true false null nil not and or in let if else matches contains startsWith endsWith")
	humps      = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators = regexp.MustCompile(`[^a-z0-9]+`)
)

// snake returns ASCII words in lower case, joined by underscores.
func snake(name string) string {
	return strings.Trim(separators.ReplaceAllString(strings.ToLower(humps.ReplaceAllString(name, "${1}_$2")), "_"), "_")
}

// fieldsOf lists the fields of rows in the order of their first appearance. A row that has none is one itself.
func fieldsOf(rows []value.Value) (fields []*field) {
	byExpr := map[string]*field{}
	var visit func(row, depth int, expr, name string, v value.Value)
	visit = func(row, depth int, expr, name string, v value.Value) {
		if v.Kind() == value.KindObject && depth < maxDepth {
			for name, inner := range v.Fields() {
				visit(row, depth+1, member(expr, name), name, inner)
			}
			return
		}
		if v.IsNull() || byExpr[expr] == nil && len(fields) == maxFields {
			return
		}
		if byExpr[expr] == nil {
			byExpr[expr] = &field{expr: expr, words: snake(name), depth: depth, values: make([]value.Value, len(rows)), distinct: map[string]bool{}}
			fields = append(fields, byExpr[expr])
		}
		byExpr[expr].see(row, v)
	}
	for i, row := range rows {
		visit(i, 0, "$value", "value", row)
	}
	return fields
}

func member(of, name string) string {
	switch {
	case !identifier.MatchString(name) || slices.Contains(keywords, name):
		return of + "[" + strconv.Quote(name) + "]"
	case of == "$value":
		return name
	}
	return of + "." + name
}

func (f *field) see(row int, v value.Value) {
	f.values[row] = v
	f.present++
	if v.Kind() == value.KindList || v.Kind() == value.KindObject {
		return
	}
	f.scalars++
	f.distinct[string(v.AppendKey(nil))] = true
	if _, ok := v.Number(); ok {
		f.numbers++
	} else if v.Kind() == value.KindText {
		f.texts++
	}
}

// named reports whether the field's name has one of some words.
func (f *field) named(words string) bool {
	return slices.ContainsFunc(strings.Split(f.words, "_"), func(w string) bool { return slices.Contains(strings.Fields(words), w) })
}

// common reports whether nearly all rows have the field, with a single value.
func (f *field) common() bool { return f.scalars == f.present && 10*f.present >= 9*len(f.values) }

const (
	timeWords    = "time timestamp ts at date datetime when created occurred ms millis epoch"
	laterWords   = "birth birthday dob born expires expiry expiration due until end ended updated modified received ingested processed"
	idWords      = "id key uuid code number no num zip sku"
	measureWords = "amount price total revenue cost value quantity qty bytes size duration count units"
)

// best returns the first field with the highest score above 0, or nil.
func best(fields []*field, score func(*field) int) (found *field) {
	highest := 0
	for _, f := range fields {
		if s := score(f); s > highest {
			found, highest = f, s
		}
	}
	return found
}

func points(n int, holds bool) int {
	if holds {
		return n
	}
	return 0
}

// clock is a field read as a time.
type clock struct {
	*field
	format string
	// ambiguous says that it could be read with the day or with the month first.
	ambiguous bool
	// times has one for each row, which is 0 if it has none.
	times []int64
}

var earliest, latestTime = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// asClock returns nil unless nearly all values are times. Any number could be one, so numbers need a telling name.
func (f *field) asClock() *clock {
	if !f.common() || f.numbers > 0 && !f.named(timeWords) && f.words != "t" {
		return nil
	}
	read := func(format string) *clock {
		parser, err := eventtime.NewParser(format, nil)
		if err != nil {
			return nil
		}
		c, failures := &clock{field: f, format: format, times: make([]int64, len(f.values))}, 0
		for i, v := range f.values {
			if t, err := parser.Parse(v); err == nil && t >= earliest && t < latestTime {
				c.times[i] = t
			} else if !v.IsNull() {
				failures++
			}
			if 20*failures > f.present {
				return nil
			}
		}
		return c
	}
	if c := read("auto"); c != nil {
		return c
	}
	for _, separator := range []string{"/", ".", "-"} {
		for _, hours := range []string{" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""} {
			day, month := read(strings.Join([]string{"%d", "%m", "%Y"}, separator)+hours), read(strings.Join([]string{"%m", "%d", "%Y"}, separator)+hours)
			if day != nil {
				day.ambiguous = month != nil
				return day
			} else if month != nil {
				return month
			}
		}
	}
	return nil
}

// likelyTime returns the event time, or nil, and the fields that are no times at all.
func likelyTime(fields []*field) (*clock, []*field) {
	clocks := map[*field]*clock{}
	for _, f := range fields {
		clocks[f] = f.asClock()
	}
	found := best(fields, func(f *field) int {
		if clocks[f] == nil || f.named("birth birthday dob born expires expiry expiration due") {
			return 0
		}
		hasHours := slices.ContainsFunc(clocks[f].times, func(t int64) bool { return t%(24*time.Hour.Milliseconds()) != 0 })
		return 10 + points(4, hasHours) + points(2, f.named(timeWords)) + points(2, f.named("event")) - points(3, f.named(laterWords)) - f.depth
	})
	return clocks[found], slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return clocks[f] != nil })
}

// likelyKey returns a field whose values repeat, and best of all one that is the Kafka key too.
func likelyKey(fields []*field, keys [][]byte) *field {
	return best(fields, func(f *field) int {
		isMeasure := f.numbers > 0 && f.texts == 0 && !f.named(idWords) && !f.isKey(keys)
		if !f.common() || isMeasure {
			return 0
		}
		repeats := len(f.distinct) < f.present
		return 10 + points(16, repeats && len(f.distinct) > 1) + points(8, repeats && f.isKey(keys)) + points(4, 2*len(f.distinct) <= f.present) +
			points(2, f.texts+f.numbers > 0) + points(2, repeats && f.named(idWords)) - points(4, !repeats && f.named(idWords)) - f.depth
	})
}

// isKey reports whether the field always equals the Kafka key.
func (f *field) isKey(keys [][]byte) bool {
	for i, v := range f.values {
		if !v.IsNull() && string(v.AppendKey(nil)) != string(keys[i]) {
			return false
		}
	}
	return true
}

// likelyMeasure returns a field that is worth adding up.
func likelyMeasure(fields []*field, key *field) *field {
	return best(fields, func(f *field) int {
		if f == key || f.numbers < f.present || f.named(idWords+" "+timeWords+" version year lat lon lng latitude longitude port status") {
			return 0
		}
		return 10 + points(4, f.named(measureWords)) + points(2, f.named("amount price total revenue")) - f.depth
	})
}
