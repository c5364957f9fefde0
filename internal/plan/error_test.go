package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// around is a valid pipeline that a case adds its node `x` to.
const around = `name: p
streams:
  s: {topic: s}
  g: {topic: g, grace: 1m}
  narrow: {from: s, select: {a: a}}
%s
tables:
  t: {topic: t}
  u: {topic: u, key: [a, b]}
  w: {from: g, window: {tumbling: 1h}, aggregate: {n: count()}}
%s
`

func stream(body string) string { return fmt.Sprintf(around, "  x:\n    "+lines(body), "") }
func table(body string) string  { return fmt.Sprintf(around, "", "  x:\n    "+lines(body)) }
func lines(body string) string  { return strings.ReplaceAll(body, "; ", "\n    ") }

const count = "; aggregate: {n: count()}"

// Each case has one fault, which must be reported once, at the ‸.
var faults = []struct{ file, want string }{
	// The file.
	{"‸", "empty"},
	{"‸- name: p", "a pipeline must be a map"},
	{"name: p\nstreams:\n‸\ts: {topic: s}", "a tab"},
	{"name: caf‸\xe9", "not UTF-8"},
	{"name: p\nstreams:\n‸\u00a0 s: {topic: s}", "no-break space"},
	{"name:‸\u00a0p", "no-break space"},
	{"‸```yaml\nname: p\n```", "code fence"},
	{stream("from: s") + "‸---\nname: q", "second YAML document"},
	{"name: p\nstreams:\n  s:\n    topic: s\n    time: t\n   ‸grace: 1m\n", "indented like"},
	{"name: p\nx-a: ‸&a [*a]", "nested more than"},
	{"‸streams: {s: {topic: s}}", "no `name`"},
	{"‸name: p", "no streams and no tables"},
	{"name: ‸a b\nstreams: {s: {topic: s}}", "can't name a pipeline"},
	{stream("from: s") + "partitions: ‸257", "from 1 to 256"},
	{stream("from: s") + "partitions: ‸010", "whole number"},
	{stream("from: s") + "‸y: {topic: y}", "under `streams` or `tables`"},

	// YAML's traps.
	{stream("from: s; where: ‸!isRobot"), "Write `not`"},
	{stream("from: s; where: ‸! isRobot"), "Write `not`"},
	{stream("from: s; ‸where:"), "has no value"},
	{stream(`from: s; where: ‸"a" == b`), `where: '"a" == b'`},
	{stream("from: s; where: ‸a ? b : c"), "where: 'a ? b : c'"},
	{stream("from: s; where: ‸[a, b]"), "YAML reads this as a list"},
	{stream(`from: s; set: {kind: ‸"bot"}`), `'"bot"'`},
	{table("from: s; aggregate: {p: ‸percentile(x, 95)}"), "at a comma"},
	{table(`from: s; group_by: [a, ‸b + "x, y"]` + count), "at a comma"},
	{table("from: s; window: {‸tumbling:1h}" + count), "space after the colon"},
	{stream("from: s; where: a; ‸where: b"), "given twice, first on line 8"},
	{stream("topic: ‸null"), "is null"},

	// Keys and names.
	{stream("‸form: s"), "Did you mean `from`?"},
	{stream("from: s; ‸filter: a"), "Did you mean `where`?"},
	{stream("from: s; ‸group_by: a"), "belongs under `tables`"},
	{table("from: s; window: {tumbling: 1h, ‸grace: 1m}" + count), "directly under a stream or table"},
	{stream("from: ‸narow"), "Did you mean `narrow`?"},
	{stream("from: [s, ‸s]"), "twice"},
	{stream("from: ‸x"), "x reads x"},
	{"name: p\nstreams:\n  a: {from: b}\n  b: {topic: b, join: {with: ‸a}}", "b reads a reads b"},
	{"name: p\nstreams: {a: {topic: a}}\ntables: {‸A: {topic: b}}", "taken by the stream `a`"},
	{"name: p\ntables: {‸SQLite_x: {topic: b}}", "sqlite_"},
	{"name: p\ntables: {‸a-b: {topic: b}}", "can't name a stream or table"},
	{"name: p\ntables: {‸a: {key: b}}", "has no input"},
	{stream("from: s; set: {‸$key: a}"), "built in"},

	// Sources and outputs.
	{stream("topic: a; ‸from: s"), "both `topic` and `from`"},
	{stream("topic: ‸${NOPE}-x"), "NOPE is not set"},
	{stream("topic: ‸a b"), "can't name a Kafka topic"},
	{stream("from: s; ‸time: t"), "Move it to the node that has the `topic`"},
	{stream("topic: a; format: ‸jsn"), "Did you mean `json`?"},
	{stream("topic: a; ‸time_zone: Europe/Berlin"), "no effect without `time`"},
	{stream("topic: a; time: t; time_zone: ‸Mars/Base"), "Mars/Base"},
	{stream(`topic: a; time: ‸'"at"'`), "would never move"},
	{stream("topic: a; grace: ‸soon"), "soon"},
	{stream("topic: a; idle: ‸0s"), "more than zero"},
	{stream("topic: a; start: ‸1500"), "no place to start"},
	{stream("topic: s; ‸start: latest"), "the same `start`"},
	{stream("topic: a; ‸cdc: debezium"), "belongs under `tables`"},
	{table("topic: a; ‸cdc: debezium" + count), "read as a stream"},
	{stream("from: s; to: ‸t"), "its own output"},
	{stream("from: s; to: {topic: ‸p-changelog}"), "internal topics"},

	// Steps.
	{stream("from: s; where: ‸1"), "needs a condition"},
	{stream("from: s; explode: ‸a.b"), "top-level field"},
	{stream("from: g; explode: a; ‸dedupe: {by: a, within: 1h}"), "can't share a node"},
	{stream("from: s; ‸dedupe: {by: a, within: 1h}"), "`grace: 1m` on the stream `s`"},
	{stream("from: g; ‸dedupe: {by: a}"), "needs `within`"},
	{stream("from: s; ‸over: {last: 1h, aggregate: {n: count()}}"), "needs a `grace`"},
	{stream("from: g; match: {by: a, within: 1h, steps: [{name: a, when: b, ‸absent: true}]}"), "first step"},
	{stream("from: g; match: {by: a, within: 1h, steps: [{name: a, when: b}, {name: b, when: b, ‸absent: true}, {name: c, when: b}]}"), "only the last"},
	{stream("from: g; match: {by: a, within: 1h, steps: [{name: a, when: b}, {‸name: a, when: b}]}"), "twice"},
	{stream("from: s; select: {a: a}; key: ‸b"), "leaves no field `b`"},
	{table("topic: a; ‸explode: b"), "takes rows that change"},

	{stream("from: g; ‸over: {aggregate: {n: count()}}"), "`last` or `last_records`"},
	{stream("from: g; over: {last_records: ‸0, aggregate: {n: count()}}"), "from 1 up"},

	// Rankings.
	{stream("from: t; ‸rank: {highest: a, limit: 1}"), "not a table `from` a table"},
	{table("topic: a; ‸rank: {highest: a, limit: 1}"), "not a table `from` a table"},
	{table("from: t; ‸rank: {limit: 1}"), "`highest` or `lowest`"},
	{table("from: t; rank: {highest: a, ‸lowest: a, limit: 1}"), "both"},
	{table("from: t; ‸rank: {highest: a}"), "needs `limit`"},
	{table("from: t; rank: {highest: a, limit: ‸1001}"), "from 1 to 1000"},
	{table("from: t; rank: {highest: ‸1, limit: 1}"), "the same for every row"},
	{table("from: t; rank: {highest: ‸a > 1, limit: 1}"), "every row would be rejected"},
	{table("from: w; rank: {lowest: ‸m, limit: 1}"), "no field `m`"},

	// Windows of windows.
	{table("from: w; ‸window: {tumbling: 90m}" + count), "would split"},
	{table("from: w; ‸window: {tumbling: 30m}" + count), "would split"},
	{table("from: w; ‸window: {hopping: 150m, every: 1h}" + count), "would split"},
	{table("from: w; ‸window: {tumbling: 1d, time_zone: Asia/Kolkata}" + count), "would split"},
	{table("from: w; ‸window: {tumbling: 1d, time_zone: Australia/Lord_Howe}" + count), "would split"},
	{table("from: w; ‸window: {session: 1d}" + count), "reads whole windows"},
	{table("from: w; ‸grace: 0s; window: {tumbling: 1d}; emit: final" + count), "can still change"},
	{table("from: w; join: {with: t}; window: {tumbling: 1d}; ‸emit: final" + count), "no window is final"},

	// Joins and merges.
	{stream("from: s; ‸join: {with: t, as_of: true}"), "needs a `grace`"},
	{stream("from: g; join: {with: s, ‸as_of: true}"), "is a stream"},
	{stream("from: g; join: {with: s, within: 1m, ‸as_of: true}"), "is a stream"},
	{stream("from: g; join: {with: ‸w, as_of: true}"), "is windowed"},
	{table("from: t; join: {with: u, ‸as_of: true}"), "takes rows that change"},
	{stream("from: g; ‸join: {with: s}"), "needs `within`"},
	{stream("from: s; ‸join: {with: narrow, within: 1m}"), "needs a `grace`"},
	{stream("from: g; join: {with: s, ‸within: {after: 1m}}"), "needs `before`"},
	{stream("from: s; join: {with: t, ‸within: 1m}"), "two streams"},
	{stream("from: s; join: {with: t, type: ‸outer}"), "a stream can't join a table `outer`"},
	{stream("from: s; join: {with: ‸w}"), "is windowed"},
	{stream("from: s; join: {with: u, ‸by: [a, b, c]}"), "nothing could match"},
	{table("from: t; join: {with: ‸s}"), "rows can't join"},
	{table("from: t; join: {with: u, by: a, type: ‸outer}"), "only by $key"},
	{table("from: w; join: {with: u, type: ‸outer}"), "no window"},
	{stream("from: [s, ‸t]"), "can't merge the stream `s` with the table `t`"},
	{stream("from: ‸[t, u]"), "a stream can't merge tables"},
	{table("from: ‸[t, u]"), "must be grouped"},

	// Tables.
	{table("from: s; ‸group_by: a"), "needs `aggregate`"},
	{table("from: s; group_by: ‸a + 1" + count), "needs a name"},
	{table("from: s; ‸key: a" + count), "no effect"},
	{table("from: narrow; group_by: ‸b" + count), "has no field `b`"},
	{table("from: s; select: {a: a}; aggregate: {n: ‸sum(b)}"), "leaves no field `b`"},
	{table("from: s; group_by: [a.id, ‸b.ID]" + count), "clashes with the group field `id`"},
	{table("from: s; group_by: N; aggregate: {‸n: count()}"), "clashes"},
	{table("from: s; aggregate: {‸Key: count()}"), "the row's key"},
	{table("from: s; window: {session: 1m}; aggregate: {‸WINDOW_END: count()}"), "window's end"},
	{table("from: w; select: {‸window_start: n}"), "window's start"},
	{table("from: s; ‸window: {hopping: 1h}" + count), "needs `every`"},
	{table("from: s; window: {tumbling: 1h, ‸session: 1h}" + count), "both"},
	{table("from: t; ‸window: {tumbling: 1h}" + count), "a window needs a stream"},
	{table("from: s; aggregate:;   n: ‸top([a, $value], 10)"), "would reject every record"},
	{stream("from: g; over: {last: 1m, aggregate: {n: ‸count_distinct_exact(a)}}"), "can't keep every value"},
	{table("from: s; derive: {r: ‸m / 2}" + count), "no field `m`"},
	{table("from: s; derive: {r: ‸q, q: n}" + count), "no field `q`"},
	{table("from: s; derive: {r: ‸$time}" + count), "has only `$key`"},
	{table("from: s; derive: {‸N: 1}" + count), "clashes with the aggregate"},
	{table("from: s; ‸derive: {r: 1}"), "`derive` needs `aggregate`"},
	{table("from: s; to: {topic: o, headers: {h: ‸a}}" + count), "no field `a`"},
	{table("from: s; to: {topic: o, headers: {h: ‸$headers.x}}" + count), "a table's row"},
	{stream("topic: x; time: ‸now() - 5"), "only `time: now()`"},
	{stream("topic: x; time: now(); ‸max_jump: 1h"), "no effect"},
	{table("from: s; window: {tumbling: 1h, ‸split: 1d}" + count), "cuts sessions"},
	{table("from: s; window: {session: 1h, time_zone_from: ‸z}" + count), "works with tumbling windows"},
	{table("from: s; window: {tumbling: 1d, time_zone_from: ‸Europe/Berlin}" + count), "not in the record"},
	{table("from: w; ‸window: {tumbling: 1d, time_zone_from: $key}" + count), "no common bounds"},
	{table("from: t; grace: 1m; ‸retain: 1h" + count), "leave it wrong"},
	{table("from: g; emit: ‸final" + count), "needs a `window`"},
	{table("from: s; window: {tumbling: 1h}; ‸emit: final" + count), "needs a `grace`"},
	{table("from: s; ‸retain: 1h"), "needs a `grace`"},
	{table("from: w; ‸global: true"), "can't be `global`"},
	{table("from: s; index: [‸nn]" + count), "no field `nn` to index"},
	{table("from: s; index: [n, ‸n]" + count), "twice"},
	{table("from: s; index: [‸a.b]"), "top-level fields"},
}

