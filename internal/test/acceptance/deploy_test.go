package acceptance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

// The table takes its records through the shuffle topic.
const visits = `
name: site
tables:
  visits:
    topic: clicks
    group_by: user
    aggregate:
      n: count()
`

// clicking sends records until stop is called, which says how many it has sent.
func clicking(t *testing.T, c *Cluster) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	producer, sent := c.Client(kgo.DefaultProduceTopic(c.Topic("clicks"))), 0
	var sending sync.WaitGroup
	sending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			record := testenv.Record(fmt.Sprint(sent), fmt.Sprintf(`{"user":"u%d","ms":1}`, sent%7))
			if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
				t.Error(err)
			}
			sent++
		}
	})
	stop = func() int { cancel(); sending.Wait(); return sent }
	t.Cleanup(func() { stop() })
	return stop
}

// asking keeps querying a member, and fails the test at any answer but 200.
func asking(t *testing.T, m *Member) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var queries sync.WaitGroup
	queries.Go(func() {
		paths := []string{"/stores/visits/rows", "/stores/visits/count", "/sql?query=select+sum(n)+from+visits", "/stores/visits/key/u0?route=proxy"}
		for i := 0; ctx.Err() == nil; i++ {
			if err := GetJSON(m.URL+paths[i%len(paths)], new(any)); err != nil {
				t.Error(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	stop = func() { cancel(); queries.Wait() }
	t.Cleanup(stop)
	return stop
}

func sumOf(m *Member, field string) int {
	var sum int
	for _, row := range m.Rows("visits") {
		var r struct{ Value map[string]any }
		_ = json.Unmarshal(row, &r) // a wrong sum will tell
		n, _ := r.Value[field].(float64)
		sum += int(n)
	}
	return sum
}

func TestARollingDeployOfAnEditAnswersThroughout(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, visits)
	c.CreateTopic(c.Topic("clicks"), 2) // so that one of three instances has no partition
	c.Produce(c.Topic("clicks"), testenv.Record("", `{"user":"u0"}`))
	stopClicks := clicking(t, c)
	members := []*Member{c.Start(), c.Start()}
	members[0].Settle()
	stops := []func(){asking(t, members[0]), asking(t, members[1])}
	roll := func(pipeline string) {
		c.Edit(pipeline)
		for i, old := range members {
			members[i] = c.Start()
			stop := asking(t, members[i])
			if stores := members[i].Get("/stores", "*/*"); strings.Contains(stores, `"ms"`) == strings.Contains(pipeline, "ms:") {
				t.Errorf("the edit is in force before all instances have it: %s", stores)
			}
			stops[i]()
			old.Stop()
			stops[i] = stop
		}
		for _, m := range members {
			m.Settle()
		}
	}

	roll(visits + "      ms: sum(ms)\n")
	clustertest.Eventually(t, "the new aggregate counts", func() bool { return sumOf(members[0], "ms") > 0 })
	roll(visits)
	sent := stopClicks()
	members[0].Settle()
	if got := sumOf(members[1], "n"); got != sent+1 {
		t.Errorf("%d of %d records are counted", got, sent+1)
	}
}

func TestAnInstanceThatMustWaitPassesQueriesOn(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, visits)
	c.CreateTopic(c.Topic("clicks"), 2)
	c.Produce(c.Topic("clicks"), testenv.Record("", `{"user":"u0"}`))
	// The group can't carry so large a plan, just as it can't one with steps in Go.
	noise := make([]byte, 20<<10)
	_, _ = rand.Read(noise) // it never fails
	c.Text += fmt.Sprintf("    where: user != '%x'\n", noise)
	c.Start().Settle()
	c.Edit(visits)
	waiting := c.Start()
	var status struct{ Instances []any }
	if err := GetJSON(waiting.URL+"/status", &status); err != nil || len(status.Instances) != 1 {
		t.Errorf("the running instances are %v (%v)", status.Instances, err)
	}
	if got := sumOf(waiting, "n"); got != 1 {
		t.Errorf("it counts %d records", got)
	}
}

func TestEachWayToASnapshotStoresOneCut(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, visits)
	c.CreateTopic(c.Topic("clicks"), 3)
	expect := func(cuts int, records int64) {
		t.Helper()
		all, _, err := c.Snapshots().Cuts(t.Context(), c.Plan().Name)
		if err != nil || len(all) != cuts {
			t.Fatalf("the bucket has %d cuts, want %d (%v)", len(all), cuts, err)
		}
		var read int64
		for _, next := range all[0].Topics[c.Topic("clicks")].Next {
			read += next
		}
		if stored, err := plan.FromText(all[0].Plan); err != nil || stored.Fingerprint() != c.Plan().Fingerprint() || read != records {
			t.Errorf("the newest cut has %d records, want %d, and the plan %s (%v)", read, records, all[0].Plan, err)
		}
	}
	click := func(m *Member) {
		c.Produce(c.Topic("clicks"), testenv.Record("", `{"user":"u0"}`))
		m.Settle()
	}
	a, b := c.Start(), c.Start()
	click(a)
	if err := b.Snapshot(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(1, 1)
	click(a)
	b.Stop()
	expect(1, 1)
	a.Settle()
	a.Stop()
	expect(2, 2)
}

func TestStatusSaysThatKafkaIsAway(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, visits)
	c.CreateTopic(c.Topic("clicks"), 1)
	m := c.Start()
	m.Cable.Cut()
	var status string
	clustertest.Eventually(t, "the state changes", func() bool {
		status = m.Get("/status", "*/*")
		return !strings.Contains(status, `"state":"running"`)
	})
	for _, want := range []string{`"state":"disconnected"`, `"complete":false`, "cut off from Kafka at " + c.Brokers[0]} {
		if !strings.Contains(status, want) {
			t.Errorf("no %s in %s", want, status)
		}
	}
}
