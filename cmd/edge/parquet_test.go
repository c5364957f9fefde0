package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/duckdb"
	"github.com/edge/edge/testenv"
)

func TestDuckDBReadsEachCommandsParquet(t *testing.T) {
	flights := []string{
		`{"at":"2025-03-01T09:10:00Z","origin":"SFO","dest":"JFK","miles":9007199254740993.1}`,
		`{"at":"2025-03-01T10:10:00Z","origin":"SFO","dest":"JFK","miles":0.2}`,
	}
	c := acceptance.NewCluster(t, flightsPipeline)
	c.CreateTopic(c.Topic("flights"), 1)
	c.Produce(c.Topic("flights"), testenv.Record("", flights[0]), testenv.Record("", flights[1]))
	t.Setenv("EDGE_URL", c.Start().URL)
	t.Chdir(t.TempDir())
	save := func(t *testing.T, path, content string) string {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	eval := "eval " + save(t, "p.yaml", flightsPipeline) + " --input flights=" + save(t, "flights.jsonl", strings.Join(flights, "\n"))

	for _, line := range []string{eval, "query routes --watch", "query routes --count", "status"} {
		if code, stdout, stderr := callEdge(t, line+" --format parquet"); code != exitWrongCall || stdout != "" {
			t.Errorf("edge %s: exit %d\n%s", line, code, stderr)
		}
	}
	const miles, hours = "SELECT origin, miles::text, typeof(miles) FROM F", "SELECT epoch(window_start)::bigint, typeof(n), n FROM F"
	for _, test := range []struct{ line, sql, want string }{
		{"query routes --fresh", miles, `SFO,9007199254740993.3,"DECIMAL(38,1)"`},
		{eval + " --only routes", miles, `SFO,9007199254740993.3,"DECIMAL(38,1)"`},
		{"query hourly", hours, "1740819600,BIGINT,1\n1740823200,BIGINT,1"},
		{eval + " --only hourly", hours, "1740819600,BIGINT,1\n1740823200,BIGINT,1"},
		{"sql SELECT(window_start),(n)FROM(hourly)", hours, "1740819600,BIGINT,1\n1740823200,BIGINT,1"},
		{"query hourly LAX", "SELECT count(window_start) FROM F", "0"},
	} {
		t.Run(test.line, func(t *testing.T) {
			code, stdout, stderr := callEdge(t, test.line+" --format parquet")
			if code != 0 || !strings.HasPrefix(stdout, "PAR1") {
				t.Fatalf("exit %d\n%s", code, stderr)
			}
			path := save(t, filepath.Join(t.TempDir(), "rows.parquet"), stdout)
			if got := duckdb.Query(t, strings.Replace(test.sql, "FROM F", "FROM '"+path+"'", 1)); got != test.want {
				t.Errorf("DuckDB reads\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}
