package format

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	library "github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/edge/edge/internal/codec/format/avro"
	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/codec/format/protobuf"
	"github.com/edge/edge/internal/lang/value"
)

// A typeCase gives a field's JSON and its bytes. If back is set, the bytes read as that instead.
type typeCase struct{ schema, json, bytes, back string }

func (c typeCase) check(t *testing.T, spec Spec) {
	t.Helper()
	if c.json != "" {
		data, err := encode(spec, nil, "t", `{"x":`+c.json+`}`)
		expect(t, c.schema+" "+c.json, string(data), err, c.bytes)
		if err != nil {
			expect(t, c.schema, "", err, `error: field "x`)
			return
		}
	}
	if c.back == "" {
		c.back = c.json
	}
	v, err := must(NewDecoder(spec, nil, nil)).Decode([]byte(c.bytes), nil)
	expect(t, c.schema+" "+c.bytes, v.Field("x").String(), err, c.back)
}

func TestAvroTypes(t *testing.T) {
	const cents = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
	logical := func(base, name string) string { return `{"type":"` + base + `","logicalType":"` + name + `"}` }
	for _, c := range []typeCase{
		{`"long"`, `-9223372036854775808`, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", ""},
		{`"long"`, `"1"`, "\x02", `1`},
		{`"long"`, `1.5`, "error: whole number", ""},
		{`"long"`, `null`, "error: it is null", ""},
		{`"int"`, `2147483648`, "error: 32 bits", ""},
		{`"int"`, ``, "\x80\x80\x80\x80\x10", "error: 32 bits"},
		{`"float"`, `0.1`, "\xcd\xcc\xcc\x3d", ""},
		{`"float"`, `16777217`, "error: would become 16777216", ""},
		{`"float"`, `1e39`, "error: would become Infinity", ""},
		{`"double"`, `"NaN"`, "\x00\x00\x00\x00\x00\x00\xf8\x7f", ""},
		{`"double"`, `0.10000000000000000001`, "\x9a\x99\x99\x99\x99\x99\xb9\x3f", `0.1`},
		{`"double"`, `9007199254740993.5`, "error: round()", ""},
		{`"boolean"`, ``, "\x02", "error: a boolean is 2"},
		{`"string"`, ``, "\x02\xff", "error: not UTF-8"},
		{`"string"`, ``, "\x04a", "error: ends too soon"},
		{`"string"`, `[1]`, "error: wants text", ""},
		{`"bytes"`, `"/w=="`, "\x02\xff", ""},
		{`"bytes"`, `"hello"`, "error: Base64", ""},
		{cents, `-1.28`, "\x02\x80", ""},
		{cents, `1.28`, "\x04\x00\x80", ""},
		{cents, `0`, "\x02\x00", ""},
		{cents, `1.005`, "error: more than 2 decimal places", ""},
		{cents, `100`, "error: at most 2 digits before", ""},
		{cents, `1e-900`, "error: decimal places", ""},
		{logical("int", "date"), `"1969-12-31"`, "\x01", ""},
		{logical("int", "date"), `"1970-01-01T10:00:00Z"`, "error: like 2026-04-03", ""},
		{logical("long", "timestamp-millis"), `"1970-01-01T01:00:00.001+01:00"`, "\x02", `"1970-01-01T00:00:00.001Z"`},
		{logical("long", "timestamp-millis"), `-1`, "\x01", `"1969-12-31T23:59:59.999Z"`},
		{logical("long", "timestamp-millis"), `"1970-01-01T00:00:00.0001Z"`, "error: finer", ""},
		{logical("long", "timestamp-micros"), `1`, "error: text like", ""},
		{logical("long", "timestamp-nanos"), `"1969-12-31T23:59:59.999999999Z"`, "\x01", ""},
		{logical("long", "timestamp-nanos"), `"1970-01-01T00:00:00.0000000001Z"`, "error: text like", ""},
		{logical("long", "timestamp-nanos"), `"2300-01-01T00:00:00Z"`, "error: range", ""},
		{logical("long", "local-timestamp-millis"), `"1970-01-01T00:00:00.001"`, "\x02", ""},
		{logical("long", "no-such-type"), `1`, "\x02", ""},
		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, `"1970-01-01T00:00:00.000001Z"`, "\x02", ""},
		{`{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`, `0.005`, "\x06\x02\x05", ""},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, `{"months":1,"days":2,"milliseconds":3}`, "\x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00", ""},
		{`{"type":"enum","name":"E","symbols":["A"]}`, `"B"`, "error: one of A", ""},
		{`["null","int","long"]`, `4294967296`, "\x04\x80\x80\x80\x80\x20", ""},
		{`["bytes","int","string"]`, `"1234"`, "\x04\x081234", ""},
		{`["null","int"]`, `0.5`, "error: whole number", ""},
		{`["null","int"]`, ``, "\x04", "error: index 2"},
		{`{"type":"array","items":"int"}`, `[1,"a"]`, `error: field "x.1"`, ""},
		{`{"type":"array","items":"null"}`, ``, string(binary.AppendVarint(nil, 1<<40)), "error: more than 2000000 values"},
		{`["null","R"]`, ``, strings.Repeat("\x02", 200), "error: nested more than 128"},
		{`["null","R"]`, `{"y":1}`, `error: field "x.y": the schema has no such field`, ""},
		{`{"type":"record","name":"S","fields":[{"name":"y","type":"int"}]}`, `{}`, `error: field "x.y": the record lacks it`, ""},
		{`{"type":"record","name":"S","fields":[{"name":"y","type":"int","default":3},{"name":"z","type":["int","null"]}]}`, `{}`, "\x06\x02", `{"y":3,"z":null}`},
	} {
		c.check(t, textSpec(t, "avro", avroRecord(`{"name":"x","type":`+c.schema+`}`)))
	}
}

