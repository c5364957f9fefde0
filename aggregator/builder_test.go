package aggregator_test

import (
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/testenv"
)

func build(t testing.TB, b *aggregator.Builder) *aggregator.Pipeline {
	t.Helper()
	p, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func fingerprint(p *aggregator.Pipeline) string { return plan.Unseal(p).Fingerprint() }

var twins = map[string]struct {
	file  string
	build func(b *aggregator.Builder)
}{
	"sources": {`
partitions: 4
streams:
  raw: {topic: raw, start: latest, format: text, key_format: long, idle: 5s, advance_when_idle: true, max_ahead: off, to: {topic: copy, format: text}}
  dated: {topic: dated, time: day, time_format: '%d/%m/%Y', time_zone: Asia/Tokyo, grace: 1d, explode: items, key: [shop, items.sku], to: items}
tables:
  users: {topic: users, cdc: debezium, key: id, global: true}
`, func(b *aggregator.Builder) {
		b.Partitions(4)
		b.Stream("raw").Topic("raw").Start("latest").Format("text").KeyFormat("long").Idle("5s").AdvanceWhenIdle().MaxAhead("off").To("copy").Format("text")
		b.Stream("dated").Topic("dated").Time("day").TimeFormat("%d/%m/%Y").TimeZone("Asia/Tokyo").Grace("1d").Explode("items").Key("shop", "items.sku").To("items")
		b.Table("users").Topic("users").CDC("debezium").Key("id").Global()
	}},
	"producers and edits": {`
dropped: [old]
streams:
  rows: {topic_pattern: 'rows-.*', format: csv, columns: [a, b], delimiter: ';', compression: gzip, max_jump: 1h}
  items: {topic: batches, key_format: json, key_fields: [shop, id], records: items}
tables:
  large: {from: rows, group_by: a, window: {tumbling: 1d, offset: 6h}, aggregate: {n: count()}, having: n > 1, index: [n], backfill: true, revision: 2, was: big}
`, func(b *aggregator.Builder) {
		b.Dropped("old")
		b.Stream("rows").TopicPattern("rows-.*").Format("csv").Columns("a", "b").Delimiter(";").Compression("gzip").MaxJump("1h")
		b.Stream("items").Topic("batches").KeyFormat("json").KeyFields("shop", "id").Records("items")
		b.Table("large").From("rows").GroupBy("a").Tumbling("1d").Offset("6h").Aggregate("n", "count()").Having("n > 1").Index("n").Backfill().Revision(2).Was("big")
	}},
	"results": {`
streams:
  s: {topic: s, time: now()}
tables:
  days: {from: s, window: {tumbling: 1d, time_zone_from: zone}, aggregate: {n: count()}, derive: {half: n / 2}, to: {topic: days, headers: {n: n}}}
  visits: {from: s, window: {session: 30m, split: 1d, time_zone: Asia/Tokyo}, aggregate: {n: count()}}
`, func(b *aggregator.Builder) {
		b.Stream("s").Topic("s").Time("now()")
		b.Table("days").From("s").Tumbling("1d").TimeZoneFrom("zone").Aggregate("n", "count()").Derive("half", "n / 2").To("days").Header("n", "n")
		b.Table("visits").From("s").Session("30m").Split("1d").TimeZone("Asia/Tokyo").Aggregate("n", "count()")
	}},
	"formats": {`
streams:
  orders:
    topic: orders
    format: protobuf
    schema: testdata/shop.proto
    message: Order
    key_format: protobuf
    key_schema: testdata/shop.proto
    key_message: Id
    registry: true
    to:
      topic: copy
      format: protobuf
      schema: testdata/shop.proto
      message: Order
      key_format: protobuf
      key_schema: testdata/shop.proto
      key_message: Id
      registry: true
      subject: orders
      timestamp: now
`, func(b *aggregator.Builder) {
		encode := func(n *aggregator.Node) *aggregator.Node {
			return n.Format("protobuf").Schema("testdata/shop.proto").Message("Order").
				KeyFormat("protobuf").KeySchema("testdata/shop.proto").KeyMessage("Id").Registry(true)
		}
		encode(encode(b.Stream("orders").Topic("orders")).To("copy")).Subject("orders").Timestamp("now")
	}},
	"windows": {`
streams:
  a: {topic: a, grace: 1m, set: {net: gross - tax, big: net > 9}, where: net > 0, select: {net: net, big: big, who: user.id}}
  b: {topic: b}
tables:
  months: {from: a, group_by: [who, $key], window: {tumbling: 1mo, time_zone: Europe/Oslo}, aggregate: {n: count(), net: sum(net)}, retain: 400d, emit: final, to: months}
  hops: {from: [a, b], group_by: {who: who, odd: net % 2}, window: {hopping: 1h, every: 15m}, aggregate: {n: count()}}
  slides: {from: a, window: {sliding: 10m}, aggregate: {n: count()}}
  visits: {from: a, group_by: who, window: {session: 30m}, aggregate: {n: count()}}
`, func(b *aggregator.Builder) {
		b.Stream("a").Topic("a").Grace("1m").Set("net", "gross - tax").Set("big", "net > 9").Where("net > 0").
			Select("net", "net").Select("big", "big").Select("who", "user.id")
		b.Stream("b").Topic("b")
		b.Table("months").From("a").GroupBy("who", "$key").Tumbling("1mo").TimeZone("Europe/Oslo").
			Aggregate("n", "count()").Aggregate("net", "sum(net)").Retain("400d").Emit("final").To("months")
		b.Table("hops").From("a", "b").GroupByAs("who", "who").GroupByAs("odd", "net % 2").Hopping("1h", "15m").Aggregate("n", "count()")
		b.Table("slides").From("a").Sliding("10m").Aggregate("n", "count()")
		b.Table("visits").From("a").GroupBy("who").Session("30m").Aggregate("n", "count()")
	}},
	"joins": {`
streams:
  clicks: {topic: clicks, grace: 1m}
  shown: {topic: shown, grace: 1m, join: {with: clicks, by: ad, type: outer, within: {before: 0s, after: 10m}}}
  named: {from: clicks, join: {with: users, by: [site, user], as: user, type: left}}
tables:
  users: {topic: users}
  orders: {topic: orders, join: {with: users}}
`, func(b *aggregator.Builder) {
		b.Stream("clicks").Topic("clicks").Grace("1m")
		b.Stream("shown").Topic("shown").Grace("1m").OuterJoin("clicks").By("ad").Within("0s", "10m")
		b.Stream("named").From("clicks").LeftJoin("users").By("site", "user").As("user")
		b.Table("users").Topic("users")
		b.Table("orders").Topic("orders").Join("users")
	}},
	"versions and rankings": {`
streams:
  priced: {topic: orders, grace: 1m, join: {with: prices, by: sku, as_of: true}}
  trend: {from: priced, over: {by: sku, last_records: 10, aggregate: {n: count()}}}
  recent: {from: priced, over: {last: 1h, last_records: 10, aggregate: {n: count()}}}
tables:
  prices: {topic: prices}
  dearest: {from: prices, rank: {by: shop, highest: price, limit: 3}}
  cheapest: {from: prices, rank: {lowest: price, limit: 1}}
`, func(b *aggregator.Builder) {
		b.Stream("priced").Topic("orders").Grace("1m").Join("prices").By("sku").AsOf()
		b.Stream("trend").From("priced").OverLastRecords(10).By("sku").Aggregate("n", "count()")
		b.Stream("recent").From("priced").Over("1h").OverLastRecords(10).Aggregate("n", "count()")
		b.Table("prices").Topic("prices")
		b.Table("dearest").From("prices").RankHighest("price", 3).By("shop")
		b.Table("cheapest").From("prices").RankLowest("price", 1)
	}},
	"sequences": {`
streams:
  once: {topic: tries, grace: 1m, dedupe: {by: id, within: 1h}}
  stuck:
    from: once
    match: {by: card, within: 10m, steps: [{name: fails, when: not ok, times: 3}, {name: fine, when: ok, absent: true}]}
tables:
  busiest: {from: once, over: {by: card, last: 10m, aggregate: {recent: count()}}, aggregate: {most: max(recent)}}
`, func(b *aggregator.Builder) {
		b.Stream("once").Topic("tries").Grace("1m").Dedupe("1h").By("id")
		b.Stream("stuck").From("once").Match("10m").By("card").When("fails", "not ok").Times(3).When("fine", "ok").Absent()
		b.Table("busiest").From("once").Over("10m").By("card").Aggregate("recent", "count()").GroupBy().Aggregate("most", "max(recent)")
	}},
}

func TestTheBuilderSaysAllThatAFileCan(t *testing.T) {
	used := map[string]bool{}
	for name, twin := range twins {
		loaded, err := aggregator.Parse(name, []byte("name: twin"+twin.file))
		if err != nil {
			t.Fatal(err)
		}
		b := aggregator.New("twin")
		twin.build(b)
		built := build(t, b)
		if fingerprint(built) != fingerprint(loaded) {
			t.Errorf("%s: the two differ", name)
			plan.Unseal(built).Describe(t.Output(), (*plan.Node).Lines)
			plan.Unseal(loaded).Describe(t.Output(), (*plan.Node).Lines)
		}
		noteKeys(reflect.ValueOf(plan.Unseal(built).Spec()), used)
	}
	maps.DeleteFunc(used, func(_ string, isUsed bool) bool { return isUsed })
	if len(used) > 0 {
		t.Errorf("no twin has these keys of the file, so the builder may lack them: %v", used)
	}
}

// noteKeys records, for each key of the file within v, whether it is given.
func noteKeys(v reflect.Value, used map[string]bool) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			noteKeys(v.Index(i), used)
		}
	case reflect.Struct:
		for field, part := range v.Fields() {
			if key := field.Tag.Get("key"); key != "" {
				key = v.Type().Name() + "." + key
				used[key] = used[key] || !part.IsZero()
				noteKeys(part, used)
			}
		}
	}
}

