package parquet_test

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/edge/edge/internal/codec/parquet"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/duckdb"
)

// write returns the path of a file with rows, each a JSON list.
func write(t *testing.T, scale int, columns []string, rows ...string) string {
	t.Helper()
	var file bytes.Buffer
	w := parquet.NewWriter(&file, columns)
	w.Scale = scale
	for _, row := range rows {
		var cells []value.Value
		for cell := range value.Trusted(row).Items() {
			cells = append(cells, cell)
		}
		if err := w.Write(cells); err != nil {
			t.Fatal(err)
		}
	}
	if file.Len() > 0 {
		t.Fatal("something was written before Flush")
	}
	path := filepath.Join(t.TempDir(), "rows.parquet")
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachColumnGetsATypeThatLosesNothing(t *testing.T) {
	for _, test := range []struct{ values, parquet, duckdb, read string }{
		{`1 -9223372036854775808 2.0 1e3 null`, "INT(64,true)", "BIGINT", "1|-9223372036854775808|2|1000|NULL"},
		{`0.1 -12.345 7 -0.0 null`, "DECIMAL(38,3)", "DECIMAL(38,3)", "0.100|-12.345|7.000|0.000|NULL"},
		{`9223372036854775808 -1`, "DECIMAL(38,0)", "DECIMAL(38,0)", "9223372036854775808|-1"},
		{`1.5e-7 2E+2`, "DECIMAL(38,8)", "DECIMAL(38,8)", "0.00000015|200.00000000"},
		{`-9999999999999999999999999999.9999999999`, "DECIMAL(38,10)", "DECIMAL(38,10)", "-9999999999999999999999999999.9999999999"},
		{`1e30 0.3333333333333333`, "DOUBLE", "DOUBLE", "1e+30|0.3333333333333333"},
		{`123456789012345678901234567890.123456789 1`, "STRING", "VARCHAR", "123456789012345678901234567890.123456789|1"},
		{`1e999999999999 1`, "STRING", "VARCHAR", "1e999999999999|1"},
		{`true null false`, "BOOLEAN", "BOOLEAN", "true|NULL|false"},
		{`"é" "" "007"`, "STRING", "VARCHAR", "é||007"},
		{`"1969-12-31T23:59:59.999Z" null`, "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "1969-12-31 23:59:59.999+00|NULL"},
		{`"2025-03-01T09:00:00.000Z" "2025-03-01T09:00:00.000123Z"`, "STRING", "VARCHAR", "2025-03-01T09:00:00.000Z|2025-03-01T09:00:00.000123Z"},
		{`[0.10] {} 1 true`, "JSON", "JSON", "[0.10]|{}|1|true"},
		{`"a\udcff"`, "BYTE_ARRAY", "BLOB", `a\xFF`},
		{`null`, "STRING", "VARCHAR", "NULL"},
	} {
		t.Run(test.values, func(t *testing.T) {
			var rows []string
			for v := range strings.FieldsSeq(test.values) {
				rows = append(rows, "["+v+"]")
			}
			path := write(t, 0, []string{"x"}, rows...)
			if got := open(t, path).Schema().Fields()[0].Type().String(); !strings.HasPrefix(got, test.parquet) {
				t.Errorf("the type is %s, want %s", got, test.parquet)
			}
			got := duckdb.Query(t, "SET TimeZone = 'UTC'; SELECT any_value(typeof(x)) || ' ' || string_agg(coalesce(x::text, 'NULL'), '|') FROM '"+path+"'")
			if want := test.duckdb + " " + test.read; strings.Trim(got, `"`) != want {
				t.Errorf("DuckDB reads %s, want %s", got, want)
			}
		})
	}
}

func open(t *testing.T, path string) *pq.File {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := pq.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestColumnsKeepTheirOrderWithNoRows(t *testing.T) {
	path := write(t, 0, []string{"z", "window_start", "a.b", "z"})
	want := "z,VARCHAR\nwindow_start,TIMESTAMP WITH TIME ZONE\na.b,VARCHAR\nz:2,VARCHAR"
	if got := duckdb.Query(t, "SELECT column_name, column_type FROM (DESCRIBE FROM '"+path+"')"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFilesWithAScaleAreReadTogetherWithoutRounding(t *testing.T) {
	whole, fraction := write(t, 18, []string{"x"}, "[9223372036854775807]"), write(t, 18, []string{"x"}, "[0.125]")
	if got := duckdb.Query(t, fmt.Sprintf("SELECT sum(x) FROM read_parquet(['%s', '%s'])", whole, fraction)); got != "9223372036854775807.125000000000000000" {
		t.Errorf("the sum is %s", got)
	}
}

func TestRowsBeyondMemoryAddUpExactly(t *testing.T) {
	const n = 20_000
	random, total, padding := rand.New(rand.NewPCG(17, 1)), new(big.Rat), strings.Repeat("x", 1000)
	var rows []string
	for i := range n {
		number := fmt.Sprintf("%d.%04d", random.Int64()-1<<62, random.IntN(10_000))
		term, _ := new(big.Rat).SetString(number)
		total.Add(total, term)
		rows = append(rows, fmt.Sprintf(`[%s,%d,%q]`, number, i, padding))
	}
	path := write(t, 0, []string{"x", "i", "padding"}, rows...)
	if file := open(t, path); file.NumRows() != n || len(file.RowGroups()) < 2 {
		t.Errorf("%d rows in %d groups", file.NumRows(), len(file.RowGroups()))
	}
	// The filter makes DuckDB rely on the groups' statistics.
	got := duckdb.Query(t, fmt.Sprintf("SELECT (SELECT sum(x) FROM '%[1]s' WHERE x < 0) + (SELECT sum(x) FROM '%[1]s' WHERE x >= 0), (SELECT count(DISTINCT i) FROM '%[1]s')", path))
	if want := fmt.Sprintf("%s,%d", total.FloatString(4), n); got != want {
		t.Errorf("DuckDB reads %s, want %s", got, want)
	}
}
