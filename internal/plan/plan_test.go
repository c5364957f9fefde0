package plan

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/expr"
)

const everything = `name: shop
streams:
  orders:
    topic: orders
    time: at
    grace: 5m
    where: amount > 0
  payments:
    topic: payments
    grace: 10m
    start: 2026-01-31
    dedupe: {by: id, within: 1h}
  paid:
    from: orders
    join: {with: payments, by: id, type: left, within: {before: 0s, after: 2h}}
    to: paid
  known:
    from: orders
    join: {with: customers, by: customer, as: who}
    select:
      country: who.country
      amount: amount
  bursts:
    from: orders
    over: {by: customer, last: 10m, aggregate: {n: count()}}
  silent:
    from: orders
    match:
      by: customer
      within: 1d
      steps:
        - {name: bought, when: amount > 9, times: 2}
        - {name: again, when: true, absent: true}
    to: silent
tables:
  customers:
    topic: customers
    cdc: debezium
    key: id
    grace: 1d
  sales:
    from: known
    group_by: country
    window: {tumbling: 1h}
    aggregate:
      total: sum(amount)
    retain: 30d
    emit: final
  big:
    from: sales
    where: total > 100
    set: {tax: total * 0.19}
`

func parse(t *testing.T, text string) *Plan {
	t.Helper()
	p, err := Parse("f.yaml", []byte(text), func(name string) (string, bool) { v, ok := map[string]string{"ENV": "prod"}[name]; return v, ok })
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAcceptanceCasesLoad(t *testing.T) {
	paths, _ := filepath.Glob("../../../shared/cases/*/pipeline.yaml")
	if len(paths) == 0 {
		t.Skip("no acceptance cases here")
	}
	for _, path := range paths {
		if _, err := Load(path); err != nil {
			t.Error(err)
		}
	}
}

func TestDocumentedPipelinesLoad(t *testing.T) {
	for _, page := range []string{"pipeline.md", "time.md"} {
		text, err := os.ReadFile("../../docs/reference/" + page)
		if err != nil {
			t.Fatal(err)
		}
		examples := regexp.MustCompile("(?s)```yaml\n(name: .*?)```").FindAllStringSubmatch(string(text), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, m := range examples {
			parse(t, m[1])
		}
	}
}

func TestPlan(t *testing.T) {
	p := parse(t, everything)
	same(t, "sources", p.Topics(), []string{"customers", "orders", "payments"})
	same(t, "outputs", p.OutputTopics(), []string{"paid", "silent"})
	same(t, "grace of a stream join", p.Node("paid").Grace, 600_000)
	same(t, "grace of a lookup", p.Node("known").Grace, 300_000)
	same(t, "start", p.Node("payments").Source.Start.String(), "2026-01-31T00:00:00.000Z")
	same(t, "Debezium's keys", p.Node("customers").Source.KeyFormat, format.Spec{Name: "text", SniffJSON: true})
	same(t, "fields of a topic", p.Node("orders").Fields(), nil)
	same(t, "fields of a pattern", p.Node("silent").Fields(), []string{"bought"})
	same(t, "fields of a follower", p.Node("big").Fields(), []string{"country", "total", "tax"})
	same(t, "window of a follower", p.Node("big").Window().Size, 3_600_000)
}

func TestAccepted(t *testing.T) {
	for _, text := range []string{
		table("from: s; group_by: key" + count),
		table("from: s; key: a; group_by: [$key, b]" + count),
		table("from: w; group_by: window_start; aggregate: {total: sum(n)}"),
		table("from: w; window: {tumbling: 1mo, time_zone: Europe/Berlin}; retain: 90d; emit: final" + count),
		table("from: w; window: {hopping: 7d, every: 1d}" + count),
		table("from: [t, u]; group_by: a" + count),
		table("topic: a; window: {sliding: 1m}" + count),
		table("topic: a; join: {with: t, by: $key, type: outer}"),
		stream("from: t; grace: 0s; dedupe: {by: $key, within: 1h}"),
		stream(`from: s; set: {a: '"bot"', b: null, "c": "d"}`),
	} {
		parse(t, text)
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	p := parse(t, "name: ${ENV}-1.10\nstreams:\n  no:\n    topic: 007\n    to: ${OUT:-1e3}\n    set: {n: 0.123456789012345678}\n")
	n := p.Node("no")
	same(t, "texts", []string{p.Name, n.Source.Topic, n.To.Topic, n.Set[0].Expr.String()}, []string{"prod-1.10", "007", "1e3", "0.123456789012345678"})
}

func TestSpellingsOfOnePlan(t *testing.T) {
	const plain = "name: p\nstreams:\n  a:\n    topic: a\n    grace: 1m\n    where: x > 1\n  b:\n    topic: b\n    grace: 1m\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, plain)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          utf16,
		"markers":         "# hello\n---\n" + plain + "---\n",
		"reordered":       "streams: {b: {grace: 60s, topic: b, format: json}, a: {where: x>1, topic: a, grace: 1m}}\ntables:\nname: p",
		"merged":          "name: p\nx-base: &base {topic: a, grace: 1m}\nstreams: {a: {<<: *base, where: x > 1}, b: {topic: b, <<: [*base]}}",
		"JSON":            `{"name":"p","streams":{"a":{"topic":"a","grace":"1m","where":"x > 1"},"b":{"topic":"b","grace":"1m"}}}`,
	} {
		same(t, name, parse(t, text).Fingerprint(), want.Fingerprint())
	}
}

func shapes(p *Plan) map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, n := range p.Nodes {
		if shape := n.Shape(); len(shape) > 0 {
			all[n.Name] = shape
		}
	}
	return all
}

// Checkpoints hold these texts: see Shape before changing one.
func TestShapesAreStable(t *testing.T) {
	same(t, "shapes", shapes(parse(t, everything)), map[string]map[string]string{
		"payments":  {"kind": "stream", "dedupe": "by id within 1h"},
		"paid":      {"kind": "stream", "join": "left with stream payments by id as payments, from 0s before to 2h after"},
		"bursts":    {"kind": "stream", "over": "the last 10m by customer (n: count())"},
		"silent":    {"kind": "stream", "match": "by customer within 1d (bought 2 times: >(amount,9), again absent: true)"},
		"customers": {"kind": "table", "key": "id"},
		"sales":     {"kind": "aggregate", "key": "country", "window": "tumbling 1h", "aggregate total": "sum(amount)"},
		"big":       {"kind": "table", "key": "$key", "follows": "sales", "window": "tumbling 1h"},
	})
}

func TestEdits(t *testing.T) {
	before := parse(t, everything)
	for _, c := range []struct {
		old, new string
		reshapes bool
	}{
		{"amount > 0", "amount > 1", false},
		{"who.country", "who.land", false},
		{"retain: 30d", "retain: 7d", false},
		{"grace: 5m", "grace: 6m", false},
		{"to: paid", "to: other", false},
		{"emit: final", "emit: updates", false},
		{"as: who", "as: who, type: left", false},
		{"time: at", "time: at\n    time_zone: Asia/Tokyo", false},
		{"time: at", "time: at\n    time_format: unix_s", false},
		{"tumbling: 1h", "tumbling: 2h", true},
		{"sum(amount)", "max(amount)", true},
		{"group_by: country", "group_by: amount", true},
		{"key: id", "key: mail", true},
		{"times: 2", "times: 3", true},
	} {
		after := parse(t, strings.Replace(everything, c.old, c.new, 1))
		same(t, c.new+" changes a shape", !cmp.Equal(shapes(before), shapes(after)), c.reshapes)
		same(t, c.new+" changes the fingerprint", before.Fingerprint() != after.Fingerprint(), true)
	}
}

func TestSpecBuiltInGo(t *testing.T) {
	ready, err := expr.Parse("a > 1")
	if err != nil {
		t.Fatal(err)
	}
	spec := &Spec{Name: "p", Tables: []NodeSpec{{Name: "t", Topic: "t", Where: Expression{Ready: ready}}}}
	p, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "fingerprint", p.Fingerprint(), parse(t, "name: p\ntables: {t: {topic: t, where: a > 1}}").Fingerprint())
	spec.Tables[0].Retain = "1h"
	if _, err := Compile(spec); err == nil || !strings.HasPrefix(err.Error(), "tables.t.retain: `retain` needs a `grace`") {
		t.Errorf("got %v", err)
	}
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	type object struct {
		Properties  map[string]any
		Definitions map[string]*object
		Enum        []string
	}
	var root object
	if err := json.Unmarshal(Schema(), &root); err != nil {
		t.Fatal(err)
	}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || keysOf(typ) == nil {
			return
		}
		o := &root
		if name := strings.ToLower(strings.TrimSuffix(typ.Name(), "Spec")); name != "" {
			o = root.Definitions[name]
			if o == nil {
				t.Fatalf("the schema lacks %s", name)
			}
		}
		same(t, typ.Name(), slices.Sorted(maps.Keys(o.Properties)), slices.Sorted(slices.Values(keysOf(typ))))
		for f := range typ.Fields() {
			visit(f.Type)
		}
	}
	visit(reflect.TypeFor[Spec]())
	_, values := format.Names()
	same(t, "formats", slices.Sorted(slices.Values(root.Definitions["format"].Enum)), slices.Sorted(slices.Values(values)))
}
