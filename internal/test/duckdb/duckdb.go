// Package duckdb asks DuckDB, an independent reader of the files that edge writes.
package duckdb

import (
	"os/exec"
	"strings"
	"testing"
)

// Query returns the answer as CSV with no header. It skips the test if duckdb is
// not on the PATH, where testenv/with-databases puts it.
func Query(t testing.TB, sql string) string {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil {
		t.Skip("needs duckdb: run under testenv/with-databases")
	}
	cmd := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-bail", "-nullvalue", "NULL")
	cmd.Stdin = strings.NewReader("SET autoinstall_known_extensions = false;\n" + sql + ";\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", sql, err, out)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(out), "\r\n", "\n"))
}
