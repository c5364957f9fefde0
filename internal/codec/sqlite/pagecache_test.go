package sqlite

import (
	"path/filepath"
	"testing"
)

func TestABusyConnectionLeavesAnotherItsPages(t *testing.T) {
	exec := func(c *Conn, sql string) {
		t.Helper()
		if err := c.Exec(sql); err != nil {
			t.Fatal(err)
		}
	}
	reads := 0
	open := func(before func(_, _ int64) error) *Conn {
		c, err := Open("file:"+filepath.ToSlash(filepath.Join(t.TempDir(), "db")), true)
		if err == nil {
			t.Cleanup(func() { c.Close() })
			err = c.Intercept(Interceptor{Before: before})
		}
		if err != nil {
			t.Fatal(err)
		}
		exec(c, "PRAGMA synchronous=OFF; PRAGMA cache_size=20; CREATE TABLE t (x); INSERT INTO t VALUES (1); BEGIN")
		return c
	}
	quiet, busy := open(func(_, _ int64) error { reads++; return nil }), open(func(_, _ int64) error { return nil })
	exec(quiet, "SELECT x FROM t")
	before := reads
	exec(busy, "INSERT INTO t VALUES (randomblob(1000000)); SELECT hex(x) FROM t")
	exec(quiet, "SELECT x FROM t")
	if reads > before {
		t.Errorf("%d pages were read again", reads-before)
	}
}
