package format

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func newDecoder(t testing.TB, name string) *Decoder {
	t.Helper()
	d, err := NewDecoder(Spec{Name: name}, nil, value.NewProjection(map[string]int{"x": 0}))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// expect compares a result with want, which is "error: " and a part of the
// message if the call must fail.
func expect(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	part, fails := strings.CutPrefix(want, "error: ")
	if fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
		t.Errorf("%q: got %q, %v; want %q", input, got, err, want)
	}
}

func wrap(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

func structOf(fields ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func logical(name string) string { return `{"type":"int64","field":"x","name":"` + name + `"}` }

const cents = `{"type":"bytes","field":"x","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`

var decodeCases = []struct{ format, data, want string }{
	{"", `{"x":1}`, `{"x":1}`},
	{"json", "\uFEFF{\"x\":1}\r\n", `{"x":1}`},
	{"json", `null`, `null`},
	{"json", ``, "error: empty"},
	{"json", `hello`, "error: format: text"},
	{"json", "\x00\x00\x00\x00\x00\x00\x00\x07", "error: format: long"},
	{"json", "\x00\x00\x00\x00\x01\x02a", "error: format: avro"},
	{"json", "\x00\x00\x00\x00\x01\x00\x08\x01\x10", "error: format: protobuf"},
	{"json", "\x00\x00\x00\x00\x01" + `{"x":1}`, `{"x":1}`},
	{"json", "\x00\x00\x00\x00\x01" + `0`, "error: format: avro"},
	{"json", "\x00\x00\x00\x00\x01" + `42`, "error: format: json_schema"},
	{"json_schema", "\x00\x00\x00\x00\x01" + `42`, `42`},
	{"text", "\x00\x00\x00\x00\x01\x02a", "error: format: avro"},
	{"long", "\x00\x00\x00\x00\x01\x02", "error: format: avro"},
	{"text", "\uFEFFgrüß", `"grüß"`},
	{"text", ``, `""`},
	{"text", "gr\xfc\xdfe", "error: not UTF-8"},
	{"int", "\xff\xff\xff\xfe", `-2`},
	{"int", "42", "error: 4 bytes"},
	{"long", "\x7f\xff\xff\xff\xff\xff\xff\xff", `9223372036854775807`},
	{"double", "\x3f\xb9\x99\x99\x99\x99\x99\x9a", `0.1`},
	{"double", "\x7f\xf8\x00\x00\x00\x00\x00\x00", "error: NaN"},

	{"json", wrap(structOf(), `{"x":1}`), `{"x":1}`},
	{"json", wrap(structOf(cents), `null`), `null`},
	{"json", wrap(`null`, `{"x":1}`), `{"x":1}`},
	{"json", ` { "payload": {"x":"BNI="}, "schema": ` + structOf(cents) + ` }`, `{"x":12.34}`},
	{"json", wrap(`"public"`, `1`), wrap(`"public"`, `1`)},
	{"json", wrap(`{"type":"order"}`, `1`), wrap(`{"type":"order"}`, `1`)},
	{"json", wrap(`null`, `1,"x":2`), wrap(`null`, `1,"x":2`)},
	{"json", `{"payload":{"x":1}}`, `{"payload":{"x":1}}`},
	{"json", wrap(`null`, `{"x":`), "error: "},

	{"json", wrap(cents, `"+y4="`), `-12.34`},
	{"json", wrap(cents, `"AA=="`), `0`},
	{"json", wrap(cents, `"AQAAAAAAAAAA"`), `184467440737095516.16`},
	{"json", wrap(cents, `12.34`), `12.34`},
	{"json", wrap(structOf(cents), `{"x":"12.34"}`), `error: field "x": the decimal "12.34"`},
	{"json", wrap(structOf(cents), `{"a":1,"x":null}`), `{"a":1,"x":null}`},
	{"json", wrap(logical("org.apache.kafka.connect.data.Decimal"), `"BNI="`), "error: scale"},
	{"json", wrap(logical("io.debezium.data.VariableScaleDecimal"), `{"scale":3,"value":"BNI="}`), `1.234`},
	{"json", wrap(logical("io.debezium.data.VariableScaleDecimal"), `{"scale":-2,"value":"BNI="}`), `123400`},
	{"json", wrap(logical("io.debezium.data.VariableScaleDecimal"), `{"scale":-2000000000,"value":"BNI="}`), "error: too many digits"},
	{"json", wrap(logical("org.apache.kafka.connect.data.Date"), `19782`), `"2024-02-29"`},
	{"json", wrap(logical("io.debezium.time.Date"), `-1`), `"1969-12-31"`},
	{"json", wrap(logical("io.debezium.time.Date"), `"monday"`), "error: not a whole number"},
	{"json", wrap(logical("org.apache.kafka.connect.data.Time"), `45296007`), `"12:34:56.007"`},
	{"json", wrap(logical("io.debezium.time.MicroTime"), `-90000000001`), `"-25:00:00.000001"`},
	{"json", wrap(logical("io.debezium.time.NanoTime"), `1`), `"00:00:00.000000001"`},
	{"json", wrap(logical("org.apache.kafka.connect.data.Timestamp"), `-1`), `"1969-12-31T23:59:59.999Z"`},
	{"json", wrap(logical("io.debezium.time.MicroTimestamp"), `1529507596945104`), `"2018-06-20T15:13:16.945104Z"`},
	{"json", wrap(logical("io.debezium.time.MicroTimestamp"), `9223372036825200000`), `"infinity"`},
	{"json", wrap(logical("io.debezium.time.NanoTimestamp"), `1000000000`), `"1970-01-01T00:00:01.000000000Z"`},
	{"json", wrap(structOf(`{"type":"array","field":"x","items":`+structOf(cents)+`}`), `{"x":[{"x":"BNI="},null]}`), `{"x":[{"x":12.34},null]}`},
	{"json", wrap(`{"type":"map","keys":{"type":"string"},"values":`+cents+`}`, `{"a":"BNI="}`), `{"a":12.34}`},
	{"json", wrap(`{"type":"map","keys":`+logical("io.debezium.time.Date")+`,"values":`+cents+`}`, `[[0,"BNI="]]`), `[["1970-01-01",12.34]]`},
}

// Each case is read twice, as a schema's second record takes a faster path, and
// by one decoder, from a buffer that is then overwritten.
func TestDecode(t *testing.T) {
	decoders := map[string]*Decoder{}
	for _, c := range decodeCases {
		if decoders[c.format] == nil {
			decoders[c.format] = newDecoder(t, c.format)
		}
		for range 2 {
			data, slots := []byte(c.data), []value.Value{value.Text("stale")}
			v, err := decoders[c.format].Decode(data, slots)
			expect(t, c.data, v.String(), err, c.want)
			if err == nil && slots[0].String() != v.Field("x").String() {
				t.Errorf("%q: the slot holds %v", c.data, slots[0])
			}
			clear(data)
		}
	}
}

func TestNilIsNull(t *testing.T) {
	names, _ := Names()
	for _, name := range names {
		env := &Env{Rehearsal: true}
		d, _ := NewDecoder(Spec{Name: name}, env, value.NewProjection(map[string]int{"x": 0}))
		slots := []value.Value{value.Int(1)}
		if v, err := d.Decode(nil, slots); err != nil || !v.IsNull() || !slots[0].IsNull() {
			t.Errorf("%s: got %v, %v and the slot %v", name, v, err, slots[0])
		}
		keys, _ := NewKeyDecoder(Spec{Name: name}, env)
		if v, err := keys.Decode(nil); err != nil || !v.IsNull() {
			t.Errorf("%s key: got %v, %v", name, v, err)
		}
	}
}

func TestUnknownFormat(t *testing.T) {
	_, err := NewDecoder(Spec{Name: "xml"}, nil, nil)
	expect(t, "xml", "", err, "error: use one of json")
}

func TestKeys(t *testing.T) {
	text, json, sniff := Spec{}, Spec{Name: "json"}, Spec{Name: "text", SniffJSON: true}
	ab := structOf(`{"type":"int32","field":"a"}`, `{"type":"string","field":"b"}`)
	for _, c := range []struct {
		spec       Spec
		data, want string
	}{
		{text, `{"id":1}`, `{"id":1}`},
		{text, ``, ``},
		{text, "\x00\x00\x00\x00\x00\x00\x00\x2a", "error: key_format: long"},
		{Spec{Name: "long"}, "\x00\x00\x00\x00\x00\x00\x00\x2a", `42`},
		{Spec{Name: "double"}, "\x40\x45\x00\x00\x00\x00\x00\x00", `42`},
		{json, `"a"`, `a`},
		{json, `42.0`, `42`},
		{json, `{"id":42}`, `42`},
		{json, `{"b":"x","a":1}`, `["x","1"]`},
		{json, `["x",1]`, `["x","1"]`},
		{json, `{"a":1,"b":null}`, `<null>`},
		{json, wrap(ab, `{"b":"x","a":1}`), `["1","x"]`},
		{json, wrap(ab, `{"b":"x","a":1,"c":2}`), `error: no field "c"`},
		{json, wrap(ab, `null`), `<null>`},
		{json, wrap(structOf(cents), `{"x":"BNI="}`), `12.34`},
		{sniff, `{"id":42}`, `42`},
		{sniff, wrap(ab, `{"a":1,"b":"x"}`), `["1","x"]`},
		{sniff, `{A1-B2}`, `{A1-B2}`},
		{sniff, `42.0`, `42.0`},
	} {
		d, err := NewKeyDecoder(c.spec, nil)
		if err != nil {
			t.Fatal(err)
		}
		v, err := d.Decode([]byte(c.data))
		got := v.Text()
		if v.IsNull() {
			got = "<null>"
		}
		expect(t, c.data, got, err, c.want)
	}
}

func TestEncode(t *testing.T) {
	for _, c := range []struct{ format, json, want string }{
		{"json", `{"a": [1, "b"]}`, `{"a":[1,"b"]}`},
		{"json", `null`, ``},
		{"text", `"a\"b"`, `a"b`},
		{"text", `""`, ``},
		{"text", `{"line":"a"}`, `a`},
		{"text", `{"a":1,"b":2}`, `{"a":1,"b":2}`},
		{"int", `-2`, "\xff\xff\xff\xfe"},
		{"int", `2147483648`, "error: 32 bits"},
		{"long", `{"n":"42"}`, "\x00\x00\x00\x00\x00\x00\x00\x2a"},
		{"long", `1.5`, "error: whole number"},
		{"long", `9223372036854775808`, "error: 64 bits"},
		{"long", `{"n":null}`, "error: is null"},
		{"long", `{"a":1,"b":2}`, "error: select one field"},
		{"double", `9007199254740993`, "error: would become 9007199254740992"},
		{"double", `0.1`, "\x3f\xb9\x99\x99\x99\x99\x99\x9a"},
	} {
		e, err := NewEncoder(Spec{Name: c.format}, nil, "out")
		if err != nil {
			t.Fatal(err)
		}
		got, err := e.Append(nil, value.Trusted(c.json))
		expect(t, c.json, string(got), err, c.want)
		if err == nil && (got == nil) != (c.json == "null") {
			t.Errorf("%s as %s: only null may give nil", c.json, c.format)
		}
	}
}

func TestOrdinaryRecordsAllocateNothing(t *testing.T) {
	d, slots := newDecoder(t, "json"), make([]value.Value, 1)
	keys, _ := NewKeyDecoder(Spec{}, nil)
	for _, text := range []string{`{"a":"b","x":1}`, wrap(structOf(), `{"a":"b","x":1}`)} {
		data := []byte(text)
		if n := testing.AllocsPerRun(10, func() { _, _ = d.Decode(data, slots); _, _ = keys.Decode(data) }); n != 0 {
			t.Errorf("%s: %v allocations", text, n)
		}
	}
}

// A decoder that has seen a schema must agree with one that has not.
func FuzzJSON(f *testing.F) {
	for _, c := range decodeCases {
		f.Add(c.data, c.data)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		used, slots := newDecoder(t, "json"), make([]value.Value, 1)
		_, _ = used.Decode([]byte(first), slots)
		got, gotErr := used.Decode([]byte(second), slots)
		want, wantErr := newDecoder(t, "json").Decode([]byte(second), slots)
		if (gotErr == nil) != (wantErr == nil) || got.String() != want.String() {
			t.Errorf("got %v, %v; want %v, %v", got, gotErr, want, wantErr)
		}
		keys, _ := NewKeyDecoder(Spec{SniffJSON: true}, nil)
		if key, _ := keys.Decode([]byte(second)); !key.IsNull() && key.Kind() != value.KindText {
			t.Errorf("the key %v is not text", key)
		}
	})
}
