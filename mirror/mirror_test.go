package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/mirror"
	"github.com/edge/edge/mirror/mirrortest"
	"github.com/edge/edge/testenv"
)

// memory is the least that a target can be. It refuses the value "bad".
type memory struct {
	mu      sync.Mutex
	down    bool
	cursor  string
	rows    map[string]mirror.Change
	numbers map[string]int64
	// log has every change written.
	log []mirror.Change
}

func newMemory() *memory {
	return &memory{rows: map[string]mirror.Change{}, numbers: map[string]int64{}}
}

func (m *memory) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *memory) Cursor(context.Context, mirror.Source) (cursor string, _ error) {
	m.locked(func() { cursor = m.cursor })
	return cursor, nil
}

func (m *memory) Write(_ context.Context, b mirror.Batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.down:
		return errors.New("the lights are out")
	case m.cursor != b.OldCursor:
		return mirror.ErrMoved
	case slices.ContainsFunc(b.Changes, func(c mirror.Change) bool { return string(c.Value) == `"bad"` }):
		return mirror.Refusal{Err: errors.New("no room for that")}
	}
	for _, c := range b.Changes {
		id := c.Start.String() + c.Key
		m.rows[id], m.numbers[id] = c, b.Number
	}
	maps.DeleteFunc(m.rows, func(id string, c mirror.Change) bool {
		return c.Value == nil || b.Phase == mirror.End && m.numbers[id] < b.Since
	})
	m.cursor, m.log = b.NewCursor, append(m.log, b.Changes...)
	return nil
}

func (m *memory) all() (rows []mirror.Change) {
	m.locked(func() { rows = slices.Collect(maps.Values(m.rows)) })
	return rows
}

func TestTheSuiteAcceptsTheSimplestTarget(t *testing.T) {
	mirrortest.Run(t, func(*testing.T) mirrortest.Place {
		m := newMemory()
		return mirrortest.Place{Connect: func() mirror.Target { return m }, Rows: func(mirror.Source) []mirror.Change { return m.all() }}
	})
}

const pipeline = `
name: shop
partitions: 2
streams:
  alerts:
    topic: items
    to: alerts
tables:
  items:
    topic: items
  others:
    topic: items
`

type shop struct {
	*acceptance.Cluster
	t      *testing.T
	member *acceptance.Member
}

func newShop(t *testing.T) *shop {
	s := &shop{Cluster: acceptance.NewCluster(t, pipeline), t: t}
	s.CreateTopic(s.Topic("items"), 2)
	s.member = s.Start()
	return s
}

// put takes keys, each followed by its value.
func (s *shop) put(pairs ...string) {
	var records []*kgo.Record
	for i := 0; i < len(pairs); i += 2 {
		records = append(records, testenv.Record(pairs[i], pairs[i+1]))
	}
	s.Produce(s.Topic("items"), records...)
	s.member.Settle()
}

type running struct {
	*mirror.Mirror
	stop func()
	// wait returns what Run has.
	wait func() error
}

func (s *shop) mirror(store string, target mirror.Target) running {
	remote, err := client.New(client.Config{URLs: []string{s.member.URL}, Patience: -1})
	if err != nil {
		s.t.Fatal(err)
	}
	m := mirror.New(mirror.Config{Client: remote, Store: store, Target: target, Takeover: time.Second, Log: slog.New(slog.NewTextHandler(s.t.Output(), nil))})
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	ended := make(chan error, 1)
	go func() { ended <- m.Run(ctx) }()
	wait := sync.OnceValue(func() error { return <-ended })
	stop := func() {
		cancel()
		_ = wait() // A test that expects an error waits itself.
	}
	s.t.Cleanup(stop)
	return running{m, stop, wait}
}

func (r running) await(t *testing.T, what string, holds func(mirror.Status) bool) {
	t.Helper()
	clustertest.Eventually(t, what, func() bool { return holds(r.Status()) })
}

func isReady(s mirror.Status) bool { return s.Ready }