func TestFaults(t *testing.T) {
	for _, c := range faults {
		before, after, _ := strings.Cut(c.file, "‸")
		line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')
		_, err := Parse("f.yaml", []byte(before+after), nil)
		all, _ := errors.AsType[Errors](err)
		if len(all) != 1 || all[0].Line != line || all[0].Column != column || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want one error at %d:%d with %q, got:\n%v", line, column, c.want, err)
		}
	}
}

func TestIndependentFaultsComeTogether(t *testing.T) {
	_, err := Parse("f.yaml", []byte(`name: p
streams:
  a:
    topic: a
    timme: t
  b:
    topic: b
    where: größe > ) 1
tables:
  c:
    from: b
    retain: 1h
  hidden:
    from: a
    retain: 1h
`), nil)
	all, _ := errors.AsType[Errors](err)
	var places []string
	for _, e := range all {
		places = append(places, fmt.Sprint(e.Line, ":", e.Column))
	}
	if got := strings.Join(places, " "); got != "5:5 8:20 12:5" {
		t.Errorf("errors at %s:\n%v", got, err)
	}
	const want = "f.yaml:5:5: unknown key `timme`\n    5 |     timme: t\n      |     ^\n  Did you mean `time`?"
	if first, _ := errors.AsType[*Error](err); first.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", first, want)
	}
}

