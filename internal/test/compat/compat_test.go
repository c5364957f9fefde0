package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

var (
	write  = flag.String("write", "", "fill this new fixture folder")
	memory = flag.Int("memory", 16<<20, "the bytes of the last batch before the stop; few leave backlogs")
)

const partitions = 2

// kafka is what the topics held when the pipeline stopped, and the input still to come.
type kafka struct {
	Before, After []engine.Input
	Changelogs    [partitions][][2][]byte
	Inboxes       [partitions][][]byte // unread
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// cluster runs a pipeline's partitions in step.
type cluster struct {
	kafka
	plan    *plan.Plan
	stores  [partitions]*sqlitestore.Store
	engines [partitions]*engine.Engine
}

// start opens each partition from what restore leaves at its path, and then in its store.
func start(t *testing.T, dir string, restore func(p int32, path string), replay func(p int32, s *sqlitestore.Store)) *cluster {
	c := &cluster{plan: must(plan.Load(filepath.Join(dir, "pipeline.yaml")))}
	for p := range int32(partitions) {
		path := filepath.Join(t.TempDir(), "state.sqlite")
		if restore != nil {
			restore(p, path)
		}
		store := must(sqlitestore.Open(path, engine.Tables(c.plan), sqlitestore.Options{}))
		t.Cleanup(func() { store.Close() })
		if replay != nil {
			replay(p, store)
		}
		if sum := must(store.Sum()); sum != store.Checkpoint().Sum {
			t.Fatalf("partition %d: the rows don't add up to the checkpoint", p)
		}
		c.stores[p] = store
		c.engines[p] = must(engine.New(engine.Config{
			Plan: c.plan, Partition: p, Partitions: partitions, Store: store, Checkpoint: store.Checkpoint(), Now: 1e12,
		}))
		for _, topic := range c.plan.Topics() {
			c.engines[p].AddPartition(topic, p)
		}
	}
	return c
}

// feed leaves the frames of its last commit unread.
func (c *cluster) feed(inputs []engine.Input) {
	for i, in := range inputs {
		if i > 0 && (i%40 == 0 || in.Topic != inputs[i-1].Topic) {
			c.settle()
		}
		check(c.engines[in.Partition].Process(&in))
	}
	c.commit()
}

func (c *cluster) commit() {
	for p, e := range c.engines {
		batch := must(e.Freeze(true))
		if batch == nil {
			continue
		}
		batch.Checkpoint.Number = c.stores[p].Checkpoint().Number + 1
		check(changelog.Encode(batch, func(key, value []byte) { c.Changelogs[p] = append(c.Changelogs[p], [2][]byte{key, value}) }))
		check(c.stores[p].Apply(batch))
		e.Committed()
		for _, s := range batch.Sends {
			if s.Topic == c.plan.Shuffle() {
				c.Inboxes[s.Partition] = append(c.Inboxes[s.Partition], s.Value)
			}
		}
	}
}

func (c *cluster) settle() {
	for range engine.Stages(c.plan) + 1 {
		for p, e := range c.engines {
			for _, frame := range c.Inboxes[p] {
				check(e.Receive(frame))
			}
			c.Inboxes[p] = nil
		}
		c.commit()
	}
}

func (c *cluster) rows(t *testing.T) map[string]string {
	c.settle()
	all := map[string]string{}
	for _, n := range c.plan.Nodes {
		if !n.Table {
			continue
		}
		before := len(all)
		for _, store := range c.stores {
			for _, row := range must(store.Scan(n.ID, state.First, state.End, 1e6)) {
				all[fmt.Sprint(n.Name, row.ID)] = row.Value
			}
		}
		if len(all) == before {
			t.Errorf("%s is empty, and so shows nothing", n.Name)
		}
	}
	return all
}

func TestStoredStateCarriesOn(t *testing.T) {
	if *write != "" {
		writeFixture(t, *write)
	}
	for _, dir := range must(filepath.Glob("testdata/*")) {
		var held kafka
		check(json.Unmarshal(gunzip(filepath.Join(dir, "kafka.json.gz")), &held))
		unbroken := start(t, dir, nil, nil)
		unbroken.feed(held.Before)
		unbroken.settle()
		unbroken.feed(held.After)
		want := unbroken.rows(t)

		for base, c := range map[string]*cluster{
			"file": start(t, dir, func(p int32, path string) {
				check(os.WriteFile(path, gunzip(filepath.Join(dir, fmt.Sprint(p, ".sqlite.gz"))), 0o600))
			}, nil),
			"snapshot": start(t, dir, func(p int32, path string) {
				series := must(snapshot.Open(t.Context(), filepath.Join(dir, "snapshots"), snapshot.Options{})).Partition("compat", p)
				check(series.Restore(t.Context(), must(series.List(t.Context()))[0], path, nil))
			}, nil),
			"changelog": start(t, dir, nil, func(p int32, store *sqlitestore.Store) { replay(held.Changelogs[p], store) }),
		} {
			c.Inboxes = held.Inboxes
			c.settle()
			c.feed(held.After)
			if diff := cmp.Diff(want, c.rows(t)); diff != "" {
				t.Errorf("%s, from the %s (-unbroken +carried on):\n%s", dir, base, diff)
			}
		}
	}
}

func replay(records [][2][]byte, store *sqlitestore.Store) {
	var changes []state.Change
	for _, record := range records {
		if r := must(changelog.Decode(record[0], record[1])); r.Checkpoint == nil {
			changes = append(changes, state.Change{Table: r.Table, Rows: []state.Row{r.Row}})
		} else {
			check(store.Apply(&state.Batch{Changes: changes, Checkpoint: *r.Checkpoint}))
			changes = nil
		}
	}
}

func writeFixture(t *testing.T, dir string) {
	c := start(t, dir, nil, nil)
	c.Before, c.After = generate()
	lastBatch := len(c.Before) - 30
	c.feed(c.Before[:lastBatch])
	c.settle()
	for _, e := range c.engines {
		e.SetMemory(*memory)
		e.SetPeers(engine.Peers{Relays: true, Packing: true})
	}
	c.feed(c.Before[lastBatch:])
	writeGzip(filepath.Join(dir, "kafka.json.gz"), bytes.NewReader(must(json.Marshal(c.kafka))))
	repository := must(snapshot.Open(t.Context(), filepath.Join(dir, "snapshots"), snapshot.Options{}))
	for p, store := range c.stores {
		image := must(store.Freeze())
		series := repository.Partition("compat", int32(p))
		// An earlier owner has stored some of the pages, so that the snapshot builds on them.
		must(series.Writer(0).SaveChanges(t.Context(), image, snapshot.Manifest{ChangelogID: "fixture", Size: image.Size() / 2}))
		writeGzip(filepath.Join(dir, fmt.Sprint(p, ".sqlite.gz")), io.NewSectionReader(image, 0, image.Size()))
		manifest := snapshot.Manifest{ChangelogID: "fixture", Offset: int64(len(c.Changelogs[p])), Partitions: partitions}
		must(series.Writer(1).SaveChanges(t.Context(), image, manifest))
		check(image.Close())
	}
}

// generate returns input that changes the tables and adds events, both before and after the stop.
func generate() (before, after []engine.Input) {
	rng := rand.New(rand.NewPCG(1, 1))
	var all []engine.Input
	add := func(topic string, key int, format string, args ...any) {
		in := engine.Input{Topic: topic, Partition: int32(key % partitions), Offset: int64(len(all)), Timestamp: 1e6 + int64(len(all))}
		in.Key, in.Value = fmt.Append(nil, key), fmt.Appendf(nil, format, args...)
		all = append(all, in)
	}
	for half := range 2 {
		for i := half; i < 6; i += 1 + half {
			add("teams", i*3, `{"name":"team %d"}`, rng.IntN(3))
			add("users", i, `{"team":%d,"age":%d}`, 3*rng.IntN(4), 20+rng.IntN(40))
		}
		for i := 100 * half; i < 100*(half+1); i++ {
			add("events", i, `{"t":%d,"id":%d,"user":%d,"friend":%d,"v":%d.5}`, 3*i+rng.IntN(20), i-rng.IntN(3), rng.IntN(7), rng.IntN(7), rng.IntN(10))
		}
		if half == 0 {
			before = all[:len(all):len(all)]
		}
	}
	return before, all[len(before):]
}

func writeGzip(path string, content io.Reader) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.Copy(w, content))
	check(w.Close())
	check(os.WriteFile(path, packed.Bytes(), 0o644))
}

func gunzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}
