package watch_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/watch"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/internal/test/memstore"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

const partitions = 2

// world is an instance with stores and a changelog in memory. A row's Time
// is the number of the commit that wrote it.
type world struct {
	query.Backend
	t       *testing.T
	plan    *plan.Plan
	files   [partitions]*memstore.Store
	readers atomic.Int32

	mu      sync.Mutex
	topicID string
	log     [partitions][]partition.Commit
	end     [partitions]int64
	rows    map[string]int64
	changed chan struct{}
	down    error
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, topicID: "first", rows: map[string]int64{}, changed: make(chan struct{})}
	w.plan = must(plan.Parse("p.yaml", []byte("name: p\ntables:\n  s:\n    topic: s\n"), nil))
	for p := range w.files {
		w.files[p] = memstore.New()
	}
	return w
}

func (w *world) Plan() *plan.Plan  { return w.plan }
func (w *world) Partitions() int32 { return partitions }
func (w *world) Read(p int32, _ bool, f func(store.View) error) error {
	return f(w.files[p])
}

func (w *world) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	close(w.changed)
	w.changed = make(chan struct{})
}

// commit puts the keys, or deletes those that are written as -key.
func (w *world) commit(keys ...string) {
	w.change(func() {
		for p, file := range w.files {
			number := file.Checkpoint().Number + 1
			rows := map[string]state.Row{}
			for _, key := range keys {
				key, deleted := strings.CutPrefix(key, "-")
				if routing.PartitionOf(key, partitions) != int32(p) {
					continue
				}
				rows[key], w.rows[key] = (state.Row{ID: state.ID{Key: key}, Time: number, Value: "1"}), number
				if deleted {
					rows[key] = state.Row{ID: state.ID{Key: key}, Time: number}
					delete(w.rows, key)
				}
			}
			list, next := slices.Collect(maps.Values(rows)), w.end[p]+int64(len(rows))+1
			w.log[p], w.end[p] = append(w.log[p], partition.Commit{Number: number, Next: next, Rows: map[string][]state.Row{"s": list}}), next+1
			checkpoint := state.Checkpoint{Number: number, Changelog: state.Mark{TopicID: w.topicID, Next: next}}
			must(0, file.Apply(&state.Batch{Changes: []state.Change{{Table: "s", Rows: list}}, Checkpoint: checkpoint}))
		}
	})
}

type changelog struct{ *world }

func (c changelog) Ends(context.Context) (partition.LogEnds, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ends := map[int32]int64{0: c.end[0], 1: c.end[1]}
	return partition.LogEnds{TopicID: c.topicID, Committed: ends, Written: ends}, c.down
}

