package format

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fileSpec is a file in testdata, for bare records.
func fileSpec(format, path, message string) Spec {
	return Spec{Name: format, File: must(LoadFile(format, "testdata", path)), Message: message, SurelyBare: true}
}

// textSpec is a file with the given text, for bare records.
func textSpec(t testing.TB, format, text string) Spec {
	t.Helper()
	path := filepath.Join(t.TempDir(), "schema")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := LoadFile(format, "", path)
	if err != nil {
		t.Fatal(err)
	}
	return Spec{Name: format, File: file, SurelyBare: true}
}

func framed(s Spec) Spec {
	s.Framed = true
	return s
}

var (
	everythingAvro  = fileSpec("avro", "everything.avsc", "")
	everythingProto = fileSpec("protobuf", "shop/everything.proto", "Everything")
)

func mockRegistry(t *testing.T) (*srfake.Registry, func() *Env) {
	server := srfake.New()
	t.Cleanup(server.Close)
	return server, func() *Env { return &Env{Registry: must(registry.NewOneShot(registry.Config{URL: server.URL()}))} }
}

func encode(spec Spec, env *Env, topic, json string) ([]byte, error) {
	e, err := NewEncoder(spec, env, topic)
	if err != nil {
		return nil, err
	}
	return e.Append(nil, must(value.Parse(json)))
}

func expectDecoded(t *testing.T, spec Spec, env *Env, data []byte, want string) {
	t.Helper()
	v, err := must(NewDecoder(spec, env, nil)).Decode(data, nil)
	expect(t, string(data), v.String(), err, want)
	if errors.Is(err, ErrUnavailable) {
		t.Errorf("%q would wait for ever: %v", data, err)
	}
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"R","fields":[` + fields + `]}`
}

func TestWithMockRegistry(t *testing.T) {
	_, newEnv := mockRegistry(t)
	testRegistry(t, newEnv)
}

// testRegistry also runs against a real registry. Each Env has nothing cached.
func testRegistry(t *testing.T, newEnv func() *Env) {
	const amount = `{"name":"amount","type":"long"}`
	v1 := framed(textSpec(t, "avro", avroRecord(amount)))
	v2 := framed(textSpec(t, "avro", avroRecord(amount+`,{"name":"currency","type":"string","default":"EUR"}`)))
	anyAvro, anyProto := Spec{Name: "avro"}, Spec{Name: "protobuf"}

	old := must(encode(v1, newEnv(), "orders", `{"amount":9007199254740993}`))
	recent := must(encode(v2, newEnv(), "orders", `{"amount":2,"currency":"USD"}`))
	expectDecoded(t, anyAvro, newEnv(), old, `{"amount":9007199254740993}`)
	expectDecoded(t, v2, newEnv(), old, `{"amount":9007199254740993,"currency":"EUR"}`)
	expectDecoded(t, v1, newEnv(), recent, `{"amount":2}`)
	if latest := must(encode(anyAvro, newEnv(), "orders", `{"currency":"USD","amount":2}`)); string(latest) != string(recent) {
		t.Errorf("the latest schema writes %q, want %q", latest, recent)
	}
	if again := must(encode(v1, newEnv(), "orders", `{"amount":9007199254740993}`)); string(again) != string(old) {
		t.Errorf("registering again gives %q, want %q", again, old)
	}
	expectDecoded(t, anyProto, newEnv(), old, "error: set format: avro")
	expectDecoded(t, anyAvro, newEnv(), append(old, 0), "error: 1 bytes are left over")
	expectDecoded(t, anyAvro, newEnv(), []byte("\x00\x00\x00\x30\x39\x02"), "error: schema 12345")
	for topic, want := range map[string]string{"orders": "set format: avro", "unknown": `subject "unknown-value"`} {
		if _, err := encode(anyProto, newEnv(), topic, `{}`); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("writing to %s: got %v, want %q", topic, err, want)
		}
	}

	dir := t.TempDir()
	for name, text := range map[string]string{
		"line.proto":  `syntax = "proto3"; package shop; message Line { string sku = 1; }`,
		"order.proto": `syntax = "proto3"; package shop; import "line.proto"; message Other {} message Order { map<string, int32> m = 1; message Paid { Line line = 1; } }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	paid := Spec{Name: "protobuf", Framed: true, File: must(LoadFile("protobuf", dir, "order.proto")), Message: "Order.Paid"}
	data, err := encode(paid, newEnv(), "paid", `{"line":{"sku":"a"}}`)
	if err != nil || string(data[frameSize:]) != "\x04\x02\x00"+"\x0a\x03\x0a\x01a" {
		t.Fatalf("got %q, %v", data, err)
	}
	expectDecoded(t, anyProto, newEnv(), data, `{"line":{"sku":"a"}}`)
	expectDecoded(t, paid, newEnv(), data, `{"line":{"sku":"a"}}`)
	expectDecoded(t, anyProto, newEnv(), append(data[:frameSize:frameSize], 0), `{}`)
	expectDecoded(t, paid, newEnv(), append(data[:frameSize:frameSize], 0), "error: it is the message shop.Other")
	expectDecoded(t, anyProto, newEnv(), append(data[:frameSize:frameSize], 2, 8), "error: no message at the indexes [4]")
	expectDecoded(t, anyProto, newEnv(), data[:frameSize], "error: message indexes")

	counts := framed(textSpec(t, "json_schema", `{"type":"object","properties":{"n":{"type":"integer"}}}`))
	data = must(encode(counts, newEnv(), "counts", `{"n":1}`))
	expectDecoded(t, Spec{}, nil, data, `{"n":1}`)
	expectDecoded(t, anyAvro, newEnv(), data, "error: set format: json_schema")
	_, err = encode(Spec{Name: "json_schema"}, newEnv(), "counts", `{"n":1.5}`)
	expect(t, "1.5", "", err, `error: field "n": got number, want integer`)
}

