package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

const pipeline = `
name: shop
streams:
  sales:
    topic: sales
    time: time
tables:
  latest:
    topic: latest
  rates:
    topic: rates
    key_format: long
    global: true
  hourly:
    from: sales
    group_by: item
    window: {tumbling: 1h}
    aggregate: &all
      n: count()
      total: sum(price)
      buyers: count_distinct(buyer)
      median: percentile(price, 50)
      newest: last(buyer)
  daily:
    from: sales
    group_by: item
    window: {tumbling: 1d}
    aggregate: *all
  totals:
    from: sales
    group_by: item
    aggregate: *all
  hops:
    from: sales
    group_by: item
    window: {hopping: 1h, every: 30m}
    aggregate:
      n: count()
  sizes:
    from: totals
    group_by: n
    aggregate:
      items: count()
`

const (
	partitions = 4
	hour       = int64(time.Hour / time.Millisecond)
	day0       = 20_000 * 24 * hour // 2024-10-04
)

// cluster is three Servers over fake instances. A partition's one real file
// goes to whichever instance serves it.
type cluster struct {
	t     testing.TB
	plan  *plan.Plan
	files []*sqlitestore.Store
	nodes []*node

	mu       sync.Mutex // guards what follows, and the nodes' fields
	changed  chan struct{}
	calls    []string // of Ends, Await and Snapshot
	appended []inputfile.Record
	rejected []json.RawMessage
	// hold, if set, is called by Await.
	hold func(ctx context.Context, n *node, p int32) error
}

type node struct {
	*cluster
	server     *httptest.Server
	url        string
	table      routing.Table
	states     map[int32]partition.State
	reads      int
	catchingUp bool   // its restoring copies are at a checkpoint
	onRead     func() // called with mu held
	stopped    error
}

// start runs a cluster in which node p%3 owns partition p. Node 1 is mounted
// under a prefix as it is, and node 2 behind http.StripPrefix.
func start(t testing.TB, o api.Options) *cluster { return startPipeline(t, pipeline, o) }

func startPipeline(t testing.TB, text string, o api.Options) *cluster {
	t.Helper()
	p, err := plan.Parse("shop.yaml", []byte(text), nil)
	check(t, err)
	c := &cluster{t: t, plan: p, changed: make(chan struct{})}
	for i := range partitions {
		file, err := sqlitestore.Open(filepath.Join(t.TempDir(), fmt.Sprint(i)), engine.Tables(p), sqlitestore.Options{})
		check(t, err)
		t.Cleanup(func() { check(t, file.Close()) })
		c.files = append(c.files, file)
	}
	for i, prefix := range []string{"", "/edge", "/stores"} {
		n := &node{cluster: c, server: httptest.NewUnstartedServer(nil)}
		n.url = "http://" + n.server.Listener.Addr().String() + prefix
		n.server.Config.Handler = api.New(n, o)
		if i == 2 {
			n.server.Config.Handler = http.StripPrefix(prefix, n.server.Config.Handler)
		}
		c.nodes = append(c.nodes, n)
		n.server.Start()
		t.Cleanup(n.server.Close)
	}
	c.assign(0, 1, 2, 0)
	return c
}

// impatient makes a missing partition an error at once.
var impatient = api.Options{Patience: 20 * time.Millisecond}

// patient outlasts any delay of a busy machine.
var patient = api.Options{Patience: time.Minute}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// change edits the cluster, and tells the Servers.
func (c *cluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *cluster) tableOf(owners ...int) routing.Table {
	table := routing.Table{Standbys: make([][]string, partitions)}
	for _, i := range owners {
		table.Owners = append(table.Owners, c.nodes[i].url)
	}
	for _, n := range c.nodes {
		table.Instances = append(table.Instances, n.url)
	}
	return table
}

// assign gives each partition to the node of that number.
func (c *cluster) assign(owners ...int) {
	c.change(func() {
		for _, n := range c.nodes {
			n.table, n.states = c.tableOf(owners...), map[int32]partition.State{}
		}
		for p, i := range owners {
			c.nodes[i].states[int32(p)] = partition.Running
		}
	})
}

// afterReads calls f in the background once n has been asked for rows that many more times.
func (n *node) afterReads(count int, f func()) {
	n.change(func() {
		due := n.reads + count
		n.onRead = func() {
			if n.reads == due {
				go f()
			}
		}
	})
}

func locked[T any](c *cluster, get func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return get()
}

