package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

const sample = `{"n":7,"price":0.1,"amount":"12.50","tax":"1","name":"Zoë Ann","yes":true,"date":"2026-03-29T01:30:00Z",
"window_start":"2026-03-29T01:00:00.000Z","seconds":1774747800,"count":3,"type":"t","Total Price":5,"huge":1e999999999,"user":{"id":42},"tags":["a","b",null],
"items":[{"sku":"x","qty":2},{"sku":"y","qty":5}]}`

func prepare(e *Expr) (*Record, func(string) int) {
	r := &Record{Key: value.Text("k"), Time: 5000, From: "clicks", Headers: value.Trusted(`{"trace-id":"t1"}`), Value: value.Trusted(sample)}
	slots := map[string]int{}
	for i, name := range e.Uses().Fields {
		slots[name] = i
		r.Fields = append(r.Fields, r.Value.Field(name))
	}
	return r, func(name string) int { return slots[name] }
}

// TestScript runs lines of `expression => result`, where the result is JSON, or
// part of the message after `refused:` (by Parse) or `fails:` (on the record).
func TestScript(t *testing.T) {
	for _, line := range script(t) {
		source, want, _ := strings.Cut(line, " => ")
		var got string
		if e, err := Parse(source); err != nil {
			got = "refused: " + err.Error()
		} else {
			r, slot := prepare(e)
			v, err := e.Compile(slot)(r)
			got = v.String()
			if err != nil {
				got = "fails: " + err.Error()
			}
		}
		stage, part, _ := strings.Cut(want, ": ")
		if got != want && (!strings.HasPrefix(got, stage+": ") || !strings.Contains(got, part)) {
			t.Errorf("%s\n got %.300s\nwant %s", source, got, want)
		}
	}
}

func script(t testing.TB) []string {
	text, err := os.ReadFile("testdata/expressions.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func mustParse(t testing.TB, source string) *Expr {
	t.Helper()
	e, err := Parse(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return e
}

func TestFastComparisonsAgreeWithGeneralOnes(t *testing.T) {
	for op := range comparisons {
		for _, field := range []string{"n", "price", "amount", "name", "yes", "huge", "tags", "missing"} {
			for _, constant := range []string{"7", "12.5", `"7"`, `"12.50"`, `"a"`, "null", "true"} {
				fast, general := mustParse(t, field+op+constant), mustParse(t, "("+field+" ?? null)"+op+constant)
				r, slot := prepare(fast)
				got, err := fast.Condition(slot)(r)
				if want, wantErr := general.Condition(slot)(r); got != want || (err == nil) != (wantErr == nil) {
					t.Errorf("%s: got %v, %v; want %v, %v", fast, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestInspection(t *testing.T) {
	e := mustParse(t, `let v = $value["a b"]; v + $value.c + c + len($key) + $time`)
	if got, want := e.Uses(), (Uses{Fields: []string{"a b", "c"}, Key: true, Time: true}); !reflect.DeepEqual(got, want) {
		t.Errorf("Uses: got %+v", got)
	}
	for source, want := range map[string]string{`a?.b["c"]`: "[a b c]", `$value["x y"]`: "[x y]", "a[0]": "[]", "$key": "[]"} {
		if got := fmt.Sprint(mustParse(t, source).Path()); got != want {
			t.Errorf("Path of %s: got %s", source, got)
		}
	}
	for _, source := range []string{`a.b>1.50&&!c||d=='x'`, `((a["b"] > 1.5) and not $value.c) or d == "x" // why`} {
		if got := mustParse(t, source).Canonical(); got != `or(and(>([](a,"b"),1.5),not(c)),==(d,"x"))` {
			t.Errorf("Canonical of %s: got %s", source, got)
		}
	}
}

func TestParseCall(t *testing.T) {
	for source, want := range map[string]string{
		"count()":                    "count []",
		" percentile( x , 95 )":      "percentile [x 95]",
		`max_by([a, b], sum(c, .d))`: "max_by [[a, b] sum(c, .d)]",
		"sum(a) / count()":           "7: an aggregate is one call",
		"x":                          "0: an aggregate is one call",
		"top(x":                      "5: the call has no closing",
		"top(,1)":                    "4: unexpected `,`",
		`top("é", lowr(x))`:          "10: unknown function lowr",
	} {
		name, args, err := ParseCall(source)
		got := fmt.Sprint(name, " ", args)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			got = fmt.Sprintf("%d: %v", syntax.Offset, err)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("a", MaxLength+1),
		strings.Repeat("a+", MaxTerms) + "a",
		strings.Repeat("(", 20_000) + "a" + strings.Repeat(")", 20_000),
		strings.Repeat("(0 < ", 60) + "a" + strings.Repeat(" < 1)", 60),
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), "limit") && !strings.Contains(err.Error(), "terms") {
			t.Errorf("%.20s: got %v", source, err)
		}
	}
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range functionNames() {
		if !strings.Contains(string(page), "`"+name+"(") && !strings.Contains(string(page), name+"`") {
			t.Errorf("%s is not documented", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, line := range script(f) {
		if source, want, _ := strings.Cut(line, " => "); !strings.Contains(want, "MiB") {
			f.Add(source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, _, _ = ParseCall(source) // must not panic
		e, err := Parse(source)
		if err != nil {
			if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Offset > len(source) {
				t.Fatalf("%q: %#v", source, err)
			}
			return
		}
		r, slot := prepare(e)
		if v, err := e.Compile(slot)(r); err == nil && !json.Valid(v.AppendJSON(nil)) {
			t.Fatalf("%q gives %s", source, v)
		}
	})
}

func BenchmarkFilter(b *testing.B) {
	e := mustParse(b, `n > 5 and type == "t"`)
	r, slot := prepare(e)
	f := e.Condition(slot)
	for b.Loop() {
		if ok, err := f(r); !ok {
			b.Fatal(err)
		}
	}
}
