package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReportKeepsThePageAroundItsFigures(t *testing.T) {
	const marked = "# Speed\n<!-- figures -->\nold\n<!-- end of figures -->\nMethod\n"
	path := filepath.Join(t.TempDir(), "page.md")
	for _, step := range [][2]string{
		{"first\n", "first\n"},
		{marked, marked},
		{"new\n", "# Speed\n<!-- figures -->\nnew\n<!-- end of figures -->\nMethod\n"},
	} {
		if err := writePage(path, []byte(step[0])); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != step[1] {
			t.Fatalf("got %q (%v), want %q", got, err, step[1])
		}
	}
}

func TestRunsCombineIntoOneReport(t *testing.T) {
	dir := t.TempDir()
	var b results
	for name, lines := range map[string]string{
		"1": `{"name":"nexmark_q1","edge":8,"peer":1,"ratio":8,"target":1}
			{"name":"join","edge":1,"peer":1,"ratio":1,"target":3}
			{"name":"keyed","edge":9,"peer":1,"ratio":9,"target":7}`,
		"2": `{"name":"nexmark_q0","edge":2,"peer":1,"ratio":2,"target":1}
			{"name":"join","edge":2,"peer":1,"ratio":2,"target":3}
			{"name":"keyed","edge":null,"peer":null,"ratio":null,"error":"it hung"}
			{"name":"eval","edge":null,"peer":null,"ratio":null,"error":"it hung"}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := b.read([]string{filepath.Join(dir, "1"), filepath.Join(dir, "2")}); err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	chart := string(drawChart(b.writeComparison(&page)))
	const want = "| `keyed` |  | 9 | 1 |  | 9 | 7 | 0 |\n" +
		"| `join` |  | 2 | 1 |  | 2 | 3, missed | 0 |\n" +
		"| `eval` |  | – | – |  | failed |  | 0 |\n" +
		"| `nexmark` | records per CPU-second, geometric mean of 2 queries | 4 | 1 | Flink SQL | 4 | 3, missed | 0 |\n" +
		"\nTimes better in each of Nexmark's queries: q0 2, q1 8.\n"
	if !strings.HasSuffix(page.String(), want) {
		t.Errorf("got %s\nwant\n%s", &page, want)
	}
	if strings.Contains(chart, "NaN") || strings.Contains(chart, "Inf") || !strings.Contains(chart, ">nexmark<") {
		t.Errorf("the chart is %s", chart)
	}
}
