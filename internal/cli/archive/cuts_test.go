package archive

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

// serve follows the bucket with no pipeline file.
func (b *bank) serve(c ReplicaConfig) *Replica {
	c.URL, c.Refresh, c.Log = "http://localhost", 10*time.Millisecond, slog.New(slog.NewTextHandler(b.t.Output(), nil))
	r, err := b.archive().Follow(b.t.Context(), c)
	check(b.t, err)
	b.t.Cleanup(func() { check(b.t, r.Close()) })
	return r
}

func (b *bank) cuts() []snapshot.Cut {
	cuts, _, err := b.Snapshots().Cuts(b.t.Context(), b.plan.Name)
	check(b.t, err)
	return cuts
}

// stalling is a client that reads nothing until it is let.
type stalling struct {
	*httptest.ResponseRecorder
	meanwhile func()
}

func (s *stalling) Write(p []byte) (int, error) {
	if f := s.meanwhile; f != nil {
		s.meanwhile = nil
		f()
	}
	return s.ResponseRecorder.Write(p)
}

// ask sums up the table, and returns the answer's cut. The total is -1 if there is no answer.
func ask(t *testing.T, r *Replica, meanwhile func()) (total int, cut string) {
	request := httptest.NewRequest(http.MethodGet, "http://localhost/stores/totals/rows", nil)
	request.Header.Set("Accept", "application/x-ndjson")
	w := &stalling{httptest.NewRecorder(), meanwhile}
	r.ServeHTTP(w, request)
	if w.Code == http.StatusServiceUnavailable {
		return -1, w.Header().Get("Edge-Cut")
	}
	for line := range strings.Lines(w.Body.String()) {
		var row struct{ Value struct{ Cents int } }
		check(t, json.Unmarshal([]byte(line), &row))
		total += row.Value.Cents
	}
	return total, w.Header().Get("Edge-Cut")
}

// payMany gives each of so many accounts a cent, and stores a cut.
func (b *bank) payMany(accounts int) {
	records := make([]*kgo.Record, accounts)
	for i := range records {
		records[i] = testenv.Record("", fmt.Sprintf(`{"account":%d,"cents":1}`, i))
	}
	b.Produce(b.Topic("payments"), records...)
	b.member.Settle()
	check(b.t, b.member.Snapshot(b.t.Context()))
}

func TestEachAnswerIsOfOneCut(t *testing.T) {
	const accounts = 30_000 // several pages of each partition, and more than the cache holds
	b := newBank(t)
	b.payMany(accounts)
	first, dir := b.cuts()[0], t.TempDir()
	const cacheSize = 1 << 20
	r := b.serve(ReplicaConfig{Dir: dir, CacheSize: cacheSize})

	total, cut := ask(t, r, func() {
		b.payMany(accounts)
		clustertest.Eventually(t, "the next cut is served", func() bool { total, _ := ask(t, r, nil); return total == 2*accounts })
	})
	if total != accounts || cut != format(first.Time) {
		t.Errorf("an answer that outlasted its cut has %d cents, and names %s", total, cut)
	}
	if _, cut := ask(t, r, nil); cut != format(b.cuts()[0].Time) {
		t.Errorf("a later answer names %s", cut)
	}
	var used int64
	check(t, filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if info, gone := e.Info(); gone == nil && !e.IsDir() {
			used += info.Size()
		}
		return err
	}))
	if used > cacheSize || first.Size <= cacheSize {
		t.Errorf("%d bytes are on disk, of a cut of %d", used, first.Size)
	}
	if total, cut := ask(t, b.serve(ReplicaConfig{At: first.Time}), nil); total != accounts || cut != format(first.Time) {
		t.Errorf("--at gives %d cents, and names %s", total, cut)
	}
	if _, err := b.archive().Follow(t.Context(), ReplicaConfig{At: time.UnixMilli(1)}); err == nil || !strings.Contains(err.Error(), "no cut from before") {
		t.Errorf("a time before all cuts gave %v", err)
	}
}

// damageNewest overwrites the chunks of partition 0 that appear while do runs.
func (b *bank) damageNewest(do func()) {
	chunks := func() (paths []string) {
		check(b.t, filepath.WalkDir(filepath.Join(b.Config.Snapshots, b.plan.Name, "0"), func(path string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() && !strings.HasSuffix(path, ".json") {
				paths = append(paths, path)
			}
			return err
		}))
		return paths
	}
	before := strings.Join(chunks(), "\n")
	do()
	b.member.Kill()
	for _, path := range chunks() {
		if !strings.Contains(before, path) {
			check(b.t, os.WriteFile(path, []byte("rubbish"), 0o600))
		}
	}
}

