package compat

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/sqlitestore"
)

var writeEdit = flag.String("write-edit", "", "fill this folder, which has former.yaml and pipeline.yaml")

// shadowRead is how many of the records the shadow had read when a fixture was taken.
const shadowRead = 60

// reopen starts the engines again from their stores, as a switch or a restart does.
func (c *cluster) reopen(former, next *plan.Plan, cut int64, attach bool) {
	for p, store := range c.stores {
		e := must(engine.New(engine.Config{
			Plan: next, Former: former, Switch: cut, Attach: attach,
			Partition: int32(p), Partitions: partitions, Store: store, Checkpoint: store.Checkpoint(), Now: 1e12,
		}))
		c.engines[p], c.plan = e, e.Served()
		check(store.SetTables(engine.Tables(c.plan)))
		for _, topic := range next.Topics() {
			e.AddPartition(topic, int32(p))
			for _, feed := range e.Feeds() {
				e.AddPartition(topic+feed.Suffix, int32(p))
			}
		}
	}
}

// again gives records to the shadow.
func (c *cluster) again(inputs []engine.Input) {
	for _, feed := range c.engines[0].Feeds() {
		var fed []engine.Input
		for _, in := range inputs {
			in.Topic += feed.Suffix
			fed = append(fed, in)
		}
		c.feed(fed)
	}
}

// Each folder under edits is a pipeline stopped in the middle of a rename, a rebuild, a backfill and a drop.
func TestAPendingEditCarriesOn(t *testing.T) {
	if *writeEdit != "" {
		writeEditFixture(t, *writeEdit)
	}
	dirs := must(filepath.Glob("edits/*"))
	if len(dirs) == 0 {
		t.Fatal("no fixtures")
	}
	for _, dir := range dirs {
		var held kafka
		check(json.Unmarshal(gunzip(filepath.Join(dir, "kafka.json.gz")), &held))
		unbroken := start(t, dir, nil, nil)
		next, former := unbroken.plan, must(plan.Load(filepath.Join(dir, "former.yaml")))
		unbroken.feed(held.Before)
		unbroken.settle()
		unbroken.feed(held.After)

		c := &cluster{kafka: kafka{Inboxes: held.Inboxes}}
		c.openStores(t)
		for p, store := range c.stores {
			replay(held.Changelogs[p], store)
		}
		c.reopen(former, next, 0, false)
		if !c.engines[0].Pending() {
			t.Fatalf("%s holds no edit", dir)
		}
		c.settle()
		c.again(held.Before[shadowRead:])
		c.settle()
		c.reopen(former, next, 2, true)
		c.feed(held.After)
		if diff := cmp.Diff(unbroken.rows(t), c.rows(t)); diff != "" {
			t.Errorf("%s (-unbroken +carried on):\n%s", dir, diff)
		}
	}
}

func (c *cluster) openStores(t *testing.T) {
	for p := range c.stores {
		store := must(sqlitestore.Open(filepath.Join(t.TempDir(), fmt.Sprint(p, ".sqlite")), nil, sqlitestore.Options{}))
		t.Cleanup(func() { store.Close() })
		c.stores[p] = store
	}
}

func writeEditFixture(t *testing.T, dir string) {
	former, next := must(plan.Load(filepath.Join(dir, "former.yaml"))), must(plan.Load(filepath.Join(dir, "pipeline.yaml")))
	c := &cluster{}
	c.openStores(t)
	c.Before, c.After = generate()
	c.reopen(nil, former, 0, false)
	c.feed(c.Before)
	c.settle()
	c.reopen(former, next, 1, false)
	c.again(c.Before[:shadowRead])
	writeGzip(filepath.Join(dir, "kafka.json.gz"), bytes.NewReader(must(json.Marshal(c.kafka))))
}