// here returns its caller's place, as an error gives it.
func here() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("builder_test.go:", line)
}

func TestMistakesNameTheNodeAndTheCall(t *testing.T) {
	type hidden struct{ Inner []struct{ count int } }
	handle := func(*aggregator.Context[int], aggregator.Record[any]) error { return nil }
	plain := aggregator.Processor[any, int]{Name: "p", OnRecord: handle}
	timed := plain
	timed.OnTimer = func(*aggregator.Context[int], aggregator.Timer) error { return nil }
	lossy := aggregator.Processor[any, hidden]{Name: "p", OnRecord: func(c *aggregator.Context[hidden], _ aggregator.Record[any]) error {
		c.State.Inner[0].count++
		return nil
	}}
	same := aggregator.Map("same", func(r aggregator.Record[any]) (any, error) { return r.Value, nil })
	all := aggregator.Filter("all", func(aggregator.Record[any]) (bool, error) { return true, nil })

	type node = *aggregator.Node
	for _, test := range []struct {
		site, from string
		mistake    func(n node)
		want       string
	}{
		{here(), "", func(n node) { n.From("event") }, "there is no stream or table `event`\n  Did you mean `events`?"},
		{here(), "events", func(n node) { n.Set("a.b", "1 +") }, ""},
		{here(), "events", func(n node) { n.Grace("soon") }, "soon"},
		{here(), "events", func(n node) { n.Aggregate("n", "cuont()") }, "did you mean count?"},
		{here(), "events", func(n node) { n.GroupBy("a") }, "`group_by` needs `aggregate`"},
		{here(), "events", func(n node) { n.Dedupe("1h").By("id") }, "needs a `grace`"},
		{here(), "events", func(n node) { n.Where("") }, "Where is given an empty text"},
		{here(), "events", func(n node) { n.Key() }, "Key is given no expression"},
		{here(), "events", func(n node) { n.Where("a").Apply(all) }, "the Filter all repeats what the call at builder_test.go:"},
		{here(), "events", func(n node) { n.Apply(same).Where("a") }, "Where is written after the Map same, but would run before it"},
		{here(), "events", func(n node) { n.Select("a", "a").Apply(same) }, "can't share a node"},
		{here(), "events", func(n node) { n.By("a") }, "By belongs right after a join"},
		{here(), "events", func(n node) { n.Match("1m").Times(2) }, "Times belongs right after When"},
		{here(), "events", func(n node) { n.Match("1m").When("a", "a").Times(0) }, "at least 1"},
		{here(), "events", func(n node) { n.Apply(nil) }, "Apply is given nil"},
		{here(), "events", func(n node) { n.Apply(aggregator.Filter[any]("f", nil)) }, "the Filter f lacks a function"},
		{here(), "events", func(n node) { n.Apply(aggregator.Processor[any, int]{OnRecord: handle}) }, "the Processor has no name"},
		{here(), "events", func(n node) { n.Apply(lossy) }, "leaves out the field count"},
		{here(), "events", func(n node) { n.Apply(timed) }, "a timer in event time needs a `grace`"},
		{here(), "events", func(n node) { n.Apply(plain).Aggregate("n", "count()") }, "a table with a Processor can't have `aggregate`"},
		{here(), "events", func(n node) { n.Apply(plain).Grace("1s").Retain("1h") }, "Set a timer"},
		{here(), "rows", func(n node) { n.Apply(plain) }, "a Processor takes records"},
		{here(), "", func(n node) { n.EmittedBy("rows") }, "is a table"},
	} {
		b := aggregator.New("test")
		b.Stream("events").Topic("events")
		b.Table("rows").Topic("rows")
		n := b.Table("t")
		if test.from != "" {
			n.From(test.from)
		}
		test.mistake(n)
		if _, err := b.Build(); err == nil || !strings.HasPrefix(err.Error(), test.site+": table t: ") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v\nwant %q", test.site, err, test.want)
		}
	}
}