func expectRefusal(t *testing.T, r running, causes ...string) {
	t.Helper()
	err := r.wait()
	if !errors.As(err, new(mirror.Refusal)) || slices.ContainsFunc(causes, func(c string) bool { return !strings.Contains(err.Error(), c) }) {
		t.Errorf("got %v, want a refusal with %q", err, causes)
	}
}

func TestOutagesAndSuccessionRepeatNothing(t *testing.T) {
	s, target := newShop(t), newMemory()
	s.put("a", "1", "b", "2")
	first := s.mirror("items", target)
	first.await(t, "the copy is whole", isReady)

	target.locked(func() { target.down = true })
	first.await(t, "a quiet mirror notices the outage", func(s mirror.Status) bool { return !s.TargetUp && s.SourceUp && s.Failures > 0 && !s.Ready })
	s.put("a", "3")
	target.locked(func() { target.down = false })
	first.await(t, "it has caught up", func(s mirror.Status) bool { return s.Ready && s.TargetUp })

	second := s.mirror("items", target)
	second.await(t, "a new mirror takes over", isReady)
	first.await(t, "the old one stands by", func(s mirror.Status) bool { return s.Standby })
	second.stop()
	s.put("c", "4")
	first.await(t, "the standby takes over", func(s mirror.Status) bool { return s.Ready && !s.Standby })
	first.stop()
	var written string
	for _, c := range target.log[2:] {
		written += c.Key + string(c.Value)
	}
	if resets := first.Status().Resets + second.Status().Resets; written != "a3c4" || resets != 1 {
		t.Errorf("after the first copy came %q, with %d resets", written, resets)
	}

	last := s.mirror("items", target)
	last.await(t, "it resumes", isReady)
	s.member.Kill()
	last.await(t, "it notices that edge is away", func(s mirror.Status) bool { return !s.SourceUp && s.TargetUp })
}

func TestARefusedRowStopsTheMirrorUntilItIsReplaced(t *testing.T) {
	s, target := newShop(t), newMemory()
	m := s.mirror("items", target)
	m.await(t, "the copy is whole", isReady)
	var pairs []string
	for i := range 100 {
		pairs = append(pairs, fmt.Sprint("k", i), "1")
	}
	pairs[2*37+1] = `"bad"`
	s.put(pairs...)
	expectRefusal(t, m, `"k37"`, "no room for that")
	expectRefusal(t, s.mirror("items", target), `"k37"`)

	s.put("k37", "2")
	s.mirror("items", target).await(t, "the copy is whole", isReady)
	if n := len(target.all()); n != 100 {
		t.Errorf("the copy has %d rows", n)
	}
}

func TestATargetTakesOneSource(t *testing.T) {
	s, other, target := newShop(t), newShop(t), newMemory()
	s.put("a", "1")
	m := s.mirror("items", target)
	m.await(t, "the copy is whole", isReady)
	expectRefusal(t, s.mirror("itmes", target), `did you mean "items"`)
	expectRefusal(t, s.mirror("others", target), `holds a copy of "items"`)
	expectRefusal(t, other.mirror("items", target), "a mirror of the pipeline")
	if n := len(target.all()); n != 1 {
		t.Errorf("the copy has %d rows", n)
	}

	m.stop()
	other.mirror("items", target).await(t, "another pipeline succeeds one that has gone", isReady)
	if n := len(target.all()); n != 0 {
		t.Errorf("the copy has %d rows", n)
	}
}

func TestAStreamsRecordsAllArrive(t *testing.T) {
	s, target := newShop(t), newMemory()
	s.put("a", "1", "a", "2")
	m := s.mirror("alerts", target)
	m.await(t, "the first records have come", func(s mirror.Status) bool { return s.Ready && s.Changes == 2 })
	m.stop()
	s.put("a", "3", "a", `"bad"`)
	for range 2 {
		expectRefusal(t, s.mirror("alerts", target), "no room for that")
	}
	var values string
	ids := map[string]bool{}
	for _, c := range target.log {
		values, ids[c.ID] = values+string(c.Value), true
	}
	if values != "123" || len(ids) != 3 {
		t.Errorf("the records were %s, with the ids %v", values, ids)
	}
}
