//go:build linux

package faults

import (
	"flag"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// release is the commit of the last release.
const release = "fb9af66"

var releaseBinary = flag.String("release", "", "the last release's binary; by default it is built from git")

func buildRelease(t *testing.T) string {
	if *releaseBinary != "" {
		return *releaseBinary
	}
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "edge")
	if out, err := exec.Command("git", "-C", "../../..", "archive", "-o", archive, release).CombinedOutput(); err != nil {
		t.Skipf("needs the history up to %s: %s", release, out)
	}
	for _, args := range [][]string{{"tar", "-xf", archive}, {"go", "build", "-pgo=off", "-buildvcs=false", "-o", binary, "./cmd/edge"}} {
		command := exec.Command(args[0], args[1:]...)
		command.Dir = dir
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
	return binary
}

// An upgrade one member at a time, with a kill on each side, and a step back at its end.
func TestMixedWithTheLastRelease(t *testing.T) {
	env := realServices(t)
	t.Parallel()
	c, old := newClusterOf(t, env, "testdata/released.yaml"), buildRelease(t)
	stopInput := c.feed(*seed, 3*time.Minute)
	a, b := c.members[0], c.members[1]
	a.binary, b.binary = old, old
	c.check(each(c.members[:2], (*member).start))
	c.check(c.settle())
	stopQueries := c.query()
	replace := func(m *member, end func(), binary string) {
		t.Helper()
		end()
		m.binary = binary
		c.check(m.start())
		c.check(c.settle())
	}

	replace(a, func() { a.stop() }, c.binary)
	replace(a, a.kill, c.binary)
	replace(b, b.kill, old)
	if cuts := c.cuts(); len(cuts) > 0 {
		t.Errorf("%d cuts were stored beside the release", len(cuts))
	}
	replace(b, func() { b.stop() }, c.binary)
	c.check(c.await("a cut is stored", func() bool { return len(c.cuts()) > 0 }))
	replace(a, func() { a.stop(); c.check(a.wipe()) }, old)
	replace(b, b.kill, c.binary)

	stopQueries()
	stopInput()
	c.verify()
}
