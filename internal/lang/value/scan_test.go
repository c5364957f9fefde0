package value

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
	"unsafe"
)

const edit = `{"time":"2015-09-12T00:46:58.771Z","channel":"#en.wikipedia","page":"Talk:Oswald Tilghman","user":"GELongstreet","isRobot":false,"namespace":"Talk","added":36,"deleted":0,"price":12.75,"country":null}`

var documents = []string{
	edit, `{}`, `{"a":1}`, `{"a": 12.50, "b": 1735689600000, "a_name_of_16_bytes": 0.1}`, ` [ 1 , {"a" : [ ] } ] `, `"a b"`, `-0.0e+1`, `null`, `{"a":1,"b":"x y","a":{"a":2,"a":3}}`,
	`{"\u0061":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00","":true,"é":"日本語の長いテキスト"}`,
	"{\n\t\"a_name_of_16_byt\" : 1e999999999,\r\n\"b\":123456789012345678901234567890.5 }",
}

var surrogate = regexp.MustCompile(`(?i)\\ud[89a-f]`)

func mustParse(t testing.TB, s string) Value {
	t.Helper()
	v, err := Parse(s)
	if err != nil {
		t.Fatalf("Parse(%q): %v", s, err)
	}
	return v
}

// matches reports whether v is what encoding/json decoded.
func matches(v Value, want any) bool {
	switch want := want.(type) {
	case json.Number:
		return v.Kind() == KindNumber && Equal(v, Trusted(string(want)))
	case []any:
		for i, item := range want {
			if !matches(v.Index(i), item) {
				return false
			}
		}
		return v.Kind() == KindList && v.Len() == len(want)
	case map[string]any:
		for name, field := range v.Fields() {
			if !matches(field, want[name]) || field.String() != v.Field(name).String() {
				return false
			}
		}
		return v.Kind() == KindObject && v.Len() == len(want)
	case string:
		return v.Kind() == KindText && v.Text() == want
	case bool:
		return v.Kind() == KindBool && v.Bool() == want
	}
	return v.IsNull()
}

func oracle(s string) (v any) {
	d := json.NewDecoder(strings.NewReader(s))
	d.UseNumber()
	_ = d.Decode(&v) // the caller has validated s
	return v
}

var names = map[string]int{"a": 0, "b": 1, "": 2, "channel": 3, "é": 4, "a_name_of_16_byt": 5}

// checkScan scans s with a projection that has whatever habits earlier records gave it.
func checkScan(t *testing.T, p *Projection, s string) {
	slots := []Value{Int(1), Int(1), Int(1), Int(1), Int(1), Int(1)}
	v, err := p.Scan(s, slots)
	if _, parseErr := Parse(s); fmt.Sprint(err) != fmt.Sprint(parseErr) {
		t.Fatalf("%q: Scan says %v, Parse says %v", s, err, parseErr)
	}
	Trusted(s).With("a", Trusted(s)).Clone().AppendKey(nil) // must not panic

	if back := mustParse(t, Text(s).String()); back.Text() != s {
		t.Fatalf("the text %q came back as %q", s, back.Text())
	}
	// encoding/json nests deeper, and merges lone surrogates.
	alike := strings.Count(s, "[")+strings.Count(s, "{") <= MaxDepth && !surrogate.MatchString(strings.NewReplacer(`\\`, "_", `\ud83d\ude00`, "_").Replace(s))
	if valid := json.Valid([]byte(s)) && utf8.ValidString(s); valid != (err == nil) && (alike || !valid) {
		t.Fatalf("%q: valid is %v, but the error is %v", s, valid, err)
	}
	if err != nil {
		return
	}
	for name, slot := range names {
		if got, want := slots[slot].String(), v.Field(name).String(); got != want {
			t.Fatalf("%q: slot %q is %s, want %s", s, name, got, want)
		}
	}
	out := v.String()
	if !json.Valid([]byte(out)) || !utf8.ValidString(out) || strings.ContainsAny(out, "\n\r\t") {
		t.Fatalf("%q is written as %q", s, out)
	}
	if alike && (!matches(v, oracle(s)) || v.Kind() > KindNumber && !reflect.DeepEqual(oracle(out), oracle(s))) {
		t.Fatalf("%q is read as %s", s, out)
	}
}