func TestReferences(t *testing.T) {
	server, newEnv := mockRegistry(t)
	refer := func(names ...string) (references []sr.SchemaReference) {
		for _, name := range names {
			references = append(references, sr.SchemaReference{Name: name, Subject: name, Version: 1})
		}
		return references
	}
	server.SeedSchema("m.Cents", 1, 1, sr.Schema{Schema: `{"type":"fixed","name":"m.Cents","size":2,"logicalType":"decimal","precision":4,"scale":2}`})
	server.SeedSchema("m.Fee", 1, 2, sr.Schema{Schema: `{"type":"record","name":"m.Fee","fields":[{"name":"c","type":"Cents"}]}`, References: refer("m.Cents")})
	server.SeedSchema("a-value", 1, 3, sr.Schema{References: refer("m.Fee", "m.Cents"),
		Schema: avroRecord(`{"name":"fee","type":"m.Fee","default":{"c":"\u0000\u0005"}},{"name":"net","type":["null","m.Cents"]}`)})
	data := must(encode(Spec{Name: "avro"}, newEnv(), "a", `{"net":-0.01}`))
	expectDecoded(t, Spec{Name: "avro"}, newEnv(), data, `{"fee":{"c":0.05},"net":-0.01}`)

	server.SeedSchema("id.json", 1, 4, sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"string"}`})
	server.SeedSchema("j-value", 1, 5, sr.Schema{Type: sr.TypeJSON, References: refer("id.json"),
		Schema: `{"$id":"https://shop.example/order.json","properties":{"id":{"$ref":"id.json"}}}`})
	_, err := encode(Spec{Name: "json_schema"}, newEnv(), "j", `{"id":1}`)
	expect(t, "a JSON reference", "", err, `error: field "id": got number, want string`)

	data = must(encode(framed(everythingProto), newEnv(), "p", `{"price":1.5,"lines":[{"sku":"a"}]}`))
	v, err := must(NewDecoder(Spec{Name: "protobuf"}, newEnv(), nil)).Decode(data, nil)
	expect(t, "built-in imports", v.Field("price").String()+v.Field("lines").Index(0).Field("count").String(), err, "1.51")
}

func TestOldSchemasWithWrongDefaults(t *testing.T) {
	server, newEnv := mockRegistry(t)
	server.SeedSchema("a", 1, 1, sr.Schema{Schema: avroRecord(`{"name":"a-b","type":"string","default":null}`)})
	expectDecoded(t, Spec{Name: "avro"}, newEnv(), []byte("\x00\x00\x00\x00\x01\x02x"), `{"a-b":"x"}`)
}

func TestOutageIsNotTheRecordsFault(t *testing.T) {
	server, newEnv := mockRegistry(t)
	spec := framed(textSpec(t, "avro", `"long"`))
	encoder := must(NewEncoder(spec, newEnv(), "t"))
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	data, err := encoder.Append(nil, value.Int(1))
	if err != nil {
		t.Fatalf("an open encoder needs no registry, and got %v", err)
	}
	_, errRead := must(NewDecoder(Spec{Name: "avro"}, newEnv(), nil)).Decode(data, nil)
	_, errKey := must(NewKeyDecoder(Spec{SniffJSON: true}, newEnv())).Decode(data)
	_, errLatest := NewEncoder(Spec{Name: "avro"}, newEnv(), "t")
	_, errRegister := NewKeyEncoder(spec, newEnv(), "t")
	for i, err := range []error{errRead, errKey, errLatest, errRegister} {
		if !errors.Is(err, ErrUnavailable) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	if _, err := NewDecoder(Spec{Name: "avro"}, nil, nil); !errors.Is(err, ErrNoRegistry) {
		t.Errorf("without a registry: got %v", err)
	}
}

func TestWrongFraming(t *testing.T) {
	_, newEnv := mockRegistry(t)
	ints := textSpec(t, "avro", `{"type":"array","items":"int"}`)
	ints.SurelyBare = false
	for _, c := range []struct {
		spec       Spec
		data, want string
	}{
		{Spec{Name: "avro"}, `{"a":1}`, "set format: json"},
		{Spec{Name: "avro"}, `hello`, "format: text"},
		{Spec{Name: "avro"}, "", "empty"},
		{Spec{Name: "avro"}, "\x02\x06abc", "name its file with schema"},
		{Spec{Name: "avro"}, "Obj\x01\x04", "container"},
		{Spec{Name: "avro"}, "\x00\x00\x00\x00\x00\x00\x00\x07", "format: long"},
		{Spec{Name: "avro"}, "\x00\x00\x00\x00\x00\x00\x00\x00\x07\x02", "Apicurio"},
		{ints, "\x00\x00\x00\x00\x01\x00", "set registry: true or false"},
		{ints, "\x00\x00\x00\x00\x01\x07", "set registry: true"},
		{everythingProto, "\x00\x00\x00\x00\x01\x00\x08\x01", "set registry: true"},
		{everythingProto, `{"flag":true}`, "set format: json"},
		{everythingProto, "\xf8\x03\x01", "none of its fields"},
	} {
		expectDecoded(t, c.spec, newEnv(), []byte(c.data), "error: "+c.want)
	}
}

func TestKeysWithSchemas(t *testing.T) {
	_, newEnv := mockRegistry(t)
	pair := framed(textSpec(t, "avro", avroRecord(`{"name":"region","type":"string"},{"name":"id","type":"int"}`)))
	for i, c := range []struct {
		spec      Spec
		key, want string // want is the bytes after any frame
	}{
		{pair, `["eu","7"]`, "\x04eu\x0e"},
		{pair, `eu`, "error: has 2 fields"},
		{pair, `["eu","007"]`, `error: would be read back as`},
		{framed(textSpec(t, "avro", avroRecord(`{"name":"id","type":"long"}`))), "7", "\x0e"},
		{framed(textSpec(t, "avro", `"string"`)), "007", "\x06007"},
		{framed(fileSpec("protobuf", "shop/everything.proto", "Key")), `["eu","0"]`, "\x00\x0a\x02eu"},
		{framed(textSpec(t, "json_schema", `{"properties":{"b":{"type":"integer"},"a":{"type":"string"}}}`)), `["1","2"]`, `{"b":1,"a":"2"}`},
		{Spec{Name: "long"}, "7", "\x00\x00\x00\x00\x00\x00\x00\x07"},
		{Spec{Name: "long"}, "07", "error: would be read back"},
		{Spec{Name: "json"}, "a", `"a"`},
	} {
		data, err := must(NewKeyEncoder(c.spec, newEnv(), string(rune('a'+i)))).Append(nil, c.key)
		body, readers := data, []Spec{{Name: c.spec.Name}}
		if err == nil && c.spec.Framed {
			body, readers = data[frameSize:], append(readers, Spec{SniffJSON: true})
		}
		expect(t, c.key, string(body), err, c.want)
		if err != nil {
			continue
		}
		for _, spec := range readers {
			key, err := must(NewKeyDecoder(spec, newEnv())).Decode(data)
			expect(t, string(data), key.Text(), err, c.key)
		}
	}
}

func TestRehearsal(t *testing.T) {
	server, newEnv := mockRegistry(t)
	env := newEnv()
	env.Rehearsal = true
	expectDecoded(t, Spec{Name: "avro"}, &Env{Rehearsal: true}, []byte(`{"a":1}`), `{"a":1}`)
	_, err := encode(framed(everythingProto), env, "t", `{"i32":0.5}`)
	expect(t, "a rehearsal", "", err, `error: field "i32"`)
	if server.SubjectExists("t-value") {
		t.Error("a rehearsal registered its schema")
	}
	_, err = must(NewDecoder(Spec{Name: "avro"}, &Env{Rehearsal: true}, nil)).Decode([]byte("\x00\x00\x00\x00\x01\x02"), nil)
	if !errors.Is(err, ErrUnavailable) || !errors.Is(err, ErrNoRegistry) {
		t.Errorf("a framed record with no registry: got %v", err)
	}
}

func TestAnOfflineEnvOnlySaysWhatItNeeds(t *testing.T) {
	server, newEnv := mockRegistry(t)
	server.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `"long"`})
	d := must(NewDecoder(Spec{Name: "avro"}, newEnv().Offline(), nil))
	for data, want := range map[string]string{"\x00\x00\x00\x00\x01\x0e": "7", "\x00\x00\x00\x00\x02\x0e": "error: schema 2"} {
		_, err := d.Decode([]byte(data), nil)
		if !errors.Is(err, ErrUnavailable) || !Supply(err) {
			t.Fatalf("got %v, want a need that can be supplied", err)
		}
		v, err := d.Decode([]byte(data), nil)
		expect(t, data, v.String(), err, want)
		if Supply(err) {
			t.Errorf("%v is still a need", err)
		}
	}
}