func TestAFunctionsNameIsInTheFingerprint(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"one", "two"} {
		yes := func(aggregator.Record[any]) (bool, error) { return true, nil }
		for _, step := range []aggregator.Step{
			aggregator.Filter(name, yes), aggregator.Map(name, yes), aggregator.Key(name, yes),
			aggregator.Aggregate[any, bool, bool]{Name: name, Add: yes, Merge: func(a, _ bool) bool { return a }, Result: func(a bool) bool { return a }},
			aggregator.Processor[any, int]{Name: name, OnRecord: func(*aggregator.Context[int], aggregator.Record[any]) error { return nil }},
		} {
			b := aggregator.New("test")
			b.Table("t").Topic("in").Apply(step)
			seen[fingerprint(build(t, b))] = true
		}
	}
	expect(t, "different fingerprints", len(seen), 10)
}

func TestExtendAddsGoStepsToAFile(t *testing.T) {
	loaded, err := aggregator.Parse("file.yaml", []byte("name: test\nstreams:\n  words: {topic: words, where: len(word) > 1}"))
	if err != nil {
		t.Fatal(err)
	}
	before := fingerprint(loaded)
	b := loaded.Extend()
	n := b.Table("shouts").From("words").Apply(aggregator.Key("upper", func(r aggregator.Record[struct{ Word string }]) (string, error) {
		return strings.ToUpper(r.Value.Word), nil
	}))
	extended := build(t, b)
	n.To("later")

	d := testenv.NewDriver(t, extended)
	d.Send("words", "", `{"word":"a"}`)
	d.Send("words", "", `{"word":"hey"}`)
	expect(t, "rows", table(d, "shouts"), map[string]string{"HEY": `{"word":"hey"}`})
	expect(t, "the file's pipeline", fingerprint(build(t, loaded.Extend())), before)
	expect(t, "the built pipeline", fingerprint(build(t, extended.Extend())), fingerprint(extended))
}