func (c changelog) Read(ctx context.Context, span partition.Span, more func(partition.Stretch) bool) error {
	c.readers.Add(1)
	defer c.readers.Add(-1)
	for from := maps.Clone(span.From); ; {
		var news []partition.Stretch
		c.mu.Lock()
		changed, down := c.changed, c.down
		for p := range from {
			for _, commit := range c.log[p] {
				if commit.Next > from[p] {
					rows := slices.DeleteFunc(slices.Clone(commit.Rows["s"]), func(r state.Row) bool { return !span.Keep(p, "s", r.Key) })
					commit.Rows, from[p] = map[string][]state.Row{"s": rows}, commit.Next+1
					news = append(news, partition.Stretch{Partition: p, Commits: []partition.Commit{commit}, Next: from[p]})
				}
			}
		}
		c.mu.Unlock()
		if down != nil || slices.ContainsFunc(news, func(s partition.Stretch) bool { return !more(s) }) {
			return down
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *world) hub(l watch.Limits) *watch.Hub {
	return watch.NewHub(changelog{w}, l)
}

// mirror is a client's copy of the rows.
type mirror struct {
	*world
	request watch.Request
	onRow   func() error

	mu                     sync.Mutex
	rows, newest           map[string]int64
	ready, idle            bool
	resets, beats, changes int
}

func (w *world) mirror(r watch.Request) *mirror {
	r.Store, r.Cluster = w.plan.Node("s"), query.New(w, nil, time.Minute)
	return &mirror{world: w, request: r, newest: map[string]int64{}, onRow: func() error { return nil }}
}

func (m *mirror) with(f func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	return nil
}

func (m *mirror) Flush() error            { return m.with(func() { m.idle = true }) }
func (m *mirror) Heartbeat() error        { return m.with(func() { m.beats++ }) }
func (m *mirror) Position(p string) error { return m.with(func() { m.request.After = p }) }
func (m *mirror) Ready(p string) error    { return m.with(func() { m.request.After, m.ready = p, true }) }
func (m *mirror) Reset() error {
	return m.with(func() { m.rows, m.request.After, m.ready, m.resets = map[string]int64{}, "", false, m.resets+1 })
}

func (m *mirror) Row(row state.Row) error {
	if err := m.onRow(); err != nil {
		return err
	}
	return m.with(func() {
		m.idle = false
		if row.Time < m.newest[row.Key] {
			m.t.Errorf("%s went back from commit %d to %d", row.Key, m.newest[row.Key], row.Time)
		}
		m.changes, m.newest[row.Key], m.rows[row.Key] = m.changes+1, row.Time, row.Time
		if row.Deleted() {
			delete(m.rows, row.Key)
		}
	})
}

// start watches in the background. stop waits for the end, after causing it if asked to.
func (m *mirror) start(h *watch.Hub) (stop func(cause bool) error) {
	ctx, cancel := context.WithCancel(m.t.Context())
	m.ready = false
	ended := make(chan error, 1)
	go func(r watch.Request) { ended <- h.Watch(ctx, r, m) }(m.request)
	wait := sync.OnceValue(func() error { return <-ended })
	m.t.Cleanup(func() { _ = wait() })
	return func(cause bool) error {
		if cause {
			cancel()
		}
		return wait()
	}
}

func (m *mirror) await(what string, holds func() bool) {
	m.t.Helper()
	clustertest.Eventually(m.t, what, func() (held bool) {
		_ = m.with(func() { held = holds() })
		return held
	})
}

func (m *mirror) awaitExact(resets int) {
	m.t.Helper()
	m.await("the copy is exact", func() bool {
		m.world.mu.Lock()
		defer m.world.mu.Unlock()
		want := maps.Clone(m.world.rows)
		maps.DeleteFunc(want, func(key string, _ int64) bool {
			return !strings.HasPrefix(key, m.request.Prefix) && !slices.Contains(m.request.Also, key) || m.request.Keys != nil && !slices.Contains(m.request.Keys, key)
		})
		return m.ready && maps.Equal(m.rows, want)
	})
	if m.resets != resets {
		m.t.Fatalf("%d resets; want %d", m.resets, resets)
	}
}

func TestRandomCommitsDuringScansAndBetweenConnections(t *testing.T) {
	errHungUp := errors.New("hung up")
	for seed, f := range []query.Filter{{}, {}, {Prefix: "1"}, {Prefix: "2"}, {Keys: []string{"1", "10", "11", "7", "999"}}, {Keys: []string{"1", "2"}, Prefix: "1"}, {Prefix: "2", Also: []string{"1", "77"}}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(uint64(seed), 0))
			churn := func(n int) {
				keys := []string{"1"}
				for range n {
					keys = append(keys, []string{"", "", "-"}[random.IntN(3)]+fmt.Sprint(random.IntN(3000)))
				}
				w.commit(keys...)
			}
			churn(4000)
			limits := watch.Limits{Memory: []int{1, 1 << 20}[seed%2], Heartbeat: time.Hour} // No beat hides a missed wake-up.
			m, rows := w.mirror(watch.Request{Filter: f}), 0
			m.onRow = func() error {
				rows++
				if rows < 2000 && rows%100 == 1 {
					churn(100)
				}
				return nil
			}
			stop := m.start(w.hub(limits))
			m.awaitExact(1)
			_ = stop(true)

			for range 10 { // Each connection is to a new instance, and breaks within a commit.
				churn(300)
				churn(300)
				churn(0)
				left := 1 + random.IntN(3)
				m.onRow = func() error {
					left--
					if left == 0 {
						return errHungUp
					}
					return nil
				}
				if err := m.start(w.hub(limits))(false); !errors.Is(err, errHungUp) {
					t.Fatal(err)
				}
			}
			m.onRow = func() error { return nil }
			m.start(w.hub(limits))
			m.awaitExact(1)
		})
	}
}

