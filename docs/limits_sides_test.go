package docs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/httpserver"
	"github.com/edge/edge/internal/serve/sqlquery"
)

// A probe tries a limit with an input of size n.
type probe struct {
	try     func(t *testing.T, n int) error
	refusal string
	// slack is how far from the figure the limit may lie, where it also counts what the probe can't.
	slack int
}

const (
	smallest = "name: p\nstreams: {s: {topic: in, to: out}}\n"
	// around is more than what a probe's input has besides its bulk.
	around = 100
)

var probes = map[string][]probe{
	"Size of the file": {loading("1 MiB", 0, func(n int) string { return smallest + "#" + xs(n-len(smallest)-1) })},
	"Levels of YAML":   {loading("32 levels", 0, func(n int) string { return smallest + "x-a: " + nested("[", "", "]", n) })},
	"Values, with aliases written out": {loading("100000 values", 200, func(n int) string {
		return smallest + "x-a: &a [" + list(98, "%d") + "]\nx-b: [" + strings.Repeat("*a,", n/100-1) + "]"
	})},
	"Size, with aliases written out": {loading("4 MiB", around, func(n int) string {
		return smallest + "x-a: &a " + xs(n/8) + "\nx-b: [" + strings.Repeat("*a,", 7) + "]"
	})},
	"Nodes":            {loading("1000", 0, func(n int) string { return "name: p\ntables: {" + list(n, "t%d: {topic: in}") + "}" })},
	"State partitions": {loading("256", 0, func(n int) string { return fmt.Sprint(smallest, "partitions: ", n) })},
	"Length of a pipeline's or node's name": {
		loading("128", 0, func(n int) string { return strings.Replace(smallest, ": p", ": "+xs(n), 1) }),
		loading("128", 0, func(n int) string { return strings.Replace(smallest, "{s:", "{"+xs(n)+":", 1) }),
	},
	"Entries in one `set`, `select` or `aggregate`": {
		loading("1000", 0, func(n int) string { return table("set: {" + list(n, "f%d: a") + "}") }),
		loading("1000", 0, func(n int) string { return table("select: {" + list(n, "f%d: a") + "}") }),
		loading("1000", 0, func(n int) string { return table("aggregate: {" + list(n, "f%d: count()") + "}") }),
	},
	"Parts of a key": {
		loading("64", 0, func(n int) string { return table("key: [" + list(n, "f%d") + "]") }),
		loading("64", 0, func(n int) string { return table("aggregate: {n: count()}, group_by: [" + list(n, "f%d") + "]") }),
	},
	"Steps of a pattern": {loading("64", 0, func(n int) string { return pattern(list(n, "{name: s%d, when: ok}")) })},
	"`times` of a step":  {loading("1000", 0, func(n int) string { return pattern(fmt.Sprintf("{name: a, when: ok, times: %d}", n)) })},
	"k of `top`, n of `collect`": {
		loading("1000", 0, func(n int) string { return table(fmt.Sprintf(`aggregate: {a: "top(v, %d)"}`, n)) }),
		loading("1000", 0, func(n int) string { return table(fmt.Sprintf(`aggregate: {a: "collect(v, %d)"}`, n)) }),
	},
	"Hopping windows that hold one record": {loading("10000", 0, func(n int) string {
		return table(fmt.Sprintf("window: {hopping: %ds, every: 1s}, aggregate: {n: count()}", n))
	})},
	"Size of an expression": {loading("limit", 0, func(n int) string { return table("where: " + xs(n)) })},
	"Terms of an expression": {loading("terms", 0, func(n int) string {
		return table(`set: {b: "[` + strings.Repeat("a,", n-2) + `a]"}`)
	})},

	"Levels of JSON": {processing("", "malformed: ", 0, func(n int) string { return nested(`{"a":`, "1", "}", n) })},
	"Levels of Avro or Protobuf": {
		decoding("avro", `{"type":"record","name":"R","fields":[{"name":"r","type":{"type":"array","items":"R"}}]}`, "128 deep", 2, func(n int) []byte {
			return []byte(nested("\x02", "\x00", "\x00", n/2-1))
		}),
		decoding("protobuf", `syntax = "proto3"; message M { M m = 1; }`, "128 deep", 1, func(n int) (data []byte) {
			for range n - 1 {
				data = protowire.AppendBytes([]byte{0x0a}, data)
			}
			return data
		}),
	},
	"Values in an Avro or Protobuf record": {
		decoding("avro", `{"type":"array","items":"null"}`, "2000000 values", 0, func(n int) []byte { return append(binary.AppendVarint(nil, int64(n)), 0) }),
		decoding("protobuf", `syntax = "proto3"; message M { repeated bool b = 1; }`, "2000000 values", 1, func(n int) []byte {
			return protowire.AppendBytes([]byte{0x0a}, make([]byte, n))
		}),
	},
	"Levels of Kafka Connect's schema": {processing("", "malformed: ", 0, func(n int) string {
		return `{"schema":` + nested(`{"type":"array","items":`, `{"type":"int32"}`, "}", n) + `,"payload":` + nested("[", "1", "]", n) + "}"
	})},
	"Digits on either side of the point, in arithmetic": {
		processing("set: {b: a + 1}", "1000 digits", 0, func(n int) string { return `{"a":` + strings.Repeat("1", n) + "}" }),
		processing("set: {b: a + 1}", "1000 digits", 0, func(n int) string { return `{"a":0.` + strings.Repeat("1", n) + "}" }),
	},
	"Data that an expression builds or loops over, for one record": {
		processing(`select: {b: 'len(repeat("x", n))'}`, "64 MiB", around, func(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }),
	},
	"Numbers in a range": {processing("select: {b: len(1..n)}", "100000 numbers", 0, func(n int) string { return fmt.Sprintf(`{"n":%d}`, n) })},
	"A table's key":      {processing("key: a", "the limit is 65536", 0, padded)},
	"A row, or a record that is repartitioned, held or written to `to`": {processing("", "the limit is 4194304", around, padded)},
	"What `explode` repeats of one record, for all its elements": {
		processing("explode: items, aggregate: {n: count(a)}", "the limit is 67108864", 0, func(n int) string {
			return `{"a":"` + xs((n+1023)/1024) + `","items":[` + list(1024, "%d") + "]}"
		}),
	},
	"Key, value or message in a rejected record": {{refusal: "cut short", try: func(t *testing.T, n int) error {
		if rejection := reject(t, "", xs(n)); len(rejection.Field("value").Text()) < n && rejection.Field("truncated").Bool() {
			return errors.New("cut short")
		} else if rejection.Field("value").Text() != xs(n) {
			t.Errorf("the value has %d bytes of %d, and isn't marked", len(rejection.Field("value").Text()), n)
		}
		return nil
	}}},

	"A line, row or record": {reading("16 MiB", func(n int) string { return padded(n-len(`{"a":""}`)) + "\n" })},
	"Columns":               {reading("16384 cells", func(n int) string { return list(n, "c%d") + "\n" + list(n, "%d") + "\n" })},

	// net/http allows a buffer's worth more.
	"URL and headers": {{refusal: "431", slack: 4096 + around, try: requesting}},

	"A statement":       {querying("length limit", 0, func(n int) string { return "SELECT 1" + strings.Repeat(" ", n-len("SELECT 1")) })},
	"Rows of an answer": {querying("100000 rows", 0, func(n int) string { return counting(n, "1") })},
	"Size of an answer": {querying("size limit of 32 MiB", 16*around, func(n int) string { return counting(16, fmt.Sprintf("hex(zeroblob(%d))", n/32)) })},
	"One text or blob":  {querying("size limit of 4.0 MiB", 0, func(n int) string { return fmt.Sprintf("SELECT length(zeroblob(%d))", n) })},
}