func (n *node) Plan() *plan.Plan  { return locked(n.cluster, func() *plan.Plan { return n.plan }) }
func (n *node) URL() string       { return n.url }
func (n *node) Partitions() int32 { return partitions }
func (n *node) Table() routing.Table {
	return locked(n.cluster, func() routing.Table { return n.table })
}
func (n *node) Ready() bool { return locked(n.cluster, func() bool { return len(n.states) > 0 }) }
func (n *node) Changed() <-chan struct{} {
	return locked(n.cluster, func() chan struct{} { return n.changed })
}

func (n *node) serves(p int32, stale bool) error {
	s, held := n.states[p]
	switch {
	case held && s == partition.Stopped:
		return n.stopped
	case held && (s == partition.Running || stale && (s == partition.Standby || s == partition.Restoring && n.catchingUp)):
		return nil
	}
	return partition.ErrNotReady
}

func (n *node) Read(p int32, stale bool, f func(store.View) error) error {
	err := locked(n.cluster, func() error {
		n.reads++
		if n.onRead != nil {
			n.onRead()
		}
		return n.serves(p, stale)
	})
	if err != nil {
		return err
	}
	return f(store.ViewOf(n.files[p]))
}

func (n *node) Ends(_ context.Context, topics ...string) (partition.Offsets, error) {
	ends := partition.Offsets{}
	for _, topic := range topics {
		ends[topic] = map[int32]int64{0: 7}
	}
	n.change(func() { n.calls = append(n.calls, "ends "+topicsOf(ends)) })
	return ends, nil
}

func topicsOf(ends partition.Offsets) string {
	return strings.Join(slices.Sorted(maps.Keys(ends)), ",")
}

// do records a call that only a running owner can serve.
func (n *node) do(p int32, call string) error {
	return locked(n.cluster, func() error {
		err := n.serves(p, false)
		if err == nil {
			n.calls = append(n.calls, call)
		}
		return err
	})
}

func (n *node) Await(ctx context.Context, p int32, ends partition.Offsets) error {
	if hold := locked(n.cluster, func() func(context.Context, *node, int32) error { return n.hold }); hold != nil {
		if err := hold(ctx, n, p); err != nil {
			return err
		}
	}
	return n.do(p, "await "+topicsOf(ends))
}

func (n *node) Snapshot(_ context.Context, p int32) error {
	return n.do(p, fmt.Sprint("snapshot ", p))
}

// A node makes no cuts, and erases nothing.
func (*node) StoresCuts() bool                             { return false }
func (*node) Cut(context.Context) (int64, error)           { return 0, partition.ErrNoCuts }
func (*node) AwaitCut(context.Context, int32, int64) error { return partition.ErrNoCuts }
func (n *node) Scrub(_ context.Context, p int32) error     { return n.do(p, fmt.Sprint("scrub ", p)) }
func (n *node) Erase(_ context.Context, p int32, _, _ string) (int, error) {
	return 0, n.do(p, fmt.Sprint("erase ", p))
}

func (n *node) Status() []partition.Status {
	return locked(n.cluster, func() (all []partition.Status) {
		for p, s := range n.states {
			status := partition.Status{Partition: p, State: s, Lag: 10, Checkpoint: n.files[p].Checkpoint()}
			if s == partition.Stopped {
				status.Err = n.stopped
			}
			all = append(all, status)
		}
		return all
	})
}

func (n *node) Append(_ context.Context, _ string, records []inputfile.Record) (partition.Offsets, error) {
	n.change(func() { n.appended = append(n.appended, records...) })
	return nil, nil
}

func (n *node) Rejected(_ context.Context, limit int, visit func(time.Time, []byte)) error {
	for _, record := range slices.Backward(locked(n.cluster, func() []json.RawMessage { return n.rejected[:min(limit, len(n.rejected))] })) {
		visit(time.Time{}, record)
	}
	return nil
}

// put stores new rows where they belong, in a commit of a minute ago.
func (c *cluster) put(table string, rows ...state.Row) {
	c.t.Helper()
	for p, file := range c.files {
		mine := slices.DeleteFunc(slices.Clone(rows), func(r state.Row) bool {
			return !c.plan.Node(table).Global && routing.PartitionOf(r.Key, partitions) != int32(p)
		})
		checkpoint := file.Checkpoint()
		counts := map[string]int64{}
		maps.Copy(counts, checkpoint.Rows)
		counts[table] += int64(len(mine))
		checkpoint.Number, checkpoint.Rows, checkpoint.Time = checkpoint.Number+1, counts, time.Now().Add(-time.Minute).UnixMilli()
		check(c.t, file.Apply(&state.Batch{Changes: []state.Change{{Table: table, Rows: mine}}, Checkpoint: checkpoint}))
	}
}