func TestADamagedCutGivesWayAsAWhole(t *testing.T) {
	b := newBank(t)
	b.pay(1)
	b.damageNewest(func() { b.pay(10) })
	cuts := b.cuts()

	var report strings.Builder
	err := b.archive().Verify(t.Context(), true, &report, io.Discard)
	if err == nil || !strings.HasPrefix(report.String(), "damaged: partition 0") || !strings.Contains(report.String(), "damaged: the cut of "+format(cuts[0].Time)) {
		t.Errorf("verifying gave %v:\n%s", err, &report)
	}
	if total := b.total(time.Time{}); total != 10 {
		t.Errorf("the files add up to %d; want the older cut's 10", total)
	}
	r := b.serve(ReplicaConfig{})
	clustertest.Eventually(t, "the older cut is served", func() bool {
		total, cut := ask(t, r, nil)
		if total != -1 && (total != 10 || cut != format(cuts[1].Time)) {
			t.Fatalf("got %d cents of the cut of %s", total, cut)
		}
		return total == 10
	})
}

// removeChunks deletes the chunks that appear while do runs, when remove is called.
func (b *bank) removeChunks(do func()) (remove func()) {
	chunks := func() []string {
		paths, err := filepath.Glob(filepath.Join(b.Config.Snapshots, b.plan.Name, "*", "chunks", "*", "*", "*"))
		check(b.t, err)
		return paths
	}
	before := chunks()
	do()
	b.member.Kill()
	return func() {
		for _, path := range chunks() {
			if !slices.Contains(before, path) {
				check(b.t, os.Remove(path))
			}
		}
	}
}

func TestRowsThatWereServedNeverVanish(t *testing.T) {
	const accounts = 30_000 // more than the cache holds
	b := newBank(t)
	b.pay(1)
	remove := b.removeChunks(func() { b.payMany(accounts) })
	newest := b.cuts()[0]
	var replicas []*Replica
	for _, at := range []time.Time{{}, newest.Time} {
		r := b.serve(ReplicaConfig{At: at, CacheSize: 1, Memory: 1})
		r.stop() // The test refreshes it.
		r.working.Wait()
		replicas = append(replicas, r)
		if code := lookUp(r, accounts-1); code != http.StatusOK {
			t.Fatalf("a row of the newest cut gives %d", code)
		}
	}
	remove()
	for _, r := range replicas {
		codes := map[int]int{}
		for account := 10; account < accounts; account += 997 {
			codes[lookUp(r, account)]++
			check(t, r.refresh(t.Context()))
		}
		if codes[http.StatusServiceUnavailable] == 0 || codes[http.StatusNotFound] > 0 || r.current.label != format(newest.Time) {
			t.Errorf("got the statuses %v, and it ends at the cut of %s; want 503 and no 404, at %s", codes, r.current.label, format(newest.Time))
		}
	}

	// Were known damage to wake the replica, it would ask the bucket without a pause.
	r := replicas[0]
	<-r.wake
	for account := 10; account < accounts; account += 997 {
		lookUp(r, account)
	}
	if len(r.wake) > 0 {
		t.Error("damage that was known has woken the replica again")
	}
}

func lookUp(r *Replica, account int) (status int) {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, fmt.Sprint("http://localhost/stores/totals/key/", account), nil))
	return w.Code
}

func TestListing(t *testing.T) {
	b := newBank(t)
	b.pay(1)
	b.pay(1)
	b.member.Kill()
	cuts := b.cuts()
	check(t, b.Snapshots().HoldCut(t.Context(), cuts[1], "resize"))
	for style, want := range map[string]struct {
		lines int
		held  string
	}{"table": {1, "before a resize"}, "jsonl": {2, `"held_until":"2`}} {
		var out strings.Builder
		check(t, b.archive().Print(t.Context(), &out, io.Discard, style))
		for _, c := range cuts {
			if n := strings.Count(out.String(), format(c.Time)); n != want.lines {
				t.Errorf("a cut has %d lines, want %d:\n%s", n, want.lines, &out)
			}
		}
		if strings.Count(out.String(), want.held) != want.lines {
			t.Errorf("not just one cut is held:\n%s", &out)
		}
	}
}
