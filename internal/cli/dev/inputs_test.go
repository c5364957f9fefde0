package dev

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/plan"
)

const saleSchema = `{"type":"record","name":"Sale","fields":[{"name":"city","type":"string"},{"name":"n","type":"long"}]}`

// fedWith returns the config of a pipeline that has the given nodes, and a file for its topic `in`.
func fedWith(t *testing.T, nodes, file string) Config {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"p.yaml": "name: p\n" + nodes, "sale.avsc": saleSchema, "key.avsc": `"string"`,
		"sale.proto": `syntax = "proto3"; message Sale { string city = 1; int64 n = 2; }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	config := Config{Inputs: []Input{{"in", "-"}}, Stdin: strings.NewReader(file), Log: slog.New(slog.DiscardHandler)}
	var err error
	if config.Pipeline, err = aggregator.Load(filepath.Join(dir, "p.yaml")); err == nil {
		config.Plan, err = plan.Load(filepath.Join(dir, "p.yaml"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func mockRegistry(t *testing.T) aggregator.SchemaRegistry {
	server := srfake.New()
	t.Cleanup(server.Close)
	server.SeedSchema("in-value", 1, 7, sr.Schema{Schema: saleSchema})
	return aggregator.SchemaRegistry{URL: server.URL()}
}

func TestInputsGetTheirTopicsFormat(t *testing.T) {
	const sale, key = `{"city":"Rom","n":3}`, "0123456789abcdef"
	dump := func(key, payload string) string {
		return fmt.Sprintf(`{"topic":"in","partition":0,"offset":0,"key":%q,"payload":%s}`, key, payload)
	}
	registry := mockRegistry(t)
	for _, c := range []struct{ keys, file, want string }{
		{"format: json", sale, sale},
		{"format: text", "a, b\n", "a, b"},
		{"format: int", "1234\n", "\x00\x00\x04\xd2"},
		{"format: avro, schema: sale.avsc", "city;n\nRom;3\n", "\x06Rom\x06"},
		{"format: avro", sale, "\x00\x00\x00\x00\x07\x06Rom\x06"},
		{"format: avro, schema: sale.avsc, registry: true", sale, "\x00\x00\x00\x00\x07\x06Rom\x06"},
		{"format: avro", dump("k", `"\u0000\u0000\u0000\u0000\u0007\u0000\u0002"`), "k\x00\x00\x00\x00\x07\x00\x02"},
		{"format: protobuf, schema: sale.proto", sale, "\x0a\x03Rom\x10\x03"},
		// The key's length is a printable byte, so it would pass for text a second time.
		{"key_format: avro, key_schema: key.avsc", dump(key, "null"), " " + key},
		{"format: avro", sale + "\n" + `{"city":"Rom","n":0.5}`, `error: line 2: it doesn't match schema 7 of subject in-value: field "n"`},
	} {
		config := fedWith(t, fmt.Sprintf("tables:\n  a: {topic: in, %s}\n  b: {topic: in, %[1]s}\n", c.keys), c.file)
		config.SchemaRegistry = registry
		records, err := config.readInputs()
		var got string
		for _, r := range records["in"] {
			got += string(r.Key) + string(r.Value)
		}
		if part, fails := strings.CutPrefix(c.want, "error: "); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.keys, got, err, c.want)
		}
	}
}

func TestASpreadsheetFillsAnAvroTopic(t *testing.T) {
	t.Parallel()
	config := fedWith(t, "tables:\n  sales:\n    topic: in\n    format: avro\n    group_by: city\n    aggregate:\n      n: sum(n)\n",
		"Sales\r\n\r\ncity ; n\r\nK\xf6ln;2\r\nK\xf6ln;3\r\n")
	config.Instances, config.SchemaRegistry = 1, mockRegistry(t)
	if answers := pasteAll(t, config); !strings.Contains(answers[0], `"city":"Köln","n":5`) {
		t.Errorf("got %q", answers)
	}
}
