package oracle

import (
	"reflect"
	"strings"
	"testing"

	"github.com/edge/edge/internal/plan"
)

func records(pairs ...string) (all []Record) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, Record{Offset: int64(i / 2), Timestamp: -1, Key: []byte(pairs[i])})
		if pairs[i+1] != "" {
			all[i/2].Value = []byte(pairs[i+1])
		}
	}
	return all
}

// TestChecks works one result out by hand, and shows that each check can fail.
func TestChecks(t *testing.T) {
	p, err := plan.Parse("test.yaml", []byte(`
name: test
streams:
  in: {topic: in, time: t, time_format: unix_s, grace: 1s}
  big: {from: in, where: v > 1, select: {v: v}}
  changes: {from: sums}
tables:
  sums: {from: in, group_by: $key, aggregate: {total: sum(v), mean: avg(v)}}
  windows: {from: in, window: {tumbling: 10s}, aggregate: {n: count()}, emit: final}
`), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(p, Topics{"in": {records("k", `{"t":1,"v":1}`, "k", `{"t":11,"v":"2"}`, "k", `{"t":9,"v":3}`)}}, Options{Now: Start})
	if err != nil {
		t.Fatal(err)
	}
	const (
		sum    = `{"mean":2.0000000000001,"total":6.0}`
		window = `{"window_start":"1970-01-01T00:00:00.000Z","window_end":"1970-01-01T00:00:10.000Z","n":1}`
		late   = `{"topic":"in","partition":0,"offset":2,"node":"windows","reason":"late"}`
	)
	for _, test := range []struct {
		name string
		err  error
		want string // in the error, if there should be one
	}{
		{"table", r.CheckTable("sums", map[string]string{"k": sum}), ""},
		{"wrong sum", r.CheckTable("sums", map[string]string{"k": `{"mean":2,"total":6.000000000001}`}), "surplus"},
		{"sum as text", r.CheckTable("sums", map[string]string{"k": `{"mean":2,"total":"6"}`}), "surplus"},
		{"wrong mean", r.CheckTable("sums", map[string]string{"k": `{"mean":2.001,"total":6}`}), "surplus"},
		{"no row", r.CheckTable("sums", nil), "missing"},
		{"updates", r.CheckOutput("sums", records("k", "{}", "x", "{}", "k", sum, "x", "")), ""},
		{"stale update", r.CheckOutput("sums", records("k", sum, "k", "{}")), "missing"},
		{"needless deletion", r.CheckOutput("sums", records("k", sum, "x", "")), "isn't there"},
		{"stream", r.CheckOutput("big", records("k", `{"v":3}`, "k", `{"v":"2"}`)), ""},
		{"stray header", r.CheckOutput("sums", []Record{{Key: []byte("k"), Value: []byte(sum), Headers: map[string]string{"h": ""}}}), "surplus"},
		{"final", r.CheckOutput("windows", records("all@0/10000", window)), ""},
		{"final twice", r.CheckOutput("windows", records("all@0/10000", window, "all@0/10000", window)), "surplus"},
		{"open", r.CheckOutput("changes", nil), "depends on timing"},
		{"rejected", r.CheckRejected(records("k", late)), ""},
		{"rejected twice", r.CheckRejected(records("k", late, "k", late)), "+1"},
		{"not rejected", r.CheckRejected(nil), "-1"},
	} {
		if (test.err == nil) != (test.want == "") || test.err != nil && !strings.Contains(test.err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, test.err, test.want)
		}
	}
}

func TestGenerateDependsOnItsSeedAlone(t *testing.T) {
	shape := Shape{Partitions: 3, Records: 100, Keys: 5}
	if !reflect.DeepEqual(Generate(1, shape), Generate(1, shape)) || reflect.DeepEqual(Generate(1, shape), Generate(2, shape)) {
		t.Error("want the same records for a seed, and others for another")
	}
}