func xs(n int) string { return strings.Repeat("x", n) }

func padded(n int) string { return `{"a":"` + xs(n) + `"}` }

func nested(open, inner, end string, n int) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

// list formats the numbers below n, with commas between.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func table(keys string) string { return "name: p\ntables: {t: {topic: in, " + keys + "}}" }

func pattern(steps string) string {
	return "name: p\nstreams: {s: {topic: in, to: out, grace: 0s, match: {by: id, within: 1s, steps: [" + steps + "]}}}"
}

func counting(rows int, column string) string {
	return fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) SELECT %s FROM n", rows, column)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *plan.Plan {
	p, err := plan.Parse("p.yaml", []byte(text), nil)
	check(t, err)
	return p
}

func loading(refusal string, slack int, file func(n int) string) probe {
	return probe{func(_ *testing.T, n int) error {
		_, err := plan.Parse("p.yaml", []byte(file(n)), nil)
		return err
	}, refusal, slack}
}

// reject gives a table one record, and returns its rejection, or null.
func reject(t *testing.T, keys, record string) (rejection value.Value) {
	p, err := local.Open(engine.Config{Plan: parse(t, table(keys)), Memory: 16 << 20}, func(json []byte) { rejection = value.Trusted(string(json)) })
	check(t, err)
	defer p.Close()
	p.AddPartition("in", 0)
	check(t, p.Send(&engine.Input{Topic: "in", Key: []byte("k"), Value: []byte(record)}))
	check(t, p.Settle())
	return rejection
}

func processing(keys, refusal string, slack int, record func(n int) string) probe {
	return probe{func(t *testing.T, n int) error {
		if r := reject(t, keys, record(n)); !r.IsNull() {
			return fmt.Errorf("%s: %s", r.Field("reason").Text(), r.Field("message").Text())
		}
		return nil
	}, refusal, slack}
}

func decoding(name, schema, refusal string, slack int, record func(n int) []byte) probe {
	return probe{func(t *testing.T, n int) error {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "schema"), []byte(schema), 0o600))
		file, err := format.LoadFile(name, dir, "schema")
		check(t, err)
		decoder, err := format.NewDecoder(format.Spec{Name: name, File: file, SurelyBare: true}, nil, nil)
		check(t, err)
		_, err = decoder.Decode(record(n), nil)
		return err
	}, refusal, slack}
}

func reading(refusal string, file func(n int) string) probe {
	return probe{func(_ *testing.T, n int) error {
		r, err := inputfile.NewReader(strings.NewReader(file(n)), inputfile.Options{})
		if err == nil {
			_, err = r.Next()
		}
		return err
	}, refusal, 0}
}

func requesting(t *testing.T, n int) error {
	server, err := httpserver.Listen(httpserver.Address{Host: "127.0.0.1"})
	check(t, err)
	defer server.Close()
	server.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), slog.New(slog.DiscardHandler))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL()+"/"+xs(n), nil)
	check(t, err)
	answer, err := new(http.Transport).RoundTrip(request)
	check(t, err)
	defer answer.Body.Close()
	if _, err = io.Copy(io.Discard, answer.Body); answer.StatusCode != http.StatusOK {
		return errors.New(answer.Status)
	}
	return err
}

func querying(refusal string, slack int, statement func(n int) string) probe {
	return probe{func(t *testing.T, n int) error {
		request := sqlquery.Request{SQL: statement(n), MayRead: func(string) bool { return false }}
		_, err := sqlquery.New(parse(t, table("")), sqlquery.Limits{}).Query(t.Context(), request)
		return err
	}, refusal, slack}
}
