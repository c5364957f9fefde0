package inputfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func readAll(text string, limit int64) (records []Record, err error) {
	r, err := NewReader(strings.NewReader(text), Options{Limit: limit})
	for err == nil {
		var record Record
		if record, err = r.Next(); err == nil {
			records = append(records, record)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return records, err
}

func gzipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, text)
	z.Close()
	return b.String()
}

func utf16(text string, bom unicode.BOMPolicy) string {
	text, _ = unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	return text
}

const (
	cleanCSV = "city,n,ok\nKöln,1.5,true\nRom,,false\n"
	clean    = `{"city":"Köln","n":1.5,"ok":true} {"city":"Rom","n":null,"ok":false}`
)

// want is the records' values, or "error: " and a part of the message.
var cases = []struct{ file, want string }{
	{"", ""},
	{cleanCSV, clean},
	{"[{\"a\": NaN},\n{\"a\": \"NaN\"}]", `{"a": null} {"a": "NaN"}`},
	{"{\n  \"a\": -Infinity\n}\n{\"a\": NaN}\n", "{\n  \"a\": null\n} {\"a\": null}"},
	{gzipped(cleanCSV), clean},
	{utf16(cleanCSV, unicode.UseBOM), clean},
	{utf16(cleanCSV, unicode.IgnoreBOM), clean},
	{"\uFEFFcity,n,ok\r\nKöln,1.5,TRUE\r\n\r\n,,\r\nRom,,False", clean},
	{"city\tn\tok\rK\xf6ln\t1.5\ttrue\rRom\t\tfalse\r", clean},
	{"sep=;\ncity;n;ok\nKöln;1,5;true\nRom;;false\n", clean},
	{"Cities,,\n" + cleanCSV, clean},
	{"Cities\nMarch, 2026\n\n" + cleanCSV, clean},
	{"city , n , ok\n\"Köln\" , 1.5 , true\n Rom , , false\n", clean},
	{"city,n,ok,\nKöln,1.5,true,\ncity,n,ok,\nRom,,false\n", clean},
	{"a,b,c,d\n007,0E8,1e-05,5\" disk\n", `{"a":"007","b":"0E8","c":1e-05,"d":"5\" disk"}`},
	{"a,b\n\"x\n\"\"y\"\"\",\"1,234.5\"\n", `{"a":"x\n\"y\"","b":1234.5}`},
	{"a;b\n1.234;1,234\n2,5;0,5\n", `{"a":1234,"b":1.234} {"a":2.5,"b":0.5}`},
	{"a\n1,5\n2,5\n", `{"a":1.5} {"a":2.5}`},
	{"a;b\n1.234;x\n2,5;x\n10%;x\n", `{"a":1234,"b":"x"} {"a":2.5,"b":"x"} {"a":"10%","b":"x"}`},
	{"a;b\n1.100;2,5\n1.2b;3,5\n", `{"a":1.100,"b":2.5} {"a":"1.2b","b":3.5}`},
	{"a;b\n1.234;612 345\n1 234,5;1\u202f200\n\u22125;\u2212x\n", `{"a":1234,"b":"612 345"} {"a":1234.5,"b":1200} {"a":-5,"b":"−x"}`},
	{"a;b\n1'234.50;1,2\n0.5;1,2,3\n", `{"a":1234.50,"b":"1,2"} {"a":0.5,"b":"1,2,3"}`},
	{"\uFEFF\uFEFFa , b\nx,1\na,b\ny,2\n", `{"a":"x","b":1} {"a":"y","b":2}`},
	{"a,b\n1,2\nb,a\n3,4\n", "error: line 3: this is the header again"},
	{"k\t{\"a\":1}\nj\t{\"a\":2}\n", "error: line 1: this is neither"},
	{"a;b\nx;1,234\n", `error: line 2: "1,234" in column "b"`},
	{"a,b\n1,2\n3\n", "error: line 3: the row has 1 of"},
	{"a,b\n1,2\n3,4,5\n", "error: line 3: the row has 3 cells"},
	{"a,b,a\n1,2,3\n", "error: columns 1 and 3"},
	{"x,1.5\ny,2\n", "error: row of names"},
	{"a,b\n1,\"x\n2,y\n", "error: line 2: the quote"},
	{"a,b\n1,\xcc\xee\xf1\xea\xe2\xe0\n", "error: neither UTF-8"},
	{"a,b\n1,ö\n2,\xf6\n", "error: line 3: the file mixes"},
	{"PK\x03\x04", "error: save the sheet"},
	{gzipped(cleanCSV)[:40], "error: cut short"},

	{"{\"a\":1}\r\n\r\n\uFEFF{\"a\":2}", `{"a":1} {"a":2}`},
	{"{\"a\":\"\xf6\"}", `{"a":"ö"}`},
	{"{\"a\":\n{\"a\":1}\n{\"a\":[\n{\"a\":2}\n", `{"a": {"a":1} {"a":[ {"a":2}`},
	{"1,\"b\":2}\n{\"a\":1}\n{\"a\":1} x", `1,"b":2} {"a":1} {"a":1} x`},
	{"{\"a\":1}{\"a\":2},\n{\n \"a\":3\n}{\"a\":4}", "{\"a\":1} {\"a\":2} {\n \"a\":3\n} {\"a\":4}"},
	{"{\n \"a\":[\n  {\"b\":1}\n ],\n}", "error: line 5: the JSON record that starts on line 1"},
	{"[{\"a\":\"],\\\"\"},\n{\"a\":[2]},\n]\n[{}]", `{"a":"],\""} {"a":[2]} {}`},
	{"[{\"a\":1},\n{\"a\":}]", "error: line 2: the JSON array is broken"},
	{`[{"a":1},`, "error: cut short"},
	{"```json\n[{\"a\":1,\"b\":2}]\n```\n", "error: line 1: this is neither"},
	{"// exported\n{\n \"a\":1\n}\n", "error: line 1: this is neither"},
	{"[1,2]\n[3,4]", "error: line 2: there is more"},
}

