package scaffold

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/eval"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/testenv"
)

var remarks = regexp.MustCompile(`(?m) +# [A-Z].*$`)

func expectLines(t *testing.T, file string, want ...string) {
	t.Helper()
	for _, line := range want {
		if !strings.Contains(remarks.ReplaceAllString(file, ""), " "+line+"\n") {
			t.Errorf("no line %q in\n%s", line, file)
		}
	}
}

// fromText returns the pipeline for a file, and what that makes of the same file.
func fromText(t *testing.T, topic, content string) (file, results string) {
	t.Helper()
	sample, err := FromFile(topic, strings.NewReader(content), inputfile.Encoding{})
	if err == nil {
		file, err = Pipeline(sample, &format.Env{})
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, content)
	}
	p, err := plan.Parse("p.yaml", []byte(file), nil)
	if err != nil {
		t.Fatal(err)
	}
	var out, rejected strings.Builder
	job := eval.Job{
		Plan: p, Inputs: []eval.Input{{Topic: topic, Size: -1, Reader: strings.NewReader(content)}}, Formats: &format.Env{Rehearsal: true},
		Now: 1.8e12, Format: "jsonl", Results: &out, Rejected: &rejected, Summary: io.Discard,
	}
	if err := job.Run(t.Context()); err != nil || rejected.Len() > 0 {
		t.Errorf("%v\n%s\n%s", err, rejected.String(), file)
	}
	return file, out.String()
}

func TestAFilesPipelineUsesAllItsRecords(t *testing.T) {
	for _, test := range []struct {
		name, topic, content, result string
		lines                        []string
	}{
		{"orders", "orders", `{"order_id":1,"born":"1990-05-01","at":"2025-03-01T09:00:00Z","country":"DE","qty":1,"price":0.1}
			{"order_id":2,"born":"1991-05-01","at":"2025-03-01T09:30:00Z","country":"DE","qty":1,"price":0.2}
			{"order_id":3,"born":"1992-05-01","at":"2025-03-01T12:00:00Z","country":"FR","qty":2,"price":5}`,
			`"records":2,"sum_price":0.3`, []string{"format: json", "time: at", "grace: 5m", "group_by: country", "window: {tumbling: 1h}"}},
		{"a spreadsheet, newest first", "2025.sales.v1", "Order Date;Shop's Name;Total Price\r\n25.03.2025 10:00;A;1\r\n02.03.2025 10:00;B;2\r\n01.03.2025 10:00;A;3\r\n",
			`"sum_total_price":3`, []string{"sales_v1:", "time_format: '%d.%m.%Y %H:%M'", "# grace: 5m", `shop_s_name: '$value["Shop''s Name"]'`, "window: {tumbling: 1d}"}},
		{"dates that read both ways", "t", "when,n\n03/04/2025,1\n", `"records":1`, []string{"# time: when"}},
		{"nested, in epoch milliseconds", "clicks", `{"id":1740819600001,"meta":{"eventTime":1740819600000},"user":{"id":7}}
			{"id":1740819600002,"meta":{"eventTime":1740819000000},"user":{"id":7}}
			{"id":1740819600003,"meta":{"eventTime":1740819600000},"user":{"id":8}}`,
			`"id":8`, []string{"time: meta.eventTime", "grace: 1h", "id: user.id", "window: {tumbling: 1m}"}},
		{"Debezium", "shop.public.customers", `{"before":null,"after":{"id":1,"city":"Oslo","balance":5},"op":"c"}
			{"before":null,"after":{"id":2,"city":"Oslo","balance":6},"op":"r"}
			{"before":null,"after":{"id":3,"city":"Rome","balance":7},"op":"r"}
			{"before":{"id":1},"after":null,"op":"d"}`,
			`"city":"Oslo","records":1,"sum_balance":6`, []string{"cdc: debezium", "key: id", "customers_by_city:"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			file, results := fromText(t, test.topic, test.content)
			expectLines(t, file, test.lines...)
			if !strings.Contains(results, test.result) {
				t.Errorf("no %s in\n%s", test.result, results)
			}
		})
	}
}

func TestAnyNamesMakeAFileThatRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 3))
	names := []string{"key", "Key", "records", "window_start", "in", "null", "Null", "count", "", "a\nb: c", "#", "x #y", "it's", `"\`, "${HOME}", "$key", "9", "é", "名前", "\u2028", "a.b", "sum_x", "x", "y", "true", "at"}
	topics := []string{"t", "007", "sqlite_x", "null", "a..b", "_", "x-stats-changelog", "in", strings.Repeat("t", 249)}
	for i := range 60 {
		order := random.Perm(len(names))
		var content string
		for row := range 4 {
			content += value.Object([]value.Field{
				{Name: names[order[0]], Value: value.Text(names[order[3+row%2]] + "\n#")},
				{Name: names[order[1]], Value: value.Int(int64(row))},
				{Name: names[order[2]], Value: value.Text(fmt.Sprintf("2025-03-01T09:00:0%dZ", row))},
			}).String() + "\n"
		}
		if file, results := fromText(t, topics[i%len(topics)], content); strings.Count(results, `"records":2`) != 2 {
			t.Fatalf("%s\n%s\n%s", content, file, results)
		}
	}
}

func TestATopicsFormatIsRecognised(t *testing.T) {
	const schema = `{"type":"record","name":"Order","fields":[{"name":"country","type":"string"},{"name":"amount","type":"long"}]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s", r.Method, r.URL)
		}
		fmt.Fprintf(w, `{"schema":%s}`, strconv.Quote(schema))
	}))
	defer server.Close()
	schemas, err := registry.NewOneShot(registry.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	const frame = "\x00\x00\x00\x00\x07"
	env := testenv.Services(t)
	for _, test := range []struct {
		key, value string
		registry   *registry.Client
		lines      []string
	}{
		{"u1", `{"page":"/","user":"u1"}`, nil, []string{"format: json", "group_by: user"}},
		{"\x00\x00\x00\x00\x00\x00\x00\x07", "GET /index.html", nil, []string{"format: text", "key_format: long"}},
		{"", `[{"page":"/"},{"page":"/a"}]`, nil, []string{"records: $value", "group_by: page"}},
		{"", string(zstd.EncodeTo(nil, []byte("{\"page\":\"/\"}\n{\"page\":\"/a\"}\n"))), nil, []string{"format: json_lines", "compression: zstd", "group_by: page"}},
		{"", frame + `{"page":"/"}`, nil, []string{"format: json_schema", "group_by: page"}},
		{"", frame + "\x04DE\x0a", nil, []string{"format: avro", "records: count()"}},
		{"", frame + "\x04DE\x0a", schemas, []string{"format: avro", "group_by: country", "sum_amount: sum(amount)"}},
		{"", frame + "\x00\x0a\x02DE", nil, []string{"format: protobuf"}},
		{`{"id":1}`, `{"schema":{"type":"struct","fields":[]},"payload":{"op":"c","before":null,"after":{"id":1}}}`, nil, []string{"cdc: debezium"}},
	} {
		topic := env.Name("sample")
		env.CreateTopic(topic, 3)
		env.Produce(topic, testenv.Record(test.key, test.value), testenv.Record(test.key, test.value), &kgo.Record{Key: []byte("gone")})
		sample, err := FromKafka(t.Context(), topic, kgo.SeedBrokers(env.Brokers...))
		if err != nil || len(sample.Records) != 3 {
			t.Fatal(sample, err)
		}
		file, err := Pipeline(sample, &format.Env{Registry: test.registry})
		if err != nil {
			t.Fatal(err)
		}
		expectLines(t, file, test.lines...)
	}

	topic := env.Name("empty")
	env.CreateTopic(topic, 1)
	if _, err := FromKafka(t.Context(), topic+"x", kgo.SeedBrokers(env.Brokers...)); err == nil || !strings.Contains(err.Error(), "did you mean") {
		t.Errorf("a missing topic gives %v", err)
	}
	sample, err := FromKafka(t.Context(), topic, kgo.SeedBrokers(env.Brokers...))
	if err == nil {
		_, err = Pipeline(sample, &format.Env{})
	}
	if err == nil || !strings.Contains(err.Error(), "no record") {
		t.Errorf("an empty topic gives %v", err)
	}
}