func TestAnUnsafePositionLeadsToAReset(t *testing.T) {
	for name, spoil := range map[string]func(*world, *mirror){
		"a commit compacted away": func(w *world, _ *mirror) {
			for p := range w.log {
				w.log[p] = slices.Delete(w.log[p], 1, 2)
			}
		},
		"another changelog": func(w *world, _ *mirror) { w.topicID = "second"; w.commit() },
		"another filter":    func(_ *world, m *mirror) { m.request.Prefix = "b" },
		"cut short":         func(_ *world, m *mirror) { m.request.After = m.request.After[:len(m.request.After)-2] },
		"a log that lost its end": func(w *world, _ *mirror) {
			w.log, w.end = [partitions][]partition.Commit{}, [partitions]int64{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit("a", "b")
			m := w.mirror(watch.Request{})
			stop := m.start(w.hub(watch.Limits{}))
			m.awaitExact(1)
			_ = stop(true)
			w.commit("-a")
			w.commit("c")
			clustertest.Eventually(t, "the shared reader has stopped", func() bool { return w.readers.Load() == 0 })
			spoil(w, m)
			m.start(w.hub(watch.Limits{}))
			m.awaitExact(2)
		})
	}
}

func TestASlowWatcherIsCutOffAndHoldsUpNobody(t *testing.T) {
	w := newWorld(t)
	hub := w.hub(watch.Limits{Memory: 1, Lag: 2 * time.Second}) // The quick one is behind for moments too.
	slow := w.mirror(watch.Request{})
	stuck, release := make(chan struct{}), make(chan struct{})
	first := sync.OnceFunc(func() {
		close(stuck)
		select {
		case <-release:
		case <-t.Context().Done():
		}
	})
	quick := w.mirror(watch.Request{})
	commit := func() {
		w.commit("a")
		quick.awaitExact(1)
		quick.await("the quick one has caught up", func() bool { return quick.idle })
	}
	slow.onRow = func() error { // Each row that it takes, more come.
		first()
		for range 3 {
			commit()
		}
		return nil
	}
	stop := slow.start(hub)
	quick.start(hub)
	slow.awaitExact(1)
	quick.awaitExact(1)
	if n := w.readers.Load(); n > 1 {
		t.Errorf("two live watchers use %d readers", n)
	}
	w.commit("a")
	<-stuck
	for range 20 {
		commit()
	}
	close(release)
	if err := stop(false); !errors.Is(err, watch.ErrTooSlow) {
		t.Errorf("the slow one ended with %v", err)
	}
}

func TestAQuietWatchBeatsAndMovesOnAndEndsWithItsLog(t *testing.T) {
	w := newWorld(t)
	m := w.mirror(watch.Request{Filter: query.Filter{Keys: []string{"quiet"}}})
	stop := m.start(w.hub(watch.Limits{Heartbeat: time.Millisecond}))
	var before string
	m.await("a heartbeat comes", func() bool { before = m.request.After; return m.ready && m.beats > 0 })
	w.commit("loud")
	m.await("the position moves", func() bool { return m.request.After != before })
	w.change(func() { w.down = errors.New("no Kafka") })
	if err := stop(false); !errors.Is(err, watch.ErrNoLog) || m.changes > 0 {
		t.Errorf("it ended with %v, after %d changes", err, m.changes)
	}
}