func TestScanAgreesWithEncodingJSON(t *testing.T) {
	pieces := []string{"", `"`, `\`, "{", "}", "[", "]", ",", ":", " ", "\n", "\x00", "\x1f", "\x7f", "\xff", "\xc3", "\xed\xa0\xbd", "\xed\xb0\x80", "é", "0", "-", ".", "e", "!", "#", `\u00`, `\ud83d`, `\udcc3`, `"a":1,`}
	r := rand.New(rand.NewPCG(1, 2))
	p := NewProjection(names)
	for round := range 30_000 {
		s := documents[round/10%len(documents)]
		for range r.IntN(3) {
			i := r.IntN(len(s) + 1)
			s = s[:i] + pieces[r.IntN(len(pieces))] + s[min(i+r.IntN(2), len(s)):]
		}
		if r.IntN(10) == 0 {
			s = s[:r.IntN(len(s)+1)]
		}
		checkScan(t, p, s)
	}
}

func FuzzScan(f *testing.F) {
	for _, s := range documents {
		f.Add(s, s)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		p := NewProjection(names)
		checkScan(t, p, first)
		checkScan(t, p, second)
	})
}

func TestScanReadsNumbersOfEveryLength(t *testing.T) {
	p, r := NewProjection(names), rand.New(rand.NewPCG(3, 4))
	digits := func(n int) (s string) {
		for range n {
			s += string("0099123456"[r.IntN(10)])
		}
		return s
	}
	for range 20_000 {
		number := digits(r.IntN(22)) + []string{"", "." + digits(r.IntN(12))}[r.IntN(2)] + []string{"", "", "", "e2", "E", "x"}[r.IntN(6)]
		checkScan(t, p, `{"a":`+number+[]string{"}", `,"b":1}`, ""}[r.IntN(3)])
	}
}

func TestScanReadsMoreFieldsThanItRemembers(t *testing.T) {
	p := NewProjection(names)
	many := `{"x":0` + strings.Repeat(`,"x":0`, 2*maxLeads)
	for _, s := range []string{many + `,"a":1}`, many + `{"x":0}`, `{"` + strings.Repeat("b", 2*maxLeadSize) + `":1,"b":2}`, many + `,"b":2}`} {
		checkScan(t, p, s)
	}
}

func TestScanErrors(t *testing.T) {
	nested := func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }
	mustParse(t, nested(MaxDepth))
	for s, want := range map[string]string{
		" ":                   "it is empty",
		`{"a":1`:              "breaks off after 6 bytes",
		`{"a":1}x`:            "unexpected 'x' at byte 8",
		"{\"a\":\"caf\xe9\"}": "byte 10 (0xe9) is not UTF-8",
		`"\udcc3\udca9"`:      "bad escape",
		nested(MaxDepth + 1):  "nested more than 512",
	} {
		if _, err := NewProjection(nil).Scan(s, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", s, err, want)
		}
	}
}

func TestLoneSurrogatesStayThemselves(t *testing.T) {
	for _, s := range []string{`"\ud83d"`, `"\ud83e"`, `"x\ude00y"`, `"\udcff"`} {
		if got := mustParse(t, s).String(); got != s {
			t.Errorf("%s is written as %s", s, got)
		}
	}
}

func TestWithAndKeys(t *testing.T) {
	v := mustParse(t, `{"b": 1, "a": [1.50, "x y"], "b": 2}`)
	for got, want := range map[string]string{
		v.With("b", Int(3)).String():                                               `{"b":3,"a":[1.50,"x y"]}`,
		v.With("c", Value{}).String():                                              `{"b":2,"a":[1.50,"x y"],"c":null}`,
		string(v.AppendKey(nil)):                                                   `{"a":[1.5,"x y"],"b":2}`,
		string(AppendKey(nil, []Value{Float(42)})):                                 `42`,
		string(AppendKey(nil, []Value{Text(`a"`), Trusted("4.20e1"), Bool(true)})): `["a\"","42","true"]`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCloneDetaches(t *testing.T) {
	const s = `{"text":"x","long":123456789012345678901234567890,"huge":1e9999,"list":[1],"object":{"a":1}}`
	buffer := []byte(s)
	v := List([]Value{Trusted(unsafe.String(&buffer[0], len(buffer))).With("text", Text("x"))}).Clone()
	clear(buffer)
	if got := v.String(); got != "["+s+"]" {
		t.Errorf("got %s", got)
	}
}

func editProjection() (*Projection, []Value) {
	return NewProjection(map[string]int{"time": 0, "channel": 1, "added": 2, "price": 3}), make([]Value, 4)
}

func TestScanAndSumDoNotAllocate(t *testing.T) {
	p, slots := editProjection()
	var sum Sum
	allocations := testing.AllocsPerRun(99, func() {
		_, _ = p.Scan(edit, slots)
		sum.Add(slots[2])
		sum.Add(slots[3])
	})
	if got := sum.Value().String(); allocations != 0 || got != "4875" {
		t.Errorf("%v allocations, and a sum of %s", allocations, got)
	}
}

func BenchmarkScan(b *testing.B) {
	b.Run("projection", func(b *testing.B) {
		p, slots := editProjection()
		for b.Loop() {
			if _, err := p.Scan(edit, slots); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		var fields struct {
			Time, Channel string
			Added, Price  float64
		}
		data := []byte(edit)
		for b.Loop() {
			if err := json.Unmarshal(data, &fields); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestWrappedInputStaysReadable(t *testing.T) {
	const depth = MaxDepth + 10
	v := Trusted(`{"deep":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"added":1}`)
	p, slots := editProjection()
	p.Fill(v, slots)
	if !Equal(slots[2], Int(1)) || !Equal(v.Field("added"), Int(1)) {
		t.Errorf("Fill gives %s and Field %s, want 1", slots[2], v.Field("added"))
	}
}
