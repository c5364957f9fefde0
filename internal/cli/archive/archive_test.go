package archive

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

const pipeline = `
name: bank
tables:
  totals:
    topic: payments
    group_by: account
    aggregate:
      cents: sum(cents)
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bank is a running pipeline of two partitions that snapshots to a directory.
type bank struct {
	*acceptance.Cluster
	t      *testing.T
	member *acceptance.Member
	plan   *plan.Plan
}

func newBank(t *testing.T) *bank {
	t.Parallel()
	b := &bank{Cluster: acceptance.NewCluster(t, pipeline), t: t}
	b.Config.Snapshots = t.TempDir()
	b.CreateTopic(b.Topic("payments"), 2)
	b.member = b.Start()
	var err error
	b.plan, err = plan.Parse("bank.yaml", []byte(b.Text), nil)
	check(t, err)
	return b
}

// pay gives each of ten accounts some cents, and takes a snapshot.
func (b *bank) pay(cents int) {
	for account := range 10 {
		b.Produce(b.Topic("payments"), testenv.Record("", fmt.Sprintf(`{"account":%d,"cents":%d}`, account, cents)))
	}
	b.member.Settle()
	check(b.t, b.member.Snapshot(b.t.Context()))
}

func (b *bank) archive() *Archive {
	a, err := Open(b.t.Context(), b.Config.Snapshots, snapshot.Options{}, "")
	check(b.t, err)
	return a
}

// total gets the snapshots, and sums them up with plain SQLite.
func (b *bank) total(until time.Time) (total int) {
	dir := b.t.TempDir()
	check(b.t, b.archive().Get(b.t.Context(), dir, until, io.Discard, io.Discard))
	for p := range 2 {
		db, err := sql.Open("sqlite", filepath.Join(dir, fmt.Sprint(p, ".sqlite")))
		check(b.t, err)
		var cents int
		check(b.t, db.QueryRow("SELECT sum(cents) FROM totals").Scan(&cents))
		total += cents
		db.Close()
	}
	return total
}

func TestGetAndVerify(t *testing.T) {
	b := newBank(t)
	b.pay(1)
	between := time.Now()
	b.pay(10)
	b.member.Kill()
	if before, after := b.total(between), b.total(time.Time{}); before != 10 || after != 110 {
		t.Errorf("the totals are %d and %d; want 10 and 110", before, after)
	}
	a := b.archive()
	check(t, a.Verify(t.Context(), false, io.Discard, io.Discard))
	if err := a.Get(t.Context(), t.TempDir(), time.UnixMilli(1), io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "from before") {
		t.Errorf("a time before all snapshots gave %v", err)
	}
}

func TestGetReplacesFilesAloudAndOnlyAllTogether(t *testing.T) {
	b := newBank(t)
	b.pay(1)
	b.member.Kill()
	dir := t.TempDir()
	get := func() (log string, untouched int, err error) {
		names := []string{"0.sqlite", "0.sqlite-wal", "1.sqlite", "2.sqlite"}
		for _, name := range names {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o600))
		}
		var said strings.Builder
		err = b.archive().Get(t.Context(), dir, time.Time{}, io.Discard, &said)
		for _, name := range names {
			if content, _ := os.ReadFile(filepath.Join(dir, name)); string(content) == "old" {
				untouched++
			}
		}
		return said.String(), untouched, err
	}
	if log, untouched, err := get(); err != nil || untouched != 1 || strings.Count(log, "replacing ") != 2 || !strings.Contains(log, "2.sqlite and any after it") {
		t.Errorf("%v, with %d files untouched:\n%s", err, untouched, log)
	}
	chunks, err := filepath.Glob(filepath.Join(b.Config.Snapshots, "*/1/chunks"))
	check(t, err)
	check(t, os.RemoveAll(chunks[0]))
	if log, untouched, err := get(); err == nil || untouched != 4 {
		t.Errorf("without the last partition: %v, with %d files untouched:\n%s", err, untouched, log)
	}
}

func TestServeFollowsNewerSnapshots(t *testing.T) {
	b := newBank(t)
	b.pay(1)
	config := ReplicaConfig{Plan: b.plan, URL: "http://localhost", Refresh: 10 * time.Millisecond, Log: slog.New(slog.DiscardHandler)}
	replica, err := b.archive().Follow(t.Context(), config)
	check(t, err)
	defer replica.Close()
	get := func(path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		replica.ServeHTTP(response, httptest.NewRequest("GET", config.URL+path, nil))
		return response
	}
	total := func() (total int) {
		var page struct {
			Rows []struct{ Value struct{ Cents int } }
		}
		check(t, json.Unmarshal(get("/stores/totals/rows").Body.Bytes(), &page))
		for _, row := range page.Rows {
			total += row.Value.Cents
		}
		return total
	}
	if got := total(); got != 10 {
		t.Errorf("the total is %d; want 10", got)
	}
	b.pay(10)
	b.member.Kill()
	clustertest.Eventually(t, "the newer snapshots are served", func() bool { return total() == 110 })
	for _, path := range []string{"/stores/totals/key/3?fresh=true", "/stores/totals/watch", "/rejected"} {
		if response := get(path); response.Code != 501 {
			t.Errorf("%s needs Kafka, and gave %d %s", path, response.Code, response.Body)
		}
	}

	for edit, want := range map[string]string{"group_by: branch": "are incompatible", "group_by: account\n  more:\n    topic: x": "no table more"} {
		text := strings.Replace(b.Text, "    group_by: account\n", "", 1) + "    " + edit + "\n"
		config.Plan, err = plan.Parse("bank.yaml", []byte(text), nil)
		check(t, err)
		if _, err := b.archive().Follow(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: got %v; want %q", edit, err, want)
		}
	}
}

func TestRunsAreNotMixed(t *testing.T) {
	entry := func(p int32, changelog string, at int64) Entry {
		return Entry{p, snapshot.Manifest{ChangelogID: changelog, Partitions: 2, Time: time.UnixMilli(at)}}
	}
	entries := []Entry{entry(0, "new", 3), entry(0, "old", 1), entry(1, "old", 2)}
	for _, want := range []string{"old", "new"} {
		chosen, err := choose(entries, time.Time{})
		check(t, err)
		if chosen[0][0].ChangelogID != want || chosen[1][0].ChangelogID != want {
			t.Errorf("chose %+v; want both from %s", chosen, want)
		}
		entries = append(entries, entry(1, "new", 4))
	}
	if _, err := choose(entries[:1], time.Time{}); err == nil || !strings.Contains(err.Error(), "partition 1 has none") {
		t.Errorf("a missing partition gave %v", err)
	}
}
