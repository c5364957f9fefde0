package sqlquery

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

func TestCapturedRowsTellTheirColumns(t *testing.T) {
	p, err := plan.Parse("shop.yaml", []byte(`
name: shop
tables:
  users: {topic: users, cdc: debezium}
  adults: {from: users, where: age >= 18}
  raw: {topic: raw}
  people: {topic: people, select: {x: x}}
`), nil)
	check(t, err)
	s := newStores(t, Limits{})
	s.Engine = s.For(p)
	if a := s.want(t, `SELECT name FROM users`, ``); len(a.Warnings) != 1 || !strings.Contains(a.Warnings[0], "users has no rows yet") {
		t.Errorf("the warnings are %q", a.Warnings)
	}
	s.want(t, `SELECT age FROM users JOIN adults USING (id)`, ``)
	s.refuses(t, `SELECT 1 FROM users JOIN people USING (id)`, Invalid, `USING needs the column "id"`)
	for i := range 300 {
		s.put("users", plain(fmt.Sprintf("%03d", i), fmt.Sprintf(`{"id":%d,"name":"n%[1]d","value":0.1}`, i)))
	}
	s.put("users", plain("999", `{"id":999,"name":"new","value":0.2,"Added":true}`))
	s.put("adults", plain("1", `{"id":1,"age":30}`))
	s.put("raw", plain("1", `{"id":1}`))
	s.put("people", plain("1", `{"x":7}`))

	if a := s.want(t, `SELECT * FROM users LIMIT 1`, `["000","{\"id\":0,\"name\":\"n0\",\"value\":0.1}",0,"n0",0.1]`); fmt.Sprint(a.Columns) != "[key value id name value_]" {
		t.Errorf("the columns are %v", a.Columns)
	}
	s.want(t, `SELECT sum(value_), sum(value ->> 'id') FROM users WHERE id IN (1, 999)`, `[0.3,1000]`)
	s.want(t, `SELECT name FROM users WHERE added`, `["new"]`)
	s.want(t, `SELECT u.name, age FROM users u JOIN adults USING (id)`, `["n1",30]`)
	s.want(t, `SELECT name FROM users WHERE key = '007'`, `["n7"]`)
	if s.yielded != 1 {
		t.Errorf("a lookup read %d rows", s.yielded)
	}
	s.want(t, `SELECT x, value ->> 'x' FROM people`, `[7,7]`)
	s.want(t, `SELECT * FROM people WHERE value IS NOT NULL`, `["1",7]`)
	s.want(t, `SELECT value FROM people, json_each('[3]')`, `[3]`)
	s.refuses(t, `SELECT naxe FROM users`, Invalid, `did you mean "name"?`)
	s.refuses(t, `SELECT p.name FROM users, people p`, Invalid, `check which table`)
	s.refuses(t, `SELECT id FROM raw`, Invalid, `value ->> 'id'`)
}

func (s *stores) columns(t *testing.T, r Request) string {
	t.Helper()
	a, err := s.Query(t.Context(), r)
	check(t, err)
	return fmt.Sprint(a.Columns)
}

func TestASchemaTellsTheColumnsOfAnEmptyTable(t *testing.T) {
	const sale = `{"type":"record","name":"Sale","fields":[{"name":"city","type":"string"},{"name":"n","type":"long"}]}`
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "user.proto"), []byte(`syntax = "proto3"; message User { string name = 1; }`), 0o600))
	p, err := plan.Parse(filepath.Join(dir, "shop.yaml"), []byte(`
name: shop
tables:
  users: {topic: users, format: protobuf, schema: user.proto}
  sales: {topic: sales, format: avro}
  large: {from: sales, where: n > 9}
  by_avro: {topic: by_avro, format: avro, cdc: debezium}
  by_json: {topic: by_json, format: json_schema, cdc: debezium}
  by_protobuf: {topic: by_protobuf, format: protobuf, cdc: debezium}
  unregistered: {topic: unregistered, format: avro}
`), nil)
	check(t, err)
	server := srfake.New()
	defer server.Close()
	server.SeedSchema("sales-value", 1, 1, sr.Schema{Schema: sale})
	server.SeedSchema("by_avro-value", 1, 2, sr.Schema{Schema: `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",` + sale + `]},{"name":"after","type":["null","Sale"]},{"name":"op","type":"string"}]}`})
	server.SeedSchema("by_json-value", 1, 3, sr.Schema{Type: sr.TypeJSON, Schema: `{"properties":{"op":{},
		"after":{"oneOf":[{"type":"null"},{"type":"object","properties":{"city":{},"n":{}}}]}}}`})
	server.SeedSchema("by_protobuf-value", 1, 4, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
		message Envelope { Value before = 1; Value after = 2; string op = 3; message Value { string city = 1; int64 n = 2; } }`})
	client, err := registry.New(registry.Config{URL: server.URL()})
	check(t, err)
	s := newStores(t, Limits{})
	s.Engine = s.For(p)
	for table, want := range map[string]string{
		"users": "[key value name]", "large": "[key value city n]", "unregistered": "[key value]",
		"by_avro": "[key value city n]", "by_json": "[key value city n]", "by_protobuf": "[key value city n]",
	} {
		r := s.request("SELECT * FROM " + table)
		r.Formats = &format.Env{Registry: client}
		if got := s.columns(t, r); got != want {
			t.Errorf("%s has the columns %s, want %s", table, got, want)
		}
	}
}

func TestACustomerIsNotToldTheFieldsOfOthers(t *testing.T) {
	p, err := plan.Parse("shop.yaml", []byte("name: shop\ntables: {documents: {topic: documents, cdc: debezium}}"), nil)
	check(t, err)
	s := newStores(t, Limits{})
	s.Engine = s.For(p)
	s.put("documents", plain("ann", `{"id":1}`), plain("bob", `{"id":2,"takeover_of_acme":true}`))
	r := s.request("SELECT * FROM documents")
	if got := s.columns(t, r); got != "[key value id takeover_of_acme]" {
		t.Errorf("all keys have the columns %s", got)
	}
	r.SomeKeys, r.Scan = true, func(ctx context.Context, n *plan.Node, _ query.Filter) iter.Seq2[state.Row, error] {
		return s.scan(ctx, n, query.Filter{Keys: []string{"ann"}})
	}
	if got := s.columns(t, r); got != "[key value id]" {
		t.Errorf("one key has the columns %s", got)
	}
}