func plain(key, json string) state.Row { return state.Row{ID: state.ID{Key: key}, Value: json} }

// keyIn returns a key of partition p.
func keyIn(p int32) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("k", i); routing.PartitionOf(key, partitions) == p {
			return key
		}
	}
}

// sell aggregates three days of the same random sales into hourly, daily and
// totals, each directly, and returns the IDs of hourly's rows in order.
func (c *cluster) sell() (hourly []state.ID) {
	for _, table := range []string{"totals", "daily", "hourly"} {
		group := c.plan.Node(table).Group
		set := agg.NewSet(group.Aggregates, func(field string) int { return slices.Index([]string{"price", "buyer"}, field) })
		sums, random := map[state.ID]agg.State{}, rand.New(rand.NewPCG(1, 2))
		for i := range 6000 {
			at, id := day0+random.Int64N(72*hour), state.ID{Key: fmt.Sprint("item", random.IntN(30))}
			if size := group.Window.Size; size > 0 {
				id.Window = at - at%size
			}
			in, err := set.Eval(&expr.Record{Time: at, Fields: []value.Value{
				value.Decimal(random.Int64N(9000), -2), value.Text(fmt.Sprint("b", random.IntN(150))),
			}})
			check(c.t, err)
			if _, ok := sums[id]; !ok {
				sums[id] = set.New()
			}
			set.Add(sums[id], in, agg.Order{Time: at, Offset: int64(i)})
		}
		var rows []state.Row
		for id, sum := range sums {
			fields := fmt.Sprintf(`{"item":%q,%s}`, id.Key, set.AppendFields(nil, sum))
			rows = append(rows, state.Row{ID: id, Time: id.Window + group.Window.Size, Value: fields, State: string(set.AppendState(nil, sum))})
		}
		c.put(table, rows...)
		hourly = slices.SortedFunc(maps.Keys(sums), state.ID.Compare)
	}
	return hourly
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error // of reading the body
}

var direct = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// send makes a request with headers given as name, value, name, ….
func (n *node) send(client *http.Client, method, path, body string, headers ...string) answer {
	n.t.Helper()
	req, err := http.NewRequest(method, n.url+path, strings.NewReader(body))
	check(n.t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := client.Do(req)
	check(n.t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(got), err}
}

// get follows redirects.
func (n *node) get(path string, headers ...string) answer {
	n.t.Helper()
	return n.send(http.DefaultClient, http.MethodGet, path, "", headers...)
}

func (n *node) post(path, body string, headers ...string) answer {
	n.t.Helper()
	return n.send(direct, http.MethodPost, path, body, headers...)
}

// want checks the status, and that the body holds each part. An error must be a problem.
func (a answer) want(t testing.TB, status int, parts ...string) answer {
	t.Helper()
	if a.status != status || a.err != nil {
		t.Fatalf("got %d %.500s (%v), want %d", a.status, a.body, a.err, status)
	}
	text := a.body
	if status >= 400 {
		var p struct {
			Status int
			Detail string
		}
		check(t, json.Unmarshal([]byte(a.body), &p))
		if a.header.Get("Content-Type") != "application/problem+json" || p.Status != status || status == 503 && a.header.Get("Retry-After") == "" {
			t.Errorf("not a proper problem: %v %s", a.header, a.body)
		}
		text = p.Detail
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.1500s\nlacks %s", text, part)
		}
	}
	return a
}

func decode[T any](t testing.TB, a answer) (v T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(a.want(t, 200).body), &v))
	return v
}

type row struct {
	Key   string
	Value map[string]any
}

type page struct {
	Rows []row
	Next *string
}

func (r row) id(t testing.TB) state.ID {
	at, err := time.Parse(time.RFC3339, r.Value["window_start"].(string))
	check(t, err)
	return state.ID{Window: at.UnixMilli(), Key: r.Key}
}

// pages follows next to the end, asking the nodes in turn, and calls between after each page.
func (c *cluster) pages(path string, between func()) (rows []row) {
	c.t.Helper()
	for i, after := 0, ""; ; i++ {
		p := decode[page](c.t, c.nodes[i%3].get(path+after))
		rows = append(rows, p.Rows...)
		if p.Next == nil {
			if i > 0 && len(p.Rows) == 0 {
				c.t.Errorf("%s: next led to an empty page", path)
			}
			return rows
		}
		after = "&after=" + *p.Next
		between()
	}
}

var errDisk = errors.New("the disk is full")
