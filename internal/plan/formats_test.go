package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFormatKeys(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a.avsc", "\uFEFF\"long\"\r\n")
	write("bad.avsc", `{"type":"record"}`)
	write("two.proto", `syntax = "proto3"; package p; message A {} message B {}`)
	write("imports.proto", `syntax = "proto3"; import "gone.proto"; message A {}`)
	write("remote.json", `{"$ref":"file:///a.avsc"}`)
	parse := func(keys string) (*Plan, error) {
		return Parse(filepath.Join(dir, "p.yaml"), []byte("name: p\ntables:\n  n: {topic: in, "+keys+"}"), nil)
	}
	for keys, want := range map[string]string{
		"format: avro":                                           "needed: run with --schema-registry URL)\n  reads avro from in",
		"format: avro, schema: a.avsc":                           "avro [a.avsc, no frame] values",
		"format: avro, schema: a.avsc, registry: true":           "reads avro from in",
		"format: protobuf, schema: two.proto, message: p.B":      "[two.proto, message p.B, no frame]",
		"to: {topic: out, format: avro, subject: s}":             "the latest schema of the subject s",
		"to: {topic: out, key_format: avro, key_schema: a.avsc}": "registers a.avsc in the subject out-key",

		"schema: a.avsc":                                             "the format `json` takes no `schema`",
		"format: avro, schema: gone.avsc":                            "no such file",
		"format: avro, schema: .":                                    "not a file",
		"format: avro, schema: bad.avsc":                             "can't use the schema",
		"format: avro, message: A":                                   "picks a Protobuf message",
		"format: avro, registry: false":                              "there is no such file",
		"format: protobuf, schema: two.proto":                        "name one of A, B",
		"format: protobuf, schema: imports.proto":                    "the import gone.proto is not in",
		"key_format: protobuf, key_message: A":                       "of a `key_schema` file",
		"format: json_schema, schema: remote.json":                   "read without its schema",
		"to: {topic: out, subject: s}":                               "which these values don't use",
		"to: {topic: out, format: json_schema, schema: remote.json}": "a $ref must point",
		"window: {tumbling: 1m}, aggregate: {c: count()}, to: {topic: o, key_format: long}": "KEY@START/END",
	} {
		var got strings.Builder
		if p, err := parse(keys); err != nil {
			got.WriteString(err.Error())
		} else {
			p.Describe(&got, (*Node).Lines)
		}
		if !strings.Contains(got.String(), want) {
			t.Errorf("%s: no %q in\n%s", keys, want, &got)
		}
	}

	const bare = "format: json_schema, to: {topic: out, format: avro, schema: a.avsc, registry: false}"
	before, err := parse(bare)
	if err != nil || before.RegistryNeeds() != nil {
		t.Fatalf("got %v, and want no need of a registry", err)
	}
	write("a.avsc", `"int"`)
	if after, err := parse(bare); err != nil || after.Fingerprint() == before.Fingerprint() {
		t.Errorf("got %v, and want another fingerprint for another schema", err)
	}
}
