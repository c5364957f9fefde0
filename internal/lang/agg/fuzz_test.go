package agg

import "testing"

// An aggregate that is accepted can be compiled, and has a result with no records.
func FuzzParse(f *testing.F) {
	for _, source := range []string{"count()", "count(distinct x)", "percentile(x, 99.9)", "top(a.b, 3)", "max_by([a, b], sum(c, .d))"} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		spec, err := Parse("n", source)
		if err != nil {
			return
		}
		set := NewSet([]*Spec{spec}, func(string) int { return 0 })
		if fields := set.AppendFields(nil, set.New()); len(fields) <= len(`"n":`) {
			t.Fatalf("got %s", fields)
		}
	})
}
