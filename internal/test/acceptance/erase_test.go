package acceptance

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

func TestErasingAKey(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, `
name: site
tables:
  visits:
    topic: clicks
    time: at
    grace: 1d
    group_by: user
    window: {tumbling: 1h}
    aggregate:
      n: count()
    to: visits-out
  total:
    from: visits
    aggregate:
      n: sum(n)
`)
	c.CreateTopic(c.Topic("clicks"), 3)
	const secret = "erased/person"
	for i, user := range []string{secret, secret, "bob"} {
		c.Produce(c.Topic("clicks"), testenv.Record(fmt.Sprint(i), fmt.Sprintf(`{"user":%q,"at":"2025-03-01T0%d:00:00Z"}`, user, i)))
	}
	root := t.TempDir()
	c.Config.Standbys = 1
	var members []*Member
	for _, name := range []string{"a", "b"} {
		c.Config.StateDir = filepath.Join(root, name)
		members = append(members, c.Start())
	}
	if err := errors.Join(members[0].CatchUp(t.Context()), members[0].Snapshot(t.Context())); err != nil {
		t.Fatal(err)
	}
	onDisk := func() bool {
		files := must(filepath.Glob(filepath.Join(root, "*", "*", "*", "*")))
		return slices.ContainsFunc(files, func(file string) bool {
			data, _ := os.ReadFile(file) // it may be gone by now
			return bytes.Contains(data, []byte(secret))
		})
	}
	if !onDisk() {
		t.Fatal("the key is not in the files to begin with")
	}

	store := must(client.New(client.Config{URLs: []string{members[1].URL}})).Store("visits")
	for _, want := range []int64{2, 0} {
		if rows, err := store.Erase(t.Context(), secret); rows != want || err != nil {
			t.Fatalf("erased %d rows, want %d (%v)", rows, want, err)
		}
	}
	if rows := members[0].Rows("visits"); len(rows) != 1 || sumOf(members[0], "n") != 1 || len(members[0].Rows("total")) != 1 {
		t.Errorf("these are left: %s, and the totals %s", rows, members[0].Rows("total"))
	}
	deleted := slices.DeleteFunc(c.ConsumeAll(c.Topic("visits-out")), func(r *kgo.Record) bool { return r.Value != nil })
	if len(deleted) != 2 {
		t.Errorf("the output has %d tombstones", len(deleted))
	}
	clustertest.Eventually(t, "the key has left the standbys' files too", func() bool { return !onDisk() })
}