func TestFiles(t *testing.T) {
	for _, c := range cases {
		records, err := readAll(c.file, 0)
		var values []string
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		got := strings.Join(values, " ")
		part, fails := strings.CutPrefix(c.want, "error: ")
		if fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != c.want {
			t.Errorf("%q: got %s, %v; want %s", c.file, got, err, c.want)
		}
	}
}

func TestGuessesAreReported(t *testing.T) {
	for file, want := range map[string]string{
		cleanCSV:                         "",
		"":                               "line 1: the file is empty",
		"a,bx,y":                         "line 1: taken as a CSV header, and no row follows",
		"Cities\n" + cleanCSV:            "line 2: taken as the header",
		"a,b\n1,\xf6\n":                  "line 2: the file is not UTF-8",
		"a,b\n,km\nx,1\ny,2\n":           "line 2: this row has text",
		"a,b\nx,1\nTotal,1\n":            "line 3: this looks like a row of totals",
		"a,b\nx,\"1,5\"\n":               `line 2: "1,5" in column "b" is read as text`,
		"a;b\nx;1.234\n":                 `line 2: "1.234" in column "b" is read with a decimal point`,
		"a;b\nx;1\nSumme:;1\n":           "line 3: this looks like a row of totals",
		"a\tb\nx\t1.234\ny\t1.234.567\n": `line 2: "1.234" in column "b" is read with a decimal point`,
		"a,b\n1.234,\"2,5\"\n":           `line 2: "1.234" in column "a" is read with a decimal point`,
		"a,b\nx,1.23457E+15\n":           `line 2: "1.23457E+15" in column "b" may be a long number`,
		"a,b\nx, 1\n":                    "",
		"a, b\nx, y\n":                   "",
		"a,b\nx,1\nx ,2\n":               `line 3: "x " in column "a" keeps the spaces`,
		"a,b,\nx,0,5\n":                  "line 2: there is a cell beyond",
		"Sales\nx,1\ny,2\n":              "line 1: taken as the header of a single column",
	} {
		r, err := NewReader(strings.NewReader(file), Options{})
		for err == nil {
			_, err = r.Next()
		}
		if !errors.Is(err, io.EOF) {
			t.Fatalf("%q: %v", file, err)
		}
		if got := strings.Join(r.Warnings(), "\n"); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestDump(t *testing.T) {
	got, err := readAll(`{"topic":"t","par
{"topic":"t","partition":3,"offset":0,"ts":17,"headers":["a","1","b",null],"key":"\u0000`+"\xff"+`","payload":"{\"v\":1}"}
{"topic":"t","partition":0,"offset":1,"key":"","payload":null}`, 0)
	want := []Record{
		{Value: []byte(`{"topic":"t","par`), Line: 1},
		{Key: []byte{0, 0xff}, Value: []byte(`{"v":1}`), Partition: 3, Time: 17, HasTime: true, Headers: []Header{{"a", []byte("1")}, {"b", nil}}, Line: 2},
		{Key: []byte{}, Line: 3},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestLimits(t *testing.T) {
	if _, err := readAll(gzipped(strings.Repeat("{}\n", 1<<16)), 1<<16); !errors.Is(err, ErrFileTooLarge) {
		t.Errorf("gzip: got %v", err)
	}
	if _, err := readAll(`{"a":"`+strings.Repeat("x", MaxRecordBytes)+`"}`, 0); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a long line: got %v", err)
	}
	element := `{"a":"` + strings.Repeat("x", 1<<20) + `"},`
	if records, err := readAll("["+strings.Repeat(element, 17)+"{}]", 0); len(records) != 18 || err != nil {
		t.Errorf("an array on one long line: got %d records, %v", len(records), err)
	}
}

// Whatever the file, records are not empty and come in the order of their lines.
func FuzzReader(f *testing.F) {
	for _, c := range cases {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		records, _ := readAll(file, 1<<20)
		last := 1
		for _, r := range records {
			if r.Line < last || len(r.Value) == 0 && !strings.Contains(file, "payload") {
				t.Fatalf("after line %d comes %+v", last, r)
			}
			last = r.Line
		}
	})
}

func TestAFileForATopicOfCSVRowsNeedsNoHeader(t *testing.T) {
	for file, want := range map[string]string{"007,\"x\ny\"\n\n1,2\n": "007,\"x\ny\"", "b;a\n1;2\n": `{"b":1,"a":2}`} {
		r, err := NewReader(strings.NewReader(file), Options{Columns: []string{"a", "b"}})
		if err != nil {
			t.Fatal(err)
		}
		if record, err := r.Next(); err != nil || string(record.Value) != want {
			t.Errorf("%q: got %q, %v", file, record.Value, err)
		}
	}
}

func TestReuseChangesNoRecord(t *testing.T) {
	t.Parallel()
	parts := []string{
		`{"a":"a longer line"}`, `{"f":{"g":4}}`, `{"b":1} {"c":2}`, "{\n  \"d\": 3\n}", `{"e"`, "", "\r", `{"crlf":1}` + "\r", ` {"indented":1} `,
		`{"n":NaN}`, `{broken}`, bom + `{"joint":1}`, `{"long":"` + strings.Repeat("x", bufferBytes/10) + `"}`,
	}
	foreign := []string{`{"city":"Köln"}`, "{\"city\":\"K\xf6ln\"}"} // a file with both is refused
	read := func(file string, o Options) (all []any) {
		r, err := NewReader(strings.NewReader(file), o)
		for err == nil {
			var record Record
			record, err = r.Next()
			all = append(all, string(record.Value), record.Line, len(r.Warnings()))
		}
		return append(all, err.Error())
	}
	for seed := range uint64(60) {
		rng, lines := rand.New(rand.NewPCG(seed, 0)), []string{parts[0]}
		for i := range 300 {
			lines = append(lines, parts[rng.IntN(len(parts))])
			if rng.IntN(20) == 0 {
				lines = append(lines, foreign[(int(seed)+i/250)%2])
			}
		}
		var o Options
		if seed%3 == 0 {
			if err := o.Encoding.UnmarshalText([]byte([]string{"utf-8", "latin1"}[seed/3%2])); err != nil {
				t.Fatal(err)
			}
		}
		file := strings.Join(lines, "\n")
		want := read(file, o)
		o.Reuse = true
		if diff := cmp.Diff(want, read(file, o)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}