func TestAvroResolution(t *testing.T) {
	for _, c := range []struct{ writer, reader, bytes, want string }{
		{`"long"`, `["null","float"]`, "\x82\x80\x80\x10", `16777217`},
		{`"long"`, `"int"`, "\x02", "error: written as long"},
		{`["null","int"]`, `"long"`, "\x02\x02", `1`},
		{`["null","int"]`, `"long"`, "\x00", "error: written as null"},
		{`"bytes"`, `"string"`, "\x02a", `"a"`},
		{`{"type":"bytes","logicalType":"decimal","precision":4,"scale":1}`, `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, "\x02\x05", `0.5`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `{"type":"enum","name":"E","symbols":["A"]}`, "\x02", "error: no default"},
		{avroRecord(``), avroRecord(`{"name":"x","type":"int"}`), "", `error: lacks the field "x"`},
		{avroRecord(`{"name":"r","type":["null","R"]}`), avroRecord(`{"name":"n","type":"int","default":1},{"name":"r","type":["null","R"]}`), "\x02\x00", `{"n":1,"r":{"n":1,"r":null}}`},
	} {
		v, err := avro.Resolve(must(avro.Parse(c.writer)), must(avro.Parse(c.reader))).Decode([]byte(c.bytes), new(datum.Arena))
		expect(t, c.writer+" as "+c.reader, v.String(), err, c.want)
	}
}

func TestProtobufTypes(t *testing.T) {
	for _, c := range []typeCase{
		{`int32 x = 1;`, `0`, "", ""},
		{`int32 x = 1;`, `null`, "error: it is null", ""},
		{`int32 x = 1;`, ``, "\x08\x80\x80\x80\x80\x10", "error: more than the 32 bits"},
		{`int32 x = 1;`, ``, "\x0a\x01a", "error: not written as int32"},
		{`int32 x = 1;`, ``, "\x08\x01\x10\x05\x08\x02", `2`},
		{`optional int32 x = 1;`, `0`, "\x08\x00", ""},
		{`optional int32 x = 1;`, `null`, "", ""},
		{`uint64 x = 1;`, `18446744073709551615`, "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", ""},
		{`uint32 x = 1;`, `-1`, "error: from 0", ""},
		{`enum E { A = 0; } E x = 1;`, `"A"`, "", ""},
		{`enum E { A = 0; } E x = 1;`, `7`, "\x08\x07", ""},
		{`enum E { A = 0; } E x = 1;`, `"B"`, "error: enum M.E", ""},
		{`repeated sint32 x = 1;`, `[-1,1]`, "\x0a\x02\x01\x02", ""},
		{`repeated sint32 x = 1;`, ``, "\x08\x01\x0a\x01\x02", `[-1,1]`},
		{`map<bool, M> x = 1;`, ``, "\x0a\x00", `{"false":{"x":{}}}`},
		{`oneof o { int32 x = 1; int32 y = 2; }`, ``, "\x08\x01\x10\x01", `null`},
		{`message N { oneof o { int32 a = 1; int32 b = 2; } } N x = 1;`, `{"a":1,"b":2}`, "error: shares a oneof", ""},
		{`google.protobuf.Timestamp x = 1;`, `"1970-01-01T00:00:01.000000002Z"`, "\x0a\x04\x08\x01\x10\x02", ""},
		{`google.protobuf.Struct x = 1;`, `{"a":[null]}`, "\x0a\x0d\x0a\x0b\x0a\x01a\x12\x06\x32\x04\x0a\x02\x08\x00", ""},
		{`google.type.Date x = 1;`, `"0001-02-03"`, "\x0a\x06\x08\x01\x10\x02\x18\x03", ""},
		{`google.type.TimeOfDay x = 1;`, `"01:02:03.000000004"`, "\x0a\x08\x08\x01\x10\x02\x18\x03\x20\x04", ""},
		{`google.type.Decimal x = 1;`, `0.1`, "\x0a\x05\x0a\x030.1", ""},
	} {
		header := `syntax = "proto3"; import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
			import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/type/decimal.proto";`
		c.check(t, textSpec(t, "protobuf", header+"message M {"+c.schema+"}"))
	}
}

func TestProtobufDescriptorInPlaceOfText(t *testing.T) {
	for _, file := range descriptorSet(t).File {
		if file.GetName() == "shop/line.proto" {
			expectDecoded(t, textSpec(t, "protobuf", base64.StdEncoding.EncodeToString(must(proto.Marshal(file)))), nil,
				[]byte("\x0a\x01a"), `{"sku":"a","count":1,"note":null,"sizes":[],"gift":null}`)
			return
		}
	}
	t.Fatal("line.proto is missing")
}

const (
	sampleAvro = `{"flag":true,"small":1,"big":2,"single":0.5,"wide":0.1,"text":"a","blob":"AA==","digest":"AAAAAAA=","state":"PAID","price":1.5,"total":-2,
		"rate":0.001,"id":"00112233-4455-6677-8899-aabbccddeeff","day":"2026-01-01","opens":"09:00:00","closes":"17:00:00","at":1,"wall":"2026-01-01T00:00:00",
		"either":7,"lines":[{"sku":"a","state":"NEW"}],"counts":{"a":[1]}}`
	sampleProto = `{"by_name":{"a":{"sku":"a","gift":{}}},"i32":-1,"u64":1,"single":0.5,"text":"a","state":"SENT","parent":{"card":"c"},"numbers":[1,2],
		"words":["a"],"lines":[{"sku":"a","sizes":[1]}],"by_number":{"1":"PAID"},"at":1,"took":1.5,"boxed":0,"price":1.5}`
)

// sameAfterWriting checks that whatever can be written is read back unchanged.
func sameAfterWriting(t *testing.T, spec Spec, v value.Value) {
	if data, err := must(NewEncoder(spec, nil, "t")).Append(nil, v); err == nil {
		back, err := must(NewDecoder(spec, nil, nil)).Decode(data, nil)
		if err != nil || !value.Equal(v, back) {
			t.Errorf("wrote %v\nread  %v, %v", v, back, err)
		}
	}
}

// What edge reads, the library must read too.
func FuzzAvro(f *testing.F) {
	f.Add(must(encode(everythingAvro, nil, "t", sampleAvro)))
	plain := library.MustParse(strings.ReplaceAll(everythingAvro.File.schema.source.Text, "logicalType", "ignored"))
	evolved := avro.Resolve(everythingAvro.File.schema.avro, fileSpec("avro", "evolved.avsc", "").File.schema.avro)
	d := must(NewDecoder(everythingAvro, nil, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := d.Decode(data, nil)
		if err != nil || data == nil {
			return
		}
		var tree any
		// Java, like edge, takes a number that is padded, and ignores a block's size.
		if rest, err := plain.Decode(data, &tree); len(rest) > 0 || err != nil && !strings.Contains(err.Error(), "varint") && !strings.Contains(err.Error(), "block") {
			t.Errorf("edge reads %v, and the library says %v with %d bytes left", v, err, len(rest))
		}
		if other, err := evolved.Decode(data, new(datum.Arena)); err != nil || other.Field("label").Text() != v.Field("text").Text() {
			t.Errorf("%v evolves to %v, %v", v, other, err)
		}
		sameAfterWriting(t, everythingAvro, v)
	})
}

func dynamicMessage(t testing.TB, name protoreflect.FullName) *dynamicpb.Message {
	return dynamicpb.NewMessage(must(must(protodesc.NewFiles(descriptorSet(t))).FindDescriptorByName(name)).(protoreflect.MessageDescriptor))
}

// Any spelling of a message must read as the library's own spelling of it does.
func FuzzProtobuf(f *testing.F) {
	f.Add(must(encode(everythingProto, nil, "t", sampleProto)))
	m := dynamicMessage(f, "shop.Everything")
	everything := must(everythingProto.File.schema.proto.Named("Everything"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if indexes, _, err := cutIndexes(nil, data); err == nil {
			if again, _, _ := cutIndexes(nil, newFrame(1, indexes)[frameSize:]); fmt.Sprint(again) != fmt.Sprint(indexes) {
				t.Errorf("the indexes %v come back as %v", indexes, again)
			}
			_, _ = everythingProto.File.schema.proto.At(indexes)
		}
		v, err := new(protobuf.Decoder).Decode(everything, data)
		// The library also looks into values that a later one replaces.
		if err != nil || proto.Unmarshal(data, m) != nil {
			return
		}
		want, err := new(protobuf.Decoder).Decode(everything, must(proto.Marshal(m)))
		if err != nil || !value.Equal(v, want) {
			t.Errorf("got  %v\nwant %v, %v", v, want, err)
		}
		sameAfterWriting(t, everythingProto, v)
	})
}

// No pair of schemas and no value may cause a panic, or bytes that can't be read.
func FuzzAvroSchemas(f *testing.F) {
	text := everythingAvro.File.schema.source.Text
	f.Add(text, fileSpec("avro", "evolved.avsc", "").File.schema.source.Text, sampleAvro)
	f.Add(avroRecord(`{"name":"r","type":["null","R"],"default":null}`), avroRecord(`{"name":"n","type":"int","default":1}`), `{"r":{}}`)
	f.Add(`{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}`, `["string","bytes"]`, `1.5e2`)
	f.Fuzz(func(t *testing.T, writerText, readerText, json string) {
		writer, err := avro.ParseWritten(writerText)
		v, errJSON := value.Parse(json)
		if err != nil || errJSON != nil {
			return
		}
		data, err := writer.Append(nil, v)
		if err != nil {
			return
		}
		if _, err := writer.Decode(data, new(datum.Arena)); err != nil {
			t.Errorf("%v is written as %q, which gives %v", v, data, err)
		}
		if reader, err := avro.Parse(readerText); err == nil {
			_, _ = avro.Resolve(writer, reader).Decode(data, new(datum.Arena))
		}
	})
}

func FuzzProtobufSchemas(f *testing.F) {
	f.Add(`syntax = "proto2"; message M { optional M m = 1; map<int32, string> s = 2; optional bytes b = 3 [default = "a"]; enum E { A = 1; } repeated E e = 4; }`, `{"m":{"s":{"1":"a"}},"e":["A"]}`)
	f.Add(`syntax = "proto3"; import "google/protobuf/struct.proto"; message M { google.protobuf.Value v = 1; oneof o { float f = 2; } }`, `{"v":[{"a":1}],"f":0.1}`)
	f.Fuzz(func(t *testing.T, text, json string) {
		file, err := protobuf.Parse("m.proto", text, func(string) (string, error) { return "", errIndexes })
		v, errJSON := value.Parse(json)
		if err != nil || errJSON != nil {
			return
		}
		m, err := file.At([]int{0})
		if err != nil {
			return
		}
		if data, err := m.Append(nil, v); err == nil {
			if _, err := new(protobuf.Decoder).Decode(m, data); err != nil {
				t.Errorf("%v is written as %q, which gives %v", v, data, err)
			}
		}
	})
}

// order is one ordinary record in each format.
func order(t testing.TB) (specs map[string]Spec, records map[string][]byte) {
	const json = `{"id":"order-1234567","customer":48213,"country":"DE","status":"PAID","amount":129.95,"quantity":3,"at":"2026-04-03T15:04:05.123Z","gift":false,"note":null,"tags":["web","sale"]}`
	specs = map[string]Spec{
		"json": {},
		"avro": textSpec(t, "avro", avroRecord(`{"name":"id","type":"string"},{"name":"customer","type":"long"},{"name":"country","type":"string"},
			{"name":"status","type":{"type":"enum","name":"S","symbols":["NEW","PAID"]}},{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
			{"name":"quantity","type":"int"},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"gift","type":"boolean"},
			{"name":"note","type":["null","string"]},{"name":"tags","type":{"type":"array","items":"string"}}`)),
		"protobuf": textSpec(t, "protobuf", `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message Order { enum S { NEW = 0; PAID = 1; }
			string id = 1; int64 customer = 2; string country = 3; S status = 4; double amount = 5; int32 quantity = 6;
			google.protobuf.Timestamp at = 7; bool gift = 8; optional string note = 9; repeated string tags = 10; }`),
	}
	records = map[string][]byte{}
	for name, spec := range specs {
		records[name] = must(encode(spec, nil, "t", json))
	}
	return specs, records
}

func TestBinaryRecordsAllocateNothing(t *testing.T) {
	specs, records := order(t)
	for name, spec := range specs {
		d := must(NewDecoder(spec, nil, nil))
		decode := func() { must(d.Decode(records[name], nil)) }
		decode()
		if testing.AllocsPerRun(10, decode) != 0 {
			t.Errorf("%s allocates", name)
		}
	}
}

// The libraries stop at their own generic forms, which would still have to become values.
func BenchmarkDecode(b *testing.B) {
	specs, records := order(b)
	for _, name := range []string{"json", "avro", "protobuf"} {
		d := must(NewDecoder(specs[name], nil, value.NewProjection(map[string]int{"country": 0, "amount": 1, "at": 2})))
		slots, data := make([]value.Value, 3), records[name]
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(d.Decode(data, slots))
			}
		})
	}
	b.Run("avro-library", func(b *testing.B) {
		s := library.MustParse(specs["avro"].File.schema.source.Text)
		for b.Loop() {
			var tree any
			must(s.Decode(records["avro"], &tree))
		}
	})
	b.Run("protobuf-library", func(b *testing.B) {
		source := map[string]string{"order.proto": specs["protobuf"].File.schema.source.Text}
		compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(source)})}
		m := dynamicpb.NewMessage(must(compiler.Compile(b.Context(), "order.proto"))[0].Messages().Get(0))
		for b.Loop() {
			must(m, proto.Unmarshal(records["protobuf"], m))
		}
	})
}