func TestExtendFindsSchemasBesideTheFile(t *testing.T) {
	loaded, err := aggregator.Parse("testdata/file.yaml", []byte("name: test\ntables:\n  orders: {topic: orders, format: protobuf, schema: shop.proto, message: Order}"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "the extended pipeline", fingerprint(build(t, build(t, loaded.Extend()).Extend())), fingerprint(loaded))
}

func TestWhatMakesAGroupsKeyIsTiedToItsRows(t *testing.T) {
	constant := func(aggregator.Record[any]) (int, error) { return 1, nil }
	shapes := map[string]bool{}
	for _, key := range []func(*aggregator.Node){
		func(n *aggregator.Node) {},
		func(n *aggregator.Node) { n.Key("a") },
		func(n *aggregator.Node) { n.Key("b") },
		func(n *aggregator.Node) { n.Apply(aggregator.Key("a", constant)) },
		func(n *aggregator.Node) { n.Apply(aggregator.Key("b", constant)) },
	} {
		b := aggregator.New("test")
		n := b.Table("t").Topic("in")
		key(n)
		n.GroupBy("$key").Aggregate("n", "count()")
		shapes[fmt.Sprint(plan.Unseal(build(t, b)).Node("t").Shape())] = true
	}
	expect(t, "different shapes", len(shapes), 5)
}
