package acceptance

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

// An item reaches "shelves" through one shuffle, and "aisles" through another.
const itemsPipeline = `
name: items
tables:
  items:
    topic: items
  shelves:
    from: items
    group_by: shelf
    aggregate:
      total: sum(n)
      aisle: max(aisle)
  aisles:
    from: shelves
    group_by: aisle
    aggregate:
      total: sum(total)
`

type item struct{ N int }

func startItems(t *testing.T, instances int) (c *Cluster, members []*Member) {
	t.Parallel()
	c = NewCluster(t, itemsPipeline)
	c.CreateTopic(c.Topic("items"), 6)
	for range instances {
		members = append(members, c.Start())
	}
	return c, members
}

func itemRecord(key string, n int) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d,"shelf":"s%d","aisle":"a"}`, n, n%7)}
}

func TestAwkwardKeysGiveTheirOwnRowByRedirectAndByProxy(t *testing.T) {
	t.Parallel()
	// A text key must be UTF-8, but JSON can spell any bytes.
	c := NewCluster(t, "name: items\ntables:\n  items:\n    topic: items\n    key_format: json\n")
	c.CreateTopic(c.Topic("items"), 6)
	members := []*Member{c.Start(), c.Start(), c.Start()}
	inPath := []string{"a/b", "a//b", "a%2Fb", "a#1", "a?x", "a+b", "a b", "é", "count"}
	keys := append(slices.Clone(inPath), "..", "", "\xff\xfe", "\xff\xfd")
	for n, key := range keys {
		c.Produce(c.Topic("items"), itemRecord(value.Text(key).String(), n))
	}
	members[0].Settle()
	for n, key := range keys {
		paths := []string{"/stores/items/key?key=" + url.QueryEscape(key) + "&route="}
		if slices.Contains(inPath, key) {
			paths = append(paths, "/stores/items/key/"+url.PathEscape(key)+"?route=")
		}
		for _, m := range members { // Two of them are not the owner.
			for _, path := range paths {
				for _, route := range []string{"redirect", "proxy"} {
					if got := m.Get(path+route, ""); !strings.Contains(got, fmt.Sprintf(`{"n":%d,`, n)) {
						t.Errorf("%s gives %s; want item %d", path+route, got, n)
					}
				}
			}
			if row := must(client.StoreOf[item](connect(m), "items").Get(t.Context(), key)); row.Key != key || row.Value.N != n {
				t.Errorf("the client gets %+v for %q", row, key)
			}
		}
	}
}

func TestFreshSeesAWriteThroughTwoShuffles(t *testing.T) {
	c, members := startItems(t, 3)
	for n, want := 1, 1; n <= 12; n, want = n+1, want+n+1 {
		record := map[string]any{"id": n, "n": n, "shelf": fmt.Sprint("s", n%5), "aisle": "a"}
		must(connect(members[n%3]).Append(t.Context(), c.Topic("items"), record, "id"))
		row, err := client.StoreOf[struct{ Total int }](connect(members[(n+1)%3]), "aisles").Fresh().Get(t.Context(), "a")
		if err != nil || row.Value.Total != want {
			t.Fatalf("after write %d the total is %d (%v); want %d", n, row.Value.Total, err, want)
		}
	}
}

func TestPagingGoesOnThroughRebalances(t *testing.T) {
	c, members := startItems(t, 2)
	var records []*kgo.Record
	for n := range 400 {
		records = append(records, itemRecord(fmt.Sprintf("%04d", n), n))
	}
	c.Produce(c.Topic("items"), records...)
	members[0].Settle()

	var got []json.RawMessage
	after := ""
	for _, change := range []func(){
		func() {},
		func() { members = append(members, c.Start()) },
		func() { members[0].Stop(); members = members[1:] },
		func() { members[0].Kill(); members = members[1:]; members[0].Settle() },
	} {
		change()
		var rows []json.RawMessage
		rows, after = members[len(members)-1].page("items", 100, after)
		got = append(got, rows...)
		c.Produce(c.Topic("items"), itemRecord(fmt.Sprint("!behind the cursor ", len(got)), 0))
	}
	for n, row := range got {
		if !strings.HasPrefix(string(row), fmt.Sprintf(`{"key":"%04d"`, n)) {
			t.Fatalf("row %d is %s", n, row)
		}
	}
	if len(got) != len(records) || after != "" {
		t.Errorf("%d rows, and then the cursor %q", len(got), after)
	}
}

// mirror keeps a copy of the store "items", in which a key's n only ever grows.
type mirror struct {
	t    *testing.T
	stop func()

	mu           sync.Mutex
	rows, newest map[string]int
	resets       int
	position     string
	ready        bool
}

func (m *mirror) watch(t *testing.T, prefix string, members ...*Member) *mirror {
	config := client.Config{OnlyURLs: true, Patience: time.Minute}
	for _, member := range members {
		config.URLs = append(config.URLs, member.URL)
	}
	m.t, m.ready = t, false
	if m.newest == nil {
		m.newest = map[string]int{}
	}
	ctx, cancel := context.WithCancel(t.Context())
	events := client.StoreOf[item](must(client.New(config)), "items").Watch(ctx, client.Watch{Prefix: prefix, After: m.position})
	var running sync.WaitGroup
	running.Go(func() {
		for e, err := range events {
			if err == nil {
				m.apply(e)
			} else if ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	m.stop = func() { cancel(); running.Wait() }
	t.Cleanup(m.stop)
	return m
}

func (m *mirror) apply(e client.Event[item]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.position = e.Position; e.Kind {
	case client.Reset:
		m.rows, m.ready, m.resets = map[string]int{}, false, m.resets+1
	case client.Ready:
		m.ready = true
	case client.Delete:
		delete(m.rows, e.Key)
	case client.Put:
		if e.Value.N < m.newest[e.Key] {
			m.t.Errorf("%s went back from %d to %d", e.Key, m.newest[e.Key], e.Value.N)
		}
		m.rows[e.Key], m.newest[e.Key] = e.Value.N, e.Value.N
	}
}

func (m *mirror) expect(want map[string]int, resets int) {
	m.t.Helper()
	clustertest.Eventually(m.t, "the watcher has exactly the store's rows", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.resets > resets {
			m.t.Fatalf("%d resets; want %d", m.resets, resets)
		}
		return m.ready && m.resets == resets && maps.Equal(m.rows, want)
	})
}

// churner puts and deletes random items, and knows what must be left.
type churner struct {
	*Cluster
	random *rand.Rand
	n      int
	want   map[string]int
}

func newChurner(c *Cluster) *churner {
	return &churner{Cluster: c, random: rand.New(rand.NewPCG(5, 5)), want: map[string]int{}}
}

func (c *churner) churn(count int) {
	var records []*kgo.Record
	for range count {
		key := fmt.Sprint(c.random.IntN(2000))
		c.n++
		record := itemRecord(key, c.n)
		c.want[key] = c.n
		if c.random.IntN(4) == 0 {
			record.Value = nil
			delete(c.want, key)
		}
		records = append(records, record)
	}
	c.Produce(c.Topic("items"), records...)
}

func (c *churner) churnUntil(what string, holds func() bool) {
	clustertest.Eventually(c.t, what, func() bool {
		c.churn(10)
		return holds()
	})
}

func TestAWatcherThroughAnOwnersDeathEndsWithExactlyTheRows(t *testing.T) {
	cluster, members := startItems(t, 3)
	c, victim := newChurner(cluster), members[0]
	c.churn(3000)
	members[1].Settle()
	onVictim, onSurvivor := new(mirror).watch(t, "", members...), new(mirror).watch(t, "", members[1])
	onVictim.expect(c.want, 1)
	onSurvivor.expect(c.want, 1)

	commits := func() (sum int) {
		var status struct{ Partitions []struct{ Checkpoint int } }
		must(0, json.Unmarshal([]byte(members[2].Get("/status", "")), &status))
		for _, p := range status.Partitions {
			sum += p.Checkpoint
		}
		return sum
	}
	before := commits()
	c.churnUntil("commits are under way", func() bool { return commits() > before+12 })
	victim.Kill()
	c.churnUntil("the survivors have taken over", func() bool {
		status := must(connect(members[2]).Status(t.Context()))
		return status.Complete && len(status.Instances) == 2
	})
	latecomer := new(mirror).watch(t, "1", members[2])
	before = commits()
	c.churnUntil("more commits have come", func() bool { return commits() > before+12 })
	members[1].Settle()

	stored := map[string]int{}
	for _, row := range collect(t, client.StoreOf[item](connect(members[2]), "items").Rows(t.Context(), client.Filter{})) {
		stored[row.Key] = row.Value.N
	}
	if !maps.Equal(stored, c.want) {
		t.Fatal("the store is wrong")
	}
	onVictim.expect(stored, 1)
	onSurvivor.expect(stored, 1)
	maps.DeleteFunc(stored, func(key string, _ int) bool { return !strings.HasPrefix(key, "1") })
	latecomer.expect(stored, 1)
}

func TestAWatchResumesUnlessTheChangelogHasLostWhatItMissed(t *testing.T) {
	cluster, members := startItems(t, 1)
	c := newChurner(cluster)
	away := func(m *mirror) {
		m.stop()
		for range 2 {
			c.churn(1000)
			members[0].Settle()
		}
	}
	m := new(mirror).watch(t, "", members...)
	m.expect(c.want, 1)
	away(m)
	m.watch(t, "", members...).expect(c.want, 1)

	away(m)
	log := c.Topic("items") + "-changelog"
	// Kafka trims only a topic whose policy allows deleting.
	must(c.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}}, log))
	clustertest.Eventually(t, "the changelog is trimmed", func() bool {
		return must(c.Admin().DeleteRecords(t.Context(), must(c.Admin().ListEndOffsets(t.Context(), log)).Offsets())).Error() == nil
	})
	m.watch(t, "", members...).expect(c.want, 2)
	c.churn(100)
	m.expect(c.want, 2)
}

func TestALongScanNeitherStallsCommitsNorGrowsTheWAL(t *testing.T) {
	t.Parallel()
	const rows, rowBytes, rounds = 4000, 4000, 5
	c := NewCluster(t, "name: wide\ntables:\n  wide:\n    topic: wide\n")
	c.CreateTopic(c.Topic("wide"), 1)
	c.Config.StateDir, c.Config.Snapshots, c.Config.Memory = t.TempDir(), "", 32<<20
	m := c.Start()
	var largest int64
	rewrite := func(round int) {
		var records []*kgo.Record
		for n := range rows {
			records = append(records, testenv.Record(fmt.Sprintf("%05d", n), `"`+strings.Repeat(fmt.Sprint(round), rowBytes)+`"`))
		}
		c.Produce(c.Topic("wide"), records...)
		m.Settle()
		must(0, filepath.WalkDir(c.Config.StateDir, func(path string, entry os.DirEntry, err error) error {
			if strings.HasSuffix(path, "-wal") {
				largest = max(largest, must(entry.Info()).Size())
			}
			return err
		}))
	}
	rewrite(0)

	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, m.URL+"/stores/wide/rows", nil))
	request.Header.Set("Accept", "application/x-ndjson")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	scan := bufio.NewReader(response.Body)
	for round := 1; round <= rounds; round++ {
		must(scan.ReadString('\n'))
		rewrite(round)
	}
	rest := strings.Split(strings.TrimSpace(string(must(io.ReadAll(scan)))), "\n")
	if len(rest) != rows-rounds || !strings.HasSuffix(rest[len(rest)-1], fmt.Sprint(rounds, `"}`)) {
		t.Errorf("the scan gave %d more rows, and must have been under way until the last round", len(rest))
	}
	if written := int64(rows * rowBytes * rounds); largest == 0 || largest > written/2 {
		t.Errorf("the WAL reached %d bytes while %d were written", largest, written)
	}
	t.Logf("the WAL reached %d bytes", largest)
}
