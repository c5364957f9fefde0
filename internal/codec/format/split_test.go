package format

import (
	"strings"
	"testing"
)

// splitAll returns a value's records with spaces between, and "!" for each that is malformed.
func splitAll(d *Decoder, data []byte) (string, error) {
	records, err := d.Split(data)
	var all []string
	for _, record := range records {
		if v, err := d.Decode(record, nil); err != nil {
			all = append(all, "!")
		} else {
			all = append(all, v.String())
		}
	}
	return strings.Join(all, " "), err
}

func TestValuesThatHoldSeveralRecords(t *testing.T) {
	lines, rows := Spec{Name: "json_lines"}, Spec{Name: "csv", Columns: []string{"a", "b"}}
	tabs := Spec{Name: "csv", Columns: []string{"a", "b"}, Delimiter: '\t'}
	for _, c := range []struct {
		spec       Spec
		data, want string
	}{
		{lines, "\uFEFF{\"a\":1}\r\n \r\n{\"a\n{\"a\":NaN}\n", `{"a":1} ! {"a":null}`},
		{lines, "", ""},
		{lines, strings.Repeat("1\n", MaxRecords+1), "error: more than 100000 records"},
		{Spec{}, `{"NaN":"NaN \" NaN","b":[-Infinity,Infinity]}`, `{"NaN":"NaN \" NaN","b":[null,null]}`},
		{Spec{}, `NaN`, "!"},
		{Spec{}, `{"a":NaNs}`, "!"},
		{Spec{}, wrap(structOf(), `{"x":NaN}`), `{"x":null}`},
		{rows, "0042,-1.50\r\n", `{"a":"0042","b":-1.5}`},
		{rows, "12E3,1.2e3\nTRUE,\n+49, x", `{"a":"12E3","b":1200} {"a":true,"b":null} {"a":"+49","b":" x"}`},
		{rows, "a,b\n\"x,\n\"\"y\"\"\",1\n1,2,3\n\"open,1\n5,6", `! {"a":"x,\n\"y\"","b":1} ! ! {"a":5,"b":6}`},
		{rows, "\xff,1", "!"},
		{tabs, "1,5\tx\n\t", `{"a":"1,5","b":"x"} {"a":null,"b":null}`},
	} {
		for _, compression := range append([]string{""}, Compressions...) {
			data := []byte(c.data)
			if compression != "" {
				data = compress(compression, data)
			}
			c.spec.Compression = compression
			d := must(NewDecoder(c.spec, nil, nil))
			for range 2 {
				got, err := splitAll(d, data)
				expect(t, compression+" "+c.data[:min(len(c.data), 80)], got, err, c.want)
			}
		}
	}
}

func TestCompressedValues(t *testing.T) {
	for _, compression := range Compressions {
		d := must(NewDecoder(Spec{Compression: compression}, nil, nil))
		whole := compress(compression, []byte(`{"a":1}`))
		for _, c := range []struct {
			data []byte
			want string
		}{
			{nil, "null"},
			{whole[:len(whole)-3], "error: cut short"},
			{[]byte(`{"a":"not compressed"}`), "error: not compressed"},
			{compress(compression, []byte(strings.Repeat(" ", MaxInflated-1)+"1")), "1"},
			{compress(compression, []byte(strings.Repeat(" ", MaxInflated)+"1")), "error: more than 16 MiB"},
			{whole, `{"a":1}`},
		} {
			got, err := splitAll(d, c.data)
			expect(t, compression, got, err, c.want)
		}
		expectDecoded(t, Spec{}, nil, whole, "error: set compression: "+compression)
	}
	expectDecoded(t, Spec{}, nil, []byte("{}\n{}"), "error: format: json_lines")
}

func TestKeyFields(t *testing.T) {
	d := must(NewKeyDecoder(Spec{Name: "json", Fields: []string{"b", "a"}}, nil))
	for data, want := range map[string]string{
		`{"a":1,"b":"x"}`: `["x","1"]`, `{"b":"x","shard":3,"a":1}`: `["x","1"]`, `{"a":null,"b":1}`: "",
		`{"a":1}`: `error: no field "b"`, `"x"`: `error: no field "b"`,
		wrap(structOf(`{"type":"int32","field":"a"}`, `{"type":"int32","field":"b"}`), `{"a":1,"b":2}`): `["2","1"]`,
	} {
		key, err := d.Decode([]byte(data))
		expect(t, data, key.Text(), err, want)
	}
}

func TestTwoOrdersOfAKeysFieldsAreNoticedAcrossPartitions(t *testing.T) {
	env := new(Env)
	warning := func(topic, key string) string {
		d := must(NewKeyDecoder(Spec{Name: "json"}.Of(topic), env.Offline()))
		must(d.Decode([]byte(key)))
		return d.Warning()
	}
	if got := warning("t", `{"a":1,"b":2}`) + warning("t", `{"a":3,"b":4}`) + warning("other", `{"b":1,"a":2}`); got != "" {
		t.Errorf("one order gave %q", got)
	}
	if got := warning("t", `{"b":1,"a":2}`); !strings.Contains(got, "key_fields: [a, b]") {
		t.Errorf("two orders gave %q", got)
	}
}

func TestFilesBecomeATopicsValues(t *testing.T) {
	spec := Spec{Name: "csv", Columns: []string{"a", "b"}, Delimiter: ';', Compression: "zstd"}
	for data, want := range map[string]string{`{"b":"x;y","a":1.5}`: `{"a":1.5,"b":"x;y"}`, `1;2`: `{"a":1,"b":2}`, `{"c":1}`: "error: none of the topic's columns"} {
		_, converted, err := NewImporter(Spec{}, spec, nil, "t").Convert(nil, []byte(data), false)
		got := ""
		if err == nil {
			got, err = splitAll(must(NewDecoder(spec, nil, nil)), converted)
		}
		expect(t, data, got, err, want)
	}
}