func TestCommentInsideAnExpression(t *testing.T) {
	_, err := Parse("f.yaml", []byte(stream(`from: s; where: a == "no #1"`)), nil)
	if err == nil || !strings.Contains(err.Error(), `'a == "no #1"'`) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	bomb := "name: p\nx-0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	for want, text := range map[string]string{
		"aliases written out": bomb,
		"at most 1 MiB":       strings.Repeat("# x\n", maxFileSize),
		"nested more than":    "name: " + strings.Repeat("[", 99) + strings.Repeat("]", 99),
	} {
		if _, err := Parse("f.yaml", []byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everything))
	for _, c := range faults {
		f.Add([]byte(strings.Replace(c.file, "‸", "", 1)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := Parse("f.yaml", text, nil)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Message == "" || !strings.HasPrefix(err.Error(), "f.yaml") {
				t.Fatalf("an error that names no file or cause: %v", err)
			}
			return
		}
		p.Describe(new(strings.Builder), (*Node).Lines)
		for _, n := range p.Nodes {
			if n.Table && n.Shape()["kind"] == "" {
				t.Errorf("the table %s has no shape", n.Name)
			}
			for _, in := range n.Inputs() {
				if in.Index >= n.Index {
					t.Errorf("%s comes before its input %s", n.Name, in.Name)
				}
			}
		}
	})
}
