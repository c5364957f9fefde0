package eval

import (
	"regexp"
	"strings"
	"testing"

	"github.com/edge/edge/internal/plan"
)

const shop = `
name: shop
streams:
  orders:
    topic: orders
    time: at
    grace: 1m
  large:
    from: orders
    join: {with: customers, by: customer, as: who}
    where: amount > 10
    select:
      tier: who.tier
    to: large
tables:
  customers:
    topic: customers
    key: id
  revenue:
    from: orders
    group_by: customer
    window: {tumbling: 1h}
    aggregate:
      total: sum(amount)
    retain: 1h
`

const (
	orders = "at,customer,amount\n" +
		"2026-01-01 10:00,=ann,0.1\n2026-01-01 10:30,=ann,0.2\n2026-01-01 15:00,bob,20\n2026-01-01 10:59,bob,1\n"
	customers = `{"id":"bob","tier":"gold"}`
)

func run(t *testing.T, job Job, inputs ...string) (results, summary string, err error) {
	t.Helper()
	if job.Plan, err = plan.Parse("shop.yaml", []byte(shop), nil); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(inputs); i += 2 {
		job.Inputs = append(job.Inputs, Input{Topic: inputs[i], Name: inputs[i] + ".csv", Reader: strings.NewReader(inputs[i+1])})
	}
	var out, errOut strings.Builder
	job.Now, job.Results, job.Summary = 2e12, &out, &errOut
	if err = job.Check(); err == nil {
		err = job.Run(t.Context())
	}
	return out.String(), errOut.String(), err
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, only, want string }{
		{"jsonl", "large", `{"name":"large","key":null,"value":{"tier":"gold"}}` + "\n"},
		{"table", "customers", "customers:\nkey  value\nbob  " + customers + "\n"},
		{"csv", "revenue", "key,window_start,window_end,customer,total\n" +
			"'=ann,2026-01-01T10:00:00.000Z,2026-01-01T11:00:00.000Z,'=ann,0.3\n" +
			"bob,2026-01-01T15:00:00.000Z,2026-01-01T16:00:00.000Z,bob,20\n"},
	} {
		got, _, err := run(t, Job{Format: c.format, Only: c.only}, "orders", orders, "customers", customers)
		if err != nil || got != c.want {
			t.Errorf("%s of %s: got %v\n%swant\n%s", c.format, c.only, err, got, c.want)
		}
	}
}

func TestSummaryAccountsForEveryRecord(t *testing.T) {
	var rejected strings.Builder
	_, summary, err := run(t, Job{Format: "jsonl", Rejected: &rejected}, "orders", strings.Replace(orders, "amount", "amuont", 1))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"revenue: 4 read, 1 late; 2 rows", "large: 4 read, 4 without a match", "revenue: late, first at record 4 of orders",
		"customers has no --input", `did you mean "amuont"?`,
	} {
		if !strings.Contains(summary, want) {
			t.Errorf("the summary lacks %q:\n%s", want, summary)
		}
	}
	if got := rejected.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, `"offset":3,"node":"revenue","reason":"late"`) {
		t.Errorf("rejected: %s", got)
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		job    Job
		inputs []string
		want   string
	}{
		{Job{}, nil, "add --input"},
		{Job{}, []string{"order", orders}, `did you mean "orders"?`},
		{Job{Only: "revenu"}, []string{"orders", orders}, `did you mean "revenue"?`},
		{Job{Only: "orders"}, []string{"orders", orders}, "to: TOPIC"},
		{Job{Format: "csv"}, []string{"orders", orders}, "--only"},
		{Job{}, []string{"orders", `{"at":"soon"}`}, "no record was usable"},
		{Job{}, []string{"orders", "a,b\n1,2\n1,2,3\n"}, "orders.csv"},
	} {
		if _, _, err := run(t, c.job, c.inputs...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v on %q: got %v; want %q", c.job, c.inputs, err, c.want)
		}
	}
}

// evaluate returns the results and summary of one stream, with the given keys, on a file.
func evaluate(t *testing.T, keys, file string) string {
	t.Helper()
	p, err := plan.Parse("p.yaml", []byte("name: p\nstreams:\n  s: {topic: in, to: out, "+keys+"}\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	job := Job{Plan: p, Inputs: []Input{{Topic: "in", Reader: strings.NewReader(file)}}, Now: 2e12, Format: "jsonl", Results: &out, Summary: &out}
	if err := job.Run(t.Context()); err != nil {
		out.WriteString(err.Error())
	}
	return out.String()
}

func TestEarlyTimes(t *testing.T) {
	for _, c := range []struct{ time, cells, want, warning string }{
		{"t", "20240301", "1970-08-23", `set time_format to "%Y%m%d"`},
		{"t", "46023", "1970-01-01", "set time_format to excel"},
		{"t", "1000\n46023", "1970-01-01", ""},
		{"t, time_format: unix_s", "46023", "1970-01-01", ""},
		{"date(t)", "1972-05-01", "1972-05-01", ""},
		{"'t ?? $time'", "1700000000", "2023-11-14", ""},
	} {
		got := evaluate(t, "select: {at: formatTime($time)}, time: "+c.time, "t\n"+c.cells)
		if !strings.Contains(got, `"at":"`+c.want) || !strings.Contains(got, c.warning) || strings.Contains(got, "warning") != (c.warning != "") {
			t.Errorf("time: %s on %q: want %s and the warning %q, got\n%s", c.time, c.cells, c.want, c.warning, got)
		}
	}
}

func TestFilesForTopicsOfSingleValues(t *testing.T) {
	const dump = `{"topic":"in","partition":0,"offset":0,"key":null,"payload":"1234"}`
	for _, c := range []struct{ format, file, want string }{
		{"text", "to be, or\r\n\r\nK\xf6ln\r\n", `"to be, or" "Köln"`},
		{"text", dump, `"1234"`},
		{"int", "1234\n-7\n", "1234 -7"},
		{"int", dump, "825373492"},
		{"long", "n\n12345678\n", "12345678"},
		{"double", "1234.567\n", "1234.567"},
		{"int", "1\nn/a!\n", "line 2"},
	} {
		got := evaluate(t, "select: {v: $value}, format: "+c.format, c.file)
		var values []string
		for _, m := range regexp.MustCompile(`"v":(.*)}}|(line \d): invalid`).FindAllStringSubmatch(got, -1) {
			values = append(values, m[1]+m[2])
		}
		if strings.Join(values, " ") != c.want {
			t.Errorf("%q as %s: want %s, got\n%s", c.file, c.format, c.want, got)
		}
	}
}

func TestStreamsShowTheirHeaders(t *testing.T) {
	p, err := plan.Parse("p.yaml", []byte("name: p\nstreams:\n  s: {topic: s, to: {topic: out, headers: {twice: n * 2}}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	var out, summary strings.Builder
	job := Job{Plan: p, Format: "jsonl", Results: &out, Summary: &summary, Inputs: []Input{{Topic: "s", Name: "s.jsonl", Reader: strings.NewReader(`{"n":2}`)}}}
	if err := job.Run(t.Context()); err != nil || out.String() != `{"name":"s","key":null,"value":{"n":2},"headers":{"twice":"4"}}`+"\n" {
		t.Errorf("got %v, %s", err, &out)
	}
}
